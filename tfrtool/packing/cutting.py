"""Cutting one split's runs into shards, and writing a shard."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from tfrtool import storage
from tfrtool.errors import UsageError
from tfrtool.example.arrays import Array, bounds_of
from tfrtool.packing.runs import MergeOrder, SortedRun, merged_order, read_merged
from tfrtool.parallel import Progress
from tfrtool.records.output import Output
from tfrtool.records.scratch import Scratch, attempt_name
from tfrtool.records.shards import MAX_SHARDS, shard_bounds, shard_range
from tfrtool.records.writer import PartWriter


@dataclass(frozen=True)
class ShardContents:
    """The records of one shard."""

    runs: Sequence[SortedRun]
    shuffled: bool
    # Where shards take a piece of every run: a file with a row of positions in the runs for each
    # boundary, and this shard's first row. The table can be too large to pass around.
    cuts: tuple[str, int] | None = None

    def batches(self, memory: int) -> Iterator[list[bytes]]:
        runs = self.runs
        if self.cuts:
            path, row = self.cuts
            rows = storage.read_bytes(path, 16 * len(runs), 8 * len(runs) * row)
            starts, stops = np.frombuffer(rows, "<i8").reshape(2, -1).tolist()
            runs = [run.cut(*ends) for run, *ends in zip(runs, starts, stops, strict=True)]
        for group in [runs] if self.shuffled else ([run] for run in runs):
            yield from read_merged(group, memory)


@dataclass(frozen=True)
class CutIntoShards:
    """The task that shares out runs: to `shard_count` even shards, or by `shard_size`."""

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
        return self._interleaved(ends, memory) if self.shuffled else self._consecutive(ends)

    def _orders(self, memory: int) -> Iterator[MergeOrder]:
        groups = [self.runs] if self.shuffled else [[run] for run in self.runs]
        return chain.from_iterable(merged_order(group, memory) for group in groups)

    def _consecutive(self, ends: list[int]) -> list[ShardContents]:
        bounds = bounds_of([run.records for run in self.runs])
        shares = []
        for start, stop in pairwise([0, *ends]):
            numbers = range(bounds.searchsorted(start, "right") - 1, bounds.searchsorted(stop))
            pieces = []
            for number in numbers:
                first, run = int(bounds[number]), self.runs[number]
                pieces.append(run.cut(max(start - first, 0), min(stop - first, run.records)))
            shares.append(ShardContents(pieces, False))
        return shares

    def _interleaved(self, ends: list[int], memory: int) -> list[ShardContents]:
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


@dataclass(frozen=True)
class WriteShard:
    """The task that writes one shard, and returns its number of records."""

    share: ShardContents
    output: Output
    part: int
    compression: str

    def __call__(self, memory: int, progress: Progress | None) -> int:
        with write_part(self.output, self.part, self.compression) as part:
            for payloads in self.share.batches(memory):
                before = part.framed_size
                part.write_many(payloads)
                if progress:
                    progress(part.framed_size - before, None)
        return part.records


@contextmanager
def write_part(output: Output, part: int, compression: str) -> Iterator[PartWriter]:
    """Stage a part whole or not at all, even while another attempt writes the same one."""
    attempt = attempt_name(part)
    with PartWriter(output, attempt, compression) as writer:
        yield writer
    if not output.is_stream:
        storage.rename(output.staged_path(attempt), output.staged_path(part))
