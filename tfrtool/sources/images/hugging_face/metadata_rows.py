"""The rows of one `metadata.jsonl` or `metadata.csv`."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from tfrtool.sources.images.lists.dialect import CaptionDialect, ListDialect
from tfrtool.text import shown
from tfrtool.textio.json_scanner import loads
from tfrtool.textio.json_text import TOO_DEEP
from tfrtool.textio.text_file import MAX_LINE_LENGTH, LineReader, TextFile

Row = tuple[int, dict[str, Any] | str]  # a line's number, and its values or what is wrong with it

_LINES_TO_HEADER = 20


class JsonLines:
    def __init__(self, text: TextFile) -> None:
        self.path, self._text = text.path, text
        self.columns: dict[str, None] = {}
        for _, row in self.rows():
            self.columns |= dict.fromkeys(row) if isinstance(row, dict) else {}

    def rows(self, caption_column: str | None = None) -> Iterator[Row]:
        lines = LineReader(self.path, self._text.pieces(), MAX_LINE_LENGTH)
        for number, line in enumerate(lines, 1):
            if line := line.lstrip("\ufeff").strip():  # `cat` repeats the byte order mark
                yield number, json_row(line)


def json_row(line: str) -> dict[str, Any] | str:
    try:
        value = loads(line)
    except json.JSONDecodeError as error:
        return f"not valid JSON at column {error.colno} ({error.msg})"
    except RecursionError:
        return TOO_DEEP
    except ValueError as error:
        return str(error)
    return value if type(value) is dict else f"{shown(value)} is not a JSON object"


class Csv:
    """The header is the first line that names `path_column`. Without one, there are no columns."""

    def __init__(self, text: TextFile, path_column: str) -> None:
        self.path, self._text = text.path, text
        headers = (
            (number, delimiter, cells)
            for number, line in enumerate(islice(text.lines(), _LINES_TO_HEADER), 1)
            for delimiter in ",;\t|"
            if path_column in (cells := ListDialect(delimiter).split(line))
        )
        self._header_line, self.delimiter, self._header = next(headers, (0, ",", []))
        self.columns = [
            name if name and name not in self._header[:at] else f"{name or 'column'}_{at + 1}"
            for at, name in enumerate(self._header)
        ]

    def rows(self, caption_column: str | None = None) -> Iterator[Row]:
        width, dialect = len(self.columns), ListDialect(self.delimiter)
        if caption_column in self.columns:
            dialect = CaptionDialect.of(dialect, self.columns.index(caption_column), width)
        lines = islice(enumerate(self._text.lines(), 1), self._header_line, None)
        for number, _, cells in dialect.rows((n, line.lstrip("\ufeff")) for n, line in lines):
            if cells is None:
                yield number, "a quote is not closed"
            elif len(cells) > width:
                yield number, f"{len(cells)} cells, where {width} are expected"
            elif cells not in ([], self._header):
                yield number, dict(zip(self.columns, cells + [""] * width, strict=False))
