"""--sample: a seeded choice of records that does not depend on how they are batched."""

from collections.abc import Iterable, Iterator

import numpy as np

from tfrtool.example.arrays import Array
from tfrtool.records.spool import Spool
from tfrtool.selection.batches import B
from tfrtool.selection.ranges import SelectionCounts


def draw_sample(
    batches: Iterable[B], again: Iterable[B] | None, size: int, seed: int, counts: SelectionCounts
) -> Iterator[B]:
    """Give each row a random key, and yield the `size` rows with the lowest keys, in input order.

    They come from `again`, which holds the same rows. Without it, the candidates are spooled.
    """
    lowest, held = [np.zeros(0, np.uint64)], 0
    cutoff = np.uint64(2**64 - 1)
    with Spool[B]() as spool:
        for batch in batches if size else ():
            counts.unsampled += len(batch)
            keys = _random_keys(batch.numbers, seed)
            if (is_candidate := keys <= cutoff).any():
                lowest.append(keys[is_candidate])
                held += len(lowest[-1])
                if held >= 2 * size:
                    lowest, held = [np.partition(np.concatenate(lowest), size - 1)[:size]], size
                    cutoff = lowest[0].max()
                if again is None:
                    spool.add(batch.take(keys <= cutoff))
        cutoff = np.sort(np.concatenate(lowest))[:size].max(initial=0)
        for batch in spool.replay() if again is None else again:
            if chosen := batch.take(_random_keys(batch.numbers, seed) <= cutoff):
                counts.unsampled -= len(chosen)
                yield chosen


def _random_keys(numbers: Array, seed: int) -> Array:
    """Hash each record number with SplitMix64, which never gives two numbers the same key."""
    start = _mix(np.array([seed % 2**64], np.uint64))
    return _mix(start + (numbers + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15))


def _mix(state: Array) -> Array:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return state
