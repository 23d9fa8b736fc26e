"""The methods that put elements together, and take them apart."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tfrtool.dataset.arguments import integer_argument, integers_argument
from tfrtool.dataset.methods.base import Methods, checked_dataset, dataset_of, deferrable
from tfrtool.dataset.step import Step, UnknownSpec
from tfrtool.dataset.steps.batching import Batch, PaddedBatch, Unbatch
from tfrtool.dataset.steps.parse import Parse
from tfrtool.dataset.steps.ragged import RaggedBatch
from tfrtool.dataset.steps.rebatch import BatchesInTurn
from tfrtool.dataset.structure import (
    leaves,
)
from tfrtool.errors import StructureError, UsageError, check_choice
from tfrtool.example.arrays import as_dtype

if TYPE_CHECKING:
    from tfrtool.dataset.dataset import Dataset


class BatchingMethods(Methods):
    @deferrable
    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """Stack elements along a new first axis. The arguments for parallelism change nothing."""
        size, step = integer_argument("batch_size", batch_size, 1), self._step
        if isinstance(step, Parse) and step.input.yields_records():  # parsing batches is far faster
            return dataset_of(replace(step, input=Batch(step.input, size, bool(drop_remainder))))
        return dataset_of(Batch(step, size, bool(drop_remainder)))

    @deferrable
    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> "Dataset":
        """Batch, padding each axis to a given size or, for None, to the longest in the batch."""
        size = integer_argument("batch_size", batch_size, 1)
        step = PaddedBatch(self._step, size, bool(drop_remainder), padded_shapes, padding_values)
        return checked_dataset(step)

    @deferrable
    def ragged_batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        row_splits_dtype: Any = "int64",
        name: str | None = None,
    ) -> "Dataset":
        """Batch, making a Ragged of each component whose shape is not fixed."""
        size, splits = integer_argument("batch_size", batch_size, 1), as_dtype(row_splits_dtype)
        check_choice("row_splits_dtype", splits.name, ("int32", "int64"))
        return dataset_of(RaggedBatch(self._step, size, bool(drop_remainder), splits))

    @deferrable
    def rebatch(
        self, batch_size: int | Iterable[int], drop_remainder: bool = False, name: str | None = None
    ) -> "Dataset":
        """Cut batches into others of a new size, or of each of several sizes in turn."""
        if not np.iterable(batch_size):
            sizes: tuple[int, ...] = (integer_argument("batch_size", batch_size, 1),)
        elif not (sizes := integers_argument("batch_size", batch_size, 1)):
            raise UsageError("batch_size is an empty list")
        rows = self._rows("rebatch")
        if len(set(sizes)) == 1:
            return dataset_of(Batch(rows, sizes[0], bool(drop_remainder)))
        return dataset_of(BatchesInTurn(rows, sizes, bool(drop_remainder)))

    @deferrable
    def unbatch(self, name: str | None = None) -> "Dataset":
        """Split each element along its first axis."""
        return dataset_of(self._rows("unbatch"))

    def _rows(self, purpose: str) -> Step:
        with suppress(UnknownSpec):
            if any(leaf.shape == () for leaf in leaves(self._step.spec(probe=False))):
                raise StructureError(f"{purpose} needs arrays with at least one axis, not scalars")
        return Unbatch(self._step)
