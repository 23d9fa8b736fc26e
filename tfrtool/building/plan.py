"""Which pictures go to which split, in which order, and how large the result is likely to be."""

import io
import math
from array import array
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfrtool import kernel
from tfrtool.building.destination import Destination
from tfrtool.building.maker import RecordMaker
from tfrtool.building.result import CreatedFile
from tfrtool.errors import DataError, Place, UsageError, warn
from tfrtool.packing.splits import PLACEHOLDER, Assigner, check_template, fault_in_names
from tfrtool.parallel import run_in_order
from tfrtool.records.compression import Deflater
from tfrtool.records.shards import shard_range
from tfrtool.sources.images.listing import LabelledImages, Listing
from tfrtool.text import listed

Plan = dict[str | None, Listing]

_MOST_SPLITS = 100
_SAMPLE_SIZE = 32


def make_plan(source: LabelledImages, destination: Destination) -> Plan:
    plan = _split(source, destination)
    for name, listing in plan.items():
        if not len(listing):
            warn(f"the split {name!r} is empty.")
        if destination.shuffle is not False:
            # Unlike NumPy's newer generators, this one is promised never to change.
            generator = np.random.RandomState(np.random.MT19937(destination.seed % 2**64))
            plan[name] = replace(listing, rows=generator.permutation(listing.rows))
    return plan


def _split(source: LabelledImages, destination: Destination) -> Plan:
    listing = source.listing
    if source.has_splits and (destination.shares or PLACEHOLDER not in destination.path):
        found = listed(sorted(set(map(listing.notation.split, listing.iter_notes()))))
        raise UsageError(
            f"{listing.origin} is already split into {found}",
            hint=f"Put {PLACEHOLDER} in the output's name, and leave out --split.",
        )
    check_template(destination.path, splitting=source.has_splits or bool(destination.shares))
    if destination.shares:
        assigner = Assigner(destination.shares, destination.seed)
        strata = map(listing.notation.stratum, listing.iter_notes())
        names, chosen = assigner.names, np.asarray(array("H", map(assigner.assign, strata)))
        later, firsts = listing.repeats()
        chosen[later] = chosen[firsts]  # or a picture that is listed twice could leak
    elif source.has_splits:
        names = sorted(set(map(listing.notation.split, listing.iter_notes())))
        too_many = len(names) > _MOST_SPLITS and f"has {len(names):,} different splits"
        if fault := too_many or fault_in_names(names):
            raise DataError(fault, Place(listing.origin), hint="Check --split-by.")
        given = map(listing.notation.split, listing.iter_notes())
        chosen = np.asarray(array("H", map(names.index, given)))
    else:
        return {None: listing}
    return {name: listing.select(chosen == index) for index, name in enumerate(names)}


class Sample(NamedTuple):
    """A few records from across the source."""

    features: list[str]
    framed_size: float  # of the average row
    stored_size: float  # the same, compressed


def take_sample(listing: Listing, maker: RecordMaker, destination: Destination) -> Sample:
    picks = np.linspace(0, len(listing) - 1, min(len(listing), _SAMPLE_SIZE)).astype(int)
    chosen = listing.select(picks)
    features: set[str] = set()
    framed_size, counter = 0, _ByteCounter()
    deflater = (
        None if destination.compression == "none" else Deflater(counter, destination.compression)
    )
    for made in run_in_order(partial(maker.make, chosen), chosen, jobs=destination.jobs):
        if isinstance(made.record, bytes):
            frame = kernel.frame([made.record])
            features.update(made.features)
            framed_size += len(frame)
            (deflater or counter).write(frame)
    if deflater:
        deflater.finish()
    return Sample(sorted(features), framed_size / len(chosen), counter.count / len(chosen))


class _ByteCounter(io.BytesIO):
    count = 0

    def write(self, data: Any) -> int:
        self.count += len(data)
        return len(data)


def expected_files(plan: Plan, sample: Sample, destination: Destination) -> Iterator[CreatedFile]:
    for split, listing in plan.items():
        output, total = destination.output(split), len(listing)
        if output.part_count:
            counts = [
                len(shard_range(total, output.part_count, i)) for i in range(output.part_count)
            ]
        else:
            each = max(1, math.floor((destination.shard_size or 0) / max(sample.framed_size, 1)))
            counts = [min(each, total - start) for start in range(0, total or 1, each)]
        share = destination.share()
        for index, path in enumerate(output.final_paths(len(counts))):
            if share is None or index in share:
                size = round(counts[index] * sample.stored_size)
                yield CreatedFile(path, split, counts[index], size)
