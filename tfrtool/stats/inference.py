"""What `--schema` stands for, settled by a look at the first records of a stream."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tfrtool.errors import ParseError
from tfrtool.example.columns import parse_columns
from tfrtool.example.decoding import not_an_example
from tfrtool.kernel.types import Verdict
from tfrtool.parsing.parser import Locate
from tfrtool.records.batches import PlacedRecords, R, peek
from tfrtool.schema.schema import Schema, SchemaArg, load_schema
from tfrtool.stats.census import Census
from tfrtool.text import listed, suggestion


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


def _samples(head: list[R]) -> Iterator[tuple[PlacedRecords, list[bytes]]]:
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


SAMPLE_RECORDS = 1000


def infer_schema(samples: Iterable[tuple[Sequence[bytes], Locate]]) -> Schema:
    """A schema from some batches of records, which refuses later ones that have other features."""
    census = Census()
    for payloads, locate in samples:
        columns = parse_columns(payloads)
        if (row := columns.first_row_with(Verdict.FOREIGN, Verdict.MALFORMED)) is not None:
            raise not_an_example(locate(row))
        census.add(columns)
    if not census.features and not census.feature_lists:
        return Schema({}, inferred=True)
    return replace(census.schema(), inferred=True)


def check_spelling(schema: Schema, sample: Sequence[bytes], locate: Locate) -> None:
    """Catch a misspelled optional feature, which would otherwise parse as absent everywhere."""
    columns = parse_columns(sample)
    for fields, stored, optional in (
        (schema.features, columns.features, lambda each: each.may_be_missing),
        (schema.feature_lists, columns.feature_lists, lambda each: True),
    ):
        for name, each in fields.items():
            if name in stored or each.required is False or not optional(each):
                continue
            if nearest := suggestion(name, stored.keys() - fields.keys(), likeness=0.75):
                raise ParseError(
                    "not in any of the first records",
                    locate(0)._replace(record=None, offset=None, record_in_file=None),
                    feature=name,
                    hint=f"{nearest}They have {listed(sorted(stored), 20)}. "
                    'If the name is right, add "required": false in a schema file.',
                )
