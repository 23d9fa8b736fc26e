"""group_by_window and bucket_by_sequence_length, which gather the elements that have one key.

A saved state holds the position of each unfinished group's first element. Resuming reads on from
the oldest of them, and finds the keys again.
"""

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tfrtool.dataset.arguments import integer_argument
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.failures import failure_at, is_element_failure
from tfrtool.dataset.items import Item
from tfrtool.dataset.methods.base import dataset_of
from tfrtool.dataset.probe import spec_if_harmless
from tfrtool.dataset.retrace import Mark, RetracingCursor
from tfrtool.dataset.specs import DatasetSpec, TensorSpec
from tfrtool.dataset.state import shorter_input
from tfrtool.dataset.step import (
    INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY,
    Cursor,
    InputCursor,
    State,
    Transformation,
    closed_on_error,
)
from tfrtool.dataset.steps.batching import Batch, PaddedBatch
from tfrtool.dataset.steps.window import Held
from tfrtool.dataset.structure import call_with, copied, leaves, map_leaves
from tfrtool.errors import DataError, StructureError

_READ_AT_ONCE = 64
# A parsed row keeps its whole batch in memory, so a group that fills this slowly takes copies.
_LONG_WAIT = 8192


class _Grouping(Transformation):
    """Gives one item for each group when it is full, and at the end for the others, by key."""

    works_per_element = True

    @abstractmethod
    def key_of(self, element: Any) -> int: ...

    @abstractmethod
    def size_of(self, key: int) -> int: ...

    @abstractmethod
    def output(self, key: int, items: list[Item]) -> Sequence[Item]:
        """The item that a group becomes, or none."""

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        cursor = _GroupingCursor(self, RetracingCursor(self.open_input(context, state), state))
        if state:
            with closed_on_error(cursor):
                cursor.resume(set(state["firsts"]), state["placed"])
        return cursor

    def cardinality(self) -> int:
        endless = self.input.cardinality() == INFINITE_CARDINALITY
        return INFINITE_CARDINALITY if endless else UNKNOWN_CARDINALITY


class _Group(NamedTuple):
    first: int  # the position of its first item
    mark: Mark
    size: int
    items: list[Item]


class _GroupingCursor(InputCursor):
    input: RetracingCursor

    def __init__(self, step: _Grouping, input: RetracingCursor) -> None:
        super().__init__(input)
        self._step = step
        self._groups: dict[int, _Group] = {}  # the oldest first
        self._ahead: Iterator[Item] = iter(())  # read, and not yet put in a group
        self._placed = input.position  # the position of the next of those
        self._last_keys: list[int] = []  # once the input has ended, the greatest first

    def take(self, count: int) -> Sequence[Item]:
        while (key := self._next_key()) is not None:
            if items := self._step.output(key, self._groups.pop(key).items):
                return items
        return []

    def _next_key(self) -> int | None:
        """Read on until a group is ready, and return its key."""
        while not self._last_keys:
            for item in self._ahead:
                self._placed += 1
                try:
                    if self._add(key := self._step.key_of(item[0]), item):
                        return key
                except Exception as error:
                    raise failure_at(item, error)  # noqa: B904
            if items := self.input.take(_READ_AT_ONCE):
                self._ahead = iter(items)
            elif self._groups:
                self._last_keys = sorted(self._groups, reverse=True)
            else:
                return None
        return self._last_keys.pop()

    def _add(self, key: int, item: Item) -> bool:
        """Put the item that was counted last in its group, and return whether that is now full."""
        if (group := self._groups.get(key)) is None:
            group = _Group(self._placed - 1, self.input.mark, self._step.size_of(key), [])
            self._groups[key] = group
        elif self._placed - group.first > _LONG_WAIT:
            item = copied(item[0]), item[1], item[2]
        group.items.append(item)
        return len(group.items) == group.size

    def resume(self, firsts: set[int], placed: int) -> None:
        while self._placed < placed:
            if not (items := self.input.take(min(placed - self._placed, _READ_AT_ONCE))):
                raise shorter_input()
            for item in items:
                self._placed += 1
                try:
                    key = self._step.key_of(item[0])
                except Exception as error:
                    if is_element_failure(failure_at(item, error)):
                        continue  # it was raised and dropped before the state was saved
                    raise
                if key in self._groups or self._placed - 1 in firsts:
                    self._add(key, item)

    def state(self) -> State:
        groups = list(self._groups.values())
        start = self.input.state_at(groups[0].mark if groups else self.input.mark)
        return {**start, "placed": self._placed, "firsts": [group.first for group in groups]}


class Groups(_Grouping):
    """Pairs of a key and a dataset of its elements. `group_by_window` is a `flat_map` of them."""

    saved_name = "Groups"
    key_function: Callable[..., Any]
    size: int | Callable[[Any], Any]

    def key_of(self, element: Any) -> int:
        return integer_argument("the result of key_func", call_with(self.key_function, element))

    def size_of(self, key: int) -> int:
        if not callable(self.size):
            return self.size
        return integer_argument("the result of window_size_func", self.size(np.int64(key)), 1)

    def output(self, key: int, items: list[Item]) -> Sequence[Item]:
        return [((np.int64(key), dataset_of(Held(items))), None, 0)]

    def spec(self, probe: bool) -> Any:
        return TensorSpec((), np.int64), DatasetSpec(self.input.spec(probe))


class Buckets(_Grouping):
    saved_name = "Buckets"
    length_function: Callable[..., Any]
    boundaries: tuple[int, ...]
    sizes: tuple[int, ...]
    shapes: Any
    fills: Any
    pads: bool
    pads_to_boundary: bool
    drop_remainder: bool

    def key_of(self, element: Any) -> int:
        result = call_with(self.length_function, element)
        length = integer_argument("the result of element_length_func", result)
        bucket = bisect_right(self.boundaries, length)
        if self.pads_to_boundary and bucket == len(self.boundaries):
            raise DataError(
                f"an element has length {length}, which is not below the last bucket boundary",
                hint="With pad_to_bucket_boundary, cut it first or add a boundary.",
            )
        return bucket

    def size_of(self, key: int) -> int:
        return self.sizes[key]

    def output(self, key: int, items: list[Item]) -> Sequence[Item]:
        shapes = self.shapes
        if self.pads_to_boundary:
            shapes = self._shapes_up_to(self.boundaries[key], items[0][0])
        return self._batching(self.sizes[key], self.drop_remainder, shapes).batch_of(items)

    def spec(self, probe: bool) -> Any:
        return self._batching(1, False, self.shapes).spec(probe)

    def _batching(self, size: int, drop_remainder: bool, shapes: Any) -> Batch:
        if self.pads:
            return PaddedBatch(self.input, size, drop_remainder, shapes, self.fills)
        return Batch(self.input, size, drop_remainder)

    def _shapes_up_to(self, boundary: int, element: Any) -> Any:
        """The padded shapes, with each size that is not fixed set to the bucket's longest."""

        def fixed(_: Any, shape: Any) -> list[int]:
            return [
                boundary - 1 if size is None else size for size in TensorSpec(shape).shape or ()
            ]

        return map_leaves(fixed, element, self._open_shapes)

    @cached_property
    def _open_shapes(self) -> Any:
        """The padded shapes or else the input's own, with None for each size that varies."""
        if self.shapes is not None:
            return self.shapes
        spec = spec_if_harmless(self.input)
        shapes = [] if spec is None else [leaf.shape for leaf in leaves(spec)]
        if None in shapes or not any(None in shape for shape in shapes):
            raise StructureError(
                "pad_to_bucket_boundary cannot tell which axes vary",
                hint="Give padded_shapes, with None for each of them.",
            )
        return map_leaves(lambda leaf: leaf.shape, spec)
