"""Splitting a pipeline among workers and ranks, as early in it as its meaning allows."""

from bisect import bisect_left, bisect_right
from contextlib import closing
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

from tfrtool.dataset.probe import any_step
from tfrtool.dataset.step import INFINITE_CARDINALITY, IteratorContext, Step, Transformation
from tfrtool.dataset.steps.batching import Batch, Unbatch
from tfrtool.dataset.steps.combine import Concatenate, Repeat
from tfrtool.dataset.steps.files import FileSource
from tfrtool.dataset.steps.interleave import FilesInTurn, Interleave
from tfrtool.dataset.steps.mapping import Map, Parse
from tfrtool.dataset.steps.prefetch import Prefetch
from tfrtool.dataset.steps.select import Filter, Stride, Take
from tfrtool.dataset.steps.shuffle import Shuffle, ShuffleAll
from tfrtool.errors import check_choice
from tfrtool.records.shards import shard_range

# Steps that can run on each share by itself. With the first, equal shares give equal counts.
_COUNT_KEEPING = (Map, Parse, Batch, Shuffle, Repeat, Prefetch)
_COUNT_CHANGING = (Filter, Interleave, Unbatch)
_FAIR_FROM = 8  # files a share, from which one more or less hardly matters


class WorkerSlot(NamedTuple):
    rank: int
    ranks: int
    worker: int
    workers: int


class Partition:
    """A pipeline cut in two: a base that is dealt out, and the steps that each share then runs."""

    def __init__(self, step: Step, even: str | None) -> None:
        if even is not None:
            check_choice("value of even", even, ("drop", "pad"))
        self._even = even
        self._later: list[Transformation] = []
        movable = _COUNT_KEEPING if even else _COUNT_KEEPING + _COUNT_CHANGING
        while isinstance(step, movable) and not isinstance(step, FilesInTurn):
            self._later.insert(0, step)
            step = step.input
        self._cycle_length = 1
        if isinstance(step, FilesInTurn):
            self._cycle_length, step = step.cycle_length, step.source
        self._base = step
        # Counted once here, so that workers inherit the result.
        self._counts: list[int] = []
        if even and isinstance(step, FileSource):
            self._counts = [_count(step.one_file(file)) for file in range(len(step.files.paths))]
        elif even or isinstance(step, ShuffleAll):
            self._counts = [_count(step)]

    def step_for(self, share: WorkerSlot, epoch: int) -> Step:
        """One share's pipeline. Who gets which part moves on with each epoch."""
        share = share._replace(rank=(share.rank + epoch) % share.ranks)
        later = self._later
        if not isinstance(self._base, FileSource):
            cut = self._steps_before_split(share.ranks * share.workers)
            base, later = self._every_nth(_chain(self._base, later[:cut]), share), later[cut:]
        elif self._even:
            base = self._run_of_records(self._base, share, epoch)
        else:
            base = self._whole_files(self._base, share)
        return _chain(base, later)

    def _steps_before_split(self, parts: int) -> int:
        """Too few file names to go round are expanded first, and their records dealt out."""
        count = self._base.cardinality()
        if count < 0 or count % parts == 0 or count >= _FAIR_FROM * parts:
            return 0
        expanding = (i for i, step in enumerate(self._later) if isinstance(step, Interleave))
        return next(expanding, -1) + 1

    def shards_itself(self, ranks: int) -> bool:
        return any_step(self._base, lambda step: isinstance(step, Stride) and step.stride == ranks)

    def _each_rank(self, ranks: int) -> int:
        total = sum(self._counts)
        return total // ranks if self._even == "drop" else -(-total // ranks)

    def _every_nth(self, base: Step, share: WorkerSlot) -> Step:
        if self._even and self._counts != [INFINITE_CARDINALITY]:
            base = Take(Repeat(base, None), self._each_rank(share.ranks) * share.ranks)
        return Stride(base, share.rank + share.ranks * share.worker, share.ranks * share.workers)

    def _whole_files(self, source: FileSource, share: WorkerSlot) -> Step:
        """Whole files as far as they go round, then every nth record of the rest."""
        parts, part = share.ranks * share.workers, share.rank + share.ranks * share.worker
        paths = source.files.paths
        whole = len(paths) - len(paths) % parts
        own, rest = source.over(paths[part:whole:parts]), source.over(paths[whole:])
        return Concatenate(self._in_turn(own), Stride(self._in_turn(rest), part, parts))

    def _in_turn(self, source: FileSource) -> Step:
        cycle = min(self._cycle_length, len(source.files.paths))
        return FilesInTurn.over(source, cycle) if cycle > 1 else source

    def _run_of_records(self, source: FileSource, share: WorkerSlot, epoch: int) -> Step:
        """Consecutive records, going round past the end, from only the files that hold them."""
        total, each = sum(self._counts), self._each_rank(share.ranks)
        own = shard_range(each, share.workers, share.worker)
        if not own:
            return Take(source, 0)
        # The start moves too, so that no record is dropped or repeated in every epoch.
        start = (epoch * (total % share.ranks) + share.rank * each + own.start) % total
        firsts = list(accumulate(self._counts * 2, initial=0))
        first, last = bisect_right(firsts, start) - 1, bisect_left(firsts, start + len(own))
        files = source.over((source.files.paths * 2)[first:last])
        return Take(Stride(files, start - firsts[first], 1), len(own))


def _chain(base: Step, steps: list[Transformation]) -> Step:
    return reduce(lambda input, step: replace(step, input=input), steps, base)


def _count(step: Step) -> int:
    if (count := step.cardinality()) >= INFINITE_CARDINALITY:
        return count
    with closing(step.open(IteratorContext(first_pass=0), None)) as cursor:
        return cursor.skip(2**62)
