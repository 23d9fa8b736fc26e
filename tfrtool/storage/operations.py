"""Each operation on a path, handed to the store that the path belongs to."""

import errno
import os
import posixpath
import re
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO, TypeAlias

from tfrtool.errors import MissingFileError, StorageError, is_closed_pipe
from tfrtool.storage.base import FileInfo as FileInfo
from tfrtool.storage.base import Store
from tfrtool.storage.local import LocalStore
from tfrtool.storage.pins import PinnedPath, changed_error, pinned, pinned_like
from tfrtool.text import conceal

PathArg: TypeAlias = str | os.PathLike[str]

STANDARD_STREAM = "-"

_URL = re.compile(r"(?:\w+::)*([A-Za-z][\w+.-]+)://(?:[^/@:]*(:[^/@]+)@)?")
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_HINTS = {
    errno.ENOENT: "Check the path.",
    errno.EACCES: "Check its permissions.",
    errno.ENOSPC: "Free some space, or write somewhere else.",
    errno.EISDIR: "Name a file.",
}
_LOCAL = LocalStore()


def is_url(path: str) -> bool:
    return "://" in path and _URL.match(path) is not None


def _store(path: str) -> Store:
    if "://" not in path or not (url := _URL.match(path)):
        return _LOCAL
    is_web = path.lower().startswith(("http://", "https://"))
    if url[2]:
        conceal(f"{url[2]}@", ":***@")
    if is_web and (query := path.partition("?")[2]):
        conceal(f"?{query}", "?***")
    return _remote_store(is_web)


@cache
def _remote_store(is_web: bool) -> Store:
    from tfrtool.storage.buckets import BucketStore
    from tfrtool.storage.web import WebStore

    for value in map(os.environ.get, _SECRET_VARIABLES):
        if value and len(value) >= 16:  # a short dummy would blot out ordinary words
            conceal(value, "***")
    return WebStore() if is_web else BucketStore()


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
        failure = (MissingFileError if missing else StorageError)(
            f"cannot {action} {path}: {cause.rstrip('.')}", hint=_HINTS.get(number or 0, "")
        )
        failure.errno = number
        raise failure from None if is_url(path) else error


def info(path: str) -> FileInfo | None:
    """What is at `path`, or None when nothing is."""
    if path == STANDARD_STREAM:
        return FileInfo(path, False, None)
    with reporting("read", path):
        return _store(path).info(path)


def exists(path: str) -> bool:
    return info(path) is not None


def existing(paths: list[str]) -> list[str]:
    """Which of these paths in one folder exist. Many remote ones are found by one listing."""
    folder = split(paths[0])[0]
    if len(paths) > 8 and is_url(folder):
        with suppress(StorageError):  # listing may be forbidden, or impossible
            listed = {entry.path for entry in list_folder(folder)}
            return [path for path in paths if path in listed]
    return [path for path in paths if exists(path)]


def is_folder(path: str) -> bool:
    found = info(path)
    return found is not None and found.is_folder


def size_of(path: str) -> int | None:
    found = info(path)
    return found.size if found else None


def pin(path: str) -> str:
    """Tie a path to the file that it means now. Reading another version is then an error."""
    if isinstance(path, PinnedPath) and path.version:
        return path
    found = info(path)
    return pinned(path, found and found.version)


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


def join(folder: str, name: str) -> str:
    return pinned_like(folder, (posixpath if is_url(folder) else os.path).join(folder, name))


def split(path: str) -> tuple[str, str]:
    """The folder and the name."""
    if not is_url(path):
        folder, name = os.path.split(path)
        return pinned_like(path, folder), name
    folder, _, name = path.rpartition("/")
    return (f"{folder}/" if folder.endswith("/") else folder), name


def is_root(folder: str) -> bool:
    """Whether this is the top of a whole file system."""
    if is_url(folder):
        return not folder.partition("://")[2].strip("/")
    path = os.path.abspath(folder)
    return os.path.dirname(path) == path


def list_folder(folder: str) -> list[FileInfo]:
    """A folder's entries, sorted by name. A broken link is listed, so that reading reports it."""
    with reporting("list", folder):
        return sorted(_store(folder).list_folder(folder))


def starting_with(folder: str, prefix: str) -> list[str]:
    """The paths in a folder whose names start with `prefix`."""
    with reporting("list", folder):
        names = _store(folder).names_in(folder)
    return [join(folder, name) for name in names if name.startswith(prefix)]


def walk(folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
    """The files below a folder, relative to it and with `/`, in no particular order.

    Names for which `skip` is true are passed over, with all below them. Links are followed, but
    not in circles. This asks the system about each folder, and not about each file.
    """
    with reporting("list", folder):
        yield from _store(folder).walk(folder, skip)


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
    with reporting("read", path):
        stream = _store(path).open_read(path)
    with stream:
        check_version(path, stream)
        if offset:
            with reporting("read", path):
                stream.seek(offset)
        yield stream
        check_version(path, stream)


def check_version(path: str, stream: IO[bytes]) -> None:
    """Refuse an open file that is not the version which `path` is pinned to."""
    version = path.version if isinstance(path, PinnedPath) else None
    if version and not stream.closed and not version.is_still(_store(path).version(path, stream)):
        raise changed_error(path)


def read_chunks(path: str, chunk_size: int, offset: int = 0) -> Generator[bytes, None, None]:
    """The file's bytes from `offset`, in pieces of at most `chunk_size`."""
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
    with open_read(path) as stream, reporting("read", path):
        before = _store(path).stamp(path, stream)
        return stream.read(), before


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
