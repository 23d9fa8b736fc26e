"""The task that reads tables and sends each row's record to its split. It may run on a worker."""

import re
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from tfrtool import storage
from tfrtool.building.leaks import SplitPictures
from tfrtool.building.maker import MadeRecord
from tfrtool.building.picture_rows import PictureRows
from tfrtool.errors import DataError, Place, check_choice, holding_warnings, warn
from tfrtool.example.columns import NO_COLUMN, parse_columns
from tfrtool.images.formats import image_format
from tfrtool.kernel.types import Kind
from tfrtool.packing.routing import Router
from tfrtool.packing.sinks import Sink
from tfrtool.packing.splits import SplitArg, SplitKey
from tfrtool.parallel import Progress, read_ahead, run_in_order
from tfrtool.records.batches import RecordBatch
from tfrtool.sources.images.folder import has_image_name
from tfrtool.sources.images.listing import Skipped
from tfrtool.sources.tables.opening import open_table
from tfrtool.sources.tables.table import Frame, Table, TableSchema
from tfrtool.text import listed
from tfrtool.workers.libraries import require_versions
from tfrtool.workers.stopping import until_stopped

_PICTURES_AT_ONCE = 8  # on one thread, if their size is limited

_Batches = Generator[RecordBatch, None, None]
_Records = Generator[tuple[RecordBatch, Sequence[bytes]], None, None]  # rows, and their records


class FedTable(NamedTuple):
    source: str | Frame
    number: int = 0  # among all the tables, whichever feed reads them
    split: str | None = None  # if its name gives one


@dataclass
class FeedReport:
    rows: int = 0
    features: dict[str, None] = field(default_factory=dict)  # an ordered set
    conversions: Counter[str] = field(default_factory=Counter)
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)  # each with its table
    pictures: list[SplitPictures] = field(default_factory=list)

    def merge(self, later: "FeedReport") -> None:
        self.rows += later.rows
        self.features |= later.features
        self.conversions += later.conversions
        self.skipped += later.skipped
        self.warnings += later.warnings
        self.pictures += later.pictures

    def give_warnings(self) -> None:
        """Give each warning once, and name the tables whose own differ only in their examples."""
        alike: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for path, message in self.warnings:
            alike[re.sub(r" \(.*?\)", "", message.replace(path, ""))].append((path, message))
        for (_, message), *others in alike.values():
            paths = listed((path for path, _ in others), 3)
            warn(f"{message} The same goes for {paths}." if others else message)


@dataclass(frozen=True)
class TableFeed:
    tables: Sequence[FedTable]
    schema: TableSchema
    encoding: str | None
    split: SplitArg | None
    split_by: str | None
    stratify: str | None
    key: SplitKey
    seed: int
    label: str | None  # the column that `split` keeps in proportion, unless `stratify` names one
    pictures: PictureRows | None = None  # None stores each row as it is
    jobs: int | None = None
    row_count: int | None = None  # of all feeds' tables, if they were surveyed

    @property
    def reads_files(self) -> bool:
        """Whether another thread or process may read the tables, unlike a pipe or a frame."""
        source = self.tables[0].source
        return isinstance(source, str) and storage.size_of(source) is not None

    def router(self, stratify: str | None = None) -> Router:
        given = dict.fromkeys(table.split for table in self.tables if table.split)
        return Router(self.split, stratify, self.split_by, self.seed, given, self.key)

    def open(self, fed: FedTable) -> Table:
        return open_table(fed.source, schema=self.schema, encoding=self.encoding)

    def __call__(self, sink: Sink, progress: Progress | None) -> FeedReport:
        """Add a record for every row to `sink`."""
        if self.pictures:
            require_versions(self.pictures.libraries)
        report, router = FeedReport(), None
        is_one_of_several = self.schema.shared_kinds is not None
        for fed in self.tables:
            # Many tables may give one warning, so theirs are held for the caller to merge.
            with ExitStack() as stack:
                warnings = stack.enter_context(holding_warnings()) if is_one_of_several else []
                records = stack.enter_context(closing(self._read(fed, report, progress)))
                for batch, payloads in records:
                    if fed.split:
                        sink.add(payloads, {fed.split: np.arange(len(payloads))}, fed.number)
                    else:
                        router = router or self.router(self._stratify_column(batch))
                        sink.add(payloads, router.route(batch), fed.number)
            report.warnings += [(str(fed.source), message) for message in warnings]
        return report

    def _read(self, fed: FedTable, report: FeedReport, progress: Progress | None) -> _Records:
        """Open and check one table, and yield those of its batches that have a record."""
        table, before = self.open(fed), report.rows
        for name in filter(None, (self.split_by, self.stratify, *self.key.names)):
            check_choice("column", name, self.schema.shared_kinds or table.kinds)
        with closing(self._records(table, report)) as records:
            for batch, payloads in until_stopped(records):
                if payloads:
                    yield batch, payloads
                if progress:
                    progress(len(batch), self.row_count or table.row_count)
        if report.rows == before:
            feeder = "An Arrow stream can be read only once, so check that nothing read it before."
            if isinstance(fed.source, str):
                feeder = "If a command feeds it, check that one."
            hint = feeder if table.row_count is None else ""
            raise DataError("there are no rows", Place(table.path), hint=hint)

    def _records(self, table: Table, report: FeedReport) -> _Records:
        batches = record_batches(table)
        # A pipe or a store may keep its reader waiting, and Ctrl-C cannot end a thread's wait.
        if not storage.is_url(table.path) and self.reads_files:
            batches = _overlapped(batches)
        with closing(batches):
            if self.pictures:
                yield from _picture_records(self.pictures, table, batches, self.jobs, report)
                return
            report.features |= dict.fromkeys([*table.kinds, *table.list_kinds])
            for batch in batches:
                if batch.numbers[0] == 0:
                    _warn_of_label_list(table, batch)
                report.rows += len(batch)
                yield batch, batch.payloads()

    def _stratify_column(self, first: RecordBatch) -> str | None:
        """The column to stratify by: the one named, or the label if it has one class per row."""
        if self.stratify or self.split is None or self.key.stable or not (name := self.label):
            return self.stratify
        column = parse_columns(first.payloads(), [name]).features.get(name, NO_COLUMN)
        is_class = any(column.is_uniform(kind, len(first), 1) for kind in (Kind.INT64, Kind.BYTES))
        return name if is_class else None


def record_batches(table: Table) -> _Batches:
    first = 0
    for payloads in filter(None, table.batches()):
        yield RecordBatch(table.path, 0, np.arange(first, first + len(payloads)), None, payloads)
        first += len(payloads)


def _overlapped(batches: _Batches) -> _Batches:
    """Make each batch on a thread, while the one before it is written."""
    yield from islice(batches, 1)  # so that the warnings about it come before later ones
    yield from read_ahead(batches)


def _picture_records(
    pictures: PictureRows, table: Table, batches: _Batches, jobs: int | None, report: FeedReport
) -> _Records:
    """Make the records on threads, and yield them with the rows that were not skipped."""
    step = _PICTURES_AT_ONCE if pictures.maker.recipe.size else 1

    def groups() -> Iterator[RecordBatch]:
        for batch in batches:
            for start in range(0, len(batch), step):
                yield batch.take(np.arange(start, min(start + step, len(batch))))

    def make(group: RecordBatch) -> tuple[RecordBatch, list[MadeRecord]]:
        rows = enumerate(group.payloads())
        return group, [
            pictures.make(each, group.place(row), table.class_names) for row, each in rows
        ]

    with closing(run_in_order(make, groups(), jobs=jobs)) as results:
        for group, made in results:
            report.rows += len(group)
            report.skipped += [each.record for each in made if isinstance(each.record, Skipped)]
            for each in made:
                report.features |= dict.fromkeys(each.features)
                report.conversions.update(each.conversions)
            kept = {row: e.record for row, e in enumerate(made) if isinstance(e.record, bytes)}
            yield group.take(np.array(list(kept), np.int64)), list(kept.values())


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
