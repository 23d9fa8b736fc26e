"""The one place that touches the file system. Paths are strings, and `-` is a standard stream."""

import errno
import glob as globbing
import os
import stat
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple, TypeAlias

from tfrtool.errors import MissingFileError, StorageError

PathArg: TypeAlias = str | os.PathLike[str]

STANDARD_STREAM = "-"

_HINTS = {
    errno.ENOENT: "Check the path.",
    errno.EACCES: "Check its permissions.",
    errno.ENOSPC: "Free some space, or write somewhere else.",
    errno.EISDIR: "Name a file.",
}


class FileInfo(NamedTuple):
    path: str
    is_folder: bool
    size: int | None  # None for a pipe or device, which can be read once and in order only


@contextmanager
def reporting(action: str, path: str) -> Iterator[None]:
    """Turn a failure of the system into a StorageError that names the file."""
    try:
        yield
    except (BrokenPipeError, StorageError):
        raise
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else StorageError
        cause = error.strerror or str(error) or type(error).__name__
        failure = kind(f"cannot {action} {path}: {cause}", hint=_HINTS.get(error.errno or 0, ""))
        failure.errno = error.errno
        raise failure from error


def info(path: str) -> FileInfo | None:
    """What is at `path`, or None when nothing is."""
    if path == STANDARD_STREAM:
        return FileInfo(path, False, None)
    with reporting("read", path):
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        except OSError as error:
            if error.errno in (errno.ENAMETOOLONG, errno.EINVAL):  # no file can have such a name
                return None
            raise
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    return FileInfo(path, stat.S_ISDIR(status.st_mode), size)


def exists(path: str) -> bool:
    return info(path) is not None


def is_folder(path: str) -> bool:
    found = info(path)
    return found is not None and found.is_folder


def size_of(path: str) -> int | None:
    found = info(path)
    return found.size if found else None


def is_newer(path: str, other: str) -> bool:
    """Whether `path` changed after `other` did, by more than copying both would explain."""
    with reporting("read", path):
        return os.stat(path).st_mtime > os.stat(other).st_mtime + 60


def list_folder(folder: str) -> list[FileInfo]:
    """A folder's entries, sorted by name. A broken link is listed, so that reading reports it."""
    with reporting("list", folder):
        paths = [join(folder, name) for name in sorted(os.listdir(folder or "."))]
    return [info(path) or FileInfo(path, False, None) for path in paths]


def walk(folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
    """The files below a folder, relative to it and with `/`, in no particular order.

    Names for which `skip` is true are passed over, with all below them. Links are followed, but
    not in circles. This asks the system about each folder, and not about each file.
    """
    pending: list[tuple[str, tuple[object, ...]]] = [("", ())]
    while pending:
        prefix, above = pending.pop()
        path = join(folder, prefix) or "."
        if (here := identity(path)) in above:
            continue
        with reporting("list", path), os.scandir(path) as entries:
            for entry in entries:
                if skip(entry.name):
                    continue
                if entry.is_dir():
                    pending.append((f"{prefix}{entry.name}/", (*above, here)))
                else:
                    yield prefix + entry.name


def is_root(folder: str) -> bool:
    """Whether this is the top of a whole file system."""
    path = os.path.abspath(folder)
    return os.path.dirname(path) == path


def starting_with(folder: str, prefix: str) -> list[str]:
    """The paths in a folder whose names start with `prefix`."""
    with reporting("list", folder):
        return [join(folder, name) for name in os.listdir(folder or ".") if name.startswith(prefix)]


def glob(pattern: str) -> list[str]:
    """The files that match, sorted. `**` crosses folders."""
    return sorted(path for path in globbing.glob(pattern, recursive=True) if not is_folder(path))


def join(folder: str, name: str) -> str:
    return os.path.join(folder, name)


def split(path: str) -> tuple[str, str]:
    """The folder and the name."""
    return os.path.split(path)


def identity(path: str) -> object:
    """A value that is equal for two names of one file."""
    try:
        status = os.fstat(sys.stdin.fileno()) if path == STANDARD_STREAM else os.stat(path)
    except (OSError, ValueError):
        return path
    return status.st_dev, status.st_ino


def follow_link(path: str) -> str:
    return os.path.realpath(path) if os.path.islink(path) else path


@contextmanager
def open_read(path: str, offset: int = 0) -> Iterator[IO[bytes]]:
    """Open for reading from `offset`. Wrap the reads in `reporting`, or use `read_chunks`."""
    if path == STANDARD_STREAM:
        yield sys.stdin.buffer
        return
    with reporting("read", path):
        stream = open(path, "rb")  # noqa: SIM115
    with stream:
        if offset:
            with reporting("read", path):
                stream.seek(offset)
        yield stream


def read_chunks(path: str, chunk_size: int, offset: int = 0) -> Generator[bytes, None, None]:
    """The file's bytes from `offset`, in pieces of at most `chunk_size`."""
    with open_read(path, offset) as stream, reporting("read", path):
        # A pipe's data is handed on as it comes, and no lock is held while waiting for more.
        read = getattr(stream, "raw", stream).read
        while chunk := read(chunk_size):
            yield chunk


def read_bytes(path: str, size: int = -1, offset: int = 0) -> bytes:
    """`size` bytes from `offset`, or fewer at the end of the file. By default, all of it."""
    with open_read(path, offset) as stream, reporting("read", path):
        return stream.read(size)


def stamp(path: str) -> str:
    """A value that changes when the file does."""
    with reporting("read", path):
        return _stamp_of(os.stat(path))


def read_stamped(path: str) -> tuple[bytes, str]:
    """All of a file and its `stamp`, for the price of one request."""
    with open_read(path) as stream, reporting("read", path):
        before = _stamp_of(os.fstat(stream.fileno()))
        return stream.read(), before


def _stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"


@contextmanager
def open_write(path: str, shown_as: str | None = None) -> Iterator[IO[bytes]]:
    """Open for writing, in place. Outputs go through `output.Output`, which makes them atomic."""
    if path == STANDARD_STREAM:
        with reporting("write", "standard output"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        return
    with reporting("write", shown_as or path), open(path, "wb") as stream:
        yield stream
        stream.flush()
        if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            os.fsync(stream.fileno())  # or a power cut could keep the rename and lose the data


def make_folder(folder: str) -> None:
    with reporting("create the folder", folder):
        os.makedirs(folder or ".", exist_ok=True)


def rename(source: str, target: str) -> None:
    with reporting("write", target):
        os.replace(source, target)


def remove(path: str) -> None:
    with reporting("remove", path), suppress(FileNotFoundError):
        os.remove(path)
