"""Arrow columns to flat values. Only this module and its caller need pyarrow."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tfrtool.errors import DataError
from tfrtool.example.arrays import Array, bounds_of
from tfrtool.sources.tables.jsoncells import AS_STEPS, null_in_list
from tfrtool.sources.tables.store import ABSENT, FLATTENED, Cells, ColumnStore, number_array, row_of
from tfrtool.sources.tables.table import BadCell, Locate
from tfrtool.sources.tables.typed import uneven_row

_DATES = "values in {} are stored as ISO 8601 text. --schema NAME:int64 stores counts instead."
_DURATIONS = "values in {} are stored as counts of their unit."
_DECIMALS = "decimals in {} are stored as text, to stay exact. --schema NAME:float rounds them."
_NESTED = "the fields inside {} are stored as features named OUTER/INNER."


def flat_columns(
    name: str, array: Any, store: ColumnStore, at: Locate
) -> Iterator[tuple[str, Cells]]:
    """The column, or one for each field of the structs in it."""
    return _walk(name, array, np.ones(len(array), np.int64), 0, store, at)


def _walk(
    name: str, array: Any, lengths: Array, depth: int, store: ColumnStore, locate: Locate
) -> Iterator[tuple[str, Cells]]:
    """`lengths` divides `array` among the rows, and `depth` counts the lists around it."""
    try:
        array, lengths = _without_nulls(name, _unwrapped(array), lengths, depth, store)
        kind = array.type
        if types.is_struct(kind):
            store.notices.add(_NESTED, name)
            for field, child in zip(kind, array.flatten(), strict=True):
                yield from _walk(f"{name}/{field.name}", child, lengths, depth, store, locate)
        elif types.is_nested(kind):
            inner = pc.list_value_length(array).to_numpy()
            bounds = bounds_of(np.maximum(lengths, 0))
            if (row := uneven_row(bounds, inner)) is not None:
                hint = f"Pad them.{AS_STEPS}"
                raise BadCell(row, "its inner lists differ in length", hint)
            if depth and name not in store.pins:
                store.notices.add(FLATTENED, name)
            lengths = np.where(lengths == ABSENT, ABSENT, np.diff(bounds_of(inner)[bounds]))
            yield from _walk(name, array.flatten(), lengths, depth + 1, store, locate)
        else:
            yield name, Cells(lengths, _values(name, array, store))
    except BadCell as error:
        raise error.at(name, locate) from None
    except pa.ArrowNotImplementedError:
        place = locate(0)._replace(record=None)
        reason = f"an Example cannot hold {array.type}"
        raise DataError(reason, place, feature=name, hint="Convert or drop the column.") from None


def _unwrapped(array: Any) -> Any:
    if isinstance(array, pa.ExtensionArray):
        return _unwrapped(array.storage)
    if types.is_dictionary(array.type):
        return array.dictionary_decode()
    if types.is_map(array.type):
        return array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    return array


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
        return array.cast(pa.float64(), safe=False).fill_null(np.nan), lengths
    raise null_in_list(name, row_of(lengths, int(nulls.argmax())))


def _values(name: str, array: Any, store: ColumnStore) -> Array | list[bytes]:
    kind, is_pinned = array.type, name in store.pins
    wants_numbers = is_pinned and not store.wants_text(name)
    if types.is_duration(kind) or (types.is_temporal(kind) and wants_numbers):
        store.notices.add(_DURATIONS, name, str(kind))
        array = array.view(pa.int64() if kind.bit_width == 64 else pa.int32())
    elif types.is_temporal(kind):
        if not is_pinned:
            store.notices.add(_DATES, name)
        return _iso_text(array)
    elif types.is_decimal(kind):
        if wants_numbers or (not is_pinned and kind.scale == 0 and kind.precision <= 18):
            numbers = [
                int(each) if each == int(each) else float(each) for each in array.to_pylist()
            ]
            return number_array(numbers, set(map(type, numbers)))
        if not is_pinned:
            store.notices.add(_DECIMALS, name)
        return [format(each, "f").encode() for each in array.to_pylist()]
    elif not (types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)):
        return list(array.cast(pa.large_binary()).to_pylist())
    return np.asarray(array.to_numpy(zero_copy_only=False))


def _iso_text(array: Any) -> list[bytes]:
    if types.is_timestamp(array.type):
        # Arrow counts in UTC whatever the zone, so no time zone database is needed.
        moments = array.view(pa.int64()).to_numpy().view(f"datetime64[{array.type.unit}]")
        texts = np.datetime_as_string(moments, timezone="UTC" if array.type.tz else "naive")
        return [text.encode() for text in texts.tolist()]
    return list(array.cast(pa.string()).cast(pa.binary()).to_pylist())
