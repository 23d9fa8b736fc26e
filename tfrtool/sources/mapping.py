"""Mapping files, as people type or export them: an old value and a new one on each line."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tfrtool.errors import NOWHERE, DataError, Place
from tfrtool.text import shorten
from tfrtool.textio.cells import whole_number
from tfrtool.textio.json_text import parse_json
from tfrtool.textio.text_file import TextFile

_EXAMPLE = "Write an old value and a new one on each line, as in 3,0 or cat,animal."
_SEPARATORS = ("\t", "->", "=>", "→", ";", ",", "|", "=", ":", " ")  # the earlier wins a tie
# `#3,0` is a comment, but `#N/A,0` and `#cats,pets` are values.
_COMMENT = re.compile(r"#(?![^\W\d]\S*[,;\t])|sep=.$")
_NOUN = r"([ _-]?(label|class|id|name|value))?"
_OLD = re.compile(f"(old|from|source|src|before|orig|original){_NOUN}", re.IGNORECASE)
_NEW = re.compile(f"(new|to|target|dst|after){_NOUN}", re.IGNORECASE)
_HEADING = re.compile(f"(label|class|id|name|index|new){_NOUN}", re.IGNORECASE)


class Pair(NamedTuple):
    old: str
    new: str
    place: Place = NOWHERE


def read_mapping(path: str, encoding: str | None = None) -> list[Pair]:
    """The pairs in two columns of text, under an optional header, or in a JSON object."""
    text = TextFile(path, encoding).read()
    if text.lstrip().startswith("{"):
        # As a list of pairs, so that a repeated key is not lost.
        pairs = from_items(parse_json(text, path, make_object=list), Place(path))
    else:
        pairs = _from_lines(text, path)
    if not pairs:
        raise DataError("the mapping is empty", Place(path), hint=_EXAMPLE)
    return pairs


def from_items(items: Iterable[tuple[object, object]], place: Place = NOWHERE) -> list[Pair]:
    return [Pair(_as_text(old, place), _as_text(new, place), place) for old, new in items]


def _as_text(value: object, place: Place) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if not isinstance(value, bool) and (
        isinstance(value, str) or whole_number(str(value)) is not None
    ):
        return str(value)
    reason = f"{shorten(repr(value), 40)} is neither a whole number nor text"
    raise DataError(reason, place, hint="A label is one or the other.")


def _from_lines(text: str, path: str) -> list[Pair]:
    lines = [
        (Place(path, line=number), line)
        for number, line in enumerate(text.replace("\xa0", " ").split("\n"), 1)
        if line.strip(',;|" \t') and not _COMMENT.match(line.strip())
    ]
    for separator in _SEPARATORS if lines else ():
        if columns := _named_columns(_cells(lines[0][1], separator)):
            return list(_pairs(lines, separator, columns))[1:]
    separator = max(
        _SEPARATORS,
        key=lambda each: sum(len(_filled(_cells(line, each))) == 2 for _, line in lines),
    )
    pairs = list(_pairs(lines, separator, None))
    return pairs[1:] if pairs and _is_header(pairs[0], pairs[1:]) else pairs


def _named_columns(header: list[str]) -> list[int] | None:
    """The positions of the old and the new column, if the header names both."""
    found = [[n for n, cell in enumerate(header) if side.fullmatch(cell)] for side in (_OLD, _NEW)]
    return [*found[0], *found[1]] if len(found[0]) == len(found[1]) == 1 else None


def _pairs(
    lines: list[tuple[Place, str]], separator: str, columns: list[int] | None
) -> Iterator[Pair]:
    width = 0
    for place, line in lines:
        cells = _cells(line, separator)
        if columns:
            width = width or len(cells)
            fits_header = max(columns) < len(cells) and not any(cells[width:])
            cells = [cells[column] for column in columns] if fits_header else []
        if len(cells := _filled(cells)) != 2:
            reason = f"{shorten(line.strip(), 60)!r} is not two values"
            raise DataError(reason, place, hint=_EXAMPLE)
        yield Pair(cells[0], cells[1], place)


def _filled(cells: list[str]) -> list[str]:
    """Drop empty cells, since a spreadsheet exports its empty columns too."""
    return [cell for cell in cells if cell]


def _cells(line: str, separator: str) -> list[str]:
    line = re.sub(r'\s+#(\s[^"]*)?$', "", line)
    if len(separator) > 1:
        line, separator = line.replace(separator, "\t"), "\t"
    elif separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _is_header(first: Pair, rest: list[Pair]) -> bool:
    """Whether the first pair is two usual headings, or words above a column of numbers."""
    if any(re.match(r"[-+]?[0-9]", cell) for cell in (first.old, first.new)):
        return False
    if _HEADING.fullmatch(first.old) and _HEADING.fullmatch(first.new):
        return True
    columns = ([pair.old for pair in rest], [pair.new for pair in rest])
    return bool(rest) and any(None not in map(whole_number, column) for column in columns)
