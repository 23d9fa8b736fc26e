"""Which features hold boxes: their corners, their labels, and other values per box."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfrtool.conventions.features import Record, best_name, matching_names, texts_of
from tfrtool.errors import ParseError

CORNERS = ("xmin", "ymin", "xmax", "ymax")
PACKED_CORNERS = ("ymin", "xmin", "ymax", "xmax")  # TFDS's order, where one list has all four

# The Object Detection API's names. Each of its lists has one value per box, or is empty.
CORNER_LISTS = tuple(f"image/object/bbox/{corner}" for corner in CORNERS)
BOX_LABEL, BOX_TEXT = "image/object/class/label", "image/object/class/text"
BOX_LABELS = (BOX_LABEL, "image/object/bbox/label")
_DETAILS = "difficult truncated occluded view is_crowd group_of area weight mask"
PER_BOX_LISTS = (*BOX_LABELS, BOX_TEXT, *(f"image/object/{name}" for name in _DETAILS.split()))
_TFDS_BOXES = "objects/bbox"
# Hugging Face's boxes have that name too, but no fixed order or unit. These names give them away.
_HUGGING_FACE_CLASSES = ("objects/categories", "objects/category")
_POSITION_WORD = re.compile(
    r"(?<![a-z])(b?box(es)?|[xy]_?(min|max)s?|(key_?)?points|keypoint|landmarks?|polygons?|joints)"
    r"(?![a-z])|^(image/object|objects)/(.*[_/])?(c?[xy][0-9]?|segmentation|center|corners)$",
    re.IGNORECASE,
)
_ABOUT_POSITIONS = re.compile(
    r"(?<![a-z])(label|class|categor(y|ie)|id|num|count|visib[a-z]+|score|conf[a-z]*|weight|z|3d"
    r"|depth|difficult|truncated|occluded|crowd|has|is)(e?s)?(?![a-z])",
    re.IGNORECASE,
)


class StoredBox(NamedTuple):
    """Corners as fractions of the picture's width and height, as stored."""

    xmin: float
    ymin: float
    xmax: float
    ymax: float
    name: str  # the class's text, else its number, else empty
    label: str = ""  # its number alone


@dataclass(frozen=True)
class BoxFeatures:
    corners: tuple[str, ...]  # one feature for each of CORNERS, or a single packed one
    label: str | None = None
    text: str | None = None

    @property
    def is_packed(self) -> bool:
        return len(self.corners) == 1

    @property
    def is_standard(self) -> bool:
        """Whether the name fixes the corners' order and 0..1 range. A `bbox` may be in pixels."""
        return self.corners in (CORNER_LISTS, (_TFDS_BOXES,))

    @property
    def prefix(self) -> str:
        """How the names of the lists with values per box start. Only for standard boxes."""
        return self.corners[0].partition("bbox")[0]

    def read(self, record: Record) -> list[StoredBox]:
        """A record's boxes. Raises ParseError where its lists of corners do not pair up."""
        parts = [record.get(name, np.zeros(0)) for name in self.corners]
        if self.is_packed:
            parts = [parts[0][PACKED_CORNERS.index(corner) :: 4] for corner in CORNERS]
        if len(set(map(len, parts))) > 1 or any(part.dtype == object for part in parts):
            raise ParseError("the corners of the boxes do not pair up", feature=self.corners[0])
        count = len(parts[0])
        texts, labels = (
            names if len(names := texts_of(record, feature)) == count else [""] * count
            for feature in (self.text, self.label)
        )
        corners = np.stack(parts, axis=1).tolist()
        return [
            StoredBox._make([*box, text or label, label])
            for box, text, label in zip(corners, texts, labels, strict=True)
        ]


def is_named_as_position(name: str) -> bool:
    """Whether the name suggests coordinates on the picture: of boxes, keypoints or outlines."""
    return bool(_POSITION_WORD.search(name)) and not _ABOUT_POSITIONS.search(name)


def find_boxes(names: Collection[str]) -> Iterator[BoxFeatures]:
    """Each group of features that is named like boxes, the likeliest first."""
    if any(name in names for name in CORNER_LISTS):
        yield BoxFeatures(CORNER_LISTS, best_name(BOX_LABELS, names), best_name([BOX_TEXT], names))
    for name in dict.fromkeys(matching_names([_TFDS_BOXES, "(.*/)?bbox(es)?"], names)):
        if name == _TFDS_BOXES and any(each in names for each in _HUGGING_FACE_CLASSES):
            continue
        group = re.escape(name[: name.rfind("/") + 1])
        yield BoxFeatures((name,), best_name([f"{group}label", f"{group}(type|category)"], names))
