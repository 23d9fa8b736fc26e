"""Parquet to Examples, a batch of rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tfrtool import storage
from tfrtool.errors import DataError, Place, TfrtoolError
from tfrtool.records.sniff import identify
from tfrtool.sources.tables.arrow_columns import BATCH_BYTES, arrow_table, rows_per_batch
from tfrtool.sources.tables.partitions import partition_cells
from tfrtool.sources.tables.table import Table, TableSchema


def open_parquet(path: str, schema: TableSchema) -> Table:
    with _open(path) as file:
        count, fields = file.metadata.num_rows, file.schema_arrow
    cells = partition_cells(path, schema.partitions, fields.names)
    added = {name: pa.scalar(value) for name, value in cells.items()}
    for name, value in added.items():
        fields = fields.append(pa.field(name, value.type))

    def batches() -> Iterator[Any]:
        for batch in _batches(path):
            columns = [pa.repeat(value, batch.num_rows) for value in added.values()]
            yield pa.record_batch([*batch.columns, *columns], fields.names) if added else batch

    return arrow_table(path, "parquet", fields, count, batches, schema)


def _batches(path: str) -> Iterator[Any]:
    with _open(path) as file:
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            # Encoded values can be far smaller than they are in memory, so count them too.
            values = sum(group.column(each).num_values for each in range(group.num_columns))
            step = rows_per_batch(group.num_rows, max(group.total_byte_size, 8 * values))
            yield from file.iter_batches(step, [index], use_threads=False)


@contextmanager
def _open(path: str) -> Iterator[Any]:
    with storage.open_read(path) as stream, storage.reporting("read", path):
        head = stream.read(1024)
        try:
            yield pq.ParquetFile(
                stream, buffer_size=BATCH_BYTES, pre_buffer=False, page_checksum_verification=True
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
