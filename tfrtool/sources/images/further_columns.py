"""The types of a list's further columns, which become features."""

import re
from collections.abc import Iterable, Mapping
from itertools import filterfalse

from tfrtool.textio.cells import (
    CELL_READERS,
    NA_WORDS,
    first_amount,
    has_thousands_commas,
    is_plain_integer,
    is_quantity,
)

# Stands for the path among the features of a key, since a further column may be called `filename`.
THE_PATH = ""

# The usual cells, which need no closer look.
_SHORT_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,8})")
_SHORT_DECIMAL = re.compile(rf"{_SHORT_INTEGER.pattern}(?:\.[0-9]+)?")


class FurtherColumn:
    """Call `survey` on every batch of cells. Those such as 007 make it text, to keep their form."""

    def __init__(self, name: str, delimiter: str) -> None:
        self.name, self._delimiter = name, delimiter
        self._type = "int"
        self._has_numbers = False
        self._na_word = self._misfit = ""

    def survey(self, column: Iterable[str]) -> None:
        if self._type == "text":
            return
        cells = set(column) - {""}
        if words := cells & NA_WORDS:
            self._na_word = self._na_word or min(words)
            cells -= words
        usual = _SHORT_INTEGER if self._type == "int" else _SHORT_DECIMAL
        unusual = list(filterfalse(usual.fullmatch, cells))
        if self._type == "int" and all(map(is_plain_integer, unusual)):
            unusual = []
        odd = [cell for cell in unusual if not is_quantity(cell, self._delimiter)]
        self._has_numbers |= len(odd) < len(cells)
        if odd:
            odd.sort()
            is_numeric = self._has_numbers or all(map(has_thousands_commas, odd))
            self._misfit = odd[0] if is_numeric else first_amount(odd) or ""
        if unusual:
            self._type = "text" if odd else "float"

    @property
    def type(self) -> str:
        return "text" if self._na_word and not self._has_numbers else self._type

    @property
    def notice(self) -> str | None:
        """What the user should know about the choice of type."""
        if self._misfit:
            return f"column {self.name!r} is text, since it holds {self._misfit!r}"
        if self._na_word and self.type != "text":
            return f"{self._na_word!r} in column {self.name!r} is an empty cell"
        return None


def read_cells(types: Mapping[str, str], cells: Iterable[str]) -> dict[str, object]:
    """One row's features, given each column's name and type. A missing number is left out."""
    return {
        name: CELL_READERS[kind](cell)
        for (name, kind), cell in zip(types.items(), cells, strict=True)
        if kind == "text" or (cell and cell not in NA_WORDS)
    }
