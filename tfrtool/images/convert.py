"""Orientation and colour modes."""

from PIL import Image

WHITE = (255, 255, 255)

_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TRANSPOSES[orientation]) if orientation in _TRANSPOSES else image


def swaps_axes(orientation: int) -> bool:
    return orientation >= 5


def is_deep(image: Image.Image) -> bool:
    """Whether the image has more than 8 bits a channel, which Pillow's `convert` would clip."""
    return image.mode.startswith(("I", "F"))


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


def _to_8_bits(image: Image.Image) -> Image.Image:
    import numpy as np

    values = np.asarray(image)
    full_scale = 65535.0
    if image.mode == "F":  # floats state no range, so take the usual one that holds them
        values = np.nan_to_num(values)
        full_scale = next((top for top in (1.0, 255.0) if values.max() <= top), full_scale)
    scaled = values.astype(np.float32) * (255 / max(full_scale, float(values.max())))
    result = Image.fromarray(np.rint(scaled.clip(0, 255)).astype(np.uint8))
    if (clear := image.info.get("transparency")) is not None:
        result.putalpha(Image.fromarray(np.where(values == clear, 0, 255).astype(np.uint8)))
    return result
