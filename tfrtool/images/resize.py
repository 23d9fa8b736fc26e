"""Bicubic resizing for `create`: Pillow's, and a faster one that stays above 45 dB PSNR from it."""

import math

import numpy as np
from PIL import Image

from tfrtool import kernel
from tfrtool.images.geometry import Box, Pixels, Size
from tfrtool.kernel.types import Axis

# For `choose_reduction`. A larger reduction leaves less noise, so it needs a smaller margin.
MARGINS = {8: 2.9, 4: 3.3, 2: 4.0}
_REDUCING_GAP = 5.0
_MOST_CLIPPED_COLOUR = 32.0


def is_faithful(values: Pixels) -> bool:
    """Whether a JPEG that was decoded small looks like one decoded in full and then shrunk.

    At a sharp edge between strong colours, as in a chart, a decoder overshoots and clips. A small
    decode averages first and clips less, so it looks different. Photographs have few such edges.
    """
    step = max(2, math.isqrt(values.shape[0] * values.shape[1] // 10_000))
    here, next_to = values[:-1:step, :-1:step], values[1::step, 1::step]
    is_extreme = (here < 3) | (here > 252) | (next_to < 3) | (next_to > 252)
    is_clipped = is_extreme[..., 0] | is_extreme[..., 1] | is_extreme[..., 2]
    change = here[is_clipped].astype(np.float32) - next_to[is_clipped]
    colour_change = change - change.mean(axis=1, keepdims=True)
    return float(np.square(colour_change).sum()) <= _MOST_CLIPPED_COLOUR * is_clipped.size


def resize_image(image: Image.Image, box: Box, target: Size, *, exact: bool) -> Image.Image:
    """Scale `box` of the image to `target` with Pillow, which also takes alpha and floats."""
    return image.resize(target, Image.Resampling.BICUBIC, box, None if exact else _REDUCING_GAP)


def resize_pixels(pixels: Pixels, extent: tuple[float, float], box: Box, target: Size) -> Pixels:
    """The same with the kernel, for grey or RGB.

    `extent` is the picture's width and height. A reduced JPEG ends inside its last pixels.
    """
    if box == (0, 0, *target) and target == extent:
        return pixels
    (width, height), (left, top, right, bottom), channels = extent, box, pixels.shape[2]
    across = Axis(left, right, 0, width, target[0], 0, target[0])
    down = Axis(top, bottom, 0, height, target[1], 0, target[1])
    out = np.empty((target[1], target[0], channels), np.uint8)
    kernel.resample(pixels, pixels.shape, down, across, True, False, False, b"", b"", out)
    return out
