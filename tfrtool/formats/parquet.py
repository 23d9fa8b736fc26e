"""Parquet, a row group at a time."""

import io
from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from tfrtool.formats.arrow_batches import parsed_batches, stored_batches
from tfrtool.formats.frames import ParsedFrame, StoredFrame
from tfrtool.formats.survey import ColumnSurvey
from tfrtool.formats.writer import WriteJob

_ROW_GROUP_BYTES = 4 << 20  # writing a group takes several times its size


def write_parsed(job: WriteJob, frames: Iterable[ParsedFrame]) -> None:
    _write(job, parsed_batches(frames, set(job.binary)))


def write_stored(job: WriteJob, frames: Iterable[StoredFrame], survey: ColumnSurvey) -> None:
    _write(job, stored_batches(frames, survey, empty_is_null=False))


class _Sink(io.RawIOBase):
    """A stream that can be cut off, so that no footer makes a failed file look complete."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream: IO[bytes] | None = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return self.stream.write(data) if self.stream else len(data)


class _Rows:
    """One or more batches, taken a shard at a time. The first gives the column types."""

    def __init__(self, batches: Iterator[Any]) -> None:
        self._batches, self._next, self._taken = batches, next(batches), 0
        self.schema = self._next.schema

    def until(self, stop: int | None) -> Iterator[Any]:
        """Yield the rows before row `stop`, or all that are left."""
        while (batch := self._next) is not None:
            if stop is not None and (room := stop - self._taken) < batch.num_rows:
                self._next, self._taken = batch.slice(room), stop
                yield batch.slice(0, room)
                return
            yield batch
            self._next, self._taken = next(self._batches, None), self._taken + batch.num_rows


def _write(job: WriteJob, batches: Iterator[Any]) -> None:
    rows = _Rows(batches)
    stops = [*(shard.first_row for shard in job.later_shards), None]
    _write_file(job.stream, rows, stops[0])
    for shard, stop in zip(job.later_shards, stops[1:], strict=True):
        with shard.open() as stream:
            _write_file(stream, rows, stop)


def _write_file(stream: IO[bytes], rows: _Rows, stop: int | None) -> None:
    sink = _Sink(stream)
    with pq.ParquetWriter(sink, rows.schema) as writer:
        try:
            for group in _row_groups(rows.until(stop)):
                writer.write_table(group)
        except BaseException:
            sink.stream = None
            raise


def _row_groups(batches: Iterable[Any]) -> Iterator[Any]:
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _ROW_GROUP_BYTES and batch.num_rows:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if any(batch.num_rows and batch.num_columns for batch in waiting):
        yield pa.Table.from_batches(waiting)
