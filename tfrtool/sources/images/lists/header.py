"""What a list's first lines show: its dialect, any title or header, and where the path is."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfrtool.errors import DataError, Place, UsageError
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.compact_strings import MISSING
from tfrtool.sources.images.folder import has_image_name
from tfrtool.sources.images.lists.dialect import (
    COMMENT_MARKS,
    DialectGuess,
    ListDialect,
    SplitLine,
    dialect_guesses,
)
from tfrtool.sources.images.options import LabelOptions
from tfrtool.text import listed, suggestion
from tfrtool.textio.cells import NUMBER, plain_number
from tfrtool.textio.text_file import MAX_LIST_LINE, LineReader, TextFile

_HEAD_LINES = 200
_BLOCK = 2**15  # characters, so that a block's cells fit the CPU's cache
_PATH_HEADING = re.compile(
    r"(image|img|file|photo|picture|pic|rel)?s?(file)?(name|path|id|ur[il])?s?|fname"
)
LABEL_HEADINGS = (
    *("label", "labels", "labelid", "class", "classid", "classes", "target", "targets", "y"),
    *("categoryid", "category", "labelname", "classname", "tags"),
)
CAPTION_HEADINGS = ("caption", "captions", "text", "sentence", "comment", "description", "prompt")

Row = tuple[int, list[str]]  # a line's number and its cells


class Columns(NamedTuple):
    """The cells of consecutive lines."""

    lines: NDArray[Any]
    cells: list[list[str]]
    text: str


def cell_at(cells: Sequence[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def bare_heading(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def _count_known(headings: Sequence[str]) -> int:
    words = filter(None, map(bare_heading, headings))
    return sum(word in LABEL_HEADINGS or bool(_PATH_HEADING.fullmatch(word)) for word in words)


def _is_mxnet_detection(cells: list[str]) -> bool:
    """Its lines have an index, a header that starts with two widths, boxes, and the path."""
    numbers = cells[1:-1]
    if len(numbers) < 7 or not all(map(NUMBER.fullmatch, numbers)) or not cells[0].isdecimal():
        return False
    header, box = (float(plain_number(each)) for each in numbers[:2])
    return 2 <= header < len(numbers) and box >= 5 and (len(numbers) - header) % box == 0


class ListHead:
    """The first lines of a list, split in the way that finds the most files on disk."""

    def __init__(self, text: TextFile, collector: Collector, options: LabelOptions) -> None:
        self.path, self.assumed, self._folder = text.path, collector.assumed, collector.folder
        self._text, self._collector, self.options = text, collector, options
        filled = ((number, line) for number, line in enumerate(text.lines(), 1) if line.strip())
        self._lines = list(islice(filled, _HEAD_LINES))
        if not self._lines:
            raise DataError("the list is empty", Place(self.path), hint="Check the path.")
        if _is_mxnet_detection(self._lines[0][1].split("\t")):
            reason = "this is an MXNet detection list, which tfrtool does not read"
            hint = "Give the boxes as COCO JSON, Pascal VOC XML or CSV."
            raise DataError(reason, Place(self.path), hint=hint)
        guesses = dialect_guesses([line for _, line in self._lines], collector.folder)
        self._adopt(self._pick(guesses))
        self._record_assumptions()

    def data_rows(self, dialect: ListDialect | None = None) -> Iterator[Row]:
        """The number and cells of every line of the list but blanks, comments and headers."""
        lines = islice(enumerate(self._text.lines(), 1), self._last_line_above, None)
        return self._without_asides((dialect or self.dialect).rows(lines))

    def data_blocks(self, width: int) -> Iterator[Columns | Iterable[Row]]:
        """The same rows in blocks, by column wherever all lines are plain and have `width` cells.

        Each block must be read before the next is asked for.
        """
        reader = LineReader(self.path, self._text.pieces(), MAX_LIST_LINE)
        for _ in islice(reader, self._last_line_above):
            pass
        heading = self.heading(self.path_column)
        while text := reader.peek(_BLOCK):
            cells = self.dialect.columns(text, width)
            if (
                cells
                and all(paths := cells[self.path_column])
                and not (heading and heading in paths)
            ):
                numbers = np.arange(len(paths)) + reader.line
                reader.skip(len(text), len(numbers))
                yield Columns(numbers, cells, text)
            else:
                yield self._without_asides(
                    self._rows_before(reader.line + text.count("\n"), reader)
                )

    def split_again(self, block: Columns) -> Iterator[Row]:
        """A block's rows, for a reader that has to look at them one by one after all."""
        return zip(block.lines.data, map(self.dialect.split, block.text.split("\n")), strict=False)

    def _rows_before(self, stop: int, reader: LineReader) -> Iterator[SplitLine]:
        """The next rows that start before line `stop`. A quoted cell may run past it."""
        for row in self.dialect.rows(enumerate((line[:-1] for line in reader), reader.line)):
            yield row
            if reader.line >= stop:
                return

    def _without_asides(self, rows: Iterable[SplitLine]) -> Iterator[Row]:
        header, dialect = self.header, self.dialect
        for number, line, cells in rows:
            if cells is None:
                self._collector.refuse(number, "a quote is not closed")
            elif not cells or cells == header or cells[0].startswith("\ufeff"):
                # Lists that were joined with `cat` repeat their byte order mark and header.
                if cells and (cells := dialect.split(line.lstrip("\ufeff"))) not in (header, []):
                    yield number, cells
            elif not self._is_comment(line, cells):
                yield number, cells

    def _pick(self, guesses: list[DialectGuess]) -> DialectGuess:
        """The best guess. --path-column overrules it, and headings break a tie between columns."""
        best = guesses[0]
        if self.options.path_column:
            self._adopt(best)
            column = self.column(self.options.path_column)
            same = [g for g in guesses if g.dialect.delimiter == best.dialect.delimiter]
            return next((g for g in same if g.column == column), best._replace(column=column))
        ties = {
            g.column: g for g in guesses[::-1] if (g.dialect, g.score) == (best.dialect, best.score)
        }
        if len(ties) == 1 or not best.found:
            return best
        self._adopt(best)
        headings = {column: bare_heading(self.heading(column)) for column in ties}
        named = [ties[c] for c, word in headings.items() if word and _PATH_HEADING.fullmatch(word)]
        if len(named) != 1:
            reason = f"{listed(map(self.describe, sorted(ties)))} all name images"
            hint = "Choose one with --path-column."
            raise DataError(reason, Place(self.path), hint=hint)
        return named[0]

    def _adopt(self, guess: DialectGuess) -> None:
        """Split the lines by this guess, into the rows of data and the header above them."""
        self.dialect, self.path_column, self.rule = guess.dialect, guess.column, guess.rule
        rows = [(n, text, cells) for n, text, cells in self.dialect.rows(self._lines) if cells]
        paths = [cell_at(cells, self.path_column) for _, _, cells in rows]
        # A lenient search indexes the whole folder again, which a heading or comment is not worth.
        strict = self.rule._replace(lenient=False)
        files = self._folder.find(paths, strict)
        self._comment_rule = strict if 2 * files.count(MISSING) <= len(files) else self.rule
        is_aside = (
            text.lstrip().startswith(COMMENT_MARKS) or _PATH_HEADING.fullmatch(bare_heading(path))
            for (_, text, _), path, file in zip(rows, paths, files, strict=True)
            if file == MISSING
        )
        if self._comment_rule.lenient or not all(is_aside):
            files = self._folder.find(paths, self.rule)
        is_data = [
            (file != MISSING or has_image_name(path)) and not self._is_comment(text, cells)
            for (_, text, cells), path, file in zip(rows, paths, files, strict=True)
        ]
        self.rows = [cells for (_, _, cells), data in zip(rows, is_data, strict=True) if data]
        above = rows[: is_data.index(True)] if self.rows else []
        if not self.rows and rows and _count_known(rows[0][2]):
            above, self.rows = rows[:1], [cells for _, _, cells in rows[1:]]
        self.rows = self.rows or [cells for _, _, cells in rows] or [[]]
        self.header: list[str] = []
        self._header_line = self._last_line_above = 0
        for number, text, cells in above:
            if self._resembles_data(cells) and not text.startswith(COMMENT_MARKS):
                break  # a row whose file is missing must be reported, not taken for a title
            self._last_line_above = number
            header = self._as_header(text)
            # A comment or a row of units below a header does not replace it.
            is_worse = _count_known(header) < _count_known(self.header)
            if header and not (self.header and (is_worse or text.startswith(COMMENT_MARKS))):
                self.header, self._header_line = header, number

    def _is_comment(self, text: str, cells: Sequence[str]) -> bool:
        if not text.lstrip().startswith(COMMENT_MARKS):
            return False
        # A path may start with `#`, and so may a caption. A label or a row number may not.
        may_be_caption = self.options.type == "text" and not NUMBER.fullmatch(
            cells[0].lstrip("#/ ")
        )
        if self.path_column and not may_be_caption:
            return True
        path = cell_at(cells, self.path_column)
        return self._folder.find([path], self._comment_rule) == [MISSING]

    @property
    def width(self) -> int:
        return Counter(map(len, self.rows)).most_common(1)[0][0]

    @property
    def split_column(self) -> int | None:
        """The column that --split-by names."""
        return self.column(self.options.split_column) if self.options.split_column else None

    def values(self, column: int) -> list[str]:
        return [row[column] for row in self.rows if column < len(row) and row[column]]

    def is_numeric(self, column: int) -> bool:
        values = self.values(column)
        return 2 * sum(bool(NUMBER.fullmatch(value)) for value in values) > len(values)

    def _resembles_data(self, cells: list[str]) -> bool:
        path = cell_at(cells, self.path_column)
        if len(cells) != self.width or _PATH_HEADING.fullmatch(bare_heading(path)):
            return False
        if any(bare_heading(cell) in LABEL_HEADINGS and len(cell) > 1 for cell in cells):
            return False
        return any(
            cell in self.values(column) or (NUMBER.fullmatch(cell) and self.is_numeric(column))
            for column, cell in enumerate(cells)
        )

    def _as_header(self, text: str) -> list[str]:
        is_comment = text.startswith(COMMENT_MARKS)
        text = text.lstrip("#/ ") if is_comment else text
        spaced = self.dialect.delimiter == " "
        cells = [cell.strip("\"'") for cell in text.split()] if spaced else self.dialect.split(text)
        others = [column for column in range(self.width) if column != self.path_column]
        numeric = all(map(self.is_numeric, others))
        names_path = bool(_PATH_HEADING.fullmatch(bare_heading(cell_at(cells, self.path_column))))
        if len(cells) == self.width - 1 > 1 and not names_path and (numeric or not spaced):
            return ["", *cells]  # CelebA and R give the first column no heading
        if spaced:  # a title also splits at spaces, so a header must hold a known heading
            is_named = names_path or bool(
                set(cells) & {*self.options.columns, *self.options.key_columns}
            )
            if is_comment and any(":" in cell for cell in cells):
                return []  # it explains a column, as in `#ID: 1:37 Class ids`
            if len(cells) == self.width + 1 and _count_known(cells[:-2]) > 1:
                cells[-2:] = [" ".join(cells[-2:])]  # the last heading has two words
            fits = len(cells) == self.width or (len(cells) < self.width and not numeric)
            return cells if is_named and fits and len(cells) > 1 else []
        return cells if len(cells) >= self.width else []

    def _record_assumptions(self) -> None:
        above = [n for n, _ in self._lines if n <= self._last_line_above and n != self._header_line]
        titles = [n for n, text in self._lines if n in above and not text.startswith(COMMENT_MARKS)]
        if len(titles) > 1:
            self.assumed.append(f"lines {listed(map(str, titles), 5)} are a title")
        elif titles:
            self.assumed.append(f"line {titles[0]} is a title")
        if self.header:
            self.assumed.append(f"line {self._header_line} is a header")
        if self.path_column and not self.options.path_column:
            self.assumed.append(f"paths are in {self.describe(self.path_column)}")

    def heading(self, column: int) -> str:
        return cell_at(self.header, column)

    def describe(self, column: int) -> str:
        heading = self.heading(column)
        return f"column {heading!r}" if heading else f"column {column + 1}"

    def column(self, name: str) -> int:
        """The column that a flag names."""
        if name and name in self.header:
            return self.header.index(name)
        bare_headings = list(map(bare_heading, self.header))
        if (bare := bare_heading(name)) and bare in bare_headings:
            return bare_headings.index(bare)
        width = max(len(self.header), *map(len, self.rows))
        if name.isdecimal() and 1 <= int(name) <= width:
            return int(name) - 1
        known = f", or one of {listed(filter(None, self.header))}" if self.header else ""
        hint = f"{suggestion(name, self.header)}Give a number from 1 to {width}{known}."
        raise UsageError(f"{self.path} has no column {name!r}", hint=hint)
