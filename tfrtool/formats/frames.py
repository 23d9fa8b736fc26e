"""Records on their way out: parsed by a schema, or as stored."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tfrtool.errors import ParseError
from tfrtool.example.arrays import Array, fixed_sizes
from tfrtool.example.columns import NO_COLUMN, Column, Columns, example_columns
from tfrtool.kernel.types import Kind
from tfrtool.parsing.draws import Draws
from tfrtool.parsing.parser import parse_parts, place_in_batch
from tfrtool.records.batches import RecordBatch
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema
from tfrtool.stats.census import Census, FeatureCensus

T = TypeVar("T")

_MOST_ROWS = 8192
_MOST_VALUES = 1 << 19
_MOST_CELLS = 1 << 21  # a row costs a cell in every column, even in those that it lacks
_UNSIZED_IMAGE = 1 << 17  # the values assumed for a picture of unknown size


class ParsedFrame(NamedTuple):
    numbers: Array
    features: dict[str, Any]  # each is an array or a Ragged
    feature_lists: dict[str, Any]

    def flat(self) -> dict[str, Any]:
        return side_by_side(self.features, self.feature_lists)


class StoredFrame(NamedTuple):
    numbers: Array
    columns: Columns


def side_by_side(features: dict[str, T], lists: dict[str, T]) -> dict[str, T]:
    """Join both into one dict. A feature list that shares a feature's name gets a prefix."""
    joined = dict(features)
    for name, value in lists.items():
        while name in joined:
            name = f"feature_lists/{name}"
        joined[name] = value
    return joined


def stored_frames(batches: Iterable[RecordBatch], width: int) -> Iterator[StoredFrame]:
    """Parse the records as stored. `width` is the output's number of columns, or 0 if unknown."""
    size = _most_rows(width)
    return _frames(batches, size, lambda part: StoredFrame(part.numbers, example_columns(part)))


def parsed_frames(
    batches: Iterable[RecordBatch], schema: Schema, draws: Draws
) -> Iterator[ParsedFrame]:
    """Parse the records. If there are none, one empty frame still gives names and types."""
    # Decoding and defaults can make a batch far larger than its records.
    fields = schema.all_fields()
    values = sum(
        _values_per_record(each)
        for each in fields
        if each.decode or each.shape != (None,) or each.default is not None
    )
    size = min(_most_rows(len(fields)), _MOST_VALUES // max(values, 1) or 1)

    def parse(part: RecordBatch) -> ParsedFrame:
        nonlocal draws
        parts = parse_parts(schema, part.items, part.place, draws=draws)
        draws = draws._replace(first=draws.first + len(part))
        return ParsedFrame(part.numbers, *parts)

    frame = None
    for frame in _frames(batches, size, parse):
        yield frame
    if frame is None:
        yield ParsedFrame(np.zeros(0, np.int64), *parse_parts(schema, [], place_in_batch))


def _values_per_record(field: Field) -> int:
    shape = field.transformed_shape
    is_unsized = (field.is_picture or field.is_mask) and None in shape
    return _UNSIZED_IMAGE if is_unsized else math.prod(fixed_sizes(shape))


def _most_rows(width: int) -> int:
    return min(_MOST_ROWS, _MOST_CELLS // max(width, 1) or 1)


def _frames(
    batches: Iterable[RecordBatch], size: int, parse: Callable[[RecordBatch], T]
) -> Iterator[T]:
    """Parse at most `size` records at a time. Yield those before a bad one, then raise."""
    for batch in batches:
        for start in range(0, len(batch), size):
            rows = np.arange(start, min(start + size, len(batch)))
            part = batch if len(rows) == len(batch) else batch.take(rows)
            try:
                frame = parse(part)
            except ParseError as error:
                if good := int((part.numbers == error.record).argmax()):
                    yield from _frames([part.take(np.arange(good))], size, parse)
                raise
            yield frame


class SurveyedColumn(NamedTuple):
    name: str  # as stored, which may differ from its heading
    is_feature_list: bool
    census: FeatureCensus

    def within(self, columns: Columns) -> Column:
        stored = columns.feature_lists if self.is_feature_list else columns.features
        return stored.get(self.name, NO_COLUMN)

    # The next two differ on purpose. CSV writes a value of unset kind as an empty cell, and keeps
    # plain cells for the rest. Parquet has always made such a feature a column of lists, and
    # changing a column's type would break the code that reads it.
    @property
    def is_scalar(self) -> bool:
        census = self.census
        return census.steps.high is None and census.lengths.low == census.lengths.high == 1

    @property
    def is_scalar_or_unset(self) -> bool:
        census = self.census
        only_unset_are_empty = census.empty_cells == census.kinds[Kind.NONE]
        return census.steps.high is None and census.lengths.high == 1 and only_unset_are_empty


@dataclass
class ColumnSurvey:
    """What all the records hold, for formats that fix their columns before the first row."""

    census: Census = field(default_factory=Census)
    binary: set[str] = field(default_factory=set)  # features with bytes that are not UTF-8

    def columns(self) -> dict[str, SurveyedColumn]:
        """Return the columns by their headings."""
        features, lists = (
            {name: SurveyedColumn(name, is_list, census) for name, census in sorted(part.items())}
            for is_list, part in ((False, self.census.features), (True, self.census.feature_lists))
        )
        return side_by_side(features, lists)

    def add(self, columns: Columns) -> None:
        self.census.add(columns)
        for name, column in (*columns.features.items(), *columns.feature_lists.items()):
            if name not in self.binary and not _is_utf8(column):
                self.binary.add(name)


def _is_utf8(column: Column) -> bool:
    try:
        if not bytes(column.raw.text).isascii():
            b"\n".join(column.strings()).decode()
    except UnicodeDecodeError:
        return False
    return True
