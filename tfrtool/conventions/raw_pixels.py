"""Which byte sizes fit raw pixels, which are stored with no header to give a dtype or shape."""

import math
import re

_RAW_NAME = re.compile(r"(img|image)[_/]?raw|raw[_/]?(img|image)", re.IGNORECASE)


def is_named_raw(name: str) -> bool:
    return bool(_RAW_NAME.fullmatch(name))


def dtypes_by_size(dimensions: int) -> dict[int, str | None]:
    """The bytes per element that fit a shape, each with its dtype, or None if that is ambiguous.

    An element is one value if the shape has 3 dimensions, and a whole pixel if it has 2.
    """
    if dimensions == 3:
        return {1: "uint8", 2: "uint16", 4: "float32", 8: None}
    return {**dict.fromkeys((1, 2, 3, 4), "uint8"), 6: "uint16", 8: None, 12: "float32", 16: None}


def guess_square_shape(size: int) -> tuple[int, int, int] | None:
    """The square uint8 picture, at least 8 pixels wide, that has this many bytes."""
    for channels in (3, 1):
        side = math.isqrt(size // channels)
        if side >= 8 and side * side * channels == size:
            return side, side, channels
    return None


def could_be_square(size: int) -> bool:
    """Whether a square uint8 picture of any width, with 1 to 4 channels, has this many bytes."""
    return any(math.isqrt(size // channels) ** 2 * channels == size for channels in (1, 2, 3, 4))
