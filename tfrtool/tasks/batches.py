"""Batches of records that remember their places, and ways to hold them for later."""

import pickle
import tempfile
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from tfrtool.errors import DataError, Place
from tfrtool.example.arrays import Array
from tfrtool.example.columns import Columns, parse_columns
from tfrtool.example.decoding import not_an_example
from tfrtool.kernel.types import Verdict
from tfrtool.records import storage
from tfrtool.records.reader import Block

T = TypeVar("T")

_SPOOL_IN_MEMORY = 16 << 20
_MOST_PEEKED_BYTES = 56 << 20


class Records(Protocol):
    """What a Block and a Picked have in common."""

    def __len__(self) -> int: ...
    def payloads(self) -> list[bytes]: ...
    def place(self, row: int) -> Place: ...


R = TypeVar("R", bound=Records)


@dataclass(frozen=True, slots=True)
class Picked:
    """Some records of one file, which need not be neighbours."""

    path: str
    file_start: int  # the number of the file's first record
    numbers: Array  # across all inputs
    offsets: Array | None  # None for rows of arrays
    items: list[bytes]

    @classmethod
    def from_block(cls, block: Block) -> "Picked":
        numbers = np.arange(block.first, block.first + len(block))
        offsets = np.asarray(block.bounds[:-1]) + block.data_offset
        return cls(
            block.path, block.first - block.first_in_file, numbers, offsets, block.payloads()
        )

    def __len__(self) -> int:
        return len(self.items)

    def payloads(self) -> list[bytes]:
        return self.items

    def place(self, row: int) -> Place:
        number = int(self.numbers[row])
        offset = None if self.offsets is None else int(self.offsets[row])
        return Place(self.path, number, offset, number - self.file_start)

    def take(self, rows: Array) -> "Picked":
        """The records at these rows, or where this mask is true."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(
            self,
            numbers=self.numbers[rows],
            offsets=None if self.offsets is None else self.offsets[rows],
            items=[self.items[row] for row in rows.tolist()],
        )


def example_columns(batch: Records, names: Iterable[str] | None = None) -> Columns:
    """The named features and feature lists, or all. Every record must be an Example."""
    columns = parse_columns(batch.payloads(), names, names)
    if (row := columns.first_row_with(Verdict.FOREIGN, Verdict.MALFORMED)) is not None:
        raise not_an_example(batch.place(row))
    return columns


def peek(
    batches: Iterable[R], records: int, enough: Callable[[], bool] = lambda: False
) -> tuple[list[R], bool, Iterator[R]]:
    """The batches that hold the first records, whether they are all, and the whole stream.

    Large records, or `enough`, end the look early. The stream raises damage after the good records.
    """
    source, head, failure, ended = iter(batches), deque[R](), None, False
    size = 0
    try:
        for batch in source:
            head.append(batch)
            records -= len(batch)
            size += sum(map(len, batch.payloads()))
            if records <= 0 or size > _MOST_PEEKED_BYTES or enough():
                break
        else:
            ended = True
    except DataError as error:
        failure = error

    def stream() -> Iterator[R]:
        while head:
            yield head.popleft()
        if failure:
            raise failure
        yield from source

    return list(head), ended, stream()


class Spool(Generic[T]):
    """Values that wait in a nameless temporary file, which only this process can reach."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY)  # noqa: SIM115
        self._starts = array("q")

    def add(self, value: T) -> int:
        """Return a ticket for `load`."""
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
