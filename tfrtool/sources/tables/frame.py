"""A table in memory to Examples: a pandas or Polars frame, or any other Arrow stream."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from tfrtool.errors import DataError, Place, TfrtoolError
from tfrtool.sources.tables.arrow_columns import arrow_table, rows_per_batch
from tfrtool.sources.tables.table import Frame, Notices, Table, TableSchema, distinct_names


def open_frame(frame: Frame, schema: TableSchema) -> Table:
    """Ask for the stream just once, since some sources can give it only once."""
    source, name = frame.source, str(frame)
    pandas = sys.modules.get("pandas")
    with _reporting(name):
        if pandas and isinstance(source, pandas.DataFrame):
            source = _from_pandas(source, Notices(name))
        count = source.num_rows if isinstance(source, pa.Table | pa.RecordBatch) else None
        # A reader is used as it is, because the C interface turns its exceptions into text.
        is_reader = isinstance(source, pa.RecordBatchReader)
        reader = source if is_reader else pa.RecordBatchReader.from_stream(source)
    return arrow_table(name, "frame", reader.schema, count, lambda: _batches(reader, name), schema)


def rereadable(frame: Frame) -> Frame:
    """Return a frame that can be opened again and again. A stream is read into memory for that."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame.source, pandas.DataFrame):
        return frame
    with _reporting(str(frame)):
        return Frame(pa.table(frame.source))


def _from_pandas(frame: Any, notices: Notices) -> Any:
    """An index becomes a column, unless it is only unnamed row numbers."""
    index = frame.index
    if index.names != [None] or index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    names = distinct_names(map(_heading, frame.columns), notices)
    return pa.Table.from_pandas(frame.set_axis(names, axis=1), preserve_index=False)


def _heading(label: Any) -> str:
    """The levels of a MultiIndex are joined as a struct's fields are."""
    levels = label if isinstance(label, tuple) else (label,)
    return "/".join(filter(None, map(str, levels)))


def _batches(reader: Any, name: str) -> Iterator[Any]:
    """Cut the batches, since a frame may come as a single one."""
    with _reporting(name):
        for batch in reader:
            step = rows_per_batch(batch.num_rows, batch.nbytes)
            for start in range(0, batch.num_rows, step):
                part = batch.slice(start, step)
                # A copy starts at offset 0. Some of Arrow's casts cost as much as a slice's offset.
                copies = [pa.concat_arrays([column]) for column in part.columns]
                yield pa.RecordBatch.from_arrays(copies, schema=part.schema) if copies else part


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    try:
        yield
    except TfrtoolError:
        raise
    except (pa.ArrowException, OSError, OverflowError, TypeError, UnicodeError) as error:
        parts = error.args if isinstance(error, pa.ArrowException) else [error]
        reason = "; ".join(str(part).partition("\n")[0].rstrip(". ") for part in parts)
        if "non-struct type" in reason:
            hint = "Make a table of it, as a Series' to_frame() does."
            raise DataError("it is one column, not a table", Place(name), hint=hint) from error
        raise DataError(f"cannot be read as an Arrow table: {reason}", Place(name)) from error
