"""Columns that have types of their own, as in Parquet and NumPy files, to Examples."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from tfrtool.errors import Locate, Place
from tfrtool.example.arrays import Array, part_holding
from tfrtool.example.encoding import encode_columns
from tfrtool.kernel.types import Kind
from tfrtool.sources.tables.column_store import Cells, ColumnStore
from tfrtool.sources.tables.json_encoder import FeatureLists
from tfrtool.sources.tables.table import Notices, TableSchema, locating


class TypedEncoder:
    def __init__(
        self, path: str, schema: TableSchema, names: Collection[str], notices: Notices
    ) -> None:
        self.path = path
        self.store = ColumnStore(
            schema.features, notices, is_text=False, shared=schema.shared_kinds
        )
        self._lists = FeatureLists(schema, notices)
        self.list_names = self._lists.headings(names)
        self.list_kinds = self._lists.pinned_kinds

    def kinds(self, columns: Iterable[tuple[str, Cells]]) -> dict[str, Kind]:
        """Each column's kind. Any block of the table will do, even an empty one."""
        kinds = {name: self._kind(name, cells) for name, cells in columns}
        self.store.check_names(kinds)
        self.store.notices.flush()
        return kinds

    def locator(self, rows: range) -> Locate:
        return lambda row: Place(self.path, rows.start + row)

    def encode(
        self, rows: range, columns: Iterable[tuple[str, Cells]], steps: dict[str, list[Any]]
    ) -> list[bytes]:
        locate, stored = self.locator(rows), {}
        for name, cells in columns:
            with locating(name, locate):
                stored[name] = self.store.column(name, cells, self._kind(name, cells), locate)
            self.store.note_missing(name, cells.lengths, locate)
        filled = [*stored.values(), *self.store.defaults(stored, len(rows))]
        payloads = self._lists.attach(encode_columns(filled, len(rows)), steps, locate)
        self.store.notices.flush()
        return payloads

    def _kind(self, name: str, cells: Cells) -> Kind:
        if isinstance(cells.values, list):
            return self.store.kind(name, Kind.BYTES)
        return self.store.kind(name, Kind.FLOAT if cells.values.dtype.kind == "f" else Kind.INT64)


def uneven_row(bounds: Array, inner_lengths: Array) -> int | None:
    """The first row whose inner lists differ in length. `bounds` groups the lists by row."""
    changes = np.flatnonzero(np.diff(inner_lengths)) + 1
    inside = changes[~np.isin(changes, bounds)]
    return part_holding(bounds, inside[0]) if len(inside) else None
