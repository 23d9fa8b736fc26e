"""Building records from tables, a frame, arrays or standard input."""

from dataclasses import replace
from itertools import pairwise

from tfrtool import storage
from tfrtool.building.class_file import ClassFile
from tfrtool.building.conversions import report_conversions
from tfrtool.building.destination import Destination
from tfrtool.building.leaks import warn_of_leaks
from tfrtool.building.picture_rows import UNLABELLED
from tfrtool.building.result import Created, CreatedFile
from tfrtool.building.table_feed import FeedReport, TableFeed
from tfrtool.building.table_leaks import WatchedFeed
from tfrtool.errors import DataError, Place, warn
from tfrtool.packing.packer import DEFAULT_MEMORY, Packer, group_starts
from tfrtool.packing.sinks import NO_SPLIT
from tfrtool.parallel import worker_count
from tfrtool.sources.tables.opening import suits_threads
from tfrtool.text import counted

_UNSHUFFLED_MEMORY = 32_000_000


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
        report.give_warnings()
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
