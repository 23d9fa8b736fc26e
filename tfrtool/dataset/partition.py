"""Dividing a pipeline's records among ranks and workers, as early in it as its meaning allows."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import field, replace
from itertools import accumulate
from math import prod
from typing import NamedTuple
from weakref import WeakKeyDictionary

from tfrtool.dataset.context import IteratorContext, Seeding
from tfrtool.dataset.counting import (
    COUNT_KEEPING,
    chain,
    count_after,
    count_elements,
    is_endless,
    peel,
)
from tfrtool.dataset.items import Item
from tfrtool.dataset.state import open_pipeline, save_pipeline
from tfrtool.dataset.step import (
    INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY,
    Cursor,
    InputCursor,
    State,
    Step,
    Transformation,
)
from tfrtool.dataset.steps.batching import Batch, Unbatch
from tfrtool.dataset.steps.combine import Concatenate, Repeat
from tfrtool.dataset.steps.drawing import InPart, may_draw
from tfrtool.dataset.steps.files import FileSource
from tfrtool.dataset.steps.grouping import Buckets
from tfrtool.dataset.steps.ignoring import IgnoreErrors
from tfrtool.dataset.steps.interleave import FilesInTurn, Interleave, files_in_turn
from tfrtool.dataset.steps.rebatch import BatchesInTurn
from tfrtool.dataset.steps.select import Filter, GroupStride, Stride, Take
from tfrtool.dataset.steps.shuffle import ShuffleAll
from tfrtool.dataset.steps.tfds_shards import Shards
from tfrtool.errors import check_choice
from tfrtool.records.shards import shard_range

# Each worker can run these steps on its own records too, unless the parts must be even.
_COUNT_CHANGING = (Filter, Interleave, Unbatch, Buckets, BatchesInTurn, IgnoreErrors)
_ENOUGH_FILES = 8  # with this many per worker, one more or less hardly matters

# Every worker and rank must shuffle alike, or some would get the same records.
_SEEDS_FOR_UNSEEDED = (0, 1)
# Epoch numbers wrap around at this prime, so that pass numbers fit in 64 bits.
_EPOCHS = 1_000_000_007


class WorkerSlot(NamedTuple):
    """One worker of one rank, with the number of ranks and of workers per rank."""

    rank: int
    ranks: int
    worker: int
    workers: int

    def __str__(self) -> str:
        """For messages. Saved states hold this text too, so it must not change."""
        return f"worker {self.worker} of {self.workers} on rank {self.rank} of {self.ranks}"

    def among_all(self) -> tuple[int, int]:
        """This worker's number among the workers of all ranks, and how many those are."""
        return self.rank + self.ranks * self.worker, self.ranks * self.workers


def epoch_context(outer: IteratorContext, epoch: int) -> IteratorContext:
    """The context of one worker's pipeline, in which all workers shuffle alike."""
    return replace(
        outer,
        first_pass=(epoch % _EPOCHS) << 32,  # a range for each epoch, since a repeat uses several
        default_seeds=_SEEDS_FOR_UNSEEDED,
        seeds=WeakKeyDictionary(),
        passes=WeakKeyDictionary(),
    )


class Partition:
    """A pipeline in two halves: a base whose elements are divided, and steps that workers run."""

    def __init__(self, step: Step, even: str | None) -> None:
        if even is not None:
            check_choice("value of even", even, ("drop", "pad"))
        self._even, self._is_endless = even, is_endless(step)
        movable = COUNT_KEEPING if even else COUNT_KEEPING + _COUNT_CHANGING
        step, self._worker_steps = peel(step, movable)
        self._cycle_length = 1
        if isinstance(step, FilesInTurn):
            self._cycle_length, step = step.cycle_length, step.source
        self._base = step
        # Records per file, or one total. They are counted here so that workers need not.
        self._counts: list[int] = []
        if even and isinstance(step, FileSource):
            files = map(step.one_file, range(len(step.files.paths)))
            self._counts = [count_elements(file) for file in files]
        elif even or isinstance(step, ShuffleAll):
            self._counts = [count_elements(step)]

    def step_for(self, slot: WorkerSlot, epoch: int) -> Step:
        """One worker's pipeline. Open it in `epoch_context`."""
        steps = self._worker_steps
        base: Step
        if isinstance(self._base, Shards):
            base = self._own_shards(self._base, slot, epoch)
        elif not isinstance(self._base, FileSource):
            cut = self._steps_before_split(slot.ranks * slot.workers)
            base, steps = self._every_nth(chain(self._base, steps[:cut]), slot), steps[cut:]
        elif self._even:
            base = self._consecutive_records(self._base, slot, epoch)
        else:
            base = self._whole_files(self._base, slot)
        if not any(map(may_draw, steps)):
            return chain(base, steps)
        # Each worker counts its own records from 0, so it needs draws of its own. The base must
        # draw alike for all of them, since a filter there may choose records by its draws.
        return InPart(chain(InPart(base, 0), steps), slot.among_all()[0])

    def cardinality(self, ranks: int) -> int:
        """How many elements each rank gets from all its workers. Only `even` counts them."""
        if self._is_endless:
            return INFINITE_CARDINALITY
        if not self._even:
            return UNKNOWN_CARDINALITY
        return count_after(self._records_per_rank(ranks), self._worker_steps)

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
        return any(
            (isinstance(step, Stride) and step.stride == ranks)
            or (isinstance(step, Part) and step.count == ranks)
            for step in self._base.upstream()
        )

    def _records_per_rank(self, ranks: int) -> int:
        total = sum(self._counts)
        return total // ranks if self._even == "drop" else -(-total // ranks)

    def _group_size(self, slot: WorkerSlot) -> int:
        """Workers take records in whole batches, so that their number does not change the length.

        An endless pipeline has no length, and would read a worker's smaller share more often.
        """
        if self.cardinality(slot.ranks) < 0:
            return 1
        return prod(step.size for step in self._worker_steps if isinstance(step, Batch))

    def _every_nth(self, base: Step, slot: WorkerSlot) -> Step:
        if not self._even or self._counts == [INFINITE_CARDINALITY]:
            return Stride(base, *slot.among_all())
        base = Take(Repeat(base, None), self._records_per_rank(slot.ranks) * slot.ranks)
        if slot.workers > 1:
            base = GroupStride(base, slot.worker, slot.workers, self._group_size(slot) * slot.ranks)
        return Stride(base, slot.rank, slot.ranks)

    def _whole_files(self, source: FileSource, slot: WorkerSlot) -> Step:
        """Give each worker the same number of whole files, and every nth record of the rest."""
        number, workers = slot.among_all()
        paths = source.files.paths
        whole = len(paths) - len(paths) % workers
        own = files_in_turn(source.over(paths[number:whole:workers]), self._cycle_length)
        rest = files_in_turn(source.over(paths[whole:]), self._cycle_length)
        return Concatenate(own, Stride(rest, number, workers))

    def _own_shards(self, shards: Shards, slot: WorkerSlot, epoch: int) -> Step:
        """Their counts are known, so each worker gets one range, whether even or not."""
        if self._even:
            return shards.part(*self._even_range(slot, epoch))
        number, workers = slot.among_all()
        own = shard_range(shards.cardinality(), workers, number)
        return shards.part(own.start, len(own))

    def _even_range(self, slot: WorkerSlot, epoch: int) -> tuple[int, int]:
        """A worker's first record, and how many it gets. They may wrap around the end."""
        total, per_rank = sum(self._counts), self._records_per_rank(slot.ranks)
        size = self._group_size(slot)
        groups = shard_range(-(-per_rank // size), slot.workers, slot.worker)
        own = range(per_rank)[groups.start * size : groups.stop * size]
        if not own:
            return 0, 0
        # The start shifts with the epoch, so the same records are not always dropped or repeated.
        start = (epoch * (total % slot.ranks) + slot.rank * per_rank + own.start) % total
        return start, len(own)

    def _consecutive_records(self, source: FileSource, slot: WorkerSlot, epoch: int) -> Step:
        """Give each worker one range of records, and open only the files that hold it."""
        start, count = self._even_range(slot, epoch)
        if not count:
            return Take(source, 0)
        # The files are listed twice over, since the range may wrap around the end.
        firsts = list(accumulate(self._counts * 2, initial=0))
        first, last = bisect_right(firsts, start) - 1, bisect_left(firsts, start + count)
        files = source.over((source.files.paths * 2)[first:last])
        return Take(Stride(files, start - firsts[first], 1), count)


class Part(Transformation):
    """One of `count` parts of its input. Each pass is an epoch, with the same number everywhere.

    It counts epochs by itself, so that reading one part does not advance another's shuffles.
    """

    saved_name = "Part"
    count: int
    index: int
    even: str | None
    partition: Partition = field(compare=False)
    epochs: Seeding = field(
        default_factory=lambda: Seeding(None, _SEEDS_FOR_UNSEEDED), compare=False
    )

    def seedings(self) -> list[Seeding]:
        return [self.epochs]

    def part_numbers(self) -> list[int]:
        return [*super().part_numbers(), self.index]

    def cardinality(self) -> int:
        counted = self.partition.cardinality(self.count)
        return self._in_epoch(0).cardinality() if counted == UNKNOWN_CARDINALITY else counted

    def _in_epoch(self, epoch: int) -> Step:
        return self.partition.step_for(WorkerSlot(self.index, self.count, 0, 1), epoch)

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        epoch = context.begin_pass(self.epochs, state)
        return _PartCursor(self._in_epoch(epoch), epoch_context(context, epoch), epoch, state)


class _PartCursor(InputCursor):
    def __init__(self, step: Step, context: IteratorContext, epoch: int, state: State | None):
        super().__init__(open_pipeline(step, context, state) if state else step.open(context, None))
        self._step, self._context, self._epoch = step, context, epoch

    def take(self, count: int) -> Sequence[Item]:
        return self.input.take(count)

    def skip(self, count: int) -> int:
        return self.input.skip(count)

    def state(self) -> State:
        return {"pass": self._epoch, **save_pipeline(self._step, self._context, self.input)}
