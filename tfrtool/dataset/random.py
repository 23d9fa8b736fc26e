"""TensorFlow's seeds and its Philox4x32-10 stream, so that a shuffle gives tf.data's order."""

import random
from array import array
from typing import TypeAlias

from tfrtool import kernel
from tfrtool.parsing.draws import Draws, seed_calls

Seeds: TypeAlias = tuple[int, int]

_MODULUS = 2**31 - 1
_DEFAULT_GLOBAL_SEED = 87654321
_SCRAMBLING_KEY = 0x02461E29_3EC8F720  # of TensorFlow's stateless random operations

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


def uniform_draw(seeds: Seeds, number: int) -> float:
    """Draw `number` of `sample_from_datasets`, in [0, 1).

    TensorFlow takes two words of the stream, scrambles them into the seeds of another stream, and
    makes a float of 52 bits from the start of that.
    """
    first, second = pass_seeds(seeds, number)
    a, b, c, d = philox_words((_SCRAMBLING_KEY, second), 4 * first, 4)
    high, low = philox_words((a | b << 32, c | d << 32), 0, 2)
    return ((high & 0xFFFFF) << 32 | low) / 2**52
