"""A class on each line: a name, perhaps with an id and a code before or after it.

A name may itself hold a number, as `Boeing 737` does. So a line is cut up only if every line can be
cut in the same way, and the whole lines remain as a second reading.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tfrtool.sources.class_forms import tables
from tfrtool.sources.class_forms.class_list import (
    CODE,
    ID,
    ClassList,
    Reading,
    are_ids,
    as_ids,
    from_columns,
)

_OURS = re.compile(r"(?P<cell>[0-9]{1,18})(?P<gap>:)(?P<rest>\S.*)")  # its names stand as they are
_COMMENT = re.compile(r"#(\s.*)?|sep=.")
_BLANK = " \t\xa0,;"  # a spreadsheet exports its empty cells too
_MARKS = r",;:=|\t"
_GAP = rf"(?P<gap>\s*+[{_MARKS}]\s*+|\s++)"
_QUOTED = re.compile(r""""((?:[^"]|"")*)",?|'(.*)',?""")
_NAME_WITH_NUMBER = re.compile(rf"[^/{_MARKS}]+ [0-9]+")
_HAS_NUMBER = re.compile(rf"^[0-9]+[.)]?[\s{_MARKS}]|[\s{_MARKS}][0-9][0-9.eE+]*$")


def _at_either_end(cell: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    quoted = rf"""(?P<quote>["']?)(?P<cell>{cell})(?P=quote)"""
    return (
        re.compile(rf"{quoted}{_GAP}(?P<rest>.+)"),
        re.compile(rf"(?P<rest>.*?\S){_GAP}{quoted}[,;]*"),
    )


_ID_FIRST, _ID_LAST = _at_either_end(ID.pattern.removeprefix("-?"))
_CODE_FIRST, _CODE_LAST = _at_either_end(CODE.pattern)
# `create` has never saved bare names that all start like this, so the number must be an id.
_PLAIN_ID_FIRST = re.compile(r"(?P<cell>[0-9]{1,18})(?P<gap> *[:,;\t]| )(?P<rest>.+)")
_WORD_FIRST = re.compile(r"(?P<cell>[^,;:\t]+)(?P<gap>[,;:\t])(?P<rest>.+)")


class _Cut(NamedTuple):
    """Every line, cut into a cell at one end and the rest."""

    cells: list[str]
    rests: list[str]
    is_apart: bool  # whether more than a space sets the cell apart, such as a comma


def _cut(pattern: re.Pattern[str], lines: Sequence[str]) -> _Cut | None:
    cells, rests, is_apart = [], [], True
    for line in lines:
        if not (match := pattern.fullmatch(line)):
            return None
        cells.append(match["cell"])
        rests.append(match["rest"])
        is_apart = is_apart and bool(match["gap"].strip(" \xa0"))
    return _Cut(cells, rests, is_apart)


def are_sorted_names(text: str) -> bool:
    """Whether these may be names such as `Apollo 1`, in the order in which `create` saves them."""
    lines = text.splitlines()
    is_plain = all(map(_NAME_WITH_NUMBER.fullmatch, lines))
    return is_plain and lines == sorted(lines)


def read(text: str, *, prefer_whole: bool) -> ClassList:
    """`prefer_whole` cuts off only a leading id, unless the labels need more to be cut."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    whole = Reading(lines)
    if ours := _cut(_OURS, lines):
        return ClassList([Reading(ours.rests, as_ids(ours.cells)), whole])
    rows = [row for row in text.split("\n") if row.strip(_BLANK)]
    # A bare `#` is a class, as in a set of symbols, unless there are other comments.
    if any(_COMMENT.fullmatch(line) and line != "#" for line in lines):
        rows = [row for row in rows if not _COMMENT.fullmatch(row.strip())]
    if not rows:
        return ClassList([whole])
    found = tables.read(rows) or _read_rows([row.strip() for row in rows])
    leading = _cut(_PLAIN_ID_FIRST, lines)
    has_leading_ids = leading and (leading.is_apart or _counts_up(as_ids(leading.cells)))
    if prefer_whole and not has_leading_ids and found.readings[0] != whole:
        return ClassList([whole, *found.readings], name_doubts=[_taken_whole(lines[0])])
    return found._replace(readings=[*found.readings, whole])


def _read_rows(rows: list[str]) -> ClassList:
    heading = rows[0].split()
    has_header = len(rows) > 1 and len(heading) > 1 and all(map(tables.is_heading, heading))
    return _read_cells(rows[1:] if has_header else rows) or _read_names(rows)


def _read_cells(lines: list[str]) -> ClassList | None:
    """Lines that have an id, a code or both, or else None."""
    rests, codes, ids, doubts = lines, [], None, []
    if cut := _cut(_CODE_FIRST, rests):
        rests, codes = cut.rests, [cut.cells]
        if are_ids(cells := list(map(_unquoted, rests))):
            return from_columns(codes, as_ids(cells))
    for pattern in (_ID_FIRST, _ID_LAST):
        if not (cut := _cut(pattern, rests)):
            continue
        numbers, is_first = as_ids(cut.cells), pattern is _ID_FIRST
        if is_first and (codes or _cut(_CODE_FIRST, cut.rests)):
            cut = cut._replace(is_apart=len(set(numbers)) == len(numbers))
        if not _may_be_ids(numbers, cut, is_first):
            continue
        rests, ids = cut.rests, numbers
        if not _are_plainly_ids(numbers, cut, is_first):
            doubts.append(f"the number in {lines[0]!r} is its id, and no part of its name")
        break
    if ids and (cut := _cut(_CODE_FIRST, rests) or _cut(_CODE_LAST, rests)):
        rests, codes = cut.rests, [cut.cells]
    if not (ids or codes) and (cut := _cut(_CODE_LAST, rests)) and cut.is_apart:
        rests, codes = cut.rests, [cut.cells]
    if not (ids or codes):
        return None
    return from_columns([list(map(_unquoted, rests)), *codes], ids)._replace(id_doubts=doubts)


def _may_be_ids(numbers: list[int], cut: _Cut, is_first: bool) -> bool:
    if cut.is_apart:
        return is_first or len(set(numbers)) == len(numbers)
    # `1 star`, `2 stars` and `3 stars` need their numbers. A long list may repeat a few names.
    if len(set(cut.rests)) <= 0.75 * len(numbers):
        return False
    return tables.are_dense(numbers) or (is_first and _counts_up(numbers))


def _are_plainly_ids(numbers: list[int], cut: _Cut, is_first: bool) -> bool:
    if cut.is_apart:
        return is_first or tables.are_dense(numbers)
    return _counts_up(numbers) and numbers[0] in ((0, 1) if is_first else (0,))


def _counts_up(numbers: list[int]) -> bool:
    return all(after == before + 1 for before, after in pairwise(numbers))


def _read_names(lines: list[str]) -> ClassList:
    """Lines without ids. Labels may also match the part before a comma or a tab."""
    readings, doubts = [Reading(lines), Reading(list(map(_unquoted, lines)))], []
    numbered = [line for line in lines if _HAS_NUMBER.search(line) or CODE.match(line)]
    if 2 * len(numbered) >= len(lines) and not all(map(CODE.fullmatch, numbered)):
        doubts.append(_taken_whole(numbered[0]))
    elif cut := _cut(_WORD_FIRST, lines):
        parts = [Reading(list(map(_unquoted, column))) for column in (cut.rests, cut.cells)]
        readings = [*parts, *readings] if all("\t" in line for line in lines) else readings + parts
    return ClassList(readings, name_doubts=doubts)


def _taken_whole(line: str) -> str:
    return f"all of {line!r} is a name, and the ids follow the lines"


def _unquoted(cell: str) -> str:
    cell = cell.strip(_BLANK)
    if not (quoted := _QUOTED.fullmatch(cell)):
        return cell
    return quoted[2] if quoted[1] is None else quoted[1].replace('""', '"')
