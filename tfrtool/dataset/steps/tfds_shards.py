"""The records of a TFDS split, in the order that TFDS reads them."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from tfrtool.dataset.context import IteratorContext, Seeding
from tfrtool.dataset.step import Cursor, State, Step
from tfrtool.dataset.steps.files import Records
from tfrtool.dataset.steps.interleave import Interleave
from tfrtool.dataset.steps.memory import Range
from tfrtool.dataset.steps.shuffle import WHOLE_INPUT, Shuffle
from tfrtool.records.spans import cut_spans, span_length

CYCLE_LENGTH = 16
_BLOCK_LENGTH = 16


class Shards(Step):
    """Files that each have a span, so their records can be counted and divided unread."""

    saved_name = "Shards"
    source: Records
    cycle_length: int
    shuffling: Seeding | None = field(compare=False)  # of the files' order

    @cached_property
    def _in_turn(self) -> Step:
        count = len(self.source.files.paths)
        numbers: Step = Range(range(count), np.dtype(np.int64))
        if self.shuffling:
            numbers = Shuffle(numbers, self.shuffling, True, WHOLE_INPUT)
        cycle_length = max(min(self.cycle_length, count), 1)
        return Interleave(numbers, self.source.one_file, cycle_length, _BLOCK_LENGTH, False)

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return self._in_turn.open(context, state)

    def part(self, start: int, count: int) -> Self:
        """`count` records in file order from `start`, which may wrap around the end."""
        paths = cut_spans(self.source.files.paths * 2, start, start + count)
        return replace(self, source=self.source.over(tuple(paths)))

    def spec(self, probe: bool) -> Any:
        return self.source.spec(probe)

    def cardinality(self) -> int:
        return sum(map(span_length, self.source.files.paths))

    def seedings(self) -> list[Seeding]:
        return [self.shuffling] if self.shuffling else []

    def inputs(self) -> Sequence[Step]:
        return (self._in_turn,)

    def can_fail(self) -> bool:
        return False

    def arguments(self) -> Iterator[object]:
        yield from self.source.arguments()
