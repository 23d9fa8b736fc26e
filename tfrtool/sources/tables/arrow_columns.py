"""Arrow's columns to Examples, a batch of rows at a time. It serves Parquet files and frames."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tfrtool.errors import DataError, Locate, Place
from tfrtool.example.arrays import Array, bounds_of
from tfrtool.schema.field import Field
from tfrtool.sources.tables.column_store import (
    ABSENT,
    Cells,
    ColumnStore,
    number_array,
    pin_hint,
    row_of,
)
from tfrtool.sources.tables.hugging_face import class_names, picture_columns
from tfrtool.sources.tables.json_cells import AS_STEPS, null_in_list
from tfrtool.sources.tables.json_encoder import list_heading
from tfrtool.sources.tables.table import (
    BadCell,
    Notices,
    Table,
    TableSchema,
    distinct_names,
    locating,
)
from tfrtool.sources.tables.typed_encoder import TypedEncoder, uneven_row

FEATURE_LISTS_KEY = b"tfrtool.feature_lists"  # in the metadata: a JSON list of their names

BATCH_BYTES = 1 << 20
_MAX_BATCH_ROWS = 4096
_DATES = "values in {} are stored as ISO 8601 text. --schema NAME:int64 stores counts instead."
_DURATIONS = "values in {} are stored as counts of their unit."
_DECIMALS = "decimals in {} are stored as text, to stay exact. --schema NAME:float rounds them."
_NESTED = "the fields inside {} are stored as features named OUTER/INNER."


def rows_per_batch(row_count: int, size: int) -> int:
    """How many rows to convert together, of `row_count` rows that take `size` bytes."""
    return min(_MAX_BATCH_ROWS, BATCH_BYTES * row_count // max(size, 1) or 1)


def arrow_table(
    path: str,
    format: str,
    fields: Any,
    count: int | None,
    read: Callable[[], Iterator[Any]],
    schema: TableSchema,
) -> Table:
    """Make a Table of the record batches from `read`, whose Arrow schema is `fields`."""
    notices = Notices(path)
    names = distinct_names(fields.names, notices)
    pictures = picture_columns(fields)
    if schema.converts_pictures:
        notices.unmentioned = {name + end for name in pictures for end in ("", "/bytes", "/path")}
    encoder = TypedEncoder(path, _with_marked_lists(schema, fields, notices), names, notices)

    def columns(arrays: list[Any], rows: range) -> Iterator[tuple[str, Cells]]:
        seen, lengths = set(), np.ones(len(rows), np.int64)
        locate = encoder.locator(rows)
        for outer, array in zip(names, arrays, strict=True):
            if outer in encoder.list_names:
                continue
            for name, cells in _flat_columns(outer, array, lengths, encoder.store, locate):
                if name in seen:
                    reason = "two columns would have this name"
                    raise DataError(reason, Place(path), feature=name, hint="Rename one.")
                seen.add(name)
                yield name, cells

    def batches() -> Iterator[list[bytes]]:
        rows = range(0)
        for batch in read():
            rows = range(rows.stop, rows.stop + batch.num_rows)
            steps = {
                name: batch.column(names.index(heading)).to_pylist()
                for heading, name in encoder.list_names.items()
            }
            yield encoder.encode(rows, columns(batch.columns, rows), steps)

    kinds = encoder.kinds(columns([pa.nulls(0, field.type) for field in fields], range(0)))
    lists, units = encoder.list_kinds, encoder.store.units
    return Table(path, format, kinds, count, batches, lists, pictures, class_names(fields), units)


def _with_marked_lists(schema: TableSchema, fields: Any, notices: Notices) -> TableSchema:
    """Add the feature lists that the table's metadata names, unless the schema names them."""
    try:
        marked = json.loads((fields.metadata or {}).get(FEATURE_LISTS_KEY, "[]"))
    except (ValueError, RecursionError):
        marked = None
    if not isinstance(marked, list) or not all(isinstance(name, str) for name in marked):
        notices.say("its note of which columns are feature lists is broken, so it is ignored.")
        return schema
    columns, lists = dict(zip(fields.names, fields.types, strict=True)), {}
    for name in marked:
        heading = list_heading(name, columns)
        if heading in columns and heading not in schema.features:
            shared = (schema.shared_list_kinds or {}).get(name)
            kind = shared.label if shared else _innermost_kind(columns[heading])
            lists[name] = Field(kind, (None,))
    return replace(schema, feature_lists={**lists, **schema.feature_lists})


def _innermost_kind(kind: Any) -> str:
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    if types.is_integer(kind) or types.is_boolean(kind):
        return "int64"
    return "float" if types.is_floating(kind) else "bytes"


def _flat_columns(
    name: str, array: Any, lengths: Array, store: ColumnStore, locate: Locate, depth: int = 0
) -> Iterator[tuple[str, Cells]]:
    """The column, or one per field of the structs in it.

    `lengths` counts each row's items in `array`, and `depth` counts the lists around it.
    """
    try:
        with locating(name, locate):
            array, lengths = _without_nulls(name, _unwrapped(array), lengths, depth, store)
            kind = array.type
            if types.is_struct(kind):
                store.notices.add(_NESTED, name)
                for field, child in zip(kind, array.flatten(), strict=True):
                    path = f"{name}/{field.name}"
                    yield from _flat_columns(path, child, lengths, store, locate, depth)
            elif types.is_nested(kind):
                inner = pc.list_value_length(array).to_numpy()
                bounds = bounds_of(np.maximum(lengths, 0))
                if (row := uneven_row(bounds, inner)) is not None:
                    raise BadCell(row, "its inner lists differ in length", f"Pad them.{AS_STEPS}")
                if depth:
                    store.note_flattened(name)
                lengths = np.where(lengths == ABSENT, ABSENT, np.diff(bounds_of(inner)[bounds]))
                yield from _flat_columns(name, array.flatten(), lengths, store, locate, depth + 1)
            else:
                yield name, Cells(lengths, _values(name, array, lengths, store))
    except pa.ArrowNotImplementedError:
        place = locate(0)._replace(record=None)
        reason = f"an Example cannot hold {array.type}"
        raise DataError(reason, place, feature=name, hint="Convert or drop the column.") from None


def _unwrapped(array: Any) -> Any:
    if isinstance(array, pa.ExtensionArray):
        return _unwrapped(array.storage)
    if types.is_dictionary(array.type):
        return _unwrapped(array.dictionary).take(array.indices)
    if types.is_map(array.type):
        return array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    plain = _without_views(array.type)
    return array if plain == array.type else array.cast(plain)


def _without_views(kind: Any) -> Any:
    """Polars holds text as views, from which Arrow cannot drop nulls, however deep they lie."""
    if str(kind) in ("string_view", "binary_view"):
        return pa.large_binary()
    if types.is_struct(kind):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if types.is_large_list(kind) or types.is_list(kind) or types.is_fixed_size_list(kind):
        items = _without_views(kind.value_type)
        return kind if items == kind.value_type else pa.large_list(items)
    return kind


def _without_nulls(
    name: str, array: Any, lengths: Array, depth: int, store: ColumnStore
) -> tuple[Any, Array]:
    if not array.null_count:
        return array, lengths
    nulls = array.is_null().to_numpy(zero_copy_only=False)
    if not depth:
        lengths = lengths.copy()
        lengths[np.flatnonzero(lengths != ABSENT)[nulls]] = ABSENT
        return array.drop_null(), lengths
    if store.wants_floats(name) and not types.is_nested(array.type):
        try:
            return array.cast(pa.float64(), safe=False).fill_null(np.nan), lengths
        except pa.ArrowInvalid:
            row, hint = row_of(lengths, int(nulls.argmin())), "Leave the column out of --schema."
            raise BadCell(row, "it holds text, but the schema says numbers", hint) from None
    raise null_in_list(name, row_of(lengths, int(nulls.argmax())))


def _values(name: str, array: Any, lengths: Array, store: ColumnStore) -> Array | list[bytes]:
    kind, is_pinned = array.type, name in store.pins
    wants_numbers = is_pinned and not store.wants_text(name)
    is_time = types.is_temporal(kind) and not types.is_interval(kind)  # which has no one unit
    if types.is_duration(kind) or (is_time and wants_numbers):
        store.notices.add(_DURATIONS, name, str(kind))
        store.units[name] = getattr(kind, "unit", str(kind))
        array = array.view(pa.int64() if kind.bit_width == 64 else pa.int32())
    elif is_time:
        if not is_pinned:
            store.notices.add(_DATES, name)
        return _iso_text(name, array, lengths)
    elif types.is_decimal(kind):
        if wants_numbers or (not is_pinned and kind.scale == 0 and kind.precision <= 18):
            numbers = [int(v) if v == int(v) else float(v) for v in array.to_pylist()]
            return number_array(numbers)
        if not is_pinned:
            store.notices.add(_DECIMALS, name)
        return [format(each, "f").encode() for each in array.to_pylist()]
    elif not (types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)):
        return list(array.cast(pa.large_binary()).to_pylist())
    return np.asarray(array.to_numpy(zero_copy_only=False))


def _iso_text(name: str, array: Any, lengths: Array) -> list[bytes]:
    if types.is_timestamp(array.type):
        # Arrow counts in UTC whatever the zone, so no time zone database is needed.
        moments = array.view(pa.int64()).to_numpy().view(f"datetime64[{array.type.unit}]")
        texts = np.datetime_as_string(moments, timezone="UTC" if array.type.tz else "naive")
        return [text.encode() for text in texts.tolist()]
    written = array.cast(pa.string())
    # Arrow writes "<value out of range: ...>" for a date such as a database's infinity.
    if (index := pc.index(pc.starts_with(written, "<"), True).as_py()) >= 0:
        hint = pin_hint(name, lengths, int64="store counts")
        raise BadCell(row_of(lengths, index), f"the value is out of range for {array.type}", hint)
    return list(written.cast(pa.binary()).to_pylist())
