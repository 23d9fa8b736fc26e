"""Finding a dataset's pictures, and what describes them, from some of its records.

records = [read_record(payload) for payload in first_payloads]
layout = find_layout(records)
if layout.image:
    picture = layout.image.picture(records[0])
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfrtool import kernel
from tfrtool.conventions.pictures import ImageFeature, Record, find_images, images_of_schema
from tfrtool.errors import ParseError
from tfrtool.example.arrays import Array
from tfrtool.example.decoding import feature_values
from tfrtool.kernel.types import Verdict
from tfrtool.schema.schema import Schema

# Patterns for a whole name, in any case, best first.
_LABELS = (
    "label|image/class/label",
    "labels|class|class_?(id|idx|index|label|num)|(image|img)[_/](class|label)|label_?id",
    "target|category|category_id|y|fine_label|species",
    r"(?!.*(object|bbox)).*[_/]label",
)
_CLASS_NAMES = ("image/class/text|(class|label)[_/]?(name|text|str)",)
_CAPTIONS = (
    *_CLASS_NAMES,
    "(.*[_/])?captions?(/text)?|text|description|title|(.*[_/])?instruction",
)
_FILE_NAMES = ("(image[_/])?file_?name", "(image|img)_(name|path)|path|(.*/)?file_?(path|name)")
_IDS = ("(image[_/])?(source_)?id|name",)
_CORNERS = tuple(f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax"))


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
    # Four features for xmin, ymin, xmax and ymax, or TFDS's one with ymin, xmin, ymax, xmax a box.
    corners: tuple[str, ...]
    label: str | None = None
    text: str | None = None

    def read(self, record: Record) -> list[StoredBox]:
        """A record's boxes. Raises ParseError where its lists of corners do not pair up."""
        parts = [record.get(name, np.zeros(0)) for name in self.corners]
        if len(parts) == 1:
            parts = [parts[0][start::4] for start in (1, 0, 3, 2)]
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


@dataclass(frozen=True)
class FeatureRoles:
    """Which features play which part. Each is None, or empty, where the records have none."""

    images: tuple[ImageFeature, ...] = ()  # the likeliest first
    label: str | None = None
    caption: str | None = None  # the label's name, or other text about the picture
    filename: str | None = None
    id: str | None = None
    boxes: BoxFeatures | None = None

    @property
    def image(self) -> ImageFeature | None:
        return self.images[0] if self.images else None

    @property
    def class_features(self) -> tuple[str | None, str | None]:
        """The features with the classes and with their names: the record's, or else its boxes'."""
        name = _best(_CLASS_NAMES, [self.caption or ""])
        label = self.label
        if not (label or name) and self.boxes:
            label, name = self.boxes.label, self.boxes.text
        return (label, name) if label else (name, None)


def read_record(payload: bytes) -> Record:
    """The features that have values, with a feature list's steps end to end.

    A payload that is not an Example has none.
    """
    verdict, features, lists = kernel.decode(payload)
    if verdict in (Verdict.MALFORMED, Verdict.FOREIGN):
        return {}
    record: dict[str, Array] = {}
    for name, steps in (*lists.items(), *((name, [each]) for name, each in features.items())):
        parts = [part for part in map(feature_values, steps) if part is not None and len(part)]
        if parts:
            record[name] = np.concatenate([part for part in parts if part.dtype == parts[0].dtype])
    return record


def texts_of(record: Record, name: str | None) -> list[str]:
    """A feature's values as text. They come from the file, so escape them before showing them."""
    if name is None or name not in record:
        return []
    return [
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
        for value in record[name]
    ]


def find_roles(records: Sequence[Record], schema: Schema | None = None) -> FeatureRoles:
    """Judge by a few records. The pictures of a schema that has any replace those found."""
    dtypes = {name: values.dtype.kind for record in records for name, values in record.items()}
    images = (images_of_schema(schema, records) if schema else []) or find_images(records)
    for image in images:
        dtypes.pop(image.name, None)
    texts = [name for name, dtype in dtypes.items() if dtype == "O"]
    return FeatureRoles(
        images=tuple(images),
        label=find_label(name for name, dtype in dtypes.items() if dtype != "f"),
        caption=_best(_CAPTIONS, texts),
        filename=_best(_FILE_NAMES, texts),
        id=_best(_IDS, dtypes),
        boxes=_find_boxes(dtypes),
    )


def find_label(names: Iterable[str]) -> str | None:
    """The name that most likely is a record's class."""
    return _best(_LABELS, names)


def _best(patterns: Iterable[str], names: Iterable[str]) -> str | None:
    ordered = sorted(names)
    matches = (n for pattern in patterns for n in ordered if re.fullmatch(pattern, n, re.I))
    return next(matches, None)


def _find_boxes(dtypes: Mapping[str, str]) -> BoxFeatures | None:
    if any(name in dtypes for name in _CORNERS):
        label = _best(("image/object/class/label", "image/object/bbox/label"), dtypes)
        return BoxFeatures(_CORNERS, label, _best(("image/object/class/text",), dtypes))
    floats = [name for name, dtype in dtypes.items() if dtype == "f"]
    if name := _best(("objects/bbox", "(.*/)?bbox(es)?"), floats):
        group = re.escape(name[: name.rfind("/") + 1])
        label = _best((f"{group}label", f"{group}(type|category)"), dtypes)
        return BoxFeatures((name,), label)
    return None
