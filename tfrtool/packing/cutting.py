"""Planning which pieces of a split's runs go in each shard, and writing a shard from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from tfrtool import storage
from tfrtool.errors import UsageError
from tfrtool.example.arrays import Array, bounds_of
from tfrtool.packing.runs import MergeOrder, SortedRun, merged_order, read_merged
from tfrtool.parallel import Progress
from tfrtool.records.output import Output
from tfrtool.records.scratch import Scratch, write_part
from tfrtool.records.shards import MAX_SHARDS, shard_bounds, shard_range


@dataclass(frozen=True)
class ShardContents:
    """The records of one shard."""

    runs: Sequence[SortedRun]
    shuffled: bool
    # A shuffled shard has a piece of every run, and the bounds of all those pieces can be too large
    # to pass between tasks. So they are in a file, with an int64 per run in each row. This is the
    # file's path and the row where the shard starts; it ends at the next row.
    boundary_table: tuple[str, int] | None = None

    def write(
        self, output: Output, part: int, compression: str, memory: int, progress: Progress | None
    ) -> int:
        """Write the shard as `part` of `output`, and return its number of records."""
        with write_part(output, part, compression) as writer:
            for group in _merge_groups(self._pieces(), self.shuffled):
                for payloads in read_merged(group, memory):
                    before = writer.framed_size
                    writer.write_many(payloads)
                    if progress:
                        progress(writer.framed_size - before, None)
        return writer.records

    def _pieces(self) -> Sequence[SortedRun]:
        if not self.boundary_table:
            return self.runs
        (path, row), row_size = self.boundary_table, 8 * len(self.runs)
        rows = storage.read_bytes(path, 2 * row_size, row * row_size)
        starts, stops = np.frombuffer(rows, "<i8").reshape(2, -1).tolist()
        return [run.cut(*ends) for run, *ends in zip(self.runs, starts, stops, strict=True)]


def _merge_groups(runs: Sequence[SortedRun], shuffled: bool) -> list[Sequence[SortedRun]]:
    """A shuffle merges all its runs together. Otherwise they are read one after another."""
    return [runs] if shuffled else [[run] for run in runs]


@dataclass(frozen=True)
class ShardPlanner:
    """The task that divides a split's runs into `shard_count` even shards, or by `shard_size`."""

    runs: Sequence[SortedRun]
    shuffled: bool
    shard_count: int | None
    shard_size: int | None
    scratch: Scratch

    def __call__(self, memory: int, progress: Progress | None) -> list[ShardContents]:
        if not self.runs or self.shard_count == 1:
            return [ShardContents(self.runs, self.shuffled)] * (self.shard_count or 1)
        if self.shard_count:
            total, count = sum(run.records for run in self.runs), self.shard_count
            ends = [shard_range(total, count, index).stop for index in range(count)]
        else:
            sizes = chain.from_iterable(order.sizes.tolist() for order in self._orders(memory))
            _, *ends = shard_bounds(sizes, self.shard_size)
        if len(ends) > MAX_SHARDS:
            raise UsageError(f"that makes {len(ends):,} shards", hint="Raise --shard-size.")
        return self._merged(ends, memory) if self.shuffled else self._consecutive(ends)

    def _orders(self, memory: int) -> Iterator[MergeOrder]:
        groups = _merge_groups(self.runs, self.shuffled)
        return chain.from_iterable(merged_order(group, memory) for group in groups)

    def _consecutive(self, ends: list[int]) -> list[ShardContents]:
        bounds = bounds_of([run.records for run in self.runs])
        shards = []
        for start, stop in pairwise([0, *ends]):
            numbers = range(bounds.searchsorted(start, "right") - 1, bounds.searchsorted(stop))
            pieces = []
            for number in numbers:
                first, run = int(bounds[number]), self.runs[number]
                pieces.append(run.cut(max(start - first, 0), min(stop - first, run.records)))
            shards.append(ShardContents(pieces, False))
        return shards

    def _merged(self, ends: list[int], memory: int) -> list[ShardContents]:
        with self.scratch.create() as (path, file):
            for positions in self._positions([0, *ends], memory):
                file.write(positions.astype("<i8").tobytes())
        return [ShardContents(self.runs, True, (path, row)) for row in range(len(ends))]

    def _positions(self, boundaries: list[int], memory: int) -> Iterator[Array]:
        """For each boundary, how many records of each run come before it."""
        positions = np.zeros(len(self.runs), np.int64)
        orders, waiting = self._orders(memory), np.zeros(0, np.int64)
        for count in np.diff(boundaries, prepend=0).tolist():
            while count:
                waiting = waiting if len(waiting) else next(orders).runs
                taken, waiting = waiting[:count], waiting[count:]
                positions += np.bincount(taken, minlength=len(positions))
                count -= len(taken)
            yield positions
