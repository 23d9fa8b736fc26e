"""What a list's first lines show: its dialect, any title or header, and where the path is."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tfrtool.errors import DataError, Place, UsageError
from tfrtool.sources.images.compact_strings import MISSING
from tfrtool.sources.images.dialect import COMMENT_MARKS, DialectGuess, dialect_guesses
from tfrtool.sources.images.folder import ImageFolder, has_image_name
from tfrtool.text import listed, suggestion
from tfrtool.textio.cells import NUMBER

_PATH_HEADING = re.compile(
    r"(image|img|file|photo|picture|pic|rel)?s?(file)?(name|path|id|ur[il])?s?|fname"
)
LABEL_HEADINGS = (
    *("label", "labels", "labelid", "class", "classid", "classes", "target", "targets", "y"),
    *("categoryid", "category", "labelname", "classname", "tags"),
)


class ColumnOptions(NamedTuple):
    """Each is a heading, or a number from 1. Several label columns are joined by commas."""

    path: str | None = None
    label: str | None = None
    split: str | None = None
    unlabelled: bool = False


def plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def _known(headings: Sequence[str]) -> int:
    words = filter(None, map(plain, headings))
    return sum(word in LABEL_HEADINGS or bool(_PATH_HEADING.fullmatch(word)) for word in words)


class ListHead:
    """The start of a list, read in the way that the files on disk support best."""

    def __init__(
        self, path: str, lines: Sequence[tuple[int, str]], folder: ImageFolder, asked: ColumnOptions
    ) -> None:
        self.path, self._lines, self._folder, self._asked = path, lines, folder, asked
        self.assumed: list[str] = []
        options = dialect_guesses([text for _, text in lines], folder)
        self._adopt(self._pick(options))
        self._note_start()

    def _pick(self, options: list[DialectGuess]) -> DialectGuess:
        best = options[0]
        if self._asked.path:
            self._adopt(best)
            column = self.column(self._asked.path)
            same = [r for r in options if r.dialect.delimiter == best.dialect.delimiter]
            return next((r for r in same if r.column == column), best._replace(column=column))
        ties = {
            r.column: r for r in options[::-1] if (r.dialect, r.score) == (best.dialect, best.score)
        }
        if len(ties) == 1 or not best.found:
            return best
        self._adopt(best)
        named = [r for r in ties.values() if self.header and self._is_path_heading(r.column)]
        if len(named) != 1:
            raise DataError(
                f"{listed(map(self.describe, sorted(ties)))} all name images",
                Place(self.path),
                hint="Choose one with --path-column.",
            )
        return named[0]

    def _is_path_heading(self, column: int) -> bool:
        heading = plain(self.heading(column))
        return bool(heading and _PATH_HEADING.fullmatch(heading))

    def _adopt(self, reading: DialectGuess) -> None:
        self.dialect, self.path_column, self.rule = reading.dialect, reading.column, reading.rule
        rows = [(n, text, cells) for n, text, cells in self.dialect.rows(self._lines) if cells]
        paths = [self._cell(cells, self.path_column) for _, _, cells in rows]
        files = self._folder.find(paths, self.rule)
        is_data = [
            (file != MISSING or has_image_name(path)) and not self.is_comment(text, cells)
            for (_, text, cells), path, file in zip(rows, paths, files, strict=True)
        ]
        self.rows = [cells for (_, _, cells), data in zip(rows, is_data, strict=True) if data]
        above = rows[: is_data.index(True)] if self.rows else []
        if not self.rows and rows and _known(rows[0][2]):
            above, self.rows = rows[:1], [cells for _, _, cells in rows[1:]]
        self.rows = self.rows or [cells for _, _, cells in rows] or [[]]
        self.header: list[str] = []
        self.header_line = 0
        self.last_line_above = 0
        for number, text, cells in above:
            if self._resembles_data(cells) and not text.startswith(COMMENT_MARKS):
                break  # its file is missing, which has to be reported
            self.last_line_above = number
            header = self._as_header(text)
            # A comment or a row of units below a header does not replace it.
            is_lesser = text.startswith(COMMENT_MARKS) or _known(header) < _known(self.header)
            if header and not (self.header and is_lesser):
                self.header, self.header_line = header, number

    def is_comment(self, text: str, cells: Sequence[str]) -> bool:
        if not text.lstrip().startswith(COMMENT_MARKS):
            return False
        return self.path_column > 0 or self._folder.find(cells[:1], self.rule) == [MISSING]

    @staticmethod
    def _cell(cells: Sequence[str], column: int) -> str:
        return cells[column] if column < len(cells) else ""

    @property
    def width(self) -> int:
        return Counter(map(len, self.rows)).most_common(1)[0][0]

    def values(self, column: int) -> list[str]:
        return [row[column] for row in self.rows if column < len(row) and row[column]]

    def is_numeric(self, column: int) -> bool:
        values = self.values(column)
        return 2 * sum(bool(NUMBER.fullmatch(value)) for value in values) > len(values)

    def _resembles_data(self, cells: list[str]) -> bool:
        path = self._cell(cells, self.path_column)
        if len(cells) != self.width or _PATH_HEADING.fullmatch(plain(path)):
            return False
        if any(plain(cell) in LABEL_HEADINGS and len(cell) > 1 for cell in cells):
            return False
        return any(
            cell in self.values(column) or (NUMBER.fullmatch(cell) and self.is_numeric(column))
            for column, cell in enumerate(cells)
        )

    def _as_header(self, text: str) -> list[str]:
        text = text.lstrip("#/ ") if text.startswith(COMMENT_MARKS) else text
        spaced = self.dialect.delimiter == " "
        cells = [cell.strip("\"'") for cell in text.split()] if spaced else self.dialect.split(text)
        others = [column for column in range(self.width) if column != self.path_column]
        numeric = all(map(self.is_numeric, others))
        names_path = bool(_PATH_HEADING.fullmatch(plain(self._cell(cells, self.path_column))))
        if len(cells) == self.width - 1 > 1 and not names_path and (numeric or not spaced):
            return ["", *cells]  # CelebA and R give the first column no heading
        if spaced:  # any title has cells, so a header has to prove itself
            is_named = names_path or bool(set(cells) & set(self._asked[:3]))
            fits = len(cells) == self.width or (len(cells) < self.width and not numeric)
            return cells if is_named and fits and len(cells) > 1 else []
        return cells if len(cells) >= self.width else []

    def _note_start(self) -> None:
        above = [n for n, _ in self._lines if n <= self.last_line_above and n != self.header_line]
        titles = [n for n, text in self._lines if n in above and not text.startswith(COMMENT_MARKS)]
        if titles:
            many = len(titles) > 1
            self.assumed.append(
                f"line{'s' * many} {listed(map(str, titles), 5)} {'are' if many else 'is'} a title"
            )
        if self.header:
            self.assumed.append(f"line {self.header_line} is a header")
        if self.path_column and not self._asked.path:
            self.assumed.append(f"paths are in {self.describe(self.path_column)}")

    def heading(self, column: int) -> str:
        return self._cell(self.header, column)

    def describe(self, column: int) -> str:
        return (
            f"column {self.heading(column)!r}" if self.heading(column) else f"column {column + 1}"
        )

    def column(self, name: str) -> int:
        """The column that a flag names."""
        for headings, wanted in ((self.header, name), (list(map(plain, self.header)), plain(name))):
            if wanted and wanted in headings:
                return headings.index(wanted)
        width = max(len(self.header), *map(len, self.rows))
        if name.isdecimal() and 1 <= int(name) <= width:
            return int(name) - 1
        known = f", or one of {listed(filter(None, self.header))}" if self.header else ""
        raise UsageError(
            f"{self.path} has no column {name!r}",
            hint=f"{suggestion(name, self.header)}Give a number from 1 to {width}{known}.",
        )
