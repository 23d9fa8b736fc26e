"""A file as a stream of decompressed bytes."""

from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from itertools import chain

from tfrtool import storage
from tfrtool.kernel.types import HEADER_SIZE
from tfrtool.parallel import Progress, read_ahead, unless_forked
from tfrtool.records.compression import (
    WINDOW_SIZE,
    BrokenStream,
    detect_compression,
    find_gzip_member,
    inflate,
    inflate_hastily,
)

CHUNK_SIZE = 1 << 20


class ByteStream:
    """A file's decompressed bytes, in chunks. `compression` is known once they have begun."""

    def __init__(
        self,
        path: str,
        progress: Progress | None = None,
        detect: Callable[[bytes], str] = detect_compression,
    ) -> None:
        self.path = path
        self.compression = "none"
        self._detect = detect
        self.head = b""  # the first bytes as stored
        self.stored_size = 0  # bytes read from storage so far
        self.observer: Callable[[bytes], object] | None = None  # is called with each stored chunk
        self.passed = b""  # the inflated bytes just before the reader's position
        self.is_hasty = False  # whether to inflate faster, at the price of a poor account of damage
        self._progress = progress
        self._reached = self._inflating_from = 0

    def chunks(self, offset: int = 0) -> Generator[bytes, None, None]:
        """From `offset` of the decompressed bytes. Only a plain file can jump there."""
        if offset and self._detect(storage.read_bytes(self.path, HEADER_SIZE)) == "none":
            yield from self._stored(offset)
            return
        stored = self._stored(0)
        with unless_forked(stored.close):
            head = b""
            while len(head) < HEADER_SIZE and (chunk := next(stored, b"")):
                head += chunk
            self.head, self.compression = head[:1024], self._detect(head)
            if self.compression == "none":
                yield from chain([head], stored)
                return
            inflater = inflate_hastily if self.is_hasty else inflate
            inflated = inflater(chain([head], stored), self.compression)
            # A thread is not worth starting for a small file, and could not be stopped on a pipe.
            with closing(read_ahead(inflated) if len(head) == CHUNK_SIZE else inflated) as chunks:
                for chunk in chunks:
                    if offset:
                        self.note_passed(chunk, min(offset, len(chunk)))
                    if offset < len(chunk):
                        yield chunk[offset:]
                    offset = max(0, offset - len(chunk))

    def is_seekable(self) -> bool:
        return self.compression == "none" and storage.size_of(self.path) is not None

    def note_passed(self, data: bytes, end: int) -> None:
        self.passed = (self.passed + data[max(0, end - WINDOW_SIZE) : end])[-WINDOW_SIZE:]

    def may_be_garbled(self) -> bool:
        """Whether damage may lie in the compressed data, not in what was compressed."""
        if self.compression == "none":
            return False
        if storage.size_of(self.path) is None:
            return True
        try:
            deque(ByteStream(self.path).chunks(), maxlen=0)
        except BrokenStream:
            return True
        return False

    def chunks_after(self, error: BrokenStream) -> Generator[bytes, None, None] | None:
        """The bytes from the next gzip member after a break, if there is one."""
        if self.compression != "gzip" or storage.size_of(self.path) is None:
            return None
        start = find_gzip_member(self.path, max(1, self._inflating_from + error.consumed - 3))
        if start is None or start <= self._inflating_from:
            return None
        self._inflating_from = start
        return inflate(self._stored(start), "gzip")

    def reached(self, offset: int) -> None:
        """Note how far the file has been read, as stored."""
        if (amount := offset - self._reached) > 0:
            self._reached = offset
            self.stored_size += amount
            if self._progress:
                self._progress(amount, None)

    def _stored(self, offset: int) -> Generator[bytes, None, None]:
        if not self._inflating_from:
            self._reached = offset
        with closing(storage.read_chunks(self.path, CHUNK_SIZE, offset)) as chunks:
            for chunk in chunks:
                offset += len(chunk)
                self.reached(offset)
                if self.observer:
                    self.observer(chunk)
                yield chunk
