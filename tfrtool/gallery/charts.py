"""What to chart for each feature, whichever medium draws it."""

import math
from typing import NamedTuple

from tfrtool.conventions.describe import describe_bytes
from tfrtool.stats.numbers import NumberStats
from tfrtool.stats.strings import StringStats
from tfrtool.summary import phrases
from tfrtool.summary.result import FeatureSummary, Summary, all_features

_MOST_ROWS = 5


class Chart(NamedTuple):
    """A histogram, or else rows for the commonest values."""

    feature: str
    note: str
    counts: list[int]
    labels: list[str]  # one per count: its range of values, or its value
    ends: tuple[str, str] | None  # of a histogram's axis; None for rows
    total: int


def charts_of(summary: Summary, bins: int) -> list[Chart]:
    """One chart per feature whose values vary."""
    return [chart for name, each in all_features(summary) if (chart := _chart(name, each, bins))]


def _chart(name: str, feature: FeatureSummary, bins: int) -> Chart | None:
    stats = feature.values
    if isinstance(stats, NumberStats) and len(stats.counts) > 1:
        if len(stats.counts) == 2:
            pair = sorted(stats.commonest())
            labels = [phrases.number(value, 7) for value, _ in pair]
            return Chart(name, "2 distinct", [n for _, n in pair], labels, None, stats.count)
        if feature.is_label and stats.distinct:
            return _histogram(name, f"{stats.distinct:,} classes", stats, bins)
        about = "" if stats.exact else "about "
        median = phrases.number(stats.quantile(0.5), phrases.digits_for(stats))
        return _histogram(name, f"median {about}{median}", stats, bins)
    if not isinstance(stats, StringStats) or stats.distinct == 1:
        return None
    commonest = [] if stats.long_values or feature.image else stats.commonest(_MOST_ROWS)
    if commonest and commonest[0][1] > 1:
        note = f"{stats.distinct:,} distinct" if stats.distinct else "approximate counts"
        labels = [describe_bytes(value) for value, _ in commonest]
        return Chart(name, note, [count for _, count in commonest], labels, None, stats.count)
    if len(stats.sizes.counts) > 2 and (stats.long_values or feature.image):
        return _histogram(name, "size in bytes", stats.sizes, bins)
    return None


def _histogram(name: str, note: str, stats: NumberStats, bins: int) -> Chart:
    low, high = stats.bulk()
    # A few values spread over many bins would look like a bar code.
    edges, counts = stats.histogram(min(bins, max(10, math.isqrt(stats.count))), (low, high))
    digits = phrases.digits_for(stats)
    lows = [phrases.number(edge, digits) for edge in edges[:-1]]
    highs = [phrases.number(edge - stats.is_whole, digits) for edge in edges[1:]]
    lows[0], highs[-1] = phrases.number(stats.min, digits), phrases.number(stats.max, digits)
    first, last = phrases.number(low, digits), phrases.number(high, digits)
    ends = (
        f"{first} or less" if low > stats.min else first,
        f"{last} or more" if high < stats.max else last,
    )
    labels = [a if a == b else f"{a} to {b}" for a, b in zip(lows, highs, strict=True)]
    return Chart(name, note, counts, labels, ends, stats.count)
