"""Boxes in a CSV file, one on each line."""

from collections.abc import Sequence

from tfrtool.errors import DataError, Place
from tfrtool.sources.classes import by_id
from tfrtool.sources.images.boxes import (
    IN_FRACTIONS,
    BoxedImage,
    box_source,
    class_names,
    declared_size,
    number,
)
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.header import LABEL_HEADINGS, ColumnOptions, ListHead, plain
from tfrtool.sources.images.label_list import data_rows
from tfrtool.sources.images.labels import LabelOptions
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.textio.cells import as_integer
from tfrtool.textio.text_file import TextFile

_CORNERS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("left", "top", "right", "bottom"),
)
_CORNER_AND_SIZE = (
    ("x", "y", "w", "h"),
    ("bboxx", "bboxy", "bboxwidth", "bboxheight"),
    ("x", "y", "width", "height"),
)
_IMAGE_SIZES = (("imagewidth", "imageheight"), ("width", "height"))


def _columns(head: ListHead, choices: Sequence[Sequence[str]]) -> list[int]:
    headings = list(map(plain, head.header))
    names = next((names for names in choices if set(names) <= set(headings)), ())
    return [headings.index(name) for name in names]


def has_box_corners(head: ListHead) -> bool:
    return bool(_columns(head, _CORNERS[:1]))


class _BoxColumns:
    def __init__(self, head: ListHead, asked: ColumnOptions) -> None:
        corners = _columns(head, _CORNERS)
        self.box = corners or _columns(head, _CORNER_AND_SIZE)
        self.has_sizes = bool(self.box) and not corners
        self.image_size = [c for c in _columns(head, _IMAGE_SIZES) if c not in self.box]
        label = _columns(head, [[name] for name in (*LABEL_HEADINGS, "name") if name != "y"])
        if not head.header and head.width == 6 and head.path_column == 0:
            self.box, label = [1, 2, 3, 4], [5]
            head.assumed.append("the columns are path, xmin, ymin, xmax, ymax and class")
        if not self.box:
            raise DataError(
                "has no columns for boxes",
                Place(head.path),
                hint="Give it the header filename,class,xmin,ymin,xmax,ymax.",
            )
        if not (label or asked.label):
            raise DataError("has no class column", Place(head.path), hint="Pass --label-column.")
        self.label = head.column(asked.label) if asked.label else label[0]
        self.split = head.column(asked.split) if asked.split else None
        self.width = len(head.header) or head.width

    def add(self, image: BoxedImage, cells: list[str]) -> None:
        if len(cells) > self.width:
            raise ValueError(f"{len(cells)} cells, where {self.width} are expected")
        cells = cells + [""] * (self.width - len(cells))
        if self.image_size:
            image.size = image.size or declared_size(*(cells[c] for c in self.image_size))
        if self.split is not None:
            image.split = image.split or cells[self.split]
            if cells[self.split] != image.split:
                raise ValueError(f"an earlier line puts this image in {image.split!r}")
        if not any(cells[column] for column in self.box):
            return  # a picture with nothing in it
        left, top, right, bottom = (number(cells[column]) for column in self.box)
        if self.has_sizes:
            right, bottom = left + right, top + bottom
        image.add((left, top, right, bottom), cells[self.label])


def read_box_table(
    text: TextFile,
    head: ListHead,
    collector: Collector,
    asked: ColumnOptions,
    options: LabelOptions,
) -> LabelledImages:
    columns = _BoxColumns(head, asked)
    by_path: dict[str, BoxedImage] = {}
    for line, cells in data_rows(text, head, collector):
        path = "".join(cells[head.path_column : head.path_column + 1]).replace("\\", "/")
        try:
            if not path:
                raise ValueError("the path is empty")
            columns.add(by_path.setdefault(path, BoxedImage(path, line)), cells)
        except ValueError as error:
            collector.refuse(line, str(error), path or None)
    images = list(by_path.values())
    collector.assumed += head.assumed
    edges = [edge for image in images for box, _, _ in image.boxes for edge in box]
    if edges and max(edges) < 1.5 and not all(edge.is_integer() for edge in edges):
        collector.assumed.append("boxes are in fractions of the image")
        for image in images:
            image.size = IN_FRACTIONS
    return box_source(images, _class_ids(images, options, collector), collector)


def _class_ids(
    images: list[BoxedImage], options: LabelOptions, collector: Collector
) -> dict[str, int]:
    """Classes that are numbers keep them as ids, moved up if need be to start at 1."""
    names, pinned = class_names(images), options.numbering.pinned
    numbers = {name: value for name in names if (value := as_integer(name)) is not None}
    if options.type == "name" or len(numbers) < len(names) or names <= set(pinned or ()):
        return options.numbering.assign(names, collector.origin)
    if shift := max(0, 1 - min(numbers.values(), default=1)):
        collector.assumed.append(f"each class id is its number plus {shift}, to start at 1")
    known = by_id(pinned or {})
    renamed = {name: known.get(value + shift, str(value)) for name, value in numbers.items()}
    for image in images:
        image.boxes = [(box, renamed[name], details) for box, name, details in image.boxes]
    if pinned:
        return options.numbering.assign(renamed.values(), collector.origin)
    return {str(value): value + shift for value in sorted(numbers.values())}
