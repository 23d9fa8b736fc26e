""".npy and .npz to Examples: one record per index of the first axis."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from tfrtool.errors import DataError, Place
from tfrtool.example.arrays import Array, object_array, shape_text
from tfrtool.example.ragged import Ragged
from tfrtool.sources.tables.array_files import Member, Members, Rows, open_arrays
from tfrtool.sources.tables.column_store import Cells
from tfrtool.sources.tables.json_cells import AS_STEPS
from tfrtool.sources.tables.table import Notices, Table, TableSchema
from tfrtool.sources.tables.typed_encoder import TypedEncoder, uneven_row

_FLAT = "each row of {} is stored flat, so read it back with its shape."
_BULKY = "values in {} are stored as int64. --schema 'NAME:raw-uint8[]' packs them smaller."
_BULKY_ROW = 256


def open_numpy(path: str, schema: TableSchema, format: str) -> Table:
    with open_arrays(path, partial(_join_parts, path)) as arrays:
        length, empty = arrays.length, arrays.read(0, 0)
    encoder = TypedEncoder(path, schema, empty, Notices(path))
    kinds = encoder.kinds(_columns(0, empty, encoder))

    def batches() -> Iterator[list[bytes]]:
        with open_arrays(path, partial(_join_parts, path)) as arrays:
            for numbers, rows in arrays.batches():
                steps = {name: rows[key].tolist() for key, name in encoder.list_names.items()}
                yield encoder.encode(numbers, _columns(numbers.start, rows, encoder), steps)

    return Table(path, format, kinds, length, batches, encoder.list_kinds)


def _columns(first: int, rows: Rows, encoder: TypedEncoder) -> Iterator[tuple[str, Cells]]:
    path, store = encoder.path, encoder.store
    for name, values in rows.items():
        if name in encoder.list_names:
            continue
        if name not in store.pins:
            if len(values.shape) > 2:
                store.notices.add(_FLAT, name, shape_text(values.shape[1:]))
            row_size = math.prod(size or 1 for size in values.shape[1:])
            if values.dtype == np.uint8 and row_size >= _BULKY_ROW:
                store.notices.add(_BULKY, name)
        if values.dtype.kind == "c" and not store.packs(name):
            hint = f"Pass --schema '{name}:raw-{values.dtype.name}[]' to pack them into bytes."
            raise DataError("it holds complex numbers", Place(path), feature=name, hint=hint)
        bounds = np.arange(len(values) + 1)
        while isinstance(values, Ragged):
            is_inner = values is not rows[name]
            if is_inner and (row := uneven_row(bounds, values.row_lengths())) is not None:
                reason = "its inner lists differ in length"
                raise DataError(reason, Place(path, first + row), feature=name, hint=AS_STEPS)
            bounds, values = values.row_splits[bounds], values.values
        lengths = np.diff(bounds) * math.prod(values.shape[1:])
        flat = values.ravel()
        yield name, Cells(lengths, flat.tolist() if flat.dtype == object else flat)


def _join_parts(path: str, parts: Members) -> Members:
    """Join the parts in which `parse` saves uneven rows, if that gives arrays of one length."""
    members = dict(parts)
    for key in sorted(filter(None, parts), key=lambda key: -key.count("/")):  # inner parts first
        name, _, part = key.rpartition("/")
        content = f"{name}/{'bytes' if part == 'byte_splits' else 'values'}"
        if part in ("row_splits", "byte_splits", "shapes") and content in members:
            members[name] = _uneven_rows(path, members.pop(key), members.pop(content), part)
    return members if len({member.length for member in members.values()}) == 1 else parts


def _uneven_rows(path: str, index: Member, flat: Member, part: str) -> Member:
    """Join flat values with the array that divides them into rows. It reads forwards only."""
    length = index.length if part == "shapes" else index.length - 1
    used = 0  # how many values the rows so far hold

    def read(start: int, stop: int) -> Array | Ragged:
        nonlocal used
        if part == "shapes":
            ends = used + np.cumsum(np.asarray(index.read(start, stop)).prod(axis=-1))
        else:
            ends = np.asarray(index.read(start + 1, stop + 1))
        splits = np.append(used, ends)
        is_sound = ends.ndim == 1 and ends.dtype.kind == "i" and (np.diff(splits) >= 0).all()
        is_last = start < stop == length
        if not is_sound or splits[-1] > flat.length or (is_last and splits[-1] < flat.length):
            raise DataError(f"its {part} do not match its values", Place(path))
        values = flat.read(used, int(splits[-1]))
        if isinstance(values, np.ndarray) and values.dtype.kind == "S":
            values = values.astype(object)
        rows, used = Ragged(values, splits - used), int(splits[-1])
        return object_array([row.tobytes() for row in rows]) if part == "byte_splits" else rows

    return Member(length, flat.length * flat.row_size // max(length, 1) + 8, read)
