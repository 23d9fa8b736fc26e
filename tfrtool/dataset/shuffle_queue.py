"""The buffer of a shuffle."""

from array import array
from collections.abc import Sequence

import numpy as np

from tfrtool import kernel
from tfrtool.dataset.items import Holder, Item, Run
from tfrtool.kernel.types import Buffer

# One waiting record keeps its whole block in memory. Once blocks take more than this, the last
# few records of each are copied out of it.
_MOST_PINNED_BYTES = 32 << 20
_FEW = 1 / 4


class ShuffleQueue:
    """Items in the order of the queue, each with its position in the input."""

    def __init__(self) -> None:
        self._items = Run.of([])
        self._positions = array("q")
        self._front = 0  # the entries before this one have been drawn
        self._latest: Holder | None = None
        self._bytes_to_check = _MOST_PINNED_BYTES  # how many may arrive before blocks are counted

    def __len__(self) -> int:
        return len(self._positions) - self._front

    def positions(self) -> "array[int]":
        return self._positions[self._front :]

    def extend(self, items: Sequence[Item], first_position: int) -> None:
        self._positions.frombytes(kernel.int64_range(first_position, first_position + len(items)))
        self._items.extend(items)
        for value in items.distinct_values() if type(items) is Run else ():
            if isinstance(value, Holder) and value is not self._latest:
                self._latest = value
                self._bytes_to_check -= value.pinned_bytes
        if self._bytes_to_check < 0:
            self._bytes_to_check = max(self._free_blocks() // 8, _MOST_PINNED_BYTES // 2)

    def _free_blocks(self) -> int:
        """Let go of the blocks that are mostly drawn, if need be. Return the bytes of the rest."""
        values, raw_which = kernel.distinct(self._items.values)
        holders = {at: each for at, each in enumerate(values) if isinstance(each, Holder)}
        pinned = sum(each.pinned_bytes for each in holders.values())
        if pinned > _MOST_PINNED_BYTES:
            which, is_freed = np.frombuffer(raw_which, np.int64), np.zeros(len(values), bool)
            counts = np.bincount(which).tolist()
            for at, holder in holders.items():
                if counts[at] < _FEW * holder.pinned_records and holder is not self._latest:
                    is_freed[at], pinned = True, pinned - holder.pinned_bytes
            waiting, _, rows = self._items.columns()
            for index in np.flatnonzero(is_freed[which]).tolist():
                waiting[index] = waiting[index].element(rows[index])
        return pinned

    def replace_all(self, items: list[Item]) -> None:
        self._items, self._positions, self._front = Run.of(items), self.positions(), 0

    def draw(self, words: Buffer, buffer_size: int) -> Run:
        """Take one item for each random word, from among the first `buffer_size`."""
        front, end = self._front, self._front + len(words)
        picks = kernel.picks(words, front, buffer_size, len(self._positions))
        columns = (*self._items.columns(), self._positions)
        for column in columns:
            kernel.swap_forward(column, front, picks)
        taken, self._front = self._items[front:end], end
        if 2 * end > len(self._positions):
            for column in columns:
                del column[:end]
            self._front = 0
        else:
            self._items.values[front:end] = [None] * len(words)
        return taken
