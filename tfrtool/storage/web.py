"""Reading http and https addresses.

This uses the standard library, not fsspec: a file is one streamed request that resumes by `Range`,
and a server that ignores `Range` must be noticed, or its answer would be read as other bytes.
"""

import errno
import io
import re
from base64 import b64encode
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException, HTTPResponse, IncompleteRead
from typing import IO, Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from tfrtool.errors import StorageError
from tfrtool.storage.base import FileInfo, Store
from tfrtool.storage.pins import Version, changed_error
from tfrtool.storage.ranges import RangeReader, with_retries

_TIMEOUT_SECONDS = 60
_SKIP_PIECE = 1 << 20


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except HTTPError as error:
        error.close()
        answer = f"the server answered {error.code} {error.reason}"
        if error.code in (404, 410):
            raise FileNotFoundError(errno.ENOENT, answer) from None
        if error.code < 500 and error.code not in (408, 429):
            raise PermissionError(errno.EACCES, answer) from None
        raise OSError(answer) from None
    except URLError as error:
        raise OSError(str(error.reason)) from None
    except (HTTPException, ValueError) as error:
        raise OSError(f"the request failed ({type(error).__name__})") from None


def _get(url: str, offset: int, last: int | None = None) -> HTTPResponse:
    """Request a range. Even a size is asked with GET, as a signed address allows one method."""
    parts = urlsplit(url)
    credentials, _, host = parts.netloc.rpartition("@")
    address = parts._replace(netloc=host, path=quote(parts.path, "/%:@+=,;")).geturl()
    request = Request(address)
    if credentials:
        token = b64encode(unquote(credentials).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    if offset or last is not None:
        request.add_header("Range", f"bytes={offset}-{'' if last is None else last}")
    response: HTTPResponse = urlopen(request, timeout=_TIMEOUT_SECONDS)
    return response


def _describe(response: HTTPResponse) -> tuple[int, int | None, str]:
    """Where the body starts in the file, the file's size, and its stamp."""
    headers = response.headers
    start, size = 0, response.length
    if response.status == 206:
        if not (span := re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", headers["Content-Range"] or "")):
            raise OSError("the server sent a part of the file without saying which")
        start, size = int(span[1]), None if span[2] == "*" else int(span[2])
    return start, size, f"{size}:{headers['ETag'] or headers['Last-Modified']}"


def _look_up(url: str) -> tuple[int | None, str]:
    def attempt() -> tuple[int | None, str]:
        with _as_os_errors():
            try:
                response = _get(url, 0, 0)
            except HTTPError as error:
                if error.code != 416:
                    raise
                response = _get(url, 0)  # an empty file has no byte 0
            with response:
                return _describe(response)[1:]

    return with_retries(attempt)


class _WebReader(RangeReader):
    def __init__(self, url: str) -> None:
        self._url = url
        self._response: HTTPResponse | None = None
        self._at = 0  # the file offset of the response's next byte
        super().__init__(*_look_up(url))

    def fetch(self, offset: int, count: int) -> bytes:
        try:
            with _as_os_errors():
                if self._response is None or not 0 <= offset - self._at <= _SKIP_PIECE:
                    self._connect(offset)
                while self._at < offset:  # also where the server knows no ranges
                    if not self._receive(min(offset - self._at, _SKIP_PIECE)):
                        raise ConnectionError("the connection ended early")
                return self._receive(count)
        except BaseException:
            self._disconnect()
            raise

    def _connect(self, offset: int) -> None:
        self._disconnect()
        self._response = _get(self._url, offset)
        self._at, _, stamp = _describe(self._response)
        if stamp != self.stamp or self._at > offset:
            raise changed_error(self._url)

    def _receive(self, count: int) -> bytes:
        response: Any = self._response
        try:
            data: bytes = response.read(count)
        except IncompleteRead as error:
            if not (data := error.partial):
                raise
            self._disconnect()
        self._at += len(data)
        if not data and self.size is not None:
            raise ConnectionError(f"the connection ended at byte {self._at:,} of {self.size:,}")
        if not data and not response.chunked:
            raise StorageError(
                f"{self._url} came with no length, so a cut download would look complete",
                hint="Download it, and read the copy.",
            )
        return data

    def _disconnect(self) -> None:
        if self._response:
            self._response.close()
        self._response = None

    def close(self) -> None:
        self._disconnect()
        super().close()


class WebStore(Store):
    def info(self, path: str) -> FileInfo | None:
        if not path.endswith("/"):  # a folder's address would only give a page about it
            with suppress(FileNotFoundError):
                size, stamp = _look_up(path)
                return FileInfo(path, False, size, Version(stamp))
        return None

    def open_read(self, path: str) -> IO[bytes]:
        return io.BufferedReader(_WebReader(path))

    def chunks(self, stream: Any, chunk_size: int) -> Generator[bytes, None, None]:
        yield from stream.raw.chunks(chunk_size)

    def stamp(self, path: str, stream: Any = None) -> str:
        return str(stream.raw.stamp) if stream else _look_up(path)[1]
