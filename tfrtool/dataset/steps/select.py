"""Steps that leave elements out: take, skip, shard, filter and take_while."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from tfrtool.dataset.applying import ApplyCursor
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.failures import failure_at
from tfrtool.dataset.items import Item
from tfrtool.dataset.step import (
    UNKNOWN_CARDINALITY,
    Cursor,
    InputCursor,
    State,
    Transformation,
    discard,
)
from tfrtool.dataset.structure import call_with
from tfrtool.errors import StructureError

S = TypeVar("S", bound=Transformation)

# Records that are further apart are copied out, since a batch would keep too many blocks in memory.
_WIDEST_RUN_STRIDE = 16


class _CountingCursor(InputCursor, Generic[S]):
    """Counts the items that it has taken or skipped from its input."""

    def __init__(self, step: S, context: IteratorContext, state: State | None) -> None:
        super().__init__(step.open_input(context, state))
        self.step = step
        # Every shard must leave the same failed elements out of its count, so it must see them.
        self._sees_all = context.drops_failures and step.can_fail()
        self.drawn: int = state["drawn"] if state else 0

    def draw(self, count: int) -> Sequence[Item]:
        items = self.input.take(count)
        self.drawn += len(items)
        return items

    def pass_over(self, count: int) -> int:
        if self._sees_all:
            return discard(self.draw, count)
        skipped = self.input.skip(count) if count > 0 else 0
        self.drawn += skipped
        return skipped

    def state(self) -> State:
        return {"input": self.input.state(), "drawn": self.drawn}


class Take(Transformation):
    saved_name = "Take"
    count: int

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return _TakeCursor(self, context, state)

    def cardinality(self) -> int:
        available = self.input.cardinality()
        if available == UNKNOWN_CARDINALITY and self.count:
            return available
        return self.count if available < 0 else min(available, self.count)


class _TakeCursor(_CountingCursor[Take]):
    def take(self, count: int) -> Sequence[Item]:
        left = self.step.count - self.drawn
        return self.draw(min(count, left)) if left > 0 else []

    def skip(self, count: int) -> int:
        return self.pass_over(min(count, self.step.count - self.drawn))


class Stride(Transformation):
    """Every `stride`th element from number `first`: both `skip` and `shard`."""

    saved_name = "Stride"
    first: int
    stride: int

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        if self.stride > 1 and not context.default_seeds:
            context.sharded.update(self.seedings())
        return _StrideCursor(self, context, state)

    @cached_property
    def takes_runs(self) -> bool:
        """Whether to take many elements at once and drop the others' share, rather than skip it."""
        return self.stride == 1 or (self.stride <= _WIDEST_RUN_STRIDE and self.may_read_extra())

    def cardinality(self) -> int:
        available = self.input.cardinality()
        return available if available < 0 else len(range(self.first, available, self.stride))


class _StrideCursor(_CountingCursor[Stride]):
    def take(self, count: int) -> Sequence[Item]:
        to_first, stride = self.step.first - self.drawn, self.step.stride
        self.pass_over(to_first if to_first > 0 else to_first % stride)
        if count == 1 or not self.step.takes_runs:
            return self.draw(1)
        return self.draw((count - 1) * stride + 1)[::stride]


class GroupStride(Transformation):
    """Every `stride`th group of `size` elements, from group number `first`."""

    saved_name = "GroupStride"
    first: int
    stride: int
    size: int

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return _GroupStrideCursor(self, context, state)

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY


class _GroupStrideCursor(_CountingCursor[GroupStride]):
    def _left_in_group(self) -> int:
        """Skip the groups of others, if one is next, and return what is left of our own."""
        size, cycle = self.step.size, self.step.size * self.step.stride
        place = (self.drawn - self.step.first * size) % cycle
        if place < size:
            return size - place
        self.pass_over(cycle - place)
        return size

    def take(self, count: int) -> Sequence[Item]:
        return self.draw(min(count, self._left_in_group()))

    def skip(self, count: int) -> int:
        left = count
        while left and (skipped := self.pass_over(min(left, self._left_in_group()))):
            left -= skipped
        return count - left


class Filter(Transformation):
    saved_name = "Filter"
    works_per_element = True
    predicate: Callable[..., Any]

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return ApplyCursor(self.open_input(context, state), self._select)

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def _select(self, item: Item) -> Item | None:
        return item if _holds(self.predicate, item[0]) else None


class TakeWhile(Transformation):
    saved_name = "TakeWhile"
    works_per_element = True
    predicate: Callable[..., Any]

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        ended = bool(state and state["ended"])
        return _TakeWhileCursor(self.open_input(context, state), self.predicate, ended)

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY


@dataclass(eq=False)
class _TakeWhileCursor(InputCursor):
    input: Cursor
    predicate: Callable[..., Any]
    ended: bool

    def take(self, count: int) -> Sequence[Item]:
        if self.ended or not (items := self.input.take(1)):  # never read past the last one
            return []
        try:
            self.ended = not _holds(self.predicate, items[0][0])
        except Exception as error:
            raise failure_at(items[0], error)  # noqa: B904
        return [] if self.ended else items

    def state(self) -> State:
        return {"input": self.input.state(), "ended": self.ended}


def _holds(predicate: Callable[..., Any], element: Any) -> bool:
    verdict = call_with(predicate, element)
    if not isinstance(verdict, bool | np.bool_) and not (
        isinstance(verdict, np.ndarray) and verdict.shape == () and verdict.dtype == bool
    ):
        raise StructureError(f"a predicate must return one bool, not {verdict!r:.60}")
    return bool(verdict)
