"""Writing and merging runs: stretches of a scratch file that hold records sorted by key.

A run is a table with each record's key and offset, then the records, framed as in any TFRecord
file. The merged order depends on the keys alone, not on where one run ends and the next begins.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

from tfrtool import kernel, storage
from tfrtool.errors import StorageError
from tfrtool.example.arrays import Array, bounds_of, part_holding
from tfrtool.kernel.types import FOOTER_SIZE, FRAME_OVERHEAD, HEADER_SIZE
from tfrtool.records.stream import CHUNK_SIZE

# What a record costs in memory beyond its payload: a bytes object, and a place in several arrays.
RECORD_COST = 128

_ENTRY = np.dtype([("key", "<u8"), ("offset", "<i8")])
_LEAST_ENTRIES = 64  # read from a run's table at a time
_LEAST_WINDOW = 4 << 20
_WINDOW_PER_RUN = 1 << 20  # larger reads are no faster


class SortedRun(NamedTuple):
    path: str
    table: int  # the table's offset. An extra entry at its end says where the last record ends.
    records: int

    def cut(self, start: int, stop: int) -> "SortedRun":
        return SortedRun(self.path, self.table + start * _ENTRY.itemsize, stop - start)


class MergeOrder(NamedTuple):
    """A stretch of the merged order. Per record: its run's number, its offset and its size."""

    runs: Array
    offsets: Array
    sizes: Array


def write_run(path: str, stream: IO[bytes], payloads: list[bytes], keys: Array) -> SortedRun:
    order = keys.argsort()
    bounds = bounds_of(np.fromiter(map(len, payloads), np.int64)[order] + FRAME_OVERHEAD)
    table = np.zeros(len(bounds), _ENTRY)
    run = SortedRun(path, stream.tell(), len(payloads))
    table["key"][:-1] = keys[order]
    table["offset"] = bounds + (run.table + table.nbytes)
    stream.write(table.view(np.uint8).data)
    for rows in _slices(bounds, CHUNK_SIZE):
        stream.write(kernel.frame([payloads[row] for row in order[rows].tolist()]))
    return run


def _slices(bounds: Array, most: int) -> Iterator[slice]:
    """Group items, given by their `bounds`, into slices of at most `most` bytes or of one item."""
    start = 0
    while start < len(bounds) - 1:
        stop = max(start + 1, part_holding(bounds, bounds[start] + most))
        yield slice(start, stop)
        start = stop


class _TableReader:
    """Reads a run's table piece by piece. `rest` is the part of the run not yet taken."""

    def __init__(self, number: int, run: SortedRun) -> None:
        self.number = number
        self.rest = run
        self.entries = np.zeros(1, _ENTRY)

    @property
    def keys(self) -> Array:
        return self.entries["key"][:-1]

    def read_ahead(self, count: int) -> None:
        count = min(count, self.rest.records)
        if 2 * len(self.keys) < count:
            size = (count + 1) * _ENTRY.itemsize
            self.entries = np.frombuffer(_read(self.rest.path, self.rest.table, size), _ENTRY)

    def take_up_to(self, key: np.uint64) -> tuple[Array, ...]:
        """Take the loaded entries up to `key`. Return their keys, then MergeOrder's fields."""
        count = int(self.keys.searchsorted(key, "right"))
        keys, bounds = self.keys[:count], self.entries["offset"][: count + 1]
        self.entries, self.rest = self.entries[count:], self.rest.cut(count, self.rest.records)
        return keys, np.full(count, self.number), bounds[:-1], np.diff(bounds)


def merged_order(runs: Sequence[SortedRun], memory: int) -> Iterator[MergeOrder]:
    """The order of the runs' records by key. This reads their tables only."""
    tables = [_TableReader(number, run) for number, run in enumerate(runs)]
    while tables := [table for table in tables if table.rest.records]:
        per_run = _window(len(tables), memory) // (2 * RECORD_COST * len(tables))
        for table in tables:
            table.read_ahead(max(_LEAST_ENTRIES, per_run))
        # An unread key is above its run's last loaded key, so the order is certain up to there.
        ends = [table.keys[-1] for table in tables if len(table.keys) < table.rest.records]
        certain = min(ends, default=np.uint64(2**64 - 1))
        taken = [table.take_up_to(certain) for table in tables]
        keys, *fields = map(np.concatenate, zip(*taken, strict=True))
        order = keys.argsort()
        yield MergeOrder._make(field[order] for field in fields)


def _window(run_count: int, memory: int) -> int:
    """How many bytes to merge at a time. They are held three times: read, split and reframed."""
    return min(memory // 4, max(_LEAST_WINDOW, run_count * _WINDOW_PER_RUN))


def read_merged(runs: Sequence[SortedRun], memory: int) -> Iterator[list[bytes]]:
    """The runs' records by key, in batches. One file is open at a time."""
    for order in merged_order(runs, memory):
        for rows in _slices(bounds_of(order.sizes + RECORD_COST), _window(len(runs), memory)):
            yield from _fetch(runs, MergeOrder._make(field[rows] for field in order))


def _fetch(runs: Sequence[SortedRun], order: MergeOrder) -> Iterator[list[bytes]]:
    """Read the records with one read per run, and yield them in the merged order."""
    by_run = order.runs.argsort(kind="stable")
    numbers, offsets, sizes = (field[by_run] for field in order)
    starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
    payloads: list[bytes] = []
    for start, stop in pairwise([*starts, len(numbers)]):
        path = runs[numbers[start]].path
        data = _read(path, int(offsets[start]), int(sizes[start:stop].sum()))
        bounds, _ = kernel.scan(data, 0, len(data))
        payloads += kernel.split(data, bounds, HEADER_SIZE, FOOTER_SIZE)
        if len(payloads) != stop:
            raise _damaged(path)
    places = by_run.argsort()
    for rows in _slices(bounds_of(order.sizes), CHUNK_SIZE):
        yield [payloads[place] for place in places[rows].tolist()]


def _read(path: str, offset: int, size: int) -> bytes:
    if len(data := storage.read_bytes(path, size, offset)) != size:
        raise _damaged(path)
    return data


def _damaged(path: str) -> StorageError:
    reason = f"the scratch file {path} no longer holds what was written"
    return StorageError(reason, hint="Check the disk.")
