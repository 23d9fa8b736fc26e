"""Shuffling in tf.data's order.

tf.data keeps a queue, draws a random element from it, and moves the front one into the gap. The
draws depend only on the seeds and their own number, so a saved state needs no copy of the queue.
Resuming replays the draws to learn which input positions were in the queue, and reads those.
"""

import os
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import field
from functools import cached_property
from itertools import groupby, repeat

import numpy as np

from tfrtool import kernel
from tfrtool.dataset.context import IteratorContext, Seeding
from tfrtool.dataset.holders import InBlock
from tfrtool.dataset.items import BatchOrigin, Item, Run
from tfrtool.dataset.random import Seeds, philox_words
from tfrtool.dataset.retrace import FailureCounter, Mark
from tfrtool.dataset.shuffle_queue import ShuffleQueue
from tfrtool.dataset.state import shorter_input
from tfrtool.dataset.step import Cursor, InputCursor, State, Transformation, closed_on_error
from tfrtool.dataset.steps.chosen import Chosen
from tfrtool.dataset.steps.files import Records
from tfrtool.errors import DataError
from tfrtool.records.scattered import ScatteredRecords

WHOLE_INPUT = 2**62  # a buffer size that any input fits in

_MOST_AT_ONCE = 1 << 16
_LEAST_CHECKPOINT_GAP = 64
_READ_AHEAD_FROM = 64  # records asked of a full shuffle at once
_READ_THREADS = 2


class _ShuffleStep(Transformation):
    seeding: Seeding = field(compare=False)
    reshuffle: bool

    def seedings(self) -> list[Seeding]:
        return [*super().seedings(), self.seeding]

    def arguments(self) -> Iterator[object]:
        yield from super().arguments()
        yield self.seeding.seed


class Shuffle(_ShuffleStep):
    saved_name = "Shuffle"
    buffer_size: int

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        input = FailureCounter(self.open_input(context, state), state)
        number, seeds = context.begin_seeded_pass(self.seeding, state, self.reshuffle)
        cursor = _ShuffleCursor(input, self.buffer_size, number, seeds)
        if state:
            with closed_on_error(cursor):
                cursor.resume(state["from"], state["read"], state["step"])
        return cursor


class _ShuffleCursor(InputCursor):
    input: FailureCounter

    def __init__(self, input: FailureCounter, size: int, number: int, seeds: Seeds) -> None:
        super().__init__(input)
        self._size, self._pass, self._seeds = size, number, seeds
        self._drawn = self._read = 0  # items drawn from the queue, and read into it
        self._ended = False
        self._queue = ShuffleQueue()
        # Reading on from the first of these reaches every queued item.
        self._checkpoints = deque([self._mark(0)])

    def _mark(self, position: int) -> Mark:
        return Mark(position, self.input.failures, self.input.input.state())

    def take(self, count: int) -> Sequence[Item]:
        while not self._ended and self._read - self._drawn < self._size:
            self._fill(min(self._size + count - 1 - (self._read - self._drawn), _MOST_AT_ONCE))
        waiting = self._read - self._drawn
        # Until the input ends, each draw must choose among a full buffer.
        count = min(count, waiting if self._ended else waiting - self._size + 1)
        return self._draw(count) if count else []

    def _fill(self, count: int) -> None:
        if self._read - self._checkpoints[-1].position >= max(self._size, _LEAST_CHECKPOINT_GAP):
            self._checkpoints.append(self._mark(self._read))
            oldest = np.min(self._queue.positions(), initial=self._read)
            while len(self._checkpoints) > 1 and self._checkpoints[1].position <= oldest:
                self._checkpoints.popleft()
        items = self.input.take(count)
        self._queue.extend(items, self._read)
        self._read += len(items)
        self._ended = not items

    def _draw(self, count: int) -> Sequence[Item]:
        words = philox_words(self._seeds, self._drawn, count)
        self._drawn += count
        return self._queue.draw(words, self._size)

    def resume(self, start: int, read: int, drawn: int) -> None:
        """Rebuild the queue. The input is at position `start`, and no queued item is earlier."""
        self._checkpoints = deque([self._mark(start)])
        # Replay the draws on blanks. Earlier draws than these cannot have moved a queued item.
        self._drawn, self._read = max(0, start - self._size + 1), read
        while self._drawn < drawn:
            count = min(drawn - self._drawn, _MOST_AT_ONCE)
            self._add_blanks(min(self._drawn + count + self._size, read))
            self._draw(count)
        self._add_blanks(read)

        # Read the queued items, consecutive ones together, and skip the rest.
        fetched: dict[int, Item] = {}
        waiting, at = sorted(self._queue.positions()), start
        for _, neighbours in groupby(enumerate(waiting), lambda pair: pair[1] - pair[0]):
            positions = [position for _, position in neighbours]
            self.input.skip(positions[0] - at)
            items = self.input.take_fully(len(positions))
            if len(items) < len(positions):
                raise shorter_input()
            fetched.update(zip(positions, items, strict=True))
            at = positions[-1] + 1
        self.input.skip(read - at)
        self._queue.replace_all([fetched[position] for position in self._queue.positions()])

    def _add_blanks(self, end: int) -> None:
        """Extend the queue up to an input position, without reading."""
        start = self._drawn + len(self._queue)
        self._queue.extend([(None, None, 0)] * (end - start), start)

    def state(self) -> State:
        start, failures, input_state = self._checkpoints[0]
        position = {"pass": self._pass, "from": start, "read": self._read, "step": self._drawn}
        return {"input": input_state, **position, **self.input.failed_since(failures)}


class ShuffleAll(_ShuffleStep):
    """Gives the order of a buffer that holds every record, but reads each by its offset."""

    saved_name = "ShuffleAll"
    works_per_element = True
    input: Records | Chosen

    @cached_property
    def records(self) -> ScatteredRecords:
        return ScatteredRecords(self.input.files)

    def cardinality(self) -> int:
        return len(self.input.numbers if isinstance(self.input, Chosen) else self.records)

    def unshuffled(self) -> "array[int]":
        """The records' numbers, in a new array."""
        if isinstance(self.input, Chosen):
            return self.input.numbers[:]
        return array("q", kernel.int64_range(0, len(self.records)))

    def can_fail(self) -> bool:
        return False

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return _ShuffleAllCursor(self, context, state)


class _ShuffleAllCursor(Cursor):
    def __init__(self, step: ShuffleAll, context: IteratorContext, state: State | None) -> None:
        self._records, self._context = step.records, context
        self._pass, self._seeds = context.begin_seeded_pass(step.seeding, state, step.reshuffle)
        self._order = step.unshuffled()
        self._settled = self._drawn = 0  # `_order` is shuffled as far as `_settled`
        self._owner, self._last_take = os.getpid(), (0, 0)
        self._pool = ThreadPoolExecutor(_READ_THREADS, thread_name_prefix="tfrtool")
        self._ahead: dict[tuple[int, int], Future[Run | None]] = {}  # by start and count
        self.skip(state["step"] if state else 0)

    def _settle_up_to(self, end: int) -> int:
        end, total = min(end, len(self._order)), len(self._order)
        while self._settled < end:
            count = min(max(end - self._settled, 1024), _MOST_AT_ONCE, total - self._settled)
            words = philox_words(self._seeds, self._settled, count)
            picks = kernel.picks(words, self._settled, WHOLE_INPUT, total)
            kernel.swap_forward(self._order, self._settled, picks)
            self._settled += count
        return end

    def take(self, count: int) -> Sequence[Item]:
        self._context.check_cancelled()
        if count >= _READ_AHEAD_FROM and (run := self._take_ahead(count)):
            self._drawn += len(run)
            return run
        numbers = self._numbers(self._drawn, count)
        try:
            items = self._run_of(numbers) or self._read_singly(numbers)
        except DataError:
            if len(numbers) == 1:
                raise
            return self.take(1)  # the records before the damaged one come first
        self._drawn += len(numbers)
        return items

    def _run_of(self, numbers: "array[int]") -> Run | None:
        if not (found := self._records.gather(numbers)):
            return None
        origin = BatchOrigin([self._records] * len(found.numbers), found.numbers)
        block, count = InBlock(found.data, found.bounds), len(numbers)
        return Run([block] * count, [origin] * count, found.rows)

    def _read_singly(self, numbers: "array[int]") -> list[Item]:
        return list(zip(self._records.read(numbers), repeat(self._records), numbers))

    def _numbers(self, start: int, count: int) -> "array[int]":
        return self._order[start : self._settle_up_to(start + count)]

    def _take_ahead(self, count: int) -> Run | None:
        """The next run, if a thread has read it. Threads begin on those that should follow it."""
        if os.getpid() != self._owner:
            return None
        wanted = [(self._drawn + number * count, count) for number in range(_READ_THREADS + 1)]
        if wanted[0] not in self._ahead and self._last_take != (self._drawn - count, count):
            self._last_take = wanted[0]  # only a consumer that keeps its pace is read ahead of
            return None
        self._ahead = {
            key: self._ahead.get(key) or self._pool.submit(self._run_of, self._numbers(*key))
            for key in wanted
        }
        return self._ahead.pop(wanted[0]).result()

    def skip(self, count: int) -> int:
        start, self._drawn = self._drawn, self._settle_up_to(self._drawn + count)
        return self._drawn - start

    def state(self) -> State:
        return {"pass": self._pass, "step": self._drawn}

    def close(self) -> None:
        if os.getpid() == self._owner:  # in a forked child, the pool's locks may be held for ever
            self._pool.shutdown(cancel_futures=True)
        self._order, self._settled, self._drawn, self._ahead = array("q"), 0, 0, {}
