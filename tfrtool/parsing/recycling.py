"""Memory for large batches, used again once nobody can see the batch that it held.

Fresh memory costs more than filling it does, because the system clears each page at its first use.
"""

import math
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tfrtool.example.arrays import Array

_MOST_SPARES = 4


class Recycler:
    """Threads may share it."""

    def __init__(self) -> None:
        self._spares: dict[str, deque[Array]] = {}

    def floats(self, name: str, shape: Sequence[int]) -> Array:
        """An uninitialised float32 array for the named feature."""
        spares = self._spares.setdefault(name, deque(maxlen=_MOST_SPARES))
        memory, size = None, math.prod(shape)
        with suppress(IndexError):
            memory = spares.pop()
        if memory is None or len(memory) != size:
            memory = np.empty(size, np.float32)
        return np.asarray(_Loan(memory, spares)).reshape(shape)


class _Loan:
    """The base of an array and of all its views, so that it dies only after the last of them."""

    def __init__(self, memory: Array, spares: deque[Array]) -> None:
        self._memory, self._spares = memory, spares
        self.__array_interface__ = memory.__array_interface__

    def __del__(self) -> None:
        self._spares.append(self._memory)
