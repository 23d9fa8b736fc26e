"""A picture inside a record, rendered straight into its row of a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from tfrtool.images.pixel_arrays import decode_image
from tfrtool.images.views import View


class Picture:
    """An encoded picture, or uint8 pixels `[height, width, channels]`."""

    def __init__(self, source: bytes | NDArray[np.uint8], channels: int | None = None) -> None:
        self._pixels = decode_image(source, channels) if isinstance(source, bytes) else source
        height, width, self.channels = self._pixels.shape
        self.size = width, height

    def render(
        self,
        views: Sequence[View],
        out: NDArray[Any],
        *,
        scale: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        channels_first: bool = False,
    ) -> None:
        """Fill `out`, which is contiguous, with the picture as the views show it.

        `out` is uint8, or float32 for `x * scale + offset`, with one of each or one per channel.
        """
        planes = [Image.fromarray(self._pixels[..., each]) for each in range(self.channels)]
        for view in views:
            planes = [_show(plane, view) for plane in planes]
        pixels: NDArray[Any] = np.stack(list(map(np.asarray, planes)), axis=-1)
        if out.dtype == np.float32:
            pixels = pixels * np.asarray(1 if scale is None else scale, np.float32)
            pixels += np.asarray(0 if offset is None else offset, np.float32)
        out[...] = (pixels.transpose(2, 0, 1) if channels_first else pixels).reshape(out.shape)


def _show(plane: Image.Image, view: View) -> Image.Image:
    plane = plane.crop(view.crop).resize(view.scaled, Image.Resampling.BILINEAR).crop(view.window)
    return plane.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if view.flip else plane
