"""batch, padded_batch and unbatch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfrtool.dataset import stacking
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.holders import InBatch, stacked
from tfrtool.dataset.items import WHOLE_BATCH, BatchOrigin, Item, Origin, Run, SharedOrigin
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

    def join(self, run: Run) -> Any:
        return stacked(run)

    def row_spec(self, probe: bool) -> Any:
        return self.input.spec(probe)

    def spec(self, probe: bool) -> Any:
        size = self.size if self.drop_remainder else None
        return stacking.batched_spec(self.row_spec(probe), size)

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
        spec = self.input.spec(probe)
        return spec if self.shapes is None else map_leaves(stacking.padded_spec, spec, self.shapes)


@dataclass(eq=False)
class _BatchCursor(InputCursor):
    step: Batch
    input: Cursor

    def take(self, count: int) -> Sequence[Item]:
        items = self.input.take_fully(self.step.size)
        if len(items) < (self.step.size if self.step.drop_remainder else 1):
            return []
        run = Run.of(items)
        origin = run.origin()
        try:
            return Run.of([(self.step.join(run), origin, WHOLE_BATCH)])
        except stacking.UnequalShapes as error:
            error.place = origin.place(error.row)
            raise

    def skip(self, count: int) -> int:
        batches, rest = divmod(self.input.skip(count * self.step.size), self.step.size)
        return batches + (rest > 0 and not self.step.drop_remainder)


class Unbatch(Transformation):
    saved_name = "Unbatch"

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        copies = any(isinstance(step, Map) for step in self.upstream())
        return _UnbatchCursor(self.open_input(context, state), state["row"] if state else 0, copies)

    def spec(self, probe: bool) -> Any:
        return stacking.sliced_spec(self.input.spec(probe))

    def cardinality(self) -> int:
        if isinstance(self.input, Batch) and self.input.drop_remainder:
            batches = self.input.cardinality()
            return batches if batches < 0 else batches * self.input.size
        return UNKNOWN_CARDINALITY


class _UnbatchCursor(InputCursor):
    def __init__(self, input: Cursor, row: int, copies: bool) -> None:
        super().__init__(input)
        self._copies = copies
        self._before = input.state()  # before the current batch, which a resume reads again
        self._rows: Run | None = None
        self._row = row

    def take(self, count: int) -> Sequence[Item]:
        while self._rows is None or self._row >= len(self._rows):
            if self._rows is not None:
                self._before, self._rows, self._row = self.input.state(), None, 0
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
        return {"input": self._before, "row": self._row}


def _own_vector(leaf: Any) -> Any:
    return leaf.copy() if getattr(leaf, "ndim", None) == 1 else leaf


def _rows_of(batch: Any, origin: Origin | None, row: int) -> Run:
    """Each row gets its own record's place, if the batch still has one row per record."""
    length = stacking.first_axis(batch, "unbatch")
    per_record = isinstance(origin, BatchOrigin) and len(origin) == length and row == WHOLE_BATCH
    if origin is not None and not per_record:
        origin = SharedOrigin(origin, row)
    return Run.inside(InBatch(batch), origin, length)
