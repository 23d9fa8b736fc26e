"""`--where`, evaluated on a batch of columns.

A test holds for a record when it holds for any of the feature's values, so never where the feature
is missing. `!=` and `not in` are the opposites of `==` and `in`, except after a division by zero.
"""

import math
import operator
import re
from collections.abc import Callable, Container, Mapping
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from tfrtool.errors import NOWHERE, Locate, ParseError, Place, UsageError
from tfrtool.example.arrays import BYTES, Array, bounds_of, object_array
from tfrtool.example.columns import NO_COLUMN, Column, Columns
from tfrtool.example.ragged import Ragged, flat_values
from tfrtool.kernel.types import Kind
from tfrtool.parsing.parser import place_in_batch
from tfrtool.selection.arithmetic import calculate
from tfrtool.selection.names import Mention
from tfrtool.selection.value_file import ValueFile
from tfrtool.selection.where_syntax import ConditionParser, backticks_hint
from tfrtool.selection.where_tree import (
    Among,
    Arithmetic,
    Compare,
    Constant,
    Name,
    Node,
    Operand,
    Opposite,
    Search,
    Translate,
    names_in,
    translated,
)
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
        parser = ConditionParser(text)
        self._text, self._tree = text, parser.parse()
        self.files = list(parser.files.values())
        # Arithmetic such as `image/width`. It is refused if a feature has that very name.
        self.unspaced = parser.unspaced

    def __str__(self) -> str:
        """What a saved state holds of it."""
        return " ".join([self._text, *(file.digest() for file in self.files)])

    @property
    def names(self) -> list[str]:
        """The features that it reads."""
        return list(dict.fromkeys(names_in(self._tree)))

    def hint_for(self, name: str) -> str:
        """What to do if no record has this feature, where it may be part of a longer name."""
        runs = (run for run in self.unspaced if name in re.split("[-/]", run))
        return next(map(backticks_hint, runs), "")

    def mentions(self) -> list[Mention]:
        return [Mention("--where", name, self.hint_for(name)) for name in self.names]

    def translate(self, translate: Translate) -> None:
        """Replace the operands of each test, such as an enum's names by their numbers."""
        self._tree = translated(self._tree, translate)

    def matches(self, columns: Columns, locate: Locate = place_in_batch) -> Array:
        """Return one bool per record. A misspelled name matches nothing; see NameWatcher."""
        self._refuse_unspaced({*columns.features, *columns.feature_lists})
        look_up = partial(_from_columns, columns, locate)
        return _Evaluation(look_up, columns.row_count, locate).run(self._tree)

    def matches_arrays(
        self, arrays: Mapping[str, Array | Ragged], row_count: int, locate: Locate
    ) -> Array:
        """The same for arrays, which are compared in their own precision."""
        self._refuse_unspaced(arrays)
        return _Evaluation(partial(_from_arrays, arrays), row_count, locate).run(self._tree)

    def _refuse_unspaced(self, stored: Container[str]) -> None:
        for run in self.unspaced:
            if run in stored:
                reason = f"--where: {run} reads as arithmetic, but is also a feature's name"
                raise UsageError(reason, hint=backticks_hint(run))


class _Values(NamedTuple):
    """An operand's values. Each row has `counts[row]` of them, starting at `starts[row]`."""

    operand: Operand
    values: Array
    starts: Array
    counts: Array

    @property
    def is_text(self) -> bool:
        return self.values.dtype == BYTES and not isinstance(self.operand, Arithmetic)

    def of_row(self, row: int | np.integer) -> Array:
        return self.values[self.starts[row] : self.starts[row] + self.counts[row]]


class _Evaluation:
    def __init__(self, look_up: _LookUp, row_count: int, locate: Locate) -> None:
        self._look_up, self._row_count, self._locate = look_up, row_count, locate
        self._divided_by_zero = np.zeros(row_count, bool)  # since the last Opposite began

    def run(self, tree: Node) -> Array:
        try:
            return self._matching(tree, np.ones(self._row_count, bool))
        except OverflowError:
            reason = "--where: a whole number grew past 1e308, which no float can hold"
            raise UsageError(reason, hint="Multiply fewer values.") from None

    def _matching(self, node: Node, asked: Array) -> Array:
        """Test only the `asked` rows, so that the left of an `and` can guard its right."""
        if isinstance(node, Compare):
            return self._compare(node, asked)
        if isinstance(node, Among):
            return self._among(node, asked)
        if isinstance(node, Search):
            return self._search(node, asked)
        if isinstance(node, Opposite):
            self._divided_by_zero[:] = False
            holds = self._matching(node.test, asked)
            return np.asarray(asked & ~holds & ~self._divided_by_zero)
        if node.word == "and":
            for part in node.parts:
                asked = self._matching(part, asked)
            return asked
        unmatched = asked
        for part in node.parts:
            unmatched = unmatched & ~self._matching(part, unmatched)
        return unmatched if node.word == "not" else np.asarray(asked & ~unmatched)

    def _compare(self, node: Compare, asked: Array) -> Array:
        sides = [self._values(operand, asked) for operand in node.operands]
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
            return self._overlap(
                self._values(node.item, asked), self._values(node.choices, asked), asked
            )
        rows, (item,) = self._align([self._values(node.item, asked)], asked)
        if not len(rows):
            return self._mask(rows)
        wanted = self._wanted(node.choices, item, rows[0])
        holds = np.fromiter(map(wanted.__contains__, item.values.tolist()), bool, len(rows))
        return self._mask(rows[holds])

    def _wanted(
        self, choices: ValueFile | list[Constant], item: _Values, row: int
    ) -> Container[object]:
        if isinstance(choices, ValueFile):
            if item.is_text:
                return choices.texts()
            return choices.numbers(item.values.dtype, _operand_text(item.operand))
        wanted = set()
        for choice in choices:
            constant = item._replace(operand=choice, values=_constant_array(choice))
            self._check_kinds(item, constant, row)
            wanted.add(_as_stored(constant, item).item())
        return wanted

    def _search(self, node: Search, asked: Array) -> Array:
        rows, (item,) = self._align([self._values(node.item, asked)], asked)
        if len(rows) and not item.is_text:
            raise ParseError(
                f"--where: a pattern needs text, and {_operand_text(item.operand)} is a number",
                self._locate(int(rows[0])),
                hint="Compare it with ==, <, > or `in`.",
            )
        texts = (value.decode(errors="surrogateescape") for value in item.values.tolist())
        return self._mask(rows[np.fromiter(map(bool, map(node.pattern.search, texts)), bool)])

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

    def _values(self, operand: Operand, asked: Array) -> _Values:
        if isinstance(operand, Arithmetic):
            return self._calculated(operand, asked)
        ones = np.ones(self._row_count, np.int64)
        if not isinstance(operand, Name):
            return _Values(operand, _constant_array(operand), ones - 1, ones)
        values, counts = self._look_up(operand)
        return _Values(operand, values, bounds_of(counts)[:-1], counts)

    def _calculated(self, node: Arithmetic, asked: Array) -> _Values:
        """One number for each asked row, but none where a value is missing or a divisor is 0."""
        result = self._single_numbers(node.operands[0], asked)
        for done, sign in enumerate(node.signs, 1):
            sides = [result, self._single_numbers(node.operands[done], asked)]
            rows, (left, right) = self._align(sides, asked)
            first, second = _as_stored(left, right), _as_stored(right, left)
            if sign == "/":
                is_zero = second == 0
                self._divided_by_zero[rows[is_zero]] = True
                rows, first, second = rows[~is_zero], first[~is_zero], second[~is_zero]
            counts = self._mask(rows).astype(np.int64)
            so_far = node._replace(operands=node.operands[: done + 1])
            result = _Values(so_far, calculate(sign, first, second), bounds_of(counts)[:-1], counts)
        return result

    def _single_numbers(self, operand: Operand, asked: Array) -> _Values:
        side = self._values(operand, asked)
        if (is_wrong := asked & (side.counts > (0 if side.is_text else 1))).any():
            row = int(is_wrong.argmax())
            found = "is text" if side.is_text else f"has {side.counts[row]} values"
            raise ParseError(
                f"--where: arithmetic needs single numbers, and {_operand_text(operand)} {found}",
                self._locate(row),
                hint="len() counts a feature's values, and size() its bytes.",
            )
        return side

    def _mask(self, rows: Array) -> Array:
        mask = np.zeros(self._row_count, bool)
        mask[rows] = True
        return mask

    def _check_kinds(self, left: _Values, right: _Values, row: int) -> None:
        if left.is_text != right.is_text:
            text, number = (left, right) if left.is_text else (right, left)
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
    if other.values.dtype.kind != "f" or next(names_in(side.operand), None) is not None:
        return side.values
    with np.errstate(over="ignore"):
        return side.values.astype(other.values.dtype)


def _operand_text(operand: Operand) -> str:
    if isinstance(operand, Name):
        return f"{operand.function}({operand.name})" if operand.function else operand.name
    if isinstance(operand, Arithmetic):
        return shorten(operand.text, 40)
    shown = operand.decode(errors="replace") if isinstance(operand, bytes) else operand
    return shorten(repr(shown), 40)
