"""Sinks, which take a feed's records: straight into the output, or into runs in a scratch file."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from typing import IO, Protocol, TypeAlias, TypeVar

import numpy as np

from tfrtool.example.arrays import Array
from tfrtool.kernel.types import FRAME_OVERHEAD
from tfrtool.packing.runs import RECORD_COST, SortedRun, write_run
from tfrtool.parallel import Progress
from tfrtool.records.writer import PartWriter

R = TypeVar("R")

NO_SPLIT = ""

_RECORD_BITS = 40  # an unscrambled key is `stream << _RECORD_BITS | position in the stream`
_UNSHUFFLED_BUFFER = 32 << 20


class Sink(Protocol):
    def add(
        self, payloads: Sequence[bytes], splits: Mapping[str, Array] | None = None, stream: int = 0
    ) -> None:
        """Take records. `splits` says which of them (by row) go to each split.

        `stream` numbers the sequence, such as an input file, that they continue. A shuffle depends
        only on that and their positions in it, so it does not matter which feed reads which stream.
        """


Feed: TypeAlias = Callable[[Sink, Progress | None], R]  # what it returns is its report


class DirectSink:
    def __init__(self, part: PartWriter) -> None:
        self._part = part

    def add(
        self, payloads: Sequence[bytes], splits: Mapping[str, Array] | None = None, stream: int = 0
    ) -> None:
        self._part.write_many(payloads)


class RunSink:
    """Collects records up to `memory`, then writes a run per split. It shuffles if given a seed."""

    def __init__(self, path: str, file: IO[bytes], seed: int | None, memory: int) -> None:
        self.runs: dict[str, list[SortedRun]] = {}
        self.framed_size = 0
        self._path, self._file, self._seed = path, file, seed
        self._memory = memory if seed is not None else min(memory, _UNSHUFFLED_BUFFER)
        self._positions: dict[int, int] = defaultdict(int)
        self._payloads: dict[str, list[bytes]] = defaultdict(list)
        self._keys: dict[str, bytearray] = defaultdict(bytearray)
        self._held = 0

    def add(
        self, payloads: Sequence[bytes], splits: Mapping[str, Array] | None = None, stream: int = 0
    ) -> None:
        size = sum(map(len, payloads))
        self.framed_size += size + FRAME_OVERHEAD * len(payloads)
        cost = size + RECORD_COST * len(payloads)
        if self._held + cost > self._memory:
            self.flush()
        self._held += cost
        first = (stream << _RECORD_BITS) + self._positions[stream]
        self._positions[stream] += len(payloads)
        keys = np.arange(first, first + len(payloads), dtype=np.uint64)
        if self._seed is not None:
            keys = _scrambled(keys, self._seed)
        if splits is None:
            self._payloads[NO_SPLIT] += payloads
            self._keys[NO_SPLIT] += keys.tobytes()
        for name, rows in (splits or {}).items():
            self._payloads[name] += [payloads[row] for row in rows.tolist()]
            self._keys[name] += keys[rows].tobytes()

    def flush(self) -> None:
        for name, payloads in self._payloads.items():
            if payloads:
                keys = np.frombuffer(self._keys[name], np.uint64)
                run = write_run(self._path, self._file, payloads, keys)
                self.runs.setdefault(name, []).append(run)
        self._payloads.clear()
        self._keys.clear()
        self._held = 0


def _scrambled(numbers: Array, seed: int) -> Array:
    """A random-looking key per number. Each operation is reversible, so no two keys are equal."""
    for word in np.frombuffer(sha256(b"shuffle %d" % seed).digest(), "<u8"):
        numbers = (numbers + word) * np.uint64(0xD6E8FEB86659FD93)
        numbers ^= numbers >> np.uint64(32)
    return numbers
