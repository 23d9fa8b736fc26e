"""Columns of JSON values: inferring their kinds, and storing them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tfrtool import kernel
from tfrtool.errors import DataError, Locate
from tfrtool.example.arrays import Array, bounds_of
from tfrtool.kernel.types import Feature, Kind, OutputColumn
from tfrtool.sources.tables.column_store import ABSENT, Cells, ColumnStore, number_array, pin_hint
from tfrtool.sources.tables.json_cells import Flat, Tagged, encoded, flat_columns
from tfrtool.sources.tables.json_grid import JsonScalars
from tfrtool.sources.tables.table import BadCell, locating, spot
from tfrtool.text import shown

_TYPES: dict[Kind, tuple[type, ...]] = {
    Kind.BYTES: (str, bytes),
    Kind.FLOAT: (float,),
    Kind.INT64: (int, bool),
}
_WIDENED = "integers and floats are mixed in {}, so all are stored as floats."
_MIXED = "text and numbers are mixed in {}, and each record keeps its own kind."
_UNEVEN = (
    "some records have integers in {} and others floats, and each keeps its own kind. "
    "If a tool such as jq turned 1.0 into 1, pass --schema 'NAME:float[]'."
)


class StoredCells(NamedTuple):
    """A stored column. `others` holds, by row, the cells that have another kind."""

    column: OutputColumn
    others: dict[int, Feature]

    def features(self) -> list[Feature | None]:
        """One Feature per row, or None where the row lacks it."""
        _, kind, lengths, values, text_bounds = self.column
        width = {Kind.BYTES: 1, Kind.FLOAT: 4, Kind.INT64: 8}[kind]
        if kind == Kind.BYTES:
            values = kernel.split(values, text_bounds)
        bounds = pairwise((bounds_of(np.maximum(lengths, 0)) * width).tolist())
        return [
            self.others.get(row) if length == ABSENT else (kind, values[start:end])
            for row, (length, (start, end)) in enumerate(zip(lengths.tolist(), bounds, strict=True))
        ]


@dataclass
class _SeenKinds:
    kinds: dict[Kind, str] = field(default_factory=dict)  # each with its first place and value
    tagged: Kind = Kind.NONE

    @property
    def kind(self) -> Kind:
        return min(self.kinds, default=self.tagged)  # bytes before floats before integers


class JsonColumns:
    """Infers kinds in `survey`. A column that first appears later gets its kind in `convert`.

    Integers among floats become floats, unless `may_be_parse_output` and the rows look like the
    output of `parse`: flat lists of one type each. There, `[1]` and `[1.0]` keep their kinds.
    """

    def __init__(self, store: ColumnStore, *, may_be_parse_output: bool = False) -> None:
        self.store = store
        self._seen: dict[str, _SeenKinds] = {}
        self._is_parse_output = may_be_parse_output

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: self.store.kind(name, seen.kind) for name, seen in self._seen.items()}

    def survey(self, columns: Mapping[str, Sequence[Any]], locate: Locate) -> None:
        for name, flat in self._flats(columns, locate):
            self._observe(name, flat, locate)
            self._is_parse_output = self._is_parse_output and _looks_like_parse_output(flat)

    def convert(
        self, columns: Mapping[str, Sequence[Any]], locate: Locate
    ) -> dict[str, StoredCells]:
        stored = {}
        for name, flat in self._flats(columns, locate):
            if name not in self._seen or not self._seen[name].kinds:
                self._observe(name, flat, locate)
            with locating(name, locate):
                stored[name] = self._convert(name, flat, locate)
        return stored

    def _flats(
        self, columns: Mapping[str, Sequence[Any]], locate: Locate
    ) -> Iterator[tuple[str, Flat]]:
        names = set()
        for outer, cells in columns.items():
            for name, flat in flat_columns(outer, cells, self.store, locate):
                if name in names:
                    reason = "it is both a key and the path of a nested key"
                    place = locate(int((flat.lengths != ABSENT).argmax()))
                    raise DataError(reason, place, feature=name, hint="Rename one.")
                names.add(name)
                yield name, flat

    def _observe(self, name: str, flat: Flat, locate: Locate) -> None:
        seen = self._seen.setdefault(name, _SeenKinds())
        seen.tagged = seen.tagged or max((kind for kind, _ in flat.apart.values()), default=Kind(0))
        if name in self.store.pins:
            return
        for kind, types in _TYPES.items():
            if kind not in seen.kinds and not flat.types.isdisjoint(types):
                index, value = next((i, v) for i, v in enumerate(flat.items) if type(v) in types)
                seen.kinds[kind] = f"{spot(locate(flat.row_of(index)))} has {shown(value)}"
        if flat.is_nested:
            self.store.note_flattened(name)

    def _convert(self, name: str, flat: Flat, locate: Locate) -> StoredCells:
        kind = self.store.kind(name, self._seen[name].kind)
        pin = self.store.pins.get(name)
        if pin is None and not flat.types <= set(_TYPES.get(kind, ())):
            flat = self._without_misfits(name, flat, kind)
        flat = _merged(flat, None if pin else kind)
        if kind == Kind.NONE:  # only nulls and empty lists so far
            unset = np.flatnonzero(flat.lengths == 0).tolist()
            flat.apart.update(dict.fromkeys(unset, Tagged(Kind.NONE, [])))
            flat.lengths, kind = np.full(len(flat.lengths), ABSENT), Kind.BYTES
        others: dict[int, Feature] = {}
        for row, cell in flat.apart.items():
            if cell.kind:
                others[row] = self._row_feature(name, cell, row, locate)
            elif pin is None or pin.default is None:
                others[row] = Kind.NONE, []
        return StoredCells(self._column(name, flat, kind, locate), others)

    def _column(self, name: str, flat: Flat, kind: Kind, locate: Locate) -> OutputColumn:
        is_text = not flat.types.isdisjoint(_TYPES[Kind.BYTES])
        as_text = kind == Kind.BYTES and (is_text or not self.store.packs(name))
        values = _texts(flat) if as_text else _numbers(name, flat)
        return self.store.column(name, Cells(flat.lengths, values), kind, locate)

    def _row_feature(self, name: str, cell: Tagged, row: int, locate: Locate) -> Feature:
        flat = Flat(np.array([len(cell.values)]), cell.values, set(map(type, cell.values)))
        try:
            column = self._column(name, flat, cell.kind, lambda _: locate(row))
        except BadCell as error:
            raise BadCell(row, error.reason, error.hint) from None
        return StoredCells(column, {}).features()[0] or (Kind.NONE, [])

    def _without_misfits(self, name: str, flat: Flat, kind: Kind) -> Flat:
        """Set apart whole lists of another kind, as in a mixed feature. Refuse other misfits."""
        is_exact = self._is_parse_output and _looks_like_parse_output(flat)
        fitting = set(_TYPES[kind]) if is_exact else _storable_types(kind)
        if kind == Kind.FLOAT and not is_exact:
            self.store.notices.add(_WIDENED, name)
        if flat.types <= fitting:
            return flat
        kept = Flat(flat.lengths.copy(), [], set(), dict(flat.apart))
        for row, items in enumerate(flat.rows()):
            types = set(map(type, items))
            if types <= fitting:
                kept.items += items
                kept.types |= types
                continue
            own = min(each for each, its in _TYPES.items() if not types.isdisjoint(its))
            has_text = Kind.BYTES in (own, kind)
            if flat.has_scalars or not (has_text or is_exact) or not types <= _storable_types(own):
                value = next(item for item in items if type(item) not in fitting)
                raise self._clash(name, flat, kind, row, value)
            kept.lengths[row], kept.apart[row] = ABSENT, Tagged(own, items)
            self.store.notices.add(_MIXED if has_text else _UNEVEN, name)
        return kept

    def _clash(self, name: str, flat: Flat, kind: Kind, row: int, value: Any) -> BadCell:
        other = self._seen[name].kinds[kind]
        if kind == Kind.INT64 and type(value) is float:
            reason = f"{value} is a float, but the start of the stream had only integers ({other})"
            return BadCell(row, reason, pin_hint(name, flat.lengths, float="store floats"))
        what = "a number" if kind == Kind.BYTES else "text"
        hint = pin_hint(name, flat.lengths, bytes="store text", float="store numbers")
        return BadCell(row, f"{shown(value)} is {what}, but {other}", hint)


def _looks_like_parse_output(flat: Flat) -> bool:
    if flat.has_scalars or flat.is_nested or bool in flat.types:
        return False
    numbers = {int, float}
    return not (numbers <= flat.types and any(numbers <= {*map(type, r)} for r in flat.rows()))


def _storable_types(kind: Kind) -> set[type]:
    return {*_TYPES.get(kind, ()), *(_TYPES[Kind.INT64] if kind == Kind.FLOAT else ())}


def _merged(flat: Flat, kind: Kind | None) -> Flat:
    """Put the cells tagged with `kind` (any kind, if None) back among the other values."""
    joining = {row for row, cell in flat.apart.items() if cell.kind and kind in (None, cell.kind)}
    if not joining:
        return flat
    bounds = bounds_of(np.maximum(flat.lengths, 0))
    lengths, items, done = flat.lengths.copy(), [], 0
    for row in sorted(joining):
        items += flat.items[done : bounds[row]] + flat.apart[row].values
        lengths[row], done = len(flat.apart[row].values), bounds[row]
    items += flat.items[done:]
    apart = {row: cell for row, cell in flat.apart.items() if row not in joining}
    return Flat(lengths, items, set(map(type, items)), apart)


def _texts(flat: Flat) -> list[bytes]:
    if isinstance(flat.items, JsonScalars) and str in flat.types:
        return flat.items.column.texts(trim=1)
    try:
        return list(map(str.encode, flat.items))
    except (TypeError, UnicodeEncodeError):
        rows = np.repeat(np.arange(len(flat.lengths)), np.maximum(flat.lengths, 0))
        return list(map(encoded, flat.items, rows.tolist()))


def _numbers(name: str, flat: Flat) -> Array:
    if isinstance(flat.items, JsonScalars) and (numbers := flat.items.column.numbers):
        return numbers.values
    if flat.types <= _storable_types(Kind.FLOAT):
        return number_array(flat.items, flat.types)
    return number_array([_number(name, flat, index) for index in range(len(flat.items))])


def _number(name: str, flat: Flat, index: int) -> Any:
    """An item of a numeric column as a number, even if it is given as text."""
    item = flat.items[index]
    if type(item) in (int, float, bool):
        return item
    for convert in (int, float) if type(item) is str and "_" not in item else ():
        with suppress(ValueError):
            return convert(item)
    hint = pin_hint(name, flat.lengths, bytes="store text")
    raise BadCell(flat.row_of(index), f"{shown(item)} is not a number", hint)
