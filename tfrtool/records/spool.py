"""Values that wait in a temporary file until they are needed again."""

import pickle
import tempfile
from array import array
from collections.abc import Iterator
from typing import Any, Generic, Self, TypeVar

from tfrtool import storage

T = TypeVar("T")
_SPOOL_IN_MEMORY = 16 << 20


class Spool(Generic[T]):
    """Values that wait in a nameless temporary file, which only this process can reach."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY)  # noqa: SIM115
        self._starts = array("q")

    def add(self, value: T) -> int:
        """Store a value, and return the ticket that `load` takes."""
        with storage.reporting("write", f"a temporary file in {tempfile.gettempdir()}"):
            self._starts.append(self._file.seek(0, 2))
            pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
        return self._starts[-1]

    def load(self, ticket: int) -> T:
        self._file.seek(ticket)
        value: T = pickle.load(self._file)
        return value

    def replay(self, *, backwards: bool = False) -> Iterator[T]:
        return map(self.load, reversed(self._starts) if backwards else self._starts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._file.close()
