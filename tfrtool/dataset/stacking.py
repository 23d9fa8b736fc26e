"""Stacking elements into batches, with or without padding, and slicing batches into rows."""

from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from tfrtool import kernel
from tfrtool.dataset.specs import TensorSpec, spec_of
from tfrtool.dataset.structure import (
    leaves,
    map_leaves,
    nesting,
    tuple_like,
    unopened_window,
    with_leaves,
)
from tfrtool.errors import DataError, DataLossError, StructureError
from tfrtool.example.arrays import (
    BYTES,
    Array,
    DType,
    dtype_name,
    filled,
    object_array,
    shape_text,
    zero_of,
)
from tfrtool.example.ragged import CutArray, Ragged, VarLenArray


class UnequalShapes(DataError):
    """`row` is the first element of a batch that differs from those before it."""

    row = 0


def _transposed(elements: Sequence[Any]) -> Any:
    """The elements' structure, with a list of all their values at each leaf."""
    first = elements[0]
    types = set(map(type, elements))
    nested = isinstance(first, dict | tuple)
    if nested and len(types) == 1 and len(set(map(len, elements))) == 1:
        if isinstance(first, tuple):
            return tuple_like(first, [_transposed(part) for part in zip(*elements, strict=True)])
        with suppress(KeyError):  # as many keys, and none missing, means the same keys
            # Visiting each dict once is faster than visiting all of them for each key.
            flat = list(chain.from_iterable(map(each.__getitem__, first) for each in elements))
            return {key: _transposed(flat[at :: len(first)]) for at, key in enumerate(first)}
    if nested or (len(types) > 1 and any(issubclass(each, dict | tuple) for each in types)):
        found = " and ".join(list(dict.fromkeys(map(nesting, elements)))[:2])
        raise StructureError(f"the elements of a batch differ in nesting: {found}")
    return list(elements)


def stack(elements: Sequence[Any]) -> Any:
    if set(map(type, elements)) == {bytes}:
        return object_array(elements)
    return map_leaves(_stack_values, _transposed(elements))


def _stack_values(values: list[Any]) -> Array | Ragged:
    types = set(map(type, values))
    if types == {bytes}:
        return object_array(values)
    if len(types) == 1 and isinstance(values[0], np.generic):
        return np.fromiter(values, values[0].dtype, len(values))
    ragged = types <= {VarLenArray, CutArray} or types == {Ragged}
    if ragged and CutArray in types:  # a row that was shorter than the cut still needs a Ragged
        ragged = len(set(map(len, values))) > 1
    first = _dtype_and_shape(values[0], ragged)
    for row, value in enumerate(values):
        if (own := _dtype_and_shape(value, ragged)) != first:
            found = " and ".join(dtype_name(kind) + shape_text(dims) for kind, dims in (first, own))
            hint = "Use padded_batch, or resize first." if first[0] == own[0] else "Cast first."
            error = UnequalShapes(f"cannot batch {found}", hint=hint)
            error.row = row
            raise error
    return Ragged.from_rows(values) if ragged else np.asarray(np.stack(values))


def gather(batches: list["Columns"], which: bytes, rows: "array[int]") -> Any:
    """What `stack` makes of row `rows[i]` of `batches[which[i]]`, for each i, but by columns.

    The batches must have the same layout. `which` holds int64.
    """
    results, raw_rows = [], rows.tobytes()
    result: Any
    by_leaf = zip(*(each.leaves for each in batches), strict=True)
    for layout, columns in zip(batches[0].layouts, by_leaf, strict=True):
        if layout:
            result = np.empty((len(rows), *layout[1]), layout[0])
        if not (layout and kernel.gather(columns, which, raw_rows, result)):
            places = zip(array("q", which), rows, strict=True)
            result = _stack_values([columns[number][row] for number, row in places])
        results.append(result)
    return with_leaves(batches[0].batch, iter(results))


class Columns:
    """A batch's leaves, and for each what must be equal for its rows to be copied as bytes."""

    def __init__(self, batch: Any) -> None:
        self.batch, self.leaves = batch, list(leaves(batch))
        self.layouts = [_layout(leaf) for leaf in self.leaves]
        self._whole_layout = with_leaves(batch, enumerate(self.layouts))

    def is_like(self, other: "Columns") -> bool:
        return self is other or self._whole_layout == other._whole_layout


def _layout(leaf: Any) -> tuple[DType, tuple[int, ...]] | None:
    if type(leaf) is not np.ndarray or not leaf.flags.c_contiguous:
        return None
    is_plain = leaf.dtype.kind in "biufc" or (leaf.dtype == BYTES and leaf.ndim == 1)
    return (leaf.dtype, leaf.shape[1:]) if is_plain else None


def _dtype_and_shape(value: Any, ragged: bool) -> tuple[Any, tuple[int | None, ...]]:
    if isinstance(value, bytes):
        return np.dtype(object), ()
    if not hasattr(value, "dtype"):
        raise unopened_window("batched")
    return value.dtype, (None, *value.shape[1:]) if ragged else value.shape


def pad_and_stack(elements: Sequence[Any], shapes: Any, fills: Any) -> Any:
    return _with_padding(_pad_values, _transposed(elements), shapes, fills)


def padded_specs(specs: Any, shapes: Any, fills: Any) -> Any:
    """The specs of an element after padding. Refuses shapes and fills that do not suit it."""

    def checked(spec: TensorSpec, shape: Any, fill: Any) -> TensorSpec:
        padded = _padded_spec(spec, shape)
        if None in (spec.shape or ()):
            _check_fill(fill, spec.dtype)
        return padded

    return _with_padding(checked, specs, shapes, fills)


def _with_padding(function: Callable[..., Any], structure: Any, shapes: Any, fills: Any) -> Any:
    """Call `function` with each leaf, its padded shape and its fill."""
    if shapes is None:
        shapes = map_leaves(lambda _: None, structure)
    if not isinstance(fills, dict | tuple):  # one value serves every leaf
        fills = map_leaves(lambda _: fills, structure)
    return map_leaves(function, structure, shapes, fills)


def _check_fill(fill: Any, dtype: DType) -> None:
    if fill is None:
        return
    value = np.asarray(fill)
    is_text = value.dtype.kind in "SUO"
    fits = value.ndim == 0 and is_text == (dtype == BYTES)
    if not fits or (dtype.kind in "biu" and value.astype(dtype) != fill):
        raise StructureError(
            f"{dtype_name(dtype)} cannot be padded with {fill!r}",
            hint="Give padding_values one value for each component, nested as the elements are.",
        )


def _padded_spec(spec: TensorSpec, shape: Any) -> TensorSpec:
    if shape is None:
        return spec
    padded = TensorSpec(shape, spec.dtype)
    wanted = padded.shape or ()
    if spec.shape is not None and len(spec.shape) != len(wanted):
        raise StructureError(
            f"cannot pad the shape {shape_text(spec.shape)} to {shape_text(wanted)}"
        )
    return padded


def _pad_values(values: list[Any], shape: Any, fill: Any) -> Array:
    if any(isinstance(value, Ragged) for value in values):
        raise StructureError("padded_batch cannot pad a Ragged", hint="Call to_padded() in a map.")
    spec = spec_of(values[0])
    shapes = [getattr(value, "shape", ()) for value in values]
    dtypes = {_dtype_and_shape(value, False)[0] for value in values}
    if len(set(map(len, shapes))) > 1 or len(dtypes) > 1:
        raise DataError("cannot pad values of different ranks or dtypes into one batch")
    longest = [max(sizes) for sizes in zip(*shapes, strict=True)]
    wanted = (None,) * len(longest) if shape is None else _padded_spec(spec, shape).shape or ()
    sizes = [most if size is None else size for size, most in zip(wanted, longest, strict=True)]
    if any(most > size for most, size in zip(longest, sizes, strict=True)):
        raise DataLossError(
            f"an element of shape {shape_text(longest)} is larger than {shape_text(sizes)}",
            hint="Cut it first, or pad to None: the longest in each batch.",
        )
    if fill is not None and set(shapes) == {tuple(sizes)}:
        fill = None  # nothing is padded, so a fill that is meant for other leaves does no harm
    _check_fill(fill, spec.dtype)
    batch = filled([len(values), *sizes], zero_of(spec.dtype) if fill is None else fill, spec.dtype)
    for row, value in enumerate(values):
        corner: Any = (row, *map(slice, shapes[row]))
        batch[corner] = value
    return batch


def first_axis(element: Any, purpose: str) -> int:
    """The length of the first axis, which all leaves must share. `purpose` is for messages."""
    shapes: list[Any] = [getattr(leaf, "shape", ()) for leaf in leaves(element)]
    if not shapes or () in shapes:
        raise StructureError(f"{purpose} needs arrays with at least one axis, not scalars")
    lengths = list(dict.fromkeys(shape[0] for shape in shapes))
    if len(lengths) > 1:
        raise StructureError(
            f"{purpose} needs equal first dimensions, and got {lengths[0]} and {lengths[1]}"
        )
    return int(lengths[0])


def row_of(element: Any, row: int | slice) -> Any:
    """`element[row]` for each of its arrays."""
    if isinstance(element, dict):
        return {
            key: part[row] if type(part) is np.ndarray else row_of(part, row)
            for key, part in element.items()
        }
    if isinstance(element, tuple):
        return tuple_like(element, [row_of(part, row) for part in element])
    return element[row]


def rows_of(element: Any, start: int, stop: int) -> list[Any]:
    """The slices of an element along its first axis."""
    if not isinstance(element, dict | tuple):
        return list(element[start:stop])
    parts = element.values() if isinstance(element, dict) else element
    columns = [rows_of(part, start, stop) for part in parts]
    rows = zip(*columns, strict=True) if columns else [()] * (stop - start)
    if isinstance(element, dict):
        return [dict(zip(element, row, strict=True)) for row in rows]
    return [tuple_like(element, list(row)) for row in rows]
