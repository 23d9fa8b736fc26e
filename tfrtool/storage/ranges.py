"""Reading over a network: by offset, with bounded retries."""

import gzip
import io
import time
import zlib
from abc import abstractmethod
from collections.abc import Callable, Generator
from contextlib import closing
from typing import IO, Any, TypeVar

from tfrtool.errors import StorageError
from tfrtool.parallel import read_ahead
from tfrtool.storage.base import Store
from tfrtool.storage.patience import NOTICE_SECONDS, patiently, pause_as_asked
from tfrtool.storage.pins import Version

T = TypeVar("T")

ATTEMPTS = 5

_FIRST_PAUSE_SECONDS = 0.2
_BLOCKS_BEFORE_READING_AHEAD = 2  # so that a short look fetches no more than it needs
_LARGEST_BLOCK = 8 << 20
# Asking again would get the same answer.
_FINAL = (FileNotFoundError, PermissionError, IsADirectoryError, StorageError)


class Busy(OSError):
    """The server says when to ask again."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def with_retries(url: str, attempt: Callable[[], T]) -> T:
    return patiently(url, lambda: _retry(url, attempt))


def _retry(url: str, attempt: Callable[[], T]) -> T:
    for failures in range(ATTEMPTS - 1):
        try:
            return attempt()
        except _FINAL:
            raise
        except Busy as busy:
            pause_as_asked(url, busy.seconds)
        except OSError:
            time.sleep(_FIRST_PAUSE_SECONDS * 2**failures)
    try:
        return attempt()
    except _FINAL:
        raise
    except OSError as error:
        raise OSError(f"{error.strerror or error} (tried {ATTEMPTS} times)") from None


class RangeReader(io.RawIOBase):
    """A remote file. A connection that drops is an error or a retry, never the end of the file."""

    is_gzipped_by_store = False

    def __init__(self, url: str, size: int | None, version: Version, stamp: str = "") -> None:
        self.url, self.size, self.version = url, size, version
        self.stamp = stamp or version.stamp
        self._position = 0

    @abstractmethod
    def fetch(self, offset: int, count: int) -> bytes:
        """Up to `count` bytes from `offset`, in one attempt."""

    def _fetch_some(self, count: int) -> bytes:
        data = self.fetch(self._position, count)
        if not data and self.size is not None:
            raise ConnectionError(
                f"the connection ended at byte {self._position:,} of {self.size:,}"
            )
        return data

    def read(self, size: int = -1, /) -> bytes:
        if size < 0:
            return self.readall()
        if self.size is not None:
            size = min(size, self.size - self._position)
        data = with_retries(self.url, lambda: self._fetch_some(size)) if size > 0 else b""
        self._position += len(data)
        return data

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(_LARGEST_BLOCK), b""))

    def readinto(self, buffer: Any, /) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self.size or 0)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self.size is not None

    def chunks(self, chunk_size: int) -> Generator[bytes, None, None]:
        """The rest of the file. After the first few chunks, it is read ahead in growing blocks."""
        for _ in range(_BLOCKS_BEFORE_READING_AHEAD):
            if not (chunk := self.read(chunk_size)):
                return
            yield chunk
        with closing(read_ahead(self._growing_blocks(chunk_size))) as blocks:
            for block in blocks:
                for start in range(0, len(block), chunk_size):
                    yield block[start : start + chunk_size]

    def _growing_blocks(self, size: int) -> Generator[bytes, None, None]:
        while True:
            started = time.monotonic()
            if not (block := self.read(size)):
                return
            if time.monotonic() - started < NOTICE_SECONDS / 4:  # a slow line must not look dead
                size = min(2 * size, _LARGEST_BLOCK)
            yield block


class RemoteStore(Store):
    """A store whose files are read by a RangeReader."""

    @abstractmethod
    def reader(self, path: str) -> RangeReader: ...

    def open_read(self, path: str) -> IO[bytes]:
        return io.BufferedReader(self.reader(path))

    def chunks(self, stream: Any, chunk_size: int) -> Generator[bytes, None, None]:
        yield from stream.raw.chunks(chunk_size)

    def version(self, path: str, stream: Any) -> Version:
        version: Version = stream.raw.version
        return version

    def read_stamped(self, path: str) -> tuple[bytes, str]:
        with self.reader(path) as reader:
            data = reader.readall()
        if reader.is_gzipped_by_store:
            try:
                data = gzip.decompress(data)
            except (EOFError, zlib.error) as error:
                raise OSError(f"its gzip encoding is damaged: {error}") from None
        return data, reader.stamp
