"""A picture at its stored size and depth, with TensorFlow's rules for channels."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfrtool.images.png_samples import plain_samples
from tfrtool.images.render import Picture, whole_jpegs

_GREY_WEIGHTS = (0.299, 0.587, 0.114)


def stored_pixels(data: bytes, channels: int | None, dtype: str) -> NDArray[Any]:
    """`[height, width, channels]` in uint8, uint16 or float32. None keeps the file's channels.

    float32 is TFDS's form for depth: the four channels of a pixel are the bytes of one float.
    """
    return next(each_stored([data], channels, dtype))


def each_stored(files: Iterable[bytes], channels: int | None, dtype: str) -> Iterator[NDArray[Any]]:
    """`stored_pixels` of each file, but quicker. An error comes in its file's turn."""
    if dtype == "float32":
        yield from (each.view("<f4") for each in each_stored(files, 4, "uint8"))
        return
    files = list(files)
    jpegs = whole_jpegs(files, channels)
    for (data, samples), jpeg in zip(plain_samples(files), jpegs, strict=True):
        pixels = samples if jpeg is None else jpeg
        if pixels is None or channels not in (None, 1, 2, 3, 4):
            pixels = np.ascontiguousarray(Picture(data, channels).pixels())
        if channels and channels != pixels.shape[2]:
            pixels = _with_channels(pixels, channels)
        if pixels.itemsize == 2:
            yield pixels if dtype == "uint16" else (pixels >> 8).astype(np.uint8)
        else:
            yield pixels if dtype == "uint8" else pixels.astype(np.uint16) * 257


def _with_channels(pixels: NDArray[np.integer], channels: int) -> NDArray[np.integer]:
    """Repeat grey or mix colours, and drop alpha or add an opaque one."""
    colours = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
    result = np.empty((*pixels.shape[:2], channels), pixels.dtype)
    if channels > 2:
        result[..., :3] = colours
    else:
        result[..., 0] = np.rint(colours @ _GREY_WEIGHTS) if pixels.shape[2] > 2 else pixels[..., 0]
    if channels % 2 == 0:
        result[..., -1] = np.iinfo(pixels.dtype).max if pixels.shape[2] % 2 else pixels[..., -1]
    return result
