"""ignore_errors: going on after an element has failed, with a warning."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.failures import is_element_failure, place_of_element
from tfrtool.dataset.items import Item
from tfrtool.dataset.probe import first_elements, spec_covering
from tfrtool.dataset.step import UNKNOWN_CARDINALITY, Cursor, InputCursor, State, Transformation
from tfrtool.errors import DataError, warn


class IgnoreErrors(Transformation):
    saved_name = "IgnoreErrors"

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return _IgnoringCursor(self.open_input(replace(context, drops_failures=True), state))

    def spec(self, probe: bool) -> Any:
        try:
            return self.input.spec(probe)
        except Exception:  # a function may have been tried on an element that fails
            return spec_covering(first_elements(self, probe))

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def can_fail(self) -> bool:
        return False


class _IgnoringCursor(InputCursor):
    """Warns at the 1st, 10th, 100th failure and so on, and of the total when it is closed."""

    def __init__(self, input: Cursor) -> None:
        super().__init__(input)
        self._dropped = self._reported = 0
        self._latest = ""

    def take(self, count: int) -> Sequence[Item]:
        while True:
            try:
                return self.input.take(count)
            except Exception as error:
                if not is_element_failure(error):
                    raise
                self._dropped, self._latest = self._dropped + 1, _described(error)
            if self._dropped >= 10 * self._reported:
                self._report()

    def _report(self) -> None:
        self._reported = self._dropped
        if self._dropped == 1:
            warn(f"ignore_errors dropped an element: {self._latest}")
        else:
            warn(f"ignore_errors has dropped {self._dropped:,} elements. The last: {self._latest}")

    def close(self) -> None:
        super().close()
        if self._dropped > self._reported:
            self._report()


def _described(error: Exception) -> str:
    if isinstance(error, DataError):
        return str(error)
    return ": ".join(filter(None, (str(place_of_element(error)), f"{error!r:.300}")))
