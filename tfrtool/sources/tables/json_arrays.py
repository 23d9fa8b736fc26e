"""A JSON document of lists, as arrays. It is read whole."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from tfrtool.errors import DataError, Place
from tfrtool.example.arrays import Array, bounds_of, object_array
from tfrtool.example.ragged import Ragged
from tfrtool.textio.json_text import parse_json, unique_keys
from tfrtool.textio.text_file import TextFile

MAX_DEPTH = 30

_TYPE_NAMES = {
    int: "numbers",
    float: "numbers",
    str: "text",
    bool: "true or false",
    list: "lists",
    dict: "objects",
    type(None): "null",
}
_SHAPE_HINT = "It must hold a list, or an object of lists."
_USE_CREATE = "`tfrtool create` reads JSON records of any form."


def read_json_arrays(path: str) -> dict[str | None, Array | Ragged]:
    """A bare list has the name None. The keys of nested objects are joined with a slash."""
    document = parse_json(TextFile(path).read(), path, hint=f"{_SHAPE_HINT} {_USE_CREATE}")
    try:
        arrays = unique_keys(list(_named_lists(None, document)))
        return {name: _to_array(name, rows) for name, rows in arrays.items()}
    except DataError as error:
        error.place = error.place._replace(path=path)
        raise
    except RecursionError:
        raise DataError("the JSON is nested too deeply", Place(path)) from None


def _named_lists(name: str | None, value: Any) -> Iterator[tuple[str | None, list[Any]]]:
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        for number, row in enumerate(value):
            if row.keys() != value[0].keys():
                reason = "its keys differ from those of the first object"
                raise DataError(reason, Place(record=number), feature=name, hint=_USE_CREATE)
        value = {key: [row[key] for row in value] for key in value[0]}
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _named_lists(key if name is None else f"{name}/{key}", part)
    elif isinstance(value, list):
        yield name, value
    else:
        raise DataError("a single value has no first axis", feature=name, hint=_SHAPE_HINT)


def _to_array(name: str | None, rows: list[Any]) -> Array | Ragged:
    shape, items = [len(rows)], rows
    while set(map(type, items)) == {list}:
        lengths = list(map(len, items))
        items = list(chain.from_iterable(items))
        if len(set(lengths)) > 1:
            if len(shape) > 1 or list in map(type, items):
                reason = "only a list of flat lists can have rows of different lengths"
                raise DataError(reason, feature=name, hint="Pad the rows.")
            return Ragged(_to_vector(name, items), bounds_of(lengths))
        shape.append(lengths[0])
        if len(shape) > MAX_DEPTH:
            raise RecursionError
    return _to_vector(name, items).reshape(shape)


def _to_vector(name: str | None, items: list[Any]) -> Array:
    types = set(map(type, items))
    if types == {str}:
        return object_array([item.encode(errors="surrogatepass") for item in items])
    if types == {bool}:
        return np.array(items, bool)
    if not types <= {int, float}:
        found = " and ".join(sorted({_TYPE_NAMES[each] for each in types}))
        hint = f"An array has values of one type. {_USE_CREATE}"
        raise DataError(f"the list holds {found}", feature=name, hint=hint)
    try:
        return np.array(items, np.int64 if types == {int} else np.float64)
    except OverflowError:
        hint = "Write it in quotes, as text."
        raise DataError("a number is too large for int64", feature=name, hint=hint) from None
