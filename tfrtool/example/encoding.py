"""Python and NumPy values to Example and SequenceExample payloads."""

import math
import struct
from array import array
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from tfrtool import kernel
from tfrtool.errors import DataError, UsageError
from tfrtool.example.arrays import Array, bounds_of
from tfrtool.example.narrowing import narrowed
from tfrtool.example.ragged import Ragged
from tfrtool.kernel.types import Feature, Kind, OutputColumn

MAX_EXAMPLE_SIZE = 2**31 - 1

_STORABLE = "An Example holds integers, floats, bytes and text, alone or in lists of one kind."


def encode_example(features: Mapping[str, Any]) -> bytes:
    """Encode a dict as an Example. Equal dicts give equal bytes.

    Integers and bools become int64, floats float32, and text UTF-8 bytes. Lists and arrays are
    flattened. None and `[]` leave the kind unset; an empty array keeps its own.
    """
    return encode_features({name: to_feature(name, value) for name, value in features.items()})


def encode_sequence_example(
    context: Mapping[str, Any], feature_lists: Mapping[str, Iterable[Any]]
) -> bytes:
    """Encode a SequenceExample. A feature list is a sequence of steps, each like a feature."""
    return encode_features(
        {name: to_feature(name, value) for name, value in context.items()},
        {name: [to_feature(name, step) for step in steps] for name, steps in feature_lists.items()},
    )


def encode_features(
    features: Mapping[str, Feature], feature_lists: Mapping[str, Sequence[Feature]] | None = None
) -> bytes:
    """The inverse of `kernel.decode`."""
    from tfrtool.kernel import messages

    steps = (step for steps in (feature_lists or {}).values() for step in steps)
    _check_size(sum(map(_min_encoded_size, (*features.values(), *steps))))
    lists = None if feature_lists is None else _in_key_order(feature_lists)
    try:
        payload = messages.serialize(_in_key_order(features), lists)
    except messages.EncodeError:
        raise _too_large() from None
    _check_size(len(payload))
    return payload


def encode_examples(columns: Mapping[str, Any]) -> list[bytes]:
    """Encode an Example for each row of the columns: arrays, Raggeds or lists, of one length.

    The bytes equal those of `encode_example` row by row, and come many times faster.
    """
    counts = {name: len(column) for name, column in columns.items()}
    row_count = next(iter(counts.values()), 0)
    if any(count != row_count for count in counts.values()):
        found = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise UsageError(f"the columns differ in length: {found}")
    return encode_columns([to_column(*column) for column in columns.items()], row_count)


def encode_columns(columns: Iterable[OutputColumn], row_count: int) -> list[bytes]:
    ordered = sorted(columns, key=lambda column: _sort_key(column.name))
    payloads = kernel.split(*kernel.encode(ordered, row_count))
    _check_size(max(map(len, payloads), default=0))
    return payloads


def to_column(name: str, column: Any) -> OutputColumn:
    if isinstance(column, Ragged):
        values = column.values
        if isinstance(values, Ragged):
            raise DataError("cannot store rows that are ragged in two axes", feature=name)
        lengths = column.row_lengths() * math.prod(size or 0 for size in values.shape[1:])
    elif isinstance(column, np.ndarray) and (column.dtype != object or column.ndim > 1):
        values, lengths = column, np.full(len(column), np.prod(column.shape[1:]))
    elif set(map(type, column)) <= {bytes, str, int, float, bool}:
        values, lengths = list(column), np.ones(len(column))  # type: ignore[assignment]
    else:
        rows = [_flatten(row) for row in column]
        values = [value for row in rows for value in row]  # type: ignore[assignment]
        lengths = np.array([len(row) for row in rows])
    kind, stored = to_feature(name, values)
    return output_column(_stored_name(name), Kind(kind or Kind.BYTES), lengths, stored)


def output_column(name: bytes, kind: Kind, lengths: Array, values: Any) -> OutputColumn:
    """`values` is a list of bytes for Kind.BYTES, and otherwise the packed numbers."""
    lengths = np.ascontiguousarray(lengths, np.int64)
    if kind != Kind.BYTES:
        return OutputColumn(name, kind, lengths, values)
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    return OutputColumn(name, kind, lengths, b"".join(values), bounds_of(sizes))


def to_feature(name: str, value: Any) -> Feature:
    """Convert a value to its stored form. A number that int64 or float32 cannot hold is refused."""
    try:
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            return _numbers_to_feature(np.asarray(value))
        items = _flatten(value)
        types = set(map(type, items))
        if not items:
            return Kind.BYTES if isinstance(value, np.ndarray) else Kind.NONE, []
        if types == {bytes}:
            return Kind.BYTES, items
        if all(issubclass(each, bytes | str | bytearray) for each in types):
            return Kind.BYTES, [s.encode() if isinstance(s, str) else bytes(s) for s in items]
        if all(issubclass(each, Integral) for each in types):
            return Kind.INT64, array("q", items).tobytes()
        if all(issubclass(each, Real) for each in types):
            return Kind.FLOAT, struct.pack(f"<{len(items)}f", *items)
    except (OverflowError, struct.error):
        raise DataError(
            "a number is too large for int64 or float32", feature=name, hint="Store it as bytes."
        ) from None
    except UnicodeEncodeError:
        raise DataError("the text is not valid Unicode", feature=name) from None
    found = " mixed with ".join(sorted(each.__name__ for each in types))
    raise DataError(f"cannot store {found}", feature=name, hint=_STORABLE)


def _numbers_to_feature(values: Array) -> Feature:
    if values.dtype.kind == "f":
        return Kind.FLOAT, narrowed(values).tobytes()
    is_uint64 = values.dtype.kind == "u" and values.itemsize == 8  # of either byte order
    if is_uint64 and int(values.max(initial=0)) >= 2**63:
        raise OverflowError
    return Kind.INT64, values.astype(np.int64, copy=False).tobytes()


def _flatten(value: Any) -> list[Any]:
    if isinstance(value, bytes | str | int | float):
        return [value]
    if value is None:
        return []
    if hasattr(value, "__array__"):
        value = np.asarray(value).ravel().tolist()
    if not isinstance(value, list | tuple | range):
        return [value]
    if set(map(type, value)) <= {bytes, str, int, float, bool}:
        return list(value)
    # A None inside a list stays, to be refused: dropping it would shift its neighbours.
    return [item for part in value for item in ([None] if part is None else _flatten(part))]


def _in_key_order(named: Mapping[str, Any]) -> dict[str, Any]:
    return dict(sorted(named.items(), key=lambda item: _sort_key(_stored_name(item[0]))))


def _sort_key(name: bytes) -> bytes:
    """A name goes before its own prefix, as in TensorFlow's deterministic output."""
    return name + b"\xff"


def _stored_name(name: str) -> bytes:
    if not isinstance(name, str):
        raise UsageError(f"a feature name must be text, not {name!r}")
    return name.encode()


def _min_encoded_size(feature: Feature) -> int:
    kind, values = feature
    if kind == Kind.BYTES:
        return sum(map(len, values))
    return len(values) // 8 if kind == Kind.INT64 else len(values)


def _check_size(size: int) -> None:
    if size > MAX_EXAMPLE_SIZE:
        raise _too_large()


def _too_large() -> DataError:
    return DataError(
        "the Example is over 2 GiB, which is protobuf's limit for a message",
        hint="Split it into several records.",
    )
