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
    def whole(cls, size: Size, reduction: int = 1) -> Self:
        """The view that changes nothing in pixels of this size, decoded at this reduction."""
        return cls((0, 0, size[0] * reduction, size[1] * reduction), size, (0, 0, *size))

    @property
    def size(self) -> Size:
        """The width and height of the result."""
        left, top, right, bottom = self.window
        return right - left, bottom - top

    @property
    def plain_crop(self) -> Rect | None:
        """The part of the picture that it shows, if it neither resizes, pads nor flips."""
        (x, y, crop_right, crop_bottom), (left, top, right, bottom) = self.crop, self.window
        width, height = self.scaled
        if self.flip or (width, height) != (crop_right - x, crop_bottom - y):
            return None
        is_inside = min(left, top) >= 0 and right <= width and bottom <= height
        return (x + left, y + top, x + right, y + bottom) if is_inside else None
