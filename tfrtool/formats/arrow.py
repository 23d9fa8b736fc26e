"""Arrow's IPC stream, a record batch at a time."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import IO, Any

import pyarrow as pa

from tfrtool.formats.arrow_batches import parsed_batches, stored_batches
from tfrtool.formats.frames import ParsedFrame, StoredFrame
from tfrtool.formats.survey import ColumnSurvey
from tfrtool.formats.writer import WriteJob

# Each message starts with four 0xff bytes and its length. A length of 0 ends the stream.
_END = b"\xff\xff\xff\xff\0\0\0\0"
_UNFINISHED_MESSAGE = b"\xff\xff\xff\xff\x08\0\0\0"


def write_parsed(job: WriteJob, frames: Iterable[ParsedFrame]) -> None:
    _write(job.stream, as_reader(parsed_batches(frames, set(job.binary), job.schema)))


def write_stored(job: WriteJob, frames: Iterable[StoredFrame], survey: ColumnSurvey) -> None:
    _write(job.stream, as_reader(stored_batches(frames, survey, empty_is_null=True)))


def as_reader(batches: Iterator[Any]) -> Any:
    """Make a RecordBatchReader of one or more batches. The first is made now, for its types."""
    first = next(batches)
    with_rows = (batch for batch in chain([first], batches) if batch.num_rows)
    return pa.RecordBatchReader.from_batches(first.schema, with_rows)


def _write(stream: IO[bytes], reader: Any) -> None:
    stream.write(reader.schema.serialize())
    try:
        for batch in reader:
            stream.write(batch.serialize())
            stream.flush()  # so that a slow stream's records show as they come
    except BaseException:
        # Readers take a stream that stops between two messages as complete. This makes them fail.
        with suppress(OSError):
            stream.write(_UNFINISHED_MESSAGE)
            stream.flush()
        raise
    stream.write(_END)
