"""--sample: a seeded choice of records that does not depend on how they are batched."""

from collections.abc import Iterable, Iterator

import numpy as np

from tfrtool.example.arrays import Array
from tfrtool.records.batches import RecordBatch
from tfrtool.records.spool import Spool
from tfrtool.selection.ranges import SelectionCounts


def draw_sample(
    batches: Iterable[RecordBatch], size: int, seed: int, tally: SelectionCounts
) -> Iterator[RecordBatch]:
    """The `size` records with the lowest lots, in their order. Only contenders are spooled."""
    lots, held = [np.zeros(0, np.uint64)], 0
    bar = np.uint64(2**64 - 1)
    with Spool[RecordBatch]() as spool:
        for batch in batches if size else ():
            tally.unsampled += len(batch)
            drawn = _lots(batch.numbers, seed)
            if (contends := drawn <= bar).any():
                lots.append(drawn[contends])
                held += len(lots[-1])
                if held >= 2 * size:
                    lots, held = [np.partition(np.concatenate(lots), size - 1)[:size]], size
                    bar = lots[0].max()
                spool.add(batch.take(drawn <= bar))
        bar = np.sort(np.concatenate(lots))[:size].max(initial=0)
        for batch in spool.replay():
            if chosen := batch.take(_lots(batch.numbers, seed) <= bar):
                tally.unsampled -= len(chosen)
                yield chosen


def _lots(numbers: Array, seed: int) -> Array:
    """SplitMix64 of each number: no ties, and the same however the records were batched."""
    start = _mix(np.array([seed % 2**64], np.uint64))
    return _mix(start + (numbers + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15))


def _mix(state: Array) -> Array:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return state
