"""A batch of payloads as it is stored, with no schema applied.

A *row* is one record of the batch, counted from 0. A *column* is one feature across all the rows.
A *cell* is one stored list of values: a row has one per feature, and one per step of a feature
list. A *verdict* says what a payload turned out to be: an Example, a SequenceExample or neither.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfrtool import kernel
from tfrtool.errors import Locate
from tfrtool.example.arrays import KIND_DTYPES, Array, bounds_of
from tfrtool.example.decoding import not_an_example
from tfrtool.example.packed_strings import PackedStrings
from tfrtool.kernel.types import NOT_EXAMPLES, Kind, OutputColumn, RawColumn, Verdict
from tfrtool.records.batches import PlacedRecords
from tfrtool.records.block_rows import BlockRows

_BYTES, _INT64 = Kind.BYTES, Kind.INT64  # looking up an enum's member is slow


@dataclass(slots=True, eq=False)
class Column:
    """A row that lacks the feature has no cell. Each kind's values lie end to end, cell by cell."""

    raw: RawColumn

    def __len__(self) -> int:
        return self.raw.cell_count

    @property
    def rows(self) -> Array:
        """The row of each cell."""
        return np.frombuffer(self.raw.cells, np.int32)[0::3]

    @property
    def kinds(self) -> Array:
        return np.frombuffer(self.raw.cells, np.int32)[1::3]

    @property
    def lengths(self) -> Array:
        """Each cell's number of values."""
        return np.frombuffer(self.raw.cells, np.int32)[2::3]

    @property
    def list_rows(self) -> Array:
        """The rows that have this feature list."""
        return np.frombuffer(self.raw.steps, np.int32)[0::2]

    @property
    def step_counts(self) -> Array:
        """The number of cells of each of `list_rows`."""
        return np.frombuffer(self.raw.steps, np.int32)[1::2]

    @property
    def stored_kinds(self) -> list[Kind]:
        """The kinds that occur, other than NONE."""
        return [kind for kind in Kind if kind and self.raw.kind_mask >> kind & 1]

    def is_uniform(self, kind: int, cell_count: int, length: int) -> bool:
        """Whether there are `cell_count` cells, all of this kind and length."""
        return self.raw[:4] == (cell_count, 1 << kind, length, length)

    def values(self, kind: int) -> Array:
        if kind == _BYTES:
            strings = np.empty(len(np.frombuffer(self.raw.text_bounds, np.int64)[1:]), object)
            kernel.split_into(self.raw.text, self.raw.text_bounds, strings)
            return strings
        buffer = self.raw.ints if kind == _INT64 else self.raw.floats
        return np.frombuffer(buffer, KIND_DTYPES[kind])

    def strings(self) -> list[bytes]:
        return kernel.split(self.raw.text, self.raw.text_bounds)

    def packed_strings(self) -> PackedStrings:
        bounds = np.frombuffer(self.raw.text_bounds, np.int64)
        data = np.frombuffer(self.raw.text, np.uint8)
        return PackedStrings(data, bounds if len(bounds) else bounds_of([]))

    def string_sizes(self) -> Array:
        return np.diff(np.frombuffer(self.raw.text_bounds, np.int64))

    def value_rows(self, kind: int) -> Array:
        """The row of each of `values(kind)`."""
        return np.repeat(self.rows, self.lengths * (self.kinds == kind))

    def row_bounds(self, row_count: int, kind: int) -> Array:
        """The bounds of each row's part of `values(kind)`. Not for a feature list."""
        lengths = np.zeros(row_count, np.int64)
        lengths[self.rows] = self.lengths * (self.kinds == kind)
        return bounds_of(lengths)

    def row_lengths(self, row_count: int, kind: int) -> Array:
        """Each row's number of values; -1 if it has no cell of the kind. Not for a feature list."""
        cells = slice(None) if self.raw.kind_mask == 1 << kind else self.kinds == kind
        lengths = np.full(row_count, -1, np.int64)
        lengths[self.rows[cells]] = self.lengths[cells]
        return lengths

    def to_output(self, name: bytes, kind: Kind, lengths: Array) -> OutputColumn:
        """The values of one kind, ready to encode. An unset kind gives empty int64."""
        raw = self.raw
        if kind == _BYTES:
            return OutputColumn(name, kind, lengths, raw.text, raw.text_bounds or bytes(8))
        values = {Kind.FLOAT: raw.floats, Kind.INT64: raw.ints}.get(kind, b"")
        return OutputColumn(name, kind or Kind.INT64, lengths, values)


NO_COLUMN = Column(RawColumn(0, 0, 0, 0, *(bytearray() for _ in range(6))))


def strings_column(values: Sequence[bytes], rows: Array) -> Column:
    """A column with a cell for each of these bytes values, in the given rows."""
    cells = np.empty((len(values), 3), np.int32)
    cells[:, 0], cells[:, 1:] = rows, (_BYTES, 1)
    text, bounds = bytearray().join(values), bounds_of(list(map(len, values)))
    raw = RawColumn(len(values), 1 << _BYTES, 1, 1, cells.tobytes(), b"", b"", b"", text, bounds)
    return Column(raw)


class Columns(NamedTuple):
    verdicts: bytes  # one Verdict per row
    features: dict[str, Column]
    feature_lists: dict[str, Column]

    @property
    def row_count(self) -> int:
        return len(self.verdicts)

    def first_row_with(self, *verdicts: Verdict) -> int | None:
        rows = [row for verdict in verdicts if (row := self.verdicts.find(verdict)) >= 0]
        return min(rows, default=None)

    def require_examples(self, locate: Locate) -> None:
        """Raise for the first row that is neither an Example nor a SequenceExample."""
        if (row := self.first_row_with(*NOT_EXAMPLES)) is not None:
            raise not_an_example(locate(row))


def parse_columns(
    payloads: Sequence[bytes],
    names: Iterable[str] | None = None,
    list_names: Iterable[str] | None = None,
) -> Columns:
    """Parse the named features and feature lists, or all. A name that no record has is left out."""
    wanted = _utf8_names(names), _utf8_names(list_names)
    if isinstance(payloads, BlockRows):
        verdicts, features, lists = kernel.parse_frames(payloads.sources, payloads.rows, *wanted)
    else:
        verdicts, features, lists = kernel.parse(payloads, *wanted)
    return Columns(
        verdicts,
        {name: Column(RawColumn._make(raw)) for name, raw in features.items()},
        {name: Column(RawColumn._make(raw)) for name, raw in lists.items()},
    )


def _utf8_names(names: Iterable[str] | None) -> list[bytes] | None:
    return None if names is None else [name.encode(errors="replace") for name in names]


def example_columns(batch: PlacedRecords, names: Iterable[str] | None = None) -> Columns:
    """The named features and feature lists, or all. Every record must be an Example."""
    columns = parse_columns(batch.payloads(), names, names)
    columns.require_examples(batch.place)
    return columns
