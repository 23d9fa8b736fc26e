"""Turning a picture file into the bytes that a record stores, as a Recipe says."""

import io
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from tfrtool.images.convert import channel_count, is_deep, to_16_bit_planes, to_mode, upright
from tfrtool.images.decode import Decoded, decode
from tfrtool.images.formats import image_format
from tfrtool.images.geometry import Box, Placement, Size, oriented_size, place, swaps_axes
from tfrtool.images.recipe import Recipe
from tfrtool.images.resize import is_faithful, least_decoded_size, resize

LOST_DEPTH = "16-bit"

_MODE_NAMES = {"1": "bilevel", "L": "greyscale", "LA": "greyscale", "P": "palette"}
_PHOTO_FORMATS = ("jpeg", "heic", "avif")
_PNG_BIT_DEPTH = slice(24, 25)
_TIFF_BITS_PER_SAMPLE = 258


class Prepared(NamedTuple):
    data: bytes
    format: str  # raw, jpeg or png
    depth: int  # the number of channels
    placement: Placement  # its canvas is the size of `data`
    stored_size: Size  # of the file's pixels, before it is turned upright
    orientation: int
    conversions: tuple[str, ...]  # what had to be changed, such as "rotated"


def prepare(data: bytes, recipe: Recipe) -> Prepared:
    """Decode the whole picture, or raise DataError, and follow the recipe."""
    source_format, encoding = image_format(data), recipe.encode
    load = partial(decode, data, max_pixels=recipe.max_pixels)
    if encoding == "original":
        # The smallest decode still reads all of a JPEG, so it finds the same damage.
        decoded = load(least_size=lambda *_: (1, 1))
        if source_format in ("jpeg", "png") and _can_keep_original(decoded, data, recipe):
            placement = place(decoded.size, None, recipe.fit)
            depth = channel_count(decoded.image)
            return Prepared(data, source_format, depth, placement, decoded.size, 1, ())
        is_photo = source_format in _PHOTO_FORMATS and recipe.mode not in ("rgba", "binary")
        encoding = "jpeg" if is_photo else "png"

    decoded = load(least_size=partial(_least_size, recipe))
    if decoded.image.size != decoded.size and not is_faithful(decoded.image):
        decoded = load()
    conversions = tuple(_conversions(decoded, data, recipe))
    placement = place(oriented_size(decoded.size, decoded.orientation), recipe.size, recipe.fit)
    store = _store_16_bits if recipe.dtype == "uint16" else _store_8_bits
    stored = store(decoded, placement, recipe, encoding)
    depth = len(recipe.pillow_mode)
    return Prepared(
        stored, encoding, depth, placement, decoded.size, decoded.orientation, conversions
    )


def _can_keep_original(decoded: Decoded, data: bytes, recipe: Recipe) -> bool:
    image = decoded.image
    if decoded.orientation != 1 or recipe.mode == "binary":
        return False
    if recipe.mode is None:
        return image.mode != "CMYK"
    is_plain = channel_count(image) == len(image.mode) and not _has_deep_colour(image, data)
    return image.mode == recipe.pillow_mode and is_plain


def _has_deep_colour(image: Image.Image, data: bytes) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, and its mode does not show that."""
    if is_deep(image):
        return False
    if image.format == "PNG":
        return data[_PNG_BIT_DEPTH] == b"\x10"
    return 16 in getattr(image, "tag_v2", {}).get(_TIFF_BITS_PER_SAMPLE, ())


def _conversions(decoded: Decoded, data: bytes, recipe: Recipe) -> Iterator[str]:
    image, wanted = decoded.image, recipe.pillow_mode
    if (is_deep(image) and recipe.dtype == "uint8") or _has_deep_colour(image, data):
        yield LOST_DEPTH
    elif image.has_transparency_data and wanted != "RGBA":
        yield "transparent"
    elif (mode := "L" if is_deep(image) else image.mode) != wanted:
        yield _MODE_NAMES.get(mode, mode)
    if decoded.orientation != 1:
        yield "rotated"
    if image.format != "MPO" and _has_more_frames(image):
        yield "animated"
    if recipe.encode == "original":
        yield "re-encoded"


def _has_more_frames(image: Image.Image) -> bool:
    try:
        return bool(getattr(image, "is_animated", False))
    except Exception:  # Pillow reads a GIF's second frame to tell, and that may be broken
        return True


def _stored_window(placement: Placement, orientation: int, extent: Box) -> Box:
    """The placement's window in stored pixels. It is centred, so flips do not move it."""
    left, top, right, bottom = placement.window
    if swaps_axes(orientation):
        left, top, right, bottom = top, left, bottom, right
    return left * extent[2], top * extent[3], right * extent[2], bottom * extent[3]


def _least_size(recipe: Recipe, size: Size, orientation: int) -> Size | None:
    if _is_exact(recipe):
        return None
    placement = place(oriented_size(size, orientation), recipe.size, recipe.fit)
    window = _stored_window(placement, orientation, (0, 0, *size))
    return least_decoded_size(size, window, oriented_size(placement.scaled, orientation))


def _is_exact(recipe: Recipe) -> bool:
    # Near the threshold, a small error of the fast route would turn black into white.
    return recipe.resample == "exact" or recipe.mode == "binary"


def _arrange(
    image: Image.Image,
    decoded: Decoded,
    placement: Placement,
    recipe: Recipe,
    fill: float | tuple[int, ...],
) -> Image.Image:
    """Scale, turn upright and pad."""
    orientation, extent, exact = decoded.orientation, decoded.box, _is_exact(recipe)
    if exact:  # the fast route turns after resizing, when there are fewer pixels
        image, orientation = upright(image, orientation), 1
        extent = (0, 0, *image.size)
    window = _stored_window(placement, orientation, extent)
    image = resize(image, window, oriented_size(placement.scaled, orientation), exact=exact)
    image = upright(image, orientation)
    if placement.canvas == placement.scaled:
        return image
    canvas = Image.new(image.mode, placement.canvas, fill)
    canvas.paste(image, placement.offset)
    return canvas


def _padding(recipe: Recipe) -> tuple[int, ...]:
    """The background in the recipe's mode. Where there is alpha, it is transparent."""
    dot = Image.new("RGBA", (1, 1), (*recipe.background, 0))
    return tuple(dot.convert(recipe.pillow_mode).tobytes())


def _store_8_bits(decoded: Decoded, placement: Placement, recipe: Recipe, encoding: str) -> bytes:
    image = to_mode(decoded.image, recipe.pillow_mode, recipe.background)
    image = _arrange(image, decoded, placement, recipe, _padding(recipe))
    if recipe.mode == "binary":
        image = image.point([0] * recipe.threshold + [255] * (256 - recipe.threshold))
    return image.tobytes() if encoding == "raw" else _encode(image, encoding, recipe)


def _store_16_bits(decoded: Decoded, placement: Placement, recipe: Recipe, encoding: str) -> bytes:
    planes = to_16_bit_planes(decoded.image, recipe.pillow_mode, recipe.background)
    arranged = [
        np.asarray(_arrange(plane, decoded, placement, recipe, 257.0 * fill))
        for plane, fill in zip(planes, _padding(recipe), strict=True)
    ]
    values = np.rint(np.stack(arranged, axis=-1).clip(0, 65535)).astype("<u2")
    if encoding == "raw":
        return bytes(values.tobytes())
    return _encode(Image.fromarray(values[..., 0]), encoding, recipe)


def _encode(image: Image.Image, encoding: str, recipe: Recipe) -> bytes:
    image.info = {}  # an old orientation or colour profile would no longer be true
    stream = io.BytesIO()
    # 4:4:4 keeps all the colour detail, which a user who asked for the original expects.
    subsampling = "4:4:4" if recipe.encode == "original" or image.mode == "L" else "4:2:0"
    image.save(stream, encoding.upper(), quality=recipe.quality, subsampling=subsampling)
    return stream.getvalue()
