"""Records on their way out: parsed by a schema, or as stored."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tfrtool.errors import ParseError
from tfrtool.example.arrays import Array, fixed_sizes
from tfrtool.example.columns import Columns, example_columns
from tfrtool.formats.survey import ColumnSurvey, by_heading
from tfrtool.parsing.draws import Draws
from tfrtool.parsing.parser import parse_parts, place_in_batch
from tfrtool.records.batches import RecordBatch
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema

T = TypeVar("T")

_MOST_ROWS = 8192
_MOST_VALUES = 1 << 19
_MOST_CELLS = 1 << 21  # a row costs a cell in every column, even in those that it lacks
_UNSIZED_IMAGE = 1 << 17  # the values assumed for a picture of unknown size


class ParsedFrame(NamedTuple):
    numbers: Array
    features: dict[str, Any]  # each is an array or a Ragged, or for Arrow PackedStrings
    feature_lists: dict[str, Any]

    def flat(self) -> dict[str, Any]:
        return by_heading(self.features, self.feature_lists)


class StoredFrame(NamedTuple):
    numbers: Array
    columns: Columns


def stored_frames(batches: Iterable[RecordBatch], survey: ColumnSurvey) -> Iterator[StoredFrame]:
    """Parse the records as stored. The survey is empty for a format that needs none."""

    def parse(part: RecordBatch) -> StoredFrame:
        columns = example_columns(part)
        if survey.is_sample:
            survey.check_stored(columns, part.place)
        return StoredFrame(part.numbers, columns)

    return _frames(batches, _most_rows(len(survey.columns())), parse)


def parsed_frames(
    batches: Iterable[RecordBatch],
    schema: Schema,
    draws: Draws,
    for_arrow: ColumnSurvey | None = None,
) -> Iterator[ParsedFrame]:
    """Parse the records. If there are none, one empty frame still gives names and types.

    With `for_arrow`, bytes may stay packed, and are UTF-8 wherever that survey says so.
    """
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
        parts = parse_parts(schema, part.items, part.place, draws, for_arrow is not None)
        if for_arrow and for_arrow.is_sample:
            for_arrow.check_parsed([*parts[0].items(), *parts[1].items()], part.place)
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
