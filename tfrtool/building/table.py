"""Building records from a table, a frame, arrays or standard input."""

from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import numpy as np

from tfrtool import storage
from tfrtool.building.destination import Destination
from tfrtool.building.plan import even_counts, expected_files
from tfrtool.building.result import Created, CreatedFile
from tfrtool.errors import DataError, Place, check_choice, warn
from tfrtool.example.arrays import Array
from tfrtool.example.columns import NO_COLUMN, parse_columns
from tfrtool.images.formats import image_format
from tfrtool.kernel.types import FRAME_OVERHEAD, Kind
from tfrtool.packing.packer import DEFAULT_MEMORY, Packer
from tfrtool.packing.routing import Router
from tfrtool.packing.sinks import NO_SPLIT, Sink
from tfrtool.packing.splits import SplitArg
from tfrtool.parallel import Progress, read_ahead
from tfrtool.records.batches import RecordBatch
from tfrtool.schema.schema import SchemaArg
from tfrtool.sources.images.folder import has_image_name
from tfrtool.sources.tables.opening import open_table
from tfrtool.sources.tables.table import Frame, Table

_UNSHUFFLED_MEMORY = 32_000_000

_Batches = Generator[RecordBatch, None, None]


@dataclass(frozen=True)
class TableFeed:
    """The task that reads a table and sends each row to its split. It may run on a worker."""

    source: str | Frame
    schema: SchemaArg | None
    encoding: str | None
    split: SplitArg | None
    split_by: str | None
    stratify: str | None
    seed: int

    @property
    def is_file(self) -> bool:
        """Whether another thread or process may read it, unlike a pipe or a frame."""
        return isinstance(self.source, str) and storage.size_of(self.source) is not None

    def router(self, stratify: str | None = None) -> Router:
        return Router(self.split, stratify, self.split_by, self.seed)

    def __call__(self, sink: Sink, progress: Progress | None) -> list[str]:
        """Add every row to `sink`, and return the features' names."""
        table = open_table(self.source, schema=self.schema, encoding=self.encoding)
        for name in filter(None, (self.split_by, self.stratify)):
            check_choice("column", name, table.kinds)
        router = None
        batches = _record_batches(table)
        # A pipe or a store may keep its reader waiting, and Ctrl-C cannot end a thread's wait.
        if not storage.is_url(table.path) and self.is_file:
            batches = _overlapped(batches)
        with closing(batches):
            for batch in batches:
                if router is None:
                    router = self.router(self._stratify_column(batch))
                    _warn_of_label_list(table, batch)
                sink.add(batch.payloads(), router.route(batch))
                if progress:
                    progress(len(batch), table.row_count)
        if router is None:
            feeder = "An Arrow stream can be read only once, so check that nothing read it before."
            if isinstance(self.source, str):
                feeder = "If a command feeds it, check that one."
            hint = feeder if table.row_count is None else ""
            raise DataError("there are no rows", Place(table.path), hint=hint)
        return [*table.kinds, *table.list_kinds]

    def _stratify_column(self, first: RecordBatch) -> str | None:
        """The column to stratify by: the one named, or `label` if it has one class per row."""
        if self.stratify or self.split is None:
            return self.stratify
        column = parse_columns(first.payloads(), ["label"]).features.get("label", NO_COLUMN)
        is_class = any(column.is_uniform(kind, len(first), 1) for kind in (Kind.INT64, Kind.BYTES))
        return "label" if is_class else None


def _warn_of_label_list(table: Table, first: RecordBatch) -> None:
    """Warn if the table looks like a label list, since the user may have left out IMAGES."""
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


def _overlapped(batches: _Batches) -> _Batches:
    """Make each batch on a thread, while the one before it is written."""
    yield from islice(batches, 1)  # so that the warnings about it come before later ones
    yield from read_ahead(batches)


def _record_batches(table: Table) -> _Batches:
    first = 0
    for payloads in filter(None, table.batches()):
        yield RecordBatch(table.path, 0, np.arange(first, first + len(payloads)), None, payloads)
        first += len(payloads)


def build_table(feed: TableFeed, destination: Destination) -> Created:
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
        (features,) = packer.feed([feed], destination.progress, local=not feed.is_file)
        written = packer.finish()
    files = [
        CreatedFile(file.path, name or None, file.records, file.bytes)
        for name, in_split in (written.splits or {NO_SPLIT: written.files}).items()
        for file in in_split
    ]
    return Created(files, features=features)


class _CountingSink:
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


def estimate_table(feed: TableFeed, destination: Destination) -> Created:
    """The result of a dry run. Its sizes are before compression."""
    sink = _CountingSink()
    features = feed(sink, None)
    files: list[CreatedFile] = []
    for name in feed.router().share_names or sorted(sink.records):
        split, records, size = name or None, sink.records[name], sink.sizes[name]
        output = destination.output(split)
        count = output.part_count or max(1, -(-size // (destination.shard_size or size)))
        counts = even_counts(records, count)
        sizes = [size * each // max(records, 1) for each in counts]
        files += expected_files(destination, output, split, counts, sizes)
    return Created(files, dry_run=True, features=features)
