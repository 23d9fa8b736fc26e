"""Splitting a list's lines into cells. The best way is the one that finds the most files."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from tfrtool.sources.images.compact_strings import MISSING
from tfrtool.sources.images.folder import IMAGE_EXTENSION, ImageFolder, PathRule, has_image_name

COMMENT_MARKS = ("#", "// ")

_DELIMITERS = "\t,;|"
_MOST_CELLS_BESIDE_A_PATH = 3  # to try, on lines that are split at spaces
_MOST_LINES_IN_A_CELL = 200
_CELL = re.compile(r""""[^"]*"(?!\S)|'[^']*'(?!\S)|\S+""")
_QUOTED = r'"(?:[^"]|"")*+"'
_TRAILING_COMMENT = re.compile(r"\s#(\s.*)?$")

SplitLine = tuple[int, str, list[str] | None]


@dataclass(frozen=True)
class ListDialect:
    """How lines are split. If the delimiter is a space, the path may hold spaces too."""

    delimiter: str
    before: int = 0  # with spaces: the number of cells before the path
    after: int | None = None  # and after it; None if the path ends at its extension

    def split(self, line: str) -> list[str]:
        """The cells, without quotes, padding or empty ones at the end."""
        if self.delimiter == " ":
            return self._split_at_spaces(line)
        cells = self._split_quoted(line) if '"' in line else line.split(self.delimiter)
        cells = [cell.strip() for cell in cells]
        if "'" in line:
            cells = list(map(_unquoted, cells))
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def rows(self, lines: Iterable[tuple[int, str]]) -> Iterator[SplitLine]:
        """The number, text and cells of each row. The cells are None where a quote stays open."""
        numbered = iter(lines)
        for number, line in numbered:
            if '"' in line and self.delimiter != " " and not line.startswith(COMMENT_MARKS):
                for _ in range(_MOST_LINES_IN_A_CELL):
                    if not self._is_open(line) or not (more := next(numbered, None)):
                        break
                    line += "\n" + more[1]
                if self._is_open(line) or ("\n" in line and self._has_stray_quote(line)):
                    yield number, line, None
                    continue
            yield number, line, self.split(line)

    def columns(self, text: str, width: int) -> list[list[str]] | None:
        """What `split` gives for each line of a text, by column, or None if a line is not plain.

        A plain line is no comment, and has `width` cells. Between spaces, the last cell may be
        several words.
        """
        spaced = self.delimiter == " "
        marks = [mark for mark in ("#", "// ", *("\"'" if spaced else "")) if mark in text]
        if any(odd in text for odd in "\ufeff\x1e\x1f"):
            return None
        if any(re.search(rf"{mark}(?<!\S{mark})", text) for mark in marks):
            return None
        if spaced and (width <= self.before or self.after not in (None, width - self.before - 1)):
            return None
        columns = self._cut_at_every_delimiter(text, width) or self._cut_by_pattern(text, width)
        if spaced or not columns:
            return columns
        if '"' in text:
            columns = [[cell.strip('"') for cell in column] for column in columns]
        columns = [list(map(str.strip, column)) for column in columns]
        return [list(map(_unquoted, column)) for column in columns] if "'" in text else columns

    def _cut_at_every_delimiter(self, text: str, width: int) -> list[list[str]] | None:
        """The quickest way, for text in which no cell holds a delimiter."""
        if '"' in text:
            return None
        spaced = self.delimiter == " "
        marked = text.replace("\n", f"{self.delimiter}\0{self.delimiter}")  # text has no NUL
        count = (len(marked) - len(text)) // 2
        cells = marked.split() if spaced else marked.split(self.delimiter)
        if cells[width :: width + 1] != ["\0"] * count:
            return None
        columns = [cells[column : count * (width + 1) : width + 1] for column in range(width)]
        later = columns[self.before + 1 :] if spaced else []
        # A path with spaces would run on to a later extension.
        return None if any(re.search(r"\.[A-Za-z]", "".join(c)) for c in later) else columns

    def _cut_by_pattern(self, text: str, width: int) -> list[list[str]] | None:
        # Each line gives what came before it, which must be nothing, and then its cells.
        pieces = re.split(self._plain_line(width), text)
        if any(pieces[:: width + 1]):
            return None
        return [pieces[column + 1 :: width + 1] for column in range(width)]

    def _plain_line(self, width: int) -> str:
        if self.delimiter != " ":
            cell = rf'("[^"\n]*+"|[^{self.delimiter}"\n]*+)'
            return "(?m)^" + re.escape(self.delimiter).join([cell] * width) + r"\n"
        cells = [r"(\S++)"] * width
        if self.after is None:
            cells[-1] = r"(\S++(?: \S++)*+)"
            cells[self.before] = rf"""((?>(?=\S).*{IMAGE_EXTENSION}["']?(?=\s)|\S+))"""
        else:
            cells[self.before] = r"(\S.*?)(?<!\s)"
        return r"(?m)^[ \t]*+" + r"[ \t]++".join(cells) + r"[ \t]*+\n"

    def _is_open(self, line: str) -> bool:
        """Whether a line break after this would become part of a cell."""
        cells = self._split_quoted(line + "\n")
        return cells[-1].endswith("\n") and cells != self._split_quoted(line)

    def _has_stray_quote(self, row: str) -> bool:
        """Whether a row of several lines was joined by a quote that is no cell's own."""
        cell = rf"(?: *{_QUOTED} *(?![^{self.delimiter}])|[^{self.delimiter}\n]*)"
        return not re.fullmatch(rf"(?>{cell})(?:[{self.delimiter}](?>{cell}))*+", row)

    def _split_quoted(self, line: str) -> list[str]:
        try:
            return next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        except csv.Error:
            return [line]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        cell = r"""(?:"[^"]*"|\S+)"""
        start = rf"\s*((?:{cell}\s+){{{self.before}}})"
        if self.after is None:
            return re.compile(rf"""{start}(.*{IMAGE_EXTENSION}["']?)(\s.*|)""")
        return re.compile(rf"{start}(\S.*?)((?:\s+{cell}){{{self.after}}})\s*")

    def _split_at_spaces(self, line: str) -> list[str]:
        if "#" in line and not line.startswith("#"):
            line = _TRAILING_COMMENT.sub("", line)
        match = self._pattern.fullmatch(line)
        if '"' not in line and "'" not in line:
            return [*match[1].split(), match[2], *match[3].split()] if match else line.split()
        if not match:
            return list(map(_unquoted, _CELL.findall(line)))
        return list(map(_unquoted, [*_CELL.findall(match[1]), match[2], *_CELL.findall(match[3])]))


@dataclass(frozen=True)
class CaptionDialect(ListDialect):
    """Keeps one cell as it is written, since spaces, `#` and stray quotes belong to a caption."""

    column: int = 1
    takes_rest: bool = True  # whether the caption runs to the end of the line

    @classmethod
    def of(cls, plain: ListDialect, column: int, width: int | None) -> Self:
        """A caption in the last of `width` cells may hold any delimiter but a tab."""
        takes_rest = column + 1 == width and plain.delimiter != "\t"
        return cls(plain.delimiter, plain.before, plain.after, column, takes_rest)

    def split(self, line: str) -> list[str]:
        cells = super().split(line)
        if len(cells) <= self.column or (self.delimiter == " " and not self.takes_rest):
            return cells
        if self.delimiter == " ":
            match = self._pattern.fullmatch(line)
            rest, done = (match[3], self.before + 1) if match else (line, 0)
            caption = rest.split(None, self.column - done)[-1].strip()
        elif match := self._caption_pattern.match(line):
            caption = match[1].strip().rstrip(f"{self.delimiter} ")
        else:
            return cells
        later = [] if self.takes_rest else cells[self.column + 1 :]
        if re.fullmatch(_QUOTED, caption):
            caption = caption[1:-1].replace('""', '"')
        return [*cells[: self.column], caption, *later]

    @cached_property
    def _caption_pattern(self) -> re.Pattern[str]:
        cell = rf"(?: *{_QUOTED})?+[^{self.delimiter}]*+"
        caption = ".*" if self.takes_rest else cell
        return re.compile(rf"(?s)(?:{cell}[{self.delimiter}]){{{self.column}}}({caption})")


def _unquoted(cell: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "\"'"
    return cell[1:-1] if is_quoted and cell[0] not in cell[1:-1] else cell


class DialectGuess(NamedTuple):
    """One way to read a list, with the evidence for it."""

    dialect: ListDialect
    column: int  # of the path
    rule: PathRule
    found: int  # the number of lines whose file exists
    score: tuple[int, ...]


def dialect_guesses(lines: Sequence[str], folder: ImageFolder) -> list[DialectGuess]:
    """Every plausible way to split these lines, the best first."""
    columns = list(_candidate_columns(lines))
    guesses: list[DialectGuess] = []
    for make_rule in folder.rule_makers():
        for dialect, column, rows in columns:
            paths = [row[column] for row in rows]
            rule = make_rule(paths)
            files = folder.find(paths, rule)
            found = {path for path, file in zip(paths, files, strict=True) if file != MISSING}
            named = [row for row in rows if row[column] in found or has_image_name(row[column])]
            # Numeric labels can match files named 0.jpg and 1.jpg, but only a few distinct ones.
            score = (len(found), len(named), sum(len(row) > 1 for row in named))
            count = sum(path in found for path in paths)
            guesses.append(DialectGuess(dialect, column, rule._replace(lenient=True), count, score))
        if any(2 * guess.found >= len(lines) for guess in guesses):
            break
    return sorted(guesses, key=lambda guess: guess.score, reverse=True)


def _candidate_columns(lines: Sequence[str]) -> Iterator[tuple[ListDialect, int, list[list[str]]]]:
    for delimiter in _DELIMITERS:
        if any(delimiter in line for line in lines):
            rows = list(map(ListDialect(delimiter).split, lines))
            for column in range(max(map(len, rows))):
                yield ListDialect(delimiter), column, [row for row in rows if len(row) > column]
    widths = sorted(len(line.split()) for line in lines) or [1]
    others = max(0, widths[len(widths) // 2] - 1)
    few = range(min(others, _MOST_CELLS_BESIDE_A_PATH) + 1)
    for before in dict.fromkeys([*few, others]):
        for after in dict.fromkeys([None, *few, max(0, others - before)]):
            dialect = ListDialect(" ", before, after)
            yield dialect, before, [row for row in map(dialect.split, lines) if len(row) > before]
