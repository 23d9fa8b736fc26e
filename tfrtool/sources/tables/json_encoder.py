"""Rows that are objects, as JSON gives them, to Examples and SequenceExamples."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

from tfrtool import kernel
from tfrtool.errors import DataError, Locate, Place
from tfrtool.example.encoding import encode_columns, encode_features
from tfrtool.kernel.types import Feature, Kind
from tfrtool.sources.tables.column_store import ColumnStore
from tfrtool.sources.tables.json_cells import GAP
from tfrtool.sources.tables.json_columns import JsonColumns
from tfrtool.sources.tables.json_grid import json_columns
from tfrtool.sources.tables.json_rows import read_rows
from tfrtool.sources.tables.protojson import from_proto_json, is_proto_json
from tfrtool.sources.tables.table import (
    BLOCK_SIZE,
    BadCell,
    Notices,
    Table,
    TableSchema,
    TableText,
    TwoPasses,
)
from tfrtool.textio.json_scanner import JsonScanner

_SEQUENCE_KEYS = ({"feature_lists"}, {"context", "feature_lists"})
_MAX_ROWS = 1024  # per block; if no two rows share a key, the work is the square of this


@dataclass
class RowBlock:
    rows: list[dict[str, Any]] = field(default_factory=list)
    lists: dict[int, dict[str, list[Any]]] = field(default_factory=dict)  # by row
    places: list[Place] = field(default_factory=list)
    size: int = 0

    def add(self, row: dict[str, Any], place: Place, size: int) -> None:
        lists = None
        if is_proto_json(row):
            try:
                row, lists = from_proto_json(row)
            except BadCell as error:
                raise DataError(error.reason, place) from None
        elif row.keys() in _SEQUENCE_KEYS and all(type(part) is dict for part in row.values()):
            row, lists = row.get("context", {}), row["feature_lists"]
        if lists is not None:
            self.lists[len(self.rows)] = lists
        self.rows.append(row)
        self.places.append(place)
        self.size += size

    def __len__(self) -> int:
        return len(self.rows)

    def locate(self, row: int) -> Place:
        return self.places[row]

    def columns(self) -> Mapping[str, Sequence[Any]]:
        names = dict.fromkeys(chain.from_iterable(self.rows))
        return {name: [row.get(name, GAP) for row in self.rows] for name in names}

    def step_columns(self) -> Iterator[tuple[str, list[Any], list[int], Locate]]:
        """Each feature list's name, its steps end to end, their rows, and their places."""
        found: dict[str, tuple[list[Any], list[int]]] = {}
        for row, lists in self.lists.items():
            for name, steps in lists.items():
                if type(steps) is not list:
                    reason = "a feature list must be a list of steps"
                    raise DataError(reason, self.places[row], feature=name)
                cells, rows = found.setdefault(name, ([], []))
                cells += steps
                rows += [row] * len(steps)
        for name, (cells, rows) in found.items():
            yield name, cells, rows, [self.places[row] for row in rows].__getitem__


class _GridBlock(RowBlock):
    """Lines that were read as columns. They have no feature lists."""

    def __init__(
        self, columns: Mapping[str, Sequence[Any]], path: str, lines: range, size: int
    ) -> None:
        super().__init__(size=size)
        self._columns, self._path, self._lines = columns, path, lines

    def __len__(self) -> int:
        return len(self._lines)

    def locate(self, row: int) -> Place:
        return Place(self._path, line=self._lines[row])

    def columns(self) -> Mapping[str, Sequence[Any]]:
        return self._columns


def _blocks(text: TableText, is_document: bool, notices: Notices) -> Iterator[RowBlock]:
    scanner, block = JsonScanner(text.path, text.pieces()), RowBlock()
    for row in read_rows(text, scanner, is_document, notices):
        block.add(*row)
        if block.size >= BLOCK_SIZE or len(block) >= _MAX_ROWS:
            yield block
            if len(block) > 1:  # after its first row, `read_rows` is holding the second
                yield from _grid_blocks(text.path, scanner)
            block = RowBlock()
    if block:
        yield block


def _grid_blocks(path: str, scanner: JsonScanner) -> Iterator[RowBlock]:
    """The blocks that `_blocks` would make next, for as long as they can be read as columns."""
    while columns := json_columns(lines := scanner.peek_lines(BLOCK_SIZE, _MAX_ROWS)):
        count = len(next(iter(columns.values())))
        first = scanner.skip_lines(len(lines), count)
        yield _GridBlock(columns, path, range(first, first + count), len(lines) - count)


def open_json(text: TableText, schema: TableSchema, format: str) -> Table:
    """Infer the kinds in one pass over the rows, and return a table that encodes them."""
    notices, is_document = Notices(text.path), format == "json"
    passes = TwoPasses(lambda: _blocks(text, is_document, notices), text.is_stream)
    store = ColumnStore(schema.features, notices, is_text=True, shared=schema.shared_kinds)
    features, lists = JsonColumns(store, may_be_parse_output=True), FeatureLists(schema, notices)
    count = 0
    for block in passes.first():
        count += len(block)
        features.survey(block.columns(), block.locate)
        lists.survey(block)
    for part in (features, lists.steps) if count else ():
        part.store.check_names(part.kinds, is_complete=not text.is_stream)
    notices.flush()
    batches = partial(passes.second, partial(_encode, features, lists))
    row_count = None if text.is_stream else count
    return Table(text.path, format, features.kinds, row_count, batches, lists.steps.kinds)


def _encode(columns: JsonColumns, lists: "FeatureLists", block: RowBlock) -> list[bytes]:
    count = len(block)
    stored = columns.convert(block.columns(), block.locate)
    defaults = columns.store.defaults(stored, count)
    payloads = encode_columns([each.column for each in stored.values()] + defaults, count)
    # The kernel writes one kind per column, and no feature lists. The rest is added by row.
    others: dict[int, dict[str, Feature]] = {row: {} for row in block.lists}
    for name, each in stored.items():
        for row, feature in each.others.items():
            others.setdefault(row, {})[name] = feature
    steps = lists.convert(block)
    for row, features in others.items():
        features |= kernel.decode(payloads[row])[1]
        payloads[row] = encode_features(features, steps.get(row))
    columns.store.notices.flush()
    return payloads


def list_heading(name: str, headings: Collection[str]) -> str:
    """The heading of the column that would hold the feature list `name`."""
    return f"feature_lists/{name}" if f"feature_lists/{name}" in headings else name


class FeatureLists:
    """The feature lists of a table of any format, whose steps are converted as JSON values."""

    def __init__(self, schema: TableSchema, notices: Notices) -> None:
        store = ColumnStore(
            schema.feature_lists, notices, is_text=True, shared=schema.shared_list_kinds
        )
        self.steps = JsonColumns(store, may_be_parse_output=True)
        self.pinned_kinds = {name: pin.kind for name, pin in store.pins.items()}

    def survey(self, block: RowBlock) -> None:
        for name, cells, _, locate in block.step_columns():
            self.steps.survey({name: cells}, locate)

    def convert(self, block: RowBlock) -> dict[int, dict[str, list[Feature]]]:
        found: dict[int, dict[str, list[Feature]]] = {
            row: {name: [] for name, steps in lists.items() if steps == []}
            for row, lists in block.lists.items()
        }
        for outer, cells, rows, locate in block.step_columns():
            for name, stored in self.steps.convert({outer: cells}, locate).items():
                for row, step in zip(rows, stored.features(), strict=True):
                    found[row].setdefault(name, []).append(step or (Kind.NONE, []))
        return found

    def headings(self, names: Collection[str]) -> dict[str, str]:
        """Map the heading of each column that the schema makes a feature list to its name."""
        found = {list_heading(name, names): name for name in self.steps.store.pins}
        self.steps.store.check_names(found.get(name, name) for name in names)
        return {heading: name for heading, name in found.items() if heading in names}

    def attach(
        self, payloads: list[bytes], columns: dict[str, list[Any]], locate: Locate
    ) -> list[bytes]:
        """Make the Examples SequenceExamples. Each cell of `columns` is a list of steps or None."""
        if not self.steps.store.pins:
            return payloads
        rows = range(len(payloads))
        given = {
            row: {name: cells[row] for name, cells in columns.items() if cells[row] is not None}
            for row in rows
        }
        lists = self.convert(RowBlock(lists=given, places=list(map(locate, rows))))
        return [encode_features(kernel.decode(payloads[row])[1], lists[row]) for row in rows]
