"""Encoded images inside records, as NumPy arrays."""

import numpy as np
from numpy.typing import NDArray

from tfrtool.errors import UsageError
from tfrtool.images.render import Picture, Style
from tfrtool.images.views import View


def decode_image(
    contents: bytes, channels: int | None = None, *, size: tuple[int, int] | None = None
) -> NDArray[np.uint8]:
    """Decode a JPEG, PNG, WebP, GIF, BMP or TIFF to uint8 `[height, width, channels]`.

    `channels` is 1 to 4; by default the image keeps its own. `size` is `(height, width)`, and
    resizes with antialiasing. As in TensorFlow, EXIF orientation is ignored and unwanted alpha is
    dropped. An animation gives its first frame.
    """
    picture = Picture(bytes(contents), channels)
    if size is None:
        return picture.pixels()
    height, width = int(size[0]), int(size[1])
    if min(height, width) < 1:
        raise UsageError(f"size is {size}", hint="Give a height and a width of 1 or more.")
    pixels = np.empty((height, width, picture.channels), np.uint8)
    view = View((0, 0, *picture.size), (width, height), (0, 0, width, height))
    picture.render([view], pixels, Style(draft=True))
    return pixels
