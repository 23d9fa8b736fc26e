"""window, whose elements are datasets, and the source that such a dataset reads."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.items import Item
from tfrtool.dataset.methods.base import dataset_of
from tfrtool.dataset.probe import spec_covering
from tfrtool.dataset.retrace import Mark, RetracingCursor
from tfrtool.dataset.specs import DatasetSpec
from tfrtool.dataset.step import Cursor, InputCursor, State, Step, Transformation, UnknownSpec
from tfrtool.dataset.steps.memory import IndexCursor
from tfrtool.dataset.structure import map_leaves

_MOST_AT_ONCE = 1024


class Held(Step):
    """Items that another step has read and put together."""

    saved_name = "Held"
    items: list[Item]

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        index = state["index"] if state else 0
        return IndexCursor(context, lambda a, b: self.items[a:b], len(self.items), index)

    def spec(self, probe: bool) -> Any:
        if not probe:  # looking at every item would slow down each step that is added to a window
            raise UnknownSpec
        return spec_covering([element for element, _, _ in self.items])

    def cardinality(self) -> int:
        return len(self.items)

    def arguments(self) -> Iterator[object]:
        yield len(self.items)


class Window(Transformation):
    saved_name = "Window"
    works_per_element = True
    size: int
    shift: int
    stride: int
    drop_remainder: bool

    @property
    def span(self) -> int:
        """How many of the input's elements a whole window reaches over."""
        return (self.size - 1) * self.stride + 1

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        input = RetracingCursor(self.open_input(context, state), state)
        return _WindowCursor(self, input, state["start"] if state else 0)

    def spec(self, probe: bool) -> Any:
        return map_leaves(DatasetSpec, self.input.spec(probe))

    def cardinality(self) -> int:
        if (available := self.input.cardinality()) < 0:
            return available
        starts = available - self.span + 1 if self.drop_remainder else available
        return len(range(0, starts, self.shift))


class _WindowCursor(InputCursor):
    input: RetracingCursor

    def __init__(self, step: Window, input: RetracingCursor, start: int) -> None:
        super().__init__(input)
        self._step = step
        self._start = start  # the position of the next window's first item
        self._waiting: deque[tuple[Mark, Item]] = deque()  # the items from there on

    def take(self, count: int) -> Sequence[Item]:
        step, waiting = self._step, self._waiting
        self._read_up_to(self._start + step.span)
        if len(waiting) < (step.span if step.drop_remainder else 1):
            return []
        items = [item for _, item in islice(waiting, 0, None, step.stride)]
        self._start += step.shift
        for _ in range(min(step.shift, len(waiting))):
            waiting.popleft()
        return [(_datasets_of(items), *items[0][1:])]

    def _read_up_to(self, end: int) -> None:
        while (first := self.input.position) < end:
            if not (items := self.input.take(min(end - first, _MOST_AT_ONCE))):
                return
            wanted = items[max(self._start - first, 0) :]
            self._waiting.extend((self.input.mark, item) for item in wanted)

    def state(self) -> State:
        mark = self._waiting[0][0] if self._waiting else self.input.mark
        return {**self.input.state_at(mark), "start": self._start}


def _datasets_of(items: list[Item]) -> Any:
    """The elements' structure, with a dataset of all their values at each leaf."""
    elements, origins, rows = zip(*items, strict=True)
    return map_leaves(
        lambda *values: dataset_of(Held(list(zip(values, origins, rows, strict=True)))), *elements
    )
