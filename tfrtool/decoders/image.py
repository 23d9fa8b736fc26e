"""The `image` decoder: a JPEG, PNG or other picture file, resized to the schema's shape."""

from typing import TYPE_CHECKING, Any

from tfrtool.errors import SchemaError
from tfrtool.example.arrays import Shape, shape_text

if TYPE_CHECKING:
    from tfrtool.images.render import Picture


def check(shape: Shape, dtype: str | None) -> None:
    is_image = len(shape) == 2 or (len(shape) == 3 and shape[2] in (None, 1, 2, 3, 4))
    if not is_image or (shape[0] is None) != (shape[1] is None):
        hint = "Give [height, width, channels], with 1 to 4 channels."
        raise SchemaError(f"{shape_text(shape)} is not the shape of an image", hint=hint)
    if dtype not in (None, "uint8"):
        raise SchemaError("an image decodes to uint8", hint='Use "cast" to convert it.')


def decode(value: bytes, shape: Any, dtype: str | None) -> "Picture":
    """Read the header only. The parser decodes the pixels, straight into its batch."""
    from tfrtool.images.render import Picture  # loads Pillow, which is slow

    return Picture(value, shape[2] if len(shape) == 3 else 1)
