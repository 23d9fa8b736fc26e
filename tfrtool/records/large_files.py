"""Quick ways to read a large file. On any doubt, the ordinary reader takes over from that place.

A plain local file is cut where frames seem to start, and threads read and check the pieces. A
guess is proved when the frames of the piece before it end exactly there.
"""

import os
import struct
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO
from weakref import WeakSet

from tfrtool import kernel, storage
from tfrtool.errors import DataLossError
from tfrtool.kernel.types import FRAME_OVERHEAD, HEADER_SIZE, Buffer
from tfrtool.parallel import (
    keep_freed_memory,
    read_ahead,
    refuse_after_fork,
    unless_forked,
    worker_count,
)
from tfrtool.records.headers import declared_length, starts_with_record
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import Block, FileReader, within_span
from tfrtool.records.spans import span_of

PIECE_SIZE = 4 << 20
READ_AHEAD_FROM = 8 << 20  # the file size above which threads read ahead

_LONGEST_FRAME = 16 << 20  # a longer one is left to the ordinary reader, which doubts its length
_SEARCH_SIZES = (1 << 12, 1 << 16, 1 << 20)
_MOST_THREADS = 4
_INT64 = struct.Struct("q")

# One for each file being read. They share one distance ahead, since `interleave` opens many.
_pools: WeakSet[ThreadPoolExecutor] = WeakSet()


def read_file(
    path: str,
    size: int | None,
    inputs: Inputs,
    first: int,
    offset: int = 0,
    record: int = 0,
    *,
    warns: bool = True,
) -> Generator[Block, None, None]:
    """What `FileReader(path, inputs, first).blocks(offset, record)` yields, read ahead if large.

    A pipe has no `size` and is never read ahead: a thread that waits on it could not be stopped.
    """
    ordinary, span = FileReader(path, inputs, first), span_of(path)
    ordinary.warns = warns
    if (size or 0) <= READ_AHEAD_FROM:
        return ordinary.blocks(offset, record)
    if inputs.on_damage == "skip" and (span or not warns):
        return read_ahead(ordinary.blocks(offset, record), depth=4)
    read = partial(_read_ahead, path, inputs, first)
    if not span:
        return read(offset, record)
    return within_span(path, span, read, offset, record, is_strict=True)


def _read_ahead(
    path: str, inputs: Inputs, first: int, offset: int, record: int
) -> Generator[Block, None, None]:
    is_local = hasattr(os, "pread") and not storage.is_url(path)
    if is_local and not starts_with_record(storage.read_bytes(path, HEADER_SIZE)):  # compressed
        reader = FileReader(path, replace(inputs, on_damage="raise"), first)
        reader.stream.is_hasty = True
        keep_freed_memory()
        with suppress(DataLossError), closing(reader.blocks(offset, record)) as blocks:
            for block in blocks:
                yield block
                offset, record = block.offset(len(block)), record + len(block)
            return
    elif is_local:
        with storage.open_read(path) as stream, storage.reporting("read", path):
            size = os.fstat(stream.fileno()).st_size
            with closing(_checked_pieces(path, stream, offset, size, inputs)) as pieces:
                for data, bounds in pieces:
                    yield Block(str(path), first + record, record, data, offset, bounds)
                    offset, record = offset + len(data), record + len(bounds) - 1
                    if offset == size == os.fstat(stream.fileno()).st_size:
                        return
    yield from read_ahead(FileReader(path, inputs, first).blocks(offset, record), depth=4)


def _checked_pieces(
    path: str, stream: IO[bytes], offset: int, size: int, inputs: Inputs
) -> Generator[tuple[Buffer, memoryview], None, None]:
    """The data and bounds of each piece from `offset`, until one is not all intact frames."""

    def check(start: int, end: int) -> tuple[Buffer, memoryview] | None:
        data = kernel.allocate(length := end - start)
        if not kernel.read_ranges(stream.fileno(), _INT64.pack(start), _INT64.pack(length), data):
            return None
        storage.check_version(path, stream)
        bounds = memoryview(kernel.scan(data, 0, inputs.max_record_size)[0]).cast("q")
        return (data, bounds) if bounds[-1] == length else None

    threads, owner = min(worker_count(), _MOST_THREADS), os.getpid()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="tfrtool")
    tasks = (pool.submit(check, *cut) for cut in _cuts(stream.fileno(), offset, size))
    pending: deque[Future[tuple[Buffer, memoryview] | None]] = deque()

    def submit_more() -> int:
        depth = max((threads + 1) // len(_pools), 1)
        pending.extend(islice(tasks, max(depth - len(pending), 0)))
        return len(pending)

    _pools.add(pool)
    with unless_forked(partial(pool.shutdown, cancel_futures=True)):
        while submit_more() and (piece := pending.popleft().result()):
            submit_more()
            yield piece
            refuse_after_fork(owner)


def _cuts(file: int, start: int, size: int) -> Iterator[tuple[int, int]]:
    """The start and end of each piece. They stop early where no frame is found."""
    header = os.pread(file, HEADER_SIZE, start)
    while (length := declared_length(header)) is not None:
        if (frame_size := length + FRAME_OVERHEAD) > _LONGEST_FRAME:
            return
        # Where all records have one size, this is the start of a frame, and no search is needed.
        frames = PIECE_SIZE // frame_size if frame_size < PIECE_SIZE // 8 else 1
        end, header = _next_header(file, start + frames * frame_size, size)
        if end == start:
            return
        yield start, end
        start = end


def _next_header(file: int, offset: int, size: int) -> tuple[int, bytes]:
    """The first header from `offset`, with its place. If none is near, that place has no bytes."""
    for amount in _SEARCH_SIZES:
        data = os.pread(file, amount, offset)
        if (found := kernel.find_header(data, 0)) >= 0:
            return offset + found, data[found : found + HEADER_SIZE]
    return min(offset + len(data), size), b""
