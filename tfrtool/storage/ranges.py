"""Reading over a network: by offset, with bounded retries."""

import io
import time
from abc import abstractmethod
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, TypeVar

from tfrtool.errors import StorageError
from tfrtool.parallel import read_ahead

T = TypeVar("T")

ATTEMPTS = 5

_FIRST_PAUSE_SECONDS = 0.2
_BLOCKS_BEFORE_READING_AHEAD = 2  # so that a short look fetches no more than it needs
_LARGEST_BLOCK = 8 << 20
# Asking again would get the same answer.
_FINAL = (FileNotFoundError, PermissionError, IsADirectoryError, StorageError)


def with_retries(attempt: Callable[[], T]) -> T:
    for failures in range(ATTEMPTS - 1):
        try:
            return attempt()
        except _FINAL:
            raise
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

    def __init__(self, size: int | None, stamp: str) -> None:
        self.size, self.stamp = size, stamp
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
        data = with_retries(lambda: self._fetch_some(size)) if size > 0 else b""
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
        while block := self.read(size):
            yield block
            size = min(2 * size, _LARGEST_BLOCK)
