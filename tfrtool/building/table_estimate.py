"""The files that a dry run of tables reports."""

import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from tfrtool.building.destination import Destination
from tfrtool.building.estimate import even_counts, expected_files
from tfrtool.building.picture_rows import PictureRows
from tfrtool.building.result import Created, CreatedFile
from tfrtool.building.table_feed import TableFeed, record_batches
from tfrtool.errors import Place, holding_warnings
from tfrtool.example.arrays import Array
from tfrtool.kernel.types import FRAME_OVERHEAD
from tfrtool.packing.sinks import NO_SPLIT
from tfrtool.records.scratch import Scratch

_SAMPLED_TABLES = 4
_SAMPLED_ROWS = 8  # of each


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
    """Every row is read, but only a few pictures are made. The sizes are before compression."""
    sink = _CountingSink()
    with Scratch(tempfile.gettempdir()) as scratch:
        report = feed.router().keeping_groups(replace(feed, pictures=None), scratch)(sink, None)
    report.give_warnings()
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
