"""parse, which reads records where they lie, and leaves parsed rows inside their batch."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.holders import InBatch, InBlock, RecordBatch, are_records
from tfrtool.dataset.items import Item, Run
from tfrtool.dataset.probe import first_elements, spec_covering
from tfrtool.dataset.stacking import batched_spec
from tfrtool.dataset.step import Cursor, State, Transformation
from tfrtool.dataset.steps.mapping import (
    MOST_IN_A_TASK,
    MapCursor,
    Outcome,
    ParallelCursor,
    Work,
    apply_each,
    thread_count,
)
from tfrtool.dataset.structure import TensorSpec, digest, map_leaves
from tfrtool.errors import ParseError, StructureError
from tfrtool.kernel.types import FRAME_OVERHEAD
from tfrtool.parsing.recycling import Recycler
from tfrtool.parsing.specs import Parser
from tfrtool.records.block_rows import BlockRows
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema

# Single records are parsed in groups, within these limits.
_MOST_GROUP_RECORDS = 4096
_MOST_GROUP_BYTES = 2 << 20


class Parse(Transformation):
    saved_name = "Parse"
    works_per_element = True
    parser: Parser
    num_parallel_calls: int | None

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        input, parsing = self.open_input(context, state), _Parsing(self.parser)
        if threads := thread_count(self.num_parallel_calls):
            return _ParseCursor(input, parsing.group, threads, self._most_in_a_group())
        return _SerialParseCursor(input, parsing.item)

    def _fields(self) -> list[Field]:
        return [*self.parser.schema.features.values(), *self.parser.schema.feature_lists.values()]

    def _most_in_a_group(self) -> int:
        """A picture can decode to any size, whatever the size of its record."""
        has_pictures = any(each.decode == "image" for each in self._fields())
        return MOST_IN_A_TASK if has_pictures else _MOST_GROUP_RECORDS

    def spec(self, probe: bool) -> Any:
        def row_spec(column: Any) -> TensorSpec:
            return TensorSpec([size or None for size in column.shape[1:]], column.dtype)

        if any(
            each.decode == "tensor" and not (each.dtype and each.shape) for each in self._fields()
        ):
            return spec_covering(first_elements(self, probe))
        rows = map_leaves(row_spec, self.parser.batch([]))
        shape = getattr(self.input.spec(probe), "shape", ())
        return batched_spec(rows, shape[0]) if shape else rows

    def arguments(self) -> Iterator[object]:
        yield from (schema_digest(self.parser.schema), self.num_parallel_calls)


def schema_digest(schema: Schema) -> str:
    return digest(json.dumps(schema.to_dict(), sort_keys=True, default=repr).encode())


def payloads_in(batch: Any) -> Any:
    if getattr(batch, "ndim", None) != 1 or batch.dtype != object:
        raise StructureError("parse needs records, or batches of them, and nothing else")
    return batch.tolist()


@dataclass(eq=False)
class _Parsing:
    """The work of one cursor, which its threads share."""

    parser: Parser
    memory: Recycler = field(default_factory=Recycler)

    def group(self, items: Sequence[Item]) -> Outcome:
        run = Run.of(items)
        if are_records(run.distinct_values()):
            with suppress(ParseError):  # then one by one, to return those before the bad record
                return self._records(run), None
        return apply_each(self.item, _unopened(run))

    def _records(self, run: Run) -> Sequence[Item]:
        payloads = BlockRows(run.values, run.rows)
        if self.parser.padding:  # a batch is padded, but a single record is not
            return Run(self.parser.rows(payloads), run.origins, run.rows)
        batch = self.parser.batch(payloads, memory=self.memory)
        return Run.inside(InBatch(batch), run.origin(), len(run))

    def item(self, item: Item) -> Item:
        value, origin, row = item
        if isinstance(value, bytes):
            return self.parser.one(value), origin, row
        if isinstance(value, RecordBatch):
            return self.parser.batch(value.payloads, memory=self.memory), origin, row
        return self.parser.batch(payloads_in(value)), origin, row


def _unopened(items: Sequence[Item]) -> Sequence[Item]:
    """The items, with each RecordBatch in place of the array that it stands for."""
    if type(items) is Run and set(map(type, items.values)) == {RecordBatch}:
        return list(zip(*items.columns(), strict=True))
    return items


class _SerialParseCursor(MapCursor):
    def work_on(self, items: Sequence[Item]) -> Outcome:
        return super().work_on(_unopened(items))


class _ParseCursor(ParallelCursor):
    """Gives a thread one batch, or a group of records that is sized by the last group."""

    def __init__(self, input: Cursor, work: Work, threads: int, most: int) -> None:
        super().__init__(input, work, threads)
        self._most = most
        self._is_in_bulk = False  # whether the consumer has ever asked for more than one
        self._record_bytes = 0  # the size of a record; 0 unless the last group was of records

    def group_size(self, count: int) -> int:
        if not self._record_bytes:
            return 1
        self._is_in_bulk |= count > 1
        most = min(_MOST_GROUP_BYTES // self._record_bytes, self._most) if self._is_in_bulk else 0
        return max(most, MOST_IN_A_TASK)

    def note_group(self, items: Sequence[Item]) -> None:
        values = Run.of(items).distinct_values()
        sizes = map(_record_size, values) if are_records(values) else ()
        self._record_bytes = max(sizes, default=0)


def _record_size(value: bytes | InBlock) -> int:
    """The size of a record's frame, or the average in its block."""
    if isinstance(value, bytes):
        return len(value) + FRAME_OVERHEAD
    return value.pinned_bytes // value.pinned_records
