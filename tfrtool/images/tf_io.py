"""tf.io's decode_jpeg and decode_png. As there, each also reads the other formats."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tfrtool.errors import DataError, StructureError, check_choice
from tfrtool.images import jpeg
from tfrtool.images.convert import to_mode, to_pixels
from tfrtool.images.decode import open_image
from tfrtool.images.formats import image_format
from tfrtool.images.pixel_arrays import decode_image
from tfrtool.images.stored import stored_pixels

_JPEG_END = b"\xff\xd9"
_PNG_COLOUR_TYPE = 25  # its offset in the file
_PNG_CHANNELS = {0: 1, 4: 2, 2: 3, 6: 4}  # by colour type. A palette may have alpha or not.


def decode_jpeg(
    contents: bytes,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> NDArray[np.uint8]:
    """Decode a JPEG to uint8 `[height, width, channels]`, with TensorFlow's values.

    `ratio` of 2, 4 or 8 divides each side, rounding up. `try_recover_truncated` fills what a cut
    file lacks with grey, however much that is: `acceptable_fraction` has no effect.
    """
    check_choice("ratio", str(ratio), ("1", "2", "4", "8"))
    check_choice("dct_method", dct_method or "INTEGER_FAST", ("INTEGER_FAST", "INTEGER_ACCURATE"))
    if _format_of(contents) != "jpeg":
        return decode_png(contents, channels)
    check_choice("number of channels for a JPEG", str(channels or 0), ("0", "1", "3"))
    encoded = open_image(contents)
    mode = "L" if (channels or encoded.channels) == 1 else "RGB"
    shortcuts = jpeg.Shortcuts(dct_method != "INTEGER_ACCURATE", not fancy_upscaling)
    try:
        pixels = None
        if encoded.mode != "CMYK" and ratio <= encoded.most_reduction:
            pixels = jpeg.decode(contents, jpeg.read_header(contents), mode, ratio, shortcuts)
        if pixels is not None:
            return pixels
        image = encoded.image()
    except DataError as error:
        if not try_recover_truncated:
            raise
        image = _recovered(contents, error)
    return to_pixels(to_mode(image, mode).reduce(ratio)).copy()


def _recovered(contents: bytes, error: DataError) -> Image.Image:
    """Pillow accepts an early end marker, which our own decoder refuses."""
    try:
        return Image.open(io.BytesIO(contents + _JPEG_END), formats=["JPEG"]).copy()
    except (OSError, SyntaxError, ValueError):
        raise error from None


def decode_png(
    contents: bytes, channels: int = 0, dtype: Any = "uint8", name: str | None = None
) -> NDArray[Any]:
    """Decode a PNG to `[height, width, channels]`, as uint8 or uint16.

    By default, it keeps the channels that it was stored with. A palette gives colours.
    """
    dtype_name = str(getattr(dtype, "name", getattr(dtype, "__name__", dtype)))
    check_choice("dtype", dtype_name, ("uint8", "uint16"))
    if (format := _format_of(contents)) == "jpeg":
        pixels = decode_jpeg(contents, channels)
    elif format == "png" and len(contents) > _PNG_COLOUR_TYPE:
        stored = _PNG_CHANNELS.get(contents[_PNG_COLOUR_TYPE])
        return stored_pixels(contents, channels or stored, dtype_name)
    else:
        pixels = decode_image(contents, channels)
    return pixels * np.uint16(257) if dtype_name == "uint16" else pixels


def _format_of(contents: bytes) -> str | None:
    if not isinstance(contents, bytes):
        raise StructureError(f"expected one picture as bytes, not {type(contents).__name__}")
    return image_format(contents)
