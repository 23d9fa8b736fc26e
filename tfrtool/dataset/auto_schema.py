"""parse("auto"): inferring a schema from a pipeline's first records."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import field

import numpy as np

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.counting import chain, peel
from tfrtool.dataset.holders import are_records
from tfrtool.dataset.items import Run
from tfrtool.dataset.partition import epoch_context
from tfrtool.dataset.probe import is_rereadable
from tfrtool.dataset.step import Cursor, Step
from tfrtool.dataset.steps.batching import Batch
from tfrtool.dataset.steps.cache import Cache
from tfrtool.dataset.steps.combine import Repeat
from tfrtool.dataset.steps.files import Pieces, Position, Records, items_of
from tfrtool.dataset.steps.interleave import FilesInTurn
from tfrtool.dataset.steps.parse import NOT_RECORDS
from tfrtool.dataset.steps.prefetch import Prefetch
from tfrtool.dataset.steps.select import Stride, Take
from tfrtool.dataset.steps.shuffle import Shuffle, ShuffleAll
from tfrtool.errors import Place, StructureError, UsageError
from tfrtool.records.reader import Block, read_blocks
from tfrtool.schema.schema import Schema, SchemaArg
from tfrtool.stats.inference import resolve_schema

# The records are sampled before these steps, so that all seeds and shards get the same schema.
_ARRANGING = (Batch, Cache, Prefetch, Repeat, Shuffle, ShuffleAll, Stride, Take)
_SAMPLED_AT_ONCE = 32


def with_schema(step: Step, given: SchemaArg | None) -> tuple[Step, Schema]:
    """Infer a schema, or check a given one against the first records. Return the step to parse."""
    base, arranging = peel(step, _ARRANGING)
    if isinstance(base, FilesInTurn) and not base.source.is_stream:
        base = base.source
    if isinstance(base, Records):
        blocks = read_blocks(base.files)
        schema, all_blocks = resolve_schema(given, blocks)
        if base.is_stream:
            # These blocks cannot be divided by file. After a skip, a partition takes every nth.
            begun = Stride(_BegunRecords(base.files, all_blocks), 0, 1)
            return chain(begun, arranging), schema
        blocks.close()
        return step, schema
    if not is_rereadable(base):
        raise UsageError(
            "inferring a schema would use up records of this generator or stream",
            hint="Give parse a schema.",
        )
    with closing(base.open(epoch_context(IteratorContext(), 0), None)) as cursor:
        return step, resolve_schema(given, _samples(cursor))[0]


class _BegunRecords(Records):
    """Streams that schema inference has begun to read, and that cannot be opened again."""

    blocks: Iterator[Block] = field(compare=False)

    def read(self, path: str, size: int | None, start: Position) -> Pieces:
        for block in self.blocks:  # the first call gives them all
            yield items_of(block.payloads(), block)


class _Sample:
    """The records of some items, which may be batches, as schema inference takes them."""

    def __init__(self, run: Run) -> None:
        self._origin = run.origin()
        self._records: list[bytes] = []
        self._items: list[int] = []  # the item that each record is in
        for number, element in enumerate(run.elements()):
            records = element.ravel().tolist() if isinstance(element, np.ndarray) else [element]
            self._records += records
            self._items += [number] * len(records)
        if not are_records(self._records):
            raise StructureError(NOT_RECORDS)

    def __len__(self) -> int:
        return len(self._records)

    def payloads(self) -> list[bytes]:
        return self._records

    def place(self, row: int) -> Place:
        return self._origin.place(self._items[row])


def _samples(cursor: Cursor) -> Iterator[_Sample]:
    while items := cursor.take(_SAMPLED_AT_ONCE):
        yield _Sample(Run.of(items))
