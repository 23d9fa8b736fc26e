"""Turning a picture file into the bytes that a record stores, as a Recipe says."""

import io
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from tfrtool.images.convert import (
    has_deep_colour,
    is_deep,
    to_16_bit_planes,
    to_image,
    to_mode,
    to_pixels,
    upright,
)
from tfrtool.images.decode import Encoded, decode_ahead, open_image
from tfrtool.images.formats import image_format
from tfrtool.images.geometry import (
    Box,
    Pixels,
    Placement,
    Size,
    choose_reduction,
    oriented_size,
    place,
    swaps_axes,
)
from tfrtool.images.recipe import Recipe
from tfrtool.images.resize import MARGINS, is_faithful, resize_image, resize_pixels

LOST_DEPTH = "16-bit"

_MODE_NAMES = {"1": "bilevel", "L": "greyscale", "LA": "greyscale", "P": "palette"}
_PHOTO_FORMATS = ("jpeg", "heic", "avif")


class Prepared(NamedTuple):
    data: bytes
    format: str  # raw, jpeg or png
    depth: int  # the number of channels
    placement: Placement  # its canvas is the size of `data`
    stored_size: Size  # of the file's pixels, before it is turned upright
    orientation: int
    conversions: tuple[str, ...]  # what had to be changed, such as "rotated"


class _Route(NamedTuple):
    """A picture on its way to its place."""

    source: Encoded
    orientation: int
    placement: Placement
    recipe: Recipe

    @property
    def is_exact(self) -> bool:
        # Near the threshold, a small error of the fast route would turn black into white.
        return self.recipe.resample == "exact" or self.recipe.mode == "binary"

    @property
    def scaled(self) -> Size:
        """The size after resizing, before it is turned upright."""
        return oriented_size(self.placement.scaled, self.orientation)

    @property
    def decoded_mode(self) -> str:
        return "L" if self.recipe.mode == "gray" else "RGB"

    def reduction(self) -> int:
        """By how much the fast route may shrink the picture as it decodes."""
        (left, top, right, bottom), (width, height) = self.window(1), self.scaled
        shrinkage = min((right - left) / width, (bottom - top) / height)
        return choose_reduction(shrinkage, MARGINS, self.source.most_reduction)

    def extent(self, reduction: int) -> tuple[float, float]:
        return self.source.size[0] / reduction, self.source.size[1] / reduction

    def window(self, reduction: int) -> Box:
        """The placement's window in decoded pixels. It is centred, so flips do not move it."""
        left, top, right, bottom = self.placement.window
        if swaps_axes(self.orientation):
            left, top, right, bottom = top, left, bottom, right
        width, height = self.extent(reduction)
        return left * width, top * height, right * width, bottom * height


def prepare(data: bytes, recipe: Recipe) -> Prepared:
    """Decode the whole picture, or raise DataError, and follow the recipe."""
    source = open_image(data, max_pixels=recipe.max_pixels)
    return prepare_opened(source, data, source.orientation(), recipe)


def look_ahead(pictures: Iterable[tuple[Encoded, int, Recipe]]) -> None:
    """Begin on pictures that `prepare_opened` will get, with these orientations and recipes.

    It only saves time, and raises nothing.
    """
    wanted = []
    for source, orientation, recipe in pictures:
        placement = place(oriented_size(source.size, orientation), recipe.size, recipe.fit)
        if not (route := _Route(source, orientation, placement, recipe)).is_exact:
            wanted.append((source, route.decoded_mode, route.reduction()))
    decode_ahead(wanted)


def prepare_opened(source: Encoded, data: bytes, orientation: int, recipe: Recipe) -> Prepared:
    """The same for a picture that is open. `data` is its file, or empty if it has none."""
    source_format, encoding, size = image_format(data), recipe.encode, source.size
    placement = place(oriented_size(size, orientation), recipe.size, recipe.fit)
    # All but a JPEG are decoded by now, and have more to tell than their mode.
    image = None if source_format == "jpeg" else source.image()
    if encoding == "original":
        is_plain = source.channels == len(source.mode) and not has_deep_colour(image, data)
        is_in_place = orientation == 1 and placement.canvas == size
        may_stay = source_format in ("jpeg", "png") and is_in_place
        if may_stay and _is_in_mode(source.mode, is_plain, recipe):
            source.check()
            return Prepared(data, str(source_format), source.channels, placement, size, 1, ())
        is_photo = source_format in _PHOTO_FORMATS and recipe.mode not in ("rgba", "binary")
        encoding = "jpeg" if is_photo else "png"

    route = _Route(source, orientation, placement, recipe)
    stored = (_store_16_bits if recipe.dtype == "uint16" else _store_8_bits)(route, encoding)
    conversions = tuple(_conversions(route, image, data))
    depth = len(recipe.pillow_mode)
    return Prepared(stored, encoding, depth, placement, size, orientation, conversions)


def _is_in_mode(mode: str, is_plain: bool, recipe: Recipe) -> bool:
    if recipe.mode is None:
        return mode != "CMYK"
    return recipe.mode != "binary" and mode == recipe.pillow_mode and is_plain


def _conversions(route: _Route, image: Image.Image | None, data: bytes) -> Iterator[str]:
    recipe, wanted = route.recipe, route.recipe.pillow_mode
    is_deep_grey = image is not None and is_deep(image)
    if (is_deep_grey and recipe.dtype == "uint8") or has_deep_colour(image, data):
        yield LOST_DEPTH
    elif route.source.channels in (2, 4) and wanted != "RGBA":
        yield "transparent"
    elif (mode := "L" if is_deep_grey else route.source.mode) != wanted:
        yield _MODE_NAMES.get(mode, mode)
    if route.orientation != 1:
        yield "rotated"
    if image is not None and _has_more_frames(image):
        yield "animated"
    if recipe.encode == "original":
        yield "re-encoded"


def _has_more_frames(image: Image.Image) -> bool:
    try:
        return bool(getattr(image, "is_animated", False))
    except Exception:  # Pillow reads a GIF's second frame to tell, and that may be broken
        return True


def _decode(route: _Route) -> tuple[Pixels, int]:
    """The pixels for the fast route, and the reduction that they were decoded at."""
    source, background, mode = route.source, route.recipe.background, route.decoded_mode
    reduction = route.reduction()
    if reduction > 1 and source.channels == 3:
        colours = source.pixels("RGB", background, reduction)
        if is_faithful(colours):
            pixels = colours if mode == "RGB" else to_pixels(to_image(colours).convert(mode))
            return pixels, reduction
        reduction = 1
    return source.pixels(mode, background, reduction), reduction


def _resize_in_kernel(route: _Route) -> Pixels:
    pixels, reduction = _decode(route)
    return resize_pixels(pixels, route.extent(reduction), route.window(reduction), route.scaled)


def _arrange(image: Image.Image, route: _Route, fill: float | tuple[int, ...]) -> Image.Image:
    """Scale with Pillow, turn upright and pad."""
    if not route.is_exact:  # it turns after resizing, when there are fewer pixels
        image = resize_image(image, route.window(1), route.scaled, exact=False)
        return _pad(upright(image, route.orientation), route.placement, fill)
    image, (left, top, right, bottom) = upright(image, route.orientation), route.placement.window
    window = left * image.width, top * image.height, right * image.width, bottom * image.height
    image = resize_image(image, window, route.placement.scaled, exact=True)
    return _pad(image, route.placement, fill)


def _pad(image: Image.Image, placement: Placement, fill: float | tuple[int, ...]) -> Image.Image:
    if placement.canvas == placement.scaled:
        return image
    canvas = Image.new(image.mode, placement.canvas, fill)
    canvas.paste(image, placement.offset)
    return canvas


def _padding(recipe: Recipe) -> tuple[int, ...]:
    """The background in the recipe's mode. Where there is alpha, it is transparent."""
    dot = Image.new("RGBA", (1, 1), (*recipe.background, 0))
    return tuple(dot.convert(recipe.pillow_mode).tobytes())


def _full_image(route: _Route) -> Image.Image:
    return route.source.pillows_image() if route.is_exact else route.source.image()


def _store_8_bits(route: _Route, encoding: str) -> bytes:
    recipe, placement, mode = route.recipe, route.placement, route.recipe.pillow_mode
    if route.is_exact or (mode == "RGBA" and route.source.channels in (2, 4)):
        image = to_mode(_full_image(route), mode, recipe.background)
        image = _arrange(image, route, _padding(recipe))
    else:
        pixels = _resize_in_kernel(route)
        is_in_place = route.orientation == 1 and placement.canvas == placement.scaled
        if encoding == "raw" and is_in_place and mode != "RGBA":
            return pixels.tobytes()
        image = upright(to_mode(to_image(pixels), mode), route.orientation)
        image = _pad(image, placement, _padding(recipe))
    if recipe.mode == "binary":
        image = image.point([0] * recipe.threshold + [255] * (256 - recipe.threshold))
    return image.tobytes() if encoding == "raw" else _encode(image, encoding, recipe)


def _store_16_bits(route: _Route, encoding: str) -> bytes:
    recipe = route.recipe
    planes = to_16_bit_planes(_full_image(route), recipe.pillow_mode, recipe.background)
    arranged = [
        np.asarray(_arrange(plane, route, 257.0 * fill))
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
