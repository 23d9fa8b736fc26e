"""Elements (NumPy values, the leaves, nested in tuples and dicts), their specs and conversion."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrtool.errors import StructureError
from tfrtool.example.arrays import BYTES, Array, DType, as_dtype, dtype_name, object_array
from tfrtool.example.ragged import Ragged, VarLenArray

_INT32 = np.iinfo(np.int32)
# The types that `to_element` leaves as they are.
_SCALARS = frozenset({bytes, Ragged, *(np.dtype(code).type for code in "?bBhHiIlLqQefdFD")})


@dataclass(frozen=True, init=False, repr=False)
class TensorSpec:
    """The shape and dtype of one component. None is a size, or a whole shape, that is not fixed."""

    shape: tuple[int | None, ...] | None
    dtype: DType

    def __init__(self, shape: Any, dtype: Any = "float32") -> None:
        if shape is not None:
            sizes = [shape] if isinstance(shape, int | np.integer) else shape
            shape = tuple(None if size in (None, -1) else int(size) for size in sizes)
        object.__setattr__(self, "shape", shape)
        object.__setattr__(self, "dtype", as_dtype(dtype))

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={dtype_name(self.dtype)})"


class DatasetSpec(TensorSpec):
    """The spec of a component that is a dataset, as those of `window` are."""

    element_spec: Any

    def __init__(self, element_spec: Any) -> None:
        super().__init__(None, BYTES)
        object.__setattr__(self, "element_spec", element_spec)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DatasetSpec) and self.element_spec == other.element_spec

    def __repr__(self) -> str:
        return f"DatasetSpec({self.element_spec})"


def is_dataset(value: Any) -> bool:
    return hasattr(value, "_step")


def unopened_window(purpose: str) -> StructureError:
    return StructureError(
        f"a window is a dataset, and cannot be {purpose}",
        hint="Turn it into an array first, as flat_map(lambda window: window.batch(size)) does.",
    )


def admits(spec: TensorSpec, shape: tuple[int | None, ...] | None) -> bool:
    """Whether some array could have both the spec's shape and `shape`."""
    if spec.shape is None or shape is None:
        return True
    if len(spec.shape) != len(shape):
        return False
    return all(a is None or b is None or a == b for a, b in zip(spec.shape, shape, strict=True))


def _widened(spec: TensorSpec, other: TensorSpec) -> TensorSpec:
    """The narrowest spec that covers both."""
    if isinstance(spec, DatasetSpec) and isinstance(other, DatasetSpec):
        return DatasetSpec(common_spec(spec.element_spec, other.element_spec))
    if spec.dtype != other.dtype:
        names = f"{dtype_name(spec.dtype)} and {dtype_name(other.dtype)}"
        raise StructureError(f"the dtypes {names} do not match", hint="Cast one of them.")
    if spec.shape is None or other.shape is None or len(spec.shape) != len(other.shape):
        return TensorSpec(None, spec.dtype)
    sizes = zip(spec.shape, other.shape, strict=True)
    return TensorSpec([a if a == b else None for a, b in sizes], spec.dtype)


def map_leaves(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Apply `function` to the matching leaves of structures that are nested as `first` is."""
    if isinstance(first, dict):
        if not all(isinstance(other, dict) and other.keys() == first.keys() for other in others):
            raise _different_nesting(first, others)
        return {
            key: map_leaves(function, value, *(other[key] for other in others))
            for key, value in first.items()
        }
    if isinstance(first, tuple):
        if not all(isinstance(other, tuple) and len(other) == len(first) for other in others):
            raise _different_nesting(first, others)
        parts = [map_leaves(function, *group) for group in zip(first, *others, strict=True)]
        return tuple_like(first, parts)
    return function(first, *others)


def with_leaves(model: Any, values: Iterator[Any]) -> Any:
    """A structure that is nested as `model` is, with the next of `values` at each leaf."""
    if isinstance(model, dict):
        return {
            key: with_leaves(part, values) if isinstance(part, dict | tuple) else next(values)
            for key, part in model.items()
        }
    if isinstance(model, tuple):
        return tuple_like(model, [with_leaves(part, values) for part in model])
    return next(values)


def tuple_like(model: Any, parts: list[Any]) -> Any:
    return type(model)(*parts) if hasattr(model, "_fields") else tuple(parts)


def leaves(structure: Any) -> Iterator[Any]:
    if isinstance(structure, dict | tuple):
        for part in structure.values() if isinstance(structure, dict) else structure:
            yield from leaves(part)
    else:
        yield structure


def nesting(structure: Any) -> str:
    """The nesting as text, such as `({'a': *}, *)`, for messages and comparisons."""
    if isinstance(structure, dict):
        keys = sorted(structure, key=str)
        return "{" + ", ".join(f"{key!r}: {nesting(structure[key])}" for key in keys) + "}"
    return "(" + ", ".join(map(nesting, structure)) + ")" if isinstance(structure, tuple) else "*"


def _different_nesting(first: Any, others: tuple[Any, ...]) -> StructureError:
    found = dict.fromkeys(map(nesting, (first, *others)))
    return StructureError(f"the nesting differs: {' against '.join(list(found)[:2])}")


def require_same_nesting(first: Any, second: Any) -> None:
    if nesting(first) != nesting(second):
        raise _different_nesting(first, (second,))


def spec_of(element: Any) -> Any:
    def leaf_spec(leaf: Any) -> TensorSpec:
        if isinstance(leaf, bytes):
            return TensorSpec((), BYTES)
        if is_dataset(leaf):
            return DatasetSpec(leaf.element_spec)
        shape = (None, *leaf.shape[1:]) if isinstance(leaf, VarLenArray | Ragged) else leaf.shape
        return TensorSpec(shape, leaf.dtype)

    return map_leaves(leaf_spec, element)


def common_spec(first: Any, second: Any) -> Any:
    require_same_nesting(first, second)
    return map_leaves(_widened, first, second)


def require_declared(declared: Any, found: Any) -> None:
    """Refuse a dataset's specs unless they fit those that an iterator was declared with."""

    def check_leaf(wanted: TensorSpec, spec: TensorSpec) -> None:
        if wanted.dtype != spec.dtype or not admits(wanted, spec.shape):
            raise StructureError(f"the iterator expects {wanted}, and the dataset has {spec}")

    require_same_nesting(declared, found)
    map_leaves(check_leaf, declared, found)


def specs_from(types: Any, shapes: Any = None) -> Any:
    """Join `output_types` and `output_shapes` into specs."""
    if shapes is None:
        return map_leaves(lambda dtype: TensorSpec(None, dtype), types)
    return map_leaves(lambda dtype, shape: TensorSpec(shape, dtype), types, shapes)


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


def writable(leaf: Any) -> Any:
    """Make an array plain and writable. PyTorch converts no subclass, and warns if read-only."""
    return np.require(np.asarray(leaf), None, "W") if isinstance(leaf, np.ndarray) else leaf


def read_only(element: Any) -> Any:
    """The element with read-only arrays, so that a later step cannot spoil it for the next pass."""

    def protect(leaf: Any) -> Any:
        if isinstance(leaf, Ragged):
            return Ragged(protect(leaf.values), protect(leaf.row_splits))
        if isinstance(leaf, np.ndarray):
            leaf = leaf.view()
            leaf.flags.writeable = False
        return leaf

    return map_leaves(protect, element)


def copied(element: Any) -> Any:
    """The element with arrays and dicts of its own."""

    def copy(leaf: Any) -> Any:
        if isinstance(leaf, Ragged):
            return Ragged(copy(leaf.values), copy(leaf.row_splits))
        return leaf.copy() if isinstance(leaf, np.ndarray) else leaf

    return map_leaves(copy, element)


def digest(element: Any) -> str:
    """A short hash of an element's nesting and values."""
    hasher = hashlib.sha256(nesting(element).encode())

    def add(leaf: Any) -> None:
        if isinstance(leaf, Ragged):
            add(leaf.values)
            add(leaf.row_splits)
        elif isinstance(leaf, bytes):
            hasher.update(b"%d:%b" % (len(leaf), leaf))
        elif is_dataset(leaf):
            add(leaf._step.describe().encode())
        else:
            hasher.update(f"{leaf.dtype.str}{leaf.shape}".encode())
            if leaf.dtype == BYTES:
                for part in leaf.flat:
                    add(part)
            else:
                hasher.update(np.ascontiguousarray(leaf).reshape(-1).view(np.uint8).data)

    for leaf in leaves(element):
        add(leaf)
    return hasher.hexdigest()[:16]


def call_with(function: Callable[..., Any], element: Any) -> Any:
    """Call a user's function. As in tf.data, a plain tuple is unpacked into arguments."""
    return function(*element) if type(element) is tuple else function(element)
