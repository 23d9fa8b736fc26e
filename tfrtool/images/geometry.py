"""Where a picture's pixels, and the boxes drawn on it, end up."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Size: TypeAlias = tuple[int, int]  # width, height
Box: TypeAlias = tuple[float, float, float, float]  # left, top, right, bottom
Rect: TypeAlias = tuple[int, int, int, int]  # the same in whole pixels
Pixels: TypeAlias = NDArray[np.uint8]  # [height, width, channels]

FITS = ("stretch", "crop", "pad", "shorter", "shrink")

WHOLE: Box = (0.0, 0.0, 1.0, 1.0)

# For `choose_reduction`: the smallest decode that still covers the size.
NO_MARGINS = {8: 1.0, 4: 1.0, 2: 1.0}


class Placement(NamedTuple):
    """The centred `window` of a picture is scaled to `scaled`, and centred on `canvas`."""

    window: Box  # in fractions of the picture
    scaled: Size
    canvas: Size

    @property
    def offset(self) -> tuple[int, int]:
        return (self.canvas[0] - self.scaled[0]) // 2, (self.canvas[1] - self.scaled[1]) // 2

    @property
    def is_scaling(self) -> bool:
        """Whether nothing is cropped or padded, so that fractions of the picture stay true."""
        return self.window == WHOLE and self.scaled == self.canvas

    def move(self, box: Box) -> Box | None:
        """Convert a box from fractions of the picture to those of the canvas. None if cut away."""
        (left, right), (top, bottom) = (self._move_along(axis, box) for axis in (0, 1))
        return (left, top, right, bottom) if left < right and top < bottom else None

    def move_point(self, point: tuple[float, float]) -> tuple[float, float] | None:
        """The same for a point."""
        (x, y), (left, top, right, bottom) = point, self.window
        if not (left <= x <= right and top <= y <= bottom):
            return None
        return self._move_along(0, (x, y, x, y))[0], self._move_along(1, (x, y, x, y))[0]

    def move_area(self, area: float, box_pixels: float, moved: Box) -> float:
        """Scale an object's area as its box was, which covered `box_pixels` and became `moved`."""
        (left, top, right, bottom), (width, height) = moved, self.canvas
        return area * ((right - left) * (bottom - top) * width * height / box_pixels)

    def _move_along(self, axis: int, box: Box) -> list[float]:
        start, stop = self.window[axis::2]
        inside = (min(max((edge - start) / (stop - start), 0.0), 1.0) for edge in box[axis::2])
        offset, scaled, canvas = self.offset[axis], self.scaled[axis], self.canvas[axis]
        return [(offset + edge * scaled) / canvas for edge in inside]


def place(size: Size, target: Size | None, fit: str) -> Placement:
    """Fit an upright picture of `size` to `target`."""
    if target is None or fit == "stretch":
        return Placement(WHOLE, target or size, target or size)
    ratios = target[0] / size[0], target[1] / size[1]
    if fit == "crop":
        x, y = ((1 - ratio / max(ratios)) / 2 for ratio in ratios)
        return Placement((x, y, 1 - x, 1 - y), target, target)
    scale = {"pad": min(ratios), "shorter": max(ratios), "shrink": min(1, *ratios)}[fit]
    scaled = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
    return Placement(WHOLE, scaled, target if fit == "pad" else scaled)


def reduced_size(size: Size, reduction: int) -> Size:
    return -(-size[0] // reduction), -(-size[1] // reduction)


def choose_reduction(shrinkage: float, margins: Mapping[int, float], most: int) -> int:
    """By how much a decoder may reduce a picture that is to get `shrinkage` times smaller.

    Decoding a JPEG at 1/2, 1/4 or 1/8 of its size aliases. To hide that, the filter must shrink it
    further by the reduction's margin.
    """
    for reduction in (8, 4, 2):
        if reduction <= most and shrinkage >= reduction * margins[reduction]:
            return reduction
    return 1


def swaps_axes(orientation: int) -> bool:
    return orientation >= 5


def oriented_size(size: Size, orientation: int) -> Size:
    """Swap width and height if the EXIF orientation turns the picture on its side."""
    return (size[1], size[0]) if swaps_axes(orientation) else size


def upright_box(box: Box, orientation: int) -> Box:
    """Convert a box from fractions of the stored pixels to those of the upright picture."""
    left, top, right, bottom = box
    if swaps_axes(orientation):
        left, top, right, bottom = top, left, bottom, right
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return left, top, right, bottom
