"""parse, for a schema whose transforms have random steps."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tfrtool.dataset.applying import MapCursor, Outcome, ParallelCursor, apply_each, thread_count
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.holders import InBatch
from tfrtool.dataset.items import Item, Run
from tfrtool.dataset.step import Cursor, State
from tfrtool.dataset.steps.drawing import Drawing, Placed
from tfrtool.dataset.steps.parse import Parse
from tfrtool.errors import ParseError
from tfrtool.parsing.draws import Draws


class RandomParse(Drawing, Parse):
    saved_name = "RandomParse"

    def places_in(self, element: Any) -> tuple[int, ...]:
        return (getattr(element, "size", 1),)

    def has_one_place_each(self) -> bool:
        return self.input.yields_records()

    def works_in_groups(self) -> bool:
        return False

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        input = self.open_input(context, state)
        if threads := thread_count(self.num_parallel_calls):
            return ParallelCursor(input, self._group, threads)
        return MapCursor(input, self._item)

    def _group(self, items: Sequence[Item]) -> Outcome:
        payloads = [placed.element for placed, _, _ in items]
        if set(map(type, payloads)) == {bytes}:
            with suppress(ParseError):  # then one by one, to return those before the bad record
                batch = self.parser.batch(payloads, draws=_draws(items[0][0]))
                return Run.inside(InBatch(batch), Run.of(items).origin(), len(items)), None
        return apply_each(self._item, items)

    def _item(self, item: Item) -> Item:
        placed, origin, row = item
        return self.parse_item((placed.element, origin, row), _draws(placed))


def _draws(placed: Placed) -> Draws:
    return Draws(placed.seeds, *placed.places)
