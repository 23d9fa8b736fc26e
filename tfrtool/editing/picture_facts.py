"""One record's picture, and the features that state its size, channels, format and digest."""

import hashlib
import re

from tfrtool.conventions.features import Record
from tfrtool.conventions.image_feature import ImageFeature
from tfrtool.conventions.layouts import COLOUR_SPACES, Features
from tfrtool.conventions.masks import is_named_as_mask
from tfrtool.conventions.pictures import (
    find_images,
    format_feature,
    main_picture,
    normal_format,
    size_features,
)
from tfrtool.errors import DataError, ParseError
from tfrtool.images.decode import open_image
from tfrtool.images.formats import image_format
from tfrtool.images.geometry import Size
from tfrtool.images.prepare import Prepared

# The names that `create` gives a picture in its default layout.
RAW_NAME, ENCODED_NAME = "img_raw", "image/encoded"

_FORMAT, _COLOUR_SPACE, _SHAPE = "image/format", "image/colorspace", "image/shape"
_SHA256 = "image/key/sha256"
_DIGEST_WORD = re.compile("sha|md5|hash|digest|checksum", re.IGNORECASE)


def find_picture(record: Record) -> ImageFeature | None:
    """The main picture. Under a name that `create` gives it, anything else is an error.

    Each record is judged by itself, so that the result does not depend on how records are batched.
    """
    name, sizes = main_picture(record), size_features(record)
    if name and not ImageFeature(name, "raw").count(record):
        return None
    if name and isinstance(data := record[name][0], bytes):
        lengths = raw_lengths(record)
        if image_format(data):
            # Raw pixels can start as a file does, and a file can be as long as raw pixels.
            if len(data) not in lengths or _opens(data):
                return ImageFeature(name, "encoded")
            return ImageFeature(name, "raw", sizes)
        if len(sizes) == 3 and record[sizes[2]][0] == 3 and lengths.get(len(data)) == 3:
            return ImageFeature(name, "raw", sizes, "uint8")  # the usual case needs no guessing
    for picture in find_images(
        [{each: record[each] for each in (name, *sizes)} if name else record]
    ):
        if not is_named_as_mask(picture.name):
            return picture
    if name in (RAW_NAME, ENCODED_NAME):
        raise ParseError("it is no image file, nor raw pixels of a known size", feature=name)
    return None


def _opens(data: bytes) -> bool:
    try:
        open_image(data)
    except DataError:
        return False
    return True


def stated_size(record: Record) -> Size | None:
    sides = [record[name] for name in size_features(record)[:2]]
    if not sides or any(side.dtype.kind != "i" for side in sides):
        return None
    return int(sides[1][0]), int(sides[0][0])


def raw_lengths(record: Record) -> dict[int, int]:
    """The lengths that raw pixels of the stated size can have, each with its bytes per pixel."""
    size = stated_size(record)
    return {size[0] * size[1] * each: each for each in (1, 2, 3, 4)} if size else {}


def new_name(record: Record, name: str, old_format: str, new_format: str) -> str:
    """The name that `create` would give the picture in its new format."""
    if (name, old_format) == (RAW_NAME, "raw") and new_format != "raw":
        return ENCODED_NAME
    is_now_raw = new_format == "raw" != old_format
    return RAW_NAME if name == ENCODED_NAME and is_now_raw and _is_default_layout(record) else name


def restated(record: Record, old_format: str, image: Prepared) -> Features:
    """New values for the size, channels and format that the record states. None removes one."""
    width, height = image.placement.canvas
    shape, changes = (height, width, image.depth), Features()
    for name, value in zip(size_features(record), shape, strict=False):
        if len(record[name]) == 1 and record[name].dtype != object:
            changes[name] = record[name].dtype.type(value)
    if _SHAPE in record and record[_SHAPE].dtype.kind == "i" and len(record[_SHAPE]) in (2, 3):
        changes[_SHAPE] = shape[: len(record[_SHAPE])]
    if _COLOUR_SPACE in record:
        changes[_COLOUR_SPACE] = COLOUR_SPACES[image.depth]
    return changes | _restated_format(record, old_format, image.format)


def _restated_format(record: Record, old: str, new: str) -> Features:
    if (name := format_feature(record)) is None:
        return {_FORMAT: new} if old == "raw" != new and "height" in record else {}
    stated = bytes(record[name][0]).decode(errors="replace") if record[name].dtype == object else ""
    if normal_format(stated) == new or (name != _FORMAT and normal_format(stated) != old):
        return {}  # it is right already, or it is the format of something else
    if new == "raw":
        return {name: None if name == _FORMAT and _is_default_layout(record) else new}
    is_imagenets = stated == "raw" and _COLOUR_SPACE in record
    return {name: new.upper() if stated.isupper() or is_imagenets else new}


def _is_default_layout(record: Record) -> bool:
    """The other layouts keep raw pixels under the name of an encoded picture."""
    return "image/height" not in record


def new_digests(record: Record, old: bytes, new: bytes) -> Features:
    """New values for the features that held a digest of the old bytes."""
    changes = Features()
    for name in filter(_DIGEST_WORD.search, record):
        stated = record[name][0]
        if name == _SHA256 and stated:
            changes[name] = hashlib.sha256(new).hexdigest()
        elif isinstance(stated, bytes):
            for method in ("md5", "sha1", "sha256"):
                if stated.lower() == _digest(method, old):
                    changes[name] = _digest(method, new)
    return changes


def _digest(method: str, data: bytes) -> bytes:
    return hashlib.new(method, data, usedforsecurity=False).hexdigest().encode()
