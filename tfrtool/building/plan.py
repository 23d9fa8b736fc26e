"""Which pictures go to which split, in which order, and how large the result is likely to be."""

import io
import math
from array import array
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfrtool import kernel
from tfrtool.building.destination import Destination
from tfrtool.building.maker import RecordMaker
from tfrtool.building.result import Created, CreatedFile
from tfrtool.building.split_keys import assign_by_key
from tfrtool.errors import DataError, Place, UsageError, warn
from tfrtool.packing.splits import Assigner, check_template, fault_in_names
from tfrtool.parallel import run_in_order
from tfrtool.records.compression import Deflater
from tfrtool.records.output import Output
from tfrtool.records.shards import shard_range
from tfrtool.records.split_names import PLACEHOLDER
from tfrtool.sources.images.listing import LabelledImages, Listing
from tfrtool.text import listed

Plan = dict[str | None, Listing]  # each split's pictures in order; None if there are no splits

_MOST_SPLITS = 100
_SAMPLE_SIZE = 32


def make_plan(images: LabelledImages, destination: Destination) -> Plan:
    plan = _split(images, destination)
    for name, listing in plan.items():
        if not len(listing):
            warn(f"the split {name!r} is empty.")
        if destination.shuffle is not False:
            # Unlike NumPy's newer generators, this one is promised never to change.
            generator = np.random.RandomState(np.random.MT19937(destination.seed % 2**64))
            plan[name] = replace(listing, rows=generator.permutation(listing.rows))
    return plan


def _split(images: LabelledImages, destination: Destination) -> Plan:
    listing, shares = images.listing, destination.split_shares
    split_of = listing.note_reader.split
    names = sorted(set(map(split_of, listing.iter_notes()))) if images.has_splits else []
    if len(names) == 1 and (shares or PLACEHOLDER not in destination.path):
        images = images._replace(has_splits=False)  # a lone `train` folder is the whole dataset
    if images.has_splits and (shares or PLACEHOLDER not in destination.path):
        hint = f"Put {PLACEHOLDER} in the output's name, and leave out --split."
        raise UsageError(f"{listing.origin} is already split into {listed(names)}", hint=hint)
    check_template(destination.path, splitting=images.has_splits or bool(shares))
    if shares and (key := destination.split_key).is_used:
        names, chosen = list(shares), assign_by_key(images, shares, key, destination.seed)
    elif shares:
        assigner = Assigner(shares, destination.seed)
        names, chosen = assigner.names, _assign(listing, assigner)
    elif images.has_splits:
        too_many = len(names) > _MOST_SPLITS and f"has {len(names):,} different splits"
        if fault := too_many or fault_in_names(names):
            raise DataError(fault, Place(listing.origin), hint="Check --split-by.")
        chosen = np.asarray(array("H", map(names.index, map(split_of, listing.iter_notes()))))
    else:
        return {None: listing}
    return {name: listing.select(chosen == index) for index, name in enumerate(names)}


def _assign(listing: Listing, assigner: Assigner) -> NDArray[Any]:
    """The index of each row's split. A picture that is listed twice is never in two splits."""
    later, firsts = listing.repeats()
    counts = np.ones(len(listing), bool)
    if len(later) and listing.note_reader.annotation(next(listing.iter_notes())).captions:
        counts[later] = False  # the shares are of pictures, however many captions each has
    strata = map(listing.note_reader.stratum, listing.select(counts).iter_notes())
    chosen = np.zeros(len(listing), np.uint16)
    chosen[counts] = array("H", map(assigner.assign, strata))
    chosen[later] = chosen[firsts]
    return chosen


def estimate(plan: Plan, listing: Listing, maker: RecordMaker, to: Destination) -> Created:
    """The result of a dry run, judged by making a few records from across the listing."""
    picks = np.linspace(0, len(listing) - 1, min(len(listing), _SAMPLE_SIZE)).astype(int)
    sample = listing.select(picks)
    features: set[str] = set()
    framed_size, stored = 0, _ByteCounter()
    deflater = None if to.compression == "none" else Deflater(stored, to.compression)
    for made in run_in_order(partial(maker.make, listing.origin), sample.annotated(), jobs=to.jobs):
        if isinstance(made.record, bytes):
            frame = kernel.frame([made.record])
            features.update(made.features)
            framed_size += len(frame)
            (deflater or stored).write(frame)
    if deflater:
        deflater.finish()
    per_shard = max(1, math.floor((to.shard_size or 0) / max(framed_size / len(sample), 1)))
    stored_size = stored.count / len(sample)

    files: list[CreatedFile] = []
    for split, images in plan.items():
        output, total = to.output(split), len(images)
        if output.part_count:
            counts = even_counts(total, output.part_count)
        else:
            counts = [min(per_shard, total - start) for start in range(0, total or 1, per_shard)]
        files += expected_files(to, output, split, counts, [round(n * stored_size) for n in counts])
    return Created(files, dry_run=True, features=sorted(features))


class _ByteCounter(io.BytesIO):
    count = 0

    def write(self, data: Any) -> int:
        self.count += len(data)
        return len(data)


def even_counts(total: int, shard_count: int) -> list[int]:
    return [len(shard_range(total, shard_count, index)) for index in range(shard_count)]


def expected_files(
    to: Destination, output: Output, split: str | None, counts: list[int], sizes: list[int]
) -> Iterator[CreatedFile]:
    """The files that a dry run reports for one split, given each shard's records and bytes."""
    for index, path in enumerate(output.final_paths(len(counts))):
        if to.builds_shard(index):
            yield CreatedFile(path, split, counts[index], sizes[index])
