"""A picture inside a record, rendered straight into its row of a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from tfrtool import kernel
from tfrtool.errors import DataError, UsageError
from tfrtool.images.convert import to_image
from tfrtool.images.decode import MAX_PIXELS, Encoded, open_image
from tfrtool.images.formats import PARSED_FORMATS, image_format, why_not_parsed
from tfrtool.images.geometry import NO_MARGINS, Pixels, Size, choose_reduction
from tfrtool.images.views import View
from tfrtool.kernel.types import Axis, Buffer, JpegJob

_FORMATS = [name.upper() for name in PARSED_FORMATS]
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}

# For `choose_reduction`. They keep photographs above 40 dB PSNR from a full decode.
_MARGINS = {8: 2.5, 4: 2.5, 2: 2.2}


class Style:
    """How pixels are written: as uint8, or as float32 for `x * scale + offset`.

    `factors` has the scale and the offset, with one of each or one per channel.
    `draft` decodes a JPEG at the smallest scale that covers the result, which is less sharp.
    """

    def __init__(
        self,
        factors: tuple[ArrayLike, ArrayLike] | None = None,
        *,
        channels_first: bool = False,
        draft: bool = False,
    ) -> None:
        self.channels_first = channels_first
        self.keeps_bytes = factors is None and not channels_first
        self.margins = NO_MARGINS if draft else _MARGINS
        self._factors = [np.asarray(each, np.float32).tobytes() for each in factors or ((), ())]

    def factors(self, channels: int) -> tuple[bytes, bytes]:
        """The scales and the offsets, as the kernel takes them."""
        scales, offsets = self._factors
        return (
            scales * channels if len(scales) == 4 else scales,
            offsets * channels if len(offsets) == 4 else offsets,
        )


PLAIN = Style()


class Picture:
    """An encoded picture, of which only the header is read, or pixels `[height, width, channels]`.

    `channels` is for an encoded picture, which by default keeps its own.
    """

    __slots__ = ("_opened", "_source", "_usual_jpeg", "channels", "size")

    def __init__(self, source: bytes | Pixels, channels: int | None = None) -> None:
        self._source = source
        self._opened: Encoded | None = None
        self._usual_jpeg = b""  # the file, if the kernel takes its header
        self.size: Size
        if isinstance(source, np.ndarray):
            height, width, self.channels = source.shape
            self.size = width, height
            return
        if channels and channels not in _MODES:
            raise UsageError(f"an image cannot have {channels} channels", hint="Give 1, 2, 3 or 4.")
        if shape := _usual_jpeg_shape(source):
            self._usual_jpeg = bytes(source)
            self.size, self.channels = (shape[1], shape[0]), channels or shape[2]
            return
        if (reason := why_not_parsed(source)) and image_format(source):
            raise DataError(reason)  # `open_image` says more of bytes that are no image at all
        self._opened = open_image(source, formats=_FORMATS)
        self.size, self.channels = self._opened.size, channels or self._opened.channels

    def job(self, views: Sequence[View], out: NDArray[Any], style: Style = PLAIN) -> JpegJob | None:
        """What `kernel.render_jpegs` needs to do the work of `render`, or None if it cannot."""
        if not self._usual_jpeg or len(views) > 1:
            return None
        view, channels = views[0], self.channels
        reduction, factors = _reduction(view, style, 8), style.factors(channels)
        return self._usual_jpeg, reduction, channels, view, style.channels_first, *factors, out

    def render(self, views: Sequence[View], out: NDArray[Any], style: Style = PLAIN) -> None:
        """Fill `out`, which is contiguous, with the picture as the views show it."""
        view, *later = views
        pixels, reduction = self._decode(view, style)
        has_alpha = self.channels in (2, 4) and not isinstance(self._source, np.ndarray)
        for following in later:
            between = np.empty((*view.size[::-1], self.channels), np.uint8)
            _show(pixels, reduction, has_alpha, view, between, PLAIN)
            pixels, reduction, view = between, 1, following
        if reduction == 1 and style.keeps_bytes and (part := view.plain_crop):
            left, top, right, bottom = part
            out.reshape(bottom - top, right - left, -1)[...] = pixels[top:bottom, left:right]
        else:
            _show(pixels, reduction, has_alpha, view, out, style)

    def pixels(self) -> Pixels:
        """The whole picture at its own size."""
        return np.require(self._decode(View.whole(self.size), PLAIN)[0], requirements="W")

    def _decode(self, view: View, style: Style) -> tuple[Pixels, int]:
        """The pixels, as small as the view allows, and their reduction."""
        if isinstance(self._source, np.ndarray):
            return np.ascontiguousarray(self._source), 1
        # It is not kept, since it may hold the decoded pixels, and a batch has many pictures.
        encoded, self._opened = self._opened or open_image(self._source, formats=_FORMATS), None
        reduction = _reduction(view, style, encoded.most_reduction if self.channels % 2 else 1)
        return encoded.pixels(_MODES[self.channels], None, reduction), reduction


def whole_jpegs(files: Sequence[bytes], channels: int | None) -> list[Pixels | None]:
    """`Picture.pixels` of each file that the kernel decodes, all in one call. Others get None."""
    pictures: list[Pixels | None] = [None] * len(files)
    jobs: list[JpegJob | None] = [None] * len(files)
    for index, data in enumerate(files):
        if (shape := _usual_jpeg_shape(data)) and (wanted := channels or shape[2]) in (1, 3):
            pictures[index] = out = np.empty((*shape[:2], wanted), np.uint8)
            jobs[index] = bytes(data), 1, wanted, View.whole(shape[1::-1]), False, b"", b"", out
    for index in kernel.render_jpegs(jobs):
        pictures[index] = None
    return pictures


def _usual_jpeg_shape(data: bytes) -> tuple[int, int, int] | None:
    shape = kernel.jpeg_shape(data)
    return shape if shape and shape[0] * shape[1] <= MAX_PIXELS else None


def _reduction(view: View, style: Style, most: int) -> int:
    (left, top, right, bottom), (width, height) = view.crop, view.scaled
    shrinkage = min((right - left) / width, (bottom - top) / height)
    return choose_reduction(shrinkage, style.margins, most) if shrinkage > 1 else 1


def _show(
    pixels: Pixels, reduction: int, has_alpha: bool, view: View, out: Buffer, style: Style
) -> None:
    left, top, right, bottom = view.crop
    if has_alpha and view.scaled != (right - left, bottom - top):
        # Pillow weighs colours by their alpha, so that those of clear pixels do not bleed.
        image = to_image(pixels[top:bottom, left:right])
        pixels = np.asarray(image.resize(view.scaled, Image.Resampling.BILINEAR))
        view = view._replace(crop=(0, 0, *view.scaled))
    down, across = _axis(view, 1, reduction), _axis(view, 0, reduction)
    writing = style.channels_first, *style.factors(pixels.shape[2]), out
    kernel.resample(pixels, pixels.shape, down, across, False, view.flip, *writing)


def _axis(view: View, axis: int, reduction: int) -> Axis:
    """The view along x (0) or y (1), for pixels that were decoded at this reduction."""
    start, stop = view.crop[axis] / reduction, view.crop[axis + 2] / reduction
    first, length = view.window[axis], view.window[axis + 2] - view.window[axis]
    return Axis(start, stop, start, stop, view.scaled[axis], first, length)
