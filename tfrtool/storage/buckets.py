"""Object stores, and anything else that fsspec knows."""

import io
import os
import posixpath
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from tfrtool.errors import MissingFileError
from tfrtool.storage.clients import Located, filesystem_class, locate
from tfrtool.storage.objects import as_served, file_info, object_details, open_object, stamp_of
from tfrtool.storage.pins import FileInfo, found_earlier, options_of
from tfrtool.storage.ranges import RangeReader, RemoteStore
from tfrtool.storage.urls import split_tail

# S3 allows an object 10,000 parts, so this also limits an output file to 160 GiB.
_UPLOAD_PART = 16 << 20
# Resolving inputs asks about each listed file several times in quick succession.
_TRUST_A_LISTING_SECONDS = 5


class _ObjectWriter(io.RawIOBase):
    """Hands on whole parts, since Cloudflare R2 wants all but the last to be of one size."""

    def __init__(self, place: Located, file: Any) -> None:
        self._place, self._file = place, file
        self._pending = bytearray()
        self._size = 0

    def write(self, data: Any, /) -> int:
        rest = whole = memoryview(data).cast("B")
        while rest:
            room = _UPLOAD_PART - len(self._pending)
            self._pending += rest[:room]
            rest = rest[room:]
            if len(self._pending) == _UPLOAD_PART:
                self._send()
        self._size += len(whole)
        return len(whole)

    def _send(self) -> None:
        part, self._pending = self._pending, bytearray()
        self._place.ask_slowly(partial(self._file.write, part))

    def finish(self) -> None:
        self._send()
        self._place.ask_slowly(self._file.close)

    def abort(self) -> None:
        if not self._place.is_object_store:
            self._place.ask(self._file.close)
            return
        self._file.closed = True  # otherwise garbage collection would upload the rest
        self._place.ask(self._file.discard)

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size


class BucketStore(RemoteStore):
    def __init__(self) -> None:
        self._listed: dict[str, FileInfo] = {}
        self._listed_at = 0.0
        self._listed_with: object = None  # other options can mean another store

    def _remember(self, place: Located, entries: list[FileInfo]) -> list[FileInfo]:
        self._listed, self._listed_at = {each.path: each for each in entries}, time.monotonic()
        self._listed_with = options_of(place.url)
        return entries

    def recall(self, path: str) -> FileInfo | None:
        fresh = time.monotonic() - self._listed_at < _TRUST_A_LISTING_SECONDS
        listed = self._listed.get(path) if fresh and self._listed_with == options_of(path) else None
        return listed if listed and not listed.is_encoded else None

    def info(self, path: str) -> FileInfo | None:
        with suppress(FileNotFoundError):
            place = locate(path)
            details = place.ask(lambda: place.filesystem.info(place.path))
            return as_served(place, file_info(path, details))
        return None

    def reader(self, path: str) -> RangeReader:
        return open_object(locate(path), found_earlier(path))

    def stamp(self, path: str) -> str:
        return stamp_of(object_details(locate(path)))

    def is_far(self, path: str) -> bool:
        return "::" not in path and locate(path).is_object_store

    def identity(self, path: str) -> object:
        """This opens nothing. For a chain, that could mean reading a whole tar."""
        kind, (start, tail) = filesystem_class(path), split_tail(path)
        return kind, kind._strip_protocol(start), tail

    def modified(self, path: str) -> float | None:
        place = locate(path)

        def ask() -> float | None:
            with suppress(NotImplementedError):
                return float(place.filesystem.modified(place.path).timestamp())
            return None

        return place.ask(ask)

    def list_folder(self, folder: str) -> list[FileInfo]:
        place, (start, tail) = locate(folder), split_tail(folder)
        entries = place.ask_slowly(lambda: place.filesystem.ls(place.path, detail=True))
        named = {entry["name"].rstrip("/"): entry for entry in entries}
        named.pop(place.path.rstrip("/"), None)  # the marker that some tools store for a folder
        found = [
            file_info(posixpath.join(start, posixpath.basename(name)) + tail, entry)
            for name, entry in named.items()
        ]
        return self._remember(place, found)

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        place = locate(folder)
        for path in place.ask_slowly(lambda: place.filesystem.find(place.path)):
            name = path.removeprefix(place.path).lstrip("/")
            if name and not name.endswith("/") and not any(map(skip, name.split("/"))):
                yield name

    def glob(self, pattern: str) -> list[str]:
        place, (start, tail) = locate(pattern), split_tail(pattern)
        found = place.ask_slowly(lambda: place.filesystem.glob(place.path, detail=True))

        def as_url(path: str) -> str:
            if start.endswith(place.path):
                return start.removesuffix(place.path) + path + tail
            return f"{place.filesystem.unstrip_protocol(path)}{tail}"

        entries = [file_info(as_url(path), details) for path, details in found.items()]
        return [entry.path for entry in self._remember(place, entries) if not entry.is_folder]

    @contextmanager
    def open_write(self, path: str) -> Iterator[Any]:
        self._listed.pop(path, None)
        place = locate(path)
        options = {"block_size": _UPLOAD_PART} if place.is_object_store else {}
        file = place.ask(lambda: place.filesystem.open(place.path, "wb", **options))
        writer, owner = _ObjectWriter(place, file), os.getpid()
        try:
            yield writer
            writer.finish()
        except BaseException as error:
            if os.getpid() != owner:  # a forked child is exiting, and the upload is its parent's
                file.closed = True
                raise
            with suppress(Exception):  # the error that led here matters more
                writer.abort()
            if type(error) is FileNotFoundError and place.is_object_store:
                bucket = place.path.partition("/")[0]
                raise MissingFileError(f"there is no bucket {bucket}", hint="Create it.") from None
            raise

    def make_folder(self, folder: str) -> None:
        place = locate(folder)
        if not place.is_object_store:  # which has no folders, and would make a bucket
            place.ask(lambda: place.filesystem.makedirs(place.path, exist_ok=True))

    def rename(self, source: str, target: str) -> None:
        self._listed.pop(target, None)
        old, new = locate(source), locate(target)
        if new.is_object_store:  # `mv` would take the names for globs
            new.ask_slowly(lambda: new.filesystem.cp_file(old.path, new.path))
            self.remove(source)
        else:
            new.ask_slowly(lambda: new.filesystem.mv(old.path, new.path))

    def remove(self, path: str) -> None:
        self._listed.pop(path, None)
        place = locate(path)
        place.ask(lambda: place.filesystem.rm_file(place.path))
