from collections import Counter
from fractions import Fraction

import pytest

from tfrtool import UsageError
from tfrtool.packing.splits import Assigner, check_template, parse_split


@pytest.mark.parametrize(
    "split", ["train=0.8,val=0.2", " train = .8, val = 20% ", {"train": 0.8, "val": 0.2}]
)
def test_shares_are_exact_however_they_are_written(split):
    assert parse_split(split) == {"train": Fraction(4, 5), "val": Fraction(1, 5)}


def test_rounded_thirds_are_thirds():
    assert set(parse_split("a=0.33,b=0.33,c=0.33").values()) == {Fraction(1, 3)}


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("train=0.8,val=0.1", "add up to 0.9"),
        ("train=1,val=0", "'val' needs a share"),
        ("train", "'train' needs a share"),
        ("a=0.5,A=0.5", "would share a file"),
        ("../a=1", "cannot name a split"),
    ],
)
def test_a_wrong_split_is_refused(split, message):
    with pytest.raises(UsageError, match=message):
        parse_split(split)


def test_the_placeholder_and_the_splits_need_each_other():
    with pytest.raises(UsageError, match=r"no \{split\}"):
        check_template("out.tfrecord", splitting=True)
    with pytest.raises(UsageError, match="nothing is split"):
        check_template("{split}.tfrecord", splitting=False)


def assigned(strata, seed):
    assigner = Assigner(parse_split("train=0.8,val=0.1,test=0.1"), seed)
    return [(stratum, assigner.assign(stratum)) for stratum in strata]


@pytest.mark.parametrize("seed", range(5))
def test_each_stratum_keeps_the_proportions(seed):
    counts = Counter(assigned("aaaaaaaaab" * 10, seed))
    assert [counts["a", split] for split in range(3)] == [72, 9, 9]
    assert [counts["b", split] for split in range(3)] == [8, 1, 1]


def test_the_seed_decides_who_goes_where():
    assert assigned("a" * 100, 1) == assigned("a" * 100, 1) != assigned("a" * 100, 2)


def test_strata_of_one_record_still_reach_every_split():
    counts = Counter(split for _, split in assigned(range(5000), 0))
    assert [counts[split] / 5000 for split in range(3)] == pytest.approx([0.8, 0.1, 0.1], abs=0.02)
