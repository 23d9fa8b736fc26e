"""parse, which reads records where they lie, and leaves parsed rows inside their batch."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any

from tfrtool.dataset.applying import (
    MOST_IN_A_TASK,
    MapCursor,
    Outcome,
    ParallelCursor,
    Work,
    apply_each,
    thread_count,
)
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.holders import (
    InBatch,
    InBlock,
    UnopenedBatch,
    are_records,
    group_length,
    record_size,
)
from tfrtool.dataset.items import Item, Run
from tfrtool.dataset.probe import first_elements, spec_covering
from tfrtool.dataset.specs import TensorSpec, batched_spec
from tfrtool.dataset.stacking import row_of
from tfrtool.dataset.step import Cursor, State, Transformation
from tfrtool.dataset.structure import digest, map_leaves
from tfrtool.errors import ParseError, StructureError
from tfrtool.example.arrays import fixed_sizes
from tfrtool.parsing.draws import Draws
from tfrtool.parsing.specs import Parser
from tfrtool.records.block_rows import BlockRows
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema
from tfrtool.schema.tfds_features import Features

NOT_RECORDS = "parse needs records, or batches of them, and nothing else"
_LARGE_BLOCKS = 2 << 20


class Parse(Transformation):
    saved_name = "Parse"
    works_per_element = True
    parser: Parser
    num_parallel_calls: int | None

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        input = self.open_input(context, state)
        if threads := thread_count(self.num_parallel_calls):
            return _ParseCursor(input, self.parse_group, threads, self.parser, context)
        return _SerialParseCursor(input, self.parse_item)

    def works_in_groups(self) -> bool:
        is_threaded = bool(self.num_parallel_calls)
        return is_threaded and self.input.works_in_groups() and not self.input.yields_records()

    def spec(self, probe: bool) -> Any:
        def row_spec(column: Any) -> TensorSpec:
            return TensorSpec([size or None for size in column.shape[1:]], column.dtype)

        if not all(each.has_known_type for each in self.parser.schema.all_fields()):
            return spec_covering(first_elements(self, probe))
        rows = map_leaves(row_spec, self.parser.batch([]))
        shape = getattr(self.input.spec(probe), "shape", ())
        return batched_spec(rows, shape[0]) if shape else rows

    def arguments(self) -> Iterator[object]:
        yield from (schema_digest(self.parser.schema), self.num_parallel_calls)

    def parse_group(self, items: Sequence[Item]) -> Outcome:
        run = Run.of(items)
        types = set(map(type, run.distinct_values()))
        with suppress(ParseError):  # then one by one, to return those before the bad record
            if types <= {bytes, InBlock}:
                return self._records(run), None
            if types == {UnopenedBatch} and len(run) > 1:
                return self._batches(run), None
        return apply_each(self.parse_item, _unopened(run))

    def _records(self, run: Run) -> Sequence[Item]:
        payloads = BlockRows(run.values, run.rows)
        if self.parser.padding:  # a batch is padded, but a single record is not
            return Run(self.parser.rows(payloads), run.origins, run.rows)
        batch = self.parser.batch(payloads)
        return Run.inside(InBatch(batch), run.origin(), len(run))

    def _batches(self, run: Run) -> Sequence[Item]:
        """Parse several batches as one, and cut that apart."""
        parts = [each.payloads for each in run.values]
        whole = self.parser.batch(BlockRows.joined(parts))
        bounds = pairwise(accumulate(map(len, parts), initial=0))
        batches = [row_of(whole, slice(*each)) for each in bounds]
        return list(zip(batches, run.origins, run.rows, strict=True))

    def parse_item(self, item: Item, draws: Draws | None = None) -> Item:
        value, origin, row = item
        if isinstance(value, bytes):
            return self.parser.one(value, draws), origin, row
        if isinstance(value, UnopenedBatch):
            return self.parser.batch(value.payloads, draws=draws), origin, row
        if getattr(value, "ndim", None) != 1 or value.dtype != object:
            raise StructureError(NOT_RECORDS)
        return self.parser.batch(value.tolist(), draws=draws), origin, row


def schema_digest(schema: Schema | Features) -> str:
    return digest(json.dumps(schema.to_dict(), sort_keys=True, default=repr).encode())


def _unopened(items: Sequence[Item]) -> Sequence[Item]:
    """The items, with each UnopenedBatch in place of the array that it stands for."""
    if type(items) is Run and set(map(type, items.values)) == {UnopenedBatch}:
        return list(zip(*items.columns(), strict=True))
    return items


class _SerialParseCursor(MapCursor):
    def work_on(self, items: Sequence[Item]) -> Outcome:
        return super().work_on(_unopened(items))


class _ParseCursor(ParallelCursor):
    """Gives a thread a group of records or of batches, which is sized by the last group."""

    def __init__(
        self, input: Cursor, work: Work, threads: int, parser: Parser, context: IteratorContext
    ) -> None:
        super().__init__(input, work, threads)
        self._reads_a_stream = context.reads_a_stream
        fields = parser.schema.all_fields()
        # A picture can decode to any size, whatever the size of its record.
        self._has_pictures = any(each.is_picture or each.is_mask for each in fields)
        self._joins_batches = not parser.padding and all(map(_stacks_alike, fields))
        self._output_bytes = sum(map(_output_size, fields))  # per record
        self._is_in_bulk = False  # whether the consumer has ever asked for more than one
        self._sizes = 1, 1

    def group_sizes(self, count: int) -> tuple[int, int]:
        self._is_in_bulk |= count > 1
        return self._sizes

    def wants_more(self) -> bool:
        # Reading a stream can block for long, so its results must not wait behind whole groups.
        if self._reads_a_stream.is_set():
            fewest, _ = self._sizes
            if self.items_ahead() > self._threads * fewest:
                return False
        return super().wants_more()

    def note_group(self, items: Sequence[Item]) -> None:
        values = Run.of(items).distinct_values()
        self._sizes = 1, 1
        if not values:
            return
        if are_records(values):
            is_bulk = self._is_in_bulk and not self._has_pictures
            most = self._group_length(values) if is_bulk else 0
            self._sizes = MOST_IN_A_TASK, max(most, MOST_IN_A_TASK)
        elif self._joins_batches and isinstance(batch := values[0], UnopenedBatch) and batch.blocks:
            most = self._batches_in_a_group(batch)
            # Small blocks may come from a live stream, whose records must not wait for company.
            self._sizes = most if batch.pinned_bytes >= _LARGE_BLOCKS else 1, most

    def is_full(self, latest: Sequence[Item], count: int) -> bool:
        # The records may have grown since the last group, which gave this one its length.
        if type(latest) is not Run or not isinstance(batch := latest.values[-1], UnopenedBatch):
            return False
        return not batch.blocks or count >= self._batches_in_a_group(batch)

    def _batches_in_a_group(self, batch: UnopenedBatch) -> int:
        return max(self._group_length([batch]) // len(batch.payloads), 1)

    def _group_length(self, values: list[Any]) -> int:
        return group_length(max(map(record_size, values)) + self._output_bytes)


def _stacks_alike(field: Field) -> bool:
    """Whether a batch's column is of the same type and shape, whatever records it holds."""
    if not field.decode:
        return True
    is_fixed = field.shape is not None and fixed_sizes(field.shape) == list(field.shape)
    return is_fixed and field.is_packed and not field.is_picture


def _output_size(field: Field) -> int:
    dtype = field.converted_dtype or field.decoded_dtype
    return field.step_size * (dtype.itemsize if dtype else 1)
