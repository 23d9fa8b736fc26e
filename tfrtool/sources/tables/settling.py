"""Settling one kind for each column over several tables, before any of them is converted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from tfrtool import storage
from tfrtool.errors import DataError, Place, holding_warnings, warn
from tfrtool.example.columns import NO_COLUMN, Column, parse_columns
from tfrtool.kernel.types import Kind
from tfrtool.parallel import run_in_order
from tfrtool.sources.tables.column_store import ColumnStore, pin_hint
from tfrtool.sources.tables.opening import detect_format, open_table, suits_threads
from tfrtool.sources.tables.table import Frame, Notices, Table, TableSchema
from tfrtool.text import listed, shown

R = TypeVar("R")

_DELIMITED = ("csv", "tsv")
_JSON = ("json", "jsonl")


class Survey(NamedTuple):
    """A Table without its rows, which a worker can send back."""

    source: str | Frame
    format: str
    row_count: int
    kinds: Mapping[str, Kind] = {}
    list_kinds: Mapping[str, Kind] = {}
    picture_columns: Sequence[str] = ()
    class_names: Mapping[str, Sequence[str]] = {}
    units: Mapping[str, str] = {}

    @property
    def path(self) -> str:
        return str(self.source)

    @property
    def names(self) -> list[str]:
        return [*self.kinds, *self.list_kinds]


@dataclass(frozen=True)
class Surveyor:
    """Looks into tables, with a task for each. Their warnings wait until they are converted."""

    schema: TableSchema
    encoding: str | None
    jobs: int | None
    executor: Executor | None

    def survey(self, sources: Sequence[str | Frame]) -> list[Survey]:
        """Survey the tables, and leave out those that have no rows."""
        surveys = self._each(_survey, sources)
        if not any(each.row_count for each in surveys):
            raise DataError("there are no rows", Place(listed(map(str, sources), 3)))
        if empty := [each.path for each in surveys if not each.row_count]:
            warn(f"there are no rows in {listed(empty, 5)}.")
        return [each for each in surveys if each.row_count]

    def texts(self, tables: Sequence[Survey], name: str) -> set[bytes]:
        """The distinct values of a column of text."""
        return set().union(*self._each(partial(_texts, name), [each.source for each in tables]))

    def settle(self, tables: Sequence[Survey]) -> TableSchema:
        """Return the schema under which every table gives the same kinds, or refuse a misfit."""
        _refuse_unrelated(tables)
        self._warn_of_missing_columns(tables)
        _compare_units(tables)
        if not self.schema.converts_pictures:  # converting gives the classes new ids
            _compare_classes(tables)
        kinds = self._shared([(each, each.kinds) for each in tables], is_list=False)
        list_kinds = self._shared([(each, each.list_kinds) for each in tables], is_list=True)
        notices = Notices(listed((each.path for each in tables), 2))
        for pins, names in (self.schema.features, kinds), (self.schema.feature_lists, list_kinds):
            ColumnStore(pins, notices, is_text=False).check_names(names)
        notices.flush()
        return replace(self.schema, shared_kinds=kinds, shared_list_kinds=list_kinds)

    def _each(
        self, look: Callable[["_Opener", str | Frame], R], sources: Sequence[str | Frame]
    ) -> list[R]:
        schema = replace(self.schema, shared_kinds={}, shared_list_kinds={})
        opener = partial(open_table, schema=schema, encoding=self.encoding)
        executor = None if isinstance(sources[0], Frame) else self.executor
        task = partial(_quietly, look, opener)
        jobs = self.jobs if all(map(suits_threads, sources)) else 1
        return list(run_in_order(task, sources, jobs=jobs, executor=executor))

    def _warn_of_missing_columns(self, tables: Sequence[Survey]) -> None:
        columns = [(table.path, set(table.names)) for table in tables]
        lacking: dict[tuple[str, ...], list[str]] = defaultdict(list)  # names by tables' paths
        for name in dict.fromkeys(name for table in tables for name in table.names):
            pin = self.schema.features.get(name)
            paths = tuple(path for path, names in columns if name not in names)
            if paths and (pin is None or pin.default is None):
                lacking[paths].append(repr(name))
        if lacking:
            gaps = [f"{listed(names, 5)} in {listed(paths, 3)}" for paths, names in lacking.items()]
            warn(
                f"there is no column {'; no '.join(gaps[:5])}{'; and more' * bool(gaps[5:])}. "
                "Those records lack the feature. A default in --schema fills it."
            )

    def _shared(
        self, tables: Sequence[tuple[Survey, Mapping[str, Kind]]], is_list: bool
    ) -> dict[str, Kind]:
        holders: dict[str, list[tuple[Survey, Kind]]] = defaultdict(list)
        for table, kinds in tables:
            for name, kind in kinds.items():
                holders[name] += [(table, kind)] if kind else []
        return {name: self._kind(name, each, is_list) for name, each in holders.items()}

    def _kind(self, name: str, holders: list[tuple[Survey, Kind]], is_list: bool) -> Kind:
        if len({kind for _, kind in holders}) > 1:
            # Parquet gives a type even to a column of nulls, and that type should not count.
            sources = [table.source for table, _ in holders if table.format == "parquet"]
            firsts = self._each(partial(_first_value, name, is_list), sources) if sources else []
            empty = {source for source, first in zip(sources, firsts, strict=True) if not first}
            holders = [each for each in holders if each[0].source not in empty] or holders[:1]
        widest = min((kind for _, kind in holders), default=Kind.NONE)  # text, floats, integers
        narrower = [table for table, kind in holders if kind != widest]
        if not narrower:
            return widest
        wide = next(table for table, kind in holders if kind == widest)
        if widest == Kind.FLOAT:
            if paths := [table.path for table in narrower if table.format not in _JSON]:
                warn(
                    f"{name!r} has floats in {wide.path}, so its integers in {listed(paths, 3)} "
                    "are stored as floats too."
                )
        elif typed := [table for table in narrower if table.format not in _DELIMITED]:
            # Blame the smaller group of tables, or else the one that does not come first.
            lead = 2 * len(narrower) - len(holders)
            is_text_odd = lead > 0 if lead else holders[0][1] != widest
            odd, other = (wide, typed[0]) if is_text_odd else (typed[0], wide)
            raise self._clash(name, is_list, odd, other, is_text_odd)
        else:
            warn(
                f"{name!r} is text in {wide.path}, so its numbers in "
                f"{listed((table.path for table in narrower), 3)} are stored as text too."
            )
        return widest

    def _clash(
        self, name: str, is_list: bool, odd: Survey, other: Survey, is_text: bool
    ) -> DataError:
        (first,) = self._each(partial(_first_value, name, is_list), [odd.source])
        row, value, length = first or (None, "the column", 1)
        here, there = ("text", "numbers") if is_text else ("a number", "text")
        return DataError(
            f"{value} is {here}, but {other.path} has {there}",
            Place(odd.path, row),
            feature=name,
            hint=pin_hint(name, np.array([length]), bytes="store text"),
        )


_Opener = Callable[[str | Frame], Table]


def _refuse_unrelated(tables: Sequence[Survey]) -> None:
    """Refuse a table that shares no column with any other. The last such one is blamed."""
    table_counts = Counter(name for table in tables for name in set(table.names))
    for table in reversed(tables):
        if len(tables) > 1 and all(table_counts[name] == 1 for name in table.names):
            other = next(each for each in tables if each is not table)
            raise DataError(
                f"it has none of the other tables' columns: it has {_names(table)}, and "
                f"{other.path} has {_names(other)}",
                Place(table.path),
                hint="Leave it out, or check its header. `repack` joins unlike records.",
            )


def _compare_classes(tables: Sequence[Survey]) -> None:
    for name in dict.fromkeys(name for table in tables for name in table.class_names):
        first, *others = (table for table in tables if name in table.class_names)
        if paths := [t.path for t in others if t.class_names[name] != first.class_names[name]]:
            warn(
                f"the ids in {name!r} stand for other classes in {listed(paths, 3)} than in "
                f"{first.path}, and are stored as they are."
            )


def _compare_units(tables: Sequence[Survey]) -> None:
    for name in dict.fromkeys(name for table in tables for name in table.units):
        paths = {table.units[name]: table.path for table in tables if name in table.units}
        if len(paths) > 1:
            units = listed(f"{unit} in {path}" for unit, path in paths.items())
            warn(
                f"the times in {name!r} are counted in different units, and the counts are stored "
                f"as they are: {units}. Save the tables with one unit."
            )


def _names(table: Survey) -> str:
    return listed(map(repr, table.names), 3) or "none"


def _quietly(look: Callable[[_Opener, str | Frame], R], opener: _Opener, source: str | Frame) -> R:
    with holding_warnings():
        return look(opener, source)


def _survey(opener: _Opener, source: str | Frame) -> Survey:
    # Spark writes an empty file for a partition with no rows.
    if isinstance(source, str) and not storage.size_of(source):
        format = detect_format(source) or ""
        if format in _DELIMITED + _JSON:
            return Survey(source, format, 0)
    table = opener(source)
    return Survey(
        source,
        table.format,
        1 if table.row_count is None else table.row_count,
        table.kinds,
        table.list_kinds,
        table.picture_columns,
        table.class_names,
        table.units,
    )


def _columns(table: Table, name: str, is_list: bool) -> Iterator[tuple[int, Column]]:
    """The column in each batch, with the number of the batch's first row."""
    first = 0
    for payloads in table.batches():
        columns = parse_columns(payloads, None if is_list else [name])
        yield first, (columns.feature_lists if is_list else columns.features).get(name, NO_COLUMN)
        first += len(payloads)


def _texts(name: str, opener: _Opener, source: str | Frame) -> set[bytes]:
    return {
        text for _, column in _columns(opener(source), name, False) for text in column.strings()
    }


def _first_value(
    name: str, is_list: bool, opener: _Opener, source: str | Frame
) -> tuple[int, str, int] | None:
    """A column's first value: its row, how a message shows it, and how many its cell has."""
    for first, column in _columns(opener(source), name, is_list):
        for kind in column.stored_kinds:
            if len(values := column.values(kind)):
                row = first + int(column.value_rows(kind)[0])
                return row, shown(values[:1].tolist()[0]), int(column.lengths.max())
    return None
