"""batch, padded_batch and unbatch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any

from tfrtool.dataset import stacking
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.items import WHOLE_BATCH, BatchOrigin, Item, LazyItems
from tfrtool.dataset.step import UNKNOWN_CARDINALITY, Cursor, InputCursor, State, Transformation
from tfrtool.dataset.structure import map_leaves
from tfrtool.example.arrays import object_array


class Batch(Transformation):
    saved_name = "Batch"
    size: int
    drop_remainder: bool

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return _BatchCursor(self, self.open_input(context, state))

    def join(self, elements: Sequence[Any]) -> Any:
        return object_array(elements) if self._of_records else stacking.stack(elements)

    @cached_property
    def _of_records(self) -> bool:
        return self.input.yields_records()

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

    def join(self, elements: Sequence[Any]) -> Any:
        return stacking.pad_and_stack(elements, self.shapes, self.fills)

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
        if isinstance(items, LazyItems):  # only when `parse` comes next, so no array is needed
            return [(items.payloads(), items.without_data(), WHOLE_BATCH)]
        elements, origin = list(map(itemgetter(0), items)), BatchOrigin(items)
        try:
            return [(self.step.join(elements), origin, WHOLE_BATCH)]
        except stacking.UnequalShapes as error:
            error.place = origin.place(error.row)
            raise

    def skip(self, count: int) -> int:
        batches, rest = divmod(self.input.skip(count * self.step.size), self.step.size)
        return batches + (rest > 0 and not self.step.drop_remainder)


class Unbatch(Transformation):
    saved_name = "Unbatch"

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return _UnbatchCursor(self.open_input(context, state), state["row"] if state else 0)

    def spec(self, probe: bool) -> Any:
        return stacking.sliced_spec(self.input.spec(probe))

    def cardinality(self) -> int:
        if isinstance(self.input, Batch) and self.input.drop_remainder:
            batches = self.input.cardinality()
            return batches if batches < 0 else batches * self.input.size
        return UNKNOWN_CARDINALITY


class _UnbatchCursor(InputCursor):
    def __init__(self, input: Cursor, row: int) -> None:
        super().__init__(input)
        self._before = input.state()  # before the current batch, which a resume reads again
        self._batch: Item | None = None
        self._length, self._row = 0, row

    def take(self, count: int) -> Sequence[Item]:
        while self._batch is None or self._row >= self._length:
            if self._batch is not None:
                self._before, self._batch, self._row = self.input.state(), None, 0
            if not (items := self.input.take(1)):
                return []
            self._batch, self._length = items[0], stacking.first_axis(items[0][0], "unbatch")
        batch, origin, own_row = self._batch
        start, self._row = self._row, min(self._row + count, self._length)
        # Each row gets its own record's place, if the batch still has one row per record.
        records = len(origin) if isinstance(origin, BatchOrigin | LazyItems) else None
        per_record = records == self._length and own_row == WHOLE_BATCH
        rows = enumerate(stacking.rows_of(batch, start, self._row), start)
        return [(element, origin, row if per_record else own_row) for row, element in rows]

    def state(self) -> State:
        return {"input": self._before, "row": self._row}
