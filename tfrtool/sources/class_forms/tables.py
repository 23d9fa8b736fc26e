"""Classes in a table with headings, such as `id,name` or `index,mid,display_name`."""

import csv
import re
from collections.abc import Sequence

from tfrtool.sources.class_forms.class_list import CODE, ID, ClassList, are_ids, from_columns

# In both, an earlier pattern is the better match. Headings are in lower case, and only letters.
_ID_HEADINGS = (
    r"(class|label|category)?_?id",
    r"(class|label|category)?(index|idx|number|num|no|code)|class|label|category|target",
    r".*(id|index|idx)|(unnamed)?",
)
_NAME_HEADINGS = (
    r"display(name)?",
    r"(class|label|category)?names?",
    r"class(es)?|labels?|category|categories",
    r".*name|description|words",
)
_CODE_HEADINGS = r"synset|wnid|mid"


def _rank(heading: str, patterns: Sequence[str]) -> int:
    """The number of the first pattern that matches, or the count of patterns if none does."""
    bare = re.sub(r"[\W\d_]", "", heading.lower())
    return next((n for n, each in enumerate(patterns) if re.fullmatch(each, bare)), len(patterns))


def is_heading(cell: str) -> bool:
    """Whether this is a usual heading in a table of classes, and so an unusual class."""
    patterns = (*_ID_HEADINGS[:2], *_NAME_HEADINGS[:3], _CODE_HEADINGS)
    return not re.search(r"\d", cell) and _rank(cell, patterns) < len(patterns)


def is_name_heading(cell: str) -> bool:
    return is_heading(cell) and _rank(cell, _NAME_HEADINGS) in (1, 2)


def read(lines: Sequence[str]) -> ClassList | None:
    """The classes under the table's headings, or None if the lines are no such table."""
    for delimiter in "\t;,|":
        if delimiter not in lines[0]:
            continue
        try:
            header, *rows = (
                [cell.strip() for cell in row]
                for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            )
        except csv.Error:
            continue
        columns = [[*row, *[""] * len(header)][: len(header)] for row in rows]
        columns = list(map(list, zip(*columns, strict=True)))
        if not rows or not _is_header(header, columns):
            continue
        if long := next((row for row in rows if any(row[len(header) :])), None):
            line = delimiter.join(long)
            raise ValueError(f"{line!r} has more cells than the header, so a name may lack quotes")
        return read_columns(header, columns, None)
    return None


def _is_header(cells: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    if any(ID.fullmatch(cell) or CODE.fullmatch(cell) for cell in cells):
        return False
    filled = list(filter(None, cells))
    if filled and all(map(is_heading, filled)):
        return True
    is_typed = any(are_ids(column) or all(map(CODE.fullmatch, column)) for column in columns)
    return is_typed and (any(map(is_heading, cells)) or len(columns[0]) > 1)


def read_columns(
    header: Sequence[str], columns: Sequence[Sequence[str]], ids: Sequence[int] | None
) -> ClassList:
    """Choose the columns of ids and of names. `ids` are given if they lie outside the table."""
    filled = [pair for pair in zip(header, columns, strict=True) if any(pair[1])]
    numbers = sorted(
        (pair for pair in filled if are_ids(pair[1])), key=lambda pair: _rank(pair[0], _ID_HEADINGS)
    )
    words = [pair for pair in filled if pair not in numbers]
    doubts = []
    if ids is None:
        for heading, cells in words:
            is_id_column = _rank(heading, _ID_HEADINGS) == 0 and any(map(ID.fullmatch, cells))
            if is_id_column:
                odd = next(cell for cell in cells if not ID.fullmatch(cell))
                raise ValueError(f"the id {odd!r} is not a whole number")
    if ids is None and numbers:
        heading, cells = numbers[0]
        values = list(map(int, cells))
        is_named_so = _rank(heading, _ID_HEADINGS) < len(_ID_HEADINGS)
        if is_named_so or are_dense(values):
            ids = values
            del numbers[0]
        if not is_named_so or any(_rank(each, _ID_HEADINGS) < 2 for each, _ in numbers):
            doubts.append(f"the ids are {'from' if ids else 'by line, not from'} {heading!r}")
    words = sorted(words or numbers, key=lambda pair: _rank(pair[0], _NAME_HEADINGS))
    if not words:
        raise ValueError("it has no column of names")
    return from_columns([cells for _, cells in words], ids)._replace(doubts=doubts)


def are_dense(numbers: Sequence[int]) -> bool:
    """Whether the numbers look like ids: all different, from 0 or 1, and with few gaps."""
    is_compact = min(numbers) in (0, 1) and max(numbers) < 1.5 * len(numbers)
    return is_compact and len(set(numbers)) == len(numbers)
