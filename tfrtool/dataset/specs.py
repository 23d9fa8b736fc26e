"""The shapes and dtypes of a dataset's elements."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrtool.dataset.structure import is_dataset, map_leaves, require_same_nesting
from tfrtool.errors import StructureError
from tfrtool.example.arrays import BYTES, DType, as_dtype, dtype_name
from tfrtool.example.ragged import Ragged, VarLenArray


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


def spec_of(element: Any) -> Any:
    def leaf_spec(leaf: Any) -> TensorSpec:
        if isinstance(leaf, bytes):
            return TensorSpec((), BYTES)
        if is_dataset(leaf):
            return DatasetSpec(leaf.element_spec)
        shape = (None, *leaf.shape[1:]) if isinstance(leaf, VarLenArray | Ragged) else leaf.shape
        return TensorSpec(shape, leaf.dtype)

    return map_leaves(leaf_spec, element)


def specs_from(types: Any, shapes: Any = None) -> Any:
    """Join `output_types` and `output_shapes` into specs."""
    if shapes is None:
        return map_leaves(lambda dtype: TensorSpec(None, dtype), types)
    return map_leaves(lambda dtype, shape: TensorSpec(shape, dtype), types, shapes)


def admits(spec: TensorSpec, shape: tuple[int | None, ...] | None) -> bool:
    """Whether some array could have both the spec's shape and `shape`."""
    if spec.shape is None or shape is None:
        return True
    if len(spec.shape) != len(shape):
        return False
    return all(a is None or b is None or a == b for a, b in zip(spec.shape, shape, strict=True))


def common_spec(first: Any, second: Any) -> Any:
    """The narrowest specs that cover both. Their nesting and dtypes must be the same."""
    require_same_nesting(first, second)
    return map_leaves(_widened, first, second)


def _widened(spec: TensorSpec, other: TensorSpec) -> TensorSpec:
    if isinstance(spec, DatasetSpec) and isinstance(other, DatasetSpec):
        return DatasetSpec(common_spec(spec.element_spec, other.element_spec))
    if spec.dtype != other.dtype:
        names = f"{dtype_name(spec.dtype)} and {dtype_name(other.dtype)}"
        raise StructureError(f"the dtypes {names} do not match", hint="Cast one of them.")
    if spec.shape is None or other.shape is None or len(spec.shape) != len(other.shape):
        return TensorSpec(None, spec.dtype)
    sizes = zip(spec.shape, other.shape, strict=True)
    return TensorSpec([a if a == b else None for a, b in sizes], spec.dtype)


def require_declared(declared: Any, found: Any) -> None:
    """Refuse a dataset's specs unless they fit those that an iterator was declared with."""

    def check_leaf(wanted: TensorSpec, spec: TensorSpec) -> None:
        if wanted.dtype != spec.dtype or not admits(wanted, spec.shape):
            raise StructureError(f"the iterator expects {wanted}, and the dataset has {spec}")

    require_same_nesting(declared, found)
    map_leaves(check_leaf, declared, found)


def batched_spec(spec: Any, size: int | None) -> Any:
    return map_leaves(
        lambda leaf: TensorSpec(None if leaf.shape is None else (size, *leaf.shape), leaf.dtype),
        spec,
    )


def sliced_spec(spec: Any) -> Any:
    return map_leaves(lambda leaf: TensorSpec(leaf.shape and leaf.shape[1:], leaf.dtype), spec)
