"""The buffer of a shuffle. Where it can, it holds references to records and not objects."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrtool import kernel
from tfrtool.dataset.items import Item, LazyItems
from tfrtool.example.arrays import Array
from tfrtool.records.block_rows import ROW_BITS
from tfrtool.records.reader import Block

# One waiting record keeps its whole block in memory, so past this size the queue holds copies.
_MOST_PINNED_BYTES = 48 << 20


def int64_range(start: int, end: int) -> bytes:
    return np.arange(start, end, dtype=np.int64).tobytes()


class ShuffleQueue:
    """Items in the order of the queue, each with its position in the input."""

    def __init__(self) -> None:
        self._entries: Any = array("q")  # references into `_blocks`, or else a list of items
        self._blocks: dict[int, Block] = {}
        self._positions = array("q")
        self._front = 0  # the entries before this one have been drawn

    def __len__(self) -> int:
        return len(self._positions) - self._front

    def positions(self) -> "array[int]":
        return self._positions[self._front :]

    def extend(self, items: Sequence[Any], first_position: int) -> None:
        self._positions.frombytes(int64_range(first_position, first_position + len(items)))
        if isinstance(items, LazyItems) and self._can_refer_to(items):
            self._blocks = self._blocks | items.blocks
            self._entries.frombytes(items.refs.tobytes())
        elif items:
            self._switch_to_list()
            self._entries += items

    def _can_refer_to(self, items: LazyItems) -> bool:
        """Whether to keep `items` as references. This also drops the blocks no longer needed."""
        if isinstance(self._entries, list):
            return False
        if items.blocks.keys() <= self._blocks.keys():
            return True
        needed = np.unique(np.array(self._entries[self._front :], np.int64) >> ROW_BITS).tolist()
        self._blocks = {key: self._blocks[key] for key in needed}
        return sum(len(block.data) for block in self._blocks.values()) < _MOST_PINNED_BYTES

    def _switch_to_list(self) -> None:
        if not isinstance(self._entries, list):
            self._entries = [None] * self._front + list(self._slice(self._front, None))
            self._blocks = {}

    def _slice(self, start: int, end: int | None) -> Sequence[Item]:
        entries = self._entries[start:end]
        if isinstance(entries, list):
            return entries
        return LazyItems(self._blocks, np.array(entries, np.int64))

    def replace_all(self, items: list[Item]) -> None:
        self._switch_to_list()
        self._entries[self._front :] = items

    def draw(self, picks: Array) -> Sequence[Item]:
        """Take the entry at each pick in turn, counted from the present front of the queue."""
        front, end = self._front, self._front + len(picks)
        picks = picks + front
        kernel.swap_forward(self._entries, front, picks)
        kernel.swap_forward(self._positions, front, picks)
        taken, self._front = self._slice(front, end), end
        if 2 * end > len(self._entries):
            del self._entries[:end], self._positions[:end]
            self._front = 0
        elif isinstance(self._entries, list):
            self._entries[front:end] = [None] * len(picks)
        return taken
