"""Building records from tables, a frame, arrays or standard input."""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np

from tfrtool import storage
from tfrtool.building.class_file import ClassFile
from tfrtool.building.conversions import report_conversions
from tfrtool.building.destination import Destination
from tfrtool.building.estimate import even_counts, expected_files
from tfrtool.building.leaks import warn_of_leaks
from tfrtool.building.picture_rows import UNLABELLED, PictureRows
from tfrtool.building.result import Created, CreatedFile
from tfrtool.building.table_feed import FeedReport, TableFeed, record_batches
from tfrtool.building.table_leaks import WatchedFeed
from tfrtool.errors import DataError, Place, holding_warnings, warn
from tfrtool.example.arrays import Array
from tfrtool.kernel.types import FRAME_OVERHEAD
from tfrtool.packing.packer import DEFAULT_MEMORY, Packer, group_starts
from tfrtool.packing.sinks import NO_SPLIT
from tfrtool.parallel import worker_count
from tfrtool.records.scratch import Scratch
from tfrtool.sources.tables.opening import suits_threads
from tfrtool.text import counted, listed

_UNSHUFFLED_MEMORY = 32_000_000
_SAMPLED_TABLES = 4
_SAMPLED_ROWS = 8  # of each


def build_table(feed: TableFeed, to: Destination, class_file: ClassFile | None) -> Created:
    with Packer(
        to.path,
        feed.router(),
        seed=to.seed if to.shuffle else None,
        memory=DEFAULT_MEMORY if to.shuffle else _UNSHUFFLED_MEMORY,
        shard_size=to.shard_size,
        compression=to.compression,
        force=to.force,
        inputs=to.inputs,
        jobs=to.jobs,
        executor=to.executor,
    ) as packer:
        is_remote = to.executor is not None and feed.reads_files
        report, names = FeedReport(), [str(table.source) for table in feed.tables]
        feeds = [
            WatchedFeed(packer.keeping_groups(each), names)
            for each in _divided(feed, to, packer.is_direct)
        ]
        for each in packer.feed(feeds, to.progress, local=not is_remote):
            report.merge(each)
            if to.progress and is_remote:
                to.progress(each.rows, feed.row_count)
        _warn_once_each(report.warnings)
        if report.rows == len(report.skipped):
            origin, skipped = str(feed.tables[0].source), map(str, report.skipped[:10])
            raise DataError("no image could be read", Place(origin), details=skipped)
        if class_file:
            class_file.write()
        written = packer.finish()
    warn_of_leaks(report.pictures)
    files = [
        CreatedFile(file.path, name or None, file.records, file.bytes)
        for name, in_split in (written.splits or {NO_SPLIT: written.files}).items()
        for file in in_split
    ]
    if unlabelled := report.conversions.pop(UNLABELLED, 0):
        warn(f"{counted(unlabelled, 'image has', 'images have')} no label, or the label -1.")
    return Created(
        files,
        features=sorted(report.features) if feed.pictures else list(report.features),
        conversions=report_conversions(report.conversions),
        skipped=report.skipped,
    )


def _divided(feed: TableFeed, to: Destination, is_direct: bool) -> list[TableFeed]:
    """Divide the tables among tasks. The output does not depend on how."""
    if not feed.tables[1:] or feed.router().needs_every_record:
        return [feed]
    # Pictures keep all cores busy anyway, and a single file is written soonest without scratch.
    needs_threads = not (feed.pictures or is_direct)
    if not to.executor and not (
        needs_threads and all(suits_threads(t.source) for t in feed.tables)
    ):
        return [feed]
    sizes = [storage.size_of(each.source) for each in feed.tables if isinstance(each.source, str)]
    # An executor does not say how many workers it has, so it gets as many tasks as can be.
    starts = group_starts(sizes, len(sizes) if to.executor else worker_count(to.jobs))
    return [replace(feed, tables=feed.tables[a:b]) for a, b in pairwise([*starts, len(sizes)])]


def _warn_once_each(warnings: Sequence[tuple[str, str]]) -> None:
    """Give the first table's warning, and name the others that differ only in their examples."""
    alike: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for path, message in warnings:
        alike[re.sub(r" \(.*?\)", "", message.replace(path, ""))].append((path, message))
    for (_, message), *others in alike.values():
        paths = listed((path for path, _ in others), 3)
        warn(f"{message} The same goes for {paths}." if others else message)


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
    """The result of a dry run. Its sizes are before compression. Only a few pictures are made."""
    sink = _CountingSink()
    with Scratch(tempfile.gettempdir()) as scratch:
        report = feed.router().keeping_groups(replace(feed, pictures=None), scratch)(sink, None)
    _warn_once_each(report.warnings)
    features = list(report.features)
    if feed.pictures:
        features, mean_size = _sample_pictures(feed, feed.pictures)
        sink.sizes = Counter({name: round(n * mean_size) for name, n in sink.records.items()})
    files: list[CreatedFile] = []
    for name in feed.router().known_names or sorted(sink.records):
        split, records, size = name or None, sink.records[name], sink.sizes[name]
        output = destination.output(split)
        count = output.part_count or max(1, -(-size // (destination.shard_size or size or 1)))
        counts = even_counts(records, count)
        sizes = [size * each // max(records, 1) for each in counts]
        files += expected_files(destination, output, split, counts, sizes)
    return Created(files, dry_run=True, features=features)


def _sample_pictures(feed: TableFeed, pictures: PictureRows) -> tuple[list[str], float]:
    """The features and the mean framed size of the first records of a few tables."""
    made = []
    for fed in feed.tables[:: -(-len(feed.tables) // _SAMPLED_TABLES)]:
        with holding_warnings(), closing(record_batches(table := feed.open(fed))) as batches:
            rows = chain.from_iterable(batch.payloads() for batch in batches)
            for row, payload in enumerate(islice(rows, _SAMPLED_ROWS)):
                made.append(pictures.make(payload, Place(table.path, row), table.class_names))
    sizes = [each.framed_size for each in made if each.framed_size]
    features = {name for each in made for name in each.features}
    return sorted(features), sum(sizes) / max(len(sizes), 1)
