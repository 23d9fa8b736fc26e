"""Boxes in a CSV file or a list: one on each line, or all of a picture's on one."""

import re
from collections.abc import Sequence
from typing import Self

from tfrtool.errors import DataError, Place
from tfrtool.sources.classes import Numbering
from tfrtool.sources.images.detection import boxes
from tfrtool.sources.images.detection.box_columns import (
    CLASS_LAST,
    CLASS_SECOND,
    BoxPlace,
    headed_box,
    is_box_table,
    unheaded_box,
)
from tfrtool.sources.images.detection.boxes import BoxedImage
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.sources.images.lists.columns import key_columns
from tfrtool.sources.images.lists.header import LABEL_HEADINGS, ListHead, bare_heading, cell_at
from tfrtool.sources.images.lists.key_notes import with_key_columns
from tfrtool.sources.images.options import LabelOptions
from tfrtool.text import listed
from tfrtool.textio.cells import NUMBER, as_integer

_IMAGE_SIZES = (("imagewidth", "imageheight"), ("imgwidth", "imgheight"), ("width", "height"))
_CLASS_HEADINGS = [[name] for name in (*LABEL_HEADINGS, "name") if name != "y"]
_ONLY_CLASS = "object"
_FOUR_NUMBERS = rf"{NUMBER.pattern}(?:[ ,]+{NUMBER.pattern}){{3}}"
# Several boxes in one cell: ImageNet's `n01 10 5 30 25 ...`, or Keras YOLO's `10,5,30,25,7 ...`.
_NAME_THEN_BOX = re.compile(rf"(?P<name>[^\W\d]\S*) +(?P<box>{_FOUR_NUMBERS})(?: +|$)")
_BOX_THEN_NAME = re.compile(r"(?P<box>[^\s,]+(?:,[^\s,]+){3}),(?P<name>[^\s,]+)(?: +|$)")


def _find_columns(head: ListHead, choices: Sequence[Sequence[str]]) -> list[int]:
    """The columns of the first choice of headings that the header has in full."""
    headings = list(map(bare_heading, head.header))
    names = next((names for names in choices if set(names) <= set(headings)), ())
    return [headings.index(name) for name in names]


def matches(source: LabelSource) -> bool:
    return is_box_table(source.head.header, source.options)


class _PackedBoxes:
    """Lines with a path and then all of that picture's boxes."""

    def __init__(self, form: re.Pattern[str], head: ListHead) -> None:
        self._form = form
        head.assumed.append("each box is given as xmin, ymin, xmax and ymax")

    @classmethod
    def of(cls, head: ListHead) -> Self | None:
        if head.path_column or head.options.label_column or head.options.split_column:
            return None
        texts = [" ".join(row[1:]) for row in head.rows]
        if head.dialect.delimiter != " " and max(map(len, head.rows)) != 2:
            return None
        form = next((f for f in (_NAME_THEN_BOX, _BOX_THEN_NAME) if any(map(f.match, texts))), None)
        return form and cls(form, head)

    def add(self, image: BoxedImage, cells: list[str]) -> None:
        text, at = " ".join(cells[1:]), 0
        while at < len(text):
            if not (match := self._form.match(text, at)):
                raise ValueError(f"{text[at : at + 40]!r} is not a box and its class")
            image.add(re.split("[ ,]+", match["box"]), match["name"])
            at = match.end()


class _BoxColumns:
    """Lines with one box each."""

    def __init__(self, head: ListHead, options: LabelOptions) -> None:
        self.box = _find_box(head)
        self.image_size = [
            c for c in _find_columns(head, _IMAGE_SIZES) if c not in self.box.columns
        ]
        self.split = head.split_column
        self.keys = sorted(set(key_columns(head).values()) - {head.path_column})
        self.width = len(head.header) or 6
        self._head, self._key_of_path = head, dict[str, list[str]]()
        self.label = self._find_class(head, options)

    def _find_class(self, head: ListHead, options: LabelOptions) -> int | None:
        if options.label_column:
            return head.column(options.label_column)
        if self.box.label:
            return self.box.label
        if headed := _find_columns(head, _CLASS_HEADINGS):
            return headed[0]
        taken = {head.path_column, self.split, *self.keys, *self.box.columns, *self.image_size}
        if not taken.issuperset(range(self.width)):
            raise DataError("has no class column", Place(head.path), hint="Pass --label-column.")
        head.assumed.append(f"every box has the class {_ONLY_CLASS!r}")
        return None

    def add(self, image: BoxedImage, cells: list[str]) -> None:
        if len(cells) > self.width:
            raise ValueError(f"{len(cells)} cells, where {self.width} are expected")
        cells = cells + [""] * (self.width - len(cells))
        if self.image_size:
            image.size = image.size or boxes.declared_size(*(cells[c] for c in self.image_size))
        if self.split is not None:
            image.split = image.split or cells[self.split]
            if cells[self.split] != image.split:
                raise ValueError(f"an earlier line puts this image in {image.split!r}")
        if key := [cells[column] for column in self.keys]:
            earlier = self._key_of_path.setdefault(image.path, key)
            if key != earlier:
                where = listed(map(self._head.describe, self.keys))
                raise ValueError(f"an earlier line gives this image {listed(earlier)} in {where}")
        if not any(cells[column] for column in self.box.columns):
            return  # a picture with nothing in it
        box = self.box.form(*(boxes.read_number(cells[column]) for column in self.box.columns))
        image.add(box, _ONLY_CLASS if self.label is None else cells[self.label])


def _find_box(head: ListHead) -> BoxPlace:
    if place := headed_box(head):
        return place
    if head.header or head.path_column or max(map(len, head.rows)) < 6 or head.width > 6:
        hint = "Give it the header filename,class,xmin,ymin,xmax,ymax."
        raise DataError("has no columns for boxes", Place(head.path), hint=hint)
    place = unheaded_box(head) or (CLASS_LAST if head.is_numeric(1) else CLASS_SECOND)
    edges = "xmin, ymin, xmax"
    order = f"class, {edges} and ymax" if place is CLASS_SECOND else f"{edges}, ymax and class"
    head.assumed.append(f"the columns are path, {order}")
    return place


def read(source: LabelSource) -> LabelledImages:
    head, collector = source.head, source.collector
    numbering = source.box_numbering()
    columns = _PackedBoxes.of(head) or _BoxColumns(head, source.options)
    by_path: dict[str, BoxedImage] = {}
    for line, cells in head.data_rows():
        path = cell_at(cells, head.path_column).replace("\\", "/")
        try:
            if not path:
                raise ValueError("the path is empty")
            columns.add(by_path.setdefault(path, BoxedImage(path, line)), cells)
        except ValueError as error:
            collector.refuse(line, str(error), path or None)
    images = list(by_path.values())
    edges = [edge for image in images for box, _, _ in image.boxes for edge in box]
    if edges and max(edges) < 1.5 and not all(edge.is_integer() for edge in edges):
        collector.assumed.append("boxes are in fractions of the image")
        for image in images:
            image.size = boxes.IN_FRACTIONS
    boxed = boxes.list_boxed_images(images, _ids(images, numbering, source), collector)
    return with_key_columns(boxed, head, head.path_column)


def _ids(images: list[BoxedImage], numbering: Numbering, source: LabelSource) -> dict[str, int]:
    """Classes that are numbers keep them as ids, moved up if need be to start at 1."""
    names, pinned = boxes.class_names(images), numbering.pinned
    numbers = {name: value for name in names if (value := as_integer(name)) is not None}
    if source.options.type == "name" or len(numbers) < len(names) or names <= set(pinned or ()):
        return numbering.assign(names, source.path)
    shift = numbering.shift or boxes.class_id_shift(numbers.values(), "number", source.collector)
    known = numbering.names()
    renamed = {name: known.get(value + shift, str(value)) for name, value in numbers.items()}
    for image in images:
        image.boxes = [(box, renamed[name], details) for box, name, details in image.boxes]
    if pinned:
        return numbering.assign(renamed.values(), source.path)
    return {str(value): value + shift for value in sorted(numbers.values())}
