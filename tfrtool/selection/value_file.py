"""The file of `--where 'name in @FILE'`, which has one value per line."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NoReturn, Self

import numpy as np

from tfrtool.errors import DataError, Place, warn
from tfrtool.storage import STANDARD_STREAM
from tfrtool.text import shorten
from tfrtool.textio.cells import DOUBTFUL_POINT, NUMBER, plain_number
from tfrtool.textio.text_file import TextFile

_MOST_DIGITS = 20  # of a uint64
_QUOTED = re.compile(rb'"(?:[^"]|"")*+"')


class ValueFile:
    """It is read when the condition is parsed. Other processes get its text, not its path.

    Whether a line is text or a number is settled by the feature that it is compared with.
    """

    def __init__(self, path: str, text: bytes, words: Mapping[str, int] | None = None) -> None:
        self.path = path
        self._text = text  # the lines without blanks around them. Empty ones keep the numbering.
        self._words = words or {}
        self._sets: dict[tuple[Any, str], frozenset[Any]] = {}

    @classmethod
    def read(cls, path: str) -> Self:
        try:
            lines = [line.strip() for line in TextFile(path, "utf-8").lines()]
        except DataError as error:
            if "--encoding" in error.hint:  # which --where lacks
                error.hint = "Save it as UTF-8."
            elif path == STANDARD_STREAM:
                error.hint = "With @-, pipe the values in, and give the records as files."
            raise
        values = list(filter(None, lines))
        if not values:
            warn(f"{path} has no values.")
        elif values[0].startswith("[") and values[-1].endswith("]"):
            warn(f"{path} looks like a JSON list, but each whole line is taken as one value.")
        elif len(values) > 1 and any(all(mark in each for each in values) for mark in ",;\t"):
            warn(f"{path} looks like a table, but each whole line is taken as one value.")
        return cls(path, "\n".join(lines).encode())

    def __reduce__(self) -> tuple[Any, ...]:
        return ValueFile, (self.path, self._text, self._words)

    def digest(self) -> str:
        return hashlib.sha256(self._text).hexdigest()[:16]

    def with_words(self, words: Mapping[str, int]) -> "ValueFile":
        """The same file, in which these words stand for numbers, as an enum's names do."""
        return ValueFile(self.path, self._text, words)

    def texts(self) -> frozenset[bytes]:
        if (key := (bytes, "")) not in self._sets:
            lines = filter(None, self._text.split(b"\n"))
            self._sets[key] = frozenset(map(_unquoted, lines) if b'"' in self._text else lines)
        return self._sets[key]

    def numbers(self, dtype: np.dtype[Any], name: str) -> frozenset[float]:
        """The lines as `name` would store them in `dtype`. A heading of that name is skipped."""
        if (key := (dtype, name)) not in self._sets:
            numbers = list(self._numbers(name, are_whole=dtype.kind in "iub"))
            if dtype.kind == "f":
                with np.errstate(over="ignore"):
                    numbers = np.array(numbers, dtype).tolist()
            self._sets[key] = frozenset(numbers)
        return self._sets[key]

    def _numbers(self, name: str, are_whole: bool) -> Iterator[float]:
        for number, line in enumerate(self._text.split(b"\n"), 1):
            if line.isdigit() and len(line) <= _MOST_DIGITS:
                yield int(line)
            elif (cell := _unquoted(line).decode()) in self._words:
                yield self._words[cell]
            elif cell and (number, cell.casefold()) != (1, name.casefold()):
                yield self._number(cell, number, name, are_whole)

    def _number(self, cell: str, line: int, name: str, is_whole: bool) -> float:
        def refuse(reason: str, hint: str) -> NoReturn:
            raise DataError(
                f"{shorten(cell, 40)!r} {reason}", Place(self.path, line=line), hint=hint
            )

        if not NUMBER.fullmatch(cell):
            refuse(
                f"is not a number, and {name} holds numbers", "Write one a line, as in 12 or 0.5."
            )
        exact = Decimal(plain_number(cell))
        is_exact = exact.adjusted() < _MOST_DIGITS and exact == int(exact)
        if is_whole and not is_exact:
            refuse(f"is no 64-bit whole number, as {name} is", "Correct it, or remove the line.")
        if is_whole and (DOUBTFUL_POINT.fullmatch(cell) or int(exact.as_tuple().exponent) > 0):
            refuse(
                "may have been rounded or grouped by a spreadsheet",
                "Write all its digits, with nothing between them.",
            )
        return int(exact) if is_exact else float(exact)


def _unquoted(line: bytes) -> bytes:
    """Undo CSV's quoting."""
    return line[1:-1].replace(b'""', b'"') if _QUOTED.fullmatch(line) else line
