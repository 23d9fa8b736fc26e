"""A text file with a picture's path and its label on each line."""

from tfrtool.sources.images.columns import ColumnRoles, assign_roles
from tfrtool.sources.images.compact_strings import batches
from tfrtool.sources.images.dialect import CaptionDialect, ListDialect
from tfrtool.sources.images.header import ListHead, cell_at
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.labels import NEXT_FIELD, NEXT_LABEL, LabelGuesser
from tfrtool.sources.images.listing import LabelledImages


class _RowReader:
    """Turns a line's cells into its path and its note."""

    def __init__(self, head: ListHead, roles: ColumnRoles) -> None:
        self._roles, self._path_column = roles, head.path_column
        self._spaced = head.dialect.delimiter == " "
        self._needs_label = head.options.type != "none" and head.options.separator in (None, "none")
        self._is_caption = head.options.type == "text"
        self._words_are_one_name = self._spaced and not head.is_numeric((roles.width or 2) - 1)

    def read(self, cells: list[str]) -> tuple[str, str]:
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
            raise ValueError("no label")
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
    head, collector, options = source.head, source.collector, source.options
    numbering = source.numbering(options.first_class)
    roles = assign_roles(head)
    collector.rule = head.rule
    row_reader = _RowReader(head, roles)
    for batch in batches(head.data_rows(_dialect(head, roles))):
        paths, lines, notes = [], [], []
        for number, cells in batch:
            try:
                path, note = row_reader.read(cells)
            except ValueError as error:
                collector.refuse(number, str(error), cell_at(cells, head.path_column))
            else:
                paths.append(path)
                lines.append(number)
                notes.append(note)
        collector.add(paths, lines, notes)

    guesser = LabelGuesser(collector, numbering, head.dialect.delimiter)
    reader, listing = guesser.settle(options.type, options.separator, _extra_names(head, roles))
    if reader.several and not reader.separator and len(roles.labels) < 2:
        collector.assumed.append("a line may have several labels")
    collector.check(listing)
    collector.report_oddities(listing)
    classes = reader.names
    if not classes and head.header and len(roles.labels) > 1:
        # The label is a row of columns, so their headings say what each position means.
        classes = dict(enumerate(map(head.heading, roles.labels)))
    return LabelledImages(listing, classes, collector.skipped, has_splits=roles.split is not None)


def _dialect(head: ListHead, roles: ColumnRoles) -> ListDialect:
    if head.options.type != "text":
        return head.dialect
    (column,), plain = roles.labels, head.dialect
    takes_rest = column + 1 == roles.width and plain.delimiter != "\t"
    return CaptionDialect(plain.delimiter, plain.before, plain.after, column, takes_rest)


def _extra_names(head: ListHead, roles: ColumnRoles) -> list[str]:
    names: list[str] = []
    for column in roles.extras:
        name = head.heading(column)
        while not name or name in names:
            name = f"{name or 'column'}_{column + 1}"
        names.append(name)
    return names
