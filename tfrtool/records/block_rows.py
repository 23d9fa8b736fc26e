"""Records in any order, as references into their blocks rather than one bytes object each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from tfrtool.kernel.types import FOOTER_SIZE, HEADER_SIZE
from tfrtool.records.reader import Block

ROW_BITS = 32
ROW_MASK = (1 << ROW_BITS) - 1


class BlockRows(Sequence[bytes]):
    """Payloads by reference: `key << ROW_BITS | row` is that row of `blocks[key]`."""

    __slots__ = ("blocks", "refs")

    def __init__(self, blocks: Mapping[int, Block], refs: NDArray[np.int64]) -> None:
        self.blocks, self.refs = blocks, refs

    def __len__(self) -> int:
        return len(self.refs)

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> "BlockRows": ...

    def __getitem__(self, index: int | slice) -> "bytes | BlockRows":
        if isinstance(index, slice):
            return BlockRows(self.blocks, self.refs[index])
        return self._payload(int(self.refs[index]))

    def __iter__(self) -> Iterator[bytes]:
        return map(self._payload, self.refs.tolist())

    def _payload(self, ref: int) -> bytes:
        block, row = self.blocks[ref >> ROW_BITS], ref & ROW_MASK
        return block.data[block.bounds[row] + HEADER_SIZE : block.bounds[row + 1] - FOOTER_SIZE]

    def for_kernel(self) -> tuple[list[bytes], list[Any], NDArray[np.int64]]:
        """The blocks' data and bounds, and the references with positions in place of keys."""
        keys = sorted(self.blocks)
        positions = np.searchsorted(keys, self.refs >> ROW_BITS)
        refs = positions.astype(np.int64) << ROW_BITS | self.refs & ROW_MASK
        blocks = [self.blocks[key] for key in keys]
        return [block.data for block in blocks], [block.bounds for block in blocks], refs
