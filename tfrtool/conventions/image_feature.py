"""Reading the pictures of one feature, however they are stored."""

import base64
import binascii
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tfrtool.conventions.features import Record
from tfrtool.conventions.raw_pixels import dtypes_by_size
from tfrtool.decoders.tensor import parse_tensor
from tfrtool.errors import ParseError
from tfrtool.example.arrays import Array, Dimension, shape_text

if TYPE_CHECKING:
    from PIL.Image import Image

_FLOAT_RANGES = ((0.0, 1.0), (-0.5, 0.5), (-1.0, 1.0), (0.0, 255.0))


@dataclass(frozen=True)
class ImageFeature:
    """A feature that holds pictures. Its methods raise DataError for a record that has none."""

    name: str
    storage: str  # `encoded`, `raw` bytes, a list of `numbers`, or a serialized `tensor`
    shape: tuple[Dimension, ...] = ()  # for raw and numbers: sizes, or features that hold them
    dtype: str | None = None  # for raw; None to tell it from each value's size
    base64: bool = False
    planar: bool = False  # channel after channel, though `shape` still has the channels last
    guessed: bool = False  # the shape is not stored, and was guessed from the size
    levels: tuple[float, float] | None = None  # the values of black and white, unless uint8
    doubt: str = ""  # for raw: a warning, if the values leave the dtype open

    @property
    def holds_floats(self) -> bool:
        """Whether it is TFDS's form for depth: PNG files whose pixels are the bytes of floats."""
        return self.storage == "encoded" and self.dtype == "float32"

    def count(self, record: Record) -> int:
        """How many pictures a record has. If all its values are empty, it has none."""
        if (values := record.get(self.name)) is None:
            return 0
        if values.dtype != object:
            return 1
        return len(values) if any(values) else 0

    def data(self, record: Record, index: int = 0) -> bytes:
        """The stored bytes, with any base64 undone. For `encoded`, they are an image file."""
        value = self._values(record)[index]
        if not isinstance(value, bytes):
            raise ParseError("it holds numbers, not bytes", feature=self.name)
        return from_base64(value) if self.base64 else value

    def pixels(self, record: Record, index: int = 0) -> Array:
        """`[height, width, channels]` in the stored dtype. An encoded picture gives uint8."""
        if self.holds_floats:
            from tfrtool.images.stored import stored_pixels

            return stored_pixels(self.data(record, index), 1, "float32")
        if self.storage == "encoded":
            from tfrtool.images.pixel_arrays import decode_image

            return decode_image(self.data(record, index))
        if self.storage == "tensor":
            return _channels_last(parse_tensor(self.data(record, index)))
        shape = self.stored_shape(record)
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

    def stored_shape(self, record: Record) -> list[int]:
        return [self._size(record, size) for size in self.shape]

    def picture(self, record: Record, index: int = 0) -> "Image":
        """In Pillow's mode L, LA, RGB or RGBA. EXIF orientation is ignored, as in TensorFlow."""
        from tfrtool.images.convert import to_image

        pixels = self.pixels(record, index)
        if pixels.dtype != np.uint8:
            black, white = self.levels or guess_levels([pixels])
            scaled = (np.nan_to_num(pixels.astype(np.float64)) - black) * (255 / (white - black))
            pixels = np.rint(scaled.clip(0, 255)).astype(np.uint8)
        return to_image(pixels)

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


def from_base64(text: bytes) -> bytes:
    try:
        return base64.urlsafe_b64decode(text + b"==")  # accepts the standard alphabet too
    except binascii.Error:
        raise ParseError("the text is not base64") from None


def _raw_values(data: bytes, shape: Sequence[int], dtype: str | None) -> Array:
    element_size, rest = divmod(len(data), math.prod(shape))
    if dtype is None and not rest:
        dtype = dtypes_by_size(len(shape)).get(element_size)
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


def guess_levels(pictures: Sequence[Array]) -> tuple[float, float]:
    """The values of black and white: a usual range that fits, or else the least and greatest."""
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
