"""The machine's own file system."""

import errno
import glob
import os
import stat
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import IO

from tfrtool.parallel import working_folder
from tfrtool.storage.base import FileInfo, Store


def _real(path: str) -> str:
    """On a cluster's worker, a relative path starts from the folder of the client."""
    return os.path.join(working_folder.get(), path or ".")


class LocalStore(Store):
    def info(self, path: str) -> FileInfo | None:
        try:
            status = os.stat(_real(path)) if path else None
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        except OSError as error:
            if error.errno in (errno.ENAMETOOLONG, errno.EINVAL):  # no file can have such a name
                return None
            raise
        if status is None:
            return None
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
        return FileInfo(path, stat.S_ISDIR(status.st_mode), size)

    def open_read(self, path: str) -> IO[bytes]:
        return open(_real(path), "rb")

    def chunks(self, stream: IO[bytes], chunk_size: int) -> Generator[bytes, None, None]:
        # A pipe's data is handed on as it comes, and no lock is held while waiting for more.
        read = getattr(stream, "raw", stream).read
        while chunk := read(chunk_size):
            yield chunk

    def stamp(self, path: str, stream: IO[bytes] | None = None) -> str:
        status = os.stat(stream.fileno() if stream else _real(path))
        return f"{status.st_size}:{status.st_mtime_ns}"

    def identity(self, path: str) -> object:
        try:
            status = os.stat(sys.stdin.fileno() if path == "-" else _real(path))
        except (OSError, ValueError):
            return path
        # Some network drives give every file the number 0.
        return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(_real(path))

    def modified(self, path: str) -> float:
        return os.stat(_real(path)).st_mtime

    def follow_link(self, path: str) -> str:
        return os.path.realpath(_real(path)) if os.path.islink(_real(path)) else path

    def list_folder(self, folder: str) -> list[FileInfo]:
        paths = [os.path.join(folder, name) for name in self.names_in(folder)]
        return [self.info(path) or FileInfo(path, False, None) for path in paths]

    def names_in(self, folder: str) -> list[str]:
        return os.listdir(_real(folder))

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        pending: list[tuple[str, tuple[object, ...]]] = [("", ())]
        while pending:
            prefix, above = pending.pop()
            path = os.path.join(folder, prefix)
            if (here := self.identity(path)) in above:
                continue
            with os.scandir(_real(path)) as entries:
                for entry in entries:
                    if skip(entry.name):
                        continue
                    if entry.is_dir():
                        pending.append((f"{prefix}{entry.name}/", (*above, here)))
                    else:
                        yield prefix + entry.name

    def glob(self, pattern: str) -> list[str]:
        found = glob.glob(pattern, root_dir=working_folder.get() or None, recursive=True)
        return [path for path in found if not os.path.isdir(_real(path))]

    @contextmanager
    def open_write(self, path: str) -> Iterator[IO[bytes]]:
        with open(_real(path), "wb") as stream:
            yield stream
            stream.flush()
            if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
                os.fsync(stream.fileno())  # so that a power cut cannot keep only the rename

    def make_folder(self, folder: str) -> None:
        os.makedirs(_real(folder), exist_ok=True)

    def remove_folder(self, folder: str) -> None:
        os.rmdir(_real(folder))

    def rename(self, source: str, target: str) -> None:
        os.replace(_real(source), _real(target))

    def remove(self, path: str) -> None:
        os.remove(_real(path))
