"""gzip and zlib around a stream of frames."""

from collections.abc import Generator, Iterable, Iterator
from typing import IO, Any

from tfrtool import storage
from tfrtool.errors import check_choice
from tfrtool.records.headers import starts_with_record
from tfrtool.records.losses import LossKind

COMPRESSIONS = ("none", "gzip", "zlib")
WINDOW_SIZE = 1 << 15  # how far back deflate can refer
_WINDOW_BITS = {"gzip": 31, "zlib": 15}
_INFLATED_CHUNK = 1 << 20
_HASTY_CHUNK = 4 << 20
_DEFLATED_CHUNK = 1 << 18
_GZIP_MAGIC = b"\x1f\x8b\x08"
_SEARCH_CHUNK = 1 << 14  # inflates to 17 MB at most
_LEVEL = 3  # within a few percent of the default level's size, in half the time


class BrokenStream(Exception):
    """A compressed stream is damaged. The reader adds where, and raises DataLossError."""

    def __init__(self, reason: str, consumed: int, kind: LossKind = LossKind.DAMAGED) -> None:
        super().__init__(reason)
        self.kind = kind
        self.consumed = consumed  # compressed bytes before the one that was refused


def _zlib_ng() -> Any:
    from zlib_ng import zlib_ng  # its type stubs are wrong, hence Any

    return zlib_ng


def detect_compression(head: bytes) -> str:
    """Tell the compression from a file's first 12 bytes. Anything unknown counts as `none`."""
    # The checksum goes first, since a plain file's first length can look like either magic.
    if starts_with_record(head):
        return "none"
    # A damaged length can look like a magic too, but its high bytes are zeros.
    if head.startswith(b"\x1f\x8b"):
        return "none" if head[2:8] == bytes(6) else "gzip"
    is_deflate = len(head) >= 2 and head[0] & 0x8F == 8 and head[4:8] != bytes(4)
    return "zlib" if is_deflate and int.from_bytes(head[:2], "big") % 31 == 0 else "none"


def choose_compression(path: str, compression: str | None) -> str:
    """The compression asked for, in any letter case, or else the one that the name implies."""
    if compression is None:
        if storage.has_extension(path, ".gz"):
            return "gzip"
        return "zlib" if storage.has_extension(path, ".zlib") else "none"
    compression = compression.lower() or "none"
    check_choice("compression", compression, COMPRESSIONS)
    return compression


def inflate(chunks: Iterable[bytes], compression: str) -> Generator[bytes, None, None]:
    """Decompress every member, in bounded pieces. All that precedes any damage is yielded."""
    zlib_ng = _zlib_ng()
    member, received = None, 0
    for data in chunks:
        output = b""
        received += len(data)
        while data or (member and len(output) == _INFLATED_CHUNK):
            member = member or zlib_ng.decompressobj(_WINDOW_BITS[compression])
            before = member.copy()
            try:
                output = member.decompress(data, _INFLATED_CHUNK)
            except zlib_ng.error as error:
                pieces = list(_inflate_until_error(before, data, zlib_ng.error))
                yield b"".join(pieces)
                cause = str(error).rpartition(": ")[2]
                reason = f"the {compression} stream is damaged ({cause})"
                raise BrokenStream(reason, received - len(data) + len(pieces)) from error
            data = member.unused_data if member.eof else member.unconsumed_tail
            if member.eof:
                member = None
            if output:
                yield output
    if member:
        reason = f"truncated: the {compression} stream stops before its end"
        raise BrokenStream(reason, received, LossKind.TRUNCATED)


def inflate_hastily(chunks: Iterable[bytes], compression: str) -> Generator[bytes, None, None]:
    """Like `inflate`, but damage loses the piece that it is in, and is not described.

    It takes the GIL once for each piece, where `inflate` takes it each time its output doubles.
    """
    zlib_ng, member = _zlib_ng(), None
    for data in chunks:
        while data or (member and not member.needs_input):
            member = member or zlib_ng._ZlibDecompressor(_WINDOW_BITS[compression])
            try:
                output, data = member.decompress(data, _HASTY_CHUNK), b""
            except zlib_ng.error as error:
                raise BrokenStream("the stream is damaged", 0) from error
            if member.eof:
                data, member = member.unused_data, None
            if output:
                yield output
    if member:
        raise BrokenStream("the stream stops before its end", 0)


def _inflate_until_error(member: Any, data: bytes, error: type[Exception]) -> Iterator[bytes]:
    """Inflate byte by byte up to the damage, since a call that fails returns no output."""
    try:
        for index in range(len(data)):
            yield member.decompress(data[index : index + 1])
    except error:
        return


def find_gzip_member(path: str, offset: int) -> int | None:
    """Where the next whole member starts, in a file made by joining gzip files.

    A member counts only if another follows it or the file ends. Gzip data in a payload fails that.
    """
    zlib_ng = _zlib_ng()
    while data := storage.read_bytes(path, _SEARCH_CHUNK, offset):
        if (found := data.find(_GZIP_MAGIC)) < 0:
            offset += max(1, len(data) - len(_GZIP_MAGIC))
            continue
        start = offset = offset + found
        member = zlib_ng.decompressobj(_WINDOW_BITS["gzip"])
        try:
            while not member.eof and (data := storage.read_bytes(path, _SEARCH_CHUNK, offset)):
                member.decompress(data)
                offset += len(data) - len(member.unused_data)
        except zlib_ng.error:
            offset += 1
            continue
        if member.eof and storage.read_bytes(path, 3, offset) in (b"", _GZIP_MAGIC):
            return start
    return None


class Deflater:
    """Compresses what is written into `stream`, as one member with no name or time in it."""

    def __init__(self, stream: IO[bytes], compression: str) -> None:
        zlib_ng = _zlib_ng()
        self._stream = stream
        self._compressor = zlib_ng.compressobj(_LEVEL, zlib_ng.DEFLATED, _WINDOW_BITS[compression])
        self._pending = bytearray()

    def write(self, data: bytes) -> None:
        # The output depends on how the input is cut, so it is always cut in the same places.
        view = memoryview(data)
        while len(view) >= (room := _DEFLATED_CHUNK - len(self._pending)):
            self._stream.write(self._compressor.compress(self._pending + view[:room]))
            self._pending, view = bytearray(), view[room:]
        self._pending += view

    def finish(self) -> None:
        self._stream.write(self._compressor.compress(self._pending) + self._compressor.flush())
