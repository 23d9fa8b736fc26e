"""CSV and TSV to Examples, in two passes: one to infer kinds, and one to convert."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from tfrtool.errors import DataError, Place
from tfrtool.example.encoding import encode_columns
from tfrtool.kernel.types import Kind
from tfrtool.sources.tables.column_store import ColumnStore
from tfrtool.sources.tables.csv_grid import csv_columns
from tfrtool.sources.tables.csv_layout import CsvLayout, find_layout
from tfrtool.sources.tables.json_encoder import FeatureLists
from tfrtool.sources.tables.table import (
    BLOCK_SIZE,
    Notices,
    Table,
    TableSchema,
    TableText,
    TwoPasses,
    locating,
)
from tfrtool.sources.tables.text_column import TextColumn, parse_json_cells
from tfrtool.text import counted, shown
from tfrtool.textio.text_file import LineReader

_TOTAL = re.compile(r"(grand )?totals?:?|summe?|gesamt|合计|总计|合計|итого", re.IGNORECASE)
_REST_OF_ROW = re.compile(r'[^"]*+"(?:[^"\n]++|"[^"]*+")*+\n')
_SIZE_PER_COLUMN = 1 << 17  # of a block, since a narrow table's many rows each take memory
_QUOTING = 'Put the cell in quotes, and write a quote inside it as "".'


class _QuoteError(DataError):
    pass


class _Block(NamedTuple):
    columns: Mapping[str, Sequence[str]]
    path: str
    lines: list[int]
    size: int

    def locate(self, row: int) -> Place:
        return Place(self.path, line=self.lines[row])


def open_delimited(text: TableText, schema: TableSchema, delimiter: str) -> Table:
    notices = Notices(text.path)
    layout = find_layout(text, delimiter, notices)
    try:
        return _open(text, schema, layout, notices)
    except _QuoteError as error:
        if layout.dialect.delimiter != "\t" or text.is_stream:
            raise DataError(error.reason, error.place, hint=error.hint) from None
        # Many TSV files use no quoting, so a cell may just happen to start with a quote.
        notices = Notices(text.path)
        notices.say(f"line {error.line} has a stray quote, so all quotes are read as text.")
        layout = layout._replace(dialect=layout.dialect._replace(is_quoted=False))
        return _open(text, schema, layout, notices)


def _open(text: TableText, schema: TableSchema, layout: CsvLayout, notices: Notices) -> Table:
    store = ColumnStore(schema.features, notices, is_text=True, shared=schema.shared_kinds)
    lists = FeatureLists(schema, notices)
    list_names = lists.headings(layout.names)
    columns = [TextColumn(name, store) for name in layout.names if name not in list_names]
    store.check_names(column.name for column in columns)
    passes = TwoPasses(lambda: _blocks(text, layout, notices), text.is_stream)
    count, block = 0, None
    for block in passes.first():
        count += len(block.lines)
        for column in columns:
            column.survey(block.columns[column.name], block.locate)
    if block and not text.is_stream:
        _warn_of_totals(block, notices)
    has_decimal_commas = any(column.shows_decimal_commas for column in columns)
    for column in columns:
        column.settle(has_decimal_commas)
        if count and column.kind == Kind.NONE and column.spelling is None:
            notices.add("there are no values in {}.", column.name)
    notices.flush()

    def encode(block: _Block) -> list[bytes]:
        stored = [s for c in columns for s in c.convert(block.columns[c.name], block.locate)]
        stored += store.defaults(layout.names, len(block.lines))
        steps = {}
        for heading, name in list_names.items():
            with locating(name, block.locate):
                steps[name] = parse_json_cells(block.columns[heading], None)
        payloads = lists.attach(encode_columns(stored, len(block.lines)), steps, block.locate)
        notices.flush()
        return payloads

    format = "tsv" if layout.dialect.delimiter == "\t" else "csv"
    kinds = {column.name: column.kind for column in columns}
    total = None if text.is_stream else count
    return Table(text.path, format, kinds, total, lambda: passes.second(encode), lists.pinned_kinds)


def _warn_of_totals(last: _Block, notices: Notices) -> None:
    cell = next((cells[-1].strip() for cells in last.columns.values() if cells[-1].strip()), "")
    if _TOTAL.fullmatch(cell) and len(last.columns) > 1:
        notices.say(
            f"the last row (line {last.lines[-1]}) starts with {shown(cell)}, and is stored like "
            "any other. If it holds totals, remove it."
        )


def _blocks(text: TableText, layout: CsvLayout, notices: Notices) -> Iterator[_Block]:
    """A block of ordinary rows is split all at once, and any other by the csv module."""
    reader = text.lines()
    deque(islice(reader, layout.skipped_lines), 0)
    while ahead := _next_lines(reader, min(BLOCK_SIZE, _SIZE_PER_COLUMN * len(layout.names))):
        columns: Iterable[Sequence[str]]
        if found := csv_columns(ahead, layout):
            columns, ends = found
            lines = [reader.line, *(reader.line + ends[:-1]).tolist()]
            reader.skip(len(ahead), int(ends[-1]))
        else:
            rows = dict(_rows(text.path, reader, len(ahead), layout, notices))
            columns, lines = zip(*rows.values(), strict=True), list(rows)
        if lines:
            named = dict(zip(layout.names, columns, strict=True))
            yield _Block(named, text.path, lines, len(ahead))


def _next_lines(reader: LineReader, size: int) -> str:
    """About `size` characters of lines. If they seem to end inside quotes, also the row's rest."""
    lines = reader.peek(size)
    if '"' in lines and lines.count('"') % 2:
        rest = _REST_OF_ROW.match(reader.peek(2 * size), len(lines))
        lines += rest[0] if rest else ""
    return lines


def _rows(
    path: str, reader: LineReader, size: int, layout: CsvLayout, notices: Notices
) -> Iterator[tuple[int, list[str]]]:
    """Each row of data that starts in the next `size` characters, with its first line."""
    width, line, stop = len(layout.names), reader.line, reader.offset + size
    try:
        for row in layout.dialect.reader(reader):
            is_plain = len(row) == width and row[0].strip() and row != layout.header
            if is_plain or _is_data(row, Place(path, line=line), layout, notices):
                yield line, row[:width]
            if reader.offset >= stop:
                return
            line = reader.line
    except csv.Error as error:
        is_open = "end of data" in str(error) or "limit" in str(error)
        reason = "a quote is never closed" if is_open else "text follows a closing quote"
        raise _QuoteError(reason, Place(path, line=line), hint=_QUOTING) from None


def _is_data(row: list[str], place: Place, layout: CsvLayout, notices: Notices) -> bool:
    """Whether to keep an unusual row: not if blank or a repeated header. A wrong width raises."""
    width = len(layout.names)
    if not "".join(row).strip() and not len(row) == width == 1:
        if len(row) > 1 or width == 1:
            notices.add("rows with no values are skipped.")
        return False
    if row == layout.header and width > 1:
        notices.add("the header comes again further down, and is skipped there.")
        return False
    if len(row) >= width and not "".join(row[width:]).strip():
        return True
    if len(row) == 1 and row[0].startswith("#"):
        notices.add("lines that start with # are skipped as comments.")
        return False
    found = shown(layout.dialect.delimiter.join(row))
    hint = "Add the missing delimiters, or remove the line."
    raise DataError(
        f"{found} has {counted(len(row), 'cell')}, but the table has {counted(width, 'column')}",
        place,
        hint=hint if len(row) < width else "Put quotes around a cell that holds the delimiter.",
    )
