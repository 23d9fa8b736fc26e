"""Reading http and https addresses.

This does not use fsspec: a file is one streamed request that resumes by `Range`, and a server that
ignores `Range` must be noticed, or its answer would be read as other bytes.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from urllib3 import BaseHTTPResponse

from tfrtool.errors import MissingFileError, StorageError, UsageError
from tfrtool.storage import http
from tfrtool.storage.options import options_for
from tfrtool.storage.pins import FileInfo, Version, changed_error, found_earlier, options_of
from tfrtool.storage.ranges import RangeReader, RemoteStore, with_retries
from tfrtool.storage.urls import without_tail

_SKIP_PIECE = 1 << 20
_NO_TAG = "None"  # in the stamp of a file for which the server sends no tag


@dataclass
class _Download:
    response: BaseHTTPResponse
    at: int  # the file offset of the response's next byte
    is_broken: bool = False

    def receive(self, count: int) -> bytes:
        """Up to `count` bytes. What arrived before a failure is kept."""
        pieces = []
        try:
            with http.as_os_errors():
                while count and (piece := self.response.read1(count, decode_content=False)):
                    pieces.append(piece)
                    count -= len(piece)
                    self.at += len(piece)
        except OSError:
            self.is_broken = True
        return b"".join(pieces)


class WebReader(RangeReader):
    """Reads the version `found`. Each response is checked against it."""

    def __init__(self, found: FileInfo) -> None:
        self._download: _Download | None = None
        super().__init__(found.path, found.size, found.version or Version(""))
        self._validator = self.version.tag if self.version.tag.startswith('"') else None
        self._has_begun = self._was_dropped = False

    def request(self, headers: Mapping[str, str]) -> BaseHTTPResponse:
        return _get(self.url, headers)

    def is_same(self, response: BaseHTTPResponse) -> bool:
        """Whether nothing in a response speaks of another version."""
        answer = http.describe(response)
        if None not in (answer.size, self.size) and answer.size != self.size:
            return False
        if answer.tag is None or self.version.tag == _NO_TAG:
            return True
        return answer.tag.removeprefix("W/") == self.version.tag.removeprefix("W/")

    def can_resume(self, response: BaseHTTPResponse) -> bool:
        """Whether a response is provably of the version that was being read."""
        return self._validator is not None and http.describe(response).tag == self._validator

    def fetch(self, offset: int, count: int) -> bytes:
        # Taken out while in use, since closing a response would wait for a read that hangs.
        download, self._download = self._download, None
        if download and not 0 <= offset - download.at <= _SKIP_PIECE:
            download.response.close()
            download = None
        download = download or self._connect(offset)
        try:
            data = self._read_from(download, offset, count)
        except BaseException:
            download.is_broken = True
            raise
        finally:
            if download.is_broken:
                self._was_dropped = self._has_begun
                download.response.close()
            else:
                self._download = download
        return data

    def _connect(self, offset: int) -> _Download:
        headers = {"Range": f"bytes={offset}-"} if offset else {}
        if offset and self._validator:
            headers["If-Range"] = self._validator
        with http.as_os_errors():
            response = self.request(headers)
        try:
            answer = http.describe(response)
            if response.status == 416 or answer.start > offset or not self.is_same(response):
                raise changed_error(self.url)
            if self._was_dropped and not self.can_resume(response):
                raise StorageError(
                    f"the connection to {self.url} dropped at byte {offset:,}, and the server "
                    "gives no proof that the file is still the same",
                    hint="Run it again, or download the file and read the copy.",
                )
        except BaseException:
            response.close()
            raise
        if not self._has_begun:
            self._validator = answer.validator
        return _Download(response, answer.start)

    def _read_from(self, download: _Download, offset: int, count: int) -> bytes:
        # This also skips to the offset where the server knows no ranges.
        while download.at < offset and not download.is_broken:
            if not download.receive(min(offset - download.at, _SKIP_PIECE)):
                break
        data = download.receive(count) if download.at == offset and not download.is_broken else b""
        if download.at == self.size and download.receive(1):  # a chunked body stated no size
            raise changed_error(self.url)
        if data:
            self._has_begun = True
        elif self.size is not None:
            raise ConnectionError(f"the connection ended at byte {download.at:,} of {self.size:,}")
        elif download.is_broken or download.at < offset:
            raise ConnectionError(f"the connection ended at byte {download.at:,}")
        elif not download.response.chunked and download.response.length_remaining is None:
            raise StorageError(
                f"{self.url} came with no length, so a cut download would look complete",
                hint="Download it, and read the copy.",
            )
        return data

    def close(self) -> None:
        if self._download:
            self._download.response.close()
        super().close()


def _get(url: str, headers: Mapping[str, str]) -> BaseHTTPResponse:
    given = options_for("https", options_of(url)).get("headers", {})
    if not isinstance(given, Mapping):
        hint = "Name each one, as in headers.Authorization=VALUE."
        raise UsageError("the storage option headers is not a set of headers", hint=hint)
    for name, value in given.items():
        if not str(value).isprintable():
            hint = "Remove the line break or control character."
            raise UsageError(f"the header {name} is not one line of text", hint=hint)
    return http.get(url, {name: str(value) for name, value in given.items()}, headers)


def _look_up(url: str) -> FileInfo:
    """Even a size is asked with GET, as a signed address allows one method."""

    def attempt() -> FileInfo:
        with http.as_os_errors():
            response = _get(url, {"Range": "bytes=0-0"})
            if response.status == 416:  # an empty file has no byte 0
                response.close()
                response = _get(url, {})
            try:
                answer = http.describe(response)
                if response.length_remaining == 1:
                    response.drain_conn()  # so that the connection can be used again
            finally:
                response.close()
        tag = _NO_TAG if answer.tag is None else answer.tag
        return FileInfo(url, False, answer.size, Version(f"{answer.size}:{tag}"))

    return with_retries(url, attempt)


class WebStore(RemoteStore):
    def info(self, path: str) -> FileInfo | None:
        if not without_tail(path).endswith("/"):  # a folder's address gives only a page about it
            with suppress(FileNotFoundError):
                return _look_up(path)
        return None

    def glob(self, pattern: str) -> list[str]:
        hint = "Name each file, or a shard set as name@N."
        raise MissingFileError(f"{pattern}: a web server's files cannot be listed", hint=hint)

    def reader(self, path: str) -> RangeReader:
        found = found_earlier(path)
        # An empty file is never requested, so only a fresh look would show that it has changed.
        return WebReader(found._replace(path=path) if found and found.size else _look_up(path))

    def stamp(self, path: str) -> str:
        return self.reader(path).stamp

    def is_far(self, path: str) -> bool:
        return True
