"""Classes in a table with headings, such as `id,name` or `index,mid,display_name`."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from tfrtool.sources.class_forms.class_list import (
    CODE,
    ID,
    ClassList,
    are_ids,
    as_ids,
    from_columns,
)

# In both, an earlier pattern is the better match. Headings are in lower case, and only letters.
_ID_HEADINGS = (
    r"(class|label|category)?id",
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


class _Column(NamedTuple):
    heading: str
    cells: Sequence[str]

    def id_rank(self) -> int:
        return _rank(self.heading, _ID_HEADINGS)


def _rank(heading: str, patterns: Sequence[str]) -> int:
    """The number of the first pattern that matches, or the count of patterns if none does."""
    bare = re.sub(r"[\W\d_]", "", heading.lower())
    return next((n for n, each in enumerate(patterns) if re.fullmatch(each, bare)), len(patterns))


def is_heading(cell: str) -> bool:
    """Whether this is a usual heading in a table of classes, and so an unusual class."""
    patterns = (*_ID_HEADINGS[:2], *_NAME_HEADINGS[:3], _CODE_HEADINGS)
    return bool(re.fullmatch(r"\D+", cell)) and _rank(cell, patterns) < len(patterns)


def is_name_heading(cell: str) -> bool:
    return is_heading(cell) and _rank(cell, _NAME_HEADINGS) in (1, 2)


def read(lines: Sequence[str]) -> ClassList | None:
    """The classes under the table's headings, or None if the lines are no such table."""
    for delimiter in "\t;,|":
        if delimiter in lines[0] and (found := _read_with(delimiter, lines)):
            return found
    return None


def _read_with(delimiter: str, lines: Sequence[str]) -> ClassList | None:
    # The space takes the place of a line break within quotes.
    reader = csv.reader((f"{line} " for line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        header, *rows = ([cell.strip() for cell in row] for row in reader)
    except csv.Error:
        return None
    columns = [[row[at] if at < len(row) else "" for row in rows] for at in range(len(header))]
    if not _is_header(header, columns):
        return None
    if long := next((row for row in rows if any(row[len(header) :])), None):
        line = delimiter.join(long)
        raise ValueError(f"{line!r} has more cells than the header, so a name may lack quotes")
    found = read_columns(header, columns, None)
    if any(map(is_heading, header)):
        return found
    return found._replace(id_doubts=[*found.id_doubts, f"{lines[0]!r} is a header"])


def _is_header(cells: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    if any(ID.fullmatch(cell) or CODE.fullmatch(cell) for cell in cells):
        return False
    headings = list(filter(is_heading, cells))
    if headings and len(headings) == len(list(filter(None, cells))):
        return True
    if len(columns[0]) < (1 if headings else 2):
        return False
    return any(
        all(map(CODE.fullmatch, column))
        or (are_ids(column) and (bool(headings) or are_dense(as_ids(column))))
        for column in columns
    )


def read_columns(
    header: Sequence[str], columns: Sequence[Sequence[str]], ids: Sequence[int] | None
) -> ClassList:
    """Choose the columns of ids and of names. `ids` are given if they lie outside the table."""
    table = [each for each in map(_Column, header, columns) if any(each.cells)]
    doubts: list[str] = []
    if ids is None and (column := _id_column(table, doubts)):
        ids = as_ids(column.cells)
        table.remove(column)
    words = [each for each in table if not are_ids(each.cells)] or table
    if not words:
        raise ValueError("it has no column of names")
    words.sort(key=lambda each: _rank(each.heading, _NAME_HEADINGS))
    return from_columns([each.cells for each in words], ids)._replace(id_doubts=doubts)


def _id_column(table: Sequence[_Column], doubts: list[str]) -> _Column | None:
    numbers = sorted((each for each in table if are_ids(each.cells)), key=_Column.id_rank)
    for column in table:
        if column.id_rank() == 0 and column not in numbers and any(map(ID.fullmatch, column.cells)):
            odd = next(cell for cell in column.cells if not ID.fullmatch(cell))
            raise ValueError(f"the id {odd!r} is not a whole number")
    if not numbers:
        return None
    best, *others = numbers
    is_named_so = best.id_rank() < len(_ID_HEADINGS)
    if not (is_named_so or are_dense(as_ids(best.cells))):
        doubts.append(f"the ids are by line, not from {best.heading!r}")
        return None
    if not is_named_so or any(each.id_rank() < 2 for each in others):
        doubts.append(f"the ids are from {best.heading!r}")
    return best


def are_dense(numbers: Sequence[int]) -> bool:
    """Whether the numbers look like ids: all different, from 0 or 1, and with few gaps."""
    is_compact = min(numbers) in (0, 1) and max(numbers) < 1.5 * len(numbers)
    return is_compact and len(set(numbers)) == len(numbers)
