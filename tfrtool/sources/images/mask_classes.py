"""The colours that RGB masks show their classes in, from `--classes`."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tfrtool.errors import DataError, Place
from tfrtool.images.masks import LARGEST_ID, ClassColours
from tfrtool.images.recipe import Colour
from tfrtool.sources.classes import by_id, class_name
from tfrtool.sources.images.dialect import ListDialect
from tfrtool.sources.images.header import bare_heading
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.textio.text_file import TextFile

_LEVELS = re.compile(r"[(\[]?([0-9]+)[, ]+([0-9]+)[, ]+([0-9]+)[)\]]?")
_HEX = re.compile("#[0-9A-Fa-f]{6}")
_CVAT = re.compile(r"(.+?):([0-9]+, *[0-9]+, *[0-9]+)(?::[^:]*){0,2}")  # name:r,g,b:parts:actions
_LEVELS_FIRST = re.compile(r"([0-9]+)\s+([0-9]+)\s+([0-9]+)\s+(.+)")  # as CamVid has it
_COLOUR_HEADINGS = ("r", "g", "b", "red", "green", "blue")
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
    rows = dict(_rows(path))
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


def _rows(path: str) -> Iterator[tuple[int, _Row | None]]:
    """Each line's number and row, but for blanks, comments, a header and a title above that."""
    lines = [
        (number, _cells(line.strip()))
        for number, line in enumerate(TextFile(path).lines(), 1)
        if line.strip(" \t,;") and (_HEX.match(line) or not line.lstrip().startswith("#"))
    ]
    header: list[str] = []
    for at, (_, cells) in enumerate(lines):
        headings = list(map(bare_heading, cells))
        if len(cells) > 1 and {*headings} & {*_COLOUR_HEADINGS, "rgb", "color", "colour", "hex"}:
            if not _row(cells):  # a class may be called "red"
                header, lines = headings, lines[at + 1 :]
            break
    # The columns may be headed b,g,r.
    levels = [heading[0] for heading in header if heading in _COLOUR_HEADINGS]
    order = list(map(levels.index, "rgb")) if sorted(levels) == [*"bgr"] else [0, 1, 2]
    for number, cells in lines:
        row = _row(cells)
        yield number, row and row._replace(colour=_colour([row.colour[at] for at in order]))


def _cells(line: str) -> list[str]:
    if match := _CVAT.fullmatch(line) or _LEVELS_FIRST.fullmatch(line):
        return list(match.groups())
    splits = (ListDialect(delimiter).split(line) for delimiter in "\t;,| ")
    return max(splits, key=lambda cells: (bool(_row(cells)), len(cells)))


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
        return _colour(list(bytes.fromhex(text[1:])))
    match = _LEVELS.fullmatch(text)
    return _colour([int(level[:9]) for level in match.groups()]) if match else None


def _colour(levels: list[int]) -> Colour:
    red, green, blue = levels
    return red, green, blue
