"""Types and helpers for NumPy arrays, their dtypes and their shapes."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tfrtool.errors import SchemaError
from tfrtool.kernel.types import Kind
from tfrtool.text import suggestion

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
# A size, None for any size, or the name of the feature that holds the size.
Dimension: TypeAlias = int | str | None
Shape: TypeAlias = tuple[Dimension, ...]

BYTES: DType = np.dtype(object)  # NumPy's own string types would drop trailing NULs
KIND_DTYPES: dict[int, DType] = {
    Kind.BYTES: BYTES,
    Kind.FLOAT: np.dtype("<f4"),
    Kind.INT64: np.dtype(np.int64),
}

_NUMBER_NAMES = [
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "complex64", "complex128", "bool"),
]


def as_dtype(dtype: Any) -> DType:
    """A NumPy dtype from a dtype, its name, or `bytes`. As in an Example, `float` is float32."""
    dtype = getattr(dtype, "as_numpy_dtype", dtype)  # accepts tf.float32 and the like
    if dtype is float or (isinstance(dtype, str) and dtype == "float"):
        return np.dtype(np.float32)
    if isinstance(dtype, str) and dtype == "string":
        return BYTES
    try:
        if dtype is None:
            raise TypeError
        found: DType = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        hint = f"{suggestion(str(dtype), _NUMBER_NAMES)}Use a NumPy name such as uint8 or float32."
        raise SchemaError(f"unknown dtype {dtype!r}", hint=hint) from None
    if found.kind not in "biufcSUO":
        raise SchemaError(f"the dtype {dtype!r} is neither a number nor bytes")
    return BYTES if found.kind in "SUO" else found


def dtype_name(dtype: DType) -> str:
    return "bytes" if dtype == BYTES else dtype.name


def object_array(items: Sequence[Any]) -> Array:
    """A vector of the items as they are, even when they are arrays themselves."""
    return np.fromiter(items, object, len(items))


def bounds_of(lengths: Any) -> Array:
    """The bounds of parts that lie end to end: part `i` is `bounds[i]:bounds[i + 1]`.

    The lengths `[2, 0, 1]` give `[0, 2, 2, 3]`.
    """
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=bounds[1:])
    return bounds


def part_holding(bounds: Array, index: int) -> int:
    """The number of the part that an index lies in, for bounds such as `bounds_of` gives."""
    return int(bounds.searchsorted(index, "right")) - 1


def zero_of(dtype: DType) -> Any:
    return b"" if dtype == BYTES else 0


def filled(shape: Sequence[int], value: Any, dtype: DType) -> Array:
    """Like `np.full`, but a bytes value keeps its trailing NULs."""
    result = np.empty(shape, dtype)
    result.fill(value.encode() if isinstance(value, str) else value)
    return result


def fixed_sizes(shape: Shape | None) -> list[int]:
    return [size for size in shape or () if isinstance(size, int)]


def shape_text(shape: Sequence[object]) -> str:
    return "[" + ", ".join("?" if size is None else str(size) for size in shape) + "]"
