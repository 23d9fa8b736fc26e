"""What does SOURCE mean? The first of these that fits is taken.

1. A frame is a table.
2. Several tar files are pictures: WebDataset's shards.
3. A name or glob that ends as an archive or a YAML file does is pictures, but for a zip
   that has tables and no picture.
4. A folder is pictures, unless it has tables and no picture. With LABELS it is pictures,
   unless LABELS is a folder of tables too.
5. One file is a table if its name says so, if it is a pipe, or if there is a `--schema`.
6. A glob, `name@N` or several names are tables.

`sources/images/kinds.py` then tells the kinds of pictures apart.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfrtool import storage
from tfrtool.errors import StructureError, UsageError
from tfrtool.images.formats import image_format
from tfrtool.kernel.types import Kind
from tfrtool.records import shards
from tfrtool.records.inputs import as_names, is_glob
from tfrtool.records.sniff import looks_like_text
from tfrtool.sources.images.folder import has_image_name, is_clutter
from tfrtool.sources.tables.finding import find_tables, named_columns
from tfrtool.sources.tables.opening import detect_format, is_table
from tfrtool.sources.tables.table import Frame
from tfrtool.textio.text_file import is_workbook

FOLDER_FIRST = "If it lists images, name their folder first: IMAGES LABELS OUTPUT."
_TARS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_PICTURE_SETS = (".yaml", ".yml", ".zip", *_TARS)


class Pictures(NamedTuple):
    roots: Sequence[str]
    labels: str | None

    @property
    def paths(self) -> list[str]:
        return [*self.roots, *([self.labels] if self.labels else [])]


class Tables(NamedTuple):
    sources: Sequence[str | Frame]
    partitions: Mapping[str, Kind] = {}  # the columns in their folders' names

    @property
    def paths(self) -> list[str]:
        return [source for source in self.sources if isinstance(source, str)]


def meaning_of(source: Any, labels: Any, has_schema: bool) -> Pictures | Tables:
    if _is_frame(labels):
        raise StructureError("the labels of images must be a file", hint="Save the frame as CSV.")
    if _is_frame(source):
        if labels is not None:
            raise UsageError("a frame takes no labels", hint="Call create(frame, output).")
        return Tables([Frame(source)])
    sources = _names_in(source)
    second = None if labels is None else as_names(labels)[0]
    names = sources if second is None else [*sources, second]
    first = names[0]
    if sources[1:] and all(storage.has_extension(name, *_TARS) for name in sources):
        return Pictures(sources, second)
    if len(names) == 1 and _is_zip_of_tables(first):
        names = [storage.as_folder(first)]
    elif len(sources) == 1:
        if storage.has_extension(first, *_PICTURE_SETS) or _is_pictures(first, second, has_schema):
            return Pictures(sources, second)
        if second is None and not storage.is_folder(first) and not _is_pattern(first):
            return Tables(sources)
    for name in filter(storage.is_folder, names[len(sources) == 1 :]):
        if not _holds_only_tables(name):
            hint = "Give one folder of images, its LABELS if there are any, and OUTPUT."
            raise UsageError(f"{name} is not a folder of tables", hint=hint)
    paths = find_tables(names, any_file=has_schema)
    return Tables(paths, named_columns(names, paths))


def _is_frame(value: Any) -> bool:
    return hasattr(value, "__arrow_c_stream__")


def _names_in(source: Any) -> list[str]:
    """The path or paths in `source`. Other objects are refused."""
    is_several = isinstance(source, list | tuple)
    for each in source if is_several else [source]:
        if is_several and _is_frame(each):
            raise StructureError("several tables must be files", hint="Concatenate the frames.")
        if not isinstance(each, str | bytes | os.PathLike):
            raise StructureError(
                f"the source, a {type(each).__name__}, is no path and has no __arrow_c_stream__",
                hint="Pass pyarrow.table(columns) for a dict, frame.collect() for a LazyFrame, or "
                "dataset.with_format('arrow')[:] for a Hugging Face dataset.",
            )
    if not (names := as_names(source)):
        raise UsageError("no source was given", hint="If a glob made the list, check it.")
    return names


def _is_pattern(name: str) -> bool:
    return (is_glob(name) or shards.has_spec_form(name)) and not storage.probe(name)


def _is_pictures(name: str, labels: str | None, has_schema: bool) -> bool:
    """A name that is nothing else counts as pictures, whose reader then says what is wrong."""
    if _is_pattern(name):
        return False
    if labels is not None:
        if storage.is_folder(labels):
            return not (_holds_only_tables(labels) and (is_table(name) or _holds_only_tables(name)))
        return storage.is_folder(name) or not (is_table(name) or has_schema)
    if storage.is_folder(name):
        return not _holds_only_tables(name)
    found = storage.info(name)
    if is_table(name) or has_schema or (found and found.size is None):
        return False
    if found:
        raise UsageError(f"{name} is not a folder of images or a table", hint=_hint_for(name))
    return True


def _is_zip_of_tables(name: str) -> bool:
    """A tar never counts, since its JSON files may describe WebDataset's sounds or videos."""
    return storage.has_extension(name, ".zip") and _holds_only_tables(storage.as_folder(name))


def _holds_only_tables(folder: str) -> bool:
    """Whether this is a folder with tables and no pictures. It stops at the first picture."""
    if not storage.is_folder(folder) or storage.is_root(folder) or storage.is_web(folder):
        return False
    has_tables, others = False, []
    for name in storage.walk(folder, is_clutter):
        if has_image_name(name) or storage.has_extension(name, *_TARS):
            return False
        if is_table(name):
            has_tables = True
        else:
            others.append(storage.join(folder, name))
    for path in filter(storage.size_of, others):  # either may have an odd name
        if image_format(storage.read_bytes(path, 64)):
            return False
        has_tables = has_tables or detect_format(path) is not None
    return has_tables


def _hint_for(file: str) -> str:
    head = storage.read_bytes(file, 1024)
    if is_workbook(head):
        return "Save the spreadsheet as CSV."
    if looks_like_text(head):
        return f"{FOLDER_FIRST} If it is a table, end its name in .csv, .tsv or .jsonl."
    if image_format(head):
        return "Name the folder that holds the images."
    return "To make records from other records, use `tfrtool repack`."
