"""View: a crop, a resize, a second crop or padding, and a flip, which are rendered in one pass."""

from typing import NamedTuple, Self

from tfrtool.images.geometry import Rect, Size


class View(NamedTuple):
    """The fields apply in order. A chain that one View cannot say is a sequence of them."""

    crop: Rect  # inside the picture; the filter does not see past its edges
    scaled: Size  # what the crop is resized to
    window: Rect  # in the scaled picture; what lies outside that is padding
    flip: bool = False  # left to right

    @classmethod
    def whole(cls, size: Size) -> Self:
        """The view that changes nothing."""
        return cls((0, 0, *size), size, (0, 0, *size))

    @property
    def size(self) -> Size:
        """The width and height of the result."""
        left, top, right, bottom = self.window
        return right - left, bottom - top
