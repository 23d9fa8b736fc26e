"""The ways in which a cell of delimited text can spell a value."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

NA_WORDS = frozenset(
    spelling
    for word in (
        *("NA", "N/A", "<NA>", "N.A.", "Null", "None", "\\N", "-", "--", "?", "."),
        *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),  # from spreadsheets
    )
    for spelling in (word, word.lower(), word.upper())
)
NOT_FINITE = r"[+-]?(?i:nan|inf(?:inity)?)"
# Digits that name something: a number would lose their leading zeros, or a telephone's plus.
ID = re.compile(r"^(?:[+-]?0[0-9].*|\+[0-9]{7,})$", re.MULTILINE)
LONG_INTEGER = re.compile(r"^[+-]?[0-9]{19,}$", re.MULTILINE)

_SIGN = "[+\u2212-]?"
_EXPONENT = "(?:[eE][+-]?[0-9]++)?"
_GAPS = " '\u2019\u00a0\u202f"
_PLAIN = {"\u2212": "-", **dict.fromkeys(_GAPS)}


class CellSpelling(NamedTuple):
    lines: re.Pattern[str]  # one cell or more, a line each
    to_plain: dict[int, str | None]
    notice: str = ""

    def fits(self, cells: Sequence[str], joined: str) -> bool:
        """`joined` is the cells, with a line break after each."""
        return joined.count("\n") == len(cells) and bool(self.lines.fullmatch(joined))

    def first_misfit(self, cells: Sequence[str]) -> str:
        return next(cell for cell in cells if not self.fits([cell], f"{cell}\n"))


def _notation(cell: str, changes: dict[str, str | None], notice: str = "") -> CellSpelling:
    return CellSpelling(re.compile(rf"(?:(?:{cell})\n)*+"), str.maketrans(changes), notice)


def _thousands(marks: str) -> str:
    return rf"(?:[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+|[0-9]+)"


INTEGER = _notation(rf"{_SIGN}[0-9]{{1,300}}+", _PLAIN)
FLOAT = _notation(rf"{_SIGN}(?:[0-9]++\.?[0-9]*+|\.[0-9]++){_EXPONENT}|{NOT_FINITE}", _PLAIN)
GROUPED = _notation(
    rf"{_SIGN}{_thousands(',' + _GAPS)}(?:\.[0-9]+)?|{NOT_FINITE}",
    {**_PLAIN, ",": None},
    "values in {} are read as numbers with thousands separators.",
)
COMMA = _notation(
    rf"{_SIGN}{_thousands('.' + _GAPS)}(?:,[0-9]+)?{_EXPONENT}|{NOT_FINITE}",
    {**_PLAIN, ".": None, ",": "."},
    "values in {} are read as numbers with a decimal comma.",
)
BOOLEAN = _notation("(?i:true|false)", {}, "true and false in {} are stored as 1 and 0.")
LIST = _notation(r"\[.*\]", {})

NUMBERS = (INTEGER, FLOAT, GROUPED, COMMA)
NOTATIONS = (*NUMBERS, BOOLEAN, LIST)  # the first that fits a whole column wins


def is_number(cell: str) -> bool:
    cell = cell.strip()
    return any(notation.fits([cell], f"{cell}\n") for notation in NUMBERS)


NUMBER = re.compile(r"[+-]?(?:[0-9]{1,99}\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+")
_PLAIN_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,18})")
_LIKE_AN_ID = re.compile(r"[+-]?0[0-9]|\+[0-9]+$|-?[0-9]{10,}$|[0-9]+[eE][0-9]+$")
_FLOAT32_MAX = float(np.finfo(np.float32).max)
CELL_READERS: dict[str, Callable[[str], object]] = {
    "int": int,
    "float": lambda cell: float(cell.replace(",", ".")),
    "text": str,
}


def as_integer(text: str) -> int | None:
    """`3`, `03` and a spreadsheet's `3.0` are all 3."""
    if NUMBER.fullmatch(text) and abs(number := Decimal(text)) < 2**63 and number == int(number):
        return int(number)
    return None


def fits_float32(text: str) -> bool:
    return bool(NUMBER.fullmatch(text)) and abs(float(text)) <= _FLOAT32_MAX


def is_quantity(text: str, delimiter: str) -> bool:
    text = text.replace(",", ".") if delimiter == ";" else text
    return fits_float32(text) and not _LIKE_AN_ID.match(text)


def is_plain_integer(text: str) -> bool:
    return bool(_PLAIN_INTEGER.fullmatch(text)) and abs(int(text)) < 2**63
