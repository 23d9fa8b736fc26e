"""Inferring a schema from a stream's first records, or checking a given one against them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tfrtool.errors import Locate, ParseError
from tfrtool.example.columns import parse_columns
from tfrtool.records.batches import PlacedRecords, R, peek
from tfrtool.schema.schema import Schema, SchemaArg, load_schema
from tfrtool.stats.census import Census
from tfrtool.text import listed, suggestion

SAMPLE_RECORDS = 1000


def resolve_schema(schema: SchemaArg | None, blocks: Iterable[R]) -> tuple[Schema, Iterator[R]]:
    """The schema, inferred for None or `auto`, and all the blocks. Nothing is read twice.

    Damage among the first records is raised by the stream, after the good ones.
    """
    given = load_schema(schema)
    has_optional = given and any(field.may_be_missing for field in given.features.values())
    if given and not given.feature_lists and not has_optional:
        return given, iter(blocks)  # parsing the first record will show a misspelled name
    head, _, stream = peek(blocks, SAMPLE_RECORDS)
    if given is None:
        return infer_schema(_samples(head)), stream
    if head:
        check_spelling(given, _one_record_per_name(head), head[0].place)
    return given, stream


def infer_schema(samples: Iterable[tuple[Sequence[bytes], Locate]]) -> Schema:
    """Infer a schema from some batches. Parsing with it refuses features that they lack."""
    census = Census()
    for payloads, locate in samples:
        columns = parse_columns(payloads)
        columns.require_examples(locate)
        census.add(columns)
        census.check_width()
    if not census.features and not census.feature_lists:
        return Schema({}, inferred=True)
    return replace(census.schema(), inferred=True)


def check_spelling(schema: Schema, sample: Sequence[bytes], locate: Locate) -> None:
    """Catch a misspelled optional feature, which would otherwise parse as absent everywhere."""
    columns = parse_columns(sample)
    for fields, stored, is_list in (
        (schema.features, columns.features, False),
        (schema.feature_lists, columns.feature_lists, True),
    ):
        for name, field in fields.items():
            if name in stored or field.required is False or not (is_list or field.may_be_missing):
                continue
            if nearest := suggestion(name, stored.keys() - fields.keys(), likeness=0.75):
                raise ParseError(
                    "not in any of the first records",
                    locate(0)._replace(record=None, offset=None, record_in_file=None),
                    feature=name,
                    hint=f"{nearest}They have {listed(sorted(stored), 20)}. "
                    'If the name is right, add "required": false in a schema file.',
                )


def _samples(head: Sequence[PlacedRecords]) -> Iterator[tuple[Sequence[bytes], Locate]]:
    """The first records, block by block. Parsing all at once would triple their memory."""
    left = SAMPLE_RECORDS
    for block in head:
        yield block.payloads()[:left], block.place
        left -= len(block)


def _one_record_per_name(head: Sequence[PlacedRecords]) -> list[bytes]:
    chosen: dict[tuple[str, bool], bytes] = {}
    for payloads, _ in _samples(head):
        columns = parse_columns(payloads)
        for name, column in columns.features.items():
            chosen.setdefault((name, False), payloads[column.rows[0]])
        for name, column in columns.feature_lists.items():
            chosen.setdefault((name, True), payloads[column.list_rows[0]])
    return list(set(chosen.values()))
