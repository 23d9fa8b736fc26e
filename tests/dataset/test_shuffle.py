"""The expected orders are TensorFlow's."""

import pytest

import tfrtool
from tfrtool import Dataset, TFRecordDataset
from tfrtool.dataset.random import philox_words

numbers = Dataset.range


def test_philox_known_answers():
    assert philox_words((0, 0), 0, 4).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert philox_words((87654321, 1), 3, 2).tolist() == [1279227022, 15397477]


@pytest.mark.parametrize(
    ("make", "orders"),
    [
        (lambda: numbers(8).shuffle(8, seed=1), "01365274 21360475"),
        (lambda: numbers(8).shuffle(8, 1, reshuffle_each_iteration=False), "74523061 74523061"),
        (lambda: numbers(8).shuffle("all", seed=1), "01365274 21360475"),
        (lambda: numbers(10).shuffle(3, seed=42), "0342158679 0142578396"),
        (lambda: numbers(10).shuffle(100, seed=0), "2014569783 9365721804"),
        (lambda: numbers(10).shuffle(4, seed=-1), "2436157890 2301478659"),
        (lambda: numbers(10).shuffle(5, seed=2**40), "1204387956 1405692378"),
        (lambda: numbers(5).shuffle(5, seed=7).repeat(2), "2403143102 1234013042"),
        (lambda: numbers(5).shuffle(5, seed=7).batch(5).repeat(2).unbatch(), "2403143102"),
        (lambda: numbers(5).repeat(2).shuffle(4, seed=7), "0423011324"),
        (lambda: numbers(8).shuffle(8, seed=1).cache(), "01365274 01365274"),
    ],
)
def test_seeded_order_on_each_iteration(make, orders):
    dataset = make()
    assert ["".join(map(str, dataset)) for _ in orders.split()] == orders.split()


def test_global_seed():
    tfrtool.set_seed(0)
    try:
        assert list(numbers(8).shuffle(8, seed=0)) == [2, 3, 1, 7, 5, 0, 4, 6]
    finally:
        tfrtool.set_seed(None)


def test_without_a_seed_each_dataset_has_its_own_order():
    assert list(numbers(50).shuffle(50)) != list(numbers(50).shuffle(50))
    fixed = numbers(50).shuffle(50, reshuffle_each_iteration=False)
    assert list(fixed) == list(fixed)


def test_full_shuffle_by_offsets_has_the_order_of_a_full_buffer(workdir):
    tfrtool.write_records("t@3", [b"%d" % number for number in range(3000)])
    by_offsets = TFRecordDataset("t@3").shuffle("all", seed=3)
    assert len(by_offsets) == 3000
    by_buffer = TFRecordDataset("t@3").shuffle(3000, seed=3)
    assert list(by_offsets.repeat(2).batch(700).unbatch()) == list(by_buffer.repeat(2))


def test_full_shuffle_of_a_compressed_file_names_the_way_out(workdir):
    tfrtool.write_records("t.gz", [b"x"])
    with pytest.raises(tfrtool.UsageError, match="tfrtool repack"):
        TFRecordDataset("t.gz").shuffle("all")
