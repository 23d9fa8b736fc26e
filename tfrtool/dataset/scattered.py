"""The records of a full shuffle, read many at a time into one block."""

import os
from array import array
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise, repeat

import numpy as np

from tfrtool import kernel, storage
from tfrtool.dataset.holders import InBlock
from tfrtool.dataset.items import BatchOrigin, Item, Run
from tfrtool.errors import TfrtoolError
from tfrtool.kernel.types import FRAME_OVERHEAD
from tfrtool.records.inputs import Inputs
from tfrtool.records.random_access import RecordFile

_FEWEST_IN_A_BLOCK = 8
_MOST_BLOCK_BYTES = 64 << 20


class ScatteredRecords(RecordFile):
    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self._is_local = hasattr(os, "pread") and not any(map(storage.is_url, inputs.paths))

    def items(self, numbers: "array[int]") -> Sequence[Item]:
        """The records with these numbers, in this order."""
        return self.run(numbers) or list(zip(self.read(numbers), repeat(self), numbers))

    def run(self, numbers: "array[int]") -> Run | None:
        """The records in one block. None if they are few, large or remote, or anything is wrong."""
        if self._is_local and len(numbers) >= _FEWEST_IN_A_BLOCK:
            with suppress(TfrtoolError):  # `read` meets it again, and names the record if it can
                return self._read_block(numbers)
        return None

    def _read_block(self, numbers: "array[int]") -> Run | None:
        ascending, rows = np.unique(numbers, return_inverse=True)
        parts, sizes, room = [], [], _MOST_BLOCK_BYTES
        for file, (start, end) in enumerate(
            pairwise(ascending.searchsorted(self._firsts).tolist())
        ):
            if start == end:
                continue
            path, offsets = self._inputs.paths[file], np.frombuffer(self._offsets[file], np.int64)
            in_file = ascending[start:end] - self._firsts[file]
            starts = offsets[in_file]
            sizes.append(offsets[in_file + 1] - starts)
            if (room := room - sizes[-1].sum()) < 0 or sizes[-1].min() < FRAME_OVERHEAD:
                return None
            with storage.open_read(path) as stream, storage.reporting("read", path):
                parts.append(
                    kernel.read_ranges(stream.fileno(), starts.tobytes(), sizes[-1].tobytes())
                )
        data = b"".join(parts)
        bounds, _ = kernel.scan(data, 0, self._inputs.max_record_size)
        if not np.array_equal(np.diff(np.frombuffer(bounds, np.int64)), np.concatenate(sizes)):
            return None
        block, count = InBlock(data, memoryview(bounds).cast("q")), len(numbers)
        origin = BatchOrigin([self] * len(ascending), array("q", ascending.tobytes()))
        return Run([block] * count, [origin] * count, array("q", rows.astype(np.int64).tobytes()))
