"""Which sizes and dtypes fit raw pixels, which are stored with no header to give either."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfrtool.example.arrays import Array

_RAW_NAME = re.compile(r"(img|image)[_/]?raw|raw[_/]?(img|image)", re.IGNORECASE)

# The dtypes of one width, the usual one first.
_SAME_WIDTH = {"uint16": ("uint16", "int16", "float16"), "float32": ("float32", "int32")}
_EITHER_SIGN = ("uint16", "int16")  # for values that are the same in both
_MOST_JUDGED = 8192  # values per picture
_SMOOTH, _NOISY = 24, 48  # median steps between neighbouring bytes; those of noise are 75


def is_named_raw(name: str) -> bool:
    return bool(_RAW_NAME.fullmatch(name))


def dtypes_by_size(dimensions: int) -> dict[int, str | None]:
    """The bytes per element that fit a shape, each with its usual dtype, or None if it has none.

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


class DtypeChoice(NamedTuple):
    dtype: str
    rivals: tuple[str, ...] = ()  # others that the values fit about as well

    def doubt(self, name: str) -> str:
        return (
            f"the dtype of {name!r} is in doubt: took {self.dtype}, but its size and values also "
            f"fit {' or '.join(self.rivals)}. A schema can say which it is."
        )


def possible_dtypes(dimensions: int, element_size: int) -> tuple[str, ...]:
    """The dtypes that fit an element of this many bytes, the usual one first."""
    if (usual := dtypes_by_size(dimensions).get(element_size)) is None:
        return ()
    if dimensions == 2 and element_size in (2, 4):  # channels of uint8, or one wider value
        return usual, *possible_dtypes(3, element_size)
    return _SAME_WIDTH.get(usual, (usual,))


def choose_dtype(dimensions: int, element_size: int, votes: Counter[str]) -> DtypeChoice:
    """Settle the dtype by some pictures' `likely_dtypes`. In doubt, the usual one is taken."""
    possible = possible_dtypes(dimensions, element_size)
    most = max(votes[dtype] for dtype in possible)
    close = [dtype for dtype in possible if 4 * votes[dtype] >= 3 * most]
    if set(_EITHER_SIGN) <= set(close) and "float16" not in close:
        close.remove("uint16" if votes["int16"] > votes["uint16"] else "int16")
    return DtypeChoice(close[0], tuple(close[1:]))


def likely_dtypes(data: bytes | memoryview, shape: Sequence[int]) -> tuple[str, ...]:
    """The possible dtypes that one picture's values look like. A blank picture gives none."""
    element_size, rest = divmod(len(data), math.prod(shape))
    possible = () if rest else possible_dtypes(len(shape), element_size)
    if len(possible) < 2:
        return possible
    rows = np.frombuffer(data, "<i4" if "int32" in possible else "<i2").reshape(*shape[:2], -1)
    rows = rows[:: -(-rows.size // _MOST_JUDGED), :_MOST_JUDGED]
    words = rows.transpose(2, 0, 1).ravel()  # so that neighbours are of one channel
    if not words.any():
        return ()
    if "int32" in possible:
        likely = _as_four_channels(words) if "uint8" in possible else _as_32_bits(words)
    else:
        likely = _as_two_channels(words) if "uint8" in possible else _as_16_bits(words)
    return likely or possible


# Each of the following takes the values as signed integers, and gives () where it cannot tell.


def _as_32_bits(words: Array) -> tuple[str, ...]:
    """A small integer is a subnormal float or NaN, and an everyday float is a huge integer."""
    if np.abs(words.astype(np.int64)).max() < 1 << 23:
        return ("int32",)
    bits = words & 0x7FFFFFFF
    exponents = bits[~np.isin(bits, (0, 0x7F800000, 0x7FC00000, 0x7F7FFFFF))] >> 23  # no fillers
    is_everyday = np.abs(exponents - 127) <= 40
    return ("float32",) if len(exponents) and is_everyday.mean() >= 0.95 else ()


def _as_four_channels(words: Array) -> tuple[str, ...]:
    """In RGBA the top byte is alpha, and the lowest is as smooth as the picture."""
    red, alpha = words & 0xFF, words >> 24 & 0xFF
    is_smooth = len(np.unique(red)) > 8 and _median_step(red) < _SMOOTH
    wide = _as_32_bits(words)
    if wide == ("float32",):
        # One alpha throughout gives floats of one sign and scale.
        is_picture = is_smooth and np.ptp(alpha[words != 0]) == 0
        return ("uint8",) if is_picture else () if np.ptp(alpha) == 0 and alpha[0] > 127 else wide
    if wide and words.max() > 0:  # as RGBA, these would be colours that cannot be seen
        return wide if np.abs(words).max() < 1 << 16 or not is_smooth else ()
    return ("uint8",) if alpha.max() > 15 and (is_smooth or _is_often_opaque(alpha, words)) else ()


def _as_16_bits(words: Array) -> tuple[str, ...]:
    low, high = int(words.min()), int(words.max())
    sizes = words[words != 0] & 0x7FFF  # as float16, 0x1400 is 0.001, 0x3C00 is 1, 0x5C00 is 256
    if sizes.max() <= 0x5C00 and np.mean(sizes >= 0x1400) >= 0.95:
        is_fraction = 0x3800 <= sizes.max() <= 0x3C00 and np.median(sizes) >= 0x3000
        if is_fraction or (low < 0 < high and np.median(sizes) >= 0x3000):
            return ("float16",)
        if np.mean(sizes >= 0x2400) >= 0.95:
            return ()
    if low >= 0:
        return _EITHER_SIGN
    if low >= -(1 << 14) and high < 1 << 14:  # -1 alone may as well be uint16's white
        return ("int16",) if low < -1 and high > 0 else ()
    # The wrong sign makes neighbours leap from one end of the range to the other.
    words = words[words != -1]  # but white may well lie beside black
    signed, unsigned = (
        np.count_nonzero(np.abs(np.diff(values.astype(np.int32))) > 3 << 14)
        for values in (words, words.view(np.uint16))
    )
    return ("uint16",) if signed > 2 * unsigned else ("int16",) if unsigned > 2 * signed else ()


def _as_two_channels(words: Array) -> tuple[str, ...]:
    """Grey is as smooth as the picture, while a number's low byte leaps when its high one steps."""
    grey, alpha = words & 0xFF, words >> 8 & 0xFF
    if alpha.max() < 32 or (np.array_equal(grey, alpha) and len(np.unique(grey)) > 2):
        return _as_16_bits(words)  # all but invisible, or 8 bits stretched to 16
    if np.isin(alpha, (0, 255)).all():  # a cut-out, unless these are small numbers of both signs
        return () if words.max() > 0 and np.abs(words).mean() < 96 else ("uint8",)
    if _is_often_opaque(alpha, words) and (np.abs(alpha - 128) < 96).any():
        return ("uint8",)
    steps = np.abs(np.diff(grey))[np.diff(alpha) != 0]
    if not len(steps):
        return ("uint8",) if _median_step(grey) < _SMOOTH else ()
    if (step := np.median(steps)) < _SMOOTH:
        return ("uint8",) if grey.any() or alpha.max() == 255 else ()
    is_noise = _median_step(alpha) > _NOISY and np.mean(np.abs(alpha - 128) < 16) > 0.05
    return () if is_noise or step < _NOISY else _as_16_bits(words)


def _is_often_opaque(alpha: Array, words: Array) -> bool:
    return bool(np.mean(alpha[words != 0] == 255) >= 0.2)


def _median_step(values: Array) -> float:
    return float(np.median(np.abs(np.diff(values)))) if len(values) > 1 else 0.0
