"""A table's values to stored columns: where every format's numbers meet the schema."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfrtool import kernel
from tfrtool.errors import NOWHERE, Locate, SchemaError
from tfrtool.example.arrays import Array, DType, as_dtype, bounds_of, object_array, shape_text
from tfrtool.example.encoding import output_column
from tfrtool.example.narrowing import FLOAT32, FloatOverflow, first_rounded, narrowed
from tfrtool.kernel.types import Kind, OutputColumn
from tfrtool.schema.field import Field
from tfrtool.sources.tables.table import BadCell, Notices, spot
from tfrtool.text import counted, listed, shown, suggestion

ABSENT = -1

_MISSING = (
    "where there is no value in {}, the record lacks the feature. A default in --schema fills it."
)
_FLATTENED = "the nested lists of {} are stored flat, so read them back with their shape."
_ROUNDED = (
    "values in {} are rounded to float32, the only float that an Example has. "
    "--schema NAME:raw-float64 keeps every digit."
)
_CHANGED = "float32 cannot hold a value in {}. --schema NAME:raw-float64 keeps every digit."
_SCALED = "the schema's scale and offset apply to reading, so values in {} are stored as given."
_FLOAT32_EXACT = 2**24  # float32 holds every whole number up to here
_FLOAT64_EXACT = 2**53


class Cells(NamedTuple):
    """One column of a block."""

    lengths: Array  # values per row; ABSENT where the row lacks the feature
    values: Array | list[bytes]  # all rows' values, end to end

    def row_of(self, index: int) -> int:
        return row_of(self.lengths, index)


def row_of(lengths: Array, index: int) -> int:
    """The row that holds value number `index`."""
    return int(np.searchsorted(np.cumsum(np.maximum(lengths, 0)), index, "right"))


def number_array(numbers: list[Any], types: set[type] | None = None) -> Array:
    """The numbers as an int64 or float64 array, or as objects if that would change one."""
    types = types or set(map(type, numbers))
    try:
        values = np.array(numbers, np.float64 if float in types else np.int64)
    except OverflowError:
        return object_array(numbers)
    is_inexact = {int, float} <= types and (np.abs(values) >= _FLOAT64_EXACT).any()
    return object_array(numbers) if is_inexact else values


def pin_hint(name: str, lengths: Array, **choices: str) -> str:
    """A hint such as: Pass --schema 'a:float' to round it, or 'a:bytes' to keep it as text."""
    shape = "[]" if ((lengths != 1) & (lengths != ABSENT)).any() else ""
    options = (f"'{name}:{kind.replace('_', '-')}{shape}' to {to}" for kind, to in choices.items())
    return f"Pass --schema {', or '.join(options)}."


class ColumnStore:
    """Makes a table's stored columns. `pins` are the fields that the user's schema gives.

    With `is_text`, a whole number that float32 would change is an error, and not a warning.
    If the table is one of several, `shared` has the kinds that were settled over them all.
    """

    def __init__(
        self,
        pins: Mapping[str, Field],
        notices: Notices,
        *,
        is_text: bool,
        shared: Mapping[str, Kind] | None = None,
    ) -> None:
        self.pins, self.notices, self._is_text, self._shared = pins, notices, is_text, shared
        self.units: dict[str, str] = {}  # of the columns whose times are stored as counts

    def kind(self, name: str, inferred: Kind) -> Kind:
        if name in self.pins:
            return self.pins[name].kind
        return self._shared.get(name, inferred) if self._shared else inferred

    def wants_text(self, name: str) -> bool:
        return name in self.pins and self.pins[name].kind == Kind.BYTES and not self.packs(name)

    def wants_floats(self, name: str) -> bool:
        dtype = self.pins[name].decoded_dtype if name in self.pins else None
        return dtype is not None and dtype.kind in "fc"

    def packs(self, name: str) -> bool:
        """Whether the schema packs each row's numbers into one bytes value."""
        return name in self.pins and self.pins[name].is_packed

    def check_names(self, names: Iterable[str], *, is_complete: bool = True) -> None:
        """Refuse a schema that names a column which is not there."""
        if self._shared is not None:  # another table may have the column
            return
        known = list(names)
        for name, pin in self.pins.items():
            if pin.factors != (None, None):
                self.notices.add(_SCALED, name)
            if name in known:
                continue
            if is_complete and (not pin.may_be_missing or suggestion(name, known, 0.8)):
                raise SchemaError(
                    f"the schema names {name!r}, which is not a column",
                    hint=f"{suggestion(name, known)}The columns are {listed(map(repr, known))}.",
                )
            self.notices.add("the schema names {}, which no row so far has.", name)

    def column(self, name: str, cells: Cells, kind: Kind, locate: Locate) -> OutputColumn:
        """Convert the cells to `kind`. Raises BadCell if a value or a length does not fit."""
        pin = self.pins.get(name)
        if pin and pin.is_packed:
            cells = _packed(name, cells, pin)
        elif kind == Kind.BYTES:
            cells = Cells(cells.lengths, _as_text(name, cells, pin))
        elif isinstance(cells.values, list) and cells.values:
            reason = f"{shown(cells.values[0])} is text, but the schema says {kind.label}"
            raise BadCell(cells.row_of(0), reason, pin_hint(name, cells.lengths, bytes="keep it"))
        elif kind == Kind.INT64:
            cells = Cells(cells.lengths, _integers(name, cells, np.dtype(np.int64)))
        else:
            cells = Cells(cells.lengths, self._floats(name, cells, locate))
        lengths, values = _fit_to_field(name, cells, pin) if pin else cells
        stored = values if isinstance(values, list) else values.tobytes()
        return output_column(name.encode(), kind, lengths, stored)

    def defaults(self, present: Iterable[str], row_count: int) -> list[OutputColumn]:
        """The columns that a block lacks altogether, and that the schema fills."""
        absent = self.pins.keys() - present
        empty = Cells(np.full(row_count, ABSENT), [])
        return [
            self.column(name, empty, pin.kind, lambda _: NOWHERE)
            for name, pin in self.pins.items()
            if name in absent and pin.default is not None
        ]

    def note_flattened(self, name: str) -> None:
        if name not in self.pins:
            self.notices.add(_FLATTENED, name)

    def note_missing(self, name: str, lengths: Array, locate: Locate) -> None:
        is_filled = name in self.pins and self.pins[name].default is not None
        if not is_filled and not self.notices.has(_MISSING, name) and (lengths == ABSENT).any():
            self.notices.add(_MISSING, name, f"first at {spot(locate(int(lengths.argmin())))}")

    def _floats(self, name: str, cells: Cells, locate: Locate) -> Array:
        values = np.asarray(cells.values)
        narrow = _narrowed(name, cells, FLOAT32)
        if name in self.pins or np.can_cast(values.dtype, np.float32):
            return narrow
        wide = values.astype(np.float64, copy=False)
        size = np.abs(wide)
        # Worse than ordinary rounding: a long whole number changes, or a tiny one becomes 0.
        at_risk = (size > _FLOAT32_EXACT) & (size < 2.0**64) & (wide == np.rint(wide))
        at_risk |= (narrow == 0) & (wide != 0)
        if at_risk.any() and (index := first_rounded(wide, at_risk)) is not None:
            value = int(values[index]) if size[index] > 1 else float(wide[index])
            change = f"{value} would become {float(narrow[index]):.0f}"
            if self._is_text and size[index] > 1:
                hint = pin_hint(name, cells.lengths, float="round it", raw_float64="keep it")
                raise BadCell(cells.row_of(index), f"as a float32, {change}", hint)
            where = spot(locate(cells.row_of(index)))
            self.notices.add(_CHANGED, name, f"{where}: {change.replace('would become', 'is now')}")
        elif not self.notices.has(_ROUNDED, name) and first_rounded(wide) is not None:
            self.notices.add(_ROUNDED, name)
        return narrow


def _narrowed(name: str, cells: Cells, dtype: DType) -> Array:
    values = np.asarray(cells.values)
    if values.dtype == object:
        values = values.astype(np.float64)
    try:
        return narrowed(values, dtype)
    except FloatOverflow as error:
        reason = f"{values[error.index]} is too large for {dtype.name}"
        hint = pin_hint(name, cells.lengths, raw_float64="keep it", bytes="store it as text")
        raise BadCell(cells.row_of(error.index), reason, hint) from None


def _integers(name: str, cells: Cells, dtype: DType) -> Array:
    values = np.asarray(cells.values)
    if np.can_cast(values.dtype, dtype) or not values.size:
        return values.astype(dtype, copy=False)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    checks = []
    if values.dtype.kind == "f":
        values = values.astype(np.float64, copy=False)
        checks.append((values != np.rint(values), "is not a whole number"))
        checks.append((np.abs(values) > _FLOAT64_EXACT, "is a float too long to be exact"))
    elif values.dtype == object:
        inexact = [type(v) is float and (v % 1 != 0 or abs(v) > _FLOAT64_EXACT) for v in values]
        checks.append((np.array(inexact), "is not an exact whole number"))
    checks.append(((values < low) | (values > high), f"does not fit {dtype.name}"))
    for bad, problem in checks:
        if bad.any():
            index = int(bad.argmax())
            hint = pin_hint(name, cells.lengths, float="store floats", bytes="store text")
            raise BadCell(cells.row_of(index), f"{values[index]} {problem}", hint)
    return values.astype(dtype)


def _as_text(name: str, cells: Cells, pin: Field | None) -> list[bytes]:
    if isinstance(cells.values, list):
        return cells.values
    if pin and pin.decode and len(cells.values):
        reason = f"it holds numbers, but the schema says that it is an encoded {pin.decode}"
        hint = pin_hint(name, cells.lengths, raw_uint8="pack them into bytes")
        raise BadCell(cells.row_of(0), reason, hint)
    return [text.encode() for text in cells.values.astype(str).tolist()]


def _packed(name: str, cells: Cells, pin: Field) -> Cells:
    """Each row's numbers as one bytes value. Bytes are taken as packed already."""
    dtype = as_dtype(pin.dtype)
    step = pin.step_size * dtype.itemsize
    is_fixed = all(isinstance(size, int) for size in pin.shape or ())
    if not isinstance(cells.values, list):
        if dtype.kind == "c" and cells.values.dtype.kind != "c":  # as pairs of floats
            dtype = np.finfo(dtype).dtype
        convert = _narrowed if dtype.kind in "fc" else _integers
        data = convert(name, cells, dtype).tobytes()
        sizes = np.maximum(cells.lengths, 0) * dtype.itemsize
        counts = np.where(cells.lengths == ABSENT, ABSENT, 1)
        if pin.repeated and is_fixed and not (sizes % step).any():
            counts = np.where(counts == 1, sizes // step, ABSENT)
            sizes = np.full(len(data) // step, step)
        else:
            sizes = sizes[counts == 1]
        cells = Cells(counts, kernel.split(data, bounds_of(sizes)))
    sizes = np.fromiter(map(len, cells.values), np.int64, len(cells.values))
    if (bad := sizes != step if is_fixed else sizes % step != 0).any():
        index = int(bad.argmax())
        raise BadCell(
            cells.row_of(index),
            f"it packs into {counted(int(sizes[index]), 'byte')}, but {pin.dtype}"
            f"{shape_text(pin.shape or ())} takes {'' if is_fixed else 'a multiple of '}{step:,}",
            f"Check the shape, or use '{name}:raw-{pin.dtype}[]' for any length.",
        )
    return cells


def _fit_to_field(name: str, cells: Cells, pin: Field) -> Cells:
    """Check the lengths against the schema's shape, and fill in its default."""
    lengths, values = cells
    if (bad := pin.wrong_lengths(lengths) & (lengths != ABSENT)).any():
        row = int(bad.argmax())
        wanted = shape_text(pin.shape) if pin.shape and not pin.decode else "one"
        reason = f"it has {counted(int(lengths[row]), 'value')}, but the schema says {wanted}"
        raise BadCell(row, reason, f"For any length, use '{name}:{pin.type}[]'.")
    if pin.default_values is None or (lengths != ABSENT).all():
        return cells
    filled = np.tile(pin.default_values, (len(lengths), 1))
    given: Any = object_array(values) if isinstance(values, list) else values
    filled[lengths != ABSENT] = given.reshape(-1, filled.shape[1])
    flat = filled.ravel()
    return Cells(np.full(len(lengths), pin.count), flat.tolist() if flat.dtype == object else flat)
