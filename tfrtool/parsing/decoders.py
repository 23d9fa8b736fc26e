"""Bytes values to arrays: raw numbers, encoded images and serialized tensors."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfrtool.decoders.tensor import parse_tensor
from tfrtool.errors import DataError, ParseError, UsageError
from tfrtool.example.arrays import (
    BYTES,
    Array,
    as_dtype,
    dtype_name,
    object_array,
    shape_text,
)
from tfrtool.example.columns import Column
from tfrtool.example.ragged import Ragged
from tfrtool.images.formats import image_format
from tfrtool.parsing.misfits import Misfit, MisfitError
from tfrtool.schema.field import Dimension, Field
from tfrtool.text import counted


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


def decode_column(field: Field, column: Column, sizes: Mapping[str, Array]) -> Array | Ragged:
    """Decode each bytes value. `sizes` holds the features that the shape names.

    Results of one shape are stacked. Otherwise they come as an object vector of arrays, or as a
    Ragged where a raw shape leaves just its first size open. A misfit's row is a value's number.
    """
    shape = field.shape or ()
    if field.decode == "raw" and not field.size_features and None not in shape[1:]:
        return _decode_regular_raw(field, column)
    arrays = []
    for index, value in enumerate(column.strings()):
        try:
            arrays.append(decode_value(field, value, {n: int(s[index]) for n, s in sizes.items()}))
        except DataError as error:
            problem = "shape" if field.decode == "raw" else "decode"
            raise MisfitError(Misfit(index, problem, error.reason, error.hint)) from error
    if not arrays:
        known = [size if isinstance(size, int) else 0 for size in shape]
        return np.zeros((0, *known), field.decoded_dtype)
    if len({(array.shape, array.dtype) for array in arrays}) > 1:
        return object_array(arrays)
    return np.stack(arrays)


def _decode_regular_raw(field: Field, column: Column) -> Array | Ragged:
    dtype, shape = as_dtype(field.dtype), field.shape or ()
    step, sizes = field.step_size * dtype.itemsize, column.string_sizes()
    bad = sizes % step != 0 if None in shape else sizes != step
    if bad.any():
        index = int(bad.argmax())
        error = _wrong_raw_size(column.strings()[index], dtype, shape)
        raise MisfitError(Misfit(index, "shape", error.reason, error.hint))
    values = _from_buffer(column.raw.text, dtype)
    values = values.reshape(-1, *(size for size in shape if isinstance(size, int)))
    return Ragged(values, np.append(0, np.cumsum(sizes // step))) if None in shape else values


def decode_value(field: Field, value: bytes, sizes: Mapping[str, int]) -> Array:
    """Decode one bytes value, or raise DataError."""
    shape = [sizes[size] if isinstance(size, str) else size for size in field.shape or ()]
    if field.decode == "raw":
        dtype = as_dtype(field.dtype)
        step = math.prod(size for size in shape if size is not None) * dtype.itemsize
        fits = step and len(value) % step == 0 if None in shape else len(value) == step
        if not fits or any(size is not None and not 0 <= size < 2**31 for size in shape):
            raise _wrong_raw_size(value, dtype, shape)
        return _from_buffer(bytearray(value), dtype).reshape(
            [-1 if s is None else s for s in shape]
        )
    if field.decode == "image":
        from tfrtool.images.pixel_arrays import decode_image

        height, width, channels = (*shape, 1)[:3]
        pixels = decode_image(value, channels, size=(height, width) if height and width else None)
        return pixels if len(shape) == 3 else pixels[..., 0]
    tensor = parse_tensor(value)
    fits = field.shape is None or (
        tensor.ndim == len(shape)
        and all(want in (None, size) for want, size in zip(shape, tensor.shape, strict=True))
    )
    if not fits or (field.dtype and tensor.dtype != as_dtype(field.dtype)):
        wanted = (field.dtype or "") + ("" if field.shape is None else shape_text(shape))
        found = dtype_name(tensor.dtype) + shape_text(tensor.shape)
        raise ParseError(f"the tensor is {found}, but asked for as {wanted}")
    return tensor


def _wrong_raw_size(value: bytes, dtype: np.dtype[Any], shape: Sequence[Dimension]) -> ParseError:
    sizes = [size for size in shape if isinstance(size, int)]
    needed = f"{'a multiple of ' if None in shape else ''}{math.prod(sizes) * dtype.itemsize:,}"
    reason = (
        f"has {counted(len(value), 'byte')}, but {dtype.name}{shape_text(shape)} needs {needed}"
    )
    if name := image_format(value):
        return ParseError(reason, hint=f"It is a {name.upper()} file: decode it as an image.")
    if len(sizes) == len(shape) == 3 and (plane := sizes[0] * sizes[1] * dtype.itemsize) > 0:
        channels, rest = divmod(len(value), plane)
        if not rest and 1 <= channels <= 4:
            hint = "The image was probably stored without converting its mode."
            return ParseError(f"{reason}: that size fits {counted(channels, 'channel')}", hint=hint)
    return ParseError(
        reason, hint="Check the dtype and shape." if shape else "For any length, add []."
    )
