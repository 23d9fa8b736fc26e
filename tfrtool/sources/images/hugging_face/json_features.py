"""A picture's further JSON values as features, each with one type in all records."""

import json
import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from tfrtool.textio.cells import as_integer, fits_float32
from tfrtool.textio.json_nesting import MAX_DEPTH, Uneven, flat_list, inner_name, lists_by_key
from tfrtool.textio.json_text import TOO_DEEP

# A column's type is the last of these that any of its values needs. "json" is the JSON's text.
_TYPES = ("int", "float", "text", "json")
_DTYPES = {"int": np.int64, "float": np.float32}


class JsonFeatures:
    """Call `observe` with every row before `features` with any."""

    def __init__(self) -> None:
        self.types: dict[str, str] = {}
        self._faults: dict[str, str] = {}
        self._with_numbers: set[str] = set()

    def observe(self, row: Mapping[str, Any]) -> None:
        """Raise ValueError with the reason if the row cannot be stored."""
        columns = list(_columns(row))
        if len({name for name, _, _ in columns}) < len(columns):
            raise ValueError("a name is both a key and the path of a nested key")
        for name, values, fault in columns:
            if fault:
                self.types[name], self._faults[name] = "json", fault
            elif values:
                types = {self.types.get(name, "int"), *map(_type_of, values)}
                self.types[name] = max(types, key=_TYPES.index)
                if any(type(value) is not str for value in values):
                    self._with_numbers.add(name)

    def notices(self) -> Iterator[str]:
        """Which columns are stored as text although they hold something else, and why."""
        for name, kind in self.types.items():
            if kind == "json":
                yield f"{name!r} is stored as JSON text, since {self._faults[name]}"
            elif kind == "text" and name in self._with_numbers:
                yield f"{name!r} is stored as text, since not all its values fit a number"

    def features(self, row: Mapping[str, Any]) -> dict[str, Any]:
        features: dict[str, Any] = {}
        whole = {name for name, kind in self.types.items() if kind == "json"}
        for name, values, _ in _columns(row, whole):
            if (kind := self.types.get(name)) in _DTYPES:
                features[name] = np.array(values, _DTYPES[kind])
            elif kind:
                features[name] = np.array(list(map(as_text, values)), object)
        return features


def as_text(value: Any) -> str:
    return value if type(value) is str else _json_text(value)


def _json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _type_of(value: Any) -> str:
    if type(value) is float:
        return "float" if fits_float32(repr(value)) or not math.isfinite(value) else "text"
    if type(value) is str:
        return "text"
    return "int" if as_integer(str(int(value))) is not None else "text"


def _columns(
    row: Mapping[str, Any], whole: Collection[str] = (), outer: str | None = None, depth: int = 0
) -> Iterator[tuple[str, list[Any], str]]:
    """Each column's name, its flat values, and why it has none if it cannot be flat.

    A column in `whole` has its JSON text as its one value. A null is left out.
    """
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    for key, value in row.items():
        name = key if outer is None else inner_name(outer, key)
        if value is None:
            continue
        try:
            flat = [_json_text(value)] if name in whole else _flattened(value)
        except Uneven as error:
            yield name, [], str(error)
            continue
        if isinstance(flat, dict):
            yield from _columns(flat, whole, name, depth + 1)
        else:
            yield name, flat, ""


def _flattened(value: Any) -> dict[str, Any] | list[Any]:
    if type(value) is not list:
        return value if type(value) is dict else [value]
    values, depth = flat_list(value)
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if None in values:
        raise Uneven("its list holds a null")
    return lists_by_key(values) if dict in map(type, values) else values
