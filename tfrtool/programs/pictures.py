"""The shape and dtype that a feature's pictures have in every record."""

from dataclasses import dataclass, field
from itertools import zip_longest

from tfrtool.conventions.features import Record
from tfrtool.conventions.image_feature import ImageFeature
from tfrtool.decoders.tensor import parse_tensor
from tfrtool.errors import DataError
from tfrtool.example.arrays import Shape
from tfrtool.images.formats import BIT_DEPTH_AT, image_format
from tfrtool.images.render import Picture
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema


class Undecodable(Exception):
    """No one expression decodes all of a feature's values. The message says why."""


@dataclass(frozen=True)
class Decoding:
    """How a program decodes one feature."""

    image: ImageFeature
    shape: Shape  # channels last. A size that varies is None, or the feature that holds it.
    dtype: str
    formats: frozenset[str]  # of encoded pictures
    is_in_list: bool  # whether it is one of a SequenceExample's feature lists
    is_repeated: bool  # whether a record holds a vector of pictures, not just one

    @property
    def stored_shape(self) -> Shape:
        return (self.shape[2], *self.shape[:2]) if self.image.planar else self.shape

    @property
    def varies(self) -> bool:
        return not all(isinstance(size, int) for size in self.shape)


@dataclass
class PictureTally:
    image: ImageFeature
    is_mask: bool = False
    is_plain_grey: bool = True  # whether every file is a PNG of 8-bit greys
    shape: list[int | None] | None = None  # None in it is a size that has varied
    dtypes: set[str] = field(default_factory=set)
    formats: set[str] = field(default_factory=set)
    channels: set[int] = field(default_factory=set)  # of encoded pictures
    is_all_readable: bool = True

    def add(self, record: Record) -> None:
        values = record.get(self.image.name)
        if values is None or not len(values) or not self.is_all_readable:
            return
        try:
            for index in range(len(values) if values.dtype == object else 1):
                self._add_shape(self._measure(record, index))
        except DataError:
            self.is_all_readable = False

    def _measure(self, record: Record, index: int) -> tuple[int, ...]:
        if self.image.storage == "encoded":
            data = self.image.data(record, index)
            self.formats.update(filter(None, [image_format(data)]))
            self.is_plain_grey &= data[BIT_DEPTH_AT : BIT_DEPTH_AT + 2] == b"\x08\0"
            header = Picture(data)
            self.channels.add(header.channels)
            self.dtypes.add("uint8")
            return header.size[::-1]
        pixels = self.image.pixels(record, index)
        if self.image.storage == "tensor":  # it keeps the axes that it was stored with
            pixels = parse_tensor(self.image.data(record, index))
        self.dtypes.add(pixels.dtype.name)
        return pixels.shape

    def _add_shape(self, shape: tuple[int, ...]) -> None:
        known = self.shape or shape
        self.is_all_readable &= len(known) == len(shape)
        self.shape = [old if old == new else None for old, new in zip(known, shape, strict=False)]

    def decoding(self, schema: Schema, known_formats: frozenset[str]) -> Decoding:
        """The decoding that suits all the records, or Undecodable."""
        image, is_in_list = self.image, self.image.name not in schema.features
        stored = (schema.feature_lists if is_in_list else schema.features).get(image.name)
        if unknown := sorted(self.formats - known_formats):
            raise Undecodable(f"the library has no decoder for {unknown[0].upper()}")
        if not (stored and self.shape and self.is_all_readable and len(self.dtypes) == 1):
            raise Undecodable("not all of its values are pictures of one kind")
        if self.is_mask and not self.is_plain_grey:
            raise Undecodable("it holds masks, whose ids would change in 8-bit pixels")
        is_numbers = image.storage == "numbers"
        if is_in_list and (is_numbers or stored.shape):
            raise Undecodable("its steps are not one bytes value each")
        is_repeated = is_in_list or (bool(stored.shape) and not is_numbers)
        if is_numbers and stored.required is False:
            raise Undecodable("some records lack it")
        shape = self._stated_shape(self.shape, schema)
        (dtype,) = self.dtypes
        picture = Decoding(image, shape, dtype, frozenset(self.formats), is_in_list, is_repeated)
        if is_repeated and picture.varies:
            raise Undecodable("its sizes vary, and records do not hold one picture each")
        return picture

    def _stated_shape(self, shape: list[int | None], schema: Schema) -> Shape:
        if self.image.storage == "encoded":
            sizes = [None, None] if None in shape else shape
            return (*sizes, self._common_channels())
        if self.image.storage == "tensor":
            return tuple(shape)
        named = tuple(size or name for size, name in zip_longest(shape, self.image.shape))
        if any(schema.features.get(n) != Field("int64") for n in named if isinstance(n, str)):
            raise Undecodable("not every record has one number for each of its sizes")
        return named

    def _common_channels(self) -> int:
        """Grey or alpha only where every picture has it. TensorFlow cannot be asked for 2."""
        if self.channels == {1} and self.formats <= {"jpeg", "png", "tiff"}:
            return 1
        return 4 if self.channels <= {2, 4} and self.formats <= {"png", "webp"} else 3
