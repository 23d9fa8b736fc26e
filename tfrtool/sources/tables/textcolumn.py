"""A column of delimited text: which notation all of its cells share, and their values."""

import math
import re
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from tfrtool.errors import DataError, Place
from tfrtool.example.arrays import Array
from tfrtool.kernel.types import Kind, OutputColumn
from tfrtool.sources.tables.jsoncells import GAP, from_base64
from tfrtool.sources.tables.jsoncolumns import JsonColumns
from tfrtool.sources.tables.jsontext import loads
from tfrtool.sources.tables.store import ABSENT, Cells, ColumnStore, number_array, pin_hint
from tfrtool.sources.tables.table import BadCell, Locate, shown, spot
from tfrtool.textio import cells as spelled
from tfrtool.textio.cells import NA_WORDS, CellSpelling, is_number

_IDS = "values in {} are stored as text, since a number would lose a leading 0 or +."
_LONG = "values in {} are stored as text, since one does not fit int64."
_MIXED = (
    "values in {} are stored as text, since not all are numbers. "
    "If that is a slip, correct the cell or empty it."
)
_WORDS = "in {}, words for no value are read as empty cells."
_GUARDED = "cells in {} keep the ' before a formula. `tfrtool parse --verbatim` writes none."
_GUARD = re.compile(r"\n'\s*[-+=@]")
_BASE64 = re.compile(r'\{"base64":"([A-Za-z0-9+/=]*)"\}')
_SCALAR = np.ones(1)
_NO_VALUE = NA_WORDS | {""}
_NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


class TextColumn:
    """Shown every block through `survey`, then `settle`d, and then asked to `convert` each."""

    def __init__(self, name: str, store: ColumnStore) -> None:
        self.name, self._store = name, store
        self._is_pinned = name in store.pins
        self._fitting = list(spelled.SPELLINGS)
        if store.wants_text(name):
            is_list = store.pins[name].shape and not store.pins[name].decode
            self._fitting = [spelled.LIST] if is_list or store.pins[name].repeated else []
        self._lists = JsonColumns(store)
        self._list_error: DataError | None = None
        self._first = ""  # the first value
        self._marked: tuple[str, Place] | None = None  # the first with a comma or a point
        self._long = ""  # where an integer is past int64
        self._has_fraction = False
        self.notation: CellSpelling | None = None  # None for text
        self.kind = Kind.BYTES

    def survey(self, cells: Sequence[str], locate: Locate) -> None:
        if not self._fitting:
            return
        values = [cell for cell in dict.fromkeys(map(str.strip, cells)) if _is_value(cell)]
        if not values:
            return

        def where(value: str) -> str:
            return f"{spot(locate(_row(cells, value)))} has {shown(value)}"

        self._first = self._first or values[0]
        joined, before = "\n".join([*values, ""]), self._fitting
        if spelled.INTEGER in before and spelled.INTEGER.fits(values, joined):
            self._fitting = [each for each in before if each in spelled.NUMBERS]
        else:
            self._fitting = [each for each in before if each.fits(values, joined)]
        if self._fitting == [spelled.LIST]:
            self._survey_lists(cells, locate)
        elif not self._fitting:
            self.notation = before[0]  # so that a pinned column names the cell at fault
            sample = values[:100]
            is_numeric = is_number(self._first) or 2 * sum(map(is_number, sample)) > len(sample)
            if is_numeric and not self._is_pinned:
                misfit = next((value for value in values if not is_number(value)), None)
                self._note(_MIXED, where(misfit or before[0].first_misfit(values)))
        elif not self._is_pinned and (match := spelled.ID.search(joined)):
            self._fitting = []
            self._note(_IDS, where(match[0]))
        else:
            self._has_fraction |= any(mark in joined for mark in ".nN")
            if not self._long and (long := spelled.first_past_int64(joined)):
                self._long = where(long)
            if not self._marked and ("," in joined or "." in joined):
                value = next(value for value in values if "," in value or "." in value)
                self._marked = value, locate(_row(cells, value))

    @property
    def shows_decimal_commas(self) -> bool:
        return self._fitting == [spelled.COMMA]

    def settle(self, has_decimal_commas: bool) -> None:
        """`has_decimal_commas` says that some column of the table surely has them."""
        pinned = self._store.pins.get(self.name)
        wants_numbers = pinned is not None and not self._store.wants_text(self.name)
        if not self._first and not pinned:
            self.notation, self.kind = None, Kind.NONE
            return
        if self._fitting:
            self.notation = self._choice(has_decimal_commas)
        elif not wants_numbers or (self._store.packs(self.name) and not is_number(self._first)):
            self.notation = None
        elif self.notation is spelled.INTEGER:
            self.notation = spelled.FLOAT
        if self.notation is spelled.INTEGER and self._long and not pinned:
            self.notation = None
            self._note(_LONG, self._long)
        if self.notation is spelled.LIST and self._list_error:
            raise self._list_error
        if self.notation and self.notation.notice:
            self._note(
                self.notation.notice, shown(self._marked[0] if self._marked else self._first)
            )
        self.kind = self._store.kind(self.name, self._inferred_kind())

    def convert(self, cells: Sequence[str], locate: Locate) -> list[OutputColumn]:
        try:
            if self.notation is spelled.LIST:
                stored = self._lists.convert({self.name: json_cells(cells, GAP)}, locate).values()
                for each in stored:
                    for row, (kind, _) in each.others.items():
                        if kind:
                            raise BadCell(row, "its lists hold text in some rows only", _as(self))
                return [each.column for each in stored]
            found = self._numbers(cells) if self.notation else self._texts(cells)
            if self.kind:
                self._store.note_missing(self.name, found.lengths, locate)
            return [self._store.column(self.name, found, self.kind or Kind.BYTES, locate)]
        except BadCell as error:
            raise error.at(self.name, locate) from None

    def _survey_lists(self, cells: Sequence[str], locate: Locate) -> None:
        try:
            self._lists.survey({self.name: json_cells(cells, GAP)}, locate)
        except BadCell:  # brackets, but not JSON
            self._fitting = []
        except DataError as error:
            self._list_error = self._list_error or error

    def _choice(self, has_decimal_commas: bool) -> CellSpelling:
        best = self._fitting[0]
        if self._marked is None or best is spelled.COMMA or spelled.COMMA not in self._fitting:
            return best
        # Every cell reads both ways, as 1,234 and 1.234 do.
        value, place = self._marked
        as_thousands, as_decimal = (best, spelled.COMMA) if "," in value else (spelled.COMMA, best)
        if "," not in value and not has_decimal_commas:
            return best
        if self._is_pinned:
            return as_decimal if self._store.wants_floats(self.name) else as_thousands
        if "," in value and has_decimal_commas:
            return spelled.COMMA
        whole, fraction = re.sub("[.,]", "", value), value.replace(",", ".")
        hint = pin_hint(
            self.name, _SCALAR, int64=f"read {whole}", float=f"read {fraction}", bytes="keep text"
        )
        reason = f"{shown(value)} could be {whole} or {fraction}"
        raise DataError(reason, place, feature=self.name, hint=hint)

    def _inferred_kind(self) -> Kind:
        if self.notation is None:
            return Kind.BYTES
        if self.notation is spelled.LIST:
            return self._lists.kinds.get(self.name, Kind.NONE)
        is_whole = self.notation is spelled.GROUPED and not self._has_fraction
        is_whole |= self.notation in (spelled.INTEGER, spelled.BOOLEAN)
        return Kind.INT64 if is_whole else Kind.FLOAT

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
        assert self.notation
        cells = list(map(str.strip, cells))
        lengths, texts = np.ones(len(cells), np.int64), cells
        if not _NO_VALUE.isdisjoint(cells):
            lengths, texts = _present(cells, list(map(_is_value, cells)))
            if words := NA_WORDS.intersection(cells):
                self._note(_WORDS, shown(min(words)))
        joined = "\n".join([*texts, ""])
        notation = self.notation
        if notation is spelled.INTEGER and self._is_pinned:
            notation = spelled.FLOAT  # a stream may go on with fractions
        if not notation.fits(texts, joined):
            misfit = notation.first_misfit(texts)
            what = "a number" if self._is_pinned else "like the values at the start of the stream"
            raise BadCell(cells.index(misfit), f"{shown(misfit)} is not {what}", _as(self))
        if not self._is_pinned and (match := spelled.ID.search(joined)):
            raise BadCell(cells.index(match[0]), f"{shown(match[0])} looks like an id", _as(self))
        if notation is spelled.BOOLEAN:
            return Cells(lengths, np.array([text[0] in "tT" for text in texts], bool))
        plain = joined.translate(notation.to_plain).split()
        if self.kind == Kind.FLOAT or self._store.wants_floats(self.name):
            values = np.fromiter(map(float, plain), np.float64, len(plain))
        else:
            values = _exact_numbers(plain)
        if values.dtype.kind == "f":
            for index in np.flatnonzero(np.isinf(values)).tolist():
                if "n" not in plain[index].lower():
                    text = texts[index]
                    raise BadCell(cells.index(text), f"{shown(text)} is too large", _as(self))
        return Cells(lengths, values)

    def _note(self, message: str, example: str = "") -> None:
        self._store.notices.add(message, self.name, example)


def _is_value(cell: str) -> bool:
    return cell not in _NO_VALUE


def _as(column: TextColumn) -> str:
    return pin_hint(column.name, _SCALAR, bytes="keep it as text")


def _row(cells: Sequence[str], value: str) -> int:
    return list(map(str.strip, cells)).index(value)


def _present(cells: Sequence[str], flags: list[bool]) -> tuple[Array, list[str]]:
    return np.where(flags, 1, ABSENT), list(compress(cells, flags))


def _exact_numbers(texts: list[str]) -> Array:
    try:
        return number_array(list(map(int, texts)), {int})
    except ValueError:
        is_integer = spelled.INTEGER.lines.fullmatch
        numbers = [int(text) if is_integer(f"{text}\n") else float(text) for text in texts]
        return number_array(numbers, set(map(type, numbers)))


def json_cells(cells: Sequence[str], empty: Any) -> list[Any]:
    values = []
    for row, cell in enumerate(cells):
        try:
            values.append(_with_floats(loads(cell)) if _is_value(cell.strip()) else empty)
        except (ValueError, RecursionError):
            raise BadCell(row, f"{shown(cell)} is not a JSON list") from None
    return values


def _with_floats(value: Any) -> Any:
    """In a list that has a float, JSON's words for what it cannot say are floats too."""
    if type(value) is not list or not {str, float} <= set(map(type, value)):
        return value
    return [_NOT_FINITE.get(item, item) if type(item) is str else item for item in value]
