"""The `tensor` decoder: tensors stored with tf.io.serialize_tensor."""

import math
from typing import Any

import numpy as np

from tfrtool.errors import ParseError, StructureError
from tfrtool.example.arrays import (
    Array,
    Shape,
    as_dtype,
    dtype_name,
    filled,
    object_array,
    shape_text,
    zero_of,
)

# By TensorFlow's dtype number: the NumPy dtype, the field that lists values, and their dtype there.
_DTYPES = {
    1: ("<f4", "float_val", "<f4"),
    2: ("<f8", "double_val", "<f8"),
    3: ("<i4", "int_val", "<i4"),
    4: ("u1", "int_val", "u1"),
    5: ("<i2", "int_val", "<i2"),
    6: ("i1", "int_val", "i1"),
    7: ("O", "string_val", "O"),
    8: ("<c8", "scomplex_val", "<f4"),
    9: ("<i8", "int64_val", "<i8"),
    10: ("?", "bool_val", "?"),
    14: ("<u2", "half_val", "<u2"),
    17: ("<u2", "int_val", "<u2"),
    18: ("<c16", "dcomplex_val", "<f8"),
    19: ("<f2", "half_val", "<u2"),
    22: ("<u4", "uint32_val", "<u4"),
    23: ("<u8", "uint64_val", "<u8"),
}
_BFLOAT16 = 14
# A list shorter than the shape is padded with its last value. Without a limit, a few bytes could
# ask for more memory than there is.
_MAX_PADDED_VALUES = 1 << 24


def from_bfloat16(bits: Array) -> Array:
    """NumPy has no bfloat16. Its 16 bits are the upper half of a float32."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


def encode_tensor(array: Array) -> bytes:
    from tfrtool.kernel import messages

    stored = array.dtype.newbyteorder("<")
    number = next((n for n, row in _DTYPES.items() if row[0] == stored and n != _BFLOAT16), None)
    is_bytes = array.dtype == object
    if number is None or (is_bytes and not all(isinstance(each, bytes) for each in array.flat)):
        what = "arrays of different shapes" if is_bytes else array.dtype.name
        raise StructureError(f"a tensor cannot hold {what}")
    message = messages.Tensor(dtype=number)
    message.tensor_shape.SetInParent()
    for size in array.shape:
        message.tensor_shape.dim.add(size=size)
    if is_bytes:
        message.string_val.extend(array.flat)
    else:
        message.tensor_content = array.astype(stored, copy=False).tobytes()
    return bytes(message.SerializeToString())


def parse_tensor(serialized: bytes, out_type: Any = None, name: str | None = None) -> Array:
    """Decode what `serialize_tensor` wrote. If `out_type` is given, it must be the stored dtype.

    NumPy has no bfloat16, so that gives float32.
    """
    if not isinstance(serialized, bytes | bytearray | memoryview):
        raise StructureError(f"expected one tensor as bytes, not {type(serialized).__name__}")
    is_bfloat16 = getattr(out_type, "name", str(out_type)) == "bfloat16"
    wanted = None if out_type is None else as_dtype("float32" if is_bfloat16 else out_type)
    tensor = _parse(serialized)
    if wanted is not None and tensor.dtype != wanted:
        raise ParseError(
            f"the tensor is {dtype_name(tensor.dtype)}, but asked for as {dtype_name(wanted)}",
            hint="Parse it as what it is, then cast.",
        )
    return tensor


def _parse(serialized: bytes) -> Array:
    from tfrtool.kernel import messages

    try:
        message = messages.Tensor.FromString(serialized)
        name, list_name, list_dtype = _DTYPES[message.dtype]
        shape = [dimension.size for dimension in message.tensor_shape.dim]
        count = math.prod(shape)
        if message.tensor_content:
            values = np.frombuffer(bytearray(message.tensor_content), name)
        else:
            items = getattr(message, list_name)[:]
            values = object_array(items) if name == "O" else np.array(items, list_dtype).view(name)
            if len(values) < count <= _MAX_PADDED_VALUES:
                last = values[-1] if len(values) else zero_of(values.dtype)
                values = np.concatenate([values, filled([count - len(values)], last, values.dtype)])
        if len(values) != count or min(shape, default=0) < 0:
            raise ParseError(
                f"the tensor has {len(values)} values and the shape {shape_text(shape)}"
            )
        if message.dtype == _BFLOAT16:
            values = from_bfloat16(values)
        return values.reshape(shape)
    except ParseError:
        raise
    except (messages.DecodeError, KeyError, ValueError, OverflowError):
        raise ParseError("the bytes are not a serialized tensor") from None


def decode(value: bytes, shape: Shape | None, dtype: str | None) -> Array:
    tensor = parse_tensor(value)
    fits = shape is None or (
        tensor.ndim == len(shape)
        and all(want in (None, size) for want, size in zip(shape, tensor.shape, strict=True))
    )
    if not fits or (dtype and tensor.dtype != as_dtype(dtype)):
        wanted = (dtype or "") + ("" if shape is None else shape_text(shape))
        found = dtype_name(tensor.dtype) + shape_text(tensor.shape)
        raise ParseError(f"the tensor is {found}, but asked for as {wanted}")
    return tensor
