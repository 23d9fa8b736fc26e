"""What a cell means: the one rule for tables, label lists and mapping files.

Signs, digits, ids and the limits of int64 and float32 are the same for all three. They differ only
in what they have to judge a doubtful cell by. A table has the whole column, and `--schema` to
correct a guess, so it reads more spellings (`SPELLINGS`). A label list's further columns have no
`--schema`, so a doubtful one stays text (`is_quantity`). A mapping's cell stands alone, so a
doubtful one is not a number (`whole_number`).
"""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NamedTuple

NA_WORDS = frozenset(
    spelling
    for word in (
        *("NA", "N/A", "<NA>", "N.A.", "Null", "None", "\\N", "-", "--", "?", "."),
        *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),  # from spreadsheets
    )
    for spelling in (word, word.lower(), word.upper())
)

_MINUS = "\N{MINUS SIGN}"
_SIGN = f"[+{_MINUS}-]?"
_DIGITS = r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)"
_EXPONENT = "(?:[eE][+-]?[0-9]++)?"
_NOT_FINITE = r"[+-]?(?i:nan|inf(?:inity)?)"
_GAPS = " '\u2019\u00a0\u202f"  # between thousands
_PLAIN = {_MINUS: "-", **dict.fromkeys(_GAPS)}
_INT64 = range(-(2**63), 2**63)
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103  # the least value that rounds to infinity

# A finite number. The exponent is short, so that the number is cheap to work out exactly.
NUMBER = re.compile(rf"{_SIGN}{_DIGITS}(?:[eE][+-]?[0-9]{{1,3}})?")
DECIMAL_COMMA = re.compile(rf"{_SIGN}[0-9]+,[0-9]+")
# A number whose point may be a decimal point, or may mark the thousands.
DOUBTFUL_POINT = re.compile(rf"{_SIGN}[1-9][0-9]{{0,2}}\.[0-9]{{3}}")
# An id, which stays text: as a number it would lose its leading zeros, or a telephone's plus.
ID = re.compile(rf"^(?:{_SIGN}0[0-9].*|\+[0-9]{{7,}})$", re.MULTILINE)
# Also what may be one: a dialling code (+49), a code (1E5), or more digits than float32 keeps.
_MAYBE_ID = re.compile(rf"{ID.pattern}|\+[0-9]+|[0-9]+[eE][0-9]+|-?[0-9]{{10,}}")
_PLAIN_INTEGER = re.compile(rf"[{_MINUS}-]?(?:0|[1-9][0-9]{{0,18}})")
_CURRENCY = "(?:[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|JPY|CNY|INR|CHF)"
# After a space, any short word is a unit. Without one, `12ab` and `3D` are more likely names.
_UNIT = (
    r"(?:\s[^\W\dA-Z][\w/]{0,7}\.?|\s?(?:%|°[CF]?|[kmc]?[gml]|lbs?|oz|px|m?s|[kKMGT]?(?:B|Hz|W|V)))"
)
_FIGURES = rf"[0-9][0-9.,{_GAPS}]{{0,30}}(?<=[0-9])"
_AMOUNT = re.compile(
    rf"\(?{_SIGN}(?:{_CURRENCY}\s?{_SIGN}{_FIGURES}[kKM]?|{_FIGURES}(?:\s?{_CURRENCY}|{_UNIT}))\)?"
)
_LONG_INTEGER = re.compile(rf"^{_SIGN}[0-9]{{19,}}$", re.MULTILINE)


class CellSpelling(NamedTuple):
    """One way in which a table's column can write its values."""

    lines: re.Pattern[str]  # matches any number of cells, each followed by a line break
    to_plain: dict[int, str | None]  # for str.translate, to get what int() and float() read
    notice: str = ""

    def fits(self, cells: Sequence[str], joined: str) -> bool:
        """`joined` is the cells, with a line break after each."""
        return joined.count("\n") == len(cells) and bool(self.lines.fullmatch(joined))

    def first_misfit(self, cells: Sequence[str]) -> str:
        return next(cell for cell in cells if not self.fits([cell], f"{cell}\n"))


def _spelling(cell: str, changes: dict[str, str | None], notice: str = "") -> CellSpelling:
    return CellSpelling(re.compile(rf"(?:(?:{cell})\n)*+"), str.maketrans(changes), notice)


def _thousands(marks: str) -> str:
    return rf"(?:[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+|[0-9]+)"


INTEGER = _spelling(rf"{_SIGN}[0-9]{{1,300}}+", _PLAIN)
FLOAT = _spelling(rf"{_SIGN}{_DIGITS}{_EXPONENT}|{_NOT_FINITE}", _PLAIN)
GROUPED = _spelling(
    rf"{_SIGN}{_thousands(',' + _GAPS)}(?:\.[0-9]+)?|{_NOT_FINITE}",
    {**_PLAIN, ",": None},
    "values in {} are read as numbers with thousands separators.",
)
COMMA = _spelling(
    rf"{_SIGN}{_thousands('.' + _GAPS)}(?:,[0-9]+)?{_EXPONENT}|{_NOT_FINITE}",
    {**_PLAIN, ".": None, ",": "."},
    "values in {} are read as numbers with a decimal comma.",
)
BOOLEAN = _spelling("(?i:true|false)", {}, "true and false in {} are stored as 1 and 0.")
LIST = _spelling(r"\[.*\]", {})

NUMBERS = (INTEGER, FLOAT, GROUPED, COMMA)
SPELLINGS = (*NUMBERS, BOOLEAN, LIST)  # the first that fits a whole column wins


def is_number(cell: str) -> bool:
    """Whether a table's cell is a number in any spelling."""
    cell = cell.strip()
    return any(spelling.fits([cell], f"{cell}\n") for spelling in NUMBERS)


def has_decimal_comma(cell: str) -> bool:
    """Whether a cell reads as a number with a decimal comma: `0,5`, `1.234,5` or `1 234,5`."""
    return "," in cell and COMMA.fits([cell], f"{cell}\n")


def has_thousands_commas(cell: str) -> bool:
    """Whether a cell reads as a number with commas between its thousands, such as `1,234.5`."""
    return "," in cell and " " not in cell and GROUPED.fits([cell], f"{cell}\n")


def first_amount(values: Sequence[str]) -> str | None:
    """The first value such as `$12.50` or `3 kg`, if most at the start are such, or numbers."""
    sample = values[:100]
    amounts = [value for value in sample if _AMOUNT.fullmatch(value)]
    is_most = amounts and 2 * (len(amounts) + sum(map(is_number, sample))) > len(sample)
    return amounts[0] if is_most else None


def first_past_int64(lines: str) -> str | None:
    """The first of these cells, one per line, that is an integer too large for int64."""
    long = _LONG_INTEGER.findall(lines)
    return next((c for c in long if len(c) > 300 or int(plain_number(c)) not in _INT64), None)


def plain_number(cell: str, *, decimal_comma: bool = True) -> str:
    """Respell a number for int(), float() and Decimal: with an ASCII minus and a decimal point."""
    cell = cell.replace(_MINUS, "-")
    return cell.replace(",", ".") if decimal_comma else cell


def as_integer(cell: str) -> int | None:
    """The int64 that a cell spells, if any: `3`, `03` and a spreadsheet's `3.0` are all 3."""
    if not NUMBER.fullmatch(cell):
        return None
    if len(cell) < 19 and cell.isdigit():  # the usual case, without the cost of a Decimal
        return int(cell)
    number = Decimal(plain_number(cell))
    return int(number) if _INT64.start <= number < _INT64.stop and number == int(number) else None


def whole_number(cell: str) -> int | None:
    """`as_integer` for a lone cell. `3,0` is 3, but `3,000` may be 3000 and `1E5` a name."""
    plain = plain_number(cell)
    return None if plain.endswith(".000") or "e" in plain.lower() else as_integer(plain)


def fits_float32(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and abs(float(plain_number(cell))) < _FLOAT32_OVERFLOW


def is_plain_integer(cell: str) -> bool:
    """Whether a further column of a label list can store this cell as int64."""
    return bool(_PLAIN_INTEGER.fullmatch(cell)) and int(plain_number(cell)) in _INT64


def is_quantity(cell: str, delimiter: str) -> bool:
    """Whether a further column can store this cell as float32. `0,5` counts between semicolons."""
    plain = plain_number(cell, decimal_comma=delimiter == ";")
    is_finite = fits_float32(plain) and not _MAYBE_ID.fullmatch(plain)
    return is_finite or bool(re.fullmatch(_NOT_FINITE, cell))


CELL_READERS: dict[str, Callable[[str], object]] = {
    "int": lambda cell: int(plain_number(cell)),
    "float": lambda cell: float(plain_number(cell)),
    "text": str,
}
