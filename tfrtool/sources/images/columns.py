"""Which columns of a label list hold the labels, the split and further features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfrtool.errors import DataError, Place, UsageError
from tfrtool.records.split_names import USUAL_SPLITS
from tfrtool.sources.images.header import CAPTION_HEADINGS, LABEL_HEADINGS, ListHead, bare_heading
from tfrtool.text import listed
from tfrtool.textio.cells import as_integer

_LABEL_WORD = re.compile("label|class|categor|target")
_YES_OR_NO = {"0", "1", "-1", "0.0", "1.0", "-1.0"}


@dataclass
class ColumnRoles:
    """Column numbers, from 0. With no `width`, every cell after the path is a label."""

    width: int | None
    labels: list[int] = field(default_factory=list)
    split: int | None = None
    extras: list[int] = field(default_factory=list)


def assign_roles(head: ListHead) -> ColumnRoles:
    options = head.options
    split = head.column(options.split_column) if options.split_column else None
    if options.type == "text":
        return _caption_roles(head, split)
    width = len(head.header) or _width_without_header(head)
    if not (head.header or options.label_column or options.split_column) and _ends_in_labels(head):
        return ColumnRoles(None)
    if options.type == "none":
        labels = []
    elif asked := options.label_column:
        names = [asked] if asked in head.header else asked.split(",")
        labels = [head.column(name.strip()) for name in names]
    else:
        free = [c for c in range(width) if c not in (head.path_column, split)]
        labels = _guess_labels(head, free)
        if len(labels) > 1:
            head.assumed.append(f"the label is the values of {len(labels)} columns")
        elif labels and len(free) > 1:
            head.assumed.append(f"labels are in {head.describe(labels[0])}")
    return _with_extras(head, width, labels, split)


def _caption_roles(head: ListHead, split: int | None) -> ColumnRoles:
    width = len(head.header) or max(head.width, 1)
    free = [column for column in range(width) if column not in (head.path_column, split)]
    spaced = head.dialect.delimiter == " "
    if head.options.label_column:
        column = head.column(head.options.label_column)
    elif head.header and free:
        column, *others = _headed(head, free, CAPTION_HEADINGS) or _guess_labels(head, free)
        if others:
            raise _unclear_label(head, free)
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
    for wanted in usual:
        if wanted in headings and not (wanted == "y" and "x" in headings):
            return [free[headings.index(wanted)]]
    return []


def _guess_labels(head: ListHead, free: list[int]) -> list[int]:
    if headed := _headed(head, free, LABEL_HEADINGS):
        return headed
    free = [column for column in free if not _holds_splits(head, column)] or free
    free = [column for column in free if not _is_row_number(head, column)] or free[-1:]
    if len(free) <= 1 or all(set(head.values(column)) <= _YES_OR_NO for column in free):
        return free
    if not head.header:
        is_mxnet = head.path_column > free[-1] and all(map(head.is_numeric, free))
        return free if is_mxnet else free[:1]
    worded = [column for column in free if _LABEL_WORD.search(bare_heading(head.heading(column)))]
    if len(worded) == 1:
        return worded
    raise _unclear_label(head, free)


def _unclear_label(head: ListHead, free: list[int]) -> DataError:
    reason = f"the label could be in any of {listed(repr(head.heading(c)) for c in free)}"
    hint = "Name one, or several with commas, in --label-column."
    return DataError(reason, Place(head.path), hint=hint)


def _is_row_number(head: ListHead, column: int) -> bool:
    values = head.values(column)
    is_unnamed = bare_heading(head.heading(column)) in ("", "index", "id", "unnamed0")
    is_count = all(map(str.isdecimal, values)) and len(set(values)) == len(values)
    return column < head.path_column and column == 0 and is_unnamed and is_count
