"""Reading an input so that a saved state can go back to the items that a step still holds."""

from collections.abc import Sequence
from typing import NamedTuple

from tfrtool.dataset.items import Item
from tfrtool.dataset.step import Cursor, InputCursor, State

_LEAST_MARK_GAP = 64


class Mark(NamedTuple):
    """A point from which the input can be read again."""

    position: int  # the number of items before it
    input: State


class RetracingCursor(InputCursor):
    """Numbers the items that it passes on. `mark` is at or before the ones that it gave last."""

    def __init__(self, input: Cursor, state: State | None) -> None:
        super().__init__(input)
        self.position: int = state["from"] if state else 0
        self.mark = Mark(self.position, input.state())

    def take(self, count: int) -> Sequence[Item]:
        if self.position - self.mark.position >= _LEAST_MARK_GAP:
            self.mark = Mark(self.position, self.input.state())
        items = self.input.take(count)
        self.position += len(items)
        return items

    def state_at(self, mark: Mark) -> State:
        """The state that reads on from an earlier mark."""
        return {"input": mark.input, "from": mark.position}
