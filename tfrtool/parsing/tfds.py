"""Records to the values that TFDS gives for its features, a group of records at a time.

An *item* is what a feature holds once: a tensor, a text or a picture. A record has one, or a
sequence of them, or nested sequences. Errors name the feature but not the record, which the caller
finds by parsing the records singly.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from zlib_ng import zlib_ng

from tfrtool.decoders.tensor import from_bfloat16
from tfrtool.errors import NOWHERE, DataError, ParseError
from tfrtool.example.arrays import (
    BYTES,
    Array,
    DType,
    as_dtype,
    bounds_of,
    filled,
    shape_text,
    zero_of,
)
from tfrtool.example.columns import NO_COLUMN, Columns, parse_columns
from tfrtool.example.decoding import not_an_example
from tfrtool.example.ragged import Ragged
from tfrtool.kernel.types import NOT_EXAMPLES, Kind
from tfrtool.parsing.decoding import no_values
from tfrtool.schema.tfds_features import Feature, Features, Sizes, stored_keys
from tfrtool.text import counted

Items: TypeAlias = Array | list[Any]  # along the first axis. A list where their shapes may differ.

_MAX_TENSOR_BYTES = 2**31
_MAX_RANK = 32
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_DTYPES = ("bytes", "bool", "bfloat16", "float16", "float32", "float64", *_INTEGERS)
_INT64 = np.dtype(np.int64)
_HINT = "Check that features.json belongs to these records."


def dtype_of(feature: Feature) -> DType:
    """NumPy has no bfloat16, and float32 holds each of its values."""
    return as_dtype("float32" if feature.dtype == "bfloat16" else feature.dtype)


def check_feature(feature: Feature) -> None:
    """Refuse a feature that TFDS could not have written, with a DataError that names the key."""
    sizes = feature.lengths + feature.shape
    dtypes = ("uint8", "uint16", "float32") if feature.is_picture else _DTYPES
    encodings = ("none",) if feature.dtype == "bytes" else ("none", "bytes", "zlib")
    if feature.is_picture:
        rank = 4 if feature.kind == "video" else 3
        is_shape = len(feature.shape) == rank and feature.shape[-1] in (None, 1, 2, 3, 4)
    else:
        is_shape = len(sizes) <= _MAX_RANK and math.prod(filter(None, sizes)) <= _MAX_TENSOR_BYTES
    for key, value, is_allowed in (
        ("dtype", repr(feature.dtype), feature.dtype in dtypes),
        ("encoding", repr(feature.encoding), feature.encoding in encodings),
        ("shape", shape_text(sizes), is_shape),
    ):
        if not (is_allowed or feature.is_custom):
            raise DataError(f"its {key} cannot be {value}", feature=feature.name)


class _Reader:
    """Reads one feature. `lengths` are those of its sequences, and `shape` is an item's."""

    def __init__(self, feature: Feature) -> None:
        self.feature, self.dtype = feature, dtype_of(feature)
        self.lengths, self.shape = feature.lengths, feature.shape

    def keys(self) -> list[str]:
        return stored_keys(self.feature.name, len(self.lengths))

    def read(self, columns: Columns) -> Items:
        """The feature's value in each record."""
        raise NotImplementedError

    def _items(
        self, columns: Columns, key: str, dtype: DType, shape: Sizes
    ) -> tuple[Array, list[Array]]:
        """Stored items of a fixed shape, and for each level of sequences its bounds in the next."""
        *length_keys, value_key = stored_keys(key, len(self.lengths))
        values, bounds = _stored(columns, value_key, dtype)
        if not length_keys:
            _check_counts(bounds, self.lengths + shape)
        size = math.prod(each or 0 for each in shape)
        if not size or (bounds % size).any():
            raise ParseError(f"its values do not make items of {shape_text(shape)}", hint=_HINT)
        levels = [bounds // size]
        for length_key in reversed(length_keys):
            lengths, outer = _stored(columns, length_key, _INT64)
            inner = bounds_of(lengths.clip(0, _MAX_TENSOR_BYTES))
            if (lengths < 0).any() or not np.array_equal(inner[outer], levels[0]):
                raise ParseError("its row lengths do not add up to its values", hint=_HINT)
            levels[:1] = outer, inner
        return values.reshape(-1, *shape), levels if self.lengths else []

    def _by_record(self, items: Items, levels: list[Array]) -> Items:
        if not levels:
            return items
        return [self._part(items, levels[1:], *each) for each in pairwise(levels[0].tolist())]

    def _part(self, items: Items, levels: list[Array], start: int, stop: int) -> Array | Ragged:
        if levels:
            bounds = levels[0][start : stop + 1]
            return Ragged(self._part(items, levels[1:], bounds[0], bounds[-1]), bounds - bounds[0])
        part = items[start:stop]
        return gathered(part, self.shape, self.dtype) if isinstance(part, list) else part


class _Plain(_Reader):
    """Numbers or texts, stored as a flat list."""

    def read(self, columns: Columns) -> Items:
        name, shape = self.feature.name, self.lengths + self.shape
        if len(self.lengths) > 1:
            return self._by_record(*self._items(columns, name, self.dtype, self.shape))
        values, bounds = _stored(columns, name, self.dtype)
        if None in shape:
            _check_counts(bounds, shape)
            sizes = [-1 if size is None else size for size in shape]
            return [values[start:stop].reshape(sizes) for start, stop in pairwise(bounds.tolist())]
        if self.feature.optional:
            is_there = np.diff(bounds) > 0
            _check_counts(np.unique(bounds), shape)
            result = filled((columns.row_count, *shape), self._absent(), self.dtype)  # type: ignore[arg-type]
            result[is_there] = values.reshape(is_there.sum(), *shape)
            return result
        _check_counts(bounds, shape)
        return values.reshape(columns.row_count, *shape)

    def _absent(self) -> Any:
        if self.dtype.kind == "f":  # TFDS narrows float64's least value to float32
            return -np.inf if self.dtype == np.float64 else np.finfo(self.dtype).min
        return np.iinfo(self.dtype).min if self.dtype.kind in "iu" else zero_of(self.dtype)


class _Packed(_Reader):
    """Tensors as their raw bytes, perhaps deflated. With several open sizes, a shape is stored."""

    def keys(self) -> list[str]:
        if self.shape.count(None) < 2:
            return super().keys()
        names = map(self._key, ("value", "shape"))
        return [key for name in names for key in stored_keys(name, len(self.lengths))]

    def _key(self, part: str) -> str:
        return f"{self.feature.name}/{part}" if self.shape.count(None) > 1 else self.feature.name

    def read(self, columns: Columns) -> Items:
        values, levels = self._items(columns, self._key("value"), BYTES, ())
        shapes = [[-1 if size is None else size for size in self.shape]] * len(values)
        if self.shape.count(None) > 1:
            stored = self._items(columns, self._key("shape"), _INT64, (len(self.shape),))[0]
            if len(stored) != len(values):
                raise ParseError("its shapes and values do not pair up", hint=_HINT)
            shapes = stored.tolist()
        raw = values.tolist() if self.feature.encoding == "bytes" else [*map(self._inflate, values)]
        if None not in self.shape and set(map(len, raw)) <= {self._size()}:
            items: Items = self._array(b"".join(raw), [len(raw), *self.shape])
        else:
            items = [*map(self._array, raw, shapes)]
        return self._by_record(items, levels)

    def _size(self) -> int:
        """The bytes of a tensor, or the most that one of open size may have."""
        if None in self.shape:
            return _MAX_TENSOR_BYTES
        width = 2 if self.feature.dtype == "bfloat16" else self.dtype.itemsize
        return width * math.prod(size or 0 for size in self.shape)

    def _inflate(self, data: bytes) -> bytes:
        inflater = zlib_ng.decompressobj()
        try:
            raw = inflater.decompress(data, self._size() + 1)
        except zlib_ng.error as error:  # type: ignore[misc]
            raise ParseError(f"its zlib stream is broken ({error})") from None
        if not inflater.eof:
            raise ParseError(f"its zlib stream does not end within {self._size():,} bytes")
        return raw

    def _array(self, raw: bytes, shape: Sequence[Any]) -> Array:
        try:
            if self.feature.dtype == "bfloat16":
                values = from_bfloat16(np.frombuffer(raw, "<u2"))
            else:
                values = np.frombuffer(raw, self.dtype).copy()
            return values.reshape(shape)
        except ValueError:
            wanted = self.feature.dtype + shape_text(self.shape)
            raise ParseError(f"{len(raw):,} bytes do not make {wanted}", hint=_HINT) from None


class _EncodedPictures(_Reader):
    """Pictures left as bytes. A video is one more sequence, of frames."""

    def __init__(self, feature: Feature) -> None:
        super().__init__(feature)
        self.lengths, self.shape, self.dtype = feature.lengths + feature.shape[:-3], (), BYTES

    def read(self, columns: Columns) -> Items:
        values, levels = self._items(columns, self.feature.name, BYTES, ())
        if not levels:
            return list(values)
        # A view would keep the pictures of all the records in memory, for as long as any one.
        return [_own_copy(part) for part in self._by_record(values, levels)]


class _Pictures(_Reader):
    def __init__(self, feature: Feature) -> None:
        super().__init__(feature)
        self.lengths, self.shape = feature.lengths + feature.shape[:-3], feature.shape[-3:]

    def read(self, columns: Columns) -> Items:
        values, levels = self._items(columns, self.feature.name, BYTES, ())
        return self._by_record(list(decoded_pictures(self.feature, values)), levels)


def decoded_pictures(feature: Feature, values: Array) -> Iterator[Array]:
    from tfrtool.images.stored import each_stored  # loads Pillow, which is slow

    return each_stored(values, feature.shape[-1], feature.dtype)


def _own_copy(part: Any) -> Any:
    if isinstance(part, Ragged):
        return Ragged(_own_copy(part.values), part.row_splits)
    return part.copy()


def _as_stored(name: str, columns: Columns) -> list[Any]:
    """A custom feature in each record: its flat list, or a dict of those whose keys it starts."""
    rows: list[dict[str, Array]] = [{} for _ in range(columns.row_count)]
    for key, column in sorted(columns.features.items()):
        for kind in column.stored_kinds if f"{key}/".startswith(f"{name}/") else ():
            values, bounds = column.values(kind), column.row_bounds(len(rows), kind)
            for row in column.rows[column.kinds == kind].tolist():
                rows[row][key[len(name) + 1 :]] = values[bounds[row] : bounds[row + 1]]
    return [row[""] if list(row) == [""] else row for row in rows]


def _stored(columns: Columns, key: str, dtype: DType) -> tuple[Array, Array]:
    """A key's values in this dtype, and the bounds of each record's."""
    column = columns.features.get(key, NO_COLUMN)
    kind = {"O": Kind.BYTES, "f": Kind.FLOAT}.get(dtype.kind, Kind.INT64)
    if others := [each for each in column.stored_kinds if each != kind]:
        reason = f"it is stored as {others[0].name.lower()}, not {kind.name.lower()}"
        raise ParseError(reason, hint=_HINT)
    values = column.values(kind).astype(dtype, copy=False)
    return values, column.row_bounds(columns.row_count, kind)


def _check_counts(bounds: Array, shape: Sizes) -> None:
    """Refuse a record whose values do not fill the shape."""
    if shape.count(None) > 1:
        raise ParseError(f"a flat list cannot have the two open sizes of {shape_text(shape)}")
    counts, size = np.diff(bounds), math.prod(each for each in shape if each is not None)
    if None not in shape:
        is_wrong = counts != size
    else:  # beside a size of 0, no count says what the open size is
        is_wrong = counts % size > 0 if size else np.ones(len(counts), bool)
    if is_wrong.any():
        count = counts[is_wrong][0]
        reason = f"{counted(int(count), 'value')} cannot fill the shape {shape_text(shape)}"
        raise ParseError(reason if count else "it is missing", hint=_HINT)


def gathered(arrays: list[Array], shape: Sizes, dtype: DType) -> Array | Ragged:
    """Arrays of one rank along a new axis. It is ragged as far as the last axis that differs."""
    if not arrays:
        return no_values(shape, dtype)
    shapes = np.array([each.shape for each in arrays], np.int64)
    if not len(differing := np.flatnonzero((shapes != shapes[0]).any(axis=0))):
        return np.stack(arrays)
    ragged = differing[-1] + 1
    rows = [each.reshape(math.prod(each.shape[:ragged]), *each.shape[ragged:]) for each in arrays]
    result: Array | Ragged = np.concatenate(rows)
    for axis in reversed(range(ragged)):
        lengths = np.repeat(shapes[:, axis], shapes[:, :axis].prod(axis=1))
        result = Ragged(result, bounds_of(lengths))
    return result


class FeatureParser:
    """Parses records by their features. `decodes` says whether pictures become pixels."""

    def __init__(self, features: Features, decodes: bool) -> None:
        self.features, self.decodes = features, decodes
        leaves = [leaf for _, leaf in features.leaves()]
        self._readers = {leaf: self._reader(leaf) for leaf in leaves if not leaf.is_custom}
        self.has_custom = len(self._readers) < len(leaves)
        # Whether values can be many times the size of their records.
        self.expands = any(x.encoding == "zlib" or (decodes and x.is_picture) for x in leaves)
        keys = [key for reader in self._readers.values() for key in reader.keys()]  # noqa: SIM118
        self._keys = None if self.has_custom else keys

    def _reader(self, feature: Feature) -> _Reader:
        if feature.is_picture:
            return (_Pictures if self.decodes else _EncodedPictures)(feature)
        return (_Plain if feature.encoding == "none" else _Packed)(feature)

    def layout(self, feature: Feature) -> tuple[Sizes, DType]:
        """The shape and dtype of a record's value. The feature must not be custom."""
        reader = self._readers[feature]
        inner = (None,) * len(reader.lengths[1:])
        return reader.lengths[:1] + inner + reader.shape, reader.dtype

    def batch(self, payloads: Sequence[bytes]) -> dict[str, Any]:
        """The nested features, each with an array or a list that has one entry per record."""
        columns = parse_columns(payloads, self._keys, ())
        if columns.first_row_with(*NOT_EXAMPLES) is not None:
            raise not_an_example(NOWHERE)
        return self.features.map(lambda feature: self._read(feature, columns))

    def _read(self, feature: Feature, columns: Columns) -> Items:
        if feature.is_custom:
            return _as_stored(feature.name, columns)
        try:
            return self._readers[feature].read(columns)
        except DataError as error:
            raise ParseError(error.reason, feature=feature.name, hint=error.hint) from error
