"""A damaged file's bytes at any offset ahead of the reader, and the checksum of any stretch."""

import functools
import tempfile
from array import array
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO, Protocol

from fastcrc import crc32

from tfrtool import storage
from tfrtool.kernel.types import FOOTER_SIZE, HEADER_SIZE
from tfrtool.records.compression import WINDOW_SIZE

_IN_MEMORY = 16 << 20
_STEP = 1 << 13  # between two stored checksums
_POLYNOMIAL = 0x82F63B78


class ByteSource(Protocol):
    def read(self, offset: int, size: int) -> bytes:
        """`size` bytes, or fewer at the end."""

    def release(self, offset: int) -> None:
        """Nothing more than a deflate window before `offset` will be read again."""


class SeekableSource:
    def __init__(self, stream: IO[bytes], path: str, passed: Callable[[int], None]) -> None:
        self._stream = stream
        self._path = path
        self._passed = passed
        self._size = storage.size_of(path) or 0

    def read(self, offset: int, size: int) -> bytes:
        if offset >= self._size:
            return b""
        with storage.reporting("read", self._path):
            self._stream.seek(offset)
            return self._stream.read(min(size, self._size - offset))

    def release(self, offset: int) -> None:
        self._passed(offset)


class SpooledSource:
    """A pipe or an inflating stream. What is read ahead waits in memory, then in a file."""

    def __init__(self, chunks: Iterator[bytes], offset: int, before: bytes = b"") -> None:
        self._chunks = chain([before], chunks)
        self._start = self._end = offset - len(before)
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115

    def read(self, offset: int, size: int) -> bytes:
        with storage.reporting("write", "a temporary file"):
            while self._end < offset + size and (chunk := next(self._chunks, None)) is not None:
                self._spool.seek(self._end - self._start)
                self._end += self._spool.write(chunk)
            if offset >= self._end:
                return b""
            self._spool.seek(offset - self._start)
            return self._spool.read(min(size, self._end - offset))

    def release(self, offset: int) -> None:
        # Drop the passed bytes only when they outnumber the rest, which keeps the copying linear.
        offset -= WINDOW_SIZE
        if offset - self._start < max(self._end - offset, _IN_MEMORY // 4):
            return
        with storage.reporting("write", "a temporary file"), self._spool as old:
            self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
            old.seek(offset - self._start)
            while chunk := old.read(1 << 20):
                self._spool.write(chunk)
        self._start = offset

    def close(self) -> None:
        self._spool.close()


class Checksums:
    """The checksum of any stretch in constant time, after one pass over its bytes.

    Checking each of many headers that declare long lengths directly would take quadratic time.
    A CRC is linear, so that of a stretch follows from those of the bytes before each of its ends.
    """

    def __init__(self, source: ByteSource, origin: int) -> None:
        self._source = source
        self._origin = origin
        self._steps = array("L", [0])  # the CRC from the origin up to each step

    def release(self, offset: int) -> None:
        if offset >= self._origin + _STEP * (len(self._steps) - 1):
            self._origin, self._steps = offset, array("L", [0])

    def masked(self, start: int, end: int) -> int:
        """As TFRecord stores it. The source must reach `end`."""
        if end - start <= _STEP:
            crc = crc32.iscsi(self._source.read(start, end - start))
        else:
            crc = self._up_to(end) ^ _shifted(self._up_to(start), end - start)
        return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF

    def payload_holds(self, start: int, end: int) -> bool:
        """Whether the payload of a frame from `start` to `end` is all there and is intact."""
        footer = self._source.read(end - FOOTER_SIZE, FOOTER_SIZE)
        return len(footer) == FOOTER_SIZE and int.from_bytes(footer, "little") == (
            self.masked(start + HEADER_SIZE, end - FOOTER_SIZE)
        )

    def _up_to(self, offset: int) -> int:
        index, rest = divmod(offset - self._origin, _STEP)
        while (known := len(self._steps) - 1) < index:
            data = self._source.read(self._origin + known * _STEP, min(index - known, 128) * _STEP)
            for start in range(0, len(data) or 1, _STEP):
                piece = data[start : start + _STEP]
                self._steps.append(crc32.iscsi(piece, self._steps[-1]))
        return crc32.iscsi(self._source.read(offset - rest, rest), self._steps[index])


def frame_holds(path: str, start: int, end: int) -> bool:
    """Check a plain file's frame without holding it in memory."""
    with storage.open_read(path) as stream:
        source = SeekableSource(stream, path, lambda _: None)
        return Checksums(source, start).payload_holds(start, end)


def _shifted(crc: int, byte_count: int) -> int:
    """What a CRC contributes to that of its bytes followed by `byte_count` more."""
    for power in range(byte_count.bit_length()):
        if byte_count >> power & 1:
            crc = _shifted_by_power(crc, power)
    return crc


def _shifted_by_power(crc: int, power: int) -> int:
    a, b, c, d = _shift_tables(power)
    return a[crc & 255] ^ b[crc >> 8 & 255] ^ c[crc >> 16 & 255] ^ d[crc >> 24]


@functools.cache
def _shift_tables(power: int) -> list[list[int]]:
    """For each byte of a CRC, its share after a shift by 2**power bytes."""

    def shift(crc: int) -> int:
        if power:
            return _shifted_by_power(_shifted_by_power(crc, power - 1), power - 1)
        for _ in range(8):
            crc = crc >> 1 ^ (_POLYNOMIAL if crc & 1 else 0)
        return crc

    return [[shift(value << bits) for value in range(256)] for bits in (0, 8, 16, 24)]
