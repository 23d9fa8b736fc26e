"""Items, which cursors pass along: each element with its origin, so errors can name the record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Protocol, TypeAlias, overload

import numpy as np

from tfrtool.errors import NOWHERE, Place
from tfrtool.example.arrays import Array
from tfrtool.records.block_rows import ROW_BITS, ROW_MASK, BlockRows
from tfrtool.records.reader import Block

WHOLE_BATCH = -1  # the row of an item that is a batch, and so has no single record

_block_keys = count()


class Origin(Protocol):
    def place(self, row: int, /) -> Place: ...


# (element, origin, row). The element came from the record at `origin.place(row)`, if from any.
Item: TypeAlias = tuple[Any, Origin | None, int]


@dataclass(slots=True, eq=False)
class BatchOrigin:
    """Where each row of a batch came from."""

    items: Sequence[Item]

    def __len__(self) -> int:
        return len(self.items)

    def place(self, row: int) -> Place:
        _, origin, own_row = self.items[row] if 0 <= row < len(self.items) else (None, None, 0)
        return NOWHERE if origin is None else origin.place(own_row)


def without_elements(origin: Origin | None) -> Origin | None:
    """A copy of a batch's origin that does not keep the batch's elements in memory."""
    if not isinstance(origin, BatchOrigin):
        return origin
    return BatchOrigin([(None, without_elements(each), row) for _, each, row in origin.items])


@dataclass(slots=True, eq=False)
class LazyItems(Sequence[Item]):
    """Records that stay in their blocks, referred to as in BlockRows, until an item is asked for.

    Between a file and `batch().parse()`, steps only slice, join and reorder records. Making an
    object per small record would cost more than parsing it, and would hold the GIL.
    """

    blocks: dict[int, Block]
    refs: Array

    @classmethod
    def of_block(cls, block: Block) -> "LazyItems":
        key = next(_block_keys) % 2**31
        return cls({key: block}, np.arange(len(block), dtype=np.int64) + (key << ROW_BITS))

    def payloads(self) -> BlockRows:
        return BlockRows(self.blocks, self.refs)

    def without_data(self) -> "LazyItems":
        """A copy without the blocks' bytes, to keep as the Origin of a batch."""
        blocks = {key: replace(block, data=b"") for key, block in self.blocks.items()}
        return LazyItems(blocks, self.refs)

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
