"""Items that are made only if someone looks at them.

Between a record file and `batch().parse()`, steps only cut, join and reorder what they hand on. An
object for each small record would cost more than parsing it, and would hold the GIL.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, overload

import numpy as np

from tfrtool.dataset.step import Item
from tfrtool.errors import NOWHERE, Place
from tfrtool.example.arrays import Array
from tfrtool.records.block_rows import ROW_BITS, ROW_MASK, BlockRows
from tfrtool.records.reader import Block

_block_keys = count()


class LazyItems(Sequence[Item]):
    __slots__ = ("blocks", "refs")

    def __init__(self, blocks: dict[int, Block], refs: Array) -> None:
        self.blocks, self.refs = blocks, refs

    @classmethod
    def of_block(cls, block: Block) -> "LazyItems":
        key = next(_block_keys) % 2**31
        return cls({key: block}, np.arange(len(block), dtype=np.int64) + (key << ROW_BITS))

    def payloads(self) -> BlockRows:
        return BlockRows(self.blocks, self.refs)

    def without_data(self) -> "LazyItems":
        """Good for `place` alone, and light enough to keep."""
        return LazyItems(
            {k: replace(block, data=b"") for k, block in self.blocks.items()}, self.refs
        )

    def place(self, row: int) -> Place:
        if not 0 <= row < len(self):
            return NOWHERE
        ref = int(self.refs[row])
        return self.blocks[ref >> ROW_BITS].place(ref & ROW_MASK)

    def __len__(self) -> int:
        return len(self.refs)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> "LazyItems": ...

    def __getitem__(self, index: int | slice) -> "Item | LazyItems":
        if isinstance(index, slice):
            return LazyItems(self.blocks, self.refs[index])
        return next(iter(LazyItems(self.blocks, self.refs[[index]])))

    def __iter__(self) -> Iterator[Item]:
        origins = self.without_data().blocks
        for payload, ref in zip(self.payloads(), self.refs.tolist(), strict=True):
            yield payload, origins[ref >> ROW_BITS], ref & ROW_MASK

    def __add__(self, more: Any) -> Sequence[Item]:
        if not isinstance(more, LazyItems):
            return [*self, *more]
        return LazyItems(self.blocks | more.blocks, np.concatenate([self.refs, more.refs]))
