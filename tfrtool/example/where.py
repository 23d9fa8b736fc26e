"""`--where`, evaluated on a batch of columns.

A test holds for a record when it holds for any of the feature's values, so never where the feature
is missing. `!=` and `not in` are the exact opposites of `==` and `in`.
"""

import operator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tfrtool.errors import ParseError
from tfrtool.example.arrays import BYTES, Array, bounds_of, object_array
from tfrtool.example.columns import NO_COLUMN, Column, Columns
from tfrtool.example.parser import Locate, place_in_batch
from tfrtool.example.where_syntax import (
    Among,
    Compare,
    Constant,
    Logic,
    Name,
    Node,
    Operand,
    names_in,
    parse_condition,
)
from tfrtool.kernel.types import Kind
from tfrtool.text import shorten

_OPERATORS = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Condition:
    """A parsed condition. `names` are the features that it reads."""

    def __init__(self, text: str) -> None:
        self._tree = parse_condition(text)
        self.names = list(dict.fromkeys(names_in(self._tree)))

    def matches(self, columns: Columns, locate: Locate = place_in_batch) -> Array:
        """A bool a record. The caller checks that some record of the dataset has each name."""
        return _Evaluation(columns, locate).of(self._tree, np.ones(columns.row_count, bool))


class _Values(NamedTuple):
    """An operand in each record: `counts[row]` of the values, from `starts[row]`."""

    operand: Operand
    values: Array
    starts: Array
    counts: Array

    def of_row(self, row: int) -> Array:
        return self.values[self.starts[row] : self.starts[row] + self.counts[row]]


class _Evaluation:
    def __init__(self, columns: Columns, locate: Locate) -> None:
        self._columns = columns
        self._locate = locate
        self._row_count = columns.row_count

    def of(self, node: Node, asked: Array) -> Array:
        """Which of the `asked` records match. The others raise no error: `and` guards a test."""
        if isinstance(node, Compare):
            return self._compare(node, asked)
        if isinstance(node, Among):
            return self._among(node, asked)
        return self._logic(node, asked)

    def _logic(self, node: Logic, asked: Array) -> Array:
        undecided = asked
        for part in node.parts:
            matched = self.of(part, undecided)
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
        """Pair the values up by position. A single value goes with each of a list."""
        counts = np.stack([side.counts for side in sides])
        widths = counts.max(axis=0) * (asked & counts.all(axis=0))
        unequal = (widths > 0) & ((counts != 1) & (counts != widths)).any(axis=0)
        if unequal.any():
            row = int(unequal.argmax())
            lengths = " and ".join(f"{_spelled(s.operand)} has {s.counts[row]}" for s in sides)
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
        columns, name = self._columns, operand.name
        column = columns.features.get(name, columns.feature_lists.get(name, NO_COLUMN))
        counts = self._sum_by_row(column.rows, column.lengths)
        if not operand.function:
            return _Values(operand, self._stored(name, column), bounds_of(counts)[:-1], counts)
        if operand.function == "size":
            counts = self._sizes(name, column)
        else:
            counts[column.list_rows] = column.step_counts
        return _Values(operand, counts, np.arange(self._row_count), ones)

    def _stored(self, name: str, column: Column) -> Array:
        kinds = column.stored_kinds
        if len(kinds) < 2:
            return column.values(kinds[0] if kinds else Kind.INT64)
        value_kinds = np.repeat(column.kinds, column.lengths)
        is_text = value_kinds == Kind.BYTES
        if is_text.any() and not is_text.all():
            rows = np.repeat(column.rows, column.lengths)
            raise ParseError(
                "--where cannot compare it, as it holds both text and numbers",
                self._locate(int(rows[(is_text != is_text[0]).argmax()])),
                feature=name,
                hint="`tfrtool validate` shows where.",
            )
        values = np.empty(len(value_kinds), BYTES if is_text.any() else np.float32)
        for kind in kinds:
            values[value_kinds == kind] = column.values(kind)
        return values

    def _sizes(self, name: str, column: Column) -> Array:
        if len(numbers := column.rows[column.kinds > Kind.BYTES]):
            place, hint = self._locate(int(numbers[0])), "len() counts values."
            raise ParseError("size() needs bytes, not numbers", place, feature=name, hint=hint)
        return self._sum_by_row(column.value_rows(Kind.BYTES), column.string_sizes())

    def _sum_by_row(self, rows: Array, amounts: Array) -> Array:
        return np.bincount(rows, amounts, self._row_count).astype(np.int64)

    def _mask(self, rows: Array) -> Array:
        mask = np.zeros(self._row_count, bool)
        mask[rows] = True
        return mask

    def _check_kinds(self, left: _Values, right: _Values, row: int) -> None:
        if (left.values.dtype == BYTES) != (right.values.dtype == BYTES):
            text, number = (left, right) if left.values.dtype == BYTES else (right, left)
            raise ParseError(
                f"--where compares text ({_spelled(text.operand)}) "
                f"with a number ({_spelled(number.operand)})",
                self._locate(int(row)),
                hint="Put quotes round text, and none round numbers.",
            )


def _constant_array(constant: Constant) -> Array:
    return object_array([constant]) if isinstance(constant, bytes) else np.array([constant])


def _as_stored(side: _Values, other: _Values) -> Array:
    """Round a constant as the feature beside it was rounded, so that `score == 0.1` can hold."""
    if isinstance(side.operand, Name) or other.values.dtype != np.float32:
        return side.values
    with np.errstate(over="ignore"):
        return side.values.astype(np.float32)


def _spelled(operand: Operand) -> str:
    if isinstance(operand, Name):
        return f"{operand.function}({operand.name})" if operand.function else operand.name
    shown = operand.decode(errors="replace") if isinstance(operand, bytes) else operand
    return shorten(repr(shown), 40)
