"""The files that a dry run of pictures reports."""

import io
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from tfrtool import kernel
from tfrtool.building.destination import Destination
from tfrtool.building.maker import RecordMaker
from tfrtool.building.plan import Plan
from tfrtool.building.result import Created, CreatedFile
from tfrtool.parallel import run_in_order
from tfrtool.records.compression import Deflater
from tfrtool.records.output import Output
from tfrtool.records.shards import shard_range
from tfrtool.sources.images.listing import Listing

_SAMPLE_SIZE = 32


def estimate_images(plan: Plan, listing: Listing, maker: RecordMaker, to: Destination) -> Created:
    """Judge the sizes by making a few records from across the listing."""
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
    """A stream that keeps nothing of what is written to it."""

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
