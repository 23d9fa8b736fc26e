"""Pixels that are stored raw, as a source for `prepare_opened`."""

from typing import Any

from numpy.typing import NDArray
from PIL import Image

from tfrtool.images.convert import to_image
from tfrtool.images.decode import Encoded
from tfrtool.images.geometry import Pixels


class RawImage(Encoded):
    def __init__(self, pixels: NDArray[Any]) -> None:
        """`pixels` are `[height, width, channels]` of uint8, or one channel of uint16."""
        self._pixels, self._image = pixels, to_image(pixels)
        self.size, self.mode, self.channels = self._image.size, self._image.mode, pixels.shape[2]

    def orientation(self) -> int:
        return 1

    def image(self, reduction: int = 1) -> Image.Image:
        return self._image

    def pixels(
        self, mode: str, background: tuple[int, int, int] | None, reduction: int = 1
    ) -> Pixels:
        return self._pixels if mode == self.mode else super().pixels(mode, background)
