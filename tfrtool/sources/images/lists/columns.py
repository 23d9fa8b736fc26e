"""Which columns of a label list hold the labels, the split and further features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfrtool.errors import DataError, Place, UsageError
from tfrtool.records.split_names import USUAL_SPLITS
from tfrtool.sources.class_forms.class_list import CODE
from tfrtool.sources.images.detection.box_columns import unheaded_box
from tfrtool.sources.images.lists.folder_labels import class_path
from tfrtool.sources.images.lists.header import (
    CAPTION_HEADINGS,
    LABEL_HEADINGS,
    ListHead,
    bare_heading,
)
from tfrtool.text import listed
from tfrtool.textio.cells import as_integer

_KNOWN_FEATURES = ("filename", "label", "label_text")
LABEL_WORD = re.compile("label|class|categor|target")
_ROW_HEADING = re.compile(
    "|index|idx|(?:image|img|row)?(?:id|no|number)|row|serial|unnamed0.?|level0"
)
_X_HEADING = re.compile(r"(?i)^[\W_]*x[\W_]*$|[\[(]x$")
_SPLIT_HEADINGS = ("split", "subset", "partition", "fold", "istrain", "isvalid", "istrainingimage")
_ENOUGH_ROWS = 10  # for numbers that only rise not to do so by chance
_PLENTY_OF_ROWS = 100  # for numbers in any order not to differ by chance
_YES_OR_NO = {"0", "1", "-1", "0.0", "1.0", "-1.0"}


@dataclass
class ColumnRoles:
    """Column numbers, from 0. With no `width`, every cell after the path is a label."""

    width: int | None
    labels: list[int] = field(default_factory=list)
    split: int | None = None
    extras: list[int] = field(default_factory=list)
    by_folder: bool = False  # whether each picture's folder is its label


def assign_roles(head: ListHead) -> ColumnRoles:
    options = head.options
    split = head.split_column
    if options.type == "text":
        return _caption_roles(head, split)
    width = len(head.header) or _width_without_header(head)
    keys = key_columns(head).values()
    is_named = head.header or options.label_column or split is not None or keys
    if not is_named and _ends_in_serial(head):
        head.assumed.append(f"{head.describe(1)} is a serial number (see --label-column)")
        return ColumnRoles(width, extras=[1], by_folder=True)
    if not is_named and _ends_in_labels(head):
        if options.type == "none" or options.has_separator:
            return ColumnRoles(None)
        if max(map(len, head.rows)) != 1 and not (width == 2 and _is_split_column(head, 1)):
            _refuse_ranks(head)
            if unheaded_box(head):
                head.assumed.append("the numbers are no boxes (see --layout detection)")
            return ColumnRoles(None)
    if options.type == "none":
        labels = []
    elif asked := options.label_column:
        names = [asked] if asked in head.header else asked.split(",")
        labels = [head.column(name.strip()) for name in names]
    elif (box := unheaded_box(head)) and box.label and not head.is_numeric(box.label):
        labels, width = [box.label], max(width, 6)
        head.assumed.append(f"labels are in {head.describe(box.label)}")
        head.assumed.append("the boxes are not wanted (see --layout detection)")
    else:
        free = [c for c in range(width) if c not in (head.path_column, split)]
        free = [c for c in free if c not in keys or _headed(head, [c], LABEL_HEADINGS)]
        labels = _guess_labels(head, free)
        if len(labels) > 1:
            head.assumed.append(f"the label is the values of {len(labels)} columns")
        elif labels and len(free) > 1:
            head.assumed.append(f"labels are in {head.describe(labels[0])}")
    roles = _with_extras(head, width, labels, split)
    roles.by_folder = not (labels or options.has_separator or options.type == "none")
    _mention_absent_labels(head, roles)
    return roles


def key_columns(head: ListHead) -> dict[str, int]:
    """The columns that --group or --key names. It may also name a feature that every list gives."""
    names = head.options.key_columns
    return {n: head.column(n) for n in names if n not in _KNOWN_FEATURES or n in head.header}


def feature_names(head: ListHead, columns: list[int]) -> list[str]:
    """A distinct name for each of these further columns."""
    names: list[str] = []
    for column in columns:
        name = head.heading(column)
        while not name or name in names:
            name = f"{name or 'column'}_{column + 1}"
        names.append(name)
    return names


def _mention_absent_labels(head: ListHead, roles: ColumnRoles) -> None:
    """Open Images lists the classes that a picture does not show too, with a confidence of 0."""
    for column in _headed(head, roles.extras, ["confidence"]) if roles.labels else ():
        if set(head.values(column)) == {"0", "1"}:
            head.assumed.append(f"a label holds even where {head.describe(column)} is 0")


def _caption_roles(head: ListHead, split: int | None) -> ColumnRoles:
    width = len(head.header) or max(head.width, 1)
    taken = head.path_column, split, *key_columns(head).values()
    free = [column for column in range(width) if column not in taken]
    spaced = head.dialect.delimiter == " "
    if head.options.label_column:
        column = head.column(head.options.label_column)
    elif head.header and free:
        found = _headed(head, free, CAPTION_HEADINGS) or _guess_labels(head, free)
        if len(found) != 1:
            raise _unclear_label(head, free)
        (column,) = found
    elif spaced or head.dialect.delimiter == ",":
        # Either may be part of a caption, which then has several cells: it starts at the first.
        after = [column for column in free if column > head.path_column]
        worded = [c for c in after if spaced or not _is_number_or_split(head, c)]
        column = (worded or after or free or [width])[0]
    else:
        column = max(free, key=lambda each: len("".join(head.values(each))), default=width)
    if len(free) > 1 and not head.options.label_column and (head.header or not spaced):
        head.assumed.append(f"captions are in {head.describe(column)}")
    later = range(column + 1, width)
    has_tail = not spaced and any(_is_number_or_split(head, each) for each in later)
    if not (head.header or has_tail or head.dialect.delimiter == "\t"):
        width = column + 1
    return _with_extras(head, width, [column], split)


def _is_number_or_split(head: ListHead, column: int) -> bool:
    return head.is_numeric(column) or _holds_splits(head, column)


def _with_extras(head: ListHead, width: int, labels: list[int], split: int | None) -> ColumnRoles:
    if head.path_column in labels:
        raise UsageError("the label column is the path column", hint="Choose another.")
    taken = {head.path_column, split, *labels}
    width = max(width, *(column + 1 for column in taken if column is not None))
    extras = [column for column in range(width) if column not in taken]
    return ColumnRoles(width, labels, split, extras)


def _width_without_header(head: ListHead) -> int:
    if head.dialect.delimiter != " ":
        return head.width
    # A class name at the end is one cell, even if it has spaces: `a.jpg 3 golden retriever`.
    for column in range(head.path_column + 1, head.width):
        if not _is_number_or_split(head, column):
            return column + 1 + _holds_splits(head, column + 1)
    return head.width


def _holds_splits(head: ListHead, column: int) -> bool:
    values = head.values(column)
    return bool(values) and {value.casefold() for value in values} <= USUAL_SPLITS.keys()


def _ends_in_labels(head: ListHead) -> bool:
    """Whether the path comes first, and every cell after it looks like a label."""
    rest = range(1, max(map(len, head.rows)))
    if head.path_column or any(_holds_splits(head, column) for column in rest[1:]):
        return False
    if len(rest) > 1 and _holds_splits(head, 1):
        return False
    full = [column for column in rest if 2 * len(head.values(column)) > len(head.rows)]
    kinds = {head.is_numeric(column) for column in full}
    if kinds == {True}:
        whole = [all(as_integer(v) is not None for v in head.values(c)) for c in full]
        is_even = len(full) == len(rest)
        return not (is_even and whole[0] and not any(whole[1:]) and len(full) > 1)
    is_ragged = len(set(map(len, head.rows))) > 1
    return len(kinds) < 2 and (head.dialect.delimiter == " " or is_ragged or len(rest) < 2)


def _headed(head: ListHead, free: list[int], usual: Sequence[str]) -> list[int]:
    """The column that has the first of these usual headings, if any has one."""
    headings = [bare_heading(head.heading(column)) for column in free]
    # Beside `x` or `Spacing[x`, a `y` is a coordinate.
    has_x = any(_X_HEADING.search(head.heading(column)) for column in free)
    for wanted in usual:
        if wanted in headings and not (wanted == "y" and has_x):
            return [free[headings.index(wanted)]]
    return []


def _guess_labels(head: ListHead, free: list[int]) -> list[int]:
    if headed := _headed(head, free, LABEL_HEADINGS):
        return headed
    for column in (splits := [column for column in free if _is_split_column(head, column)]):
        if len(splits) == len(free):
            head.assumed.append(f"{head.describe(column)} has splits (see --split-by)")
    free = [column for column in free if column not in splits]
    free = [column for column in free if not _holds_splits(head, column)] or free
    if free and all(_is_row_number(head, column) for column in free):
        return _serial_or_label(head, free[-1])
    free = [column for column in free if not _is_row_number(head, column)]
    if len(free) <= 1 or all(set(head.values(column)) <= _YES_OR_NO for column in free):
        return free
    if not head.header:
        is_mxnet = head.path_column > free[-1] and all(map(head.is_numeric, free))
        return free if is_mxnet else [min(free, key=lambda column: _is_key(head, column))]
    worded = [column for column in free if LABEL_WORD.search(bare_heading(head.heading(column)))]
    if len(worded) == 1:
        return worded
    raise _unclear_label(head, free)


def _serial_or_label(head: ListHead, column: int) -> list[int]:
    if _is_surely_serial(head, column):
        head.assumed.append(f"{head.describe(column)} is a serial number")
        return []
    head.assumed.append(f"{head.describe(column)} is no serial number")
    return [column]


def _unclear_label(head: ListHead, free: list[int]) -> DataError:
    names = (repr(head.heading(c)) if head.heading(c) else head.describe(c) for c in free)
    reason = f"the label could be in any of {listed(names)}"
    hint = "Name one, or several with commas, in --label-column."
    if head.options.type != "text" and _headed(head, free, CAPTION_HEADINGS):
        hint += " For captions, pass --label-type text."
    return DataError(reason, Place(head.path), hint=hint)


def _is_split_column(head: ListHead, column: int) -> bool:
    """Whether the column surely has splits, though a lone `train` may be a vehicle."""
    is_headed = bare_heading(head.heading(column)) in _SPLIT_HEADINGS
    return is_headed or (_holds_splits(head, column) and len(set(head.values(column))) > 1)


def _is_key(head: ListHead, column: int) -> bool:
    """Whether the column has a name of its own for each of many rows."""
    values = head.values(column)
    return len(set(values)) == len(values) >= _ENOUGH_ROWS and not head.is_numeric(column)


def _own_numbers(head: ListHead, column: int) -> list[int]:
    """The column's values, if they are whole numbers that all differ."""
    values = head.values(column)
    are_numbers = all(value.isdecimal() and len(value) < 20 for value in values)
    return list(map(int, values)) if are_numbers and len(set(values)) == len(values) else []


def _is_row_number(head: ListHead, column: int) -> bool:
    heading, numbers = bare_heading(head.heading(column)), _own_numbers(head, column)
    if not numbers or not _ROW_HEADING.fullmatch(heading):
        return False
    if column < head.path_column and (column == 0 or heading):
        return True
    counts_up = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return counts_up and (bool(heading) or len(numbers) >= _ENOUGH_ROWS)


def _is_surely_serial(head: ListHead, column: int) -> bool:
    """Whether row numbers cannot be the labels, as `0 a.jpg` and `1 b.jpg` can."""
    numbers = _own_numbers(head, column)
    rises = numbers == sorted(numbers)
    if head.header:
        return column < head.path_column or len(numbers) >= _ENOUGH_ROWS
    if len(numbers) >= (_ENOUGH_ROWS if rises else _PLENTY_OF_ROWS):
        return True
    # Pictures in one class folder would have one label.
    folders = [tuple(class_path(path)) for path in head.values(head.path_column)]
    counts_from_one = numbers == list(range(1, len(numbers) + 1))
    are_shared = all(folders) and len(set(folders)) < len(folders)
    return are_shared and (counts_from_one or len(set(folders)) > 1)


def _ends_in_serial(head: ListHead) -> bool:
    """Whether the rows are like `n01/a 1` and `n01/b 2`, which count through class folders."""
    is_settled = head.options.type or head.options.separator
    if is_settled or head.path_column or set(map(len, head.rows)) != {2}:
        return False
    folders = {tuple(class_path(path)) for path in head.values(0)}
    if not all(folders) or len(folders) == len(head.rows):
        return False
    are_synsets = all(CODE.fullmatch(folder[-1]) for folder in folders)
    are_classes = are_synsets or (len(folders) > 1 and len(head.rows) >= _ENOUGH_ROWS)
    return are_classes and _own_numbers(head, 1) == list(range(1, len(head.rows) + 1))


def _refuse_ranks(head: ListHead) -> None:
    """Refuse rows such as `a.jpg 3 2 2`, where the first number is a class that fixes the others.

    Digits, counts and the labels of several tasks vary freely, and stay a list.
    """
    rows = {tuple(row[1:]) for row in head.rows}
    columns = [set(head.values(column)) for column in range(1, head.width)]
    is_ragged = len(set(map(len, rows))) > 1
    if is_ragged or head.options.type == "float" or all(each <= _YES_OR_NO for each in columns):
        return
    if not all(value.isdecimal() for values in columns for value in values):
        return
    first_decides = 2 * len(rows) <= len(head.rows) and len(rows) == len(columns[0])
    repeats = any(len(set(row)) < len(row) for row in rows)
    if first_decides and repeats and any(values <= {"0", "1", "2"} for values in columns):
        raise _unclear_label(head, list(range(1, head.width)))
