"""Finding all the values of a block of JSON Lines at once, if each line has the same flat keys.

Each line is cut where the first line's keys come again. The cuts are right if each piece between
them is valid JSON by itself.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from tfrtool import fast_json, kernel
from tfrtool.textio.cell_grid import CellGrid, GridColumn, PaddedText, is_worth_a_grid
from tfrtool.textio.json_scanner import has_long_number, loads

_KEY = re.compile(rb'([{,] ?)("(?:[^"\\]|\\.)*+")(: ?)')


class JsonScalars(Sequence[Any]):
    """A column of ordinary numbers or plain strings, which are rarely needed as objects."""

    def __init__(self, column: GridColumn, types: set[type]) -> None:
        self.column, self.types = column, types

    def __len__(self) -> int:
        return len(self.column)

    def __getitem__(self, row: Any) -> Any:
        return self._items[row]

    @cached_property
    def _items(self) -> list[Any]:
        return list(map(fast_json.loads, self.column.texts()))


def json_columns(lines: str) -> dict[str, Sequence[Any]] | None:
    """Each key's values, or None if the lines have to be read one by one."""
    if not is_worth_a_grid(lines):
        return None
    text = PaddedText(lines)
    keys = _KEY.findall(text.data, 0, text.data.find(b"\n"))
    if not keys or [key[0][:1] for key in keys] != [b"{", *[b","] * (len(keys) - 1)]:
        return None
    if (bounds := kernel.find_cells(text.data, [*map(b"".join, keys), b"}\n"])) is None:
        return None
    starts, stops = (np.frombuffer(each, np.int64).reshape(-1, len(keys)) for each in bounds)
    grid = CellGrid(text, starts, stops)
    try:
        columns = {
            fast_json.loads(name): _values(column)
            for (_, name, _), column in zip(keys, grid.columns(), strict=True)
        }
    except (ValueError, RecursionError):
        return None
    return columns if len(columns) == len(keys) else None


def _values(column: GridColumn) -> Sequence[Any]:
    """Raises ValueError or RecursionError unless each cell is one value, other than an object."""
    if numbers := column.numbers:
        flags = {int: numbers.has_integers, float: numbers.has_floats}
        return JsonScalars(column, {each for each, is_there in flags.items() if is_there})
    if column.are_plain_strings():
        return JsonScalars(column, {str})
    texts = column.texts()
    joined = b",".join(texts)
    if b"{" not in joined and not has_long_number(joined):
        with suppress(ValueError):
            return list(map(fast_json.loads, texts))
    values = list(map(loads, column))
    if dict in map(type, values):  # the row may be a SequenceExample, or protobuf's JSON
        raise ValueError
    return values
