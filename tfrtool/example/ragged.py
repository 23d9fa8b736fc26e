"""Batches whose rows differ in length."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tfrtool.errors import UsageError
from tfrtool.example.arrays import Array, DType, bounds_of, dtype_name, filled, shape_text, zero_of


class VarLenArray(np.ndarray[Any, Any]):
    """One record's variable-length values: an array that `batch` gathers into a Ragged."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array.ndim == 0:
            return array[()]
        # NumPy does not say which axis it reduced, so a new length is the sign of `sum(axis=0)`.
        elementwise = context is not None and context[0].signature is None
        return array.view(type(self) if elementwise or len(array) == len(self) else CutArray)

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        if not isinstance(part, VarLenArray):
            return part
        first = index[0] if isinstance(index, tuple) and index else index
        if first is Ellipsis and isinstance(index, tuple):
            indexes_every_axis = sum(each is not None for each in index[1:]) == self.ndim
            first = index[1] if indexes_every_axis else first
        if isinstance(first, int | np.integer):
            return np.asarray(part)
        return part.view(CutArray) if _limits_length(first) else part

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def take(self, indices: Any, axis: Any = None, *rest: Any, **options: Any) -> Any:
        part = super().take(indices, axis, *rest, **options)
        is_cut = isinstance(part, VarLenArray) and not axis and _limits_length(indices)
        return part.view(CutArray) if is_cut else part

    def reshape(self, *shape: Any, **options: Any) -> Any:
        """Return a plain array: the caller has fixed its shape, so `batch` should stack it."""
        return np.asarray(self).reshape(*shape, **options)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class CutArray(VarLenArray):
    """Values whose number a function chose, as `[:2]` does. `batch` stacks them if it can."""


def _limits_length(index: Any) -> bool:
    """Whether an index of the first axis picks the same number of rows from any long array."""
    if isinstance(index, slice):
        forward = (index.step or 1) > 0
        starts_at_front = forward if index.start is None else index.start >= 0
        stops_at_front = not forward if index.stop is None else index.stop >= 0
        return bool(starts_at_front == stops_at_front)
    if index is Ellipsis or type(index) is VarLenArray:
        return False
    return bool(np.asarray(index).dtype != bool)


class Ragged:
    """Rows of different lengths: row `i` is `values[row_splits[i]:row_splits[i + 1]]`."""

    __slots__ = ("row_splits", "values")

    def __init__(self, values: "Array | Ragged", row_splits: Array) -> None:
        self.values = values
        self.row_splits = row_splits

    @classmethod
    def from_rows(cls, rows: Sequence[Any]) -> "Ragged":
        """Gather one or more arrays, or Raggeds, as rows."""
        return cls(_concatenate(rows), bounds_of([len(row) for row in rows]))

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def shape(self) -> tuple[int | None, ...]:
        """None stands for an axis whose length varies."""
        return (len(self), None, *self.values.shape[1:])

    def row_lengths(self) -> Array:
        return np.diff(self.row_splits)

    def to_padded(self, fill: Any = None, length: int | None = None) -> Array:
        """A dense array. Rows are filled up to `length`, or the longest, with 0 or `b""`."""
        values = self.values.to_padded(fill) if isinstance(self.values, Ragged) else self.values
        lengths = self.row_lengths()
        longest = int(lengths.max(initial=0))
        if length is not None and length < longest:
            raise UsageError(f"a row has {longest} values, and cannot be padded to {length}")
        width = longest if length is None else length
        shape = (len(self), width, *values.shape[1:])
        padded = filled(shape, zero_of(values.dtype) if fill is None else fill, values.dtype)
        padded[np.arange(width) < lengths[:, None]] = values
        return padded

    def tolist(self) -> list[Any]:
        values = self.values.tolist()
        return [values[start:end] for start, end in pairwise(self.row_splits.tolist())]

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    def __getitem__(self, index: int | slice) -> Any:
        rows = range(len(self))[index]
        if isinstance(rows, int):
            row = self.values[self.row_splits[rows] : self.row_splits[rows + 1]]
            return row if isinstance(row, Ragged) else row.view(VarLenArray)
        if not rows:
            return Ragged(self.values[:0], bounds_of([]))
        if rows.step != 1:
            return Ragged.from_rows([self[row] for row in rows])
        splits = self.row_splits[rows.start : rows.stop + 1]
        return Ragged(self.values[splits[0] : splits[-1]], splits - splits[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        type_text = dtype_name(self.dtype) + shape_text(self.shape)
        return f"<Ragged {type_text}, {len(self.values)} values>"


def _concatenate(parts: Sequence[Any]) -> "Array | Ragged":
    if not isinstance(parts[0], Ragged):
        return np.asarray(np.concatenate(parts))
    lengths = np.concatenate([part.row_lengths() for part in parts])
    return Ragged(_concatenate([part.values for part in parts]), bounds_of(lengths))


def flat_values(column: Array | Ragged) -> Array:
    """All the values of a column, whatever its nesting."""
    while isinstance(column, Ragged):
        column = column.values
    return column.ravel()
