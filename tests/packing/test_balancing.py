import itertools
import random
from collections import Counter
from fractions import Fraction

import pytest

from tfrtool.packing import balancing
from tfrtool.packing.balancing import Cohort, balance

SHARES = [Fraction(6, 10), Fraction(3, 10), Fraction(1, 10)]


def patients(seed, count, labels=2):
    draw = random.Random(seed)
    return {
        Cohort(b"%d" % group, label): draw.randint(1, 30)
        for group in range(count)
        for label in draw.sample(range(labels), draw.randint(1, 2))
    }


def errors(sizes, split_of, shares=SHARES):
    """How far each split's part is from its share: of all records (None), and of each label."""
    totals, held = Counter(), Counter()
    for (group, label), size in sizes.items():
        for kind in (None, label):
            totals[kind] += size
            held[kind, split_of[group]] += size
    return {
        kind: [held[kind, split] / total - float(share) for split, share in enumerate(shares)]
        for kind, total in totals.items()
    }


def cost(sizes, split_of):
    """The measure that docs/splits.md gives."""
    by_kind = errors(sizes, split_of)
    overall = by_kind.pop(None)
    return sum(e * e for each in (*by_kind.values(), *[overall] * len(by_kind) ** 2) for e in each)


def least_cost(sizes):
    groups = {group for group, _ in sizes}
    ways = (way for way in itertools.product(range(3), repeat=len(groups)) if len(set(way)) == 3)
    return min(cost(sizes, dict(zip(groups, way, strict=True))) for way in ways)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("searches", [False, True])
def test_no_other_way_to_deal_a_few_groups_is_nearer(seed, searches, monkeypatch):
    if searches:
        monkeypatch.setattr(balancing, "_MOST_WAYS", 0)
    sizes = patients(seed, 3 + seed % 5, labels=2 + seed % 2)
    split_of = balance(sizes, SHARES, seed)
    assert set(split_of.values()) == {0, 1, 2}
    assert cost(sizes, split_of) == pytest.approx(least_cost(sizes))


@pytest.mark.parametrize(("count", "most"), [(60, 0.02), (3000, 0.001)])
def test_many_groups_come_near_the_shares_for_every_label(count, most):
    sizes = patients(0, count, labels=4)
    found = errors(sizes, balance(sizes, SHARES, 0))
    assert max(abs(error) for each in found.values() for error in each) < most


@pytest.mark.parametrize("groups_per_label", [1, 2])
def test_labels_that_cannot_be_divided_do_not_tilt_the_shares(groups_per_label):
    sizes = {Cohort(b"%d" % n, n // groups_per_label): 5 for n in range(500)}
    assert Counter(balance(sizes, SHARES, 0).values()) == {0: 300, 1: 150, 2: 50}


def test_a_small_split_gets_large_groups_too():
    sizes = {Cohort(b"%d" % n, None): 100 if n < 200 else 1 for n in range(2000)}
    split_of = balance(sizes, SHARES, 0)
    assert 18 <= sum(split_of[b"%d" % n] == 2 for n in range(200)) <= 22


@pytest.mark.parametrize("count", [10, 300])
def test_the_seed_chooses_among_ways_that_are_as_good(count):
    sizes = {Cohort(b"%d" % n, None): 3 for n in range(count)}
    assert balance(sizes, SHARES, 1) == balance(sizes, SHARES, 1) != balance(sizes, SHARES, 2)


def test_fewer_groups_than_splits_fill_the_largest():
    assert balance({Cohort(b"a", None): 4}, SHARES, 0) == {b"a": 0}
    assert balance({}, SHARES, 0) == {}
