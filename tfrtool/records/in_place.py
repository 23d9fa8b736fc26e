"""Batches of records that stay inside their blocks, for a reader that only parses them."""

from array import array
from collections.abc import Generator
from contextlib import closing
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from tfrtool import storage
from tfrtool.records.batches import RecordBatch
from tfrtool.records.block_rows import BlockRows
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import Block, FileReader
from tfrtool.records.side_by_side import READ_AHEAD_FROM, read_side_by_side


class InPlaceBatch(RecordBatch):
    """Its items are BlockRows of one block. They can be read like a list, but not pickled."""

    @staticmethod
    def _items_of(block: Block) -> list[bytes]:
        return _block_rows(block, np.arange(len(block)))

    def _items_at(self, rows: NDArray[Any]) -> list[bytes]:
        items = cast(BlockRows, self.items)
        return _block_rows(items.sources[0], np.asarray(items.rows)[rows])


def _block_rows(block: Block, rows: NDArray[Any]) -> list[bytes]:
    numbers = array("q", rows.astype(np.int64).tobytes())
    return cast(list[bytes], BlockRows([block] * len(rows), numbers))


def read_in_place(inputs: Inputs, *, warns: bool = True) -> Generator[RecordBatch, None, None]:
    """Yield all the records. A second pass clears `warns`, so that damage is reported once."""
    first = 0
    for path in storage.fetching_ahead(inputs.paths):
        if inputs.on_damage == "raise" and (storage.size_of(path) or 0) > READ_AHEAD_FROM:
            blocks = read_side_by_side(path, inputs, first, 0, 0)
        else:
            reader = FileReader(path, inputs, first)
            reader.warns = warns
            blocks = reader.blocks()
        with closing(blocks):
            for block in filter(len, blocks):
                first += len(block)
                yield InPlaceBatch.from_block(block)
