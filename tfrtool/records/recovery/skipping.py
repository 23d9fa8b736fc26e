"""Salvage over a file, a pipe or a compressed stream, which may itself be broken."""

import sys
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from tfrtool import storage
from tfrtool.records.compression import BrokenStream
from tfrtool.records.losses import LossKind
from tfrtool.records.recovery.lookahead import ByteSource, SeekableSource, SpooledSource
from tfrtool.records.recovery.salvage import Frames, Gap, Piece, Salvager, without_echoes

if TYPE_CHECKING:
    from tfrtool.records.stream import ByteStream


class Break(NamedTuple):
    """Where a compressed stream broke. How much is lost from `start` on is unknown."""

    start: int
    reason: str
    kind: LossKind


_Breaks: TypeAlias = deque[Break]


def salvage_stream(
    stream: "ByteStream",
    offset: int,
    unread: Iterator[bytes],
    broken: BrokenStream | None,
    max_length: int,
    keep_doubtful: bool,
) -> Generator[Piece | Break, None, None]:
    """The pieces from `offset`. `unread` has the bytes from there, up to `broken` if it is set."""
    breaks: _Breaks = deque()
    source: ByteSource
    with ExitStack() as stack:
        if stream.is_seekable():
            file = stack.enter_context(storage.open_read(stream.path))
            source = SeekableSource(file, stream.path, stream.reached)
        else:
            chunks = stack.enter_context(
                closing(_chunks_past_breaks(stream, offset, unread, broken, breaks))
            )
            source = stack.enter_context(closing(SpooledSource(chunks, offset, stream.passed)))
        pieces = Salvager(source, offset, max_length, keep_doubtful).pieces()
        if not keep_doubtful and stream.may_be_garbled():
            pieces = without_echoes(pieces, source)
        for piece in pieces:
            if isinstance(piece, Frames):
                yield from _take(breaks, piece.offset + piece.bounds[-1] - 1)
            if isinstance(piece, Gap) and (causes := _take(breaks, piece.end)):
                yield causes[-1]._replace(start=piece.start)
            else:
                yield piece
        yield from _take(breaks, sys.maxsize)


def _chunks_past_breaks(
    stream: "ByteStream",
    offset: int,
    chunks: Iterator[bytes] | None,
    broken: BrokenStream | None,
    breaks: _Breaks,
) -> Generator[bytes, None, None]:
    """All that can be inflated. Each break that this goes past is added to `breaks`."""
    while chunks is not None:
        try:
            for chunk in chunks:
                offset += len(chunk)
                yield chunk
        except BrokenStream as error:
            broken = error
        if broken is None:
            return
        breaks.append(Break(offset, str(broken), broken.kind))
        chunks, broken = stream.chunks_after(broken), None


def _take(breaks: _Breaks, up_to: int) -> list[Break]:
    taken = []
    while breaks and breaks[0].start <= up_to:
        taken.append(breaks.popleft())
    return taken
