"""Resampling: the exact route, and a faster one that stays above 45 dB PSNR from it."""

import math

import numpy as np
from PIL import Image

from tfrtool.images.geometry import Box, Size

try:
    import pic_scale
except ImportError:  # it is a dependency only where it has wheels
    pic_scale = None

# Decoding a JPEG at 1/2, 1/4 or 1/8 of its size aliases. To hide that, the filter must shrink it
# further by this factor. A larger reduction leaves less noise, so it needs a smaller margin.
_MARGINS = {8: 2.9, 4: 3.3, 2: 4.0}
_REDUCING_GAP = 5.0
_MOST_CLIPPED_COLOUR = 32.0


def least_decoded_size(full: Size, box: Box, target: Size) -> Size | None:
    """How small a JPEG of size `full` may be decoded, if its `box` will be scaled to `target`."""
    left, top, right, bottom = box
    shrinkage = min((right - left) / target[0], (bottom - top) / target[1])
    for scale, margin in _MARGINS.items():
        if shrinkage >= scale * margin:
            return full[0] // scale, full[1] // scale
    return None


def is_faithful(draft: Image.Image) -> bool:
    """Whether a JPEG that was decoded small looks like one decoded in full and then shrunk.

    At a sharp edge between strong colours, as in a chart, a decoder overshoots and clips. A small
    decode averages first and clips less, so it looks different. Photographs have few such edges.
    """
    if draft.mode == "L":
        return True
    values = np.asarray(draft)
    step = max(2, math.isqrt(draft.width * draft.height // 10_000))
    here, next_to = values[:-1:step, :-1:step], values[1::step, 1::step]
    is_extreme = (here < 3) | (here > 252) | (next_to < 3) | (next_to > 252)
    is_clipped = is_extreme[..., 0] | is_extreme[..., 1] | is_extreme[..., 2]
    change = here[is_clipped].astype(np.float32) - next_to[is_clipped]
    colour_change = change - change.mean(axis=1, keepdims=True)
    return float(np.square(colour_change).sum()) <= _MOST_CLIPPED_COLOUR * is_clipped.size


def resize(image: Image.Image, box: Box, target: Size, *, exact: bool) -> Image.Image:
    """Scale `box` of the image to `target` with the bicubic filter, as Pillow does by default."""
    if exact:
        return image.resize(target, Image.Resampling.BICUBIC, box)
    # Use pic-scale only to halve the size or more. Otherwise it differs visibly from Pillow.
    shrinks = image.width >= 2 * target[0] and image.height >= 2 * target[1]
    is_whole = box == (0, 0, *image.size)
    if shrinks and is_whole and (quick := resize_with_simd(image, target, "BICUBIC")):
        return quick
    return image.resize(target, Image.Resampling.BICUBIC, box, _REDUCING_GAP)


def resize_with_simd(image: Image.Image, target: Size, filter: str) -> Image.Image | None:
    """Several times faster than Pillow. None where pic-scale is missing, or there is alpha."""
    if pic_scale is None or image.mode not in ("L", "RGB"):
        return None
    resized: Image.Image = pic_scale.resize(image, target, getattr(pic_scale.Resampling, filter))
    return resized
