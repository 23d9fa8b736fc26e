"""The features that each kind of trainer expects."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tfrtool.conventions.annotation import Annotation, LabelledBox
from tfrtool.conventions.boxes import BOX_LABEL, BOX_TEXT, CORNER_LISTS
from tfrtool.conventions.masks import MASK, MASK_FORMAT
from tfrtool.conventions.roles import IMAGENET_NAME, IMAGENET_SYNSET
from tfrtool.errors import UsageError, check_choice
from tfrtool.images.prepare import Prepared

Features = dict[str, Any]

CAPTION = "caption"
COLOUR_SPACES = {1: "GRAY", 3: "RGB", 4: "RGBA"}  # by the number of channels


class Picture(NamedTuple):
    filename: bytes
    image: Prepared
    annotation: Annotation
    boxes: Sequence[LabelledBox]  # in fractions of `image`
    mask: bytes | None = None  # a PNG of the same size


def _texts(values: Any) -> Any:
    """Wrap strings in an array, so that an empty list is still stored as a bytes feature."""
    return None if values is None else np.array(values, dtype=object)


def _default(picture: Picture) -> Features:
    image = picture.image
    width, height = image.placement.canvas
    return {
        "height": height,
        "width": width,
        "depth": image.depth,
        "filename": picture.filename,
        "label_text": _texts(picture.annotation.text),
        "image/format": None if image.format == "raw" else image.format,
    }


def _tfds(picture: Picture) -> Features:
    return {"image/filename": picture.filename, "label_text": _texts(picture.annotation.text)}


def _size_and_boxes(picture: Picture) -> Features:
    width, height = picture.image.placement.canvas
    edges = np.array([each.box for each in picture.boxes], np.float32).reshape(-1, 4)
    corners = dict(zip(CORNER_LISTS, edges.T, strict=True))
    return {"image/height": height, "image/width": width, **corners}


def _imagenet(picture: Picture) -> Features:
    image, text = picture.image, _texts(picture.annotation.text)
    return {
        **_size_and_boxes(picture),
        "image/object/bbox/label": np.array([], np.int64),
        "image/format": "raw" if image.format == "raw" else image.format.upper(),
        "image/colorspace": COLOUR_SPACES[image.depth],
        "image/channels": image.depth,
        IMAGENET_NAME: picture.filename.rpartition(b"/")[2],
        IMAGENET_SYNSET: "" if text is None else text,
        "image/class/text": "" if text is None else text,
    }


def _detection(picture: Picture) -> Features:
    boxes = picture.boxes
    details = picture.annotation.boxes[0].details if picture.annotation.boxes else {}
    return {
        **_size_and_boxes(picture),
        "image/format": picture.image.format,
        "image/filename": picture.filename,
        "image/source_id": picture.annotation.source_id or picture.filename,
        "image/key/sha256": hashlib.sha256(picture.image.data).hexdigest(),
        BOX_TEXT: _texts([each.text for each in boxes]),
        **{f"image/object/{name}": [b.details[name] for b in boxes] or None for name in details},
    }


def _segmentation(picture: Picture) -> Features:
    image = picture.image
    width, height = image.placement.canvas
    return {
        "image/format": image.format,
        "image/filename": picture.filename,
        "image/height": height,
        "image/width": width,
        "image/channels": image.depth,
        "image/class/text": _texts(picture.annotation.text),
    }


class _Convention(NamedTuple):
    image_key: str
    label_key: str
    other_features: Callable[[Picture], Features]
    keeps_originals: bool = True  # by default, images are stored as they are and not as pixels
    first_class: int = 0


CONVENTIONS = {
    "default": _Convention("image/encoded", "label", _default, keeps_originals=False),
    "minimal": _Convention("image/encoded", "label", lambda _: {}, keeps_originals=False),
    "imagenet": _Convention("image/encoded", "image/class/label", _imagenet, first_class=1),
    "tfds": _Convention("image", "label", _tfds),
    "detection": _Convention("image/encoded", BOX_LABEL, _detection, first_class=1),
    "segmentation": _Convention("image/encoded", "image/class/label", _segmentation),
}


@dataclass(frozen=True)
class Layout:
    name: str = "default"
    image_key: str | None = None
    label_key: str | None = None
    path_is_key: bool = False  # whether --stable splits by the path

    def __post_init__(self) -> None:
        check_choice("layout", self.name, CONVENTIONS)

    def features(self, picture: Picture) -> Features:
        convention = CONVENTIONS[self.name]
        is_raw = picture.image.format == "raw" and not convention.keeps_originals
        image_key = self.image_key or ("img_raw" if is_raw else convention.image_key)
        label = picture.annotation.label
        if self.name == "detection":
            label = np.array([each.label for each in picture.boxes], np.int64)

        features = {k: v for k, v in convention.other_features(picture).items() if v is not None}
        if self.path_is_key and self.name == "imagenet":  # whose own file name has no folders
            features["filename"] = picture.filename
        if picture.mask is not None:
            features |= {MASK: picture.mask, MASK_FORMAT: "png"}
        label_key = self.label_key or convention.label_key
        for key, value in ((image_key, picture.image.data), (label_key, label)):
            if key in features:
                raise UsageError(
                    f"the {self.name} layout already has a feature {key!r}",
                    hint="Give --image-key or --label-key another name.",
                )
            if value is not None:
                features[key] = value
        if picture.annotation.captions:
            features[CAPTION] = _texts(picture.annotation.captions)
        extras = {} if self.name == "minimal" else picture.annotation.extras
        for name, value in extras.items():
            while name in features:  # a list's column, such as `width`, must not replace ours
                name = f"source/{name}"
            features[name] = value
        return features
