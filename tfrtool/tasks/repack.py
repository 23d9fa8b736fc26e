"""Merging, resharding, recompressing, shuffling, splitting and editing a dataset."""

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from tfrtool import storage
from tfrtool.conventions.tfds_folder import resolve_split
from tfrtool.editing.duplicates import deduper_maker
from tfrtool.editing.edits import Edits, FileFeed
from tfrtool.editing.fix_table import load_fixes
from tfrtool.editing.relabel import RelabelArg, load_relabellings
from tfrtool.editing.report import EditReport, warn_of_edits
from tfrtool.editing.reshaping import RenameArg, parse_renames
from tfrtool.editing.survey import survey_records
from tfrtool.errors import DataError, UsageError
from tfrtool.packing.packer import Packer, group_starts
from tfrtool.packing.routing import Router
from tfrtool.packing.splits import SplitArg, split_key
from tfrtool.parallel import Progress, worker_count
from tfrtool.records.inputs import Files, Inputs
from tfrtool.records.losses import Loss, lost_bytes
from tfrtool.records.replacing import refuse_other_format
from tfrtool.records.shards import parse_shard
from tfrtool.records.writer import WrittenFile
from tfrtool.selection.keys import key_names
from tfrtool.selection.names import Names
from tfrtool.selection.selection import RangeArg, Selection
from tfrtool.storage import PathArg, StorageOptions, takes_options

if TYPE_CHECKING:
    from tfrtool.images.recipe import Colour, SizeArg

_REASONS = ("range", "where", "sample", "duplicate")


@dataclass(frozen=True)
class Repacked:
    """`read` is `records` plus all of `dropped`. It leaves out what was `lost` to damage."""

    read: int
    records: int  # written
    edited: int  # among those written
    dropped: dict[str, int]  # by reason: range, where, sample and duplicate
    lost: list[Loss]
    splits: dict[str, list[WrittenFile]]
    files: list[WrittenFile]

    @property
    def lost_bytes(self) -> int | None:
        return lost_bytes(self.lost)

    def to_dict(self) -> dict[str, Any]:
        split_of = {file.path: name for name, files in self.splits.items() for file in files}
        return {
            "read": self.read,
            "records": self.records,
            "edited": self.edited,
            "dropped": dict(self.dropped),
            "lost_bytes": self.lost_bytes,
            "lost": [loss.to_dict() for loss in self.lost],
            "splits": {name: sum(f.records for f in files) for name, files in self.splits.items()},
            "files": [{**file._asdict(), "split": split_of.get(file.path)} for file in self.files],
        }


@takes_options
def repack(
    files: Files,
    output: PathArg,
    *,
    shuffle: bool = False,
    seed: int = 0,
    memory: int | str = "512MB",
    split: SplitArg | None = None,
    stratify: str | None = None,
    split_by: str | None = None,
    group: str | None = None,
    stable: bool = False,
    dedupe: bool | str | Iterable[str] = False,
    similar: bool = False,
    rename: RenameArg | None = None,
    relabel: RelabelArg | None = None,
    set: PathArg | None = None,
    key: Names = None,
    encoding: str | None = None,
    size: "SizeArg | None" = None,
    fit: str | None = None,
    resample: str | None = None,
    mode: str | None = None,
    threshold: int | None = None,
    background: "str | Colour | None" = None,
    encode: str | None = None,
    quality: int | None = None,
    max_pixels: int | None = None,
    range: RangeArg = None,
    where: str | None = None,
    sample: int | None = None,
    keep: Names = None,
    drop: Names = None,
    shard_size: int | str | None = None,
    compression: str | None = None,
    force: bool = False,
    from_split: str | None = None,
    on_damage: str | None = None,
    max_record_size: int | str | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    storage_options: StorageOptions | None = None,
) -> Repacked:
    """Write the records of `files` to `output`: a file, `name@N` or `-`.

    `shuffle` is uniform over the whole dataset, within `memory`. `split` gives shares, which
    `stratify` keeps within each value of a feature; `split_by` takes each record's split from a
    feature; either needs `{split}` in `output`. `dedupe` is True for whole records, or the features
    to compare. `rename` is `OLD=NEW` or a dict. `relabel` is `FILE`, `FEATURE=FILE`, or a dict such
    as `{"label": {3: 0}}`. `set` is a table of new values for the records whose `key` it lists.
    With `similar`, `dedupe` drops pictures that are the same but for size or compression.
    `range`, `where`, `sample`, `keep` and `drop` are as in `slice_records`.
    `group` keeps the records with one value of a feature in one split. `stable` splits by a hash
    of `group`, `key` or the file name.
    `size` to `max_pixels` change each record's picture as in `create`, and None changes nothing.
    Every keyword names features as the input does.

    A record that is not edited keeps its bytes. The output does not depend on `memory`, `jobs` or
    `executor`, whose workers must see the same storage and may each use `memory`.
    """
    refuse_other_format(output)
    keys = key_names("--key", key)
    _check_set(set, keys, stable)
    held_by = split_key(split, stratify, group, stable, keys)
    by_number = None
    if range is not None or sample is not None:
        by_number = Selection(range=range, where=where, sample=sample, seed=seed)
    edits = Edits(
        by_number,
        Selection(where=None if by_number else where, keep=keep, drop=drop),
        load_relabellings(relabel, encoding),
        deduper_maker(dedupe, similar, worker_count(jobs)),
        parse_renames(rename),
        partial(Router, split, stratify, split_by, seed, key=held_by),
    )
    edits = _with_pictures(
        edits,
        jobs,
        size=size,
        fit=fit,
        resample=resample,
        mode=mode,
        threshold=threshold,
        background=background,
        encode=encode,
        quality=quality,
        max_pixels=max_pixels,
    )
    router = edits.new_router()
    inputs = resolve_split(files, from_split, on_damage=on_damage, max_record_size=max_record_size)
    with Packer(
        output,
        router,
        seed=seed if shuffle else None,
        memory=memory,
        shard_size=shard_size,
        compression=compression,
        force=force,
        inputs=inputs.paths,
        jobs=jobs,
        executor=executor,
    ) as packer:
        to_read = inputs.total_size()
        if set is not None:
            to_read = to_read and 2 * to_read
            survey = survey_records(
                inputs, keys, _reading_progress(progress, to_read), jobs, executor
            )
            edits = replace(edits, fixes=load_fixes(os.fspath(set), keys, encoding, survey))
            del survey  # it has 16 bytes per record
        sizes = [storage.size_of(path) for path in inputs.paths]
        is_piped = None in sizes  # only this process can read a pipe
        # With these, what happens to a record depends on the records in earlier files.
        is_sequential = by_number or edits.new_deduper or router.needs_every_record
        has_own_threads = edits.pictures is not None and executor is None
        is_one_task = packer.is_direct or is_sequential or is_piped or has_own_threads
        starts = [0] if is_one_task else group_starts(sizes, worker_count(jobs))
        # Resharding one file or set brings no labels together, so its records are left unparsed.
        compares_names = is_piped or bool(edits.relabellings) or _count_sets(inputs) > 1
        feeds = [
            FileFeed(edits, inputs.only(inputs.paths[start:stop]), start, compares_names)
            for start, stop in pairwise([*starts, len(sizes)])
        ]
        if progress:
            progress(0, to_read)
        reading = _reading_progress(progress, to_read)
        report = _feed(packer, feeds, reading, None if is_piped else executor)
        if report.read > report.dropped["range"] and (report.seen_names or not by_number):
            edits.name_watcher().check(report.seen_names)
        if edits.pictures and report.picture_notes and not report.pictures:
            hint = "`tfrtool inspect` shows what they hold. Pictures in feature lists do not count."
            raise UsageError("no record has a picture to change", hint=hint)
        written = packer.finish(_writing_progress(progress, to_read))
    warn_of_edits(report, edits.relabellings)
    dropped = {reason: report.dropped[reason] for reason in _REASONS}
    return Repacked(
        report.read,
        written.records,
        report.edited,
        dropped,
        report.lost,
        written.splits,
        written.files,
    )


def _check_set(table: PathArg | None, keys: list[str], stable: bool) -> None:
    """Refuse now what would otherwise show only after a pass over the records."""
    if table is None:
        if keys and not stable:
            raise UsageError("--key does nothing by itself", hint="Add --set TABLE or --stable.")
    elif not isinstance(table, str | os.PathLike):
        raise UsageError("set must be the path of a table", hint="Save the values as CSV.")
    elif not keys:
        raise UsageError(
            "--set needs --key", hint="Name the feature to match, as in --key filename."
        )
    elif table != storage.STANDARD_STREAM:
        storage.stamp(os.fspath(table))  # raises if there is no such file


def _with_pictures(edits: Edits, jobs: int | None, **flags: Any) -> Edits:
    given = {name: value for name, value in flags.items() if value is not None}
    if not given:
        return edits
    from tfrtool.editing.picture_flags import PictureFlags  # these load Pillow
    from tfrtool.editing.pictures import PictureEdits

    pictures = PictureEdits(PictureFlags.parse(given), edits.by_content, edits.renames, jobs)
    return replace(edits, pictures=pictures)


def _count_sets(inputs: Inputs) -> int:
    """Count the shard sets, and the files that belong to none."""
    return len({shard[0].identity if (shard := parse_shard(p)) else p for p in inputs.paths})


def _feed(
    packer: Packer, feeds: list[FileFeed], progress: Progress | None, executor: Executor | None
) -> EditReport:
    report = EditReport()
    reports = packer.feed(
        list(map(packer.keeping_groups, feeds)),
        None if executor else progress,
        local=executor is None,
    )
    try:
        for feed, each in zip(feeds, reports, strict=True):
            report.merge(each)
            if progress and executor:
                progress(feed.inputs.total_size() or 0, None)
    except DataError as error:
        if error.place.record is not None:  # a task cannot know how many came before its files
            error.place = error.place._replace(record=report.read + error.place.record)
        raise
    return report


def _reading_progress(progress: Progress | None, to_read: int | None) -> Progress | None:
    """Keep the total at `to_read`, which may cover more than one pass."""
    if progress is None:
        return None
    return lambda amount, total: progress(amount, total and to_read)


def _writing_progress(progress: Progress | None, read: int | None) -> Progress | None:
    """Add the work of writing the shards to the total of the bar that reading filled."""
    if progress is None:
        return None
    return lambda amount, total: progress(amount, read + total if read and total else None)
