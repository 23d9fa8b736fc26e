"""`--where`, evaluated on a batch of columns.

A test holds for a record when it holds for any of the feature's values, so never where the feature
is missing. `!=` and `not in` are the exact opposites of `==` and `in`.
"""

import math
import operator
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from tfrtool.errors import NOWHERE, Locate, ParseError, Place
from tfrtool.example.arrays import BYTES, Array, bounds_of, object_array
from tfrtool.example.columns import NO_COLUMN, Column, Columns
from tfrtool.example.ragged import Ragged, flat_values
from tfrtool.kernel.types import Kind
from tfrtool.parsing.parser import place_in_batch
from tfrtool.selection import where_syntax
from tfrtool.selection.where_syntax import Among, Compare, Constant, Name, Node, Operand
from tfrtool.text import shorten

# Returns all the values that a name stands for, and how many each record has.
_LookUp: TypeAlias = Callable[[Name], tuple[Array, Array]]

_OPERATORS = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Condition:
    """A parsed condition."""

    def __init__(self, text: str) -> None:
        self._text, self._tree = text, where_syntax.ConditionParser(text).parse()

    def __str__(self) -> str:
        """What a saved state holds of it."""
        return self._text

    @property
    def names(self) -> list[str]:
        """The features that it reads."""
        return list(dict.fromkeys(where_syntax.names_in(self._tree)))

    def translate(self, translate: where_syntax.Translate) -> None:
        """Replace the operands of each test, such as an enum's names by their numbers."""
        self._tree = where_syntax.translated(self._tree, translate)

    def matches(self, columns: Columns, locate: Locate = place_in_batch) -> Array:
        """Return one bool per record. A misspelled name matches nothing; see NameWatcher."""
        look_up = partial(_from_columns, columns, locate)
        return _Evaluation(look_up, columns.row_count, locate).run(self._tree)

    def matches_arrays(
        self, arrays: Mapping[str, Array | Ragged], row_count: int, locate: Locate
    ) -> Array:
        """The same for arrays, which are compared in their own precision."""
        return _Evaluation(partial(_from_arrays, arrays), row_count, locate).run(self._tree)


class _Values(NamedTuple):
    """An operand's values. Each row has `counts[row]` of them, starting at `starts[row]`."""

    operand: Operand
    values: Array
    starts: Array
    counts: Array

    def of_row(self, row: int | np.integer) -> Array:
        return self.values[self.starts[row] : self.starts[row] + self.counts[row]]


class _Evaluation:
    def __init__(self, look_up: _LookUp, row_count: int, locate: Locate) -> None:
        self._look_up, self._row_count, self._locate = look_up, row_count, locate

    def run(self, tree: Node) -> Array:
        return self._matching(tree, np.ones(self._row_count, bool))

    def _matching(self, node: Node, asked: Array) -> Array:
        """Test only the `asked` rows, so that the left of an `and` can guard its right."""
        if isinstance(node, Compare):
            return self._compare(node, asked)
        if isinstance(node, Among):
            return self._among(node, asked)
        undecided = asked
        for part in node.parts:
            matched = self._matching(part, undecided)
            undecided = matched if node.word == "and" else undecided & ~matched
        result: Array = asked & ~undecided if node.word == "or" else undecided
        return result

    def _compare(self, node: Compare, asked: Array) -> Array:
        sides = [self._values(operand) for operand in node.operands]
        rows, aligned = self._align(sides, asked)
        holds = np.ones(len(rows), bool)
        if len(rows):
            for sign, (left, right) in zip(node.operators, pairwise(aligned), strict=True):
                self._check_kinds(left, right, rows[0])
                holds &= _OPERATORS[sign](_as_stored(left, right), _as_stored(right, left))
        return self._mask(rows[holds])

    def _among(self, node: Among, asked: Array) -> Array:
        if isinstance(node.choices, Name):
            if not isinstance(node.item, Name):
                return self._compare(Compare([node.item, node.choices], ["=="]), asked)
            return self._overlap(self._values(node.item), self._values(node.choices), asked)
        rows, (item,) = self._align([self._values(node.item)], asked)
        if not len(rows):
            return self._mask(rows)
        wanted = set()
        for choice in node.choices:
            constant = item._replace(operand=choice, values=_constant_array(choice))
            self._check_kinds(item, constant, rows[0])
            wanted.add(_as_stored(constant, item).item())
        holds = np.fromiter(map(wanted.__contains__, item.values.tolist()), bool, len(rows))
        return self._mask(rows[holds])

    def _overlap(self, item: _Values, choices: _Values, asked: Array) -> Array:
        rows = np.flatnonzero(asked & (item.counts > 0) & (choices.counts > 0))
        if len(rows):
            self._check_kinds(item, choices, rows[0])
        holds = [not set(item.of_row(row)).isdisjoint(choices.of_row(row)) for row in rows]
        return self._mask(rows[np.array(holds, bool)])

    def _align(self, sides: list[_Values], asked: Array) -> tuple[Array, list[_Values]]:
        """Pair the sides' values by position, repeating a single value to match a list."""
        counts = np.stack([side.counts for side in sides])
        widths = counts.max(axis=0) * (asked & counts.all(axis=0))
        unequal = (widths > 0) & ((counts != 1) & (counts != widths)).any(axis=0)
        if unequal.any():
            row = int(unequal.argmax())
            lengths = " and ".join(f"{_operand_text(s.operand)} has {s.counts[row]}" for s in sides)
            raise ParseError(
                f"--where compares lists of different lengths: {lengths}",
                self._locate(row),
                hint="Test len() first.",
            )
        rows = np.repeat(np.arange(self._row_count), widths)
        positions = np.arange(len(rows)) - bounds_of(widths)[rows]
        return rows, [
            side._replace(values=side.values[side.starts[rows] + positions % side.counts[rows]])
            for side in sides
        ]

    def _values(self, operand: Operand) -> _Values:
        ones = np.ones(self._row_count, np.int64)
        if not isinstance(operand, Name):
            return _Values(operand, _constant_array(operand), ones - 1, ones)
        values, counts = self._look_up(operand)
        return _Values(operand, values, bounds_of(counts)[:-1], counts)

    def _mask(self, rows: Array) -> Array:
        mask = np.zeros(self._row_count, bool)
        mask[rows] = True
        return mask

    def _check_kinds(self, left: _Values, right: _Values, row: int) -> None:
        if (left.values.dtype == BYTES) != (right.values.dtype == BYTES):
            text, number = (left, right) if left.values.dtype == BYTES else (right, left)
            raise ParseError(
                f"--where compares text ({_operand_text(text.operand)}) "
                f"with a number ({_operand_text(number.operand)})",
                self._locate(int(row)),
                hint="Put quotes round text, and none round numbers.",
            )


def _from_columns(columns: Columns, locate: Locate, operand: Name) -> tuple[Array, Array]:
    name, row_count = operand.name, columns.row_count
    column = columns.features.get(name, columns.feature_lists.get(name, NO_COLUMN))
    counts = _sum_by_row(column.rows, column.lengths, row_count)
    if not operand.function:
        return _stored_values(name, column, locate), counts
    if operand.function == "len":
        counts[column.list_rows] = column.step_counts
    elif len(numbers := column.rows[column.kinds > Kind.BYTES]):
        raise _has_no_size(name, locate(int(numbers[0])))
    else:
        counts = _sum_by_row(column.value_rows(Kind.BYTES), column.string_sizes(), row_count)
    return counts, np.ones_like(counts)


def _stored_values(name: str, column: Column, locate: Locate) -> Array:
    kinds = column.stored_kinds
    if len(kinds) < 2:
        return column.values(kinds[0] if kinds else Kind.INT64)
    value_kinds = np.repeat(column.kinds, column.lengths)
    is_text = value_kinds == Kind.BYTES
    if is_text.any() and not is_text.all():
        rows = np.repeat(column.rows, column.lengths)
        raise ParseError(
            "--where cannot compare it, as it holds both text and numbers",
            locate(int(rows[(is_text != is_text[0]).argmax()])),
            feature=name,
            hint="`tfrtool validate` shows where.",
        )
    values = np.empty(len(value_kinds), BYTES if is_text.any() else np.float32)
    for kind in kinds:
        values[value_kinds == kind] = column.values(kind)
    return values


def _from_arrays(arrays: Mapping[str, Array | Ragged], operand: Name) -> tuple[Array, Array]:
    column = arrays[operand.name]
    if isinstance(column, Ragged):
        values, counts = flat_values(column), column.row_lengths()
    else:
        values, counts = column.ravel(), np.full(len(column), math.prod(column.shape[1:]))
    if operand.function == "size":
        if values.dtype != BYTES:
            raise _has_no_size(operand.name, NOWHERE)
        rows = np.repeat(np.arange(len(counts)), counts)
        counts = _sum_by_row(rows, np.fromiter(map(len, values), np.int64), len(counts))
    return (counts, np.ones_like(counts)) if operand.function else (values, counts)


def _sum_by_row(rows: Array, amounts: Array, row_count: int) -> Array:
    return np.bincount(rows, amounts, row_count).astype(np.int64)


def _has_no_size(name: str, place: Place) -> ParseError:
    hint = "len() counts values."
    return ParseError("size() needs bytes, not numbers", place, feature=name, hint=hint)


def _constant_array(constant: Constant) -> Array:
    return object_array([constant]) if isinstance(constant, bytes) else np.array([constant])


def _as_stored(side: _Values, other: _Values) -> Array:
    """Round a constant as the feature beside it was rounded, so that `score == 0.1` can hold."""
    if isinstance(side.operand, Name) or other.values.dtype.kind != "f":
        return side.values
    with np.errstate(over="ignore"):
        return side.values.astype(other.values.dtype)


def _operand_text(operand: Operand) -> str:
    if isinstance(operand, Name):
        return f"{operand.function}({operand.name})" if operand.function else operand.name
    shown = operand.decode(errors="replace") if isinstance(operand, bytes) else operand
    return shorten(repr(shown), 40)
