"""TensorFlow's seeds and its Philox4x32-10 stream, so that a shuffle gives tf.data's order."""

import random
from typing import TypeAlias

import numpy as np

from tfrtool.example.arrays import Array

Seeds: TypeAlias = tuple[int, int]

_MODULUS = 2**31 - 1
_DEFAULT_GLOBAL_SEED = 87654321
_LOW, _SHIFT = np.uint64(0xFFFFFFFF), np.uint64(32)
_MULTIPLIERS = np.array([[0xD2511F53], [0xCD9E8D57]], np.uint64)
_KEY_STEPS = np.array([[0x9E3779B9], [0xBB67AE85]], np.uint64)
_MOST_WORDS_AHEAD = 1 << 14

_global: tuple[int, random.Random] | None = None


def set_seed(seed: int | None) -> None:
    """Set the global seed, as `tf.random.set_seed` does. It affects shuffles made afterwards."""
    global _global
    _global = None if seed is None else (seed, random.Random(seed))


def base_seeds(seed: int | None) -> Seeds | None:
    """TensorFlow's pair of seeds for a shuffle. None without `seed` or a global seed."""
    if _global is not None:
        first, second = _global[0], _global[1].randint(0, _MODULUS) if seed is None else seed
    elif seed is not None:
        first, second = _DEFAULT_GLOBAL_SEED, seed
    else:
        return None
    pair = first % _MODULUS, second % _MODULUS
    return (0, _MODULUS) if pair == (0, 0) else pair


def global_seeds() -> Seeds | None:
    """A pair from the global seed. Unlike `base_seeds`, it leaves later shuffles' seeds alone."""
    return None if _global is None else (_global[0] % _MODULUS, _MODULUS - 1)


def fresh_seeds() -> Seeds:
    source = random.SystemRandom()
    return source.getrandbits(31), source.getrandbits(31)


def philox_words(seeds: Seeds, start: int, count: int) -> Array:
    """`count` 32-bit words of the stream, from word number `start`."""
    blocks = np.arange(start // 4, (start + count + 3) // 4, dtype=np.uint64)
    key = np.array([[seeds[0] & 0xFFFFFFFF], [seeds[0] >> 32]], np.uint64)
    even = np.stack([blocks & _LOW, np.full_like(blocks, seeds[1] & 0xFFFFFFFF)])  # c0 and c2
    odd = np.stack([blocks >> _SHIFT, np.full_like(blocks, seeds[1] >> 32)])  # c1 and c3
    for _ in range(10):
        products = (even * _MULTIPLIERS)[::-1]
        even, odd = products >> _SHIFT ^ odd ^ key, products & _LOW
        key = (key + _KEY_STEPS) & _LOW
    words = np.stack([even[0], odd[0], even[1], odd[1]], axis=1).ravel()
    return words[start % 4 :][:count].astype(np.int64)


def pass_seeds(seeds: Seeds, number: int) -> Seeds:
    """A new pair of seeds for each `number`, derived from `seeds`."""
    first, second = philox_words(seeds, 2 * number, 2).tolist()
    return first, second


class Draws:
    """The random choices of one pass of a shuffle. Words are made ahead, in growing amounts."""

    def __init__(self, seeds: Seeds) -> None:
        self._seeds = seeds
        self._start = 0
        self._words: Array = np.empty(0, np.int64)

    def picks(self, first: int, count: int, buffer_size: int, available: int) -> Array:
        """The queue position that each of `count` draws takes, from draw number `first`.

        Draw `d` picks among `buffer_size` positions from `d`, within the `available` items read.
        """
        if not self._start <= first <= first + count <= self._start + len(self._words):
            ahead = min(max(first, 256), _MOST_WORDS_AHEAD)
            self._start, self._words = first, philox_words(self._seeds, first, max(count, ahead))
        words = self._words[first - self._start :][:count]
        draws = np.arange(first, first + count)
        picks: Array = draws + words % np.minimum(available - draws, buffer_size)
        return picks
