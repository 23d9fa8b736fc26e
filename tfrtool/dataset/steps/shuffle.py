"""Shuffling in tf.data's order.

tf.data keeps a queue, takes a random element from it, and moves the front one into the gap. With
the queue laid out along the input, step `s` takes position `pick` and refills it from position `s`.
The picks depend on the seed and the step alone, so a state needs no copy of the queue: resuming
works out which input positions are in it, and fetches those.
"""

from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, repeat

import numpy as np

from tfrtool import kernel
from tfrtool.dataset.random import Draws, pass_seeds
from tfrtool.dataset.shuffle_queue import Waiting, span
from tfrtool.dataset.step import (
    Cursor,
    InputCursor,
    Item,
    IteratorContext,
    Seeding,
    State,
    Step,
    Transformation,
)
from tfrtool.dataset.steps.files import Records
from tfrtool.errors import DataError, StateError
from tfrtool.records.random_access import RecordFile

WHOLE_INPUT = 2**62

_PIECE = 1 << 16
_LEAST_CHECKPOINT_GAP = 64


@dataclass(frozen=True, eq=False)
class _Seeded(Transformation):
    seeding: Seeding = field(compare=False)
    reshuffle: bool

    def seedings(self) -> list[Seeding]:
        return [*super().seedings(), self.seeding]

    def arguments(self) -> Iterator[object]:
        yield from super().arguments()
        yield self.seeding.seed

    def begin(self, run: IteratorContext, state: State | None) -> tuple[int, Draws]:
        number, seeds = (
            run.begin_pass(self.seeding, state["pass"] if state else None),
            run.seeds_of(self.seeding),
        )
        return number, Draws(pass_seeds(seeds, number) if self.reshuffle else seeds)


@dataclass(frozen=True, eq=False)
class Shuffle(_Seeded):
    saved_name = "Shuffle"
    buffer_size: int

    def lazily(self) -> Step:
        return replace(self, input=self.input.lazily())

    def open(self, run: IteratorContext, state: State | None) -> Cursor:
        cursor = _ShuffleCursor(
            self.open_input(run, state), self.buffer_size, *self.begin(run, state)
        )
        if state:
            try:
                cursor.resume(state["from"], state["read"], state["step"])
            except BaseException:
                cursor.close()
                raise
        return cursor


class _ShuffleCursor(InputCursor):
    def __init__(self, input: Cursor, size: int, number: int, draws: Draws) -> None:
        super().__init__(input)
        self._size, self._pass, self._draws = size, number, draws
        self._step = self._read = 0
        self._ended = False
        self._queue = Waiting()
        # Input positions with their states. The first is no later than the oldest item.
        self._checkpoints = deque([(0, input.state())])

    def take(self, count: int) -> Sequence[Item]:
        while not self._ended and self._read - self._step < self._size:
            self._fill(min(self._size + count - 1 - (self._read - self._step), _PIECE))
        waiting = self._read - self._step
        count = min(count, waiting if self._ended else waiting - self._size + 1)
        return self._advance(count) if count else []

    def _fill(self, count: int) -> None:
        if self._read - self._checkpoints[-1][0] >= max(self._size, _LEAST_CHECKPOINT_GAP):
            self._checkpoints.append((self._read, self.input.state()))
            oldest = np.min(self._queue.positions(), initial=self._read)
            while len(self._checkpoints) > 1 and self._checkpoints[1][0] <= oldest:
                self._checkpoints.popleft()
        items = self.input.take(count)
        self._queue.extend(items, self._read)
        self._read += len(items)
        self._ended = not items

    def _advance(self, count: int) -> Sequence[Item]:
        picks = self._draws.picks(self._step, count, self._size, self._read) - self._step
        self._step += count
        return self._queue.draw(picks)

    def resume(self, start: int, read: int, step: int) -> None:
        """Rebuild the queue. The input stands at `start`, and all before that has been taken."""
        self._checkpoints = deque([(start, self.input.state())])
        self._step, self._read = max(0, start - self._size + 1), read
        while self._step < step:
            count = min(step - self._step, _PIECE)
            self._add_blanks(min(self._step + count + self._size, read))
            self._advance(count)
        self._add_blanks(read)

        fetched: dict[int, Item] = {}
        waiting, at = sorted(self._queue.positions()), start
        for _, neighbours in groupby(enumerate(waiting), lambda pair: pair[1] - pair[0]):
            positions = [position for _, position in neighbours]
            self.input.skip(positions[0] - at)
            items = self.input.take_fully(len(positions))
            if len(items) < len(positions):
                raise StateError("the input is shorter than when the state was saved")
            fetched.update(zip(positions, items, strict=True))
            at = positions[-1] + 1
        self.input.skip(read - at)
        self._queue.replace_all([fetched[position] for position in self._queue.positions()])

    def _add_blanks(self, end: int) -> None:
        """Extend the queue up to an input position, without reading."""
        start = self._step + len(self._queue)
        self._queue.extend([None] * (end - start), start)

    def state(self) -> State:
        start, input_state = self._checkpoints[0]
        position = {"pass": self._pass, "from": start, "read": self._read, "step": self._step}
        return {"input": input_state, **position}


@dataclass(frozen=True, eq=False)
class ShuffleAll(_Seeded):
    """The order of a buffer that holds everything, read by offsets instead of from memory."""

    saved_name = "ShuffleAll"
    input: Records

    @cached_property
    def records(self) -> RecordFile:
        return RecordFile(self.input.files)

    def cardinality(self) -> int:
        return len(self.records)

    def open(self, run: IteratorContext, state: State | None) -> Cursor:
        cursor = _ShuffleAllCursor(self.records, run, *self.begin(run, state))
        if state:
            cursor.skip(state["step"])
        return cursor


class _ShuffleAllCursor(Cursor):
    def __init__(
        self, records: RecordFile, run: IteratorContext, number: int, draws: Draws
    ) -> None:
        self._records, self._run, self._pass, self._draws = records, run, number, draws
        self._order = array("q", span(0, len(records)))
        self._drawn = self._step = 0  # `_order` is final up to `_drawn`

    def _order_up_to(self, end: int) -> int:
        end, total = min(end, len(self._order)), len(self._order)
        while self._drawn < end:
            count = min(max(end - self._drawn, 1024), _PIECE, total - self._drawn)
            picks = self._draws.picks(self._drawn, count, WHOLE_INPUT, total)
            kernel.swap_forward(self._order, self._drawn, picks)
            self._drawn += count
        return end

    def take(self, count: int) -> Sequence[Item]:
        self._run.check_cancelled()
        numbers = self._order[self._step : self._order_up_to(self._step + count)]
        try:
            payloads = self._records.read(numbers)
        except DataError:
            if len(numbers) == 1:
                raise
            return self.take(1)  # the records before the damaged one come first
        self._step += len(numbers)
        return list(zip(payloads, repeat(self._records), numbers))

    def skip(self, count: int) -> int:
        start, self._step = self._step, self._order_up_to(self._step + count)
        return self._step - start

    def state(self) -> State:
        return {"pass": self._pass, "step": self._step}

    def close(self) -> None:
        self._order, self._drawn, self._step = array("q"), 0, 0
