"""Narrowing numbers to float32, the only float that an Example holds, and what that loses."""

import numpy as np

from tfrtool.example.arrays import Array, DType

FLOAT32 = np.dtype("<f4")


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
    import orjson

    with np.errstate(all="ignore"):
        narrow = values.astype(np.float32)
    suspects = np.flatnonzero(among & np.isfinite(narrow) & (values != narrow))
    for part in (suspects[:16], suspects[16:]):  # the first few usually settle it
        printed = orjson.dumps(narrow[part], option=orjson.OPT_SERIALIZE_NUMPY)
        if printed == orjson.dumps(values[part], option=orjson.OPT_SERIALIZE_NUMPY):
            continue
        rounded = part[np.array(orjson.loads(printed), np.float64) != values[part]]
        if len(rounded):
            return int(rounded[0])
    return None
