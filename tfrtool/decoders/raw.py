"""The `raw` decoder: numbers packed end to end, as `ndarray.tobytes` writes them."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tfrtool.errors import ParseError, SchemaError, UsageError
from tfrtool.example.arrays import BYTES, Array, Shape, as_dtype, bounds_of, fixed_sizes, shape_text
from tfrtool.example.ragged import Ragged
from tfrtool.images.formats import image_format
from tfrtool.text import counted

if TYPE_CHECKING:  # loading a schema should not import the record reader
    from tfrtool.example.columns import Column


def decode_raw(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: int | None = None
) -> Array:
    """Reinterpret bytes, or an array of bytes, as numbers along a new last axis.

    `fixed_length` first cuts or zero-pads each input to that many bytes.
    """
    dtype = as_dtype(out_type)
    if dtype == BYTES:
        raise UsageError("decode_raw needs a numeric dtype")
    if isinstance(input_bytes, bytes):
        outer, strings = (), [input_bytes]
    else:
        inputs = np.asarray(input_bytes, object)
        outer, strings = inputs.shape, inputs.ravel().tolist()
    if fixed_length is not None:
        if fixed_length < 1 or fixed_length % dtype.itemsize:
            raise UsageError(f"fixed_length must be a positive multiple of {dtype.itemsize}")
        strings = [string[:fixed_length].ljust(fixed_length, b"\0") for string in strings]
    size = len(strings[0]) if strings else 0
    for string in strings:
        if len(string) != size:
            raise ParseError(
                f"decode_raw got inputs of {size:,} and {len(string):,} bytes",
                hint="Decode before batching, or pass fixed_length.",
            )
    if size % dtype.itemsize:
        raise ParseError(f"{counted(size, 'byte')} cannot be read as whole {dtype.name} values")
    stored = dtype.newbyteorder("<" if little_endian else ">")
    return _from_buffer(bytearray().join(strings), stored).reshape(*outer, size // dtype.itemsize)


def _from_buffer(buffer: Any, dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "b":
        return np.frombuffer(buffer, np.uint8).astype(bool)
    values = np.frombuffer(buffer, dtype)
    return values if dtype.isnative else values.astype(dtype.newbyteorder("="))


def check(shape: Shape, dtype: str | None) -> None:
    if dtype in (None, "object"):
        raise SchemaError("raw bytes need a numeric dtype", hint='Add "dtype": "uint8", say.')


def decode(value: bytes, shape: Any, dtype_name: str | None) -> Array:
    dtype, sizes = as_dtype(dtype_name), fixed_sizes(shape)
    step = math.prod(sizes) * dtype.itemsize
    fits = (step and len(value) % step == 0) if None in shape else len(value) == step
    if not fits or any(not 0 <= size < 2**31 for size in sizes):
        raise _wrong_size(value, dtype, shape)
    return _from_buffer(bytearray(value), dtype).reshape([-1 if s is None else s for s in shape])


def decode_all(column: "Column", shape: Shape, dtype_name: str | None) -> Array | Ragged | None:
    """View the column's buffer as numbers, if every value fits and only the first size is open."""
    dtype, sizes, byte_counts = as_dtype(dtype_name), fixed_sizes(shape), column.string_sizes()
    step = math.prod(sizes) * dtype.itemsize
    if None in shape[1:] or (byte_counts % step if None in shape else byte_counts != step).any():
        return None
    values = _from_buffer(column.raw.text, dtype).reshape(-1, *sizes)
    return Ragged(values, bounds_of(byte_counts // step)) if None in shape else values


def _wrong_size(value: bytes, dtype: np.dtype[Any], shape: Shape) -> ParseError:
    sizes = fixed_sizes(shape)
    needed = f"{'a multiple of ' if None in shape else ''}{math.prod(sizes) * dtype.itemsize:,}"
    wanted = dtype.name + shape_text(shape)
    reason = f"has {counted(len(value), 'byte')}, but {wanted} needs {needed}"
    if name := image_format(value):
        return ParseError(reason, hint=f"It is a {name.upper()} file: decode it as an image.")
    if len(sizes) == len(shape) == 3 and (plane := sizes[0] * sizes[1] * dtype.itemsize) > 0:
        channels, rest = divmod(len(value), plane)
        if not rest and 1 <= channels <= 4:
            hint = "The image was probably stored without converting its mode."
            return ParseError(f"{reason}: that size fits {counted(channels, 'channel')}", hint=hint)
    hint = "Check the dtype and shape." if shape else "For any length, add []."
    return ParseError(reason, hint=hint)
