"""What a transform's steps act on: the Views of a picture, or the ids of a mask."""

import numpy as np

from tfrtool.errors import ParseError
from tfrtool.example.arrays import Array
from tfrtool.images import masks
from tfrtool.images.decode import MAX_PIXELS
from tfrtool.images.geometry import Size
from tfrtool.images.views import View
from tfrtool.schema.geometry_steps import size_text


class ViewCanvas:
    """Folds the steps into as few Views as give the same pixels. It touches no pixel itself."""

    __slots__ = ("_crop", "_done", "_flip", "_left", "_scaled", "_top", "size")

    def __init__(self, size: Size) -> None:
        self.size = size
        self._done: list[View] = []
        self._begin_view()

    def _begin_view(self) -> None:
        self._crop, self._scaled = (0, 0, *self.size), self.size
        self._left = self._top = 0  # the window's corner; its size is `size`
        self._flip = False

    def _next_view(self) -> None:
        self._done = self.views()
        self._begin_view()

    def views(self) -> list[View]:
        left, top, (width, height) = self._left, self._top, self.size
        window = left, top, left + width, top + height
        return [*self._done, View(self._crop, self._scaled, window, self._flip)]

    def crop(self, left: int, top: int, size: Size) -> None:
        is_whole = self.size == self._scaled and not (self._left or self._top)
        if not is_whole and not _is_inside(left, top, size, self.size):
            self._next_view()  # or what an earlier crop cut off would show in place of padding
        self._left += self.size[0] - size[0] - left if self._flip else left
        self._top += top
        self.size = size

    def resize(self, size: Size) -> None:
        if size == self.size:
            return
        _check_pixel_count(size)
        left, top, right, bottom = self._crop
        is_scaled = (right - left, bottom - top) != self._scaled
        if is_scaled or not _is_inside(self._left, self._top, self.size, self._scaled):
            self._next_view()
        left, top = self._crop[0] + self._left, self._crop[1] + self._top
        self._crop = left, top, left + self.size[0], top + self.size[1]
        self._left = self._top = 0
        self._scaled = self.size = size

    def flip(self) -> None:
        self._flip = not self._flip


class MaskCanvas:
    """Takes the steps one by one, since a flip or a crop changes which ids NEAREST picks."""

    def __init__(self, ids: Array) -> None:
        self._show(ids)

    def _show(self, ids: Array) -> None:
        self.ids, self.size = ids, (ids.shape[1], ids.shape[0])

    def crop(self, left: int, top: int, size: Size) -> None:
        ids = np.full(size[::-1], masks.PADDING, self.ids.dtype)
        kept = self.ids[max(top, 0) :, max(left, 0) :]
        target = ids[max(-top, 0) :, max(-left, 0) :][: kept.shape[0], : kept.shape[1]]
        target[...] = kept[: target.shape[0], : target.shape[1]]
        self._show(ids)

    def resize(self, size: Size) -> None:
        if size != self.size:
            _check_pixel_count(size)
            self._show(masks.resized(self.ids, size))

    def flip(self) -> None:
        self._show(self.ids[:, ::-1])


def _is_inside(left: int, top: int, size: Size, whole: Size) -> bool:
    return 0 <= left <= whole[0] - size[0] and 0 <= top <= whole[1] - size[1]


def _check_pixel_count(size: Size) -> None:
    """Resizing the shorter side of a very narrow picture could take all memory."""
    if size[0] * size[1] > MAX_PIXELS:
        reason = f"resize would make the picture {size_text(size)}, over {MAX_PIXELS:,} pixels"
        raise ParseError(reason, hint="Resize to [height, width] instead.")
