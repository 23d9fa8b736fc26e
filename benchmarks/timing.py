"""Timing a pipeline, and summing up its batches."""

import time

import numpy as np


def totals(batches):
    """A sum for each feature, of values or of lengths, which order does not affect."""
    sums = {}
    for batch in batches:
        for name, column in batch.items():
            column = np.asarray(column)
            is_text = column.dtype.kind in "OS"
            total = sum(map(len, column.flat)) if is_text else np.abs(column).sum(dtype=np.float64)
            sums[name] = sums.get(name, 0) + float(total)
    return sums


def drain(make_batches):
    """The clock stops at the last batch, not when the iterator has shut down."""
    started = last = time.perf_counter()
    records = 0
    for batch in make_batches():
        records += len(next(iter(batch.values())))
        last = time.perf_counter()
    return last - started, records, lambda: totals(make_batches())
