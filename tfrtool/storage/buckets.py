"""Object stores, and anything else that fsspec knows."""

import io
import os
import posixpath
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from tfrtool.errors import (
    MissingFileError,
    TfrtoolError,
    UsageError,
    import_extra,
    install_hint,
)
from tfrtool.storage.base import FileInfo, Store
from tfrtool.storage.pins import Version, changed_error
from tfrtool.storage.ranges import RangeReader

# S3 allows an object 10,000 parts, so this also limits an output file to 160 GiB.
_UPLOAD_PART = 16 << 20
# Resolving inputs asks about each listed file several times in quick succession.
_TRUST_A_LISTING_SECONDS = 5


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Turn a client's own errors into OSErrors, without causes that may hold signed addresses."""
    try:
        yield
    except (OSError, TfrtoolError, MemoryError):
        raise
    except Exception as error:
        if "credential" in type(error).__name__.lower():
            raise PermissionError(f"{error}; set them up as for the store's own tools") from None
        raise OSError(str(error) or type(error).__name__) from None


def _locate(url: str) -> tuple[Any, str]:
    """The file system, and the path in it."""
    fsspec = import_extra("fsspec", "remote", "a URL")
    protocol = url.partition("://")[0].partition("::")[0]
    try:
        is_object_store = fsspec.get_filesystem_class(protocol).async_impl
    except ValueError:
        raise UsageError(f"no storage is known for {protocol}://", hint="Check the URL.") from None
    except ImportError as error:
        bundled = protocol in ("s3", "s3a", "gs", "gcs")
        hint = install_hint("remote") if bundled else f"{error}."
        raise UsageError(f"{protocol}:// needs a package that is missing", hint=hint) from None
    # A listing that fsspec remembered would hide what other processes have written since.
    options = {"use_listings_cache": False} if is_object_store else {}
    filesystem, path = fsspec.core.url_to_fs(url, **options)
    return filesystem, path


def _stamp_of(details: dict[str, Any]) -> str:
    keys = ("ETag", "etag", "generation", "mtime", "LastModified", "created")
    return f"{details['size']}:{next((details[key] for key in keys if details.get(key)), '')}"


def _version_of(details: dict[str, Any]) -> Version:
    """From only the keys that a listing and an open file give in the same form."""
    keys = ("ETag", "etag", "generation", "mtime")
    tags = (details[key] for key in keys if isinstance(details.get(key), str | int | float))
    return Version(f"{details['size']}:{next(tags, '')}")


class _ObjectReader(RangeReader):
    def __init__(self, url: str) -> None:
        self._url, self._file = url, None
        filesystem, path = _locate(url)
        options = {"cache_type": "none"} if filesystem.async_impl else {}
        self._file = filesystem.open(path, "rb", **options)
        details = getattr(self._file, "details", None) or filesystem.info(path)
        self.version = _version_of(details)
        super().__init__(details["size"], _stamp_of(details))

    def fetch(self, offset: int, count: int) -> bytes:
        file: Any = self._file
        with _as_os_errors():
            try:
                file.seek(offset)
                return bytes(file.read(count))
            except OSError as error:
                if type(error).__name__ != "FileExpired":
                    raise
                raise changed_error(self._url) from None

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()


class _ObjectWriter(io.RawIOBase):
    def __init__(self, file: Any) -> None:
        self._file = file

    def write(self, data: Any, /) -> int:
        with _as_os_errors():
            self._file.write(data)
        return memoryview(data).nbytes

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return int(self._file.tell())


class BucketStore(Store):
    def __init__(self) -> None:
        self._listed: dict[str, FileInfo] = {}
        self._listed_at = 0.0

    def _remember(self, entries: list[FileInfo]) -> list[FileInfo]:
        self._listed, self._listed_at = {each.path: each for each in entries}, time.monotonic()
        return entries

    def info(self, path: str) -> FileInfo | None:
        fresh = time.monotonic() - self._listed_at < _TRUST_A_LISTING_SECONDS
        if fresh and (listed := self._listed.get(path)):
            return listed
        with _as_os_errors(), suppress(FileNotFoundError):
            filesystem, inner = _locate(path)
            return _file_info(path, filesystem.info(inner))
        return None

    def open_read(self, path: str) -> IO[bytes]:
        with _as_os_errors():
            return io.BufferedReader(_ObjectReader(path))

    def chunks(self, stream: Any, chunk_size: int) -> Generator[bytes, None, None]:
        yield from stream.raw.chunks(chunk_size)

    def stamp(self, path: str, stream: Any = None) -> str:
        if stream:
            return str(stream.raw.stamp)
        with _as_os_errors():
            filesystem, inner = _locate(path)
            return _stamp_of(filesystem.info(inner))

    def version(self, path: str, stream: Any) -> Version:
        version: Version = stream.raw.version
        return version

    def identity(self, path: str) -> object:
        filesystem, inner = _locate(path)
        return type(filesystem), inner

    def modified(self, path: str) -> float | None:
        filesystem, inner = _locate(path)
        with _as_os_errors(), suppress(NotImplementedError):
            return float(filesystem.modified(inner).timestamp())
        return None

    def list_folder(self, folder: str) -> list[FileInfo]:
        with _as_os_errors():
            filesystem, inner = _locate(folder)
            entries = filesystem.ls(inner, detail=True)
        named = {entry["name"].rstrip("/"): entry for entry in entries}
        named.pop(inner.rstrip("/"), None)  # the marker that some tools store for a folder
        return self._remember(
            [
                _file_info(posixpath.join(folder, posixpath.basename(name)), entry)
                for name, entry in named.items()
            ]
        )

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        with _as_os_errors():
            filesystem, inner = _locate(folder)
            found = filesystem.find(inner)
        for path in found:
            name = path.removeprefix(inner).lstrip("/")
            if name and not name.endswith("/") and not any(map(skip, name.split("/"))):
                yield name

    def glob(self, pattern: str) -> list[str]:
        with _as_os_errors():
            filesystem, inner = _locate(pattern)
            found = filesystem.glob(inner, detail=True)
        start = pattern.removesuffix(inner) if pattern.endswith(inner) else None
        entries = [
            _file_info(
                filesystem.unstrip_protocol(path) if start is None else start + path, details
            )
            for path, details in found.items()
        ]
        return [entry.path for entry in self._remember(entries) if not entry.is_folder]

    @contextmanager
    def open_write(self, path: str) -> Iterator[Any]:
        self._listed.pop(path, None)
        filesystem, inner = _locate(path)
        options = {"autocommit": False, "block_size": _UPLOAD_PART} if filesystem.async_impl else {}
        with _as_os_errors():
            file = filesystem.open(inner, "wb", **options)
        owner = os.getpid()
        try:
            yield _ObjectWriter(file)
            with _as_os_errors():
                file.close()
                if filesystem.async_impl:
                    file.commit()
        except BaseException as error:
            if os.getpid() != owner:  # a forked child is exiting, and the upload is its parent's
                file.closed = True
                raise
            with suppress(Exception):  # the error that led here matters more
                _abort(file) if filesystem.async_impl else file.close()
            if type(error) is FileNotFoundError and filesystem.async_impl:
                bucket = inner.partition("/")[0]
                raise MissingFileError(f"there is no bucket {bucket}", hint="Create it.") from None
            raise

    def make_folder(self, folder: str) -> None:
        filesystem, inner = _locate(folder)
        if not filesystem.async_impl:  # an object store has no folders, and would make a bucket
            with _as_os_errors():
                filesystem.makedirs(inner, exist_ok=True)

    def rename(self, source: str, target: str) -> None:
        self._listed.pop(target, None)
        (filesystem, old), (_, new) = _locate(source), _locate(target)
        with _as_os_errors():
            if filesystem.async_impl:  # `mv` would take the names for globs
                filesystem.cp_file(old, new)
                self.remove(source)
            else:
                filesystem.mv(old, new)

    def remove(self, path: str) -> None:
        self._listed.pop(path, None)
        filesystem, inner = _locate(path)
        with _as_os_errors():
            filesystem.rm_file(inner)


def _abort(file: Any) -> None:
    file.closed = True  # otherwise garbage collection would upload the rest
    file.discard()


def _file_info(path: str, details: dict[str, Any]) -> FileInfo:
    if details["type"] == "directory":
        return FileInfo(path, True, None)
    return FileInfo(path, False, details["size"], _version_of(details))
