"""Steps that leave elements out: take, skip, shard and filter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfrtool.dataset.step import (
    UNKNOWN_CARDINALITY,
    Cursor,
    InputCursor,
    Item,
    IteratorContext,
    State,
    Step,
    Transformation,
)
from tfrtool.dataset.steps.mapping import ApplyCursor
from tfrtool.dataset.structure import call_with
from tfrtool.errors import StructureError


class CountingCursor(InputCursor):
    """Knows how many items it has drawn from its input."""

    def __init__(self, step: Transformation, run: IteratorContext, state: State | None) -> None:
        super().__init__(step.open_input(run, state))
        self.drawn: int = state["drawn"] if state else 0

    def draw(self, count: int) -> Sequence[Item]:
        items = self.input.take(count)
        self.drawn += len(items)
        return items

    def pass_over(self, count: int) -> int:
        skipped = self.input.skip(count) if count > 0 else 0
        self.drawn += skipped
        return skipped

    def state(self) -> State:
        return {"input": self.input.state(), "drawn": self.drawn}


@dataclass(frozen=True, eq=False)
class Take(Transformation):
    saved_name = "Take"
    count: int

    def open(self, run: IteratorContext, state: State | None) -> Cursor:
        return _TakeCursor(self, run, state)

    def lazily(self) -> Step:
        return replace(self, input=self.input.lazily())

    def cardinality(self) -> int:
        available = self.input.cardinality()
        if available == UNKNOWN_CARDINALITY and self.count:
            return available
        return self.count if available < 0 else min(available, self.count)


class _TakeCursor(CountingCursor):
    def __init__(self, step: Take, run: IteratorContext, state: State | None) -> None:
        super().__init__(step, run, state)
        self._limit = step.count

    def take(self, count: int) -> Sequence[Item]:
        return self.draw(min(count, self._limit - self.drawn)) if self.drawn < self._limit else []

    def skip(self, count: int) -> int:
        return self.pass_over(min(count, self._limit - self.drawn))


@dataclass(frozen=True, eq=False)
class Stride(Transformation):
    """Every `stride`th element from number `first`: both `skip` and `shard`."""

    saved_name = "Stride"
    first: int
    stride: int

    def open(self, run: IteratorContext, state: State | None) -> Cursor:
        return _StrideCursor(self, run, state)

    def lazily(self) -> Step:
        return replace(self, input=self.input.lazily()) if self.stride == 1 else self

    def cardinality(self) -> int:
        available = self.input.cardinality()
        return available if available < 0 else len(range(self.first, available, self.stride))


class _StrideCursor(CountingCursor):
    def __init__(self, step: Stride, run: IteratorContext, state: State | None) -> None:
        super().__init__(step, run, state)
        self._first, self._stride = step.first, step.stride

    def take(self, count: int) -> Sequence[Item]:
        ahead = self._first - self.drawn
        self.pass_over(ahead if ahead > 0 else ahead % self._stride)
        return self.draw(count if self._stride == 1 else 1)


@dataclass(frozen=True, eq=False)
class Filter(Transformation):
    saved_name = "Filter"
    predicate: Callable[..., Any]

    def open(self, run: IteratorContext, state: State | None) -> Cursor:
        return ApplyCursor(self.open_input(run, state), self._select)

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def _select(self, item: Item) -> Item | None:
        verdict = call_with(self.predicate, item[0])
        if not isinstance(verdict, bool | np.bool_) and not (
            isinstance(verdict, np.ndarray) and verdict.shape == () and verdict.dtype == bool
        ):
            raise StructureError(f"a predicate must return one bool, not {verdict!r:.60}")
        return item if verdict else None
