"""The methods that put elements together, and take them apart."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tfrtool.dataset.arguments import integer_argument
from tfrtool.dataset.methods.base import Methods, checked_dataset, dataset_of, deferrable
from tfrtool.dataset.step import UnknownSpec
from tfrtool.dataset.steps.batching import Batch, PaddedBatch, Unbatch
from tfrtool.dataset.steps.parse import Parse
from tfrtool.dataset.structure import (
    leaves,
)
from tfrtool.errors import StructureError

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
        """Stack elements along a new first axis. The last two arguments change nothing."""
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
    def unbatch(self, name: str | None = None) -> "Dataset":
        """Split each element along its first axis."""
        with suppress(UnknownSpec):
            if any(leaf.shape == () for leaf in leaves(self._step.spec(probe=False))):
                raise StructureError("unbatch needs arrays with at least one axis, not scalars")
        return dataset_of(Unbatch(self._step))
