"""Parquet, a row group at a time."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from tfrtool.formats.arrow_batches import parsed_batches, stored_batches
from tfrtool.formats.frames import ParsedFrame, StoredFrame
from tfrtool.formats.survey import ColumnSurvey
from tfrtool.formats.writer import WriteJob

_ROW_GROUP_BYTES = 4 << 20  # writing a group takes several times its size


def write_parsed(job: WriteJob, frames: Iterable[ParsedFrame]) -> None:
    _write(job.stream, parsed_batches(frames, set(job.binary)))


def write_stored(job: WriteJob, frames: Iterable[StoredFrame], survey: ColumnSurvey) -> None:
    _write(job.stream, stored_batches(frames, survey, empty_is_null=False))


class _Sink(io.RawIOBase):
    """A stream that can be cut off, so that no footer makes a failed file look complete."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream: IO[bytes] | None = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return self.stream.write(data) if self.stream else len(data)


def _write(stream: IO[bytes], batches: Iterator[Any]) -> None:
    """Write one or more batches. The first gives the column types."""
    first, sink = next(batches), _Sink(stream)
    with pq.ParquetWriter(sink, first.schema) as writer:
        try:
            for group in _row_groups(chain([first], batches)):
                writer.write_table(group)
        except BaseException:
            sink.stream = None
            raise


def _row_groups(batches: Iterable[Any]) -> Iterator[Any]:
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if any(batch.num_rows and batch.num_columns for batch in waiting):
        yield pa.Table.from_batches(waiting)
