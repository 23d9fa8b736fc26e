"""Frames to Arrow's record batches, for Parquet, the IPC stream and `to_arrow`.

Numbers and bytes stay in the buffers that the kernel filled.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from tfrtool.errors import DataError, ParseError
from tfrtool.example.arrays import BYTES, Array, bounds_of
from tfrtool.example.columns import Column, parse_columns
from tfrtool.example.packed_strings import PackedStrings
from tfrtool.example.ragged import Ragged
from tfrtool.formats.frames import ParsedFrame, StoredFrame
from tfrtool.formats.survey import ColumnSurvey, SurveyedColumn, by_heading
from tfrtool.kernel.types import Kind
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema
from tfrtool.sources.tables.arrow_columns import FEATURE_LISTS_KEY

_LARGEST_OFFSET = 2**31 - 1


def stored_batches(
    frames: Iterable[StoredFrame], survey: ColumnSurvey, *, empty_is_null: bool
) -> Iterator[Any]:
    """Yield an empty batch, which gives the column types, and then one per frame.

    With `empty_is_null`, a feature with at most one value is a scalar. Without it, only one that
    always has exactly one value is.
    """
    plans = {}
    for heading, each in survey.columns().items():
        if len(each.census.stored_kinds) > 1:
            kinds = " and ".join(kind.label for kind in each.census.stored_kinds)
            hint = "Use --format jsonl or csv. `tfrtool validate` shows where it changes."
            reason = f"no column fits: it is stored as {kinds}"
            raise ParseError(reason, feature=each.name, hint=hint)
        is_scalar = each.is_scalar_or_empty if empty_is_null else each.is_scalar
        plans[heading] = each, each.kind, is_scalar, each.name not in survey.binary
    for columns in chain([parse_columns([])], (frame.columns for frame in frames)):
        count = columns.row_count
        arrays = {
            heading: _stored_array(each, each.within(columns), count, kind, is_scalar, is_text)
            for heading, (each, kind, is_scalar, is_text) in plans.items()
        }
        yield _batch(arrays, count, survey.census.feature_lists)


def parsed_batches(
    frames: Iterable[ParsedFrame], binary: Collection[str], fixed_by: Schema | None = None
) -> Iterator[Any]:
    """Yield a batch per frame. The sizes that `fixed_by` fixes become part of the types."""
    schema, types = fixed_by or Schema({}), None
    fixed_features, fixed_lists = (
        {name for name, field in fields.items() if _has_fixed_sizes(field)}
        for fields in (schema.features, schema.feature_lists)
    )

    def arrays(part: dict[str, Any], fixed: set[str]) -> dict[str, Any]:
        return {
            name: _array(values, name not in binary, name in fixed) for name, values in part.items()
        }

    for numbers, features, lists in frames:
        try:
            joined = by_heading(arrays(features, fixed_features), arrays(lists, fixed_lists))
        except pa.ArrowException:
            raise _types_differ() from None
        batch = _batch(joined, len(numbers), lists)
        if types is None:
            types = batch.schema
        elif batch.schema != types:
            raise _types_differ()
        yield batch


def _has_fixed_sizes(field: Field) -> bool:
    """Whether every batch of this field has the same sizes, leaving aside a Ragged's own axis."""
    if not field.decode:
        return True
    return field.has_known_type and all(isinstance(size, int) for size in field.transformed_shape)


def _types_differ() -> DataError:
    return DataError(
        "a feature's tensors differ in dtype or rank, so no column can hold them",
        hint="Give its dtype and shape in the schema, or use --format jsonl.",
    )


def _batch(arrays: dict[str, Any], row_count: int, list_names: Iterable[str]) -> Any:
    """The metadata names the feature lists, so that `create` makes SequenceExamples again."""
    if not arrays:  # records with no features are still rows
        return pa.RecordBatch.from_struct_array(pa.array([{}] * row_count, pa.struct([])))
    names = list(list_names)
    metadata = {FEATURE_LISTS_KEY: json.dumps(names)} if names else None
    return pa.RecordBatch.from_arrays(list(arrays.values()), list(arrays), metadata=metadata)


def _stored_array(
    surveyed: SurveyedColumn,
    column: Column,
    row_count: int,
    kind: Kind,
    is_scalar: bool,
    is_text: bool,
) -> Any:
    """A missing feature is null, and so is one whose kind is unset."""
    cells = _array(column.packed_strings() if kind == Kind.BYTES else column.values(kind), is_text)
    if not is_scalar:
        cells = _lists(cells, bounds_of(column.lengths), pa.array(column.kinds == Kind.NONE))
    elif len(cells) < len(column):
        cells = _spread(cells, np.flatnonzero(column.lengths), len(column))
    if surveyed.is_feature_list:
        return _spread(_lists(cells, bounds_of(column.step_counts)), column.list_rows, row_count)
    return cells if len(cells) == row_count else _spread(cells, column.rows, row_count)


def _spread(values: Any, rows: Array, row_count: int) -> Any:
    """Put the values in these rows, and nulls in the others."""
    if len(rows) == row_count:
        return values
    positions = np.full(row_count, -1)
    positions[rows] = np.arange(len(rows))
    return values.take(pa.array(positions, mask=positions < 0))


def _array(values: Array | Ragged | PackedStrings, is_text: bool, is_fixed: bool = False) -> Any:
    if isinstance(values, PackedStrings):  # the survey has checked that text is UTF-8
        buffers = [None, pa.py_buffer(_offsets(values.bounds)), pa.py_buffer(values.data)]
        return pa.Array.from_buffers(pa.string() if is_text else pa.binary(), len(values), buffers)
    if isinstance(values, Ragged):
        return _lists(_array(values.values, is_text, is_fixed), values.row_splits)
    if values.dtype.kind == "c":
        values = np.stack([values.real, values.imag], axis=-1)
    if values.ndim > 1:
        count, size, *rest = values.shape
        items = _array(values.reshape(count * size, *rest), is_text, is_fixed)
        if is_fixed:
            return pa.FixedSizeListArray.from_arrays(items, size)
        return _lists(items, np.arange(count + 1) * size)
    if values.dtype != BYTES:
        return pa.array(np.asarray(values))
    if len(values) and isinstance(values[0], np.ndarray):  # of different shapes
        return pa.concat_arrays([_array(row[None], is_text) for row in values])
    return pa.array(values.tolist(), pa.string() if is_text else pa.binary())


def _lists(values: Any, bounds: Array, nulls: Any = None) -> Any:
    return pa.ListArray.from_arrays(pa.array(_offsets(bounds)), values, mask=nulls)


def _offsets(bounds: Array) -> Array:
    """Offsets count within one batch, so only a single huge record can overflow them."""
    if bounds[-1] > _LARGEST_OFFSET:
        raise DataError(
            f"a feature has {int(bounds[-1]):,} values or bytes in one batch, and an Arrow column "
            f"holds {_LARGEST_OFFSET:,}",
            hint="Leave it out of the schema, or use --format npz.",
        )
    return bounds.astype(np.int32)
