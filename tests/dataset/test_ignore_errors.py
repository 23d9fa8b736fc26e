import errno
import json
import random
import threading
from itertools import islice

import numpy as np
import pytest

import tfrtool
from tests.pipelines import plain, random_pipeline, write_sources
from tests.support import ROOT, flipped
from tfrtool import AUTOTUNE, Dataset, TFRecordDataset, TfrtoolWarning

pytestmark = pytest.mark.filterwarnings("ignore:ignore_errors")

numbers = Dataset.range


def picky(n):
    """Fails on 0, 5, 6, 11, 16, 17 and so on: alone, and in pairs."""
    if n % 11 in (0, 5, 6):
        raise ValueError(f"no {n}")
    return n


def good(stop):
    return [n for n in range(stop) if n % 11 not in (0, 5, 6)]


def write_rows(count, bad):
    rows = ({"n": "text" if n in bad else n} for n in range(count))
    tfrtool.write_records("f", map(tfrtool.encode_example, rows))
    return TFRecordDataset("f")


@pytest.mark.parametrize("calls", [None, AUTOTUNE])
def test_a_bad_record_costs_itself_or_else_its_batch(workdir, calls):
    bad = {0, 7, 8, 2500, *range(3000, 3100), 4999}
    records = write_rows(5000, bad)

    def kept(batches):
        return [n for batch in batches for n in batch["n"].tolist()]

    by_record = records.parse("n:int64", calls).ignore_errors().batch(500)
    assert kept(by_record) == [n for n in range(5000) if n not in bad]
    by_batch = records.batch(10).parse("n:int64", calls).prefetch(2).ignore_errors()
    spoiled = {n // 10 for n in bad}
    assert kept(by_batch) == [n for n in range(5000) if n // 10 not in spoiled]


def test_a_picture_that_does_not_decode_is_dropped(workdir):
    whole = next((ROOT / "sample_data").rglob("*.jpg")).read_bytes()
    pictures = {"image": [b"junk", whole, whole[: len(whole) // 2], whole], "n": range(4)}
    records = Dataset.from_tensor_slices(tfrtool.encode_examples(pictures))
    rows = records.parse("image:image[8,8,3],n:int64").ignore_errors()
    assert [row["n"] for row in rows] == [1, 3]


def test_it_warns_at_the_first_with_its_record_and_then_with_a_count(workdir):
    tfrtool.write_records("f", [b"1", *[b"x"] * 12, b"2"])
    with pytest.warns(TfrtoolWarning) as caught:
        assert list(TFRecordDataset("f").map(int).ignore_errors()) == [1, 2]
    first, tenth, last = (str(each.message) for each in caught)
    assert first.startswith("ignore_errors dropped an element: f: record 1 at byte 17: ValueError")
    assert "dropped 10 elements" in tenth
    assert "dropped 12 elements. The last: f: record 12 " in last


def test_damage_is_raised_unless_the_reader_skips_it(workdir):
    tfrtool.write_records("f", [b"1", b"2", b"3"])
    (workdir / "f").write_bytes(flipped((workdir / "f").read_bytes(), 17 + 12))
    for records in (TFRecordDataset("f"), Dataset.list_files("f").flat_map(TFRecordDataset)):
        with pytest.raises(tfrtool.DataLossError, match="record 1"):
            list(records.map(int, 2).prefetch(1).ignore_errors())
    with pytest.warns(TfrtoolWarning):
        assert list(TFRecordDataset("f", on_damage="skip").map(int).ignore_errors()) == [1, 3]


@pytest.mark.parametrize(
    ("error", "is_dropped"),
    [
        (OSError("image file is truncated"), True),
        (FileNotFoundError(errno.ENOENT, "no such file"), True),
        (StopIteration(), True),
        (OSError(errno.EIO, "input/output error"), False),
        (tfrtool.StorageError("the connection was lost"), False),
        (tfrtool.DataLossError("cut short"), False),
        (MemoryError(), False),
        (KeyboardInterrupt(), False),
    ],
    ids=repr,
)
def test_which_errors_of_a_function_are_dropped(error, is_dropped):
    def fail(n):
        if n == 1:
            raise error
        return n

    dataset = numbers(3).map(fail).ignore_errors()
    if is_dropped:
        assert list(dataset) == [0, 2]
    else:
        with pytest.raises(type(error)):
            list(dataset)


def test_a_generator_that_failed_does_not_pass_for_ended():
    inner = numbers(1, 9).map(picky)
    with pytest.raises(ValueError, match="no 5"):
        list(Dataset.from_generator(lambda: inner, "int64").ignore_errors())


def test_a_missing_file_is_not_dropped(workdir):
    with pytest.raises(tfrtool.MissingFileError):
        list(Dataset.from_tensor_slices(["gone"]).flat_map(TFRecordDataset).ignore_errors())


@pytest.mark.parametrize("calls", [None, 2])
def test_zip_stays_in_step_and_shards_agree(calls):
    picked = numbers(40).map(picky, calls)
    assert list(Dataset.zip(picked, numbers(40)).ignore_errors()) == [(n, n) for n in good(40)]
    for index in range(3):
        assert list(picked.shard(3, index).ignore_errors()) == good(40)[index::3]


def test_a_pass_with_a_failure_is_not_cached(workdir):
    for name in ("", "cache"):
        cached = numbers(9).map(picky).cache(name)
        assert list(cached.ignore_errors()) == good(9)
        with pytest.raises(ValueError, match="no 0"):
            list(cached)
    assert not list(workdir.iterdir())


def test_specs_and_ragged_axes_are_found_although_the_first_element_fails():
    rows = numbers(5).map(picky).map(np.arange)
    assert rows.ignore_errors().element_spec == tfrtool.TensorSpec([None], "int64")
    batches = rows.ragged_batch(3).ignore_errors()
    assert [batch.row_lengths().tolist() for batch in batches] == [[1, 2, 3], [4]]


def test_each_host_tries_only_its_own_records():
    tried = []
    kept = numbers(40).map(lambda n: tried.append(n) or picky(n)).ignore_errors()
    assert sorted(n for index in range(3) for n in kept.partition(3, index)) == good(40)
    assert sorted(tried) == list(range(40))


def test_dropping_the_iterator_stops_its_threads_and_gives_the_total():
    before = set(threading.enumerate())
    iterator = iter(Dataset.counter().map(picky, 2).prefetch(1).ignore_errors())
    assert list(islice(iterator, 5)) == good(8)
    with pytest.warns(TfrtoolWarning, match="dropped 3 elements"):
        del iterator
    assert set(threading.enumerate()) <= before


def test_a_failure_that_waits_its_turn_does_not_keep_a_dropped_iterator_alive():
    before = set(threading.enumerate())
    reading_ahead = Dataset.counter(1).map(abs, 2).map(picky)
    iterator = iter(reading_ahead.bucket_by_sequence_length(abs, [], [4]))
    assert next(iterator).tolist() == [1, 2, 3, 4]
    del iterator
    assert set(threading.enumerate()) <= before


FAILING = {
    "filter": lambda d: d.filter(lambda n: picky(n) >= 0),
    "take_while": lambda d: d.take_while(lambda n: picky(n) >= 0),
    "scan": lambda d: d.scan(0, lambda count, n: (count + 1, picky(n))),
    "flat_map": lambda d: d.flat_map(lambda n: Dataset.from_tensors(picky(n))),
    "interleave": lambda d: d.window(9).interleave(lambda window: window.map(picky), 3, 2),
    "key": lambda d: d.group_by_window(lambda n: picky(n) % 3, lambda _, group: group, 4),
    "random_map": lambda d: d.random_map(lambda n, _: picky(n), 1, 2),
}


def read_with_resumes(make, chance):
    iterator, pieces = iter(make()), []
    while piece := list(islice(iterator, chance.randint(1, 25))):
        pieces += piece
        state, iterator = json.dumps(iterator.get_state()), iter(make())
        iterator.set_state(json.loads(state))
    return list(map(plain, pieces))


@pytest.mark.parametrize("name", FAILING)
def test_any_function_may_fail(name):
    def make():
        return FAILING[name](numbers(200)).shuffle(5, seed=1).ignore_errors().batch(3)

    assert sorted(make().unbatch()) == good(200)
    assert read_with_resumes(make, random.Random(0)) == list(map(plain, make()))


@pytest.mark.parametrize("seed", range(200))
def test_random_pipeline_with_failures_resumes_to_the_same_sequence(tmp_path, seed):
    description, build = random_pipeline(seed, write_sources(tmp_path), picky)

    def make():
        return build(tfrtool, lambda digits: picky(np.int64(digits))).ignore_errors()

    assert read_with_resumes(make, random.Random(seed)) == list(map(plain, make())), description
