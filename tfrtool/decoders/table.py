"""The decoders that a schema can name. A new one is a module in this folder and a row here."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from tfrtool.decoders import image, mask, raw, tensor
from tfrtool.example.arrays import Array, Shape
from tfrtool.example.ragged import Ragged

if TYPE_CHECKING:  # loading a schema should not import the record reader
    from tfrtool.example.columns import Column


class Decoder(NamedTuple):
    """The functions get the shape and the dtype's name from the schema; None leaves one open."""

    # Decodes one value, or raises DataError. Features that the shape named are numbers by now.
    # The result is an array, or a Picture whose pixels are yet to be rendered.
    decode: Callable[[bytes, Shape | None, str | None], Any]
    # Raises SchemaError for a shape or dtype that the decoder cannot produce.
    check: Callable[[Shape, str | None], None] | None = None
    # A fast path for all the values of a column. Returning None leaves them to `decode`.
    decode_all: Callable[["Column", Shape, str | None], Array | Ragged | None] | None = None
    default_shape: Shape | None = None
    default_dtype: str | None = None
    # The bytes do not state their own shape and dtype. So the schema must, and its shape may name
    # other features, but may leave only one size open.
    headerless: bool = False
    # The value is a picture file. It can decode to any size, and is resized to a fixed shape.
    is_image_file: bool = False
    # Its pixels are class ids, which must never be blended. It can follow a picture.
    holds_ids: bool = False


DECODERS = {
    "raw": Decoder(raw.decode, raw.check, raw.decode_all, default_shape=(None,), headerless=True),
    "image": Decoder(
        image.decode,
        image.check,
        default_shape=(None, None, 3),
        default_dtype="uint8",
        is_image_file=True,
    ),
    "mask": Decoder(
        mask.decode,
        mask.check,
        default_shape=(None, None),
        default_dtype="int32",
        is_image_file=True,
        holds_ids=True,
    ),
    "tensor": Decoder(tensor.decode),
}
