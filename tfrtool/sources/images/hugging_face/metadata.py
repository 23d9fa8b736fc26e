"""Hugging Face's `metadata.jsonl` and `metadata.csv`: which files a command means."""

import posixpath
import re

from tfrtool import storage
from tfrtool.errors import DataError, Place, warn
from tfrtool.records.split_names import USUAL_SPLITS
from tfrtool.sources.images import class_folders
from tfrtool.sources.images.detection.box_columns import is_box_table
from tfrtool.sources.images.folder import ImageFolder, has_image_name, name_as_text
from tfrtool.sources.images.hugging_face.metadata_listing import (
    CAPTIONS,
    FILE_NAME,
    LABEL,
    list_metadata,
)
from tfrtool.sources.images.hugging_face.metadata_rows import Csv, JsonLines, json_row
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.sources.images.lists.header import LABEL_HEADINGS, bare_heading
from tfrtool.text import listed
from tfrtool.textio.text_file import TextFile

_USUAL_NAME = re.compile(r"(?i)(?:^|[/\\])metadata\.(jsonl|csv)(?:\.gz)?$")


def matches(source: LabelSource) -> bool:
    options = source.options
    if not source.has_labels:
        if options.type == "none" or options.wants_boxes or not (names := _found(source.folder)):
            return False
        # Another tool's file of that name is no reason to give up on a folder's classes.
        return _names_pictures(source, names[0]) or not _class_folders(source.folder)
    if storage.is_folder(source.path):
        return False
    if _format(source.path) == "csv":
        return _holds_more_than_a_list(source)
    first = json_row(source.start.lstrip().partition("\n")[0])
    if isinstance(first, dict) and _path_column(source) in first:
        return True
    is_json_lines = _format(source.path) == "jsonl" or storage.has_extension(source.path, ".jsonl")
    return is_json_lines and not (isinstance(first, dict) and "images" in first)


def read(source: LabelSource) -> LabelledImages:
    folder, options = source.folder, source.options
    if source.has_labels:
        return list_metadata(source, {_own_folder(source): _open(source, source.text)})
    names = _found(folder)
    if options.type != "text" and not any(options.columns) and len(_class_folders(folder)) > 1:
        warn(
            f"the folders are taken as classes, and {names[0]} is not read. To read it, name it "
            "before the output, or pass --label-type text."
        )
        return class_folders.read(source)
    files = {posixpath.dirname(name): name for name in names}
    if len(files) < len(names) or len(set(map(_format, names))) > 1:
        reason = f"it has metadata in several forms: {listed(names)}"
        raise DataError(reason, Place(folder.root), hint="Keep one, or name it before the output.")
    pattern = names[0] if len(names) == 1 else f"**/{posixpath.basename(names[0])}"
    source.collector.origin = storage.join(folder.root, pattern)
    tables = {
        name_as_text(base): _open(
            source, TextFile(storage.join(folder.root, name), options.encoding)
        )
        for base, name in files.items()
    }
    return list_metadata(source, tables)


def _format(path: str) -> str | None:
    return match[1].lower() if (match := _USUAL_NAME.search(path)) else None


def _path_column(source: LabelSource) -> str:
    return source.options.path_column or FILE_NAME


def _open(source: LabelSource, text: TextFile) -> Csv | JsonLines:
    return Csv(text, _path_column(source)) if _format(text.path) == "csv" else JsonLines(text)


def _found(folder: ImageFolder) -> list[str]:
    return sorted(name for name in folder.names if _format(name))


def _names_pictures(source: LabelSource, name: str) -> bool:
    try:
        # Latin-1 reads any bytes, and is good enough to find a heading.
        text = TextFile(storage.join(source.folder.root, name), "latin-1")
        return _path_column(source) in next(filter(None, text.pieces()), "")
    except DataError:
        return False


def _class_folders(folder: ImageFolder) -> set[str]:
    """The folders that could be classes: those at the top, or directly below a split's."""
    parents = {posixpath.dirname(name) for name in folder.names if has_image_name(name)}
    steps = ([*parent.split("/"), ""] for parent in parents)
    return {parts[parts[0].lower() in USUAL_SPLITS] for parts in steps} - {""}


def _holds_more_than_a_list(source: LabelSource) -> bool:
    """Whether a CSV has captions. Any other is a label list or a table of boxes."""
    options, columns = source.options, Csv(source.text, FILE_NAME).columns
    if options.path_column or options.label_column or not set(CAPTIONS) & set(columns):
        return False
    if is_box_table(columns, options):
        return False
    if LABEL in columns:
        return options.type != "none"
    headings = set(map(bare_heading, columns))
    has_class = options.type or options.classes or not headings.isdisjoint(LABEL_HEADINGS)
    return options.type == "text" or not has_class


def _own_folder(source: LabelSource) -> str:
    """The subfolder of IMAGES that LABELS lies in, since its paths start there. Else nothing."""
    folder, wanted = source.folder, storage.identity(source.path)
    for name in _found(folder):
        if storage.identity(storage.join(folder.root, name)) == wanted:
            return name_as_text(posixpath.dirname(name))
    return ""
