"""What the records hold, for formats that fix their columns before the first row."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tfrtool.errors import Locate, ParseError
from tfrtool.example.arrays import BYTES, part_holding
from tfrtool.example.columns import NO_COLUMN, Column, Columns, example_columns
from tfrtool.example.packed_strings import PackedStrings
from tfrtool.example.ragged import Ragged
from tfrtool.kernel.types import Kind
from tfrtool.parallel import run_in_order
from tfrtool.records.batches import RecordBatch, peek
from tfrtool.schema.schema import Schema, named_fields
from tfrtool.stats.census import Census, FeatureCensus
from tfrtool.stats.inference import SAMPLE_RECORDS

T = TypeVar("T")

_THREADS = 2  # more would only wait for the counting, and each holds two blocks
_NOT_TEXT = "its bytes are not UTF-8, but the first records made it a column of text"
_PIPE_HINT = (
    "A pipe's columns are chosen from its start. Save it as a file first, or give a schema."
)
_SCHEMA_HINT = "Read a file without a schema, which checks all of it, or use '{}:raw-uint8[]'."


def by_heading(features: dict[str, T], lists: dict[str, T]) -> dict[str, T]:
    """Join both by their columns' headings. A list that shares a feature's name gets a prefix."""
    joined = dict(features)
    for name, value in lists.items():
        while name in joined:
            name = f"feature_lists/{name}"
        joined[name] = value
    return joined


class SurveyedColumn(NamedTuple):
    name: str  # as stored, which may differ from its heading
    is_feature_list: bool
    census: FeatureCensus

    def within(self, columns: Columns) -> Column:
        stored = columns.feature_lists if self.is_feature_list else columns.features
        return stored.get(self.name, NO_COLUMN)

    @property
    def kind(self) -> Kind:
        return self.census.kind or Kind.BYTES

    # The next three differ on purpose, and serve Parquet, CSV and Arrow. CSV writes a value of
    # unset kind as an empty cell, and Arrow writes any empty value as a null. Parquet has always
    # made such a feature a column of lists, and a new type would break the code that reads it.
    @property
    def is_scalar(self) -> bool:
        census = self.census
        return census.steps.high is None and census.lengths.low == census.lengths.high == 1

    @property
    def is_scalar_or_unset(self) -> bool:
        census = self.census
        only_unset_are_empty = census.empty_cells == census.kinds[Kind.NONE]
        return census.steps.high is None and census.lengths.high == 1 and only_unset_are_empty

    @property
    def is_scalar_or_empty(self) -> bool:
        """For a feature list, this is said of its steps."""
        return (self.census.lengths.high or 0) <= 1


@dataclass
class ColumnSurvey:
    census: Census = field(default_factory=Census)
    binary: set[str] = field(default_factory=set)  # features with bytes that are not UTF-8
    is_sample: bool = False  # it saw only the first records, so later ones must be checked

    def columns(self) -> dict[str, SurveyedColumn]:
        """Return the columns by their headings."""
        features, lists = (
            {name: SurveyedColumn(name, is_list, census) for name, census in sorted(part.items())}
            for is_list, part in ((False, self.census.features), (True, self.census.feature_lists))
        )
        return by_heading(features, lists)

    def add(self, batch: RecordBatch, schema: Schema | None) -> None:
        """Count the features that the schema names, or all."""
        names = None if schema is None else [*schema.features, *schema.feature_lists]
        self._count(example_columns(batch, names))
        if schema is None:
            self.census.check_width()

    def add_all(self, batches: Iterable[RecordBatch]) -> None:
        """Count every feature of all the batches, which threads parse."""
        with closing(run_in_order(example_columns, batches, jobs=_THREADS)) as parsed:
            for columns in parsed:
                self._count(columns)
                self.census.check_width()

    def _count(self, columns: Columns) -> None:
        self.census.add(columns)
        for name, column in (*columns.features.items(), *columns.feature_lists.items()):
            if name not in self.binary and _first_binary_row(column) is not None:
                self.binary.add(name)

    def add_start(
        self, batches: Iterable[RecordBatch], schema: Schema | None
    ) -> Iterator[RecordBatch]:
        """Count only the first records, and return all the batches."""
        self.is_sample = True
        head, _, stream = peek(batches, SAMPLE_RECORDS)
        left = SAMPLE_RECORDS
        for batch in head:
            self.add(batch.take(np.arange(min(left, len(batch)))), schema)
            left -= len(batch)
        for name, each, _ in named_fields(schema) if schema else ():
            # A decoded string is checked nowhere, so it cannot be promised to be text.
            default = each.default_values
            if each.decode or (default is not None and _first_binary(default) is not None):
                self.binary.add(name)
        return stream

    def check_stored(self, columns: Columns, locate: Locate) -> None:
        """Refuse the first record that does not fit the columns that a sample gave."""
        if misfit := min(self._misfits(columns), default=None):
            row, name, reason = misfit
            raise ParseError(reason, locate(row), feature=name, hint=_PIPE_HINT)

    def check_parsed(self, values: Iterable[tuple[str, Any]], locate: Locate) -> None:
        """The same for values that a schema has checked already, in all but being text."""
        rows = ((_first_binary(each), name) for name, each in values if name not in self.binary)
        if misfit := min(((row, name) for row, name in rows if row is not None), default=None):
            row, name = misfit
            raise ParseError(_NOT_TEXT, locate(row), feature=name, hint=_SCHEMA_HINT.format(name))

    def _misfits(self, columns: Columns) -> Iterator[tuple[int, str, str]]:
        """Yield a row, a name and a reason for each way in which a column does not fit."""
        for is_list, stored, known in (
            (False, columns.features, self.census.features),
            (True, columns.feature_lists, self.census.feature_lists),
        ):
            for name, column in stored.items():
                if name not in known:
                    rows = column.list_rows if is_list else column.rows
                    yield int(rows[0]), name, "the first records lack it, so it has no column"
                    continue
                surveyed = SurveyedColumn(name, is_list, known[name])
                for kind in set(column.stored_kinds) - {surveyed.kind}:
                    row = int(column.rows[(column.kinds == kind).argmax()])
                    yield row, name, f"it is {kind.label}, but its column is {surveyed.kind.label}"
                if surveyed.is_scalar_or_empty and column.raw.max_length > 1:
                    row = int(column.rows[(column.lengths > 1).argmax()])
                    yield row, name, "it has several values, but the first records had at most one"
                if name not in self.binary and (binary := _first_binary_row(column)) is not None:
                    yield binary, name, _NOT_TEXT


def _first_binary_row(column: Column) -> int | None:
    index = column.packed_strings().first_binary() if len(column.raw.text) else None
    return None if index is None else int(column.value_rows(Kind.BYTES)[index])


def _first_binary(values: Any) -> int | None:
    """The first row of a parsed feature that has bytes which are not UTF-8."""
    if isinstance(values, PackedStrings):
        return values.first_binary()
    if isinstance(values, Ragged):
        index = _first_binary(values.values)
        return None if index is None else part_holding(values.row_splits, index)
    if values.dtype != BYTES:
        return None
    index = PackedStrings.of(values.ravel().tolist()).first_binary()
    return None if index is None else int(index * len(values) // values.size)
