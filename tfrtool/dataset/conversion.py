"""Turning what users give into elements, with the dtypes that TensorFlow would choose."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrtool.dataset.structure import is_dataset, tuple_like
from tfrtool.decoders.tensor import encode_tensor
from tfrtool.errors import StructureError
from tfrtool.example.arrays import Array, object_array
from tfrtool.example.ragged import Ragged

_INT32 = np.iinfo(np.int32)
# The types that `to_element` leaves as they are.
_SCALARS = frozenset({bytes, Ragged, *(np.dtype(code).type for code in "?bBhHiIlLqQefdFD")})


def to_element(value: Any) -> Any:
    """Tuples and dicts are structure; anything else, a list too, becomes one NumPy value."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, tuple):
        return tuple_like(value, [to_element(part) for part in value])
    if isinstance(value, dict | Mapping):
        if _SCALARS.issuperset(map(type, value.values())):
            return dict(value)
        return {key: to_element(part) for key, part in value.items()}
    return to_tensor(value)


def to_tensor(value: Any) -> Any:
    """One leaf: bytes, a NumPy scalar or an array. A dataset, as in a window, stays as it is."""
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    is_python = isinstance(value, list | tuple | range | int | float | complex)
    if is_python and not hasattr(value, "dtype"):  # np.float64 is a float too
        return _from_python(value)[()]
    if hasattr(value, "__fspath__"):
        return to_tensor(value.__fspath__())
    if not hasattr(value, "__array__"):
        if is_dataset(value):
            return value
        if not hasattr(value, "__array_interface__"):  # which a Pillow image has
            raise _not_a_tensor(type(value).__name__)
        return np.array(value)[()]
    array = value if isinstance(value, np.ndarray) else np.asarray(value)
    # An object array may stay if it holds only bytes, or arrays that could not be stacked.
    unconverted = array.dtype == object and set(map(type, array.flat)) - {bytes, np.ndarray}
    if array.dtype.kind in "SU" or unconverted:
        array = _from_python(array.tolist())
    elif array.dtype.kind not in "biufcO":
        raise _not_a_tensor(array.dtype.name)
    return array if array.ndim else array[()]


def _from_python(value: Any) -> Array:
    items: list[Any] = [value]
    shape = []
    while items and all(isinstance(item, list | tuple | range) for item in items):
        if len(lengths := set(map(len, items))) > 1:
            raise _not_rectangular()
        shape.append(lengths.pop())
        items = [part for item in items for part in item]
    types = set(map(type, items))
    if any(map(_has_axes, types)):
        parts = [np.asarray(to_tensor(item)) for item in items]
        if len({part.shape for part in parts}) > 1:
            raise _not_rectangular()
        return np.stack(parts).reshape(*shape, *parts[0].shape)
    if types and all(
        issubclass(each, str | bytes) or hasattr(each, "__fspath__") for each in types
    ):
        return object_array([to_tensor(item) for item in items]).reshape(shape)
    return _numbers(items, types).reshape(shape)


def _has_axes(kind: type) -> bool:
    is_array = hasattr(kind, "__array_interface__") and not issubclass(kind, np.generic)
    return is_array or issubclass(kind, list | tuple | range)


def _numbers(items: list[Any], types: set[type]) -> Array:
    """Numbers as an array, in TensorFlow's dtypes: float32, and int32 unless they need int64."""
    kinds = {np.dtype(each).kind for each in types}
    if not kinds <= set("iufc") and kinds != {"b"}:
        raise _not_a_tensor("a list of " + " and ".join(sorted(each.__name__ for each in types)))
    if len(types) == 1 and issubclass(next(iter(types)), np.inexact):
        return np.array(items)
    if not kinds or not kinds <= set("iu"):
        return np.array(items, bool if "b" in kinds else complex if "c" in kinds else np.float32)
    low, high = int(min(items)), int(max(items))
    if low < -(2**63) or high >= 2**63:
        raise StructureError("an integer is too large for int64")
    return np.array(items, np.int32 if _INT32.min <= low and high <= _INT32.max else np.int64)


def _not_rectangular() -> StructureError:
    return StructureError(
        "the rows of a list differ in length", hint="Pad them, or yield them from a generator."
    )


def _not_a_tensor(what: str) -> StructureError:
    return StructureError(
        f"{what} cannot be part of an element",
        hint="Elements are numbers, bytes, text and arrays, in tuples and dicts.",
    )


def serialize_tensor(tensor: Any, name: str | None = None) -> bytes:
    """An array as the bytes that TensorFlow writes for it. `parse_tensor` reads them back.

    As in TensorFlow, Python's numbers become int32 or float32, and text becomes UTF-8.
    """
    if isinstance(tensor, dict):
        raise StructureError("a dict is not one tensor", hint="Serialize each of its values.")
    value = to_tensor(tensor)
    return encode_tensor(np.asarray(value, object if isinstance(value, bytes) else None))
