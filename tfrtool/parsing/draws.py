"""The random numbers of transforms. Each follows from the seeds, a feature and a record's place."""

import random
import zlib
from typing import NamedTuple

import numpy as np

from tfrtool import kernel
from tfrtool.example.arrays import Array

# The seeds for each call that parses records outside a dataset.
_call_seeds: random.Random = random.SystemRandom()


class Draws(NamedTuple):
    """For the records of one batch, whose places in the stream run on from `first`."""

    seeds: tuple[int, int]  # of this pass
    first: int

    def numbers(self, feature: str, records: int, each: int) -> Array:
        """`[records, each]` numbers from 0 up to 1. Each feature has a Philox stream of its own."""
        # Shuffles use seeds below 2**32, so the upper halves keep these streams apart from theirs.
        key = self.seeds[0] | 1 << 32
        stream = self.seeds[1] | zlib.crc32(feature.encode(errors="replace")) >> 1 << 32
        words = kernel.philox(key, stream, self.first * each, records * each)
        return np.frombuffer(words, np.int64).reshape(records, each) / 2**32


def seed_calls(seed: int | None) -> None:
    global _call_seeds
    _call_seeds = random.SystemRandom() if seed is None else random.Random(f"draws {seed}")


def draws_for_call() -> Draws:
    """New draws for `parse_example` and its like. After `set_seed`, their sequence repeats."""
    return Draws((_call_seeds.getrandbits(32), _call_seeds.getrandbits(32)), 0)
