"""Records from a table, arrays or standard input."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tfrtool import storage
from tfrtool.building.destination import Destination
from tfrtool.building.result import Created, CreatedFile
from tfrtool.errors import DataError, Place, UsageError, check_choice, warn
from tfrtool.example.arrays import Array
from tfrtool.example.columns import NO_COLUMN, parse_columns
from tfrtool.images.formats import image_format
from tfrtool.kernel.types import FRAME_OVERHEAD, Kind
from tfrtool.packing.packer import DEFAULT_MEMORY, Packer
from tfrtool.packing.routing import Router
from tfrtool.packing.sinks import NO_SPLIT, Sink
from tfrtool.packing.splits import SplitArg
from tfrtool.parallel import Progress
from tfrtool.records.batches import RecordBatch
from tfrtool.records.shards import shard_range
from tfrtool.schema.schema import SchemaArg
from tfrtool.sources.images.folder import has_image_name
from tfrtool.sources.tables.opening import open_table
from tfrtool.sources.tables.table import Table

_UNSHUFFLED_MEMORY = 32_000_000


@dataclass(frozen=True)
class TableFeed:
    """Reads the table where it runs, and deals its rows to the splits."""

    path: str
    schema: SchemaArg | None
    encoding: str | None
    split: SplitArg | None
    split_by: str | None
    stratify: str | None
    seed: int

    def router(self, stratify: str | None = None) -> Router:
        return Router(self.split, stratify, self.split_by, self.seed)

    def __call__(self, sink: Sink, progress: Progress | None) -> list[str]:
        """Return the features' names."""
        table = open_table(self.path, schema=self.schema, encoding=self.encoding)
        for name in filter(None, (self.split_by, self.stratify)):
            check_choice("column", name, table.kinds)
        router = None
        for batch in _numbered(table):
            if router is None:
                router = self.router(self._stratum(batch))
                _warn_of_label_list(table, batch)
            sink.add(batch.payloads(), router.route(batch))
            if progress:
                progress(len(batch), table.row_count)
        if router is None:
            hint = "If a command feeds it, check that one." if table.row_count is None else ""
            raise DataError("there are no rows", Place(self.path), hint=hint)
        return [*table.kinds, *table.list_kinds]

    def _stratum(self, first: RecordBatch) -> str | None:
        """The column that was named, or else `label` if that is one class a row."""
        if self.stratify or self.split is None:
            return self.stratify
        column = parse_columns(first.payloads(), ["label"]).features.get("label", NO_COLUMN)
        is_class = any(column.is_uniform(kind, len(first), 1) for kind in (Kind.INT64, Kind.BYTES))
        return "label" if is_class else None


def _warn_of_label_list(table: Table, first: RecordBatch) -> None:
    """A label list whose folder was forgotten is a sound table too, so this is no error."""
    if table.format not in ("csv", "tsv"):
        return
    columns = parse_columns(first.payloads()).features
    texts = {name: column.strings() for name, column in columns.items()}
    if any(image_format(value) for values in texts.values() for value in values[:1]):
        return
    for name, values in texts.items():
        if values and all(has_image_name(value.decode("latin-1")) for value in values):
            warn(
                f"{table.path}: the column {name!r} names images, and only the names are stored. "
                f"To store the images, give their folder first: IMAGES {table.path} OUTPUT."
            )
            return


def _numbered(table: Table) -> Iterator[RecordBatch]:
    first = 0
    for payloads in filter(None, table.batches()):
        yield RecordBatch(table.path, 0, np.arange(first, first + len(payloads)), None, payloads)
        first += len(payloads)


def create_from_table(feed: TableFeed, destination: Destination) -> Created:
    if destination.part or destination.resume:
        raise UsageError(
            f"--{'part' if destination.part else 'resume'} is for images only",
            hint="Leave it out: a table is written in one pass.",
        )
    if destination.dry_run:
        return _plan(feed, destination)
    with Packer(
        destination.path,
        feed.router(),
        seed=destination.seed if destination.shuffle else None,
        memory=DEFAULT_MEMORY if destination.shuffle else _UNSHUFFLED_MEMORY,
        shard_size=destination.shard_size,
        compression=destination.compression,
        force=destination.force,
        inputs=destination.inputs,
        jobs=destination.jobs,
        executor=destination.executor,
    ) as packer:
        is_pipe = storage.size_of(feed.path) is None
        (features,) = packer.feed([feed], destination.progress, local=is_pipe)
        written = packer.finish()
    split_of = {file.path: name for name, files in written.splits.items() for file in files}
    files = [
        CreatedFile(file.path, split_of.get(file.path), file.records, file.bytes)
        for file in written.files
    ]
    return Created(files, features=features)


class _Scales:
    """A sink that only counts each split's records and bytes."""

    def __init__(self) -> None:
        self.records: Counter[str] = Counter()
        self.sizes: Counter[str] = Counter()

    def add(
        self, payloads: Sequence[bytes], splits: Mapping[str, Array] | None = None, stream: int = 0
    ) -> None:
        sizes = np.fromiter(map(len, payloads), np.int64) + FRAME_OVERHEAD
        for name, rows in (splits or {NO_SPLIT: np.arange(len(sizes))}).items():
            self.records[name] += len(rows)
            self.sizes[name] += int(sizes[rows].sum())


def _plan(feed: TableFeed, destination: Destination) -> Created:
    """Sizes are those before compression."""
    scales = _Scales()
    features = feed(scales, None)
    files = []
    for name in feed.router().known_names or sorted(scales.records):
        split, records, size = name or None, scales.records[name], scales.sizes[name]
        output = destination.output(split)
        count = output.part_count or max(1, -(-size // (destination.shard_size or size)))
        for index, path in enumerate(output.final_paths(count)):
            share = len(shard_range(records, count, index))
            files.append(CreatedFile(path, split, share, size * share // max(records, 1)))
    return Created(files, dry_run=True, features=features)
