"""Steps and cursors, of which every Dataset is made.

A Step describes one stage of a pipeline and never changes. Opening it gives a Cursor, which holds
a position and pulls items from the cursors before it. A cursor returns as many items as it is
asked for, so a batch costs a few calls and a single `next()` computes one element.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, TypeAlias, cast, dataclass_transform

from tfrtool.dataset.context import IteratorContext, Seeding
from tfrtool.dataset.items import Item, joined

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2

_SKIPPED_AT_ONCE = 1024

State: TypeAlias = dict[str, Any]


class Cursor(ABC):
    @abstractmethod
    def take(self, count: int) -> Sequence[Item]:
        """Return between 1 and `count` items. At the end, and on every later call, return none.

        If an error occurs part way, return the items before it, and raise it on the next call.
        After one element's failure (see `failures.py`), the calls and the state that follow go on
        behind that element. After any other error, the cursor must only be closed.
        """

    @abstractmethod
    def state(self) -> State:
        """What `Step.open` needs to resume here. It must be cheap, and must not change later."""

    @abstractmethod
    def close(self) -> None:
        """Stop threads and close files."""

    def skip(self, count: int) -> int:
        """Skip up to `count` items and return how many. Override it to avoid computing them.

        It may pass over a failure unseen, or raise it and lose the count. So where reading goes
        on after failures, skip only items that are known not to fail.
        """
        return discard(self.take, count)

    def take_fully(self, count: int) -> Sequence[Item]:
        """`count` items, or fewer at the end. An error loses the items before it."""
        parts = []
        while count > 0 and (items := self.take(count)):
            parts.append(items)
            count -= len(items)
        return joined(parts)


def discard(take: Callable[[int], Sequence[Item]], count: int) -> int:
    """Take up to `count` items, and return only how many there were."""
    left = count
    while left > 0 and (items := take(min(left, _SKIPPED_AT_ONCE))):
        left -= len(items)
    return count - left


@contextmanager
def closed_on_error(cursor: Cursor) -> Iterator[None]:
    """Close a new cursor if moving it to a saved state fails, since nobody else has it yet."""
    try:
        yield
    except BaseException:
        cursor.close()
        raise


def function_name(function: Callable[..., Any]) -> str:
    """What saved states call a user's function."""
    return getattr(function, "__name__", "function")


class UnknownSpec(Exception):
    """Only running the pipeline would tell the shapes and types of its elements."""


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Step(ABC):
    """Every subclass becomes a frozen dataclass that is compared and hashed by identity."""

    # What saved iterator states call this step. It must never change, even if the class is renamed.
    saved_name: ClassVar[str]
    # Whether each element costs a call of the user's code, parsing, stacking or a read of its own.
    works_per_element: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)

    @abstractmethod
    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        """A cursor at the start, which has read nothing yet, or at a saved state."""

    @abstractmethod
    def spec(self, probe: bool) -> Any:
        """The elements' TensorSpecs. If that needs running, raise UnknownSpec unless `probe`."""

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def inputs(self) -> Sequence["Step"]:
        return ()

    def upstream(self) -> list["Step"]:
        """This step and all the steps that feed it."""
        return [self, *(each for step in self.inputs() for each in step.upstream())]

    def seedings(self) -> list[Seeding]:
        """The Seeding of each shuffle up to this step. One that is used twice comes twice."""
        return [seeding for step in self.inputs() for seeding in step.seedings()]

    def part_numbers(self) -> list[int]:
        """The index of each `partition` up to this step. Later draws differ between the parts."""
        return [number for step in self.inputs() for number in step.part_numbers()]

    def arguments(self) -> Iterator[object]:
        """The settings that saved states record, in field order. A function gives its name."""
        for each in fields(cast(Any, self)):
            value = getattr(self, each.name)
            if each.compare and not isinstance(value, Step):
                yield function_name(value) if callable(value) else value

    def describe(self) -> str:
        """The pipeline as text. A saved state holds this, and resumes only where it matches."""
        own = f"{self.saved_name}({', '.join(map(str, self.arguments()))})"
        inputs = [step.describe() for step in self.inputs()]
        if len(inputs) > 1:
            return f"[{' | '.join(inputs)}] > {own}"
        return " > ".join([*inputs, own])

    def may_read_extra(self) -> bool:
        """Whether taking elements that turn out not to be needed is cheap, and has no effects."""
        return not any(step.works_per_element for step in self.upstream())

    def can_fail(self) -> bool:
        """Whether a single element may fail, here or in an earlier step."""
        return self.works_per_element or any(step.can_fail() for step in self.inputs())

    def works_in_groups(self) -> bool:
        """Whether it makes several elements at once, so that asking for many costs no more."""
        return self.yields_records()

    def yields_records(self) -> bool:
        """Whether each element is known to be one bytes value."""
        try:
            spec = self.spec(probe=False)
        except UnknownSpec:
            return False
        return getattr(spec, "shape", None) == () and spec.dtype == object


class Transformation(Step):
    """A step with one input. By default it changes neither the elements nor their number."""

    input: Step

    def spec(self, probe: bool) -> Any:
        return self.input.spec(probe)

    def cardinality(self) -> int:
        return self.input.cardinality()

    def inputs(self) -> Sequence[Step]:
        return (self.input,)

    def input_cursor(self, context: IteratorContext, state: State | None) -> Cursor:
        """The cursor that this step reads from. A step may wrap its input's."""
        return self.input.open(context, state)

    def open_input(self, context: IteratorContext, state: State | None) -> Cursor:
        """Open the input at `state["input"]`, then skip `state["skip"]` items if that is set."""
        cursor = self.input_cursor(context, state and state["input"])
        if state and state.get("skip"):
            with closed_on_error(cursor):
                cursor.skip(state["skip"])
        return cursor


class InputCursor(Cursor):
    """A cursor over one input. By default it has no position of its own."""

    def __init__(self, input: Cursor) -> None:
        self.input = input

    def state(self) -> State:
        return {"input": self.input.state()}

    def close(self) -> None:
        self.input.close()
