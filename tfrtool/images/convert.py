"""Orientation and colour modes."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tfrtool.images.formats import BIT_DEPTH_AT
from tfrtool.images.geometry import Pixels

WHITE = (255, 255, 255)

_TIFF_BITS_PER_SAMPLE = 258
_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def to_image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def to_pixels(image: Image.Image) -> Pixels:
    return np.asarray(image).reshape(image.height, image.width, -1)


def upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TRANSPOSES[orientation]) if orientation in _TRANSPOSES else image


def is_deep(image: Image.Image) -> bool:
    """Whether the image has more than 8 bits per channel, which Pillow's `convert` would clip."""
    return image.mode.startswith(("I", "F"))


def has_deep_colour(image: Image.Image | None, data: bytes) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, and its mode does not show that."""
    if image is None or is_deep(image):
        return False
    if image.format == "PNG":
        return data[BIT_DEPTH_AT] == 16
    return 16 in getattr(image, "tag_v2", {}).get(_TIFF_BITS_PER_SAMPLE, ())


def channel_count(image: Image.Image) -> int:
    """1 for grey or 3 for colour, plus 1 if there is transparency."""
    return (1 if Image.getmodebase(image.mode) == "L" else 3) + image.has_transparency_data


def to_mode(
    image: Image.Image, mode: str, background: tuple[int, int, int] | None = WHITE
) -> Image.Image:
    """Convert to Pillow's L, LA, RGB or RGBA.

    Transparency that the mode cannot hold is flattened on `background`, or dropped when it is None.
    """
    if is_deep(image):
        image = _to_8_bits(image)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if background is not None and not mode.endswith("A"):
            image = Image.alpha_composite(Image.new("RGBA", image.size, background), image)
    if image.mode == "LAB":
        image = image.convert("RGB")  # the only conversion that Pillow has for it
    return image if image.mode == mode else image.convert(mode)


def to_16_bit_planes(
    image: Image.Image, mode: str, background: tuple[int, int, int]
) -> list[Image.Image]:
    """A float image for each channel of the mode, from 0 to 65535."""
    bands = to_mode(image, mode, background).split()
    planes = [np.asarray(band, np.float32) * np.float32(257) for band in bands]
    if is_deep(image):
        values = _scaled(image, 65535)
        clear = np.asarray(image) == image.info.get("transparency", np.nan)
        planes[:3] = [np.where(clear, plane, values) for plane in planes[:3]]
    return [Image.fromarray(plane) for plane in planes]


def _scaled(image: Image.Image, top: int) -> NDArray[np.float32]:
    """A deep image's values as floats from 0 to `top`."""
    values = np.asarray(image)
    full_scale = 65535.0
    if image.mode == "F":  # floats declare no range: assume 1, 255 or 65535, whichever fits
        values = np.nan_to_num(values)
        full_scale = next((most for most in (1.0, 255.0) if values.max() <= most), full_scale)
    return (values.astype(np.float32) * (top / max(full_scale, float(values.max())))).clip(0, top)


def _to_8_bits(image: Image.Image) -> Image.Image:
    result = Image.fromarray(np.rint(_scaled(image, 255)).astype(np.uint8))
    if (clear := image.info.get("transparency")) is not None:
        alpha = np.where(np.asarray(image) == clear, 0, 255)
        result.putalpha(Image.fromarray(alpha.astype(np.uint8)))
    return result
