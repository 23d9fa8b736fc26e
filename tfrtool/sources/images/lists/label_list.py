"""A text file with a picture's path and its label on each line."""

from collections.abc import Iterable

from tfrtool.sources.classes import Numbering
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.compact_strings import batches
from tfrtool.sources.images.further_columns import THE_PATH
from tfrtool.sources.images.label_guesser import LabelGuesser
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.labels import NEXT_FIELD, NEXT_LABEL, LabelNoteReader
from tfrtool.sources.images.listing import LabelledImages, Listing
from tfrtool.sources.images.lists import misreadings
from tfrtool.sources.images.lists.columns import (
    ColumnRoles,
    assign_roles,
    feature_names,
    key_columns,
)
from tfrtool.sources.images.lists.dialect import CaptionDialect
from tfrtool.sources.images.lists.folder_labels import label_by_folder
from tfrtool.sources.images.lists.header import Columns, ListHead, Row, cell_at


class _RowReader:
    """Turns each line's cells into its path and its note, and hands these to the collector."""

    def __init__(self, head: ListHead, roles: ColumnRoles, collector: Collector) -> None:
        self._head, self._roles, self._collector = head, roles, collector
        self._path_column = head.path_column
        self._spaced = head.dialect.delimiter == " "
        may_be_empty = head.options.has_separator or roles.by_folder
        self._needs_label = head.options.type != "none" and not may_be_empty
        self._is_caption = head.options.type == "text"
        self._words_are_one_name = self._spaced and not head.is_numeric((roles.width or 2) - 1)

    def collect(self) -> None:
        head, width = self._head, self._roles.width
        self._collector.rule = head.rule
        if self._is_caption:
            (column,) = self._roles.labels
            self._add_rows(head.data_rows(CaptionDialect.of(head.dialect, column, width)))
            return
        ends_in_words = self._spaced and head.dialect.after is None and head.width > 1
        for block in head.data_blocks(width or (2 if ends_in_words else max(head.width, 1))):
            if not isinstance(block, Columns):
                self._add_rows(block)
            elif notes := self._notes(block.cells):
                self._collector.add(block.cells[self._path_column], block.lines, notes)
            else:
                self._add_rows(head.split_again(block))

    def _add_rows(self, rows: Iterable[Row]) -> None:
        for batch in batches(rows):
            paths, lines, notes = [], [], []
            for number, cells in batch:
                try:
                    path, note = self._read(cells)
                except ValueError as error:
                    self._collector.refuse(number, str(error), cell_at(cells, self._path_column))
                else:
                    paths.append(path)
                    lines.append(number)
                    notes.append(note)
            self._collector.add(paths, lines, notes)

    def _notes(self, columns: list[list[str]]) -> list[str] | None:
        """The notes that `_read` would give a block's rows, or None if one needs a closer look."""
        roles, last = self._roles, len(columns) - 1
        has_words = self._spaced and last != self._path_column and " " in "".join(columns[last])
        if has_words and not self._words_are_one_name:
            if roles.width is not None:
                return None
            columns = [*columns[:last], [cell.replace(" ", NEXT_LABEL) for cell in columns[last]]]
        chosen = columns[1:] if roles.width is None else [columns[c] for c in roles.labels]
        splits = [] if roles.split is None else [columns[roles.split]]
        if not all(map(all, [*chosen, *splits])) or (self._needs_label and not chosen):
            return None
        joiner = " " if roles.width is None and self._words_are_one_name else NEXT_LABEL
        labels = chosen[0] if len(chosen) == 1 else map(joiner.join, zip(*chosen, strict=True))
        if chosen and not (splits or roles.extras):
            return [label + NEXT_FIELD for label in labels]
        blanks = [""] * len(columns[0])
        fields = labels if chosen else blanks, *(splits or [blanks])
        extras = (columns[column] for column in roles.extras)
        return list(map(NEXT_FIELD.join, zip(*fields, *extras, strict=True)))

    def _read(self, cells: list[str]) -> tuple[str, str]:
        """Raise ValueError with the reason if the line does not fit the columns."""
        roles = self._roles
        if roles.width is None:
            label = (" " if self._words_are_one_name else NEXT_LABEL).join(cells[1:])
            rest = ""
        else:
            cells = self._fit_to_width(cells, roles.width)
            chosen = [cells[column] for column in roles.labels]
            if len(chosen) > 1 and not all(chosen):
                raise ValueError("a label is missing")
            label = NEXT_LABEL.join(chosen)
            split = "" if roles.split is None else cells[roles.split]
            if not split and roles.split is not None:
                raise ValueError("no split")
            rest = NEXT_FIELD.join([split, *(cells[column] for column in roles.extras)])
        if not cells[self._path_column]:
            raise ValueError("no path")
        if not label and self._needs_label:
            raise ValueError("no caption" if self._is_caption else "no label")
        if "\n" in label and not self._is_caption:
            raise ValueError("the label runs over several lines")
        note = f"{label}{NEXT_FIELD}{rest}"
        if note.count(NEXT_FIELD) != 1 + len(roles.extras):
            raise ValueError("a cell holds a control character")
        return cells[self._path_column], note

    def _fit_to_width(self, cells: list[str], width: int) -> list[str]:
        if len(cells) > width and self._words_are_one_name and self._path_column < width - 1:
            return [*cells[: width - 1], " ".join(cells[width - 1 :])]
        # With spaces as the delimiter, there is no telling which cell of a short row is missing.
        if len(cells) > width or (self._spaced and 1 < len(cells) < width):
            raise ValueError(f"{len(cells)} cells, where {width} are expected")
        return cells + [""] * (width - len(cells))


def read(source: LabelSource) -> LabelledImages:
    head, collector = source.head, source.collector
    numbering = source.numbering(source.options.first_class)
    roles = assign_roles(head)
    _RowReader(head, roles, collector).collect()
    if roles.by_folder:
        label_by_folder(collector, numbering, is_asked_for=bool(source.options.type))
    reader, listing = _settle_labels(source, roles, numbering)
    if reader.several and not reader.separator and len(roles.labels) < 2:
        collector.assumed.append("a line may have several labels (see --label-column)")
    collector.check(listing)
    collector.report_oddities(listing)
    classes = reader.names
    if not classes and head.header and len(roles.labels) > 1:
        # The label is a row of columns, so their headings say what each position means.
        classes = dict(enumerate(map(head.heading, roles.labels)))
    images = LabelledImages(listing, classes, collector.skipped, has_splits=roles.split is not None)
    return images._replace(column_features=_key_features(head, roles, reader))


def _key_features(head: ListHead, roles: ColumnRoles, reader: LabelNoteReader) -> dict[str, str]:
    features = dict(zip(roles.extras, feature_names(head, roles.extras), strict=True))
    features[head.path_column] = THE_PATH
    label = "label_text" if reader.type == "name" else "label"
    return {name: features.get(column, label) for name, column in key_columns(head).items()}


def _settle_labels(
    source: LabelSource, roles: ColumnRoles, numbering: Numbering
) -> tuple[LabelNoteReader, Listing]:
    head, label_type, separator = source.head, source.options.type, source.options.separator
    heading = head.heading(roles.labels[0]) if len(roles.labels) == 1 else ""
    is_a_guess = not (label_type or numbering.pinned)
    guesser = LabelGuesser(source.collector, numbering, head.dialect.delimiter, heading)
    if roles.by_folder:
        label_type, separator = label_type or "name", "none"
    elif is_a_guess and separator in (None, "none"):
        misreadings.refuse_if_no_classes(guesser.sample, head, heading)
    reader, listing = guesser.settle(label_type, separator, feature_names(head, roles.extras))
    if is_a_guess:
        misreadings.doubt_classes(guesser.sample, reader, head, heading)
    return reader, listing
