"""Narrowing numbers to float32, the only float that an Example holds, and what that loses."""

import numpy as np

from tfrtool.example.arrays import Array, DType

FLOAT32 = np.dtype("<f4")

# By a float32's exponent bits: one over its coarse step, the least power of ten that is wider than
# the gap between such floats. It is NaN where scaling by it would not be exact in float64.
_COARSE_SCALES = np.full(256, np.nan)
_COARSE_SCALES[111:150] = [10 ** (len(str(2 ** (150 - bits))) - 1) for bits in range(111, 150)]


class FloatOverflow(OverflowError):
    """A finite value would become infinite. `index` is its position in the flattened array."""

    def __init__(self, index: int) -> None:
        self.index = index


def narrowed(values: Array, dtype: DType = FLOAT32) -> Array:
    """Round the values to a float or complex type. Raises FloatOverflow if one is too large."""
    try:
        with np.errstate(over="raise", invalid="ignore"):
            return values.astype(dtype, copy=False)
    except FloatingPointError:
        with np.errstate(all="ignore"):
            overflows = np.isinf(values.astype(dtype)) & ~np.isinf(values)
        raise FloatOverflow(int(overflows.argmax())) from None


def first_rounded(values: Array, among: Array | bool = True) -> int | None:
    """The index of the first value that loses digits as a float32: 0.123456789, but not 0.1.

    `values` is a flat float64 array, and `among` is a mask of the values to look at.
    """
    from tfrtool import fast_json

    with np.errstate(all="ignore"):
        narrow = values.astype(np.float32)
    suspects = np.flatnonzero(among & np.isfinite(narrow) & (values != narrow))
    for part in filter(len, (suspects[:2048], suspects[2048:])):  # the first usually settle it
        if len(part := part[values[part] != _as_printed(narrow[part])]):
            printed = fast_json.dumps_array(narrow[part])
            rounded = part[np.array(fast_json.loads(printed), np.float64) != values[part]]
            if len(rounded):
                return int(rounded[0])
    return None


def _as_printed(narrow: Array) -> Array:
    """What float() makes of each float32's shortest digits. NaN for a very small or large one.

    This is quicker than printing. At most one multiple of the coarse step rounds to a float32, and
    is then its shortest form. Otherwise that form is the nearest one with one more digit.
    """
    scales = _COARSE_SCALES.take(narrow.view(np.uint32) >> 23 & 0xFF)
    scaled = narrow * scales
    coarse, fine = np.rint(scaled) / scales, np.rint(10 * scaled) / (10 * scales)
    return np.asarray(np.where(coarse.astype(np.float32) == narrow, coarse, fine))
