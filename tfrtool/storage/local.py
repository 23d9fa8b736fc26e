"""The machine's own file system."""

import errno
import glob
import os
import stat
import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from tfrtool.parallel import working_folder
from tfrtool.storage.base import Store
from tfrtool.storage.pins import FileInfo, Version, folder_of, pinned_like

_CLOCK_TICK_NS = 2 * 10**9  # the coarsest that a file system has


def system_path(path: str) -> str:
    """The path to give to the system: from its pinned folder, or on a worker from the client's."""
    folder = folder_of(path)
    with suppress(OSError):  # the current folder may have been removed
        if folder and folder == os.getcwd():
            folder = ""  # a relative path also works where a parent folder may not be entered
    return os.path.join(folder, path or ".")


def _version_of(status: os.stat_result) -> Version:
    is_settled = time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NS
    stamp = f"{status.st_size}:{status.st_mtime_ns}"
    return Version(stamp, status.st_ino, status.st_ctime_ns if is_settled else None)


def _descriptor_of(path: str) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    path = system_path(path)
    for _ in range(8):  # links, which may form a circle
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def _is_standard_input(stream: IO[bytes]) -> bool:
    return stream is getattr(sys.stdin, "buffer", None)


class LocalStore(Store):
    def info(self, path: str) -> FileInfo | None:
        if not path:
            return None
        try:
            status = os.stat(system_path(path))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        except OSError as error:
            if error.errno in (errno.ENAMETOOLONG, errno.EINVAL):  # no file can have such a name
                return None
            raise
        if stat.S_ISREG(status.st_mode):
            return FileInfo(path, False, status.st_size, _version_of(status))
        return FileInfo(path, stat.S_ISDIR(status.st_mode), None)

    def open_read(self, path: str) -> IO[bytes]:
        return open(system_path(path), "rb")

    def chunks(self, stream: IO[bytes], chunk_size: int) -> Generator[bytes, None, None]:
        if hasattr(os, "pread") and not _is_standard_input(stream) and stream.seekable():
            # A forked child shares the file's own position, and would move it under us.
            offset = stream.tell()
            while chunk := os.pread(stream.fileno(), chunk_size, offset):
                offset += len(chunk)
                yield chunk
            return
        # A pipe's data is handed on as it comes, and no lock is held while waiting for more.
        read = getattr(stream, "raw", stream).read
        while chunk := read(chunk_size):
            yield chunk

    def stamp(self, path: str) -> str:
        return _version_of(os.stat(system_path(path))).stamp

    def read_stamped(self, path: str) -> tuple[bytes, str]:
        with self.open_read(path) as stream:
            before = self.version(path, stream).stamp
            return stream.read(), before

    def version(self, path: str, stream: IO[bytes]) -> Version:
        return _version_of(os.fstat(stream.fileno()))

    def is_stream(self, path: str) -> bool:
        found = self.info(path)
        is_special = found is not None and found.size is None and not found.is_folder
        return is_special or _descriptor_of(path) is not None

    def identity(self, path: str) -> object:
        try:
            status = os.stat(sys.stdin.fileno() if path == "-" else system_path(path))
        except (OSError, ValueError):
            return path
        # Some network drives give every file the number 0.
        return (
            (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(system_path(path))
        )

    def modified(self, path: str) -> float:
        return os.stat(system_path(path)).st_mtime

    def last_change(self, path: str) -> float:
        return os.stat(system_path(path)).st_ctime

    def follow_link(self, path: str) -> str:
        return os.path.realpath(system_path(path)) if os.path.islink(system_path(path)) else path

    def list_folder(self, folder: str) -> list[FileInfo]:
        paths = [pinned_like(folder, os.path.join(folder, n)) for n in self.names_in(folder)]
        return [self.info(path) or FileInfo(path, False, None) for path in paths]

    def names_in(self, folder: str) -> list[str]:
        return os.listdir(system_path(folder))

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        pending: list[tuple[str, tuple[object, ...]]] = [("", ())]
        while pending:
            prefix, above = pending.pop()
            path = pinned_like(folder, os.path.join(folder, prefix))
            if (here := self.identity(path)) in above:
                continue
            with os.scandir(system_path(path)) as entries:
                for entry in entries:
                    if skip(entry.name):
                        continue
                    if entry.is_dir():
                        pending.append((f"{prefix}{entry.name}/", (*above, here)))
                    else:
                        yield prefix + entry.name

    def glob(self, pattern: str) -> list[str]:
        found = glob.glob(pattern, root_dir=working_folder.get() or None, recursive=True)
        return [path for path in found if not os.path.isdir(system_path(path))]

    @contextmanager
    def open_write(self, path: str) -> Iterator[IO[bytes]]:
        # Opening /dev/stdout anew would empty the file that the shell is appending to.
        descriptor = _descriptor_of(path)
        with open(system_path(path) if descriptor is None else os.dup(descriptor), "wb") as stream:
            yield stream
            stream.flush()
            if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
                os.fsync(stream.fileno())  # so that a power cut cannot keep only the rename

    def make_folder(self, folder: str) -> None:
        os.makedirs(system_path(folder), exist_ok=True)

    def remove_folder(self, folder: str) -> None:
        os.rmdir(system_path(folder))

    def rename(self, source: str, target: str) -> None:
        os.replace(system_path(source), system_path(target))

    def remove(self, path: str) -> None:
        os.remove(system_path(path))
