"""batch, padded_batch and unbatch."""

from array import array
from collections.abc import Sequence
from typing import Any

from tfrtool.dataset import stacking
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.holders import (
    InBatch,
    UnopenedBatch,
    group_length,
    record_batches,
    record_size,
    stacked,
)
from tfrtool.dataset.items import WHOLE_BATCH, BatchOrigin, Item, Origin, Run, SharedOrigin, joined
from tfrtool.dataset.specs import batched_spec, sliced_spec
from tfrtool.dataset.step import UNKNOWN_CARDINALITY, Cursor, InputCursor, State, Transformation
from tfrtool.dataset.steps.mapping import Map
from tfrtool.dataset.structure import map_leaves


class Batch(Transformation):
    saved_name = "Batch"
    works_per_element = True
    size: int
    drop_remainder: bool

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return _BatchCursor(self, self.open_input(context, state))

    def batch_of(self, items: Sequence[Item]) -> Run:
        """One item that is the batch of these, or none if they are too few."""
        if len(items) < (self.size if self.drop_remainder else 1):
            return Run.of([])
        run = Run.of(items)
        origin = run.origin()
        try:
            return Run([self.join(run)], [origin], array("q", [WHOLE_BATCH]))
        except stacking.UnequalShapes as error:
            error.place = origin.place(error.row)
            raise

    def join(self, run: Run) -> Any:
        return stacked(run)

    def works_in_groups(self) -> bool:
        return self.input.yields_records()

    def row_spec(self, probe: bool) -> Any:
        return self.input.spec(probe)

    def spec(self, probe: bool) -> Any:
        size = self.size if self.drop_remainder else None
        return batched_spec(self.row_spec(probe), size)

    def cardinality(self) -> int:
        available = self.input.cardinality()
        if available < 0:
            return available
        return available // self.size if self.drop_remainder else -(-available // self.size)


class PaddedBatch(Batch):
    saved_name = "PaddedBatch"
    shapes: Any
    fills: Any

    def join(self, run: Run) -> Any:
        return stacking.pad_and_stack(run.elements(), self.shapes, self.fills)

    def row_spec(self, probe: bool) -> Any:
        return stacking.padded_specs(self.input.spec(probe), self.shapes, self.fills)


class _BatchCursor(InputCursor):
    """Makes one batch at a time, or as many of records as its input has ready in blocks."""

    def __init__(self, step: Batch, input: Cursor) -> None:
        super().__init__(input)
        self._step = step
        self._most = 1  # batches at once
        self._rest: Sequence[Item] = ()  # taken from the input, but short of a whole batch
        self._state_at_rest: State = {}

    def take(self, count: int) -> Sequence[Item]:
        size = self._step.size
        run = self._take_items(min(count, self._most) * size)
        batches = record_batches(run, size) if len(run) > size else self._step.batch_of(run)
        if batches and isinstance(last := batches.values[-1], UnopenedBatch):
            self._most = max(group_length(record_size(last)) // size, 1) if last.blocks else 1
        return batches

    def _take_items(self, most: int) -> Run:
        """Whole batches of items, or the last few. It waits for no more than one batch."""
        size = self._step.size
        parts, count, self._rest = [self._rest] if self._rest else [], len(self._rest), ()
        while count < size:
            before = self.input.state() if most > size else None
            if not (items := self.input.take(most - count)):
                break
            count += len(items)
            if count > size and (used := len(items) - count % size) < len(items):
                items, self._rest = items[:used], items[used:]
                self._state_at_rest = {"input": before, "skip": used}
            parts.append(items)
        return Run.of(joined(parts))

    def skip(self, count: int) -> int:
        if not count:
            return 0
        size, held, self._rest = self._step.size, len(self._rest), ()
        batches, rest = divmod(held + self.input.skip(count * size - held), size)
        return batches + (rest > 0 and not self._step.drop_remainder)

    def state(self) -> State:
        return self._state_at_rest if self._rest else super().state()


class Unbatch(Transformation):
    saved_name = "Unbatch"

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        copies = any(isinstance(step, Map) for step in self.upstream())
        return _UnbatchCursor(self.open_input(context, state), state["row"] if state else 0, copies)

    def spec(self, probe: bool) -> Any:
        return sliced_spec(self.input.spec(probe))

    def cardinality(self) -> int:
        if isinstance(self.input, Batch) and self.input.drop_remainder:
            batches = self.input.cardinality()
            return batches if batches < 0 else batches * self.input.size
        return UNKNOWN_CARDINALITY


class _UnbatchCursor(InputCursor):
    def __init__(self, input: Cursor, row: int, copies: bool) -> None:
        super().__init__(input)
        self._copies = copies
        self._before: State = {}  # before the current batch, which a resume reads again
        self._rows: Run | None = None
        self._row = row

    def take(self, count: int) -> Sequence[Item]:
        while self._rows is None or self._row >= len(self._rows):
            if self._rows is not None:
                self._rows, self._row = None, 0
            self._before = self.input.state()
            if not (items := self.input.take(1)):
                return []
            batch, origin, row = items[0]
            if self._copies:  # a map may fill the same vector again while its numbers wait in a Run
                batch = map_leaves(_own_vector, batch)
            self._rows = _rows_of(batch, origin, row)
        rows = self._rows[self._row : self._row + count]
        self._row += len(rows)
        return rows

    def state(self) -> State:
        before = self.input.state() if self._rows is None else self._before
        return {"input": before, "row": self._row}


def _own_vector(leaf: Any) -> Any:
    return leaf.copy() if getattr(leaf, "ndim", None) == 1 else leaf


def _rows_of(batch: Any, origin: Origin | None, row: int) -> Run:
    """Each row gets its own record's place, if the batch still has one row per record."""
    length = stacking.first_axis(batch, "unbatch")
    per_record = isinstance(origin, BatchOrigin) and len(origin) == length and row == WHOLE_BATCH
    if origin is not None and not per_record:
        origin = SharedOrigin(origin, row)
    return Run.inside(InBatch(batch), origin, length)
