"""The colours that RGB masks show their classes in, from `--classes`."""

import re
from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import NamedTuple

from tfrtool.conventions.features import best_name
from tfrtool.errors import DataError, Place
from tfrtool.images.masks import LARGEST_ID, ClassColours
from tfrtool.images.recipe import Colour
from tfrtool.sources.classes import by_id, class_name
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.lists.dialect import ListDialect
from tfrtool.sources.images.lists.header import bare_heading, cell_at
from tfrtool.textio.text_file import TextFile

_LEVEL = r"([0-9]{1,9})(?:\.0+)?"
_LEVELS = re.compile(rf"[(\[]?{_LEVEL}[, ]+{_LEVEL}[, ]+{_LEVEL}[)\]]?")
_HEX = re.compile("#[0-9A-Fa-f]{6}")
_NO_ROW = re.compile(r"[\s,;]*|#(?![0-9A-Fa-f]{6}\b).*")
# Ways to split a line into cells. The one that gives the most rows holds for the whole file.
_SPLITTERS: list[Callable[[str], list[str]]] = [
    *(ListDialect(delimiter).split for delimiter in "\t;,|"),
    lambda line: [cell.strip() for cell in line.split(":")[:2]],  # CVAT: name:r,g,b:parts:actions
    lambda line: line.split(None, 3),  # CamVid: r g b name
    lambda line: line.rsplit(None, 3),
]
_HINT = "Write name,r,g,b or id,name,r,g,b on each line, with levels from 0 to 255."


class MaskClasses(NamedTuple):
    names: Mapping[int, str]
    colours: ClassColours


class _Row(NamedTuple):
    number: int | None
    name: str
    colour: Colour


def mask_classes(source: LabelSource) -> MaskClasses:
    """The classes of `--classes`, which may also be a file of names alone."""
    path = source.options.classes
    return (path and read_colours(path)) or MaskClasses(by_id(source.numbering(0).pinned or {}), {})


def read_colours(path: str) -> MaskClasses | None:
    """None if the file gives no colours. Ids that it does not state follow its lines, from 0."""
    rows = _rows(path)
    if 2 * sum(row is not None for row in rows.values()) < max(1, len(rows)):
        return None
    names: dict[int, str] = {}
    ids: dict[str, int] = {}
    colours: dict[Colour, int] = {}
    for line, row in rows.items():
        place = Place(path, line=line)
        if not row or max(row.colour) > 255 or (row.number or 0) > LARGEST_ID:
            raise DataError("this is not a class and its colour", place, hint=_HINT)
        number = ids.setdefault(row.name, len(ids)) if row.number is None else row.number
        names.setdefault(number, row.name)
        if (other := colours.setdefault(row.colour, number)) != number:
            reason = f"{row.name!r} has the same colour as {names[other]!r}"
            raise DataError(reason, place, hint="Keep one of them.")
    return MaskClasses(dict(sorted(names.items())), colours)


def _rows(path: str) -> dict[int, _Row | None]:
    """Each line's row by its number, but for blanks, comments, a header and a title above that."""
    numbered = ((number, line.strip()) for number, line in enumerate(TextFile(path).lines(), 1))
    lines = {number: line for number, line in numbered if not _NO_ROW.fullmatch(line)}
    tables = ({number: split(line) for number, line in lines.items()} for split in _SPLITTERS)
    return max(map(_rows_of_table, tables), key=lambda rows: sum(map(bool, rows.values())))


def _rows_of_table(table: dict[int, list[str]]) -> dict[int, _Row | None]:
    for line in takewhile(lambda line: not _row(table[line]), table):
        if columns := _named_columns(list(map(bare_heading, table[line]))):
            below = ((number, cells) for number, cells in table.items() if number > line)
            return {number: _row([cell_at(cells, c) for c in columns]) for number, cells in below}
    return {number: _row(cells) for number, cells in table.items()}


def _named_columns(headings: list[str]) -> list[int]:
    """The columns of any id, of the name and of the colour, or none if this is no header."""

    def find(*patterns: str) -> list[int]:
        names = [best_name([pattern], headings) for pattern in patterns]
        return [headings.index(name) for name in names if name is not None]

    levels = find("r|red", "g|green", "b|blue")
    colour = levels if len(levels) == 3 else find("rgb|hex|colou?r(rgb)?")
    number = find("(class|label)?(id|idx|index)")
    others = [c for c, heading in enumerate(headings) if heading and c not in colour + number]
    name = [*find("(class|label)?names?"), *others][:1]
    return number + name + colour if name and colour else []


def _row(cells: list[str]) -> _Row | None:
    """A colour at either end, and beside it a name, which may have an id before or after it."""
    for width in (3, 1):
        for part, rest in ((cells[-width:], cells[:-width]), (cells[:width], cells[width:])):
            if not (colour := _parse_colour(" ".join(part))):
                continue
            if len(rest) == 1 and rest[0]:
                return _Row(None, class_name(rest[0]), colour)
            for number, name in (rest, rest[::-1]) if len(rest) == 2 else ():
                if number.isdecimal() and len(number) < 10 and name:
                    return _Row(int(number), class_name(name), colour)
    return None


def _parse_colour(text: str) -> Colour | None:
    if _HEX.fullmatch(text):
        red, green, blue = bytes.fromhex(text[1:])
    elif match := _LEVELS.fullmatch(text):
        red, green, blue = map(int, match.groups())
    else:
        return None
    return red, green, blue
