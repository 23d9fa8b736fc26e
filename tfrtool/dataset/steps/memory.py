"""Sources in memory: ranges, counters, arrays and generators."""

import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.conversion import to_tensor
from tfrtool.dataset.items import Item
from tfrtool.dataset.specs import TensorSpec, admits, sliced_spec, spec_of
from tfrtool.dataset.stacking import first_axis, row_of, rows_of
from tfrtool.dataset.step import (
    INFINITE_CARDINALITY,
    Cursor,
    State,
    Step,
    closed_on_error,
    function_name,
)
from tfrtool.dataset.structure import digest, leaves, map_leaves
from tfrtool.errors import StateError, StructureError
from tfrtool.example.arrays import BYTES, DType, dtype_name, shape_text

_MOST_COUNTED_AT_ONCE = 4096


class IndexedSource(Step):
    """A source that can make any element from its index, without making those before it."""

    @abstractmethod
    def elements(self, start: int, stop: int) -> Iterable[Any]: ...

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        def items(start: int, stop: int) -> list[Item]:
            return list(zip(self.elements(start, stop), repeat(None), repeat(0)))

        return IndexCursor(context, items, self.cardinality(), state["index"] if state else 0)


@dataclass(eq=False)
class IndexCursor(Cursor):
    context: IteratorContext
    items: Callable[[int, int], list[Item]]  # makes the items from one index up to another
    length: int
    index: int

    def take(self, count: int) -> Sequence[Item]:
        self.context.check_cancelled()
        start = self.index
        return self.items(start, self.index) if self.skip(count) else []

    def skip(self, count: int) -> int:
        count = min(count, self.length - self.index)
        self.index += count
        return count

    def state(self) -> State:
        return {"index": self.index}

    def close(self) -> None:
        self.index = self.length


class Range(IndexedSource):
    saved_name = "Range"
    numbers: range
    dtype: DType

    def elements(self, start: int, stop: int) -> Iterable[Any]:
        return map(self.dtype.type, self.numbers[start:stop])

    def cardinality(self) -> int:
        return len(self.numbers)

    def spec(self, probe: bool) -> Any:
        return TensorSpec((), self.dtype)


class Counter(Step):
    """Adds `step` again and again, so integers wrap around and floats round as in TensorFlow."""

    saved_name = "Counter"
    start: np.generic
    step: np.generic

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return _CounterCursor(context, state["next"] if state else self.start.item(), self.step)

    def cardinality(self) -> int:
        return INFINITE_CARDINALITY

    def spec(self, probe: bool) -> Any:
        return spec_of(self.start)

    def arguments(self) -> Iterator[object]:
        yield from (self.start.item(), self.step.item(), self.start.dtype)


@dataclass(eq=False)
class _CounterCursor(Cursor):
    context: IteratorContext
    next: Any
    step: np.generic

    def take(self, count: int) -> Sequence[Item]:
        self.context.check_cancelled()
        terms = np.full(min(count, _MOST_COUNTED_AT_ONCE) + 1, self.step)
        terms[0] = self.next
        *numbers, following = terms.cumsum(dtype=terms.dtype)
        self.next = following.item()
        return [(number, None, 0) for number in numbers]

    def state(self) -> State:
        return {"next": self.next}

    def close(self) -> None:
        pass


class Tensors(IndexedSource):
    saved_name = "Tensors"
    value: Any

    def elements(self, start: int, stop: int) -> Iterable[Any]:
        return [map_leaves(lambda leaf: leaf, self.value)]  # new dicts, which a map may change

    def cardinality(self) -> int:
        return 1

    def spec(self, probe: bool) -> Any:
        return spec_of(self.value)

    def arguments(self) -> Iterator[object]:
        yield digest(self.value)


class Slices(Tensors):
    saved_name = "Slices"
    listed: tuple[str, ...] = field(default=(), compare=False)  # from `list_files`: pinned paths

    def elements(self, start: int, stop: int) -> Iterable[Any]:
        if stop - start == 1:  # a mix of datasets takes them one by one
            return [row_of(self.value, start)]
        return rows_of(self.value, start, stop)

    def cardinality(self) -> int:
        return first_axis(self.value, "from_tensor_slices")

    def spec(self, probe: bool) -> Any:
        return sliced_spec(spec_of(self.value))


class Generated(Step):
    saved_name = "Generated"
    works_per_element = True
    generator: Callable[..., Iterable[Any]]
    args: tuple[Any, ...]
    signature: Any
    exact: bool  # refuse a float for an integer, rather than truncate it

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        cursor = _GeneratorCursor(self, context)
        if state:
            with closed_on_error(cursor):
                cursor.resume(state)
        return cursor

    def spec(self, probe: bool) -> Any:
        return self.signature

    def arguments(self) -> Iterator[object]:
        yield from (function_name(self.generator), digest(self.args))
        yield self.signature

    def conform(self, spec: TensorSpec, value: Any) -> Any:
        """Check a yielded value against its declared spec, and convert it to that dtype."""
        # Python's numbers go straight to the declared type, never through int32 or float32.
        try:
            array = np.array(to_tensor(value), BYTES) if spec.dtype == BYTES else np.asarray(value)
        except ValueError as error:
            raise StructureError(f"the generator yielded no array ({error})") from error
        if spec.dtype == BYTES:
            fits = all(isinstance(part, bytes) for part in array.flat)
        else:
            truncates = array.dtype.kind == "f" and spec.dtype.kind != "f" and array.size > 0
            fits = array.dtype.kind in "biufc" and not (truncates and self.exact)
        if not fits or not admits(spec, array.shape):
            wanted = dtype_name(spec.dtype) + ("" if spec.shape is None else shape_text(spec.shape))
            found = array.dtype.name + shape_text(array.shape)
            raise StructureError(f"the generator yielded {found} where {wanted} was declared")
        converted = array.astype(spec.dtype)
        if array.dtype.kind in "iu" and spec.dtype.kind in "iu" and (converted != array).any():
            raise StructureError(f"the generator yielded a value that does not fit {spec.dtype}")
        return converted[()]


class _GeneratorCursor(Cursor):
    """Keeps a checksum of what was yielded, to tell whether a resume gets the same again."""

    def __init__(self, step: Generated, context: IteratorContext) -> None:
        self._context, self._index, self._checksum = context, 0, 0
        # The highest index reached, and its checksum. All states of this pass share the list, as a
        # later step may save an early one and replay from there, as `shuffle` does.
        self._furthest = [0, 0]
        self._elements = self._generate(step)

    def _generate(self, step: Generated) -> Any:
        for value in step.generator(*step.args):
            element = map_leaves(step.conform, step.signature, value)
            self._index, self._checksum = self._index + 1, _checksum(element, self._checksum)
            if self._index > self._furthest[0]:
                self._furthest[:] = self._index, self._checksum
            elif self._index == self._furthest[0] and self._checksum != self._furthest[1]:
                raise _different_elements()
            yield element
        if self._index < self._furthest[0]:
            raise _different_elements()

    def resume(self, state: State) -> None:
        """Skip to a saved state. One from an older tfrtool has only the index."""
        self._furthest[:] = state.get("furthest", self._furthest)
        self.skip(state["index"])
        if (self._index, self._checksum) != (state["index"], state.get("checksum", self._checksum)):
            raise _different_elements()

    def take(self, count: int) -> Sequence[Item]:
        self._context.check_cancelled()
        for element in self._elements:  # one at a time, so that an error loses none
            return [(element, None, 0)]
        return []

    def state(self) -> State:
        return {"index": self._index, "checksum": self._checksum, "furthest": self._furthest}

    def close(self) -> None:
        self._elements.close()


def _checksum(element: Any, so_far: int) -> int:
    """Extend a CRC with an element. Sizes go in too, so that moving a boundary changes it."""
    if isinstance(element, np.generic):
        return zlib.crc32(element, so_far)  # type: ignore[arg-type]
    if isinstance(element, bytes):
        return zlib.crc32(element, so_far ^ len(element))
    if isinstance(element, np.ndarray) and element.dtype != BYTES:
        return zlib.crc32(np.ascontiguousarray(element).data, so_far ^ element.size)
    for part in element.flat if isinstance(element, np.ndarray) else leaves(element):
        so_far = _checksum(part, so_far)
    return so_far


def _different_elements() -> StateError:
    return StateError(
        "the generator does not yield what it did when the state was saved",
        hint="Make it yield the same on every call, and shuffle after from_generator.",
    )
