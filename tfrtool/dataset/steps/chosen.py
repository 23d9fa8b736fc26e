"""The records of files that a Selection chooses, for `iterate --range` and `--where`."""

from array import array
from collections.abc import Generator, Iterator, Sequence
from dataclasses import field, replace
from functools import cached_property

from tfrtool import kernel
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.items import Item, Run
from tfrtool.dataset.step import UNKNOWN_CARDINALITY, Cursor, State, Transformation
from tfrtool.dataset.steps.files import Records
from tfrtool.records.batches import RecordBatch
from tfrtool.records.inputs import Inputs
from tfrtool.selection.selection import Selection


class Chosen(Transformation):
    """Its Selection reads the input's files, so that a range can jump ahead and stop early.

    A range numbers the records of all the files, so a partition must not divide those files.
    """

    saved_name = "Chosen"
    input: Records
    selection: Selection
    # The batches of a stream that has been looked at, and that cannot be opened again.
    begun: Iterator[RecordBatch] | None = field(default=None, compare=False)

    @property
    def files(self) -> Inputs:
        return self.input.files

    @cached_property
    def numbers(self) -> "array[int]":
        """The numbers of all the chosen records. Finding them takes one pass."""
        numbers = array("q")
        for batch in self.selection.read(self.files, None):
            numbers.extend(batch.numbers.tolist())
        return numbers

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def arguments(self) -> Iterator[object]:
        wanted = self.selection.range
        yield from (wanted.start, wanted.stop, wanted.step, self.selection.condition)

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        after = state["after"] if state else None
        return _ChosenCursor(self._batches(context, after), after)

    def _batches(
        self, context: IteratorContext, after: int | None
    ) -> Generator[RecordBatch, None, None]:
        def check_cancelled(amount: int, total: int | None) -> None:
            context.check_cancelled()  # as progress, since a long stretch may have no match

        yield from self.begun or self.selection.read(self.files, check_cancelled, after=after)


class _ChosenCursor(Cursor):
    def __init__(self, batches: Generator[RecordBatch, None, None], after: int | None) -> None:
        self._batches = batches
        self._after = after  # the number of the last record that was handed on
        self._run, self._row = Run.of([]), 0
        self._numbers: list[int] = []

    def take(self, count: int) -> Sequence[Item]:
        if self._row == len(self._run):
            if not (batch := next(self._batches, None)):
                return []
            origin = replace(batch, items=())  # or a record would keep the others alive
            rows = array("q", kernel.int64_range(0, len(batch)))
            self._run, self._row = Run(list(batch.items), [origin] * len(batch), rows), 0
            self._numbers = batch.numbers.tolist()
        start, self._row = self._row, min(self._row + count, len(self._run))
        self._after = self._numbers[self._row - 1]
        return self._run[start : self._row]

    def state(self) -> State:
        return {"after": self._after}

    def close(self) -> None:
        self._batches.close()
