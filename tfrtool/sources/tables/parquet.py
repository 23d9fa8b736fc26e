"""Parquet, a batch of rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tfrtool import storage
from tfrtool.errors import DataError, Place, TfrtoolError
from tfrtool.records.sniff import identify
from tfrtool.schema.schema import Schema
from tfrtool.sources.tables.arrow_columns import flat_columns
from tfrtool.sources.tables.column_store import Cells
from tfrtool.sources.tables.table import Notices, Table, distinct_names
from tfrtool.sources.tables.typed_encoder import TypedEncoder

_BATCH_BYTES = 1 << 20
_MAX_BATCH_ROWS = 4096


def open_parquet(path: str, schema: Schema) -> Table:
    notices = Notices(path)
    with _open(path) as file:
        count, fields = file.metadata.num_rows, file.schema_arrow
    names = distinct_names(fields.names, notices)
    encoder = TypedEncoder(path, schema, names, notices)

    def columns(arrays: list[Any], rows: range) -> Iterator[tuple[str, Cells]]:
        seen, lengths = set(), np.ones(len(rows), np.int64)
        locate = encoder.locator(rows)
        for outer, array in zip(names, arrays, strict=True):
            if outer in encoder.list_names:
                continue
            for name, cells in flat_columns(outer, array, lengths, encoder.store, locate):
                if name in seen:
                    reason = "two columns would have this name"
                    raise DataError(reason, Place(path), feature=name, hint="Rename one.")
                seen.add(name)
                yield name, cells

    def batches() -> Iterator[list[bytes]]:
        rows = range(0)
        for batch in _batches(path):
            rows = range(rows.stop, rows.stop + batch.num_rows)
            steps = {
                name: batch.column(names.index(heading)).to_pylist()
                for heading, name in encoder.list_names.items()
            }
            yield encoder.encode(rows, columns(batch.columns, rows), steps)

    kinds = encoder.kinds(columns([pa.nulls(0, field.type) for field in fields], range(0)))
    return Table(path, "parquet", kinds, count, batches, encoder.list_kinds)


def _batches(path: str) -> Iterator[Any]:
    with _open(path) as file:
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            # Encoded values can be far smaller than they are in memory, so count them too.
            values = sum(group.column(each).num_values for each in range(group.num_columns))
            size = max(group.total_byte_size, 8 * values, 1)
            step = min(_MAX_BATCH_ROWS, _BATCH_BYTES * group.num_rows // size or 1)
            yield from file.iter_batches(step, [index], use_threads=False)


@contextmanager
def _open(path: str) -> Iterator[Any]:
    with storage.open_read(path) as stream, storage.reporting("read", path):
        head = stream.read(1024)
        try:
            yield pq.ParquetFile(
                stream, buffer_size=_BATCH_BYTES, pre_buffer=False, page_checksum_verification=True
            )
        except TfrtoolError:
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            if getattr(error, "errno", None):
                raise
            if not head.startswith(b"PAR1") and (found := identify(head)):
                raise DataError(f"this is {found.name}, not Parquet", Place(path)) from None
            reason = f"damaged Parquet file: {str(error).partition(chr(10))[0][:120].rstrip('. ')}"
            raise DataError(reason, Place(path), hint="Save or copy it again.") from error
