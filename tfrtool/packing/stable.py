"""--stable: a record's split follows from the seed and its key, whatever other records there are.

Users' splits depend on every detail here, so it is a stored format and must never change.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from fractions import Fraction
from hashlib import sha256
from itertools import accumulate
from typing import Any

import numpy as np


def key_bytes(value: Any) -> bytes:
    """Spell a value so that a list's cell and the feature made from it agree."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, float | np.floating):
        value = np.format_float_positional(np.float32(value), trim="-")
    return str(value).encode("utf-8", "surrogateescape")


class StableAssigner:
    """Gives each split a stretch of the hashes. They lie in the order of the splits' names."""

    def __init__(self, shares: Mapping[str, Fraction], seed: int) -> None:
        self.names, ordered = list(shares), sorted(shares)
        self._indexes = list(map(self.names.index, ordered))
        self._ends = [math.ceil(end * 2**64) for end in accumulate(shares[n] for n in ordered)]
        self._seed = b"%d" % seed

    def assign(self, key: Iterable[bytes]) -> int:
        """The index in `names` of the split for a key, which has a part per feature."""
        digest = sha256(b"\0".join([self._seed, *key])).digest()
        return self._indexes[bisect_right(self._ends, int.from_bytes(digest[:8], "big"))]
