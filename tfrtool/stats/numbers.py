"""The distribution of some numbers, in bounded memory and in a form that merges."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tfrtool.example.arrays import Array

CAPACITY = 1024
_CHUNK = 1 << 18  # values sorted at once, so that a huge record is not copied whole


class Histogram(NamedTuple):
    edges: list[float]  # one more than the counts; a bin holds its left edge
    counts: list[int]


@dataclass
class NumberStats:
    """Count, range, mean and deviation are always exact; quantiles only while `exact` is true.

    The finite values are kept as sorted runs: a least value, a greatest and a count. A run is one
    value until more than `capacity` are distinct. After that, values share a run when their
    floating-point forms differ only in the last `dropped_bits`, which is the fewest that makes
    them fit. So precision adapts to the data, and the runs do not depend on the order of adding.
    """

    capacity: int = CAPACITY
    count: int = 0  # of finite values
    nan: int = 0
    infinite: int = 0
    mean: float = 0.0
    squares: float = 0.0  # the sum of squared distances from the mean
    dropped_bits: int = 0
    lows: Array = field(default_factory=lambda: np.zeros(0))
    highs: Array = field(default_factory=lambda: np.zeros(0))
    counts: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    def add(self, values: Array) -> None:
        """Add 64-bit integers, or floats. Every call must pass the same dtype."""
        for start in range(0, len(values), _CHUNK):
            self.merge(self._from_sorted(np.sort(values[start : start + _CHUNK])))

    @np.errstate(over="ignore", invalid="ignore")  # doubles can overflow the mean and the squares
    def _from_sorted(self, ordered: Array) -> "NumberStats":
        part = NumberStats(self.capacity)
        if ordered.dtype.kind == "f":
            if not (math.isfinite(ordered[0]) and math.isfinite(ordered[-1])):
                part.nan, part.infinite = int(np.isnan(ordered).sum()), int(np.isinf(ordered).sum())
                ordered = ordered[np.isfinite(ordered)]
            ordered += 0  # -0.0 becomes 0.0
        if len(ordered):
            distances = ordered.astype(np.float64)
            part.count, part.mean = len(ordered), float(distances.sum()) / len(ordered)
            distances -= part.mean
            part.squares = float(np.einsum("i,i", distances, distances))
            bounds = part._run_bounds(ordered)
            part.lows, part.highs = ordered[bounds[:-1]], ordered[bounds[1:] - 1]
            part.counts = bounds[1:] - bounds[:-1]
        return part

    def _run_bounds(self, ordered: Array) -> Array:
        """Where runs start in sorted values, and where the last ends. Drops bits as needed."""
        is_bound = np.ones(len(ordered) + 1, bool)
        np.not_equal(ordered[1:], ordered[:-1], out=is_bound[1:-1])
        if self.dropped_bits or np.count_nonzero(is_bound) > self.capacity + 1:
            floats = ordered if ordered.dtype.kind == "f" else ordered.astype(np.float64)
            bits = floats.view(f"u{floats.itemsize}")
            changes = bits[1:] ^ bits[:-1]
            self.dropped_bits = max(self.dropped_bits, 1)
            while True:
                np.greater_equal(changes, 1 << self.dropped_bits, out=is_bound[1:-1])
                if np.count_nonzero(is_bound) <= self.capacity + 1:
                    break
                too_many = np.partition(changes, -self.capacity)[-self.capacity]
                self.dropped_bits = int(too_many).bit_length()
        return is_bound.nonzero()[0]

    def merge(self, other: "NumberStats") -> None:
        self.nan += other.nan
        self.infinite += other.infinite
        if not other.count:
            return
        self.dropped_bits = max(self.dropped_bits, other.dropped_bits)
        if self.count:
            lows = np.concatenate((self.lows, other.lows))
            order = lows.argsort(kind="stable")
            lows = lows[order]
            starts = self._run_bounds(lows)[:-1]
            self.lows = lows[starts]
            highs = np.concatenate((self.highs, other.highs))[order]
            counts = np.concatenate((self.counts, other.counts))[order]
            self.highs = np.maximum.reduceat(highs, starts)
            self.counts = np.add.reduceat(counts, starts)
        else:
            self.lows, self.highs, self.counts = other.lows, other.highs, other.counts
        weight, shift = other.count / (self.count + other.count), other.mean - self.mean
        self.squares += other.squares + shift * shift * self.count * weight
        self.mean += shift * weight
        self.count += other.count

    @property
    def exact(self) -> bool:
        return not self.dropped_bits

    @property
    def is_whole(self) -> bool:
        return self.lows.dtype.kind in "iu"

    @property
    def distinct(self) -> int | None:
        """How many finite values differ; None for more than `capacity`."""
        return len(self.counts) if self.exact else None

    @property
    def min(self) -> float:
        return _to_python(self.lows[0])

    @property
    def max(self) -> float:
        return _to_python(self.highs[-1])

    @property
    def std(self) -> float:
        return math.sqrt(self.squares / self.count) if self.min < self.max else 0.0

    def quantile(self, share: float) -> float:
        """The least value that `share` of the values do not exceed. Interpolated within a run."""
        rank, ends = max(1, math.ceil(share * self.count)), self.counts.cumsum()
        run = int(ends.searchsorted(rank))
        low, high = _to_python(self.lows[run]), _to_python(self.highs[run])
        if low == high:
            return low
        below_high = (high - low) * (int(ends[run] - rank) / (int(self.counts[run]) - 1))
        if self.is_whole:
            return high - round(below_high)
        return _to_python(self.lows.dtype.type(high - below_high))

    def bulk(self) -> tuple[float, float]:
        """The range to chart. The outer 1% on a side is left out if it lies far from the rest."""
        low, high = self.quantile(0.01), self.quantile(0.99)
        spread = high - low or math.inf
        return (
            low if low - self.min > spread else self.min,
            high if self.max - high > spread else self.max,
        )

    def count_below(self, limits: Array) -> Array:
        """How many values are less than each limit, taking a run's values as evenly spread."""
        lows, highs = self.lows.astype(np.float64), self.highs.astype(np.float64)
        if self.exact:  # compare integers as integers, since floats lose digits past 2**53
            limits = np.asarray(limits)
            found = (self.lows if limits.dtype.kind in "iu" else lows).searchsorted(limits)
            return np.append(0, self.counts.cumsum())[found]
        limits = np.asarray(limits, np.float64)
        run = np.maximum(lows.searchsorted(limits) - 1, 0)
        low, high, counts = lows[run], highs[run], self.counts[run]
        passed = limits.clip(low, high) - low
        inside = 1 + (counts - 2) * (passed / np.where(high > low, high - low, 1))
        part = np.where(limits > high, counts, np.where(limits > low, inside, 0))
        below: Array = self.counts.cumsum()[run] - counts + part
        return below

    def histogram(self, most_bins: int = 20, ends: tuple[float, float] | None = None) -> Histogram:
        """Bins of one width. Integers get a whole width, so that each bin spans as many.

        The bins cover all values, or else `ends`, and then the outer two take what lies beyond.
        """
        low, high = ends or (self.lows[0].item(), self.highs[-1].item())
        if self.is_whole:
            width = -(-int(high - low + 1) // most_bins)
            edges: list[float] = list(range(int(low), int(high) + 1 + width, width))
        else:
            # In halves, since the distance between two doubles can overflow.
            halves = np.linspace(low / 2, high / 2, (most_bins if low < high else 1) + 1)
            edges = (2 * halves).tolist()
        inner = np.array(edges[1:-1], self.lows.dtype if self.is_whole else np.float64)
        below = np.rint(self.count_below(inner)).astype(np.int64)
        return Histogram(edges, np.diff([0, *below, self.count]).tolist())

    def commonest(self, most: int | None = None) -> list[tuple[float, int]]:
        """Values with their counts, commonest first. Empty unless `exact`."""
        order = np.argsort(-self.counts, kind="stable")[:most] if self.exact else ()
        return [(_to_python(self.lows[run]), int(self.counts[run])) for run in order]

    def to_dict(self) -> dict[str, Any]:
        some = self.count > 0
        percents = (1, 25, 50, 75, 99)
        return {
            "count": self.count + self.nan + self.infinite,
            "nan": self.nan,
            "infinite": self.infinite,
            "min": self.min if some else None,
            "max": self.max if some else None,
            "mean": rounded(self.mean) if some and math.isfinite(self.mean) else None,
            "std": rounded(self.std) if some and math.isfinite(self.std) else None,
            "exact": self.exact,
            "distinct": self.distinct,
            "percentiles": {str(n): self.quantile(n / 100) for n in percents} if some else None,
            "histogram": self.histogram()._asdict() if some else None,
            "commonest": [{"value": v, "count": n} for v, n in self.commonest(10)],
        }


def rounded(value: float) -> float:
    """Drop the last digits, which depend on the order of summing."""
    return float(f"{value:.12g}")


def _to_python(value: Any) -> float:
    """A Python number. A float32 keeps its shortest spelling: 0.1, not 0.10000000149."""
    return int(value) if isinstance(value, np.integer) else float(str(value))
