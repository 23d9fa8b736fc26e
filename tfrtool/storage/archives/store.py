"""The store for paths that go through an archive, such as `data.zip/train/1.jpg`."""

import errno
import io
import os
import posixpath
import time
from collections.abc import Callable, Generator, Iterator
from fnmatch import fnmatchcase
from typing import IO, Any, NoReturn

from tfrtool.errors import StorageError
from tfrtool.storage import operations
from tfrtool.storage.archives.archive import Archive
from tfrtool.storage.archives.index import Member
from tfrtool.storage.base import Store
from tfrtool.storage.paths import join
from tfrtool.storage.pins import FileInfo, Version, options_of, pinned_like
from tfrtool.storage.urls import THROUGH_ARCHIVE, is_url

# Asking a bucket about the archive again for each member would double the requests.
_TRUST_A_LOOK_UP_SECONDS = 30

_looked_up: dict[tuple[str, str], tuple[float, FileInfo | None]] = {}


def store_for(path: str, outer: Store) -> "ArchiveStore | None":
    """None if what is named like an archive in `path` is not a file of the store `outer`."""
    for match in THROUGH_ARCHIVE.finditer(path):
        is_top = match.end() + 1 == len(path)
        found = _look_up(pinned_like(path, path[: match.end()]), outer, afresh=is_top)
        if found and found.version:
            return ArchiveStore(Archive(found, found.version))
    return None


def _look_up(path: str, outer: Store, afresh: bool) -> FileInfo | None:
    if not is_url(path):
        return outer.info(path)
    key, now = (str(path), repr(options_of(path))), time.monotonic()
    expires, found = _looked_up.get(key, (now, None))
    if afresh or expires <= now:
        try:
            found = outer.info(path)
        except PermissionError:  # how S3 answers for a missing key, to those who may not list
            found = None
        _looked_up[key] = now + _TRUST_A_LOOK_UP_SECONDS, found
    return found


class _MemberReader(io.RawIOBase):
    def __init__(self, archive: Archive, member: Member, path: str) -> None:
        self._archive, self._member, self._path = archive, member, path
        self._position, self._piece = 0, memoryview(b"")
        self._pieces = archive.pieces(member, path)

    def readinto(self, buffer: Any, /) -> int:
        self._piece = self._piece or memoryview(next(self._pieces, b""))
        count = min(len(buffer), len(self._piece))
        buffer[:count], self._piece = self._piece[:count], self._piece[count:]
        self._position += count
        return count

    def readall(self) -> bytes:
        data, self._piece = b"".join([self._piece, *self._pieces]), memoryview(b"")
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        offset += (0, self._position, self._member.size)[whence]
        if offset != self._position:
            self._pieces.close()
            self._position, self._piece = offset, memoryview(b"")
            self._pieces = self._archive.pieces(self._member, self._path, offset)
        return offset

    def close(self) -> None:
        self._pieces.close()
        super().close()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class ArchiveStore(Store):
    """Every member has the stamp and the version of the whole archive."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive

    def info(self, path: str) -> FileInfo | None:
        name, index = self._name(path), self.archive.index
        if member := index.find(name):
            return FileInfo(path, False, member.size, self.archive.version)
        return FileInfo(path, True, None) if index.is_folder(name) else None

    def open_read(self, path: str) -> IO[bytes]:
        return io.BufferedReader(_MemberReader(self.archive, self._member(path), path))

    def chunks(self, stream: IO[bytes], chunk_size: int) -> Generator[bytes, None, None]:
        while chunk := stream.read(chunk_size):
            yield chunk

    def stamp(self, path: str) -> str:
        self._member(path)
        return self.archive.version.stamp

    def read_stamped(self, path: str) -> tuple[bytes, str]:
        return b"".join(self.archive.pieces(self._member(path), path)), self.archive.version.stamp

    def version(self, path: str, stream: IO[bytes]) -> Version:
        return self.archive.version

    def is_far(self, path: str) -> bool:
        return operations.is_far(self.archive.path)

    def identity(self, path: str) -> object:
        return operations.identity(self.archive.path), self._name(path)

    def list_folder(self, folder: str) -> list[FileInfo]:
        paths = (join(folder, name) for name in self.names_in(folder))
        return list(filter(None, map(self.info, paths)))

    def names_in(self, folder: str) -> list[str]:
        return list(map(os.fsdecode, self.archive.index.names_in(self._folder(folder))))

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        """The files come in the archive's own order."""
        for name in map(os.fsdecode, self.archive.index.files_below(self._folder(folder))):
            if not any(map(skip, name.split("/"))):
                yield name

    def glob(self, pattern: str) -> list[str]:
        top, wanted = join(self.archive.path, ""), os.fsdecode(self._name(pattern))
        return [
            join(top, name)
            for name in self.walk(top, lambda part: part.startswith("."))
            if _matches(name.split("/"), wanted.split("/"))
        ]

    def refuse(self, path: str, verb: str) -> NoReturn:
        raise StorageError(f"{path} cannot be {verb}", hint="An archive can only be read.")

    def _name(self, path: str) -> bytes:
        inner = path[len(self.archive.path) :].replace(os.sep, "/").lstrip("/")
        name = posixpath.normpath(os.fsencode(inner))
        return b"" if name == b"." else name

    def _member(self, path: str) -> Member:
        name, index = self._name(path), self.archive.index
        if member := index.find(name):
            return member
        raise _system_error(errno.EISDIR if index.is_folder(name) else errno.ENOENT)

    def _folder(self, path: str) -> bytes:
        name, index = self._name(path), self.archive.index
        if index.is_folder(name):
            return name
        raise _system_error(errno.ENOTDIR if index.find(name) else errno.ENOENT)


def _system_error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if not (parts and pattern):
        return not (parts or pattern)
    if pattern[0] == "**":
        return not pattern[1:] or _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
