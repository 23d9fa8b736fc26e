"""A column of JSON values to flat values: nested objects, lists, base64 and tags."""

import json
from base64 import b64decode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from tfrtool.errors import Locate
from tfrtool.example.arrays import Array, bounds_of
from tfrtool.kernel.types import Kind
from tfrtool.schema.field import KINDS
from tfrtool.sources.tables.column_store import ABSENT, ColumnStore, pin_hint, row_of
from tfrtool.sources.tables.json_grid import JsonScalars
from tfrtool.sources.tables.table import BadCell, locating
from tfrtool.text import shown
from tfrtool.textio.json_nesting import MAX_DEPTH, Uneven, flat_list, inner_name, lists_by_key
from tfrtool.textio.json_text import TOO_DEEP

AS_STEPS = " For steps of a SequenceExample, put it under feature_lists."
FLOAT_WORDS = {"NaN", "Infinity", "-Infinity"}  # JSON has these only as strings


class NoValue:
    """The type of GAP, which stands where a row lacks the key."""


GAP = NoValue()


class Tagged(NamedTuple):
    """Values whose kind the file states, as in {"float": [1]}."""

    kind: Kind
    values: list[Any]


_SCALARS = {bool, int, float, str, bytes}
_SIMPLE_TYPES = _SCALARS | {NoValue, NoneType, Tagged}
_NESTED = "the keys inside {} are stored as features named OUTER/INNER."


@dataclass
class Flat:
    """A column's values end to end. Cells that are null or tagged are set apart, by row."""

    lengths: Array
    items: Any  # a list, or JsonScalars
    types: set[type]
    apart: dict[int, Tagged] = field(default_factory=dict)
    has_scalars: bool = False
    is_nested: bool = False

    def rows(self) -> Iterator[list[Any]]:
        bounds = bounds_of(np.maximum(self.lengths, 0)).tolist()
        return (self.items[start:end] for start, end in pairwise(bounds))

    def row_of(self, index: int) -> int:
        return row_of(self.lengths, index)


def flat_columns(
    name: str, cells: Sequence[Any], store: ColumnStore, locate: Locate, depth: int = 0
) -> Iterator[tuple[str, Flat]]:
    """The column, and one for each key of the objects in it."""
    with locating(name, locate):
        if depth:
            _check_depth(depth, next((row for row, cell in enumerate(cells) if cell is not GAP), 0))
        if not name.isascii():
            encoded(name, 0)
        flat, inner = _flatten_quickly(cells), dict[str, list[Any]]()
        if flat is None:
            flat, inner = _Flattener(name, store).flatten(cells)
    if not inner or flat.apart or (flat.lengths != ABSENT).any():
        yield name, flat
    if inner and not depth:
        store.notices.add(_NESTED, name)
    for key, column in inner.items():
        yield from flat_columns(inner_name(name, key), column, store, locate, depth + 1)


def _flatten_quickly(cells: Sequence[Any]) -> Flat | None:
    """The usual cases, without a loop in Python: a scalar or a flat list in every row."""
    types = cells.types if isinstance(cells, JsonScalars) else set(map(type, cells))
    if types <= _SCALARS:
        return Flat(np.ones(len(cells), np.int64), cells, types, has_scalars=True)
    if types == {list}:
        items = list(chain.from_iterable(cells))
        if (types := set(map(type, items))) <= _SCALARS:
            return Flat(np.fromiter(map(len, cells), np.int64, len(cells)), items, types)
    return None


class _Flattener:
    def __init__(self, name: str, store: ColumnStore) -> None:
        self._name, self._store = name, store
        self._is_nested = False

    def flatten(self, cells: Sequence[Any]) -> tuple[Flat, dict[str, list[Any]]]:
        flat = Flat(np.full(len(cells), ABSENT), [], set())
        inner: dict[str, list[Any]] = {}
        for row, cell in enumerate(cells):
            if type(cell) not in _SIMPLE_TYPES:
                try:
                    cell = self._simplified(cell, row)
                except Uneven as error:
                    raise self._unstorable(row, str(error)) from None
            if type(cell) is dict:
                for key, value in cell.items():
                    if key not in inner:
                        inner[key] = [GAP] * len(cells)
                    inner[key][row] = value
            elif type(cell) is list:
                flat.lengths[row] = len(cell)
                flat.items += cell
            elif cell is None or type(cell) is Tagged:
                flat.apart[row] = cell or Tagged(Kind.NONE, [])
            elif cell is not GAP:
                flat.lengths[row], flat.has_scalars = 1, True
                flat.items.append(cell)
        flat.types, flat.is_nested = set(map(type, flat.items)), self._is_nested
        return flat, inner

    def _simplified(self, cell: Any, row: int) -> Any:
        """Reduce a list or an object to bytes, a flat list, a Tagged, or a dict of columns."""
        if _is_base64(cell):
            return from_base64(cell["base64"], row)
        if type(cell) is dict and len(cell) == 1:
            [(tag, given)] = cell.items()
            if tag in KINDS and (type(given) is list or str(given) in FLOAT_WORDS):
                values = self._flattened(given if type(given) is list else [given], row)
                if tag == "float":
                    values = [float(v) if str(v) in FLOAT_WORDS else v for v in values]
                return Tagged(KINDS[tag], values)
        if self._store.wants_text(self._name) and not _is_text_list(cell):
            try:
                return json.dumps(cell, ensure_ascii=False, separators=(",", ":"))
            except (RecursionError, TypeError):
                raise BadCell(row, TOO_DEEP) from None
        if type(cell) is dict:
            return cell or None
        values = self._flattened(cell, row)
        return lists_by_key(values) if dict in map(type, values) else values

    def _flattened(self, values: list[Any], row: int) -> list[Any]:
        values, depth = flat_list(values)
        _check_depth(depth, row)
        self._is_nested = self._is_nested or depth > 1
        types = set(map(type, values))
        if NoneType in types:
            if not self._store.wants_floats(self._name):
                raise null_in_list(self._name, row)
            values = [np.nan if value is None else value for value in values]
        if dict in types:
            values = [from_base64(v["base64"], row) if _is_base64(v) else v for v in values]
        return values

    def _unstorable(self, row: int, reason: str) -> BadCell:
        hint = pin_hint(self._name, np.ones(1), bytes="store its JSON text") + AS_STEPS
        return BadCell(row, f"{reason}, so one flat list would lose track of them", hint)


def null_in_list(name: str, row: int) -> BadCell:
    hint = f"Remove it, or pass --schema '{name}:float[]' to store NaN there."
    return BadCell(row, "its list holds a null, which an Example cannot", hint)


def _check_depth(depth: int, row: int) -> None:
    if depth > MAX_DEPTH:
        raise BadCell(row, TOO_DEEP, f"The limit is {MAX_DEPTH} levels.")


def _is_base64(value: Any) -> bool:
    return type(value) is dict and len(value) == 1 and type(value.get("base64")) is str


def _is_text_list(cell: Any) -> bool:
    """Whether each value in a list, perhaps nested evenly, can be one bytes value."""
    while type(cell) is list and set(map(type, cell)) == {list} and len(set(map(len, cell))) == 1:
        cell = list(chain.from_iterable(cell))
    return type(cell) is list and all(type(v) in _SCALARS or _is_base64(v) for v in cell)


def from_base64(text: str, row: int) -> bytes:
    """Decode standard or URL-safe base64, padded or not."""
    try:
        return b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
    except ValueError:
        raise BadCell(row, f"{shown(text)} is not base64") from None


def encoded(item: Any, row: int) -> bytes:
    """Any scalar as a bytes value. Numbers are spelled as in JSON."""
    if type(item) is bytes:
        return item
    try:
        return (item if type(item) is str else json.dumps(item)).encode()
    except UnicodeEncodeError:
        raise BadCell(row, f"{shown(item)} holds half of a surrogate pair") from None
