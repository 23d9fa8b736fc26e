"""Telling which kind of labels came with a folder of pictures, and reading them."""

import re
from typing import NamedTuple

from tfrtool import storage
from tfrtool.errors import DataError, Place, UsageError
from tfrtool.sources.classes import Numbering, read_classes
from tfrtool.sources.images.box_table import has_box_corners, read_box_table
from tfrtool.sources.images.class_folders import read_class_folders
from tfrtool.sources.images.coco import read_coco
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.folder import ImageFolder
from tfrtool.sources.images.header import ColumnOptions
from tfrtool.sources.images.label_list import open_list, read_head, read_label_list
from tfrtool.sources.images.labels import LabelOptions
from tfrtool.sources.images.listing import LabelledImages


class SourceOptions(NamedTuple):
    encoding: str | None = None
    columns: ColumnOptions = ColumnOptions()
    labels: LabelOptions = LabelOptions()
    classes: str | None = None
    skip_errors: bool = False
    boxes: bool | None = None  # None to go by what the labels hold


def read_pictures(root: str, labels: str | None, options: SourceOptions) -> LabelledImages:
    options.labels.check()
    folder = ImageFolder(root)
    collector = Collector(folder, labels or root, options.skip_errors)
    if labels is None:
        if options.boxes or any(options.columns[:3]):
            raise UsageError("these flags need LABELS", hint="Name the labels before the output.")
        return read_class_folders(collector, _label_options(options, boxes=False))
    if storage.is_folder(labels):
        from tfrtool.sources.images.voc import read_voc

        return read_voc(labels, collector, _box_numbering(options, labels), options.encoding)

    text = open_list(labels, folder, options.encoding)
    start = next(filter(str.strip, text.pieces()), "")
    if labels.lower().endswith(".json") or re.match(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*[\["]', start):
        return read_coco(text, collector, _box_numbering(options, labels))
    if re.match(r"\s*<(\?xml|annotation)", start):
        raise DataError("this is XML", Place(labels), hint="For Pascal VOC, name its folder.")
    head = read_head(text, folder, options.columns)
    boxes = has_box_corners(head) if options.boxes is None else options.boxes
    read = read_box_table if boxes else read_label_list
    return read(text, head, collector, options.columns, _label_options(options, boxes))


def _label_options(options: SourceOptions, boxes: bool) -> LabelOptions:
    first = 1 if boxes else options.labels.numbering.first
    numbering = read_classes(options.classes, first) if options.classes else Numbering(first)
    return options.labels._replace(numbering=numbering)


def _box_numbering(options: SourceOptions, labels: str) -> Numbering:
    if options.boxes is False or any(options.columns[:3]):
        raise UsageError(
            f"{labels} holds boxes, not a label list",
            hint="Use --layout detection, and no flag that names a column.",
        )
    return _label_options(options, boxes=True).numbering
