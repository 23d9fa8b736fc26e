"""The `mask` decoder: a PNG whose pixels are class ids."""

from typing import Any

from tfrtool.errors import ParseError, SchemaError
from tfrtool.example.arrays import Array, Shape, shape_text
from tfrtool.images.formats import image_format


def check(shape: Shape, dtype: str | None) -> None:
    if len(shape) != 2 or (shape[0] is None) != (shape[1] is None):
        hint = "Give [height, width]."
        raise SchemaError(f"{shape_text(shape)} is not the shape of a mask", hint=hint)
    if dtype not in (None, "int32"):
        raise SchemaError("a mask decodes to int32", hint='Use "cast" to convert it.')


def decode(value: bytes, shape: Any = None, dtype: str | None = None) -> Array:
    """The ids as stored, uint8 or uint16. The parser resizes them and makes them int32."""
    from tfrtool.images.decode import open_image  # loads Pillow, which is slow
    from tfrtool.images.masks import stored_ids

    if (name := image_format(value)) not in ("png", None):
        hint = "Store masks as PNG, which keeps ids exact."
        raise ParseError(f"the mask is a {name.upper()}, not a PNG", hint=hint)
    image = open_image(value, formats=["PNG"]).image()
    if len(image.getbands()) > 1:
        raise ParseError(
            f"the mask is {image.mode}, so its pixels are colours and not class ids",
            hint='Store it as a palette or grey PNG, or read its colours with "decode": "image".',
        )
    return stored_ids(image, value)
