"""Where delimited text has its header, and how its lines divide into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from tfrtool.errors import DataError, Place
from tfrtool.sources.tables.table import Notices, TableText, distinct_names
from tfrtool.text import counted, shown
from tfrtool.textio.cells import NA_WORDS, is_number
from tfrtool.textio.text_file import MAX_LINE_LENGTH

_DELIMITERS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars"}
_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 50
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)


class CsvDialect(NamedTuple):
    delimiter: str
    is_padded: bool = False  # a space follows each delimiter
    is_quoted: bool = True

    def reader(self, lines: Iterable[str]) -> Any:
        # The limit applies to the whole process, so never lower it.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=self.is_padded,
            quoting=csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE,
            strict=True,
        )


class CsvLayout(NamedTuple):
    dialect: CsvDialect
    names: list[str]
    header: list[str] | None  # as it is written
    skipped_lines: int  # before the first row of data


class _Row(NamedTuple):
    start: int  # the number of lines before it
    end: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def find_layout(text: TableText, usual: str, notices: Notices) -> CsvLayout:
    """`usual` is the delimiter that the file's name suggests."""
    lines = [f"{line}\n" for line in text.head.split("\n")]
    if not text.is_short and len(lines) > 1:
        lines.pop()
    if hint := _EXCEL_HINT.fullmatch(lines[0]):
        lines[0], usual = "\n", hint[1]
    delimiters = [usual] if hint else dict.fromkeys([usual, *_DELIMITERS])
    samples = {each: _sample(lines, each) for each in map(CsvDialect, delimiters)}
    dialect = max(samples, key=lambda each: _delimiter_rank(samples[each], each.delimiter == usual))
    if not (rows := samples[dialect]):
        raise DataError("it has no rows", Place(text.path), hint="Check the path.")
    width = _usual_width(rows)
    if width > 1 and dialect.delimiter != usual and dialect.delimiter in _DELIMITERS:
        notices.say(f"its cells are separated by {_DELIMITERS[dialect.delimiter]}.")
    first = title_count = _first_row(rows, width)
    if width > 1 and all(cell.startswith(" ") for cell in rows[first].cells[1:]):
        dialect = dialect._replace(is_padded=True)
        rows = [row for row in _sample(lines, dialect) if row.start >= rows[first].start]
        width, first = _usual_width(rows), 0
    if title_count:
        top = lines[samples[CsvDialect(dialect.delimiter)][0].start].strip()
        notices.say(f"skipped {counted(title_count, 'line')} above the table, from {shown(top)}.")
    return _layout_from_top_row(dialect, rows[first:], width, notices)


def _layout_from_top_row(
    dialect: CsvDialect, rows: list[_Row], width: int, notices: Notices
) -> CsvLayout:
    header = [cell.strip() for cell in rows[0].cells]
    if not _is_header(header, rows[1:]):
        names = [f"column_{number}" for number in range(1, len(header) + 1)]
        notices.say(
            f"line {rows[0].start + 1} is data, not a header, so the columns are named "
            f"column_1 to {names[-1]}. Add a header to name them."
        )
        return CsvLayout(dialect, names, None, rows[0].start)
    if len(header) == width - 1 and _have_row_names(rows[1:], width):
        header.insert(0, "")
    while len(header) > 1 and not header[-1] and not any(_column(rows[1:], len(header) - 1)):
        header.pop()
    header[0] = header[0].removeprefix("# ")  # as numpy.savetxt writes it
    return CsvLayout(dialect, distinct_names(header, notices), rows[0].cells, rows[0].end)


def _have_row_names(rows: list[_Row], width: int) -> bool:
    """Whether each row starts with a unique name that has no heading, as R writes them."""
    named = {row.cells[0] for row in rows if len(row.cells) == width and row.cells[-1]}
    return len(named) == len(rows) > 1


def _sample(lines: list[str], dialect: CsvDialect) -> list[_Row]:
    rows: list[_Row] = []
    reader, start = dialect.reader(lines), 0
    for _ in range(_SAMPLE_ROWS):
        with suppress(csv.Error):  # reported later, when the rows are read
            cells: list[str] = next(reader, [])
            if any(map(str.strip, cells)):
                rows.append(_Row(start, reader.line_num, cells))
        start = reader.line_num
    return rows


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if not row.cells[0].startswith("#"))
    # Titles may outnumber a short table's rows, so one cell wins only if the last row has one.
    if len(widths) > 1 and len(rows[-1].cells) > 1 and widths[1] <= _MAX_TITLE_ROWS:
        widths.pop(1, None)
    return max(widths, key=widths.__getitem__, default=len(rows[0].cells))


def _delimiter_rank(rows: list[_Row], is_usual: bool) -> tuple[float, ...]:
    """Rank a delimiter. A header counts, since a decimal comma also splits the data evenly."""
    if not rows or (width := _usual_width(rows)) == 1:
        return False, is_usual
    top = rows[_first_row(rows, width)]
    is_headed = not any(map(is_number, top.cells))
    share = sum(len(row.cells) == width for row in rows) / len(rows)
    is_plausible = is_usual or (share > 0.5 and (top is rows[0] or is_headed))
    if len(rows[0].cells) == 1 and top is not rows[0]:
        # A title above a table, or the header of one column whose cells hold this character?
        has_numbers = any(is_number(cell) for row in rows for cell in row.cells)
        is_plausible &= is_headed and (is_usual or has_numbers or width > 2 or top.start > 1)
    return is_plausible, False, round(share, 1) + is_headed, -top.start, is_usual, width


def _first_row(rows: list[_Row], width: int) -> int:
    """The index of the first row after any titles and comments."""
    top = rows[:_MAX_TITLE_ROWS]
    fullest = max(row.filled for row in rows if len(row.cells) == width)
    full = next((row for row in top if len(row.cells) >= width and 2 * row.filled > fullest), None)
    has_names = full is not None and _is_header(full.cells, rows[rows.index(full) + 1 :])
    for index, row in enumerate(top):
        is_comment = row.cells[0].startswith("#") and len(row.cells) != width
        # A spreadsheet pads a title with empty cells. A header may lack its first name.
        is_title = len(row.cells) < width or (row.cells[0] and 2 * row.filled <= fullest)
        if not (is_comment or (is_title and has_names)):
            return index
    return 0


def _is_header(cells: list[str], rows: list[_Row]) -> bool:
    numbers = [cell for cell in cells if is_number(cell) and not cell.isalpha()]
    counting = [str(number) for number in range(len(numbers))]
    if not numbers or (len(numbers) > 1 and numbers == counting):  # as pandas numbers columns
        return True
    # Years can head columns. A word above numbers shows a header, as does a run of years.
    for index, cell in enumerate(cells):
        below = list(filter(None, _column(rows, index)))
        is_word = cell and cell not in NA_WORDS and not is_number(cell)
        if is_word and below and all(map(is_number, below)):
            return True
    are_years = all(re.fullmatch(r"(19|20)[0-9]{2}", number) for number in numbers)
    return are_years and 1 < len(numbers) < len(cells) and numbers == sorted(set(numbers))


def _column(rows: list[_Row], index: int) -> Iterator[str]:
    return (row.cells[index].strip() for row in rows if index < len(row.cells))
