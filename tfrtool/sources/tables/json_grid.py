"""Finding all the values of a block of JSON Lines at once, if each line has the same flat keys.

The colons only suggest where the values are. The proof is that the text between the values is the
same in every line as in the first, and that each value is valid JSON by itself.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import orjson

from tfrtool.sources.tables.json_scanner import has_long_number, loads
from tfrtool.sources.tables.table import is_worth_a_grid
from tfrtool.textio.cell_grid import CellGrid, GridColumn, PaddedText

_KEY = re.compile(rb'([{,] ?)("(?:[^"\\]|\\.)*+")(: ?)')


class JsonScalars(Sequence[Any]):
    """A column of ordinary numbers or short strings, which are rarely needed as objects."""

    def __init__(self, column: GridColumn, types: set[type]) -> None:
        self.column, self.types = column, types

    def __len__(self) -> int:
        return len(self.column)

    def __getitem__(self, row: Any) -> Any:
        return self._items[row]

    @cached_property
    def _items(self) -> list[Any]:
        return list(map(orjson.loads, self.column.texts()))


def json_columns(lines: str) -> dict[str, Sequence[Any]] | None:
    """Each key's values, or None if the lines have to be read one by one."""
    if not is_worth_a_grid(lines):
        return None
    text = PaddedText(lines)
    keys = _KEY.findall(text.data, text.start, text.data.find(b"\n"))
    if not keys or [key[0][:1] for key in keys] != [b"{", *[b","] * (len(keys) - 1)]:
        return None
    if (grid := _grid(text, keys)) is None:
        return None
    try:
        columns = {
            orjson.loads(name): _values(column)
            for (_, name, _), column in zip(keys, grid.columns(), strict=True)
        }
    except (ValueError, RecursionError):
        return None
    return columns if len(columns) == len(keys) else None


def _grid(text: PaddedText, keys: list[tuple[bytes, bytes, bytes]]) -> CellGrid | None:
    breaks, colons = text.find_all("\n"), text.find_all(":")
    if len(colons) != len(breaks) * len(keys):
        colons = colons[text.bytes.take(colons - 1) == ord('"')]
    if len(colons) != len(breaks) * len(keys):
        return None
    leads = [b"".join(key) for key in keys]  # what goes before each value
    starts = colons.reshape(-1, len(keys)).T.copy() + [[len(key[2])] for key in keys]
    lead_starts = starts - [[len(lead)] for lead in leads]
    stops = np.vstack([lead_starts[1:], breaks - 1])
    is_sound = (
        np.array_equal(lead_starts[0], np.append(text.start, breaks[:-1] + 1))
        and (starts < stops).all()
        and (text.bytes.take(breaks - 1) == ord("}")).all()
        and all(
            text.windows(places, len(lead)).tobytes() == lead * len(breaks)
            for lead, places in zip(leads, lead_starts, strict=True)
        )
    )
    return CellGrid(text, starts, stops) if is_sound else None


def _values(column: GridColumn) -> Sequence[Any]:
    """Raises ValueError or RecursionError unless each cell is one value, other than an object."""
    if forms := column.number_forms:
        flags = {int: forms.has_integers, float: forms.has_floats}
        return JsonScalars(column, {each for each, is_there in flags.items() if is_there})
    if column.are_short_strings():
        return JsonScalars(column, {str})
    texts = column.texts()
    joined = b",".join(texts)
    if b"{" not in joined and not has_long_number(joined):
        with suppress(ValueError):
            return list(map(orjson.loads, texts))
    values = list(map(loads, column))
    if dict in map(type, values):  # the row may be a SequenceExample, or protobuf's JSON
        raise ValueError
    return values
