"""Which features are pictures, which is the main one, and which state its size and format."""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tfrtool.conventions.contents import as_tensor
from tfrtool.conventions.features import Record
from tfrtool.conventions.image_feature import ImageFeature, from_base64, guess_levels
from tfrtool.conventions.raw_pixels import (
    choose_dtype,
    guess_square_shape,
    likely_dtypes,
    possible_dtypes,
)
from tfrtool.errors import DataError
from tfrtool.example.arrays import Array
from tfrtool.images.formats import image_format
from tfrtool.schema.schema import Schema

_USUAL_NAMES = ("image/encoded", "img_raw", "image", "image_raw", "img")  # the likeliest first
_FORMAT_NAMES = ("image/format", "image_format", "format")
_FORMAT_ALIASES = {"jpg": "jpeg", "tif": "tiff", "heif": "heic"}
_PICTURE_WORD = re.compile("image|img|pixel|photo|picture|frame", re.IGNORECASE)
_OTHER_WORD = re.compile("embed|feature|hash|sha|path|name|token", re.IGNORECASE)
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{64}")


def main_picture(names: Container[str]) -> str | None:
    """The picture that a record's stated size and format describe. Only a usual name counts."""
    return next((name for name in _USUAL_NAMES if name in names), None)


def size_features(names: Container[str]) -> tuple[str, ...]:
    """The features that give a picture's height, width and, if stored, channels; or none."""
    for prefix in ("", "image/", "image_", "img_"):
        if f"{prefix}height" in names and f"{prefix}width" in names:
            depths = [prefix + word for word in ("depth", "channels") if prefix + word in names]
            return (f"{prefix}height", f"{prefix}width", *depths[:1])
    return ()


def format_feature(names: Container[str]) -> str | None:
    return next((name for name in _FORMAT_NAMES if name in names), None)


def normal_format(stated: str) -> str:
    """Spell a stated format, such as `JPG` or `image/jpeg`, as `image_format` does."""
    word = stated.lower().removeprefix("image/").strip(". ")
    return _FORMAT_ALIASES.get(word, word)


def must_be_encoded(name: str, image_count: int, other_count: int) -> bool:
    """Whether all of a feature's values should be image files, given how many are and are not."""
    return name == "image/encoded" or image_count >= max(1, other_count)


def find_images(records: Sequence[Record]) -> list[ImageFeature]:
    """The features that hold pictures in these records, the likeliest first."""
    found = []
    for name in sorted({name for record in records for name in record}):
        having = [record for record in records if ImageFeature(name, "raw").count(record)][:16]
        for image in _candidates(name, having) if having else ():
            if accepted := _confirmed(image, having):
                found.append(accepted)
                break
    return ranked(found)


def ranked(images: Iterable[ImageFeature]) -> list[ImageFeature]:
    """The likeliest main picture first."""
    return sorted(images, key=_rank)


def _rank(image: ImageFeature) -> tuple[int, ...]:
    is_usual = image.name in _USUAL_NAMES
    position = _USUAL_NAMES.index(image.name) if is_usual else 0
    is_mask = bool(re.search("mask|segment|depth|label", image.name)) or image.holds_floats
    return not is_usual, image.guessed, position, is_mask, image.storage != "encoded"


def _candidates(name: str, records: Sequence[Record]) -> Iterator[ImageFeature]:
    """The ways that a feature might store pictures, the surest first."""
    sizes, first = size_features(records[0]), records[0][name]
    if first.dtype != object:
        if sizes and len(first) >= 64:
            yield ImageFeature(name, "numbers", sizes)
        if shape := guess_square_shape(len(first)):
            yield ImageFeature(name, "numbers", shape, guessed=True)
        return
    values = [record[name][0] for record in records if record[name].dtype == object]
    if any(map(image_format, values)):
        yield ImageFeature(name, "encoded")
    is_base64 = all(map(_BASE64.match, values))
    if is_base64 and any(image_format(from_base64(value[:64])) for value in values):
        yield ImageFeature(name, "encoded", base64=True)
    if (tensor := as_tensor(values[0])) is not None and sum(n >= 8 for n in tensor.shape) >= 2:
        yield ImageFeature(name, "tensor")
    is_text = all(re.fullmatch(rb"[\t\n\r -~]*", value[:4096]) for value in values)
    if sizes and is_base64:
        yield ImageFeature(name, "raw", sizes, base64=True)
    if sizes and (not is_text or _is_named_as_picture(name)):
        yield ImageFeature(name, "raw", sizes)
    lengths = sorted(map(len, values))
    shape = guess_square_shape(lengths[len(lengths) // 2])
    if shape and (not is_text or name in _USUAL_NAMES):
        yield ImageFeature(name, "raw", shape, "uint8", guessed=True)


def _is_named_as_picture(name: str) -> bool:
    last = name.rpartition("/")[2]
    return name in _USUAL_NAMES or bool(_PICTURE_WORD.search(last) and not _OTHER_WORD.search(last))


def _readable(image: ImageFeature, records: Sequence[Record]) -> list[Array]:
    pictures = []
    for record in records:
        with suppress(DataError):
            pictures.append(image.pixels(record))
    return pictures


def _confirmed(image: ImageFeature, records: Sequence[Record]) -> ImageFeature | None:
    """The candidate with its channel order and levels set, or None if it gives no pictures."""
    if image.storage == "encoded":
        return image
    if image.storage == "raw" and image.dtype is None:
        image = _with_dtype(image, records)
    pictures = _readable(image, records)
    if 2 * len(pictures) < len(records):
        return None
    if image.guessed:
        roughness = _roughness(pictures)
        planar = replace(image, planar=True)
        if (planar_roughness := _roughness(_readable(planar, records))) < 0.8 * roughness:
            image, roughness = planar, planar_roughness
        # An embedding of 768 floats or a padding mask has the size of a square picture too.
        has_shades = len(np.unique(pictures[0])) > 2 and image.storage == "raw"
        if not _is_named_as_picture(image.name) and not (has_shades and roughness < 0.7):
            return None
    return _with_levels(image, pictures)


def _with_dtype(image: ImageFeature, records: Sequence[Record]) -> ImageFeature:
    """Settle the dtype by the values, if all pictures have the same bytes per element."""
    element_sizes, votes = set(), Counter[str]()
    for record in records:
        with suppress(DataError):
            data, shape = image.data(record), image.stored_shape(record)
            if likely := likely_dtypes(data, shape):
                element_sizes.add(len(data) // math.prod(shape))
                votes.update(likely)
    if len(element_sizes) != 1:
        return image
    fit = len(image.shape), element_sizes.pop()
    choice = choose_dtype(*fit, votes)
    is_usual = choice.dtype == possible_dtypes(*fit)[0]  # then each value's size still decides
    doubt = choice.doubt(image.name) if choice.rivals else ""
    return replace(image, dtype=None if is_usual else choice.dtype, doubt=doubt)


def _with_levels(image: ImageFeature, pictures: Sequence[Array]) -> ImageFeature:
    if not pictures or pictures[0].dtype == np.uint8:
        return image
    return replace(image, levels=guess_levels(pictures))


def _roughness(pictures: Sequence[Array]) -> float:
    """How much neighbouring pixels differ, relative to distant ones. Noise gives about 1."""
    near = far = 0.0
    for picture in pictures[:4]:
        values = np.nan_to_num(picture[:128, :128].astype(np.float64), posinf=0, neginf=0)
        near += sum(float(np.abs(np.diff(values, axis=axis)).mean()) for axis in (0, 1)) / 2
        far += float(np.abs(values - np.roll(values, len(values) // 2, (0, 1))).mean())
    return near / far if far else 1.0


def images_of_schema(schema: Schema, records: Sequence[Record]) -> list[ImageFeature]:
    """The features that a schema decodes as images, or gives the shape of a picture."""
    found, fields = [], {**schema.feature_lists, **schema.features}
    for name, field in fields.items():
        shape = field.shape or ()
        if field.is_image_file:
            found.append(ImageFeature(name, "encoded"))
            continue
        if len(shape) not in (2, 3) or 0 in shape:
            continue
        if field.decode and not field.is_packed:
            image = ImageFeature(name, "tensor")
        elif None in shape or (field.type == "bytes" and not field.decode):
            continue
        else:
            planar = len(shape) == 3 and shape[0] in (1, 3, 4) and shape[2] not in (1, 2, 3, 4)
            shape = (*shape[1:], shape[0]) if planar else (*shape, 1)[:3]
            storage = "raw" if field.decode else "numbers"
            image = ImageFeature(name, storage, shape, field.dtype, planar=planar)
        found.append(_with_levels(image, _readable(image, records[:16])))

    def rank(image: ImageFeature) -> tuple[int, ...]:
        return fields[image.name].is_mask, not fields[image.name].transform, *_rank(image)

    return sorted(found, key=rank)
