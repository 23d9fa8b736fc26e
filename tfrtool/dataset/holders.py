"""What the elements of a Run can lie in, and how a Run becomes a batch."""

from array import array
from functools import cached_property
from typing import Any

from tfrtool import kernel
from tfrtool.dataset import stacking
from tfrtool.dataset.items import WHOLE_BATCH, BatchOrigin, Holder, Run
from tfrtool.example.arrays import Array, object_array
from tfrtool.kernel.types import FOOTER_SIZE, FRAME_OVERHEAD, HEADER_SIZE, Buffer
from tfrtool.records.block_rows import BlockRows

# Python's work is the same for a group of any size, so small batches travel several at a time.
_MOST_GROUP_RECORDS = 8192
_MOST_GROUP_BYTES = 16 << 20


class InBlock(Holder):
    """The records of a block. The kernel reads `data` and `bounds`."""

    def __init__(self, data: Buffer, bounds: memoryview) -> None:
        self.data, self.bounds, self._view = data, bounds, memoryview(data)
        self.pinned_bytes, self.pinned_records = len(data), len(bounds) - 1

    def element(self, row: int) -> bytes:
        start, end = self.bounds[row] + HEADER_SIZE, self.bounds[row + 1] - FOOTER_SIZE
        return self._view[start:end].tobytes()

    def elements(self, rows: "array[int]") -> list[bytes]:
        return kernel.payloads([self] * len(rows), rows)


class InBatch(Holder):
    """The rows of a batch."""

    def __init__(self, batch: Any) -> None:
        self.batch = batch

    @cached_property
    def columns(self) -> stacking.Columns:
        return stacking.Columns(self.batch)

    def element(self, row: int) -> Any:
        return stacking.row_of(self.batch, row)


class UnopenedBatch(Holder):
    """One batch of records. `parse` reads them where they lie, and all else gets an array."""

    def __init__(self, payloads: BlockRows, blocks: list[InBlock]) -> None:
        self.payloads, self.blocks = payloads, blocks
        self.pinned_bytes = sum(block.pinned_bytes for block in blocks)
        self.pinned_records = sum(block.pinned_records for block in blocks)

    def element(self, row: int) -> Array:
        return object_array(list(self.payloads))


def are_records(values: list[Any]) -> bool:
    """Whether each of these values of a Run is a payload, or stands for one."""
    return set(map(type, values)) <= {bytes, InBlock}


def record_size(value: Any) -> int:
    """The size of a record's frame, or the average in a holder's blocks. 0 for all else."""
    if isinstance(value, bytes):
        return len(value) + FRAME_OVERHEAD
    return value.pinned_bytes // (value.pinned_records or 1) if isinstance(value, Holder) else 0


def group_length(record_bytes: int) -> int:
    """How many records of this size to move, or to parse, at once."""
    return min(_MOST_GROUP_BYTES // record_bytes, _MOST_GROUP_RECORDS)


def _blocks_among(values: list[Any]) -> list[InBlock]:
    return [each for each in values if type(each) is InBlock]


def record_batches(run: Run, size: int) -> Run:
    """A run of records, cut into batches."""
    blocks, batches, origins = _blocks_among(run.distinct_values()), [], []
    for start in range(0, len(run), size):
        part = slice(start, start + size)
        rows = run.rows[part]
        batches.append(UnopenedBatch(BlockRows(run.values[part], rows), blocks))
        origins.append(BatchOrigin(run.origins[part], rows))
    return Run(batches, list(origins), array("q", [WHOLE_BATCH]) * len(batches))


def stacked(run: Run) -> Any:
    """The elements of a run as one batch, or an UnopenedBatch that stands for it."""
    values, which = kernel.distinct(run.values)
    types = set(map(type, values))
    if types <= {bytes, InBlock}:
        return UnopenedBatch(BlockRows(run.values, run.rows), _blocks_among(values))
    if types == {InBatch} and all(values[0].columns.is_like(each.columns) for each in values):
        return stacking.gather([each.columns for each in values], which, run.rows)
    return stacking.stack(run.elements())
