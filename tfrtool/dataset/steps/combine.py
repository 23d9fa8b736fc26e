"""Steps that join passes or datasets: repeat, concatenate and zip."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeAlias

from tfrtool.dataset.context import InnerSeeding, IteratorContext, Seeding
from tfrtool.dataset.failures import is_element_failure
from tfrtool.dataset.items import Item
from tfrtool.dataset.specs import common_spec, spec_of
from tfrtool.dataset.step import (
    INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY,
    Cursor,
    InputCursor,
    State,
    Step,
    Transformation,
    closed_on_error,
)
from tfrtool.dataset.structure import leaves, map_leaves, nesting
from tfrtool.errors import StateError


class _ChainCursor(InputCursor):
    """Opens one part after another: `step.part(number)` until that is None."""

    def __init__(self, step: "_Chain", context: IteratorContext, state: State | None) -> None:
        self._step, self._context = step, context
        self._number: int = state["part"] if state else 0
        self._gave_any: bool = state["fruitful"] if state else False  # in the current part
        if state:  # the shuffles in later parts must get the pass numbers that they would have had
            context.passes.update(zip(step.seedings(), state["passes"], strict=True))
        if (part := step.part(self._number)) is None:
            raise IndexError(f"no part {self._number}")
        super().__init__(part.open(context, state and state["input"]))

    def _open_next(self) -> bool:
        forever = isinstance(self._step, Repeat) and self._step.count is None
        part = self._step.part(self._number + 1)
        if part is None or (forever and not self._gave_any):  # repeating nothing would never end
            return False
        self.input.close()
        self.input = part.open(self._context, None)
        self._number, self._gave_any = self._number + 1, False
        return True

    def take(self, count: int) -> Sequence[Item]:
        while not (items := self.input.take(count)):
            if not self._open_next():
                return []
        self._gave_any = True
        return items

    def skip(self, count: int) -> int:
        left = count
        while True:
            skipped = self.input.skip(left)
            left, self._gave_any = left - skipped, self._gave_any or skipped > 0
            if not left or not self._open_next():
                return count - left

    def state(self) -> State:
        return {
            "input": self.input.state(),
            "part": self._number,
            "fruitful": self._gave_any,
            "passes": [self._context.next_pass(each) for each in self._step.seedings()],
        }


class Repeat(Transformation):
    saved_name = "Repeat"
    count: int | None  # 1 or more; None is for ever

    def part(self, number: int) -> Step | None:
        return self.input if self.count is None or number < self.count else None

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return _ChainCursor(self, context, state)

    def cardinality(self) -> int:
        available = self.input.cardinality()
        if self.count is None:
            return INFINITE_CARDINALITY if available else 0
        return available if available < 0 else available * self.count


class Concatenate(Step):
    saved_name = "Concatenate"
    first: Step
    second: Step

    def part(self, number: int) -> Step | None:
        return self.inputs()[number] if number < 2 else None

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return _ConcatenateCursor(self, context, state)

    def inputs(self) -> Sequence[Step]:
        return self.first, self.second

    def spec(self, probe: bool) -> Any:
        return common_spec(self.first.spec(probe), self.second.spec(probe))

    def cardinality(self) -> int:
        return total_cardinality(self.inputs())


def total_cardinality(steps: Sequence[Step]) -> int:
    counts = [step.cardinality() for step in steps]
    if INFINITE_CARDINALITY in counts:
        return INFINITE_CARDINALITY
    return UNKNOWN_CARDINALITY if UNKNOWN_CARDINALITY in counts else sum(counts)


_Chain: TypeAlias = Repeat | Concatenate


class _ConcatenateCursor(_ChainCursor):
    """Checks that the elements either side of the join match, for when the specs were unknown."""

    _last_item: Sequence[Item] = ()  # a slice, so that the element is not made
    _last_part = 0

    def take(self, count: int) -> Sequence[Item]:
        if items := super().take(count):
            if self._last_item and self._last_part != self._number:
                common_spec(spec_of(self._last_item[0][0]), spec_of(items[0][0]))
            self._last_part, self._last_item = self._number, items[-1:]
        return items


class Zip(Step):
    saved_name = "Zip"
    parts: Any  # steps, nested as the elements will be

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        cursors = open_each(self.inputs(), context, state)
        return _ZipCursor(cursors, self.parts, bool(state and state["ended"]))

    def inputs(self) -> Sequence[Step]:
        return list(leaves(self.parts))

    def spec(self, probe: bool) -> Any:
        return map_leaves(lambda step: step.spec(probe), self.parts)

    def cardinality(self) -> int:
        counts = [step.cardinality() for step in self.inputs()]
        if UNKNOWN_CARDINALITY in counts:
            return UNKNOWN_CARDINALITY
        return min((count for count in counts if count >= 0), default=INFINITE_CARDINALITY)

    def arguments(self) -> Iterator[object]:
        refuse_shared_shuffles("a zip", self.inputs())
        yield nesting(self.parts)


def open_each(steps: Sequence[Step], context: IteratorContext, state: State | None) -> list[Cursor]:
    """Open branches that are read side by side, each at its own of `state["inputs"]`."""
    states = state["inputs"] if state else [None] * len(steps)
    cursors = []
    with ExitStack() as opened:
        for step, own_state in zip(steps, states, strict=True):
            cursors.append(step.open(context, own_state))
            opened.enter_context(closed_on_error(cursors[-1]))
    return cursors


def refuse_shared_shuffles(what: str, steps: Sequence[Step]) -> None:
    """Refuse to save branches that take the pass numbers of one shuffle in turns."""
    branches = [_shuffles(step) for step in steps]
    shared = sum(map(len, branches)) > len(set().union(*branches))
    if shared and any(map(reopens_a_shuffle, steps)):
        raise StateError(
            f"{what} whose branches repeat one and the same shuffle cannot resume",
            hint="Call shuffle() once for each branch.",
        )


def _shuffles(step: Step) -> set[Seeding]:
    return {each for each in step.seedings() if not isinstance(each, InnerSeeding)}


def reopens_a_shuffle(step: Step) -> bool:
    """Whether it starts passes of a shuffle part way. A resume could number those differently."""
    return any(_shuffles(each) for each in step.upstream() if isinstance(each, _Chain))


@dataclass(eq=False)
class BranchesCursor(Cursor):
    """A cursor over the inputs that `open_each` opened."""

    cursors: list[Cursor]

    def state(self) -> State:
        return {"inputs": [cursor.state() for cursor in self.cursors]}

    def close(self) -> None:
        for cursor in self.cursors:
            cursor.close()


@dataclass(eq=False)
class _ZipCursor(BranchesCursor):
    parts: Any
    ended: bool

    def take(self, count: int) -> Sequence[Item]:
        items: list[Item] = []
        failure = None
        for cursor in self.cursors:
            try:
                self.ended = self.ended or not (item := cursor.take(1))
            except Exception as error:
                if not is_element_failure(error):
                    raise
                failure = failure or error  # the others move on too, so that they stay in step
                continue
            if self.ended:
                break
            items += item
        if failure:
            raise failure
        if self.ended:
            return []
        values = (value for value, _, _ in items)
        _, origin, row = next((item for item in items if item[1] is not None), items[0])
        return [(map_leaves(lambda _: next(values), self.parts), origin, row)]

    def state(self) -> State:
        return {**super().state(), "ended": self.ended}
