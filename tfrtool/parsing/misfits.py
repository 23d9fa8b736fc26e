"""Finding *misfits*: rows whose stored feature is not what the schema's field asks for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfrtool.example.arrays import Array, shape_text
from tfrtool.example.columns import Column
from tfrtool.kernel.types import Kind
from tfrtool.schema.field import Field
from tfrtool.text import counted


class Misfit(NamedTuple):
    row: int
    problem: str  # missing, extra, kind, shape, decode or range
    reason: str
    hint: str = ""


class MisfitError(Exception):
    """Stops the parsing of one field. The parser turns it into a ParseError with a place."""

    def __init__(self, misfit: Misfit) -> None:
        self.misfit = misfit

    def at(self, row: int) -> "MisfitError":
        """The same fault, for a caller that counts rows in another way."""
        return MisfitError(self.misfit._replace(row=row))


def find_misfits(field: Field, column: Column, row_count: int) -> Iterator[Misfit]:
    """Every row whose presence, kind or length does not fit, in order."""
    kinds = np.zeros(row_count, np.int32)
    lengths = np.zeros(row_count, np.int32)
    kinds[column.rows], lengths[column.rows] = column.kinds, column.lengths
    return _misfits(field, kinds, lengths)


def find_step_misfits(field: Field, column: Column) -> Iterator[Misfit]:
    """Like `find_misfits`, for a feature list. Each misfit's `row` is the index of a cell."""
    return _misfits(field, column.kinds, column.lengths)


def _misfits(field: Field, kinds: Array, lengths: Array) -> Iterator[Misfit]:
    bad_length = field.wrong_lengths(lengths)
    bad = np.where(kinds == Kind.NONE, not field.may_be_missing, (kinds != field.kind) | bad_length)
    for row in np.flatnonzero(bad).tolist():
        kind = Kind(kinds[row])
        if kind == Kind.NONE:
            hint = "If it is optional, give it a default or allow any length."
            yield Misfit(row, "missing", "missing, and it has no default", hint)
        elif kind != field.kind:
            reason = f"stored as {kind.label}, but asked for as {field.type}"
            yield Misfit(row, "kind", reason, f"Use the type {kind.label}.")
        else:
            yield _wrong_length(field, row, int(lengths[row]))


def _wrong_length(field: Field, row: int, length: int) -> Misfit:
    found = f"has {counted(length, 'value')}"
    if field.decode:
        hint = 'To decode any number of values, add "repeated": true in a schema file.'
        return Misfit(row, "shape", f"{found}, but decoding needs exactly 1", hint)
    shape = f"the shape {shape_text(field.shape)}" if field.shape else "a scalar"
    if field.count is None:
        return Misfit(row, "shape", f"{found}, but {shape} needs a multiple of {field.step_size}")
    hint = f"If the length varies, allow any: {field.type}[] inline, or the shape [null]."
    return Misfit(row, "shape", f"{found}, but {shape} needs {field.count:,}", hint)
