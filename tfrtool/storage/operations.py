"""Each operation on a path, handed to the store that the path belongs to."""

import errno
import io
import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO, TYPE_CHECKING, TypeAlias

from tfrtool.errors import MissingFileError, StorageError, is_closed_pipe, warn
from tfrtool.storage.base import Store
from tfrtool.storage.local import LocalStore
from tfrtool.storage.paths import join, with_suffix
from tfrtool.storage.pins import (
    FetchedPath,
    PinnedPath,
    changed_error,
    found_earlier,
    pinned,
)
from tfrtool.storage.pins import FileInfo as FileInfo
from tfrtool.storage.urls import (
    THROUGH_ARCHIVE,
    has_archive_name,
    is_url,
    is_web,
    passwords_in,
    split_tail,
    web_address_in,
)
from tfrtool.text import conceal

if TYPE_CHECKING:
    from tfrtool.storage.archives.store import ArchiveStore

PathArg: TypeAlias = str | os.PathLike[str]

STANDARD_STREAM = "-"

_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_HINTS = {
    errno.ENOENT: "Check the path.",
    errno.EACCES: "Check its permissions.",
    errno.ENOSPC: "Free some space, or write somewhere else.",
    errno.EISDIR: "Name a file.",
}
_LOCAL = LocalStore()


def _store(path: str) -> Store:
    return _archive_store(path) or _outer_store(path)


def _archive_store(path: str) -> "ArchiveStore | None":
    """A web server or an fsspec chain may give such a path a meaning of its own."""
    if not THROUGH_ARCHIVE.search(path) or is_web(path) or split_tail(path)[1]:
        return None
    from tfrtool.storage.archives.store import store_for

    with reporting("read", path):
        return store_for(path, _outer_store(path))


def _outer_store(path: str) -> Store:
    if not is_url(path):
        return _LOCAL
    for password in passwords_in(path):
        conceal(f"{password}@", ":***@")
    if query := web_address_in(path).partition("?")[2]:
        conceal(f"?{query}", "?***")
    return _remote_store(is_web(path))


@cache
def _remote_store(on_web: bool) -> Store:
    from tfrtool.storage.buckets import BucketStore
    from tfrtool.storage.web import WebStore

    for value in map(os.environ.get, _SECRET_VARIABLES):
        if value and len(value) >= 16:  # a short dummy would blot out ordinary words
            conceal(value, "***")
    return WebStore() if on_web else BucketStore()


@contextmanager
def reporting(action: str, path: str) -> Iterator[None]:
    """Turn a failure of the system into a StorageError that names the file."""
    try:
        yield
    except (BrokenPipeError, StorageError):
        raise
    except OSError as error:
        if path == "standard output" and is_closed_pipe(error):
            raise BrokenPipeError from None
        missing = isinstance(error, FileNotFoundError)
        number = error.errno or (errno.ENOENT if missing else None)
        cause = error.strerror or ("it does not exist" if missing else str(error))
        hint = _HINTS.get(number or 0, "")
        if number == errno.EACCES and is_url(path):
            hint = "Check the name, its permissions, and that your credentials are set up."
        failure = (MissingFileError if missing else StorageError)(
            f"cannot {action} {path}: {cause.rstrip('.')}", hint=hint
        )
        failure.errno = number
        raise failure from None if is_url(path) else error


def info(path: str) -> FileInfo | None:
    """What is at `path`, or None when nothing is."""
    if path == STANDARD_STREAM:
        return FileInfo(path, False, None)
    with reporting("read", path):
        return recall(path) or _store(path).info(path)


def exists(path: str) -> bool:
    return info(path) is not None


def recall(path: str) -> FileInfo | None:
    """The `info` of a remote path, if that takes no request."""
    return found_earlier(path) or _store(path).recall(path)


def probe(path: str) -> FileInfo | None:
    """Like `info`, for a name that we only guess at. A remote store's refusal means "not there".

    That is how S3 and many web servers answer for a missing file, to those who may not list.
    """
    try:
        return info(path)
    except StorageError as error:
        if error.errno == errno.EACCES and is_url(path):
            return None
        raise


def is_far(path: str) -> bool:
    """Whether this is on an object store or the web. An object appears whole or not at all."""
    with reporting("read", path):
        return _store(path).is_far(path)


def is_folder(path: str) -> bool:
    found = info(path)
    return found is not None and found.is_folder


def archive_around(path: str) -> str | None:
    """The archive that this path goes through, if any."""
    store = _archive_store(path)
    return store.archive.path if store else None


def as_folder(path: str) -> str:
    """The folder of what an archive holds. Any other path is returned as it is."""
    if has_archive_name(path) and archive_around(inside := with_suffix(path, "/")) == path:
        return inside
    return path


def open_archive(path: str) -> None:
    """Read the index of the archive at `path`, and warn of what is odd in it."""
    if store := _archive_store(as_folder(path)):
        with reporting("read", path):
            for notice in store.archive.index.notices:
                warn(f"{store.archive.path}: {notice}")


def size_of(path: str) -> int | None:
    found = info(path)
    return found.size if found else None


def pin(path: str, found: FileInfo | None = None) -> str:
    """Tie a path to the file that it means now. Reading another version is then an error.

    `found` is the path's `info`, if the caller has just asked for it.
    """
    if isinstance(path, PinnedPath) and path.version:
        return path
    found = found or info(path)
    result = pinned(path, found and found.version)
    if found and is_url(path):
        result.found = found._replace(path=str(path))
    return result


def is_stream(path: str) -> bool:
    """Whether an output can only be written in place: a pipe, a device or an open descriptor."""
    with reporting("write", path):
        return path == STANDARD_STREAM or _store(path).is_stream(path)


def changed_before(path: str, other: str) -> bool:
    """Whether `path` is known not to have been written, moved or copied since `other` was."""
    with reporting("read", path):
        own, its = (_store(each).last_change(each) for each in (path, other))
    return own is not None and its is not None and own < its


def is_newer(path: str, other: str) -> bool:
    """Whether `path` changed after `other` did, by more than copying both would explain."""
    with reporting("read", path):
        own, its = (_store(each).modified(each) for each in (path, other))
    return own is not None and its is not None and own > its + 60


def stamp(path: str) -> str:
    """A value that changes when the file does."""
    with reporting("read", path):
        return _store(path).stamp(path)


def identity(path: str) -> object:
    """A value that is equal for two names of one file."""
    return _store(path).identity(path)


def follow_link(path: str) -> str:
    return _store(path).follow_link(path)


def list_folder(folder: str) -> list[FileInfo]:
    """A folder's entries, sorted by name. A broken link is listed, so that reading reports it."""
    with reporting("list", folder):
        return sorted(_store(as_folder(folder)).list_folder(folder))


def starting_with(folder: str, prefix: str) -> list[str]:
    """The paths in a folder whose names start with `prefix`."""
    with reporting("list", folder):
        names = _store(as_folder(folder)).names_in(folder)
    return [join(folder, name) for name in names if name.startswith(prefix)]


def walk(folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
    """The files below a folder, relative to it and with `/`, in no particular order.

    Names for which `skip` is true are passed over, with all below them. Links are followed, but
    not in circles. This asks the system about each folder, and not about each file.
    """
    with reporting("list", folder):
        yield from _store(as_folder(folder)).walk(folder, skip)


def glob(pattern: str) -> list[str]:
    """The files that match, sorted. `**` crosses folders."""
    with reporting("list", pattern):
        return sorted(_store(pattern).glob(pattern))


@contextmanager
def open_read(path: str, offset: int = 0) -> Iterator[IO[bytes]]:
    """Open for reading from `offset`. Wrap the reads in `reporting`, or use `read_chunks`."""
    if path == STANDARD_STREAM:
        yield sys.stdin.buffer
        return
    if fetched := _fetched(path):
        whole = io.BytesIO(fetched[0])
        whole.seek(offset)
        yield whole
        return
    with reporting("read", path):
        stream = _store(path).open_read(path)
    with stream:
        check_version(path, stream)
        if offset:
            with reporting("read", path):
                stream.seek(offset)
        yield stream
        check_version(path, stream)


def _fetched(path: str) -> tuple[bytes, str] | None:
    """The file's bytes and stamp, if they were fetched ahead of need by this process."""
    if isinstance(path, FetchedPath) and path.owner == os.getpid():
        return path.content.result()
    return None


def check_version(path: str, stream: IO[bytes]) -> None:
    """Refuse an open file that is not the version which `path` is pinned to."""
    version = path.version if isinstance(path, PinnedPath) else None
    if not version or stream.closed or isinstance(stream, io.BytesIO):  # checked when fetched
        return
    if not version.is_still(_store(path).version(path, stream)):
        raise changed_error(path)


def read_chunks(path: str, chunk_size: int, offset: int = 0) -> Generator[bytes, None, None]:
    """The file's bytes from `offset`, in pieces of at most `chunk_size`."""
    if fetched := _fetched(path):
        data = fetched[0]
        yield from (data[at : at + chunk_size] for at in range(offset, len(data), chunk_size))
        return
    with open_read(path, offset) as stream, reporting("read", path):
        for chunk in _store(path).chunks(stream, chunk_size):
            check_version(path, stream)  # so that bytes of another version are never handed on
            yield chunk


def read_bytes(path: str, size: int = -1, offset: int = 0) -> bytes:
    """`size` bytes from `offset`, or fewer at the end of the file. By default, all of it."""
    with open_read(path, offset) as stream, reporting("read", path):
        return stream.read(size)


def read_stamped(path: str) -> tuple[bytes, str]:
    """All of a file and its `stamp`, which then costs no further request."""
    with reporting("read", path):
        return _fetched(path) or _store(path).read_stamped(path)


@contextmanager
def open_write(path: str, shown_as: str | None = None) -> Iterator[IO[bytes]]:
    """Open for writing, in place. Outputs go through `output.Output`, which makes them atomic."""
    if path == STANDARD_STREAM:
        with reporting("write", "standard output"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        return
    with reporting("write", shown_as or path), _store(path).open_write(path) as stream:
        yield stream


def make_folder(folder: str) -> None:
    with reporting("create the folder", folder):
        _store(folder).make_folder(folder)


@contextmanager
def undoing_folder(folder: str) -> Iterator[None]:
    """If the block fails, remove the folder and its parents where they are new and empty."""
    new, path = [], folder
    while not is_url(path) and path and path not in new and not exists(path):
        new.append(path)
        path = os.path.dirname(path)
    try:
        yield
    except BaseException:
        for path in new:
            with suppress(OSError):
                _LOCAL.remove_folder(path)
        raise


def rename(source: str, target: str) -> None:
    with reporting("write", target):
        _store(target).rename(source, target)


def remove(path: str) -> None:
    with reporting("remove", path), suppress(FileNotFoundError):
        _store(path).remove(path)
