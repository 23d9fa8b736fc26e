"""Records from all over some local files, read into one block."""

import os
from array import array
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tfrtool import kernel, storage
from tfrtool.errors import TfrtoolError
from tfrtool.kernel.types import FRAME_OVERHEAD, Buffer
from tfrtool.records.inputs import Inputs
from tfrtool.records.random_access import RecordFile

_FEWEST_IN_A_BLOCK = 8
_MOST_BLOCK_BYTES = 64 << 20


class Gathered(NamedTuple):
    """Checked frames, end to end in the order of the files."""

    data: Buffer
    bounds: memoryview
    numbers: "array[int]"  # of each frame's record
    rows: "array[int]"  # the frame of each record that was asked for


class ScatteredRecords(RecordFile):
    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self._is_local = hasattr(os, "pread") and not any(map(storage.is_url, inputs.paths))

    def gather(self, numbers: "array[int]") -> Gathered | None:
        """None if the records are few, large or remote, or if anything is wrong."""
        if self._is_local and len(numbers) >= _FEWEST_IN_A_BLOCK:
            with suppress(TfrtoolError):  # `read` meets it again, and names the record if it can
                return self._gather(numbers)
        return None

    def _gather(self, numbers: "array[int]") -> Gathered | None:
        ascending, rows = np.unique(numbers, return_inverse=True)
        starts, ends = np.empty_like(ascending), np.empty_like(ascending)
        spans = enumerate(pairwise(ascending.searchsorted(self._firsts).tolist()))
        parts = {file: slice(first, last) for file, (first, last) in spans if first < last}
        for file, part in parts.items():
            offsets = np.frombuffer(self._offsets[file], np.int64)
            in_file = ascending[part] - self._firsts[file]
            starts[part], ends[part] = offsets[in_file], offsets[in_file + 1]
        sizes = ends - starts
        if sizes.min() < FRAME_OVERHEAD or sizes.sum(dtype=float) > _MOST_BLOCK_BYTES:
            return None
        bounds = np.concatenate([[0], sizes.cumsum()])
        data = kernel.allocate(int(bounds[-1]))
        for file, part in parts.items():
            path = self._inputs.paths[file]
            out = memoryview(data)[bounds[part.start] : bounds[part.stop]]
            with storage.open_read(path) as stream, storage.reporting("read", path):
                ranges = starts[part].tobytes(), sizes[part].tobytes()
                if not kernel.read_ranges(stream.fileno(), *ranges, out):
                    return None
        found = memoryview(kernel.scan(data, 0, self._inputs.max_record_size)[0]).cast("q")
        if not np.array_equal(found, bounds):
            return None
        int64s = (array("q", each.astype(np.int64).tobytes()) for each in (ascending, rows))
        return Gathered(data, found, *int64s)
