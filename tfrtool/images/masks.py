"""Masks, whose pixels are class ids: reading them, moving them with their picture, storing them."""

import io
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tfrtool.errors import DataError
from tfrtool.images.convert import has_deep_colour, upright
from tfrtool.images.decode import open_image
from tfrtool.images.formats import BIT_DEPTH_AT, image_format
from tfrtool.images.geometry import WHOLE, Box, Placement, Size
from tfrtool.images.recipe import Colour

Ids: TypeAlias = NDArray[Any]  # [height, width], in uint8 or uint16
ClassColours: TypeAlias = Mapping[Colour, int]

PADDING = 255
LARGEST_ID = 65535

LOSSY = "lossy mask"
BLACK_AND_WHITE = "black-and-white mask"
OTHER_PALETTE = "mask with another palette"
UNNAMED_ID = "mask with an unnamed id"

_COLOURS_HINT = (
    "Give each class's colour in --classes: CVAT's labelmap.txt, or a CSV of name,r,g,b."
)


class Mask(NamedTuple):
    ids: Ids  # upright, if the file has an EXIF turn
    has_own_turn: bool
    remarks: tuple[str, ...]  # what was converted or is doubtful, such as LOSSY

    @property
    def size(self) -> Size:
        return self.ids.shape[1], self.ids.shape[0]


def stored_ids(image: Image.Image, data: bytes) -> Ids:
    """The palette indexes or grey values of a one-channel image, which `data` was decoded to."""
    values = np.asarray(image)
    if values.itemsize > 1:
        is_id = (values >= 0) & (values <= LARGEST_ID) & (values == np.floor(values))
        if not is_id.all():
            reason = f"the value {values[~is_id][0]} is no class id"
            raise DataError(reason, hint=f"Ids are whole numbers from 0 to {LARGEST_ID}.")
        return values.astype(np.uint16)
    ids = values.astype(np.uint8)
    if image.format == "PNG" and image.mode == "L" and (depth := data[BIT_DEPTH_AT]) < 8:
        ids //= 255 // (2**depth - 1)  # Pillow stretches such greys to 255
    return ids


def read_mask(data: bytes, colours: ClassColours, max_pixels: int) -> Mask:
    """Decode a mask of any format, or raise DataError.

    `colours` turn an RGB mask into ids. If they are all greys, they apply to a grey mask too.
    """
    source = open_image(data, max_pixels=max_pixels)
    image, orientation = source.image(), source.orientation()
    if has_deep_colour(image, data):
        raise DataError("it has several channels of 16 bits", hint="Save it with one channel.")
    is_lossy, remarks = _is_lossy(data), []
    are_greys = bool(colours) and all(len(set(colour)) == 1 for colour in colours)
    if image.mode == "P":
        ids = stored_ids(image, data)
        if colours and _contradicts(image, colours):
            remarks.append(OTHER_PALETTE)
    elif len(image.getbands()) == 1 and not (are_greys and image.mode in ("1", "L")):
        ids = stored_ids(image, data)
    elif colours and (are_greys or image.mode != "LA"):
        ids = _ids_of_colours(_opaque_pixels(image), colours, nearest=is_lossy)
        is_lossy = False
        remarks.append("colour mask")
    else:
        ids = _greys(_opaque_pixels(image))
        remarks.append("grey mask in several channels")
    if is_lossy:
        remarks.append(LOSSY)
    elif image.mode != "P" and not colours and _is_black_and_white(ids):
        remarks.append(BLACK_AND_WHITE)
    return Mask(turned(ids, orientation), orientation != 1, tuple(remarks))


def _is_lossy(data: bytes) -> bool:
    name = image_format(data)
    return name in ("jpeg", "heic", "avif") or (name == "webp" and b"VP8L" not in data)


def _is_black_and_white(ids: Ids) -> bool:
    return bool(ids.max() == 255 and ((ids == 0) | (ids == 255)).all())


def _contradicts(image: Image.Image, colours: ClassColours) -> bool:
    """Whether the palette shows an index in the colour of another class."""
    palette = np.reshape(image.getpalette() or [], (-1, 3)).tolist()
    used = (index for index, count in enumerate(image.histogram()[: len(palette)]) if count)
    return any(colours.get(tuple(palette[index]), index) != index for index in used)


def _packed(pixels: NDArray[Any]) -> NDArray[np.int32]:
    """Each colour as one number."""
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue


def _opaque_pixels(image: Image.Image) -> NDArray[np.uint8]:
    """The RGB pixels. Transparency is dropped, unless it is all that tells two regions apart."""
    if image.mode.endswith("A"):
        pixels = np.asarray(image.convert("RGBA"))
        if (is_clear := pixels[..., 3] == 0).any():
            packed = _packed(pixels)
            if np.isin(packed[~is_clear], packed[is_clear]).any():
                reason = "it marks a region by transparency alone"
                raise DataError(reason, hint="Save its alpha channel as a grey PNG.")
    return np.asarray(image.convert("RGB"))


def _greys(pixels: NDArray[np.uint8]) -> Ids:
    if (pixels != pixels[..., :1]).any():
        raise DataError("it is RGB, so its pixels are colours and not ids", hint=_COLOURS_HINT)
    return pixels[..., 0]


def _ids_of_colours(pixels: NDArray[np.uint8], colours: ClassColours, nearest: bool) -> Ids:
    """With `nearest`, a colour that no class has counts as the closest one that some class has."""
    packed, known = _packed(pixels).ravel(), np.array(list(colours), np.int32)
    # A mask is mostly long runs of one colour, so only each run's first pixel is looked up.
    starts = np.flatnonzero(np.diff(packed, prepend=-1))
    _, firsts, runs = np.unique(packed[starts], return_index=True, return_inverse=True)
    found = pixels.reshape(-1, 3)[starts[firsts]].astype(np.int32)
    ids = np.zeros(len(found), np.min_scalar_type(max(colours.values())))
    least = np.full(len(found), np.inf)
    for colour, number in zip(known, colours.values(), strict=True):
        distances = np.square(found - colour).sum(axis=1)
        ids[distances < least] = number
        least = np.minimum(least, distances)
    if least.any() and not nearest:
        at = int(starts[firsts[least > 0]].min())
        (y, x), colour = divmod(at, pixels.shape[1]), pixels.reshape(-1, 3)[at]
        raise DataError(
            f"no class has its colour {','.join(map(str, colour))}, at x={x}, y={y}",
            hint="Add it to --classes, or export the masks without smoothed edges.",
        )
    return np.repeat(ids[runs], np.diff(starts, append=len(packed))).reshape(pixels.shape[:2])


def has_unnamed_id(ids: Ids, named: Collection[int]) -> bool:
    """Class files often leave out 0 for the background, and padding, so those need no name."""
    return not {0, PADDING, *named}.issuperset(np.flatnonzero(np.bincount(ids.ravel())).tolist())


def size_mismatch(mask: Size, picture: Size) -> str:
    return "it has {}x{} pixels, but the picture has {}x{}".format(*mask, *picture)


def turned(ids: Ids, orientation: int) -> Ids:
    """Turn the ids as this EXIF orientation turns a picture."""
    return ids if orientation == 1 else np.asarray(upright(Image.fromarray(ids), orientation))


def resized(ids: Ids, size: Size, window: Box = WHOLE) -> Ids:
    """Scale `window`, which is in fractions, to `size`. No new id appears."""
    (left, top, right, bottom), (height, width) = window, ids.shape
    box = left * width, top * height, right * width, bottom * height
    return np.asarray(Image.fromarray(ids).resize(size, Image.Resampling.NEAREST, box))


def placed(ids: Ids, placement: Placement, padding: int = PADDING) -> Ids:
    """Crop, resize and pad an upright mask as `placement` does its picture."""
    (left, top), (width, height) = placement.offset, placement.scaled
    canvas = np.full(placement.canvas[::-1], padding, ids.dtype)
    canvas[top : top + height, left : left + width] = resized(
        ids, (width, height), placement.window
    )
    return canvas


def encode_mask(ids: Ids, palette: list[int] | None = None) -> bytes:
    """A PNG. It is grey by default, since TensorFlow's decoder turns a palette into colours."""
    image = Image.fromarray(ids)
    if palette:
        image.putpalette(bytes(palette).ljust(3 * 256, b"\0"))  # so that the padding's id fits
    image.save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()
