"""Noting which pictures of a table went to which split, to warn of leaks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tfrtool.building.leaks import NO_DIGEST, SplitPictures, picture_digest
from tfrtool.building.table_feed import FeedReport
from tfrtool.conventions.features import read_record, texts_of
from tfrtool.conventions.roles import FeatureRoles, find_roles
from tfrtool.example.arrays import Array
from tfrtool.packing.sinks import Feed, Sink
from tfrtool.parallel import Progress
from tfrtool.sources.images.compact_strings import Strings


@dataclass(frozen=True)
class WatchedFeed:
    """Wraps a feed, and adds its records' pictures, if they have any, to its report."""

    feed: Feed[FeedReport]
    tables: Sequence[str]  # their names, by stream number

    def __call__(self, sink: Sink, progress: Progress | None) -> FeedReport:
        watcher = _Watcher(sink, self.tables)
        report = self.feed(watcher, progress)
        report.pictures = [
            SplitPictures(split, bytes(digests), watcher.names[split].__getitem__)
            for split, digests in watcher.digests.items()
        ]
        return report


class _Watcher:
    def __init__(self, sink: Sink, tables: Sequence[str]) -> None:
        self._sink, self._tables = sink, tables
        self._roles: dict[int, FeatureRoles] = {}  # by stream
        self._counts = defaultdict[int, int](int)
        self.digests = defaultdict[str, bytearray](bytearray)
        self.names = defaultdict[str, Strings](Strings)

    def add(
        self, payloads: Sequence[bytes], splits: Mapping[str, Array] | None = None, stream: int = 0
    ) -> None:
        self._sink.add(payloads, splits, stream)
        if splits and stream not in self._roles:
            self._roles[stream] = find_roles([read_record(payloads[0])])
        if not splits or not (image := self._roles[stream].image) or image.storage == "numbers":
            return
        for split, rows in splits.items():
            for row in rows.tolist():
                record = read_record(payloads[row])
                is_there = image.count(record) and record[image.name].dtype == object
                digest = picture_digest(b"".join(record[image.name])) if is_there else NO_DIGEST
                self.digests[split] += digest
                place = f"{self._tables[stream]}#{self._counts[stream] + row}"
                self.names[split].extend(
                    texts_of(record, self._roles[stream].filename)[:1] or [place]
                )
        self._counts[stream] += len(payloads)
