"""scan: a map that carries a state from each element to the next."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tfrtool.dataset.applying import ApplyCursor
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.conversion import to_element
from tfrtool.dataset.items import Item
from tfrtool.dataset.packed import pack, unpack
from tfrtool.dataset.probe import spec_covering, trial_elements
from tfrtool.dataset.step import Cursor, State, Transformation, function_name
from tfrtool.dataset.structure import copied, digest, require_same_nesting
from tfrtool.errors import StructureError


def next_state(previous: Any, returned: Any) -> Any:
    """The state that a function of `scan` or `reduce` returned, as an element."""
    if type(returned) is list and isinstance(previous, tuple):
        returned = tuple(returned)
    state = to_element(returned)
    require_same_nesting(previous, state)
    return state


class Scan(Transformation):
    saved_name = "Scan"
    works_per_element = True
    function: Callable[[Any, Any], Any]
    initial: Any

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        carried = unpack(b64decode(state["carried"])) if state else self.initial
        return _ScanCursor(self, self.open_input(context, state), carried)

    def advance(self, carried: Any, element: Any) -> tuple[Any, Any]:
        """The next state and the output. The function gets a copy, which it may change in place."""
        pair = self.function(copied(carried), element)
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise StructureError(f"scan_func must return a state and an element, not {pair!r:.60}")
        return copied(next_state(carried, pair[0])), to_element(pair[1])

    def spec(self, probe: bool) -> Any:
        carried, outputs = self.initial, []
        for element in trial_elements(self.input, probe):
            carried, output = self.advance(carried, element)
            outputs.append(output)
        return spec_covering(outputs)

    def arguments(self) -> Iterator[object]:
        yield from (function_name(self.function), digest(self.initial))


@dataclass(eq=False)
class _Carried:
    """The function's state, in a saved state. It becomes text only if that is exported."""

    element: Any

    def describe(self) -> str:
        return b64encode(pack(self.element)).decode()


class _ScanCursor(ApplyCursor):
    def __init__(self, step: Scan, input: Cursor, carried: Any) -> None:
        super().__init__(input, self._advance)
        self._step, self._carried = step, carried

    def _advance(self, item: Item) -> Item:
        self._carried, output = self._step.advance(self._carried, item[0])
        return output, item[1], item[2]

    def state(self) -> State:
        return {**super().state(), "carried": _Carried(self._carried)}
