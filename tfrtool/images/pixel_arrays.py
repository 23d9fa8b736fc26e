"""Encoded images inside records, as NumPy arrays."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tfrtool.errors import UsageError
from tfrtool.images.convert import channel_count, to_mode
from tfrtool.images.decode import decode
from tfrtool.images.resize import resize_with_simd

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF")
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def decode_image(
    contents: bytes, channels: int | None = None, *, size: tuple[int, int] | None = None
) -> NDArray[np.uint8]:
    """Decode a JPEG, PNG, WebP, GIF, BMP or TIFF to uint8 `[height, width, channels]`.

    `channels` is 1 to 4; by default the image keeps its own. `size` is `(height, width)`, and
    resizes with antialiasing. As in TensorFlow, EXIF orientation is ignored and unwanted alpha is
    dropped. An animation gives its first frame.
    """
    if channels and channels not in _MODES:
        raise UsageError(f"an image cannot have {channels} channels", hint="Give 1, 2, 3 or 4.")
    target = None if size is None else (int(size[1]), int(size[0]))
    decoded = decode(contents, formats=_FORMATS, least_size=lambda *_: target)
    image = to_mode(decoded.image, _MODES[channels or channel_count(decoded.image)], None)
    if target and target != decoded.size:
        # A JPEG decoded small is up to a pixel too wide and tall. The SIMD resize ignores that.
        quick = resize_with_simd(image, target, "BILINEAR")
        image = quick or image.resize(target, Image.Resampling.BILINEAR, decoded.box)
    return np.array(image).reshape(image.height, image.width, -1)
