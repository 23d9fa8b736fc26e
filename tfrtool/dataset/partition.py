"""Dividing a pipeline's records among ranks and workers, as early in it as its meaning allows."""

from bisect import bisect_left, bisect_right
from contextlib import closing
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.step import INFINITE_CARDINALITY, Step, Transformation
from tfrtool.dataset.steps.batching import Batch, Unbatch
from tfrtool.dataset.steps.combine import Concatenate, Repeat
from tfrtool.dataset.steps.files import FileSource
from tfrtool.dataset.steps.interleave import FilesInTurn, Interleave, files_in_turn
from tfrtool.dataset.steps.mapping import Map
from tfrtool.dataset.steps.parse import Parse
from tfrtool.dataset.steps.prefetch import Prefetch
from tfrtool.dataset.steps.select import Filter, Stride, Take
from tfrtool.dataset.steps.shuffle import Shuffle, ShuffleAll
from tfrtool.errors import check_choice
from tfrtool.records.shards import shard_range

# Steps that each worker can run on its own records. With `even`, only the first group will do.
_COUNT_KEEPING = (Map, Parse, Batch, Shuffle, Repeat, Prefetch)
_COUNT_CHANGING = (Filter, Interleave, Unbatch)
_ENOUGH_FILES = 8  # with this many per worker, one more or less hardly matters


class WorkerSlot(NamedTuple):
    """One worker of one rank, with the number of ranks and of workers per rank."""

    rank: int
    ranks: int
    worker: int
    workers: int

    def among_all(self) -> tuple[int, int]:
        """This worker's number among the workers of all ranks, and how many those are."""
        return self.rank + self.ranks * self.worker, self.ranks * self.workers


class Partition:
    """A pipeline in two halves: a base whose elements are divided, and steps that workers run."""

    def __init__(self, step: Step, even: str | None) -> None:
        if even is not None:
            check_choice("value of even", even, ("drop", "pad"))
        self._even = even
        self._worker_steps: list[Transformation] = []
        movable = _COUNT_KEEPING if even else _COUNT_KEEPING + _COUNT_CHANGING
        while isinstance(step, movable) and not isinstance(step, FilesInTurn):
            self._worker_steps.insert(0, step)
            step = step.input
        self._cycle_length = 1
        if isinstance(step, FilesInTurn):
            self._cycle_length, step = step.cycle_length, step.source
        self._base = step
        # Records per file, or one total. They are counted here so that workers need not.
        self._counts: list[int] = []
        if even and isinstance(step, FileSource):
            self._counts = [_count(step.one_file(file)) for file in range(len(step.files.paths))]
        elif even or isinstance(step, ShuffleAll):
            self._counts = [_count(step)]

    def step_for(self, slot: WorkerSlot, epoch: int) -> Step:
        """One worker's pipeline. The ranks swap parts with each epoch."""
        slot = slot._replace(rank=(slot.rank + epoch) % slot.ranks)
        steps = self._worker_steps
        if not isinstance(self._base, FileSource):
            cut = self._steps_before_split(slot.ranks * slot.workers)
            base, steps = self._every_nth(_chain(self._base, steps[:cut]), slot), steps[cut:]
        elif self._even:
            base = self._consecutive_records(self._base, slot, epoch)
        else:
            base = self._whole_files(self._base, slot)
        return _chain(base, steps)

    def _steps_before_split(self, workers: int) -> int:
        """How many worker steps to run before dividing. It is 0 unless the base is a few names.

        A few file names divide unevenly, so the interleave runs first and its records are divided.
        """
        count = self._base.cardinality()
        if count < 0 or count % workers == 0 or count >= _ENOUGH_FILES * workers:
            return 0
        expanding = (i for i, step in enumerate(self._worker_steps) if isinstance(step, Interleave))
        return next(expanding, -1) + 1

    def shards_itself(self, ranks: int) -> bool:
        return ranks in (step.stride for step in self._base.upstream() if isinstance(step, Stride))

    def _records_per_rank(self, ranks: int) -> int:
        total = sum(self._counts)
        return total // ranks if self._even == "drop" else -(-total // ranks)

    def _every_nth(self, base: Step, slot: WorkerSlot) -> Step:
        if self._even and self._counts != [INFINITE_CARDINALITY]:
            base = Take(Repeat(base, None), self._records_per_rank(slot.ranks) * slot.ranks)
        return Stride(base, *slot.among_all())

    def _whole_files(self, source: FileSource, slot: WorkerSlot) -> Step:
        """Give each worker the same number of whole files, and every nth record of the rest."""
        number, workers = slot.among_all()
        paths = source.files.paths
        whole = len(paths) - len(paths) % workers
        own = files_in_turn(source.over(paths[number:whole:workers]), self._cycle_length)
        rest = files_in_turn(source.over(paths[whole:]), self._cycle_length)
        return Concatenate(own, Stride(rest, number, workers))

    def _consecutive_records(self, source: FileSource, slot: WorkerSlot, epoch: int) -> Step:
        """Give each worker one range of records, and open only the files that hold it."""
        total, per_rank = sum(self._counts), self._records_per_rank(slot.ranks)
        own = shard_range(per_rank, slot.workers, slot.worker)
        if not own:
            return Take(source, 0)
        # The start shifts with the epoch, so the same records are not always dropped or repeated.
        start = (epoch * (total % slot.ranks) + slot.rank * per_rank + own.start) % total
        # The files are listed twice over, since the range may wrap around the end.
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
