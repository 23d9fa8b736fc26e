"""--relabel: a feature's values, replaced by a mapping."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from tfrtool import storage
from tfrtool.errors import DataError, Locate, ParseError, Place, UsageError
from tfrtool.example.arrays import Array, bounds_of
from tfrtool.example.columns import Column
from tfrtool.kernel.types import Kind
from tfrtool.sources.mapping import Pair, from_items, read_mapping
from tfrtool.storage import PathArg
from tfrtool.textio.cells import whole_number

# FILE or FEATURE=FILE, several of those, or a dict from features to files or to dicts.
RelabelArg: TypeAlias = PathArg | Iterable[PathArg] | Mapping[str, PathArg | Mapping[Any, Any]]

DEFAULT_FEATURE = "label"


def load_relabellings(relabel: RelabelArg | None, encoding: str | None) -> list["Relabelling"]:
    sources: Iterable[tuple[str, PathArg | Mapping[Any, Any]]]
    if isinstance(relabel, Mapping):
        sources = relabel.items()
    else:
        given = [relabel] if isinstance(relabel, str | os.PathLike) else relabel or ()
        sources = [_feature_and_file(os.fspath(each)) for each in given]
    found: dict[str, Relabelling] = {}
    for feature, source in sources:
        if not isinstance(source, Mapping | str | os.PathLike) or not source:
            raise UsageError(
                f"relabel gives {source!r} for the feature {feature!r}",
                hint="Give a mapping file, or a dict such as {'label': {3: 0}}.",
            )
        if feature in found:
            raise UsageError(f"--relabel names {feature!r} twice", hint="Join the mappings.")
        if isinstance(source, Mapping):
            found[feature] = Relabelling(feature, from_items(source.items()))
        else:
            found[feature] = Relabelling(feature, read_mapping(os.fspath(source), encoding))
    return list(found.values())


def _feature_and_file(text: str) -> tuple[str, str]:
    feature, equals, path = text.partition("=")
    return (feature, path) if equals and not storage.exists(text) else (DEFAULT_FEATURE, text)


class Relabelling:
    """One feature's mapping. Unlisted values stay, or are an error if the kind changes."""

    def __init__(self, feature: str, pairs: list[Pair]) -> None:
        self.feature = feature
        self.pairs = pairs
        self._tables: dict[Kind, tuple[Kind, dict[Any, tuple[Any, int]]]] = {}

    def _table(self, stored: Kind) -> tuple[Kind, dict[Any, tuple[Any, int]]]:
        """Return the new kind, and a table from old value to (new value, index of its pair)."""
        if stored not in self._tables:
            kind = self._new_kind(stored)
            table: dict[Any, tuple[Any, int]] = {}
            for number, pair in enumerate(self.pairs):
                old, new = self._value(pair.old, stored, pair), self._value(pair.new, kind, pair)
                if table.setdefault(old, (new, number))[0] != new:
                    earlier = self.pairs[table[old][1]].new
                    reason = f"{pair.old} is mapped to both {earlier} and {pair.new}"
                    raise DataError(reason, pair.place, hint="Keep one.")
            self._tables[stored] = kind, table
        return self._tables[stored]

    def _new_kind(self, stored: Kind) -> Kind:
        is_number = [whole_number(pair.new) is not None for pair in self.pairs]
        if stored == Kind.INT64:  # a word among numbers is a typo, which `_value` reports
            return Kind.INT64 if any(is_number) else Kind.BYTES
        from_numbers = all(whole_number(pair.old) is not None for pair in self.pairs)
        to_numbers = 2 * sum(is_number) > len(is_number)
        return Kind.INT64 if to_numbers and not from_numbers else Kind.BYTES

    def _value(self, text: str, kind: Kind, pair: Pair) -> Any:
        if kind == Kind.BYTES:
            return text.encode(errors="surrogateescape")
        if (number := whole_number(text)) is None:
            raise DataError(
                f"{text!r} is not a whole number, as the other values of {self.feature!r} are",
                pair.place,
                hint="The old value comes first, then the new one.",
            )
        return number

    def apply(self, column: Column, locate: Locate, used: Counter[int]) -> tuple[Column, Array]:
        """Return the new column and the rows that changed. `used` counts each pair's matches."""
        if not column.stored_kinds:
            return column, np.zeros(0, np.int64)
        stored = column.stored_kinds[0]
        if len(column.stored_kinds) > 1 or stored == Kind.FLOAT:
            odd = Kind.FLOAT if Kind.FLOAT in column.stored_kinds else column.stored_kinds[1]
            raise ParseError(
                f"--relabel needs all int64 or all bytes, and this record holds {odd.label}",
                locate(int(column.rows[column.kinds == odd][0])),
                feature=self.feature,
            )
        kind, table = self._table(stored)
        old, rows = column.values(stored).tolist(), column.value_rows(stored)
        for value, count in Counter(old).items():
            if value in table:
                used[table[value][1]] += count
            elif kind != stored:
                raise self._unlisted(value, kind, locate(int(rows[old.index(value)])))
        new = [table[value][0] if value in table else value for value in old]
        changed = rows[np.array([a != b for a, b in zip(old, new, strict=True)], bool)]
        if kind != stored:
            changed = column.rows[column.kinds == stored]  # an empty list changes kind too
        return _with_values(column, stored, kind, new), changed

    def _unlisted(self, value: int | bytes, kind: Kind, place: Place) -> ParseError:
        shown = value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
        return ParseError(
            f"the mapping has no entry for {shown!r}",
            place,
            feature=self.feature,
            hint=f"It turns the feature into {kind.label}, so it must list every value.",
        )


def _with_values(column: Column, stored: Kind, kind: Kind, values: list[Any]) -> Column:
    cells = np.frombuffer(column.raw.cells, np.int32).copy()
    cells[1::3][column.kinds == stored] = kind
    mask = column.raw.kind_mask & ~(1 << stored) | 1 << kind
    raw = column.raw._replace(cells=cells, kind_mask=mask, ints=b"", text=b"", text_bounds=b"")
    if kind == Kind.INT64:
        return Column(raw._replace(ints=np.array(values, np.int64).tobytes()))
    bounds = bounds_of([len(value) for value in values]).tobytes()
    return Column(raw._replace(text=b"".join(values), text_bounds=bounds))
