"""choose_from_datasets, and sample_from_datasets, which makes its choices at random."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np

from tfrtool.dataset.arguments import integer_argument
from tfrtool.dataset.context import IteratorContext, Seeding
from tfrtool.dataset.conversion import to_tensor
from tfrtool.dataset.items import Item, joined
from tfrtool.dataset.random import Seeds, uniform_draw
from tfrtool.dataset.specs import TensorSpec, common_spec, spec_of
from tfrtool.dataset.step import (
    INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY,
    Cursor,
    State,
    Step,
    closed_on_error,
)
from tfrtool.dataset.steps.combine import (
    BranchesCursor,
    open_each,
    refuse_shared_shuffles,
    total_cardinality,
)
from tfrtool.errors import StructureError, UsageError
from tfrtool.example.arrays import Array
from tfrtool.text import counted


def checked_weights(weights: Any, count: int) -> Array:
    """The weights of `count` datasets: as in TensorFlow, float32 unless they are float64."""
    values = np.asarray([] if isinstance(weights, dict | set) else to_tensor(weights))
    if values.shape != (count,) or values.dtype.kind not in "iuf":
        wanted = counted(count, "number")
        raise StructureError(f"weights must be {wanted}, one per dataset, not {weights!r:.60}")
    if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
        raise UsageError(f"weights must be finite, not negative and not all 0, unlike {values}")
    return values if values.dtype == np.float64 else values.astype(np.float32)


def running_totals(weights: Array) -> list[float]:
    """Add up the weights as TensorFlow does, from logarithms that are rounded to their dtype."""
    with np.errstate(divide="ignore"):
        logits = np.log(weights, dtype=np.float64).astype(weights.dtype).astype(np.float64)
    totals: list[float] = np.exp(logits - logits.max()).cumsum().tolist()
    return totals


class RandomChoices(Step):
    """Endless numbers below `count`, by fixed weights, or one for each of a dataset of weights."""

    saved_name = "RandomChoices"
    count: int
    weights: Array | Step
    seeding: Seeding = field(compare=False)
    rerandomize: bool

    def inputs(self) -> Sequence[Step]:
        return (self.weights,) if isinstance(self.weights, Step) else ()

    def seedings(self) -> list[Seeding]:
        return [*super().seedings(), self.seeding]

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        number, seeds = context.begin_seeded_pass(self.seeding, state, self.rerandomize)
        inputs = open_each(self.inputs(), context, state)
        return _RandomChoicesCursor(inputs, self, number, seeds, state["drawn"] if state else 0)

    @cached_property
    def fixed_totals(self) -> list[float] | None:
        return None if isinstance(self.weights, Step) else running_totals(self.weights)

    def spec(self, probe: bool) -> Any:
        return TensorSpec((), np.int64)

    def cardinality(self) -> int:
        return next((step.cardinality() for step in self.inputs()), INFINITE_CARDINALITY)

    def arguments(self) -> Iterator[object]:
        fixed = None if isinstance(self.weights, Step) else self.weights.tolist()
        yield from (fixed, self.seeding.seed, self.rerandomize)


@dataclass(eq=False)
class _RandomChoicesCursor(BranchesCursor):
    step: RandomChoices
    number: int  # of the pass
    seeds: Seeds
    drawn: int

    def take(self, count: int) -> Sequence[Item]:
        if not (totals := self.step.fixed_totals):
            if not (items := self.cursors[0].take(1)):
                return []
            totals = running_totals(checked_weights(items[0][0], self.step.count))
        self.drawn += 1
        point = uniform_draw(self.seeds, self.drawn - 1) * totals[-1]
        return [(bisect_right(totals, point), None, 0)]

    def state(self) -> State:
        return {**super().state(), "pass": self.number, "drawn": self.drawn}


class Choose(Step):
    """For each number that `choices` gives, the next element of that one of `parts`."""

    saved_name = "Choose"
    works_per_element = True
    choices: Step
    parts: tuple[Step, ...]
    stop_on_empty: bool

    def inputs(self) -> Sequence[Step]:
        return self.choices, *self.parts

    @cached_property
    def reads_everything(self) -> bool:
        """Whether each part goes on being chosen until it has ended."""
        is_fixed = isinstance(self.choices, RandomChoices) and not self.choices.inputs()
        return is_fixed and not self.stop_on_empty

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        live = set(state["live"] if state else range(len(self.parts)))
        cursor = _ChooseCursor(open_each(self.inputs(), context, state), self, context, live)
        with closed_on_error(cursor):
            cursor.skip(state.get("replay", 0) if state else 0)
        return cursor

    def spec(self, probe: bool) -> Any:
        return reduce(common_spec, (part.spec(probe) for part in self.parts))

    def cardinality(self) -> int:
        if self.reads_everything:
            return total_cardinality(self.parts)
        endless = all(step.cardinality() == INFINITE_CARDINALITY for step in self.inputs())
        return INFINITE_CARDINALITY if endless else UNKNOWN_CARDINALITY

    def arguments(self) -> Iterator[object]:
        refuse_shared_shuffles("a choice among datasets", self.inputs())
        yield self.stop_on_empty


@dataclass(eq=False)
class _ChooseCursor(BranchesCursor):
    step: Choose
    context: IteratorContext
    live: set[int]  # the parts that have not ended
    first_specs: dict[int, Any] = field(default_factory=dict)  # of each part's first element
    # An error that the next call raises, and the state until then.
    waiting: tuple[Exception, State] | None = None

    def take(self, count: int) -> Sequence[Item]:
        if self.waiting:
            (failure, _), self.waiting = self.waiting, None
            raise failure
        before = self.state() if count > 1 else {}
        parts, taken = [], 0
        try:
            while taken < count and (items := self._chosen(count - taken)):
                parts.append(items)
                taken += len(items)
        except Exception as error:
            if not taken:
                raise
            self.waiting = error, {**before, "replay": taken}
        return joined(parts)

    def _chosen(self, count: int) -> Sequence[Item]:
        """The next item, or up to `count` of them once there is nothing left to choose."""
        _, *parts = self.cursors
        while self.live:
            self.context.check_cancelled()
            is_last = len(self.live) == 1 and self.step.reads_everything
            number = min(self.live) if is_last else self._next_choice()
            if number is None:
                self.live.clear()
            elif number in self.live:
                if items := parts[number].take(count if is_last else 1):
                    return self._checked(number, items)
                self.live -= self.live if self.step.stop_on_empty else {number}
        return []

    def _next_choice(self) -> int | None:
        if not (items := self.cursors[0].take(1)):
            return None
        number, parts = integer_argument("a choice", items[0][0], 0), len(self.step.parts)
        if number >= parts:
            raise UsageError(f"a choice is {number}, and there are {counted(parts, 'dataset')}")
        return number

    def _checked(self, number: int, items: Sequence[Item]) -> Sequence[Item]:
        """Check that the parts' elements match, for when the specs were unknown."""
        if number not in self.first_specs:
            spec = self.first_specs[number] = spec_of(items[0][0])
            common_spec(next(iter(self.first_specs.values())), spec)
        return items

    def state(self) -> State:
        return self.waiting[1] if self.waiting else {**super().state(), "live": sorted(self.live)}
