"""A text file with a picture's path and its label on each line."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from tfrtool.errors import DataError, Place
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.columns import ColumnRoles, assign_roles
from tfrtool.sources.images.compact_strings import batches
from tfrtool.sources.images.dialect import COMMENT_MARKS, dialect_guesses
from tfrtool.sources.images.folder import ImageFolder
from tfrtool.sources.images.header import ColumnOptions, ListHead
from tfrtool.sources.images.labels import (
    NEXT_FIELD,
    NEXT_LABEL,
    LabelOptions,
    LabelReader,
    extra_types,
    labels_in,
)
from tfrtool.sources.images.listing import LabelledImages, Listing
from tfrtool.textio.cells import NUMBER
from tfrtool.textio.text_file import TextFile

_HEAD_LINES = 200


def open_list(path: str, folder: ImageFolder, encoding: str | None) -> TextFile:
    return TextFile(path, encoding, judge=lambda lines: dialect_guesses(lines, folder)[0].found)


def read_head(text: TextFile, folder: ImageFolder, asked: ColumnOptions) -> ListHead:
    lines = list(islice(((n, s) for n, s in enumerate(text.lines(), 1) if s.strip()), _HEAD_LINES))
    if not lines:
        raise DataError("the list is empty", Place(text.path), hint="Check the path.")
    if _is_mxnet_detection(lines[0][1].split("\t")):
        raise DataError(
            "this is an MXNet detection list, which tfrtool does not read",
            Place(text.path),
            hint="Give the boxes as COCO JSON, Pascal VOC XML or CSV.",
        )
    return ListHead(text.path, lines, folder, asked)


def _is_mxnet_detection(cells: list[str]) -> bool:
    """An index, the widths of the header and of a box, the rest of the header, boxes, the path."""
    numbers = cells[1:-1]
    if len(numbers) < 7 or not all(map(NUMBER.fullmatch, numbers)) or not cells[0].isdecimal():
        return False
    header, box = float(numbers[0]), float(numbers[1])
    return 2 <= header < len(numbers) and box >= 5 and (len(numbers) - header) % box == 0


def data_rows(
    text: TextFile, head: ListHead, collector: Collector
) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of each line that is not blank, a comment or a header."""
    lines = islice(enumerate(text.lines(), 1), head.last_line_above, None)
    header = head.header
    for number, line, cells in head.dialect.rows(lines):
        if cells is None:
            collector.refuse(number, "a quote is not closed")
        elif not cells or cells == header or cells[0].startswith("\ufeff"):
            # Lists that were joined with `cat` repeat their byte order mark and header.
            if cells and (cells := head.dialect.split(line.lstrip("\ufeff"))) not in (header, []):
                yield number, cells
        elif not (line.lstrip().startswith(COMMENT_MARKS) and head.is_comment(line, cells)):
            yield number, cells


class _RowReader:
    """Turns a line's cells into its path and its note."""

    def __init__(self, head: ListHead, roles: ColumnRoles, options: LabelOptions) -> None:
        self._roles, self._path = roles, head.path_column
        self._spaced = head.dialect.delimiter == " "
        self._needs_label = options.type != "none" and options.separator in (None, "none")
        self._words_are_one_name = self._spaced and not head.is_numeric((roles.width or 2) - 1)

    def read(self, cells: list[str]) -> tuple[str, str]:
        """Raises ValueError with the reason for a line that does not fit."""
        roles = self._roles
        if roles.width is None:
            label = (" " if self._words_are_one_name else NEXT_LABEL).join(cells[1:])
            rest = ""
        else:
            cells = self._fitted(cells, roles.width)
            chosen = [cells[column] for column in roles.labels]
            if len(chosen) > 1 and not all(chosen):
                raise ValueError("a label is missing")
            label = NEXT_LABEL.join(chosen)
            split = "" if roles.split is None else cells[roles.split]
            if not split and roles.split is not None:
                raise ValueError("no split")
            rest = NEXT_FIELD.join([split, *(cells[column] for column in roles.extras)])
        if not cells[self._path]:
            raise ValueError("no path")
        if not label and self._needs_label:
            raise ValueError("no label")
        if "\n" in label:
            raise ValueError("the label runs over several lines")
        note = f"{label}{NEXT_FIELD}{rest}"
        if note.count(NEXT_FIELD) != 1 + len(roles.extras):
            raise ValueError("a cell holds a control character")
        return cells[self._path], note

    def _fitted(self, cells: list[str], width: int) -> list[str]:
        if len(cells) > width and self._words_are_one_name and self._path < width - 1:
            return [*cells[: width - 1], " ".join(cells[width - 1 :])]
        # Between spaces an empty cell cannot be seen, so it is not known which one is missing.
        if len(cells) > width or (self._spaced and 1 < len(cells) < width):
            raise ValueError(f"{len(cells)} cells, where {width} are expected")
        return cells + [""] * (width - len(cells))


def read_label_list(
    text: TextFile,
    head: ListHead,
    collector: Collector,
    asked: ColumnOptions,
    options: LabelOptions,
) -> LabelledImages:
    roles = assign_roles(head, asked)
    collector.rule = head.rule
    reader = _RowReader(head, roles, options)
    for batch in batches(data_rows(text, head, collector)):
        paths, lines, notes = [], [], []
        for number, cells in batch:
            try:
                path, note = reader.read(cells)
            except ValueError as error:
                named = cells[head.path_column : head.path_column + 1]
                collector.refuse(number, str(error), "".join(named))
            else:
                paths.append(path)
                lines.append(number)
                notes.append(note)
        collector.add(paths, lines, notes)

    delimiter = head.dialect.delimiter
    labels = LabelReader(collector.notes, options, text.path, delimiter)
    notation, faults = labels.read()
    notation.extras = extra_types(
        collector.notes, _extra_names(head, roles), delimiter, labels.assumed
    )
    collector.assumed += [*head.assumed, *labels.assumed]
    if notation.several and not notation.separator and len(roles.labels) < 2:
        collector.assumed.append("a line may have several labels")
    listing = without_faults(collector.listing(notation), faults, collector)
    collector.check(listing)
    collector.report_oddities(listing)
    classes = notation.names or _label_headings(head, roles)
    return LabelledImages(listing, classes, collector.skipped, has_splits=roles.split is not None)


def without_faults(listing: Listing, faults: dict[str, str], collector: Collector) -> Listing:
    if not faults:
        return listing
    labels = (label for batch in labels_in(listing.iter_notes()) for label in batch)
    is_faulty = np.fromiter((label in faults for label in labels), bool, len(listing))
    for entry in listing.select(is_faulty):
        fault = faults[entry.note.partition(NEXT_FIELD)[0]]
        hint = "If the labels are class names, pass --label-type name."
        collector.refuse(entry.line, fault, entry.name, hint)
    return listing.select(~is_faulty)


def _extra_names(head: ListHead, roles: ColumnRoles) -> list[str]:
    names: list[str] = []
    for column in roles.extras:
        name = head.heading(column)
        while not name or name in names:
            name = f"{name or 'column'}_{column + 1}"
        names.append(name)
    return names


def _label_headings(head: ListHead, roles: ColumnRoles) -> dict[int, str]:
    """Where the label is a row of columns, their headings say what each position means."""
    if len(roles.labels) < 2 or not head.header:
        return {}
    return dict(enumerate(map(head.heading, roles.labels)))
