"""Walking through elements. An element is NumPy values, its *leaves*, in tuples and dicts."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tfrtool.errors import StructureError
from tfrtool.example.arrays import BYTES
from tfrtool.example.ragged import Ragged


def is_dataset(value: Any) -> bool:
    return hasattr(value, "_step")


def unopened_window(purpose: str) -> StructureError:
    return StructureError(
        f"a window is a dataset, and cannot be {purpose}",
        hint="Turn it into an array first, as flat_map(lambda window: window.batch(size)) does.",
    )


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
