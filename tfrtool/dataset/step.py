"""The machinery under a Dataset.

A Step is an unchanging description. Opening it gives a Cursor, which holds a position. Cursors
hand on as many elements at a time as their consumer asks for, so a batch costs a few calls and a
lone `next()` computes one element.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import count
from threading import Event
from typing import Any, ClassVar, Protocol, TypeAlias, cast
from weakref import WeakKeyDictionary

from tfrtool.dataset.random import Seeds, fresh_seeds, global_seeds
from tfrtool.errors import NOWHERE, DataError, Place
from tfrtool.parallel import worker_count

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2

# Each thread holds a batch, and beyond this many the interpreter is the limit anyway.
_MOST_AUTOTUNED_THREADS = 8
_SKIP_PIECE = 1024


class Origin(Protocol):
    def place(self, row: int, /) -> Place: ...


# An element, with the origin and the row there of the record that it came from.
Item: TypeAlias = tuple[Any, Origin | None, int]
State: TypeAlias = dict[str, Any]

WHOLE_BATCH = -1  # as an item's row


class BatchOrigin:
    """Where each row of a batch came from."""

    __slots__ = ("items",)

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items

    def __len__(self) -> int:
        return len(self.items)

    def place(self, row: int) -> Place:
        _, origin, own_row = self.items[row] if 0 <= row < len(self.items) else (None, None, 0)
        return NOWHERE if origin is None else origin.place(own_row)


def for_keeping(origin: Origin | None) -> Origin | None:
    """The same places, without holding on to the elements that a batch was made of."""
    if not isinstance(origin, BatchOrigin):
        return origin
    return BatchOrigin([(None, for_keeping(each), row) for _, each, row in origin.items])


def locate(error: BaseException, item: Item) -> None:
    """Give an error from a user's function the place of the record that it was working on."""
    _, origin, row = item
    if isinstance(error, DataError) and error.path is None and origin is not None:
        if row == WHOLE_BATCH and error.record is not None:
            row = error.record
        if (place := origin.place(row)) != NOWHERE:
            error.place = place


def thread_count(num_parallel_calls: int | None) -> int:
    if num_parallel_calls == AUTOTUNE:
        return min(worker_count(), _MOST_AUTOTUNED_THREADS)
    return num_parallel_calls or 0


class Seeding:
    """A shuffle's seeds and its count of passes, which all datasets derived from it share."""

    next_serial = count().__next__  # tells which were made after some point

    def __init__(self, seed: int | None, seeds: Seeds | None) -> None:
        """`seed` is the user's argument, and `seeds` what follows from it and the global seed."""
        self.seed, self.given = seed, seeds
        self.seeds = seeds or fresh_seeds()
        self.serial = Seeding.next_serial()
        self.next_pass = 0


class InnerSeeding(Seeding):
    """Seeds the shuffles that a function builds without one, so that a replay repeats them."""

    def __init__(self) -> None:
        super().__init__(None, global_seeds())


class Cancelled(BaseException):
    """Unwinds a background thread whose iterator was closed."""


@dataclass
class IteratorContext:
    """What the cursors of one iterator share."""

    # The number of each shuffle's first pass. None goes on from the dataset's last iterator.
    first_pass: int | None = None
    default_seeds: Seeds | None = None  # for the shuffles that were given none
    seeds: WeakKeyDictionary[Seeding, Seeds] = field(default_factory=WeakKeyDictionary)
    passes: WeakKeyDictionary[Seeding, int] = field(default_factory=WeakKeyDictionary)
    cancelled: Event = field(default_factory=Event)

    def seeds_of(self, seeding: Seeding) -> Seeds:
        return self.seeds.get(seeding) or seeding.given or self.default_seeds or seeding.seeds

    def next_pass(self, seeding: Seeding) -> int:
        first = seeding.next_pass if self.first_pass is None else self.first_pass
        return self.passes.setdefault(seeding, first)

    def begin_pass(self, seeding: Seeding, number: int | None = None) -> int:
        """Count a new pass, or the pass `number` that a state resumes."""
        if number is None:
            number = self.next_pass(seeding)
        self.passes[seeding] = max(self.passes.get(seeding, 0), number + 1)
        if self.first_pass is None:
            seeding.next_pass = max(seeding.next_pass, number + 1)
        return number

    def save_passes(self, step: "Step") -> list[int]:
        """For the state of a cursor that will open parts of `step` later."""
        return [self.next_pass(seeding) for seeding in step.seedings()]

    def restore_passes(self, step: "Step", passes: list[int]) -> None:
        self.passes.update(zip(step.seedings(), passes, strict=True))

    def aside(self) -> "IteratorContext":
        """A run whose passes leave this one's count alone."""
        return IteratorContext(0, self.default_seeds, self.seeds, cancelled=self.cancelled)

    def check_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled


class Cursor(ABC):
    @abstractmethod
    def take(self, count: int) -> Sequence[Item]:
        """Between 1 and `count` items, or none at the end and ever after.

        The items before an error are returned first, and the next call raises it.
        """

    @abstractmethod
    def state(self) -> State:
        """What `Step.open` needs to go on from here. Cheap, and never changed afterwards."""

    @abstractmethod
    def close(self) -> None:
        """Stop threads and close files."""

    def skip(self, count: int) -> int:
        """Pass over items and return how many there were. An override saves computing them."""
        left = count
        while left and (items := self.take(min(left, _SKIP_PIECE))):
            left -= len(items)
        return count - left

    def take_fully(self, count: int) -> Sequence[Item]:
        """`count` items, or fewer at the end. An error loses the items before it."""
        items: Any = self.take(count)  # a list or LazyItems, which both add
        while 0 < len(items) < count and (more := self.take(count - len(items))):
            items += more
        return cast(Sequence[Item], items)


class UnknownSpec(Exception):
    """Only running the pipeline would tell the shapes and types of its elements."""


@dataclass(frozen=True, eq=False)
class Step(ABC):
    # What saved iterator states call this step. It must never change, even if the class is renamed.
    saved_name: ClassVar[str]

    @abstractmethod
    def open(self, run: IteratorContext, state: State | None) -> Cursor:
        """A cursor at the start, which has read nothing yet, or at a saved state."""

    @abstractmethod
    def spec(self, probe: bool) -> Any:
        """The elements' TensorSpecs. Raises UnknownSpec if that takes running, unless `probe`."""

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def inputs(self) -> Sequence["Step"]:
        return ()

    def seedings(self) -> list[Seeding]:
        """Those of the shuffles in this pipeline, once for each use."""
        return [seeding for step in self.inputs() for seeding in step.seedings()]

    def arguments(self) -> Iterator[object]:
        """What a saved state must agree with. Of a function, only the name can be compared."""
        for each in fields(self):
            value = getattr(self, each.name)
            if each.compare and not isinstance(value, Step):
                yield getattr(value, "__name__", "function") if callable(value) else value

    def describe(self) -> str:
        own = f"{self.saved_name}({', '.join(map(str, self.arguments()))})"
        inputs = [step.describe() for step in self.inputs()]
        if len(inputs) > 1:
            return f"[{' | '.join(inputs)}] > {own}"
        return " > ".join([*inputs, own])

    def lazily(self) -> "Step":
        """The same step, free to hand on LazyItems. For those that never look at a record."""
        return self

    def yields_records(self) -> bool:
        """Whether each element is known to be one bytes value."""
        try:
            spec = self.spec(probe=False)
        except UnknownSpec:
            return False
        return getattr(spec, "shape", None) == () and spec.dtype == object


@dataclass(frozen=True, eq=False)
class Transformation(Step):
    """A step with one input. By default it changes neither the elements nor their number."""

    input: Step

    def spec(self, probe: bool) -> Any:
        return self.input.spec(probe)

    def cardinality(self) -> int:
        return self.input.cardinality()

    def inputs(self) -> Sequence[Step]:
        return (self.input,)

    def open_input(self, run: IteratorContext, state: State | None) -> Cursor:
        """The input at a state's `input`, moved on by its `skip` if it has one."""
        cursor = self.input.open(run, state and state["input"])
        if state and state.get("skip"):
            try:
                cursor.skip(state["skip"])
            except BaseException:
                cursor.close()
                raise
        return cursor


class InputCursor(Cursor):
    """A cursor over one input. By default it has no position of its own."""

    def __init__(self, input: Cursor) -> None:
        self.input = input

    def state(self) -> State:
        return {"input": self.input.state()}

    def close(self) -> None:
        self.input.close()
