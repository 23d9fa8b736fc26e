"""Where each record of an uncompressed file starts, from an index file or from the file itself."""

import io
from array import array
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import IO, TypeAlias

from tfrtool import storage
from tfrtool.errors import UsageError, warn
from tfrtool.kernel.types import FRAME_OVERHEAD, HEADER_SIZE
from tfrtool.records.compression import detect_compression
from tfrtool.records.headers import declared_length
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import Block, FileReader
from tfrtool.records.replacing import INDEX_SUFFIX
from tfrtool.records.spans import span_of
from tfrtool.records.stream import CHUNK_SIZE

# The start of each record, then the end of the last: 8 bytes per record.
Offsets: TypeAlias = "array[int]"


_SPOT_CHECKS = 16
# From this average size, hopping from header to header beats reading everything.
_HOP_FROM = 16384


def is_seekable(path: str) -> bool:
    """Whether a record can be read without those before it: a plain file, not a pipe."""
    return (
        storage.size_of(path) is not None
        and detect_compression(storage.read_bytes(path, HEADER_SIZE)) == "none"
    )


def require_seekable(path: str, purpose: str) -> None:
    if not is_seekable(path):
        raise UsageError(
            f"{purpose} needs uncompressed files, and {path} is compressed or a stream",
            hint="Make a plain copy: tfrtool repack FILES -o plain.tfrecord --compression none",
        )


def scan_offsets(path: str, inputs: Inputs, first: int = 0) -> Offsets:
    """Find the offsets in a seekable file itself. `first` numbers its first record in messages."""
    if span_of(path):
        return _span_offsets(FileReader(path, inputs, first).blocks())
    offsets = array("q", [0])
    size = storage.size_of(path) or 0
    with storage.open_read(path) as stream, storage.reporting("read", path):
        while (end := _frame_end(stream, offsets[-1])) and _HOP_FROM * len(offsets) <= end <= size:
            offsets.append(end)
    if offsets[-1] < size:  # small records, or damage, which the reader describes
        for block in FileReader(path, inputs, first).blocks(offsets[-1], len(offsets) - 1):
            offsets.extend([block.data_offset + bound for bound in block.bounds[1:].tolist()])
    return offsets


def _span_offsets(blocks: Iterable[Block]) -> Offsets:
    offsets = array("q", [0])
    for block in blocks:
        offsets[-1:] = array("q", map(block.offset, range(len(block) + 1)))
    return offsets


def _frame_end(stream: IO[bytes], offset: int) -> int | None:
    stream.seek(offset)
    length = declared_length(stream.read(HEADER_SIZE))
    return None if length is None else offset + length + FRAME_OVERHEAD


def write_index(blocks: Iterable[Block], stream: IO[bytes]) -> None:
    """Write one line per record: where its frame starts, and its size."""
    for block in blocks:
        base, bounds = block.data_offset, block.bounds.tolist()
        lines = [b"%d %d\n" % (base + start, end - start) for start, end in pairwise(bounds)]
        stream.write(b"".join(lines))


def read_index(path: str) -> "Offsets | None":
    """The offsets in `path`.idx. None when there is none or, with a warning, when it is stale."""
    if span_of(path):  # an index is of the whole file
        return None
    index = storage.with_suffix(path, INDEX_SUFFIX)
    if path == storage.STANDARD_STREAM or not ((found := storage.probe(index)) and found.size):
        return None
    offsets = _parse_index(index)
    if offsets is None or storage.is_newer(path, index) or not _fits(offsets, path, index):
        warn(f"{index} is stale and was not used. `tfrtool index --force` renews it.")
        return None
    return offsets


def _parse_index(index: str) -> "Offsets | None":
    offsets = array("q", [0])
    with storage.open_read(index) as stream, storage.reporting("read", index):
        while lines := stream.readlines(1 << 20):
            try:
                numbers = array("q", map(int, b"".join(lines).split()))
                bounds = array("q", accumulate(numbers[1::2], initial=offsets[-1]))
            except (ValueError, OverflowError):
                return None
            if bounds[:-1] != numbers[0::2] or min(numbers[1::2], default=16) < FRAME_OVERHEAD:
                return None
            offsets += bounds[1:]
    return offsets


def _fits(offsets: Offsets, path: str, index: str) -> bool:
    """Whether the offsets fit the file's size and headers.

    A sample of the headers will do only for a large file that has not changed since its index did.
    """
    count, size = len(offsets) - 1, offsets[-1]
    if not count or size != storage.size_of(path):
        return False
    with storage.open_read(path) as stream, storage.reporting("read", path):
        rows: Iterable[int] = range(count)
        if size > CHUNK_SIZE and storage.changed_before(path, index):
            rows = sorted({(count - 1) * step // _SPOT_CHECKS for step in range(_SPOT_CHECKS + 1)})
        elif size < _HOP_FROM * count:
            stream = io.BufferedReader(stream, CHUNK_SIZE)  # type: ignore[type-var]
        return all(_frame_end(stream, offsets[row]) == offsets[row + 1] for row in rows)
