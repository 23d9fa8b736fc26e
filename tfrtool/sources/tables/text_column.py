"""A column of delimited text: which spelling all of its cells share, and their values."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from tfrtool.errors import DataError, Locate, Place
from tfrtool.example.arrays import Array
from tfrtool.kernel.types import Kind, OutputColumn
from tfrtool.sources.tables.column_store import ABSENT, Cells, ColumnStore, number_array, pin_hint
from tfrtool.sources.tables.json_cells import FLOAT_WORDS, GAP, from_base64
from tfrtool.sources.tables.json_columns import JsonColumns
from tfrtool.sources.tables.table import BadCell, locating, spot
from tfrtool.text import shown
from tfrtool.textio import cells as rule
from tfrtool.textio.cell_grid import GridColumn
from tfrtool.textio.cells import NA_WORDS, CellSpelling, is_number
from tfrtool.textio.json_scanner import loads

_IDS = "values in {} are stored as text, since a number would lose a leading 0 or +."
_LONG = "values in {} are stored as text, since one does not fit int64."
_MIXED = (
    "values in {} are stored as text, since not all are numbers. "
    "If that is a slip, correct the cell or empty it."
)
_AMOUNTS = (
    "values in {} are stored as text, since they have a unit or a currency. "
    "Remove it to get numbers."
)
_WORDS = "in {}, words for no value are read as empty cells."
_GUARDED = "cells in {} keep the ' before a formula. `tfrtool parse --verbatim` writes none."
_GUARD = re.compile(r"\n'\s*[-+=@]")
_BASE64 = re.compile(r'\{"base64":"([A-Za-z0-9+/=]*)"\}')
_SCALAR = np.ones(1)
_NO_VALUE = NA_WORDS | {""}


class TextColumn:
    """Call `survey` on every block, then `settle` once, then `convert` on every block."""

    def __init__(self, name: str, store: ColumnStore) -> None:
        self.name, self._store = name, store
        self._is_pinned = name in store.pins
        self._text_hint = pin_hint(name, _SCALAR, bytes="keep it as text")
        self._fitting = list(rule.SPELLINGS)  # those that fit every cell so far
        if store.wants_text(name):
            is_list = store.pins[name].shape and not store.pins[name].decode
            self._fitting = [rule.LIST] if is_list or store.pins[name].repeated else []
        self._lists = JsonColumns(store)
        self._list_error: DataError | None = None
        self._first_value = ""
        self._first_marked: tuple[str, Place] | None = None  # a value with a comma or a point
        self._past_int64 = ""  # for the warning
        self._has_fraction = False
        self.spelling: CellSpelling | None = None  # None for text
        self.kind = Kind.BYTES

    def survey(self, cells: Sequence[str], locate: Locate) -> None:
        if not self._fitting or self._tells_nothing_new(cells):
            return
        values = [cell for cell in dict.fromkeys(map(str.strip, cells)) if _is_value(cell)]
        if not values:
            return

        def where(value: str) -> str:
            return f"{spot(locate(_row_with(cells, value)))} has {shown(value)}"

        self._first_value = self._first_value or values[0]
        joined, before = "\n".join([*values, ""]), self._fitting
        if rule.INTEGER in before and rule.INTEGER.fits(values, joined):
            self._fitting = [each for each in before if each in rule.NUMBERS]
        else:
            self._fitting = [each for each in before if each.fits(values, joined)]
        if self._fitting == [rule.LIST]:
            self._survey_lists(cells, locate)
        elif not self._fitting:
            self.spelling = before[0]  # so that a pinned column names the cell at fault
            sample = values[:100]
            is_mostly_numbers = 2 * sum(map(is_number, sample)) > len(sample)
            if (amount := rule.first_amount(values)) and not self._is_pinned:
                self._note(_AMOUNTS, where(amount))
            elif (is_number(self._first_value) or is_mostly_numbers) and not self._is_pinned:
                misfit = next((value for value in values if not is_number(value)), None)
                self._note(_MIXED, where(misfit or before[0].first_misfit(values)))
        elif not self._is_pinned and (match := rule.ID.search(joined)):
            self._fitting = []
            self._note(_IDS, where(match[0]))
        else:
            self._has_fraction |= any(mark in joined for mark in ".nN")  # n: nan or inf
            if not self._past_int64 and (long := rule.first_past_int64(joined)):
                self._past_int64 = where(long)
            if not self._first_marked and ("," in joined or "." in joined):
                value = next(value for value in values if "," in value or "." in value)
                self._first_marked = value, locate(_row_with(cells, value))

    @property
    def shows_decimal_commas(self) -> bool:
        return self._fitting == [rule.COMMA]

    def settle(self, has_decimal_commas: bool) -> None:
        """`has_decimal_commas` says that some column of the table surely has them."""
        pinned = self._store.pins.get(self.name)
        wants_numbers = pinned is not None and not self._store.wants_text(self.name)
        if not self._first_value and not pinned:
            self.spelling, self.kind = None, Kind.NONE
            return
        if self._fitting:
            self.spelling = self._choose_spelling(has_decimal_commas)
        elif not wants_numbers or (
            self._store.packs(self.name) and not is_number(self._first_value)
        ):
            self.spelling = None
        elif self.spelling is rule.INTEGER:
            self.spelling = rule.FLOAT
        if self.spelling is rule.INTEGER and self._past_int64 and not pinned:
            self.spelling = None
            self._note(_LONG, self._past_int64)
        inferred = self._inferred_kind()
        if not pinned and self._store.kind(self.name, inferred) == Kind.BYTES != inferred:
            self.spelling = None  # another table has text in this column
        if self.spelling is rule.LIST and self._list_error:
            raise self._list_error
        if self.spelling and self.spelling.notice:
            example = self._first_marked[0] if self._first_marked else self._first_value
            self._note(self.spelling.notice, shown(example))
        self.kind = self._store.kind(self.name, self._inferred_kind())

    def convert(self, cells: Sequence[str], locate: Locate) -> list[OutputColumn]:
        with locating(self.name, locate):
            if self.spelling is rule.LIST:
                lists = parse_json_cells(cells, GAP)
                stored = self._lists.convert({self.name: lists}, locate).values()
                mixed = (row for each in stored for row, (kind, _) in each.others.items() if kind)
                if (row := next(mixed, None)) is not None:
                    raise BadCell(row, "its lists hold text in some rows only", self._text_hint)
                return [each.column for each in stored]
            found = self._ordinary(cells) if isinstance(cells, GridColumn) else None
            found = found or (self._numbers(cells) if self.spelling else self._texts(cells))
            if self.kind:
                self._store.note_missing(self.name, found.lengths, locate)
            return [self._store.column(self.name, found, self.kind or Kind.BYTES, locate)]

    def _tells_nothing_new(self, cells: Sequence[str]) -> bool:
        """Whether the cells are ordinary numbers that fit every spelling still in question."""
        if not self._first_value or self._fitting[0] not in rule.NUMBERS:
            return False
        if not isinstance(cells, GridColumn) or not (numbers := cells.numbers):
            return False
        if not numbers.has_floats or self._fitting == [rule.FLOAT]:
            return True
        is_settled = self._fitting == [rule.FLOAT, rule.GROUPED] and self._has_fraction
        return is_settled and bool(self._first_marked) and not numbers.has_exponents

    def _survey_lists(self, cells: Sequence[str], locate: Locate) -> None:
        try:
            self._lists.survey({self.name: parse_json_cells(cells, GAP)}, locate)
        except BadCell:  # brackets, but not JSON
            self._fitting = []
        except DataError as error:
            self._list_error = self._list_error or error

    def _choose_spelling(self, has_decimal_commas: bool) -> CellSpelling:
        best = self._fitting[0]
        if not self._first_marked or best is rule.COMMA or rule.COMMA not in self._fitting:
            return best
        # Every cell reads both ways, as 1,234 and 1.234 do.
        value, place = self._first_marked
        as_thousands, as_decimal = (best, rule.COMMA) if "," in value else (rule.COMMA, best)
        if "," not in value and not has_decimal_commas:
            return best
        if self._is_pinned:
            return as_decimal if self._store.wants_floats(self.name) else as_thousands
        if "," in value and has_decimal_commas:
            return rule.COMMA
        whole, fraction = re.sub("[.,]", "", value), value.replace(",", ".")
        hint = pin_hint(
            self.name, _SCALAR, int64=f"read {whole}", float=f"read {fraction}", bytes="keep text"
        )
        reason = f"{shown(value)} could be {whole} or {fraction}"
        raise DataError(reason, place, feature=self.name, hint=hint)

    def _inferred_kind(self) -> Kind:
        if self.spelling is None:
            return Kind.BYTES
        if self.spelling is rule.LIST:
            return self._lists.kinds.get(self.name, Kind.NONE)
        is_whole = self.spelling is rule.GROUPED and not self._has_fraction
        is_whole |= self.spelling in (rule.INTEGER, rule.BOOLEAN)
        return Kind.INT64 if is_whole else Kind.FLOAT

    def _ordinary(self, cells: GridColumn) -> Cells | None:
        """What `_texts` or `_numbers` would give, if nothing needs a closer look."""
        lengths = np.where(cells.sizes, 1, ABSENT)
        if self.spelling is None:
            if cells.any_starts_with(b"{'") or b"\n" in b"".join(texts := cells.texts()):
                return None
            return Cells(lengths, list(filter(None, texts)))
        if self.spelling not in (rule.INTEGER, rule.FLOAT) or not (numbers := cells.numbers):
            return None
        if self.kind == Kind.FLOAT or self._store.wants_floats(self.name):
            return Cells(lengths, numbers.values.astype(np.float64, copy=False))
        return None if numbers.has_floats else Cells(lengths, numbers.values)

    def _texts(self, cells: Sequence[str]) -> Cells:
        lengths, texts = _present(cells, list(map(bool, cells)))
        values, joined = list(map(str.encode, texts)), "\n".join(["", *texts])
        if '\n{"base64":' in joined:
            for index, text in enumerate(texts):
                if match := _BASE64.fullmatch(text):
                    values[index] = from_base64(match[1], cells.index(text))
        if "\n'" in joined and _GUARD.search(joined):
            self._note(_GUARDED)
        return Cells(lengths, values)

    def _numbers(self, cells: Sequence[str]) -> Cells:
        def refusal(cell: str, problem: str) -> BadCell:
            return BadCell(cells.index(cell), f"{shown(cell)} {problem}", self._text_hint)

        assert self.spelling
        cells = list(map(str.strip, cells))
        lengths, texts = np.ones(len(cells), np.int64), cells
        if not _NO_VALUE.isdisjoint(cells):
            lengths, texts = _present(cells, list(map(_is_value, cells)))
            if words := NA_WORDS.intersection(cells):
                self._note(_WORDS, shown(min(words)))
        joined = "\n".join([*texts, ""])
        spelling = self.spelling
        if spelling is rule.INTEGER and self._is_pinned:
            spelling = rule.FLOAT  # a stream may go on with fractions
        if not spelling.fits(texts, joined):
            misfit = spelling.first_misfit(texts)
            what = "a number" if self._is_pinned else "like the values at the start of the stream"
            raise refusal(misfit, f"is not {what}")
        if not self._is_pinned and (match := rule.ID.search(joined)):
            raise refusal(match[0], "looks like an id")
        if spelling is rule.BOOLEAN:
            return Cells(lengths, np.array([text[0] in "tT" for text in texts], bool))
        plain = joined.translate(spelling.to_plain).split()
        if self.kind == Kind.FLOAT or self._store.wants_floats(self.name):
            values = np.fromiter(map(float, plain), np.float64, len(plain))
        else:
            values = _exact_numbers(plain)
        if values.dtype.kind == "f":
            for index in np.flatnonzero(np.isinf(values)).tolist():
                if "inf" not in plain[index].lower():
                    raise refusal(texts[index], "is too large")
        return Cells(lengths, values)

    def _note(self, message: str, example: str = "") -> None:
        self._store.notices.add(message, self.name, example)


def _is_value(cell: str) -> bool:
    return cell not in _NO_VALUE


def _row_with(cells: Sequence[str], value: str) -> int:
    return list(map(str.strip, cells)).index(value)


def _present(cells: Sequence[str], flags: list[bool]) -> tuple[Array, list[str]]:
    return np.where(flags, 1, ABSENT), list(compress(cells, flags))


def _exact_numbers(texts: list[str]) -> Array:
    try:
        return number_array(list(map(int, texts)), {int})
    except ValueError:
        is_integer = rule.INTEGER.lines.fullmatch
        return number_array([int(t) if is_integer(f"{t}\n") else float(t) for t in texts])


def parse_json_cells(cells: Sequence[str], empty: Any) -> list[Any]:
    values = []
    for row, cell in enumerate(cells):
        try:
            values.append(_with_floats(loads(cell)) if _is_value(cell.strip()) else empty)
        except (ValueError, RecursionError):
            raise BadCell(row, f"{shown(cell)} is not a JSON list") from None
    return values


def _with_floats(value: Any) -> Any:
    """In a list that has a float, read the strings "NaN" and "Infinity" as floats too."""
    if type(value) is not list or not {str, float} <= set(map(type, value)):
        return value
    return [float(item) if type(item) is str and item in FLOAT_WORDS else item for item in value]
