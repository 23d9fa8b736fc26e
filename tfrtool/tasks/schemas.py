"""What `--schema` stands for, settled by a look at the first records of a stream."""

from collections.abc import Iterable, Iterator

from tfrtool.example.census import SAMPLE_RECORDS, check_spelling, infer_schema
from tfrtool.example.columns import parse_columns
from tfrtool.example.schema import Schema, SchemaArg
from tfrtool.tasks.batches import R, Records, peek

AUTO = "auto"


def load_schema(schema: SchemaArg | None) -> Schema | None:
    """The schema that was given, or None when one is to be inferred."""
    return None if schema is None or schema == AUTO else Schema.load(schema)


def resolve_schema(schema: SchemaArg | None, blocks: Iterable[R]) -> tuple[Schema, Iterator[R]]:
    """The schema, inferred for None or `auto`, and all the blocks. Nothing is read twice.

    Damage among the first records is raised by the stream, after the good ones.
    """
    given = load_schema(schema)
    if given and not given.feature_lists and not _has_optional(given):
        return given, iter(blocks)  # the first record will show a misspelled name
    head, _, stream = peek(blocks, SAMPLE_RECORDS)
    if given is None:
        return infer_schema((payloads, block.place) for block, payloads in _samples(head)), stream
    if head:
        check_spelling(given, _one_with_each_name(head), head[0].place)
    return given, stream


def _has_optional(schema: Schema) -> bool:
    return any(field.may_be_missing for field in schema.features.values())


def _samples(head: list[R]) -> Iterator[tuple[Records, list[bytes]]]:
    """A block at a time, since a thousand pictures parsed at once would triple in memory."""
    left = SAMPLE_RECORDS
    for block in head:
        yield block, block.payloads()[:left]
        left -= len(block)


def _one_with_each_name(head: list[R]) -> list[bytes]:
    witnesses: dict[tuple[str, bool], bytes] = {}
    for _, payloads in _samples(head):
        columns = parse_columns(payloads)
        for name, column in columns.features.items():
            witnesses.setdefault((name, False), payloads[column.rows[0]])
        for name, column in columns.feature_lists.items():
            witnesses.setdefault((name, True), payloads[column.list_rows[0]])
    return list(set(witnesses.values()))
