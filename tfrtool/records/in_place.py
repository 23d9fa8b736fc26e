"""Batches of records that stay inside their blocks, for a reader that only parses them."""

from array import array
from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfrtool import storage
from tfrtool.records.batches import RecordBatch
from tfrtool.records.block_rows import BlockRows
from tfrtool.records.inputs import Inputs
from tfrtool.records.large_files import read_file
from tfrtool.records.reader import Block


class InPlaceBatch(RecordBatch):
    """Its items all lie in one block. They cannot be pickled."""

    items: BlockRows

    @staticmethod
    def _items_of(block: Block) -> BlockRows:
        return _block_rows(block, np.arange(len(block)))

    def _items_at(self, rows: NDArray[Any]) -> BlockRows:
        return _block_rows(self.items.sources[0], np.asarray(self.items.rows)[rows])


def _block_rows(block: Block, rows: NDArray[Any]) -> BlockRows:
    numbers = array("q", rows.astype(np.int64).tobytes())
    return BlockRows([block] * len(rows), numbers)


def read_in_place(inputs: Inputs, *, warns: bool = True) -> Generator[RecordBatch, None, None]:
    """Yield all the records. A second pass clears `warns`, so that damage is reported once."""
    first = 0
    for path in storage.fetching_ahead(inputs.paths):
        blocks = read_file(path, storage.size_of(path), inputs, first, warns=warns)
        with closing(blocks):
            for block in filter(len, blocks):
                first += len(block)
                yield InPlaceBatch.from_block(block)
