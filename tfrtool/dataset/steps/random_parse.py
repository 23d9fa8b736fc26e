"""parse, for a schema whose transforms have random steps."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.holders import InBatch
from tfrtool.dataset.items import Item, Run
from tfrtool.dataset.step import Cursor, State
from tfrtool.dataset.steps.drawing import Drawing, Placed
from tfrtool.dataset.steps.mapping import (
    MapCursor,
    Outcome,
    ParallelCursor,
    apply_each,
    thread_count,
)
from tfrtool.dataset.steps.parse import Parse, payloads_in
from tfrtool.errors import ParseError
from tfrtool.parsing.draws import Draws
from tfrtool.parsing.recycling import Recycler


class RandomParse(Drawing, Parse):
    saved_name = "RandomParse"

    def places_in(self, element: Any) -> tuple[int, ...]:
        return (getattr(element, "size", 1),)

    def has_one_place_each(self) -> bool:
        return self.input.yields_records()

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        input, memory = self.open_input(context, state), Recycler()
        if threads := thread_count(self.num_parallel_calls):
            return ParallelCursor(input, partial(self._group, memory), threads)
        return MapCursor(input, partial(self._item, memory))

    def _group(self, memory: Recycler, items: Sequence[Item]) -> Outcome:
        payloads = [placed.element for placed, _, _ in items]
        if set(map(type, payloads)) == {bytes}:
            with suppress(ParseError):  # then one by one, to return those before the bad record
                batch = self.parser.batch(payloads, memory=memory, draws=_draws(items[0][0]))
                return Run.inside(InBatch(batch), Run.of(items).origin(), len(items)), None
        return apply_each(partial(self._item, memory), items)

    def _item(self, memory: Recycler, item: Item) -> Item:
        placed, origin, row = item
        value, draws = placed.element, _draws(placed)
        if isinstance(value, bytes):
            return self.parser.one(value, draws), origin, row
        return self.parser.batch(payloads_in(value), memory=memory, draws=draws), origin, row


def _draws(placed: Placed) -> Draws:
    return Draws(placed.seeds, *placed.places)
