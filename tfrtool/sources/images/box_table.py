"""Boxes in a CSV file, one on each line."""

from collections.abc import Sequence

from tfrtool.errors import DataError, Place
from tfrtool.sources.classes import Numbering, by_id
from tfrtool.sources.images import boxes
from tfrtool.sources.images.boxes import BoxedImage
from tfrtool.sources.images.header import LABEL_HEADINGS, ListHead, bare_heading, cell_at
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.sources.images.options import LabelOptions
from tfrtool.textio.cells import as_integer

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


def _find_columns(head: ListHead, choices: Sequence[Sequence[str]]) -> list[int]:
    """The columns of the first choice of headings that the header has in full."""
    headings = list(map(bare_heading, head.header))
    names = next((names for names in choices if set(names) <= set(headings)), ())
    return [headings.index(name) for name in names]


def matches(source: LabelSource) -> bool:
    """The layout decides. If none is named, only the headings xmin to ymax make a box table."""
    asked = source.options.boxes
    return bool(_find_columns(source.head, _CORNERS[:1])) if asked is None else asked


class _BoxColumns:
    def __init__(self, head: ListHead, options: LabelOptions) -> None:
        corners = _find_columns(head, _CORNERS)
        self.box = corners or _find_columns(head, _CORNER_AND_SIZE)
        self.has_sizes = bool(self.box) and not corners
        self.image_size = [c for c in _find_columns(head, _IMAGE_SIZES) if c not in self.box]
        label = _find_columns(head, [[name] for name in (*LABEL_HEADINGS, "name") if name != "y"])
        if not head.header and head.width == 6 and head.path_column == 0:
            self.box, label = [1, 2, 3, 4], [5]
            head.assumed.append("the columns are path, xmin, ymin, xmax, ymax and class")
        if not self.box:
            hint = "Give it the header filename,class,xmin,ymin,xmax,ymax."
            raise DataError("has no columns for boxes", Place(head.path), hint=hint)
        if not (label or options.label_column):
            raise DataError("has no class column", Place(head.path), hint="Pass --label-column.")
        self.label = head.column(options.label_column) if options.label_column else label[0]
        self.split = head.column(options.split_column) if options.split_column else None
        self.width = len(head.header) or head.width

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
        if not any(cells[column] for column in self.box):
            return  # a picture with nothing in it
        left, top, right, bottom = (boxes.read_number(cells[column]) for column in self.box)
        if self.has_sizes:
            right, bottom = left + right, top + bottom
        image.add((left, top, right, bottom), cells[self.label])


def read(source: LabelSource) -> LabelledImages:
    head, collector = source.head, source.collector
    numbering = source.numbering(boxes.FIRST_BOX_CLASS)
    columns = _BoxColumns(head, source.options)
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
    return boxes.list_boxed_images(images, _ids(images, numbering, source), collector)


def _ids(images: list[BoxedImage], numbering: Numbering, source: LabelSource) -> dict[str, int]:
    """Classes that are numbers keep them as ids, moved up if need be to start at 1."""
    names, pinned = boxes.class_names(images), numbering.pinned
    numbers = {name: value for name in names if (value := as_integer(name)) is not None}
    if source.options.type == "name" or len(numbers) < len(names) or names <= set(pinned or ()):
        return numbering.assign(names, source.path)
    shift = boxes.class_id_shift(numbers.values(), "number", source.collector)
    known = by_id(pinned or {})
    renamed = {name: known.get(value + shift, str(value)) for name, value in numbers.items()}
    for image in images:
        image.boxes = [(box, renamed[name], details) for box, name, details in image.boxes]
    if pinned:
        return numbering.assign(renamed.values(), source.path)
    return {str(value): value + shift for value in sorted(numbers.values())}
