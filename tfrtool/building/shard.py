"""Writing one shard of images, which is the unit of work for an executor."""

import hashlib
import json
from array import array
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice, repeat, tee
from typing import Any, Self

from tfrtool import storage
from tfrtool.building.maker import MISSING_STAMP, MadeRecord, RecordMaker, files_of
from tfrtool.errors import MissingFileError
from tfrtool.kernel.types import FRAME_OVERHEAD
from tfrtool.parallel import Progress, run_in_order, worker_count
from tfrtool.records.output import Output
from tfrtool.records.scratch import attempting, write_part
from tfrtool.records.shards import overflows
from tfrtool.records.writer import PartWriter
from tfrtool.sources.images.compact_strings import batches
from tfrtool.sources.images.listing import ListedImage, Listing, Skipped

_SMALL_RECORD_PIXELS = 512 * 512


@dataclass
class Receipt:
    """What went into a finished shard. It is saved beside the shard, for `--resume`."""

    rows: int = 0  # of the listing, including skipped ones
    records: int = 0
    size: int | None = None
    stamps: str = ""  # a digest of the files' stamps, which change when a file does
    conversions: Counter[str] = field(default_factory=Counter)
    skipped: list[Skipped] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    resumed: bool = False
    digests: bytes = b""  # one per row, if there are splits; older receipts have none

    def saved_form(self) -> dict[str, object]:
        return {
            "rows": self.rows,
            "records": self.records,
            "size": self.size,
            "stamps": self.stamps,
            "conversions": self.conversions,
            "skipped": self.skipped,
            "features": self.features,
            "resumed": self.resumed,
            **({"digests": self.digests.hex()} if self.digests else {}),
        }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        return cls(
            rows=saved["rows"],
            records=saved["records"],
            size=saved["size"],
            stamps=saved["stamps"],
            conversions=Counter(saved["conversions"]),
            skipped=[Skipped(*each) for each in saved["skipped"]],
            features=saved["features"],
            resumed=True,
            digests=bytes.fromhex(saved.get("digests", "")),
        )


@dataclass(frozen=True)
class ShardTask:
    listing: Listing
    maker: RecordMaker
    output: Output
    index: int
    compression: str
    size_limit: int | None  # the shard ends early rather than pass this
    jobs: int | None

    def write(self, progress: Progress | None = None) -> Receipt:
        output = self.output
        with write_part(output, self.index, self.compression) as writer:
            receipt = self._fill(writer, progress)
        if not output.is_stream:
            receipt.size = storage.size_of(output.staged_path(self.index))
            with attempting(output, self._receipt_part) as name, output.open(name) as stream:
                stream.write(json.dumps(receipt.saved_form()).encode())
        return receipt

    def _fill(self, writer: PartWriter, progress: Progress | None) -> Receipt:
        receipt, stamps, features = Receipt(), hashlib.sha256(), set[str]()
        digests = bytearray()
        with closing(self._make_records()) as records:
            for made in records:
                if overflows(writer.framed_size, _framed_size(made), self.size_limit):
                    break
                if isinstance(made.record, bytes):
                    writer.write(made.record)
                else:
                    receipt.skipped.append(made.record)
                receipt.rows += 1
                receipt.conversions.update(made.conversions)
                features.update(made.features)
                stamps.update(f"{made.stamp}\n".encode())
                if self.maker.takes_digests:
                    digests += made.digest
                if progress:
                    progress(1, None)
        receipt.records, receipt.stamps = writer.records, stamps.hexdigest()
        receipt.features, receipt.digests = sorted(features), bytes(digests)
        return receipt

    def measure(self) -> "array[int]":
        """Each row's size in a shard, or 0 where it is skipped."""
        return array("I", map(_framed_size, self._make_records()))

    def saved_receipt(self) -> Receipt | None:
        """The receipt of this shard, if an earlier run finished it."""
        try:
            saved = storage.read_bytes(self.output.staged_path(self._receipt_part))
            receipt = Receipt.restore(json.loads(saved))
        except (MissingFileError, KeyError, ValueError, TypeError):
            return None
        is_whole = storage.size_of(self.output.staged_path(self.index)) == receipt.size
        return receipt if is_whole else None

    def images_are_unchanged(self, receipt: Receipt) -> bool:
        stamps = hashlib.sha256()
        files = [files_of(self.listing, each) for each in self.listing.select(slice(receipt.rows))]
        found = iter(storage.side_by_side(_stamp, list(chain.from_iterable(files))))
        for paths in files:
            stamp = " ".join(islice(found, len(paths)))
            stamps.update(f"{stamp}\n".encode())
        return stamps.hexdigest() == receipt.stamps

    def _make_records(self) -> Generator[MadeRecord, None, None]:
        listing = self.listing
        fetched = self._fetched_files() if self._is_far() else repeat(None, len(listing))
        pictures = zip(listing, fetched, strict=True)

        def make(group: list[tuple[ListedImage, list[str] | None]]) -> list[MadeRecord]:
            return [self.maker.make(listing, *each) for each in group]

        groups = batches(pictures, self._group_size())
        with closing(run_in_order(make, groups, jobs=self.jobs)) as made:
            yield from chain.from_iterable(made)

    def _is_far(self) -> bool:
        first = (files_of(self.listing, entry) for entry in self.listing.select(slice(1)))
        return any(map(storage.is_far, chain.from_iterable(first)))

    def _fetched_files(self) -> Iterator[list[str] | None]:
        """Each row's files, while those of the next rows are fetched."""
        files, ahead = tee(files_of(self.listing, entry) for entry in self.listing)
        fetched = storage.fetching_all(chain.from_iterable(ahead))
        return (list(islice(fetched, len(paths))) for paths in files)

    def _group_size(self) -> int:
        """How many pictures a thread takes at once. Each hand-over costs a tenth of a small one."""
        size = self.maker.recipe.size
        has_small_records = size is not None and size[0] * size[1] <= _SMALL_RECORD_PIXELS
        is_plenty = len(self.listing) >= 64 * worker_count(self.jobs)
        return 4 if has_small_records and is_plenty and not self._is_far() else 1

    @property
    def _receipt_part(self) -> str:
        return f"{self.index}.done"


def _stamp(path: str) -> str:
    try:
        return storage.stamp(path)
    except MissingFileError:
        return MISSING_STAMP


def _framed_size(made: MadeRecord) -> int:
    return len(made.record) + FRAME_OVERHEAD if isinstance(made.record, bytes) else 0
