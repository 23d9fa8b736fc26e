"""Reading an input so that a saved state can go back to the items that a step still holds."""

from collections.abc import Sequence
from typing import NamedTuple

from tfrtool.dataset.failures import is_element_failure
from tfrtool.dataset.items import Item
from tfrtool.dataset.step import Cursor, InputCursor, State

_LEAST_MARK_GAP = 64


class FailureCounter(InputCursor):
    """Counts its input's failures. Those that were raised before a state was saved stay silent."""

    def __init__(self, input: Cursor, state: State | None) -> None:
        super().__init__(input)
        self.failures = 0
        self._known: int = state.get("failed", 0) if state else 0

    def take(self, count: int) -> Sequence[Item]:
        while True:
            try:
                return self.input.take(count)
            except Exception as error:
                self.failures += 1
                if self.failures > self._known or not is_element_failure(error):
                    raise

    def skip(self, count: int) -> int:
        return super().skip(count) if self.failures < self._known else self.input.skip(count)

    def failed_since(self, failures: int) -> State:
        """What a state must add if it reads again from when the count was `failures`."""
        failed = max(self.failures, self._known) - failures
        return {"failed": failed} if failed else {}


class Mark(NamedTuple):
    """A point from which the input can be read again."""

    position: int  # the number of items before it
    failures: int
    input: State


class RetracingCursor(FailureCounter):
    """Numbers the items that it passes on. `mark` is at or before the ones that it gave last."""

    def __init__(self, input: Cursor, state: State | None) -> None:
        super().__init__(input, state)
        self.position: int = state["from"] if state else 0
        self.mark = Mark(self.position, 0, input.state())

    def take(self, count: int) -> Sequence[Item]:
        if self.position - self.mark.position >= _LEAST_MARK_GAP:
            self.mark = Mark(self.position, self.failures, self.input.state())
        items = super().take(count)
        self.position += len(items)
        return items

    def state_at(self, mark: Mark) -> State:
        """The state that reads on from an earlier mark."""
        return {"input": mark.input, "from": mark.position, **self.failed_since(mark.failures)}
