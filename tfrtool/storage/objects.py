"""Reading one version of an object, in the way that its service has for that."""

import errno
from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import urlencode

from urllib3 import BaseHTTPResponse

from tfrtool.storage import http
from tfrtool.storage.clients import Located, as_os_errors
from tfrtool.storage.pins import FileInfo, Version, changed_error
from tfrtool.storage.ranges import RangeReader, with_retries
from tfrtool.storage.web import WebReader


def stamp_of(details: dict[str, Any]) -> str:
    """Unfinished builds have these stored, so the form must stay."""
    keys = ("ETag", "etag", "generation", "mtime", "LastModified", "created")
    return f"{details['size']}:{next((details[key] for key in keys if details.get(key)), '')}"


def file_info(path: str, details: dict[str, Any]) -> FileInfo:
    if details["type"] == "directory":
        return FileInfo(path, True, None)
    # Only keys that a listing and a look-up give in the same form. Google's etag also changes with
    # the metadata, so its generation comes first.
    keys = ("generation", "ETag", "etag", "mtime")
    tags = (details[key] for key in keys if isinstance(details.get(key), str | int | float))
    version = Version(f"{details['size']}:{next(tags, '')}")
    return FileInfo(path, False, details["size"], version, details.get("contentEncoding") == "gzip")


def open_object(place: Located, found: FileInfo | None) -> RangeReader:
    """Open the version `found`, which takes no request, or else the current one."""
    stamp = ""
    # An empty object is never requested, so only a fresh look would show that it has changed.
    if not (found and found.size and place.service):
        details = object_details(place)
        found, stamp = file_info(place.url, details), stamp_of(details)
        if found.is_folder:
            raise IsADirectoryError(errno.EISDIR, "it is a folder")
        found = as_served(place, found)
    if found.is_encoded:
        return _EncodedReader(place, found, stamp)
    if place.service == "gcs":
        return _GoogleReader(place, found, stamp)
    return (_S3Reader if place.service == "s3" else _FsspecReader)(place, found, stamp)


def object_details(place: Located) -> dict[str, Any]:
    """Look up what should be a file. gcsfs's `info` would also list, in case it is a folder."""
    filesystem = place.filesystem
    if place.service == "gcs" and (parts := filesystem.split_path(place.path))[1]:
        ask = partial(filesystem.call, "GET", "b/{}/o/{}", *parts[:2], generation=parts[2])
        details = place.ask(lambda: ask(json_out=True))
        return {**details, "type": "file", "size": int(details["size"])}
    return place.ask(lambda: dict(filesystem.info(place.path)))


def as_served(place: Located, found: FileInfo) -> FileInfo:
    """Drop the size of a gzip-encoded object if the server insists on inflating it."""
    if not found.is_encoded:
        return found

    def is_sent_as_stored() -> bool:
        with http.as_os_errors():
            response = _EncodedReader(place, found, "").request({"Range": "bytes=0-0"})
        response.close()
        return _is_gzip(response)

    return found if with_retries(place.url, is_sent_as_stored) else found._replace(size=None)


def _is_gzip(response: BaseHTTPResponse) -> bool:
    return response.headers.get("Content-Encoding") == "gzip"


class _ObjectReader(RangeReader):
    def __init__(self, place: Located, found: FileInfo, stamp: str) -> None:
        # This also keeps the file system alive. An archive closes its file when it is collected.
        self._place = place
        super().__init__(place.url, found.size, found.version or Version(""), stamp)


class _S3Reader(_ObjectReader):
    def fetch(self, offset: int, count: int) -> bytes:
        from fsspec.asyn import sync

        with as_os_errors():
            return bytes(sync(self._place.filesystem.loop, self._get, offset, count))

    async def _get(self, offset: int, count: int) -> Any:
        filesystem, etag = self._place.filesystem, self.version.tag
        bucket, key, version_id = filesystem.split_path(self._place.path)
        wanted = {"Range": f"bytes={offset}-{offset + count - 1}", **filesystem.req_kw}
        wanted |= {"IfMatch": etag} if etag else {}
        wanted |= {"VersionId": version_id} if version_id else {}
        try:
            answer = await filesystem._call_s3("get_object", Bucket=bucket, Key=key, **wanted)
        except OSError as error:
            status = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
            if status.get("HTTPStatusCode") in (412, 416):
                raise changed_error(self.url) from None
            raise
        try:
            # Not every store that speaks S3 heeds If-Match.
            if etag and answer.get("ETag", etag).strip('"') != etag.strip('"'):
                raise changed_error(self.url)
            return _asked_part(await answer["Body"].read(), "ContentRange" in answer, offset, count)
        finally:
            answer["Body"].close()


class _GoogleReader(_ObjectReader):
    def fetch(self, offset: int, count: int) -> bytes:
        filesystem = self._place.filesystem
        try:
            with as_os_errors():
                headers, data = filesystem.call(
                    "GET",
                    filesystem.url(self._place.path),
                    headers={"Range": f"bytes={offset}-{offset + count - 1}"},
                    generation=self.version.tag,
                )
        except FileNotFoundError:  # that generation is gone
            raise changed_error(self.url) from None
        # The encoding is metadata, which can be set without making a new generation.
        if "gzip" in (
            headers.get("Content-Encoding"),
            headers.get("X-Goog-Stored-Content-Encoding"),
        ):
            raise changed_error(self.url)
        return _asked_part(data, "Content-Range" in headers, offset, count)


def _asked_part(data: bytes, is_range: bool, offset: int, count: int) -> bytes:
    return data if is_range else data[offset : offset + count]


class _EncodedReader(WebReader):
    """A Google object with `Content-Encoding: gzip`, of which gcsfs would inflate each range.

    It reads as the gzip file that is stored. If it has no size, the server inflates it, and it
    reads as that stream.
    """

    def __init__(self, place: Located, found: FileInfo, stamp: str) -> None:
        super().__init__(found._replace(path=place.url))
        self._place, self.stamp = place, stamp
        self.is_gzipped_by_store = found.size is not None

    def request(self, headers: Mapping[str, str]) -> BaseHTTPResponse:
        filesystem, login = self._place.filesystem, dict[str, str]()
        with as_os_errors():
            filesystem.credentials.apply(login)
        query = urlencode(filesystem._get_params({"generation": self.version.tag}))
        address = f"{filesystem.url(self._place.path)}&{query}"
        try:
            return http.get(address, login, {**headers, "Accept-Encoding": "gzip"})
        except FileNotFoundError:
            raise changed_error(self.url) from None

    def is_same(self, response: BaseHTTPResponse) -> bool:
        return _is_gzip(response) == self.is_gzipped_by_store

    def can_resume(self, response: BaseHTTPResponse) -> bool:
        return True  # the address names the generation


class _FsspecReader(_ObjectReader):
    _file: Any = None

    def fetch(self, offset: int, count: int) -> bytes:
        place = self._place
        with as_os_errors():
            if self._file is None:
                options = {"cache_type": "none"} if place.is_object_store else {}
                self._file = place.filesystem.open(place.path, "rb", **options)
            self._file.seek(offset)
            return bytes(self._file.read(count))

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()
