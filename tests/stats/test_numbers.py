import numpy as np
import pytest

from tfrtool.stats.numbers import NumberStats

RANDOM = np.random.default_rng(0)
SAMPLES = {
    "normal": RANDOM.normal(size=50_000).astype(np.float32),
    "latitudes": RANDOM.uniform(41.7, 42.0, 50_000).astype(np.float32),
    "heavy tail": np.exp(RANDOM.uniform(0, 40, 50_000)).astype(np.int64),
    "timestamps": 1_700_000_000_000 + RANDOM.integers(0, 10**7, 50_000),
    "hashes": RANDOM.integers(-(2**63), 2**63 - 1, 50_000),
}


def stats_of(*parts):
    total = NumberStats()
    for part in parts:
        stats = NumberStats()
        stats.add(part)
        total.merge(stats)
    return total


def test_few_distinct_values_are_counted_exactly():
    stats = stats_of(np.array([3, 1, 3]), np.array([2, 3, 6]))
    assert (stats.exact, stats.distinct, stats.min, stats.max) == (True, 4, 1, 6)
    assert (stats.mean, stats.std) == pytest.approx((3, (14 / 6) ** 0.5))
    assert stats.commonest(2) == [(3, 3), (1, 1)]
    assert stats.quantile(0.5) == 3
    assert stats.histogram(3) == ([1, 3, 5, 7], [2, 3, 1])


def test_integers_past_2_to_the_53_stay_apart():
    stats = stats_of(np.array([2**63 - 1, 2**63 - 2]), np.array([-(2**63)]))
    assert (stats.distinct, stats.min, stats.max) == (3, -(2**63), 2**63 - 1)
    assert sum(stats.histogram().counts) == 3


def test_neighbouring_huge_integers_get_their_own_bins():
    assert stats_of(2**60 + np.array([0, 1, 1, 3])).histogram().counts == [1, 2, 0, 1]


def test_nan_and_infinity_are_counted_apart():
    report = stats_of(np.array([np.nan, 0.1, -np.inf, -0.0, 0.0, np.inf], np.float32)).to_dict()
    assert [report[key] for key in ("count", "nan", "infinite", "distinct")] == [6, 1, 2, 2]
    assert (report["min"], report["max"]) == (0, 0.1)


@pytest.mark.parametrize("name", SAMPLES)
def test_many_values_fit_the_capacity_and_stay_close(name):
    values = SAMPLES[name]
    stats = stats_of(*np.array_split(values, 7))
    assert (stats.exact, stats.distinct, stats.commonest()) == (False, None, [])
    assert len(stats.counts) <= 1024
    assert (stats.lows[0], stats.highs[-1]) == (values.min(), values.max())
    wide = values.astype(np.float64)
    assert (stats.mean, stats.std) == pytest.approx((wide.mean(), wide.std()))
    for share in (0.01, 0.25, 0.5, 0.99):
        low, high = np.quantile(wide, [share - 0.002, share + 0.002])
        assert low <= stats.quantile(share) <= high
    edges, counts = stats.histogram()
    expected, _ = np.histogram(wide, np.array(edges, np.float64))
    assert counts == pytest.approx(expected.tolist(), abs=40)


@pytest.mark.parametrize("name", SAMPLES)
def test_runs_do_not_depend_on_order_or_batches(name):
    values = SAMPLES[name]
    whole, pieces = stats_of(values), stats_of(*np.array_split(np.sort(values)[::-1], 90))
    for part in ("lows", "highs", "counts"):
        assert np.array_equal(getattr(whole, part), getattr(pieces, part))
