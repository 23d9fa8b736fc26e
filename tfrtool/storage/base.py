"""What every kind of storage provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from typing import IO, NoReturn

from tfrtool.errors import StorageError
from tfrtool.storage.pins import FileInfo, Version
from tfrtool.storage.urls import without_tail


class Store(ABC):
    """The package's functions say what each method means. Failures are OSErrors.

    The defaults are those of a store that can only be read, one known path at a time.
    """

    @abstractmethod
    def info(self, path: str) -> FileInfo | None: ...

    @abstractmethod
    def open_read(self, path: str) -> IO[bytes]: ...

    @abstractmethod
    def chunks(self, stream: IO[bytes], chunk_size: int) -> Generator[bytes, None, None]: ...

    @abstractmethod
    def stamp(self, path: str) -> str: ...

    @abstractmethod
    def read_stamped(self, path: str) -> tuple[bytes, str]: ...

    @abstractmethod
    def version(self, path: str, stream: IO[bytes]) -> Version: ...

    def recall(self, path: str) -> FileInfo | None:
        return None

    def is_stream(self, path: str) -> bool:
        return False

    def is_far(self, path: str) -> bool:
        """Whether each request has to cross a network, so that many should be made at once."""
        return False

    def identity(self, path: str) -> object:
        return path

    def modified(self, path: str) -> float | None:
        return None

    def last_change(self, path: str) -> float | None:
        return self.modified(path)

    def follow_link(self, path: str) -> str:
        return path

    def list_folder(self, folder: str) -> list[FileInfo]:
        self.refuse(folder, "listed")

    def names_in(self, folder: str) -> list[str]:
        return [without_tail(entry.path).rpartition("/")[2] for entry in self.list_folder(folder)]

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        self.refuse(folder, "listed")

    def glob(self, pattern: str) -> list[str]:
        return []

    def open_write(self, path: str) -> AbstractContextManager[IO[bytes]]:
        self.refuse(path, "written")

    def make_folder(self, folder: str) -> None:
        self.refuse(folder, "written")

    def rename(self, source: str, target: str) -> None:
        self.refuse(target, "written")

    def remove(self, path: str) -> None:
        self.refuse(path, "written")

    def refuse(self, path: str, verb: str) -> NoReturn:
        raise StorageError(f"{path} cannot be {verb}", hint="A web address can only be read.")
