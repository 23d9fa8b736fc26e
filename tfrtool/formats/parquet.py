"""Parquet, a row group at a time. Only this module needs pyarrow."""

import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tfrtool.errors import DataError, ParseError
from tfrtool.example.arrays import BYTES, Array, bounds_of
from tfrtool.example.columns import Columns, parse_columns
from tfrtool.example.ragged import Ragged
from tfrtool.formats.frames import ColumnSurvey, ParsedFrame, StoredFrame, SurveyedColumn
from tfrtool.formats.writer import WriteJob
from tfrtool.kernel.types import Kind
from tfrtool.sources.tables.parquet import FEATURE_LISTS_KEY

_ROW_GROUP_BYTES = 4 << 20  # writing a group takes several times its size


def write_parsed(job: WriteJob, frames: Iterable[ParsedFrame]) -> None:
    _write_tables(job.stream, _parsed_tables(frames, set(job.binary)))


def write_stored(job: WriteJob, frames: Iterable[StoredFrame], survey: ColumnSurvey) -> None:
    _write_tables(job.stream, _stored_tables(frames, survey))


def _parsed_tables(frames: Iterable[ParsedFrame], binary: set[str]) -> Iterator[Any]:
    for frame in frames:
        is_text = {name: name.removeprefix("feature_lists/") not in binary for name in frame.flat()}
        try:
            arrays = {name: _arrow(values, is_text[name]) for name, values in frame.flat().items()}
            yield _table(arrays, frame.feature_lists)
        except pa.ArrowException:
            raise _types_differ() from None


def _stored_tables(frames: Iterable[StoredFrame], survey: ColumnSurvey) -> Iterator[Any]:
    surveyed = survey.columns()
    for name, _, census in surveyed.values():
        if len(census.stored_kinds) > 1:
            kinds = " and ".join(kind.label for kind in census.stored_kinds)
            hint = "Use --format jsonl or csv. `tfrtool validate` shows where it changes."
            raise ParseError(f"no column fits: it is stored as {kinds}", feature=name, hint=hint)
    for columns in chain([parse_columns([])], (frame.columns for frame in frames)):
        arrays = {
            heading: _stored_arrow(each, columns, is_text=each.name not in survey.binary)
            for heading, each in surveyed.items()
        }
        yield _table(arrays, survey.census.feature_lists)


def _table(arrays: dict[str, Any], list_names: Iterable[str]) -> Any:
    """The metadata names the feature lists, so that `create` makes SequenceExamples again."""
    names = list(list_names)
    return pa.table(arrays, metadata={FEATURE_LISTS_KEY: json.dumps(names)} if names else None)


def _stored_arrow(surveyed: SurveyedColumn, columns: Columns, is_text: bool) -> Any:
    """A missing feature is null, and so is one whose kind is unset."""
    column, census, row_count = surveyed.within(columns), surveyed.census, columns.row_count
    cells, rows = _arrow(column.values(census.kind or Kind.BYTES), is_text), column.rows
    if not surveyed.is_scalar:
        cells = _lists(cells, bounds_of(column.lengths), pa.array(column.kinds == Kind.NONE))
    if census.steps.high is not None:
        cells, rows = _lists(cells, bounds_of(column.step_counts)), column.list_rows
    if len(rows) == row_count:
        return cells
    positions = np.full(row_count, -1)
    positions[rows] = np.arange(len(rows))
    return cells.take(pa.array(positions, mask=positions < 0))


def _lists(values: Any, bounds: Array, nulls: Any = None) -> Any:
    return pa.ListArray.from_arrays(pa.array(bounds, pa.int32()), values, mask=nulls)


def _arrow(values: Array | Ragged, is_text: bool) -> Any:
    if isinstance(values, Ragged):
        return _lists(_arrow(values.values, is_text), values.row_splits)
    if values.dtype.kind == "c":
        values = np.stack([values.real, values.imag], axis=-1)
    if values.ndim > 1:
        rows = values.reshape(len(values) * values.shape[1], *values.shape[2:])
        return _lists(_arrow(rows, is_text), np.arange(len(values) + 1) * values.shape[1])
    if values.dtype != BYTES:
        return pa.array(np.asarray(values))
    if len(values) and isinstance(values[0], np.ndarray):
        return pa.concat_arrays([_arrow(row[None], is_text) for row in values])
    return pa.array(values.tolist(), pa.string() if is_text else pa.binary())


class _Sink(io.RawIOBase):
    """A stream that can be cut off, so that no footer makes a failed file look complete."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream: IO[bytes] | None = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return self.stream.write(data) if self.stream else len(data)


def _write_tables(stream: IO[bytes], tables: Iterator[Any]) -> None:
    """Write one or more tables. The first gives the column types."""
    first, sink = next(tables), _Sink(stream)
    with pq.ParquetWriter(sink, first.schema) as writer:
        try:
            for group in _row_groups(chain([first], tables), first.schema):
                writer.write_table(group)
        except BaseException:
            sink.stream = None
            raise


def _row_groups(tables: Iterable[Any], schema: Any) -> Iterator[Any]:
    waiting, size = [], 0
    for table in tables:
        if table.schema != schema:
            raise _types_differ()
        waiting.append(table)
        size += table.get_total_buffer_size()
        if size >= _ROW_GROUP_BYTES:
            yield pa.concat_tables(waiting)
            waiting, size = [], 0
    if any(waiting):
        yield pa.concat_tables(waiting)


def _types_differ() -> DataError:
    return DataError(
        "a feature's tensors differ in dtype or rank, so no column can hold them",
        hint="Give its dtype and shape in the schema, or use --format jsonl.",
    )
