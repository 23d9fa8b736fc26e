"""The ways that a feature can hold a picture: telling which, and getting the picture out."""

import base64
import binascii
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from tfrtool.conventions.contents import as_tensor
from tfrtool.conventions.raw_pixels import DTYPES_BY_SIZE, guess_square_shape, size_features
from tfrtool.decoders.tensor import parse_tensor
from tfrtool.errors import DataError, ParseError
from tfrtool.example.arrays import Array, shape_text
from tfrtool.images.formats import image_format
from tfrtool.schema.field import Dimension
from tfrtool.schema.schema import Schema

if TYPE_CHECKING:
    from PIL.Image import Image

Record: TypeAlias = Mapping[str, Array]  # the features that have values

_USUAL_NAMES = ("img_raw", "image/encoded", "image", "image_raw", "img")
_PICTURE_WORD = re.compile("image|img|pixel|photo|picture|frame", re.IGNORECASE)
_OTHER_WORD = re.compile("embed|feature|hash|sha|path|name|token", re.IGNORECASE)
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{64}")
_FLOAT_RANGES = ((0.0, 1.0), (-0.5, 0.5), (-1.0, 1.0), (0.0, 255.0))
# With no channels stored: the dtype for each number of bytes a pixel.
_DTYPES_BY_PIXEL_SIZE = {**dict.fromkeys((1, 2, 3, 4), "uint8"), 6: "uint16", 12: "float32"}


@dataclass(frozen=True)
class ImageFeature:
    """A feature that holds pictures. Its methods raise DataError for a record that has none."""

    name: str
    storage: str  # `encoded`, `raw` bytes, a list of `numbers`, or a serialized `tensor`
    shape: tuple[Dimension, ...] = ()  # for raw and numbers: sizes, or features that hold them
    dtype: str | None = None  # for raw; None to tell it from each value's size
    base64: bool = False
    planar: bool = False  # channel after channel, though `shape` still has the channels last
    guessed: bool = False  # nothing but the size says that this is the shape
    levels: tuple[float, float] | None = None  # the values of black and white, unless uint8

    def count(self, record: Record) -> int:
        """How many pictures a record has. An empty value is none."""
        if (values := record.get(self.name)) is None:
            return 0
        return 1 if values.dtype != object else len(values) * any(values)

    def data(self, record: Record, index: int = 0) -> bytes:
        """The stored bytes, out of base64. Where `storage` is `encoded`, they are an image file."""
        value = self._values(record)[index]
        if not isinstance(value, bytes):
            raise ParseError("it holds numbers, not bytes", feature=self.name)
        return _from_base64(value) if self.base64 else value

    def pixels(self, record: Record, index: int = 0) -> Array:
        """`[height, width, channels]` in the stored dtype. An encoded picture gives uint8."""
        if self.storage == "encoded":
            from tfrtool.images.pixel_arrays import decode_image

            return decode_image(self.data(record, index))
        if self.storage == "tensor":
            return _channels_last(parse_tensor(self.data(record, index)))
        shape = [self._size(record, size) for size in self.shape]
        if self.storage == "numbers":
            values = self._values(record)
        else:
            values = _raw_values(self.data(record, index), shape, self.dtype)
        channels, rest = divmod(len(values), shape[0] * shape[1])
        if rest or not 1 <= channels <= 4 or shape[2:] not in ([], [channels]):
            raise ParseError(f"{len(values):,} values do not fill the shape {shape_text(shape)}")
        if values.dtype == object:
            raise ParseError("it holds bytes, not numbers", feature=self.name)
        if self.planar:
            return values.reshape(channels, *shape[:2]).transpose(1, 2, 0)
        return values.reshape(*shape[:2], channels)

    def picture(self, record: Record, index: int = 0) -> "Image":
        """In Pillow's mode L, LA, RGB or RGBA. EXIF orientation is ignored, as in TensorFlow."""
        from PIL import Image

        pixels = self.pixels(record, index)
        if pixels.dtype != np.uint8:
            black, white = self.levels or _levels([pixels])
            scaled = (np.nan_to_num(pixels.astype(np.float64)) - black) * (255 / (white - black))
            pixels = np.rint(scaled.clip(0, 255)).astype(np.uint8)
        return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)

    def _values(self, record: Record) -> Array:
        if not self.count(record):
            raise ParseError("no picture is stored", feature=self.name)
        return record[self.name]

    def _size(self, record: Record, size: Dimension) -> int:
        if isinstance(size, int):
            return size
        values = record.get(size or "")
        if values is None or values.dtype != np.int64 or values[0] < 1:
            raise ParseError(f"the record gives no {size} for its picture")
        return int(values[0])


def _from_base64(text: bytes) -> bytes:
    try:
        return base64.urlsafe_b64decode(text + b"==")  # which takes + and / too
    except binascii.Error:
        raise ParseError("the text is not base64") from None


def _raw_values(data: bytes, shape: Sequence[int], dtype: str | None) -> Array:
    each, rest = divmod(len(data), math.prod(shape))
    if dtype is None and not rest:
        dtype = (DTYPES_BY_SIZE if len(shape) == 3 else _DTYPES_BY_PIXEL_SIZE).get(each)
    if dtype is None or len(data) % np.dtype(dtype).itemsize:
        raise ParseError(f"{len(data):,} bytes do not fill the shape {shape_text(shape)}")
    return np.frombuffer(data, dtype)


def _channels_last(tensor: Array) -> Array:
    if tensor.ndim == 2:
        tensor = tensor[..., None]
    elif tensor.ndim == 3 and tensor.shape[2] > 4:
        tensor = tensor.transpose(1, 2, 0)
    if tensor.ndim != 3 or tensor.shape[2] > 4 or not tensor.size or tensor.dtype.kind in "Oc":
        raise ParseError(f"a tensor of shape {shape_text(tensor.shape)} is not a picture")
    return tensor


def _levels(pictures: Sequence[Array]) -> tuple[float, float]:
    """The usual range that holds these values, or else their own."""
    finite = [part for each in pictures if (part := each[np.isfinite(each)]).size]
    low = min((float(part.min()) for part in finite), default=0.0)
    high = max((float(part.max()) for part in finite), default=0.0)
    usual: Sequence[tuple[float, float]]
    usual = _FLOAT_RANGES if pictures[0].dtype.kind == "f" else ((0, 1), (0, 255))
    if pictures[0].dtype == np.uint16:
        usual = ((0, 65535),)
    for black, white in usual:
        if black <= low and high <= white and (white <= 1 or high > white / 16):
            return black, white
    return low, high if high > low else low + 1


def find_images(records: Sequence[Record]) -> list[ImageFeature]:
    """The features that hold pictures in these records, the likeliest first."""
    found = []
    for name in sorted({name for record in records for name in record}):
        having = [record for record in records if ImageFeature(name, "raw").count(record)][:16]
        for image in _candidates(name, having) if having else ():
            if accepted := _tried(image, having):
                found.append(accepted)
                break
    return sorted(found, key=_rank)


def _rank(image: ImageFeature) -> tuple[bool, ...]:
    is_mask = bool(re.search("mask|segment|depth|label", image.name))
    return image.name not in _USUAL_NAMES, image.guessed, is_mask, image.storage != "encoded"


def _candidates(name: str, records: Sequence[Record]) -> Iterator[ImageFeature]:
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
    if is_base64 and any(image_format(_from_base64(value[:64])) for value in values):
        yield ImageFeature(name, "encoded", base64=True)
    if (tensor := as_tensor(values[0])) is not None and sorted([0, 0, *tensor.shape])[-2] >= 8:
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
        try:
            pictures.append(image.pixels(record))
        except DataError:
            continue
    return pictures


def _tried(image: ImageFeature, records: Sequence[Record]) -> ImageFeature | None:
    """The feature, completed, if reading it in this way gives pictures."""
    if image.storage == "encoded":
        return image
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


def _with_levels(image: ImageFeature, pictures: Sequence[Array]) -> ImageFeature:
    if not pictures or pictures[0].dtype == np.uint8:
        return image
    return replace(image, levels=_levels(pictures))


def _roughness(pictures: Sequence[Array]) -> float:
    """How much neighbouring pixels differ, against distant ones: about 1 for noise."""
    near = far = 0.0
    for picture in pictures[:4]:
        values = np.nan_to_num(picture[:128, :128].astype(np.float64), posinf=0, neginf=0)
        near += sum(float(np.abs(np.diff(values, axis=axis)).mean()) for axis in (0, 1)) / 2
        far += float(np.abs(values - np.roll(values, len(values) // 2, (0, 1))).mean())
    return near / far if far else 1.0


def images_of_schema(schema: Schema, records: Sequence[Record]) -> list[ImageFeature]:
    """The features that a schema decodes as images, or gives the shape of a picture."""
    found = []
    for name, field in {**schema.feature_lists, **schema.features}.items():
        shape = field.shape or ()
        if field.decode == "image":
            found.append(ImageFeature(name, "encoded"))
            continue
        if len(shape) not in (2, 3) or 0 in shape:
            continue
        if field.decode == "tensor":
            image = ImageFeature(name, "tensor")
        elif None in shape or (field.type == "bytes" and not field.decode):
            continue
        else:
            planar = len(shape) == 3 and shape[0] in (1, 3, 4) and shape[2] not in (1, 2, 3, 4)
            shape = (*shape[1:], shape[0]) if planar else (*shape, 1)[:3]
            storage = "raw" if field.decode else "numbers"
            image = ImageFeature(name, storage, shape, field.dtype, planar=planar)
        found.append(_with_levels(image, _readable(image, records[:16])))
    return sorted(found, key=_rank)
