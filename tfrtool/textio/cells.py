"""The ways in which a cell of delimited text can spell a value."""

import re
from collections.abc import Sequence
from typing import NamedTuple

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
