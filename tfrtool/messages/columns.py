"""Messages as columns under dotted names, which conditions, statistics and tables then read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor

from tfrtool.example.arrays import Array, bounds_of
from tfrtool.example.columns import Column, Columns
from tfrtool.kernel.types import Kind, RawColumn, Verdict
from tfrtool.messages.fields import EVERY_KEY, MessageField, dotted, fields_of

# How often a listed name may enter the same type. A tree would otherwise have endless names.
MOST_REPEATS = 3

_DTYPES = {  # int64 holds all other numbers
    FieldDescriptor.CPPTYPE_DOUBLE: np.float64,
    FieldDescriptor.CPPTYPE_FLOAT: np.float32,
    FieldDescriptor.CPPTYPE_UINT64: np.uint64,
}


@dataclass(slots=True, eq=False)
class FieldColumn(Column):
    """Its numbers have the field's own dtype. Messages have the kind NONE, and only lengths."""

    numbers: Array

    def values(self, kind: int) -> Array:
        return Column.values(self, kind) if kind == Kind.BYTES else self.numbers


def named_columns(messages: list[Any], paths: Mapping[str, list[MessageField]]) -> Columns:
    """One column per path, with enums as numbers."""
    columns = {}
    for name, path in paths.items():
        rows, items = np.arange(len(messages)), messages
        for field in path:
            rows, items = _follow(field, rows, items)
        if items:
            columns[name] = _column(path[-1], rows, items, names_enums=False)
    return Columns(bytes([Verdict.EXAMPLE]) * len(messages), columns, {})


def all_columns(messages: list[Any]) -> Columns:
    """A column for each field that has a value, with enums as names. None is a bad record."""
    verdicts = bytes(Verdict.MALFORMED if each is None else Verdict.EXAMPLE for each in messages)
    rows = np.flatnonzero(np.frombuffer(verdicts, np.uint8) == Verdict.EXAMPLE)
    parsed = [messages[row] for row in rows]
    found = _columns_in(parsed[0].DESCRIPTOR, [], rows, parsed) if parsed else ()
    return Columns(verdicts, dict(found), {})


def _columns_in(
    message_type: Any, path: list[MessageField], rows: Array, parents: list[Any]
) -> Iterator[tuple[str, Column]]:
    for field in fields_of(message_type).values():
        yield from _columns_at([*path, field], *_follow(field, rows, parents))


def _columns_at(
    path: list[MessageField], rows: Array, items: list[Any]
) -> Iterator[tuple[str, Column]]:
    if not items:
        return
    field, inner = path[-1], path[-1].message_type
    is_opened = inner and sum(each.message_type == inner for each in path) <= MOST_REPEATS
    inside = list(_columns_in(inner, path, rows, items)) if is_opened else []
    if field.is_repeated or not inside:  # a single message shows through its fields
        yield dotted(path), _column(field, rows, items, names_enums=True)
    yield from inside
    if field.is_map:
        values = field.map_value(EVERY_KEY)
        yield from _columns_at([*path, values], *_follow(values, rows, items))


def _follow(field: MessageField, rows: Array, parents: list[Any]) -> tuple[Array, list[Any]]:
    """Return the field's items in all the parents, and the row of each."""
    groups = list(map(field.items, parents))
    counts = np.fromiter(map(len, groups), np.int64, len(groups))
    return np.repeat(rows, counts), list(chain.from_iterable(groups))


def _column(field: MessageField, rows: Array, items: list[Any], names_enums: bool) -> Column:
    stored, values = field.stored, [key for key, _ in items] if field.is_map else items
    numbers, text, bounds = np.zeros(0), b"", np.zeros(0, np.int64)
    if stored.enum_type and names_enums:
        names = {each.number: each.name for each in reversed(stored.enum_type.values)}
        values = [names.get(value) or str(value) for value in values]
    if stored.message_type:
        kind = Kind.NONE
    elif isinstance(values[0], str | bytes):
        strings = [each.encode() if isinstance(each, str) else each for each in values]
        kind, text, bounds = Kind.BYTES, b"".join(strings), bounds_of(list(map(len, strings)))
    else:
        numbers = np.array(values, _DTYPES.get(stored.cpp_type, np.int64))
        kind = Kind.FLOAT if numbers.dtype.kind == "f" else Kind.INT64
    present, lengths = np.unique(rows, return_counts=True)
    cells = np.stack([present, np.full_like(present, kind), lengths], axis=1).astype(np.int32)
    counts = len(present), 1 << kind, int(lengths.min()), int(lengths.max())
    return FieldColumn(RawColumn(*counts, cells.tobytes(), b"", b"", b"", text, bounds), numbers)
