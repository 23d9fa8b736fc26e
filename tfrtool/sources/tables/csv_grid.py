"""Finding all the cells of a block of delimited text at once, if its rows are ordinary."""

from collections.abc import Sequence

import numpy as np

from tfrtool.example.arrays import Array
from tfrtool.sources.tables.csv_layout import CsvLayout
from tfrtool.textio.cell_grid import CellGrid, GridColumn, PaddedText, is_worth_a_grid

_DELIMITERS = frozenset(b",\t;|")  # none can be part of a number
_NEWLINE, _QUOTE = b'\n"'


def csv_columns(lines: str, layout: CsvLayout) -> tuple[list[GridColumn], Array] | None:
    """The columns, and the number of lines up to the end of each row.

    None unless every row is data of the table's width, and is quoted as the standard says.
    """
    delimiter, width = ord(layout.dialect.delimiter), len(layout.names)
    if layout.dialect.is_padded or delimiter not in _DELIMITERS or not is_worth_a_grid(lines):
        return None
    text = PaddedText(lines)
    ends = np.flatnonzero((text.bytes == delimiter) | (text.bytes == _NEWLINE))
    breaks = ends[text.bytes.take(ends) == _NEWLINE]
    is_quoted = layout.dialect.is_quoted and '"' in lines
    if is_quoted:
        quotes = text.find_all('"')
        if not _are_paired(text, quotes, delimiter):
            return None
        ends = ends[np.searchsorted(quotes, ends) % 2 == 0]
    row_ends = ends[text.bytes.take(ends) == _NEWLINE] if is_quoted else breaks
    if not np.array_equal(row_ends, ends[width - 1 :: width]):
        return None
    starts, stops = np.append(0, ends[:-1] + 1).reshape(-1, width), ends.reshape(-1, width)
    has_doubled_quotes = False
    if is_quoted:
        is_wrapped = text.bytes.take(starts) == _QUOTE
        starts, stops = starts + is_wrapped, stops - is_wrapped
        has_doubled_quotes = len(quotes) > 2 * int(is_wrapped.sum())
    columns = CellGrid(text, starts, stops, has_doubled_quotes).columns()
    if _has_blank_row(columns) or _may_repeat(layout.header, columns):
        return None
    return columns, np.searchsorted(breaks, row_ends, "right")


def _are_paired(text: PaddedText, quotes: Array, delimiter: int) -> bool:
    """Whether each quote opens a cell, closes one, or is doubled inside one."""
    neighbours = text.bytes.take(np.concatenate([quotes[0::2] - 1, quotes[1::2] + 1])).tobytes()
    edges = bytes([delimiter, _NEWLINE, _QUOTE, 0])  # 0 is the padding, which index -1 reads too
    return len(quotes) % 2 == 0 and not neighbours.translate(None, edges)


def _has_blank_row(columns: list[GridColumn]) -> bool:
    rows: Sequence[int] = range(len(columns[0]))
    for cells in map(list, columns):
        if all(map(str.strip, cells)) or not (rows := [r for r in rows if not cells[r].strip()]):
            return False
    return True


def _may_repeat(header: list[str] | None, columns: list[GridColumn]) -> bool:
    return header is not None and all(
        name in list(cells) for name, cells in zip(header, columns, strict=False)
    )
