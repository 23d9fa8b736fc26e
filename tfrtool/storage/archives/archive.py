"""One version of an archive, whose index is read once in each process."""

import io
import os
import re
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import IO, Any, NamedTuple

from tfrtool.errors import DataError, DataLossError, Place, warn
from tfrtool.storage import operations
from tfrtool.storage.archives import tars, zips
from tfrtool.storage.archives.index import UNPACK, Entry, Index, Member
from tfrtool.storage.local import system_path
from tfrtool.storage.pins import FileInfo, Version
from tfrtool.storage.urls import has_extension, is_url

_PIECE_SIZE = 1 << 20
_HEADER_ROOM = 1024  # read along with a member, so that one request gets both
_REMOTE_LISTING_BUFFER = 4 << 20
_SLOW_LISTING_SECONDS = 10
_COMPRESSIONS = {
    rb"\x1f\x8b\x08": "gzip",
    rb"BZh[1-9]1AY&SY": "bzip2",
    rb"\xfd7zXZ\0": "xz",
    rb"\x28\xb5\x2f\xfd": "zstd",
}


class _Contents(NamedTuple):
    version: Version
    members: Index
    is_zip: bool


_known: dict[str, _Contents] = {}  # by the archive's absolute path
_locks: dict[tuple[int, str], Lock] = {}  # also by process, as a fork could copy one that is held


class Archive:
    """It keeps no file open. Each read opens its own, so threads share no position."""

    def __init__(self, found: FileInfo, version: Version) -> None:
        self.path, self.version = operations.pin(found.path, found), version
        self._size = found.size or 0

    @property
    def index(self) -> Index:
        return self._contents().members

    def pieces(self, member: Member, path: str, start: int = 0) -> Generator[bytes, None, None]:
        """The bytes of the member at `path`, from `start`."""
        if member.fault:
            raise DataError(member.fault, Place(path), hint=UNPACK)
        read = zips.pieces if self._contents().is_zip else tars.pieces
        with self._open(min(member.packed_size, _PIECE_SIZE) + _HEADER_ROOM) as file:
            try:
                yield from read(file, member, start, _PIECE_SIZE)
            except zips.DamagedMember as error:
                operations.check_version(self.path, file)
                raise DataLossError(str(error), Place(path), hint="Fetch the zip again.") from None

    def _contents(self) -> _Contents:
        key = str(self.path) if is_url(self.path) else os.path.abspath(system_path(self.path))
        with _locks.setdefault((os.getpid(), key), Lock()):
            if key not in _known or not _known[key].version.is_still(self.version):
                _known[key] = self._read_contents()
            return _known[key]

    def _read_contents(self) -> _Contents:
        path, notices = str(self.path), list[str]()
        with self._open(_REMOTE_LISTING_BUFFER if is_url(path) else _HEADER_ROOM * 2) as file:
            head = file.read(16)
            _refuse_compressed(head, path)
            is_zip = head.startswith(b"PK\x03\x04") or has_extension(path, ".zip")
            if is_zip:
                index = Index(zips.entries(file, path, notices))
            else:
                index = Index(_with_notice(tars.entries(file, path, self._size), path))
        index.notices += notices
        return _Contents(self.version, index, is_zip)

    @contextmanager
    def _open(self, buffer_size: int) -> Iterator[IO[bytes]]:
        stream: Any
        with operations.open_read(self.path) as stream:
            file = io.BufferedReader(stream.raw, buffer_size)
            try:
                yield file
            finally:
                file.detach()


def _with_notice(entries: Iterator[Entry], path: str) -> Iterator[Entry]:
    """Hand the entries on, and say once why that takes long, if it does."""
    deadline = time.monotonic() + _SLOW_LISTING_SECONDS
    for entry in entries:
        yield entry
        if time.monotonic() > deadline:
            warn(f"still listing {path}. A tar has no index, so each member's header is read.")
            break
    yield from entries


def _refuse_compressed(head: bytes, path: str) -> None:
    for signature, program in _COMPRESSIONS.items():
        if re.match(signature, head):
            raise DataError(
                f"a tar that is compressed with {program} cannot be read in place",
                Place(path),
                hint=f"Make a plain tar with `{program} -dc FILE > NAME.tar`, or unpack it.",
            )
