"""What the elements of a Run can lie in, and how a Run becomes a batch."""

from array import array
from functools import cached_property
from typing import Any

from tfrtool import kernel
from tfrtool.dataset import stacking
from tfrtool.dataset.items import Holder, Run
from tfrtool.example.arrays import Array, object_array
from tfrtool.kernel.types import FOOTER_SIZE, HEADER_SIZE
from tfrtool.records.block_rows import BlockRows


class InBlock(Holder):
    """The records of a block. The kernel reads `data` and `bounds`."""

    def __init__(self, data: bytes, bounds: memoryview) -> None:
        self.data, self.bounds = data, bounds
        self.pinned_bytes, self.pinned_records = len(data), len(bounds) - 1

    def element(self, row: int) -> bytes:
        return self.data[self.bounds[row] + HEADER_SIZE : self.bounds[row + 1] - FOOTER_SIZE]

    def elements(self, rows: "array[int]") -> list[bytes]:
        return kernel.payloads([self] * len(rows), rows)


class InBatch(Holder):
    """The rows of a batch."""

    def __init__(self, batch: Any) -> None:
        self.batch = batch

    @cached_property
    def layout(self) -> Any:
        return stacking.layout_of(self.batch)

    def element(self, row: int) -> Any:
        return stacking.row_of(self.batch, row)


class RecordBatch(Holder):
    """One batch of records. `parse` reads them where they lie, and all else gets an array."""

    def __init__(self, run: Run, blocks: list[InBlock]) -> None:
        self.payloads = BlockRows(run.values, run.rows)
        self.pinned_bytes = sum(block.pinned_bytes for block in blocks)
        self.pinned_records = sum(block.pinned_records for block in blocks)

    def element(self, row: int) -> Array:
        return object_array(list(self.payloads))


def are_records(values: list[Any]) -> bool:
    """Whether each of these values of a Run is a payload, or stands for one."""
    return set(map(type, values)) <= {bytes, InBlock}


def stacked(run: Run) -> Any:
    """The elements of a run as one batch, or a RecordBatch that stands for it."""
    values, which = kernel.distinct(run.values)
    types = set(map(type, values))
    if types <= {bytes, InBlock}:
        return RecordBatch(run, [each for each in values if type(each) is InBlock])
    if types == {InBatch} and all(each.layout == values[0].layout for each in values):
        return stacking.gather([each.batch for each in values], array("q", which), run.rows)
    return stacking.stack(run.elements())
