"""From the rows of Hugging Face's metadata to pictures with captions, labels and features."""

import json
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tfrtool.conventions.annotation import Annotation
from tfrtool.errors import DataError, Place, UsageError, warn
from tfrtool.records.split_names import SPLIT_WORD, USUAL_SPLITS
from tfrtool.sources.images.collector import FirstFew
from tfrtool.sources.images.further_columns import THE_PATH
from tfrtool.sources.images.hugging_face.json_features import JsonFeatures, as_text
from tfrtool.sources.images.hugging_face.metadata_rows import Csv, JsonLines
from tfrtool.sources.images.label_guesser import LabelGuesser
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.labels import NEXT_FIELD, NEXT_LABEL, LabelNoteReader
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.text import counted, listed, shown, suggestion

FILE_NAME, LABEL = "file_name", "label"
CAPTIONS = ("caption", "text")  # the first of these columns that is there

Tables = Mapping[str, Csv | JsonLines]  # by the subfolder of IMAGES that their paths start from

_JSON_CELL = ""  # no heading is empty, so this name is free


@dataclass
class MetadataNoteReader:
    """A note is that of a label list, whose last cell has the captions and any JSON values."""

    cells: LabelNoteReader
    values: JsonFeatures

    def annotation(self, note: str) -> Annotation:
        said = self.cells.annotation(note)
        extras = dict(said.extras)
        captions, values = json.loads(extras.pop(_JSON_CELL))
        if note.startswith(NEXT_FIELD):
            said = Annotation()  # this row has no label
        return said._replace(captions=captions, extras=extras | self.values.features(values))

    def stratum(self, note: str) -> str | None:
        return self.cells.stratum(note) or None

    def split(self, note: str) -> str:
        return self.cells.split(note)

    def saved_form(self) -> str:
        return f"Metadata({self.cells.saved_form()}, types={self.values.types!r})"


def list_metadata(source: LabelSource, tables: Tables) -> LabelledImages:
    collector, options = source.collector, source.options
    if options.wants_boxes:
        hint = "Leave out --layout detection, or give the boxes as COCO JSON."
        raise UsageError(f"boxes in {collector.origin} are stored as plain features", hint=hint)
    rows = _RowReader(source, tables)
    collector.add_rows(rows.entries())
    first = next(iter(tables.values()))
    delimiter = first.delimiter if isinstance(first, Csv) else ""
    label_type = (None if options.type == "text" else options.type) if rows.label else "none"
    separator = options.separator or (None if delimiter else "none")
    guesser = LabelGuesser(collector, source.numbering(options.first_class), delimiter)
    cells, listing = guesser.settle(label_type, separator, [*rows.cells, _JSON_CELL])
    listing = replace(listing, note_reader=MetadataNoteReader(cells, rows.values))
    collector.check(listing)
    collector.report_oddities(listing)
    for notice in rows.notices():
        warn(f"{collector.origin}: {notice}.")
    images = LabelledImages(listing, cells.names, collector.skipped, "" not in rows.splits)
    features = {options.path_column or FILE_NAME: THE_PATH}
    if rows.label:
        features[rows.label] = "label_text" if cells.type == "name" else "label"
    return images._replace(column_features=features)


class _RowReader:
    """Gives each column its part, and turns rows into notes."""

    def __init__(self, source: LabelSource, tables: Tables) -> None:
        options = source.options
        self._source, self._tables = source, tables
        self._columns = list({name: None for table in tables.values() for name in table.columns})
        self._path, self._split = options.path_column or FILE_NAME, options.split_column
        for table in tables.values():
            if self._path not in table.columns:
                raise _without_paths(table, self._path)
        self._caption, self.label = self._caption_and_label()
        for name in filter(None, (self._split, options.label_column)):
            if name not in self._columns:
                hint = f"{suggestion(name, self._columns)}It has {listed(self._columns)}."
                raise UsageError(f"{source.collector.origin} has no column {name!r}", hint=hint)
        self._taken = {self._path, self._split, self._caption, self.label}
        self._is_csv = any(isinstance(table, Csv) for table in tables.values())
        self.cells = [name for name in self._columns if self._is_csv and name not in self._taken]
        self.values = JsonFeatures()
        self.splits: set[str] = set()
        self._without = {"caption": FirstFew(), "label": FirstFew()}

    def _caption_and_label(self) -> tuple[str | None, str | None]:
        options, origin = self._source.options, self._source.collector.origin
        named, usual = options.label_column, LABEL if LABEL in self._columns else None
        caption = next((name for name in CAPTIONS if name in self._columns and name != named), None)
        if options.type == "none":
            return caption, None
        if options.type == "text":
            caption = named or caption or usual
            chosen, label = caption, None if usual == caption else usual
        else:
            chosen = label = named or usual
        if not chosen and (options.type or (options.classes and not options.wants_masks)):
            hint = f"Name one of {listed(self._columns)} with --label-column."
            what = "captions" if options.type == "text" else "labels"
            raise UsageError(f"{origin} has no column of {what}", hint=hint)
        return caption, label

    def entries(self) -> Iterator[tuple[str, int, str]]:
        """The path, line and note of each row. Bad rows go to the collector."""
        for base, table in self._tables.items():
            for line, row in table.rows(self._caption):
                path = posixpath.join(base, posixpath.basename(table.path)) if base else None
                try:
                    if isinstance(row, str):
                        raise ValueError(row)
                    if type(name := row.get(self._path)) is not str or not name:
                        raise ValueError(f"it has no {self._path}")
                    path = self._full_path(base, name)
                    yield path, line, self._note(row, path, self._split_of(row, base, path))
                except ValueError as error:
                    self._source.collector.refuse(line, str(error), path)

    @staticmethod
    def _full_path(base: str, name: str) -> str:
        name = name.replace("\\", "/")
        return posixpath.normpath(posixpath.join(base, name)) if base else name

    def _split_of(self, row: dict[str, Any], base: str, path: str) -> str:
        if self._split:
            if row.get(self._split) in (None, ""):
                raise ValueError("no split")
            return as_text(row[self._split])
        if self._source.has_labels:
            return ""
        if word := SPLIT_WORD.search(base):
            return word[0]
        top = path.partition("/")[0]
        return top if top.lower() in USUAL_SPLITS else ""

    def _note(self, row: dict[str, Any], path: str, split: str) -> str:
        captions = list(map(as_text, _scalars(row, self._caption)))
        labels = _scalars(row, self.label)
        label = NEXT_LABEL.join(as_text(int(x) if type(x) is bool else x) for x in labels)
        values = {k: v for k, v in row.items() if not self._is_csv and k not in self._taken}
        cells = [row.get(name, "") for name in self.cells]
        fields = [label, split, *cells, json.dumps([captions, values], ensure_ascii=False)]
        if any(NEXT_FIELD in field for field in fields):
            raise ValueError("a cell holds a control character")
        if "\n" in label:
            raise ValueError("the label runs over several lines")
        self.values.observe(values)
        self.splits.add(split)
        if self._caption and not any(captions):
            self._without["caption"].add(path)
        if self.label and not label:
            self._without["label"].add(path)
        return NEXT_FIELD.join(fields)

    def notices(self) -> Iterator[str]:
        for what, paths in self._without.items():
            if paths.count:
                yield f"no {what} for {counted(paths.count, 'image')}, all kept: {paths}"
        if "" in self.splits and len(self.splits) > 1:
            yield "only some images lie in a split's folder, so all are taken as one dataset"
        yield from self.values.notices()
        for name in self.values.types:
            if name.endswith(("bbox", "bboxes", "boxes")):
                yield f"{name!r} is stored as it is, and follows no resize or turn of its image"


def _without_paths(table: Csv | JsonLines, column: str) -> DataError:
    line, first = next(table.rows(), (0, {}))
    if isinstance(table, JsonLines) and isinstance(first, str):
        return DataError(first, Place(table.path, line=line), hint="Give each object one line.")
    hint = "Name the column that holds the images' paths with --path-column."
    return DataError(f"no row has a {column!r}", Place(table.path), hint=hint)


def _scalars(row: dict[str, Any], column: str | None) -> list[Any]:
    """A caption or a label is one value, a flat list of them, or null."""
    value = None if column is None else row.get(column)
    values = [] if value is None else value if type(value) is list else [value]
    if any(each is None or type(each) in (list, dict) for each in values):
        raise ValueError(f"its {column} {shown(value)} is not text, a number or a list of them")
    return values
