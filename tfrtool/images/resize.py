"""Resampling: the exact route, and a faster one that stays above 45 dB PSNR from it."""

import math

from PIL import Image

from tfrtool.images.decode import Box, Size

# A cheap reduction aliases, so it must leave the filter this many pixels for each one it makes.
# At 2.9, a 12-megapixel photograph bound for 128x128 still decodes at an eighth of its size.
_MARGIN = 2.9


def least_decoded_size(full: Size, box: Box, target: Size, *, exact: bool) -> Size | None:
    """How small a JPEG of size `full` may be decoded, when `box` of it is bound for `target`."""
    if exact:
        return None
    left, top, right, bottom = box
    return (
        math.ceil(_MARGIN * target[0] * full[0] / (right - left)),
        math.ceil(_MARGIN * target[1] * full[1] / (bottom - top)),
    )


def resize(image: Image.Image, box: Box, target: Size, *, exact: bool) -> Image.Image:
    """Scale `box` of the image to `target` with the bicubic filter, as Pillow does by default."""
    return image.resize(target, Image.Resampling.BICUBIC, box, None if exact else _MARGIN)
