"""TensorFlow's seeds and its Philox4x32-10 stream, so that a shuffle gives tf.data's order."""

import random
from array import array
from typing import TypeAlias

from tfrtool import kernel
from tfrtool.parsing.draws import Draws, seed_calls

Seeds: TypeAlias = tuple[int, int]

_MODULUS = 2**31 - 1
_DEFAULT_GLOBAL_SEED = 87654321

_global: tuple[int, random.Random] | None = None


def set_seed(seed: int | None) -> None:
    """Set the global seed, as `tf.random.set_seed` does. It affects steps made afterwards."""
    global _global
    _global = None if seed is None else (seed, random.Random(seed))
    seed_calls(seed)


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


def philox_words(seeds: Seeds, start: int, count: int) -> "array[int]":
    """`count` 32-bit words of the stream, from word number `start`. A shuffle uses one per draw."""
    return array("q", kernel.philox(*seeds, start, count))


def first_pass_draws(seed: int) -> Draws:
    """The draws that `dataset.parse(schema, seed=seed)` makes in its first pass."""
    return Draws(pass_seeds(base_seeds(seed) or fresh_seeds(), 0), 0)


def pass_seeds(seeds: Seeds, number: int) -> Seeds:
    """A new pair of seeds for each `number`, derived from `seeds`."""
    first, second = philox_words(seeds, 2 * number, 2).tolist()
    return first, second
