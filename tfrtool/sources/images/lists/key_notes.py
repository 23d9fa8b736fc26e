"""The columns of --group or --key, for the kinds of list that keep no other further columns."""

import json
from dataclasses import dataclass, replace

from tfrtool.conventions.annotation import Annotation
from tfrtool.sources.images.compact_strings import Strings, batches
from tfrtool.sources.images.further_columns import THE_PATH, FurtherColumn, read_cells
from tfrtool.sources.images.listing import LabelledImages, NoteReader
from tfrtool.sources.images.lists.columns import feature_names, key_columns
from tfrtool.sources.images.lists.header import ListHead, cell_at

_AFTER_KEYS = "\n"  # JSON escapes it


@dataclass(frozen=True)
class KeyNoteReader:
    """Reads notes that hold the key's cells, before whatever else is known of the picture."""

    types: dict[str, str]  # by feature name
    labels: NoteReader

    def annotation(self, note: str) -> Annotation:
        cells, _, other = note.partition(_AFTER_KEYS)
        extras = read_cells(self.types, json.loads(cells))
        return self.labels.annotation(other)._replace(extras=extras)

    def stratum(self, note: str) -> str | None:
        return self.labels.stratum(note.partition(_AFTER_KEYS)[2])

    def split(self, note: str) -> str:
        return self.labels.split(note.partition(_AFTER_KEYS)[2])

    def saved_form(self) -> str:
        return f"Keys(types={self.types!r}, labels={self.labels.saved_form()})"


def with_key_columns(images: LabelledImages, head: ListHead, path_column: int) -> LabelledImages:
    """Make features of the key's cells in each picture's line. The rows must be in line order."""
    named = key_columns(head)
    columns = sorted(set(named.values()) - {path_column})
    names = dict(zip(columns, feature_names(head, columns), strict=True))
    features = {name: names.get(column, THE_PATH) for name, column in named.items()}
    images = images._replace(column_features=features)
    if not columns:
        return images

    listing, keys = images.listing, Strings()
    surveys = [FurtherColumn(names[column], head.dialect.delimiter) for column in columns]
    lines = set(listing.lines.tolist())
    for batch in batches(cells for line, cells in head.data_rows() if line in lines):
        rows = [[cell_at(cells, column) for column in columns] for cells in batch]
        for survey, cells in zip(surveys, zip(*rows, strict=True), strict=True):
            survey.survey(cells)
        keys.extend(map(json.dumps, rows))
    notes = Strings(map(_AFTER_KEYS.join, zip(keys, listing.notes, strict=True)))
    reader = KeyNoteReader({each.name: each.type for each in surveys}, listing.note_reader)
    return images._replace(listing=replace(listing, notes=notes, note_reader=reader))
