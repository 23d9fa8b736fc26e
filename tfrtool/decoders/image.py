"""The `image` decoder: a JPEG, PNG or other picture file, resized to the schema's shape."""

from typing import Any

from tfrtool.errors import SchemaError
from tfrtool.example.arrays import Array, Shape, shape_text


def check(shape: Shape, dtype: str | None) -> None:
    is_image = len(shape) == 2 or (len(shape) == 3 and shape[2] in (None, 1, 2, 3, 4))
    if not is_image or (shape[0] is None) != (shape[1] is None):
        hint = "Give [height, width, channels], with 1 to 4 channels."
        raise SchemaError(f"{shape_text(shape)} is not the shape of an image", hint=hint)
    if dtype not in (None, "uint8"):
        raise SchemaError("an image decodes to uint8", hint='Use "cast" to convert it.')


def decode(value: bytes, shape: Any, dtype: str | None) -> Array:
    from tfrtool.images.pixel_arrays import decode_image  # loads Pillow, which is slow

    height, width, channels = shape if len(shape) == 3 else (*shape, 1)
    pixels = decode_image(value, channels, size=(height, width) if height and width else None)
    return pixels if len(shape) == 3 else pixels[..., 0]
