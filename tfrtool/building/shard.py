"""The unit of work: one shard, read, made and written where the task runs."""

import hashlib
import json
import os
from array import array
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from tfrtool import storage
from tfrtool.building.maker import GONE, MadeRecord, RecordMaker
from tfrtool.errors import MissingFileError, StorageError
from tfrtool.kernel.types import FRAME_OVERHEAD
from tfrtool.parallel import Progress, run_in_order
from tfrtool.records.output import Output
from tfrtool.records.shards import overflows
from tfrtool.records.writer import PartWriter
from tfrtool.sources.images.listing import Listing, Skipped


@dataclass(frozen=True)
class ShardTask:
    listing: Listing
    maker: RecordMaker
    output: Output
    index: int
    compression: str
    size_limit: int | None  # the shard ends early rather than pass this
    jobs: int | None

    def made(self) -> Generator[MadeRecord, None, None]:
        return run_in_order(partial(self.maker.make, self.listing), self.listing, jobs=self.jobs)

    @property
    def receipt_path(self) -> str:
        return self.output.staged_path(f"{self.index}.done")


@dataclass
class Receipt:
    """What went into a finished shard. It is saved beside it, for `--resume`."""

    rows: int = 0  # of the listing, with those that were skipped
    records: int = 0
    size: int | None = None
    stamps: str = ""  # a digest of those of the images
    conversions: Counter[str] = field(default_factory=Counter)
    skipped: list[Skipped] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    resumed: bool = False


def _framed_size(made: MadeRecord) -> int:
    return len(made.record) + FRAME_OVERHEAD if isinstance(made.record, bytes) else 0


@contextmanager
def _removed_on_failure(output: Output, attempt: str) -> Iterator[None]:
    """Finished shards may be kept for `--resume`, but half of one is of no use."""
    try:
        yield
    except BaseException:
        if not output.is_stream:
            with suppress(StorageError):
                storage.remove(output.staged_path(attempt))
        raise


def build_shard(task: ShardTask, progress: Progress | None = None) -> Receipt:
    # Each attempt has files of its own until it is done, so a retried task harms nothing.
    attempt = f"{task.index}.{os.urandom(4).hex()}"
    output, receipt, stamps = task.output, Receipt(), hashlib.sha256()
    features: set[str] = set()
    with (
        _removed_on_failure(output, attempt),
        PartWriter(output, attempt, task.compression) as writer,
        closing(task.made()) as records,
    ):
        for made in records:
            if overflows(writer.framed_size, _framed_size(made), task.size_limit):
                break
            if isinstance(made.record, bytes):
                writer.write(made.record)
            else:
                receipt.skipped.append(made.record)
            receipt.rows += 1
            receipt.conversions.update(made.conversions)
            features.update(made.features)
            stamps.update(f"{made.stamp}\n".encode())
            if progress:
                progress(1, None)
    receipt.records, receipt.stamps = writer.records, stamps.hexdigest()
    receipt.features = sorted(features)
    if not output.is_stream:
        receipt.size = storage.size_of(output.staged_path(attempt))
        storage.rename(output.staged_path(attempt), output.staged_path(task.index))
        with output.open(attempt) as stream:
            stream.write(json.dumps(vars(receipt)).encode())
        storage.rename(output.staged_path(attempt), task.receipt_path)
    return receipt


def measure(task: ShardTask) -> "array[int]":
    """Each row's size in a shard, or 0 where it is skipped."""
    return array("I", map(_framed_size, task.made()))


def saved_receipt(task: ShardTask) -> Receipt | None:
    """The receipt of this shard, if an earlier run finished it."""
    try:
        saved = json.loads(storage.read_bytes(task.receipt_path))
        receipt = Receipt(**saved | {"resumed": True})
    except (MissingFileError, ValueError, TypeError):
        return None
    receipt.conversions = Counter(saved["conversions"])
    receipt.skipped = [Skipped(*each) for each in saved["skipped"]]
    return receipt if storage.size_of(task.output.staged_path(task.index)) == receipt.size else None


def images_are_unchanged(task: ShardTask, receipt: Receipt) -> bool:
    def stamp(path: str) -> str:
        try:
            return storage.stamp(path)
        except MissingFileError:
            return GONE

    stamps = hashlib.sha256()
    for entry in task.listing.select(slice(receipt.rows)):
        stamps.update(f"{stamp(task.listing.path(entry))}\n".encode())
    return stamps.hexdigest() == receipt.stamps
