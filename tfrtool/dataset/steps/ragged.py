"""ragged_batch."""

from functools import cached_property
from typing import Any

import numpy as np

from tfrtool.dataset.items import Run
from tfrtool.dataset.probe import spec_if_harmless
from tfrtool.dataset.specs import TensorSpec
from tfrtool.dataset.stacking import stack
from tfrtool.dataset.steps.batching import Batch
from tfrtool.dataset.structure import map_leaves
from tfrtool.example.arrays import DType
from tfrtool.example.ragged import Ragged, VarLenArray


class RaggedBatch(Batch):
    saved_name = "RaggedBatch"
    splits_dtype: DType

    @cached_property
    def _input_spec(self) -> Any:
        """The specs decide what is ragged, so that a batch of equally long rows is so too."""
        return spec_if_harmless(self.input)

    def join(self, run: Run) -> Any:
        elements = run.elements()
        specs = self._input_spec or map_leaves(lambda _: None, elements[0])
        return map_leaves(self._join_leaf, specs, *elements)

    def _join_leaf(self, spec: TensorSpec | None, *values: Any) -> Any:
        shapes = {getattr(value, "shape", ()) for value in values}
        declared = (None,) if spec is None or spec.shape is None else spec.shape
        varying = [
            axis
            for axis, sizes in enumerate(zip(*shapes, strict=False))
            if len(set(sizes)) > 1 or declared[axis : axis + 1] == (None,)
        ]
        if not varying:
            return stack(values)
        return self._with_splits_dtype(stack([_as_row(value, varying[-1]) for value in values]))

    def _with_splits_dtype(self, batch: Any) -> Any:
        if not isinstance(batch, Ragged):
            return batch
        splits = batch.row_splits.astype(self.splits_dtype, copy=False)
        return Ragged(self._with_splits_dtype(batch.values), splits)


def _as_row(value: Any, last_axis: int) -> Any:
    """A value as `stack` gathers into a Ragged, with every axis up to `last_axis` free to vary."""
    if isinstance(value, Ragged):
        return value
    if not last_axis:
        return value.view(VarLenArray)
    rows, length, *rest = value.shape
    inner = _as_row(value.reshape(rows * length, *rest), last_axis - 1)
    return Ragged(inner, np.arange(rows + 1, dtype=np.int64) * length)
