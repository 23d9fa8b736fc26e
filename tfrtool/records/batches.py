"""Batches of records that remember their places, and a look at the first batches."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from tfrtool.errors import DataError, Place
from tfrtool.records.reader import Block

_MOST_PEEKED_BYTES = 56 << 20


class PlacedRecords(Protocol):
    """Records that know where they came from: a Block or a RecordBatch."""

    def __len__(self) -> int: ...
    def payloads(self) -> Sequence[bytes]: ...
    def place(self, row: int) -> Place: ...


R = TypeVar("R", bound=PlacedRecords)


@dataclass(frozen=True, slots=True)
class RecordBatch:
    """Some records of one file, which need not be neighbours."""

    path: str
    file_start: int  # the number of the file's first record
    numbers: NDArray[Any]  # across all inputs
    offsets: NDArray[Any] | None  # None for rows of arrays
    items: Sequence[bytes]

    @classmethod
    def from_block(cls, block: Block) -> Self:
        numbers = np.arange(block.first, block.first + len(block))
        offsets = np.asarray(block.bounds[:-1]) + block.data_offset
        return cls(
            block.path, block.first - block.first_in_file, numbers, offsets, cls._items_of(block)
        )

    def __len__(self) -> int:
        return len(self.items)

    def payloads(self) -> Sequence[bytes]:
        return self.items

    def place(self, row: int) -> Place:
        number = int(self.numbers[row])
        offset = None if self.offsets is None else int(self.offsets[row])
        return Place(self.path, number, offset, number - self.file_start)

    def take(self, rows: NDArray[Any]) -> Self:
        """Return the records at these rows, or where this mask is true."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(
            self,
            numbers=self.numbers[rows],
            offsets=None if self.offsets is None else self.offsets[rows],
            items=self._items_at(rows),
        )

    @staticmethod
    def _items_of(block: Block) -> Sequence[bytes]:
        return block.payloads()

    def _items_at(self, rows: NDArray[Any]) -> Sequence[bytes]:
        return [self.items[row] for row in rows.tolist()]


def peek(
    batches: Iterable[R], records: int, enough: Callable[[], bool] = lambda: False
) -> tuple[list[R], bool, Iterator[R]]:
    """Read ahead by `records`. Return those batches, whether they are all, and the whole stream.

    It stops early if the records are large or `enough()` is true. A DataError met on the way is
    raised by the stream, after the good records.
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
