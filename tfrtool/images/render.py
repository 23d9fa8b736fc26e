"""A picture inside a record, rendered straight into its row of a batch."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from tfrtool import kernel
from tfrtool.errors import DataError, UsageError
from tfrtool.images.convert import to_image
from tfrtool.images.decode import Encoded, open_image
from tfrtool.images.formats import PARSED_FORMATS, image_format, why_not_parsed
from tfrtool.images.geometry import NO_MARGINS, Pixels, Size, choose_reduction
from tfrtool.images.views import View
from tfrtool.kernel.types import Axis, Buffer

_FORMATS = [name.upper() for name in PARSED_FORMATS]
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}

# For `choose_reduction`. They keep photographs above 40 dB PSNR from a full decode.
_MARGINS = {8: 2.5, 4: 2.5, 2: 2.2}


class Picture:
    """An encoded picture, of which only the header is read, or pixels `[height, width, channels]`.

    `channels` is for an encoded picture, which by default keeps its own.
    """

    def __init__(self, source: bytes | Pixels, channels: int | None = None) -> None:
        self._source = source
        self._opened: Encoded | None = None
        self.size: Size
        if isinstance(source, np.ndarray):
            height, width, self.channels = source.shape
            self.size = width, height
            return
        if channels and channels not in _MODES:
            raise UsageError(f"an image cannot have {channels} channels", hint="Give 1, 2, 3 or 4.")
        if (reason := why_not_parsed(source)) and image_format(source):
            raise DataError(reason)  # `open_image` says more of bytes that are no image at all
        self._opened = open_image(source, formats=_FORMATS)
        self.size, self.channels = self._opened.size, channels or self._opened.channels

    def render(
        self,
        views: Sequence[View],
        out: NDArray[Any],
        *,
        scale: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        channels_first: bool = False,
        draft: bool = False,
    ) -> None:
        """Fill `out`, which is contiguous, with the picture as the views show it.

        `out` is uint8, or float32 for `x * scale + offset`, with one of each or one per channel.
        `draft` decodes a JPEG at the smallest scale that covers the result, which is less sharp.
        """
        view, *later = views
        pixels, reduction = self._decode(view, NO_MARGINS if draft else _MARGINS)
        has_alpha = self.channels in (2, 4) and not isinstance(self._source, np.ndarray)
        scales = offsets = b""
        if out.dtype == np.float32:
            scales, offsets = self._per_channel(scale, 1), self._per_channel(offset, 0)
        for following in later:
            between = np.empty((*view.size[::-1], self.channels), np.uint8)
            _show(pixels, reduction, has_alpha, view, between)
            pixels, reduction, view = between, 1, following
        if reduction == 1 and not (channels_first or scales) and (part := view.plain_crop):
            left, top, right, bottom = part
            out.reshape(bottom - top, right - left, -1)[...] = pixels[top:bottom, left:right]
        else:
            _show(pixels, reduction, has_alpha, view, out, channels_first, scales, offsets)

    def pixels(self) -> Pixels:
        """The whole picture at its own size."""
        return np.require(self._decode(View.whole(self.size), _MARGINS)[0], requirements="W")

    def _decode(self, view: View, margins: dict[int, float]) -> tuple[Pixels, int]:
        """The pixels, of which those that the view needs are set, and their reduction."""
        if isinstance(self._source, np.ndarray):
            return np.ascontiguousarray(self._source), 1
        # It is not kept, since it may hold the decoded pixels, and a batch has many pictures.
        encoded, self._opened = self._opened or open_image(self._source, formats=_FORMATS), None
        reduction = 1
        if self.channels in (1, 3):
            (left, top, right, bottom), (width, height) = view.crop, view.scaled
            shrinkage = min((right - left) / width, (bottom - top) / height)
            reduction = choose_reduction(shrinkage, margins, encoded.most_reduction)
        (left, right), (top, bottom) = _seen(view, 0, reduction), _seen(view, 1, reduction)
        mode = _MODES[self.channels]
        return encoded.pixels(mode, None, reduction, (left, top, right, bottom)), reduction

    def _per_channel(self, values: ArrayLike | None, default: float) -> bytes:
        floats = np.asarray(default if values is None else values, np.float32)
        return floats.tobytes() * (self.channels if floats.size == 1 else 1)


def _show(
    pixels: Pixels,
    reduction: int,
    has_alpha: bool,
    view: View,
    out: Buffer,
    channels_first: bool = False,
    scales: bytes = b"",
    offsets: bytes = b"",
) -> None:
    left, top, right, bottom = view.crop
    if has_alpha and view.scaled != (right - left, bottom - top):
        # Pillow weighs colours by their alpha, so that those of clear pixels do not bleed.
        image = to_image(pixels[top:bottom, left:right])
        pixels = np.asarray(image.resize(view.scaled, Image.Resampling.BILINEAR))
        view = view._replace(crop=(0, 0, *view.scaled))
    down, across = _axis(view, 1, reduction), _axis(view, 0, reduction)
    kernel.resample(
        pixels, pixels.shape, down, across, False, view.flip, channels_first, scales, offsets, out
    )


def _axis(view: View, axis: int, reduction: int) -> Axis:
    """The view along x (0) or y (1), for pixels that were decoded at this reduction."""
    start, stop = view.crop[axis] / reduction, view.crop[axis + 2] / reduction
    first, length = view.window[axis], view.window[axis + 2] - view.window[axis]
    return Axis(start, stop, start, stop, view.scaled[axis], first, length)


def _seen(view: View, axis: int, reduction: int) -> tuple[int, int]:
    """The decoded pixels along an axis that the filter can reach from the view's window."""
    start, stop, _, _, scaled, first, length = _axis(view, axis, reduction)
    low, high, step = int(start), math.ceil(stop), (stop - start) / scaled
    nearest, farthest = start + (first - 1) * step - 2, start + (first + length + 1) * step + 3
    return min(max(low, int(nearest)), high - 1), max(min(high, int(farthest)), low + 1)
