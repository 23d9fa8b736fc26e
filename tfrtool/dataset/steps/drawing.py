"""What the steps that make random draws share: counting each record's place in the stream.

A draw follows from the seeds, the pass and the place. Places are counted before any thread gets
the records, so the draws do not depend on threads or batches, and a state needs only the count.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple

from tfrtool.dataset.context import DrawSeeding, InnerSeeding, IteratorContext, Seeding
from tfrtool.dataset.items import Item
from tfrtool.dataset.random import Seeds, pass_seeds
from tfrtool.dataset.step import Cursor, InputCursor, State, Step, Transformation


class Placed(NamedTuple):
    """An element on its way from the counting cursor to its step's work."""

    element: Any
    seeds: Seeds  # of this pass
    places: tuple[int, ...]  # for each thing that the step counts, how many came before


class Drawing(Transformation):
    """A step that gets each element of its input as a Placed."""

    seeding: DrawSeeding = field(compare=False, kw_only=True)

    def seedings(self) -> list[Seeding]:
        return [*super().seedings(), self.seeding]

    def arguments(self) -> Iterator[object]:
        yield from super().arguments()
        yield self.seeding.seed

    @abstractmethod
    def places_in(self, element: Any) -> tuple[int, ...]:
        """How many places an element takes up. A batch takes one per record."""

    @abstractmethod
    def has_one_place_each(self) -> bool:
        """Whether `places_in` is always `(1,)`, so that skipping need not see the elements."""

    def input_cursor(self, context: IteratorContext, state: State | None) -> Cursor:
        return _PlaceCursor(self, context, state)


class _PlaceCursor(InputCursor):
    def __init__(self, step: Drawing, context: IteratorContext, state: State | None) -> None:
        self._step, self._skips_unseen = step, step.has_one_place_each()
        self._places: tuple[int, ...] = tuple(state["places"]) if state else ()  # () at the start
        self._pass, self._seeds = context.begin_seeded_pass(step.seeding, state, varies=True)
        if any(parts := [context.part, *step.part_numbers()]):
            self._seeds = reduce(pass_seeds, parts, self._seeds)
        super().__init__(step.input.open(context, state and state["input"]))

    def _advance(self, counts: tuple[int, ...]) -> tuple[int, ...]:
        before = self._places or (0,) * len(counts)
        self._places = tuple(map(add, before, counts))
        return before

    def take(self, count: int) -> Sequence[Item]:
        seeds, places_in = self._seeds, self._step.places_in
        return [
            (Placed(element, seeds, self._advance(places_in(element))), origin, row)
            for element, origin, row in self.input.take(count)
        ]

    def skip(self, count: int) -> int:
        if not self._skips_unseen:
            return super().skip(count)
        skipped = self.input.skip(count)
        self._advance((skipped,))
        return skipped

    def state(self) -> State:
        return {"input": self.input.state(), "pass": self._pass, "places": self._places}


class InPart(Transformation):
    """Gives the steps before it the draws of one part of a divided pipeline. States ignore it."""

    part: int

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return self.input.open(replace(context, part=self.part), state)

    def describe(self) -> str:
        return self.input.describe()


def may_draw(step: Step) -> bool:
    """Whether this step draws, or has a function that could build one that does."""
    return isinstance(getattr(step, "seeding", None), DrawSeeding | InnerSeeding)
