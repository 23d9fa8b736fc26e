"""Writing one shard of images, which is the unit of work for an executor."""

import hashlib
import json
from array import array
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice, tee
from typing import Any, Self

from tfrtool import storage
from tfrtool.building.maker import MISSING_STAMP, MadeRecord, RecordMaker
from tfrtool.errors import MissingFileError
from tfrtool.parallel import Progress, run_in_order, worker_count
from tfrtool.records.output import Output
from tfrtool.records.scratch import attempting, write_part
from tfrtool.records.shards import overflows
from tfrtool.records.writer import PartWriter
from tfrtool.sources.images.compact_strings import batches
from tfrtool.sources.images.listing import AnnotatedImage, Listing, Skipped

_SMALL_RECORD_PIXELS = 512 * 512
_RECEIPT_ENDING = ".done"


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
                if overflows(writer.framed_size, made.framed_size, self.size_limit):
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
        return array("I", (made.framed_size for made in self._make_records()))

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
        files = [image.paths for image in self.listing.select(slice(receipt.rows)).annotated()]
        found = iter(storage.side_by_side(_stamp, list(chain.from_iterable(files))))
        for paths in files:
            stamp = " ".join(islice(found, len(paths)))
            stamps.update(f"{stamp}\n".encode())
        return stamps.hexdigest() == receipt.stamps

    def _make_records(self) -> Generator[MadeRecord, None, None]:
        def make(group: list[AnnotatedImage]) -> list[MadeRecord]:
            return [self.maker.make(self.listing.origin, image) for image in group]

        images = self.listing.annotated()
        if self._is_far():
            groups = batches(_fetching_ahead(images), 1)
        else:
            groups = batches(images, self._group_size())
        with closing(run_in_order(make, groups, jobs=self.jobs)) as made:
            yield from chain.from_iterable(made)

    def _is_far(self) -> bool:
        """Whether the files are remote, judging by those of the first row."""
        first = self.listing.select(slice(1)).annotated()
        return any(storage.is_far(path) for image in first for path in image.paths)

    def _group_size(self) -> int:
        """How many pictures a thread takes at once. Each hand-over costs a tenth of a small one."""
        size = self.maker.recipe.size
        has_small_records = size is not None and size[0] * size[1] <= _SMALL_RECORD_PIXELS
        is_plenty = len(self.listing) >= 64 * worker_count(self.jobs)
        return 4 if has_small_records and is_plenty else 1

    @property
    def _receipt_part(self) -> str:
        return f"{self.index}{_RECEIPT_ENDING}"


def count_receipts(output: Output) -> int:
    """How many shards of this output are finished, going by the files in storage."""
    start, _, end = output.staged_path(f"*{_RECEIPT_ENDING}").rpartition("*")
    return sum(path.endswith(end) for path in storage.starting_with(*storage.split(start)))


def _fetching_ahead(images: Iterator[AnnotatedImage]) -> Iterator[AnnotatedImage]:
    """Hand the images on, while the files of the next ones are fetched."""
    images, ahead = tee(images)
    fetched = storage.fetching_all(path for image in ahead for path in image.paths)
    return (image._replace(paths=list(islice(fetched, len(image.paths)))) for image in images)


def _stamp(path: str) -> str:
    try:
        return storage.stamp(path)
    except MissingFileError:
        return MISSING_STAMP
