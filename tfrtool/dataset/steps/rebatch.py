"""rebatch with several sizes. With one size, it is an unbatch and a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.items import Item
from tfrtool.dataset.specs import batched_spec
from tfrtool.dataset.step import UNKNOWN_CARDINALITY, Cursor, InputCursor, State, Transformation
from tfrtool.dataset.steps.batching import Batch


class BatchesInTurn(Transformation):
    saved_name = "BatchesInTurn"
    works_per_element = True
    sizes: tuple[int, ...]
    drop_remainder: bool

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        batchings = [Batch(self.input, size, self.drop_remainder) for size in self.sizes]
        turn = state["turn"] if state else 0
        return _InTurnCursor(self.open_input(context, state), batchings, turn)

    def spec(self, probe: bool) -> Any:
        return batched_spec(self.input.spec(probe), None)

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY


@dataclass(eq=False)
class _InTurnCursor(InputCursor):
    input: Cursor
    batchings: list[Batch]
    turn: int

    def take(self, count: int) -> Sequence[Item]:
        batching = self.batchings[self.turn]
        items = batching.batch_of(self.input.take_fully(batching.size))
        self.turn = (self.turn + 1) % len(self.batchings)
        return items

    def state(self) -> State:
        return {"input": self.input.state(), "turn": self.turn}
