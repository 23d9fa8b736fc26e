"""Dataset iterators under threads, forks and changing files, and the values that they give."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import tfrtool
from tfrtool import Dataset, Ragged, StateError, StorageError, TFRecordDataset

THREADED = [
    "prefetch(2)",
    "map(abs, 2)",
    "interleave(lambda n: tfrtool.Dataset.from_tensors(n), 2, num_parallel_calls=2)",
    "map(lambda n: tfrtool.encode_example({'n': n})).parse('n:int64', 2).map(lambda e: e['n'])",
]


def test_a_forked_child_never_hangs_and_leaves_its_parent_alone(script):
    printed = script(f"""
        import signal, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        for steps in {[*THREADED, "map(abs)"]}:
            for action in ["print(len(list(it)))", "it.close()", "del it", "pass"]:
                it = iter(eval("tfrtool.Dataset.range(99).cache('cache')." + steps))
                head = [next(it) for _ in range(3)]
                if not os.fork():
                    signal.alarm(20)
                    try:
                        exec(action)
                    except tfrtool.UsageError as error:
                        print("before a fork" in str(error))
                    sys.exit()
                assert os.wait()[1] == 0 and not os.path.exists("cache")
                assert [*head, *it] == list(range(99))
                assert list(tfrtool.Dataset.range(0).cache("cache")) == list(range(99))
                os.remove("cache")
    """)
    assert printed.split() == ["True"] * 4 + ["96"]


def test_a_child_can_use_an_unstarted_iterator_but_not_one_that_a_thread_was_in(script):
    printed = script("""
        import signal, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        inside, go = threading.Event(), threading.Event()
        def slow():
            inside.set()
            go.wait()
            yield from range(3)
        busy = iter(tfrtool.Dataset.from_generator(slow, "int64"))
        unstarted = iter(tfrtool.Dataset.range(5).map(abs, 2).prefetch(2))
        threading.Thread(target=next, args=[busy]).start()
        inside.wait()
        if not os.fork():
            signal.alarm(20)
            assert list(unstarted) == [0, 1, 2, 3, 4]
            try:
                next(busy)
            except tfrtool.UsageError as error:
                print(error)
            busy.close()
            sys.exit()
        status = os.wait()[1]
        go.set()
        assert (status, list(busy)) == (0, [1, 2])
    """)
    assert "another thread was using this iterator" in printed


@pytest.mark.parametrize("steps", THREADED)
def test_threads_that_share_an_iterator_get_each_element_once(steps):
    def drain(_):
        got = []
        with pytest.raises(tfrtool.FailedPreconditionError):  # noqa: PT012
            for element in shared:
                got.append(element)
                shared.get_state()
                if element == 300:
                    shared.close()
        return got

    dataset = eval(f"Dataset.range(2000).{steps}")
    shared, rest = iter(dataset), iter(dataset)
    with ThreadPoolExecutor(4) as pool:
        got = [element for part in pool.map(drain, range(4)) for element in part]
    rest.set_state(shared.get_state())
    assert sorted([*got, *rest]) == list(range(2000))


LISTED_READERS = [
    TFRecordDataset,
    lambda files: files.flat_map(TFRecordDataset),
    lambda files: files.map(bytes.decode).interleave(TFRecordDataset, 1, num_parallel_calls=1),
    lambda files: files.batch(1).flat_map(TFRecordDataset),
    lambda files: tfrtool.FixedLengthRecordDataset(files, 3, 12, 4),
]


@pytest.mark.parametrize("reader", LISTED_READERS)
def test_listed_files_are_read_as_they_were_found(reader, monkeypatch):
    Path("other").mkdir()
    tfrtool.write_records("x@3", [b"old"] * 3)
    tfrtool.write_records("other/x@3", [b"far"] * 3)
    files, here = Dataset.list_files("x-*"), Path.cwd()
    assert set(map(type, files)) == {bytes}
    monkeypatch.chdir("other")
    assert list(reader(files)) == [b"old"] * 3
    records = iter(reader(files))
    assert next(records) == b"old"
    tfrtool.write_records(here / "x@3", [b"new"] * 3)
    with pytest.raises(StorageError, match="changed while it was being read"):
        next(records)
    with pytest.raises(tfrtool.UsageError, match="two working folders"):
        list(reader(files.concatenate(Dataset.list_files("x-*"))))


def test_a_cache_keeps_its_folder(monkeypatch):
    Path("other").mkdir()
    values = iter([1, 2])
    dataset = Dataset.from_generator(lambda: values, "int64").cache("cache")
    monkeypatch.chdir("other")
    assert list(dataset) == list(dataset) == [1, 2]
    assert (os.listdir(), Path("../cache").exists()) == ([], True)


@pytest.mark.parametrize(
    ("function", "kind", "expected"),
    [
        (lambda x: x[:2], np.ndarray, [[1, 2], [4, 5]]),
        (lambda x: x[-2:] * 2, np.ndarray, [[4, 6], [10, 12]]),
        (lambda x: x[[2, 0]], np.ndarray, [[3, 1], [6, 4]]),
        (lambda x: np.take(x, [0]), np.ndarray, [[1], [4]]),
        (lambda x: x[:, None][0], np.ndarray, [[1], [4]]),
        (lambda x: x[:, None].sum(axis=0), np.ndarray, [[6], [15]]),
        (lambda x: x[..., :1], np.ndarray, [[1], [4]]),
        (lambda x: x[..., None].sum(axis=1), Ragged, [[1, 2, 3], [4, 5, 6]]),
        (lambda x: x, Ragged, [[1, 2, 3], [4, 5, 6]]),
        (lambda x: x[1:] + 1, Ragged, [[3, 4], [6, 7]]),
        (lambda x: x[::-1], Ragged, [[3, 2, 1], [6, 5, 4]]),
        (lambda x: x[x > 0], Ragged, [[1, 2, 3], [4, 5, 6]]),
        (lambda x: x[x > 2][:2], Ragged, [[3], [4, 5]]),
    ],
)
def test_a_batch_is_an_array_once_a_function_sets_the_length(function, kind, expected):
    records = Dataset.from_tensor_slices(tfrtool.encode_examples({"x": [[1, 2, 3], [4, 5, 6]]}))
    dataset = records.parse("x:int64[]").map(lambda e: function(e["x"])).cache("cache").batch(2)
    for (batch,) in (dataset, dataset):  # the second comes from the file
        assert (type(batch), batch.tolist()) == (kind, expected)


@pytest.mark.parametrize(("buffer", "taken"), [(None, 25), (5, 2), (5, 25)])
def test_a_generator_that_yields_other_elements_cannot_resume(buffer, taken):
    def make(seed):
        shuffled = Dataset.range(20).shuffle(20, seed=seed)
        dataset = Dataset.from_generator(lambda: iter(shuffled), "int64").repeat(2)
        return iter(dataset.shuffle(buffer, seed=1) if buffer else dataset)

    first = make(1)
    list(islice(first, taken))
    with pytest.raises(StateError, match="generator does not yield"):
        make(2 if buffer else 1).set_state(first.get_state())


def test_a_generator_resumes_with_or_without_a_checksum():
    words = [[b"a"], [b"b"], [b"c"]]
    iterator = iter(Dataset.from_generator(lambda: words, bytes))
    next(iterator)
    state = iterator.get_state()
    for position in (state["position"], {"index": 1}):
        iterator.set_state({**state, "position": position})
        assert [each.tolist() for each in iterator] == [[b"b"], [b"c"]]
    with pytest.raises(StateError, match="generator does not yield"):
        iterator.set_state({**state, "position": {"index": 4}})


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: Dataset.range(4).shuffle(4, seed).batch(2),
        lambda seed: TFRecordDataset("x@2").shuffle("all", seed),
        lambda seed: TFRecordDataset(Dataset.list_files("x-*", seed=seed)),
        lambda seed: Dataset.range(3).flat_map(lambda _: Dataset.range(4).shuffle(4, seed)),
    ],
)
def test_an_unseeded_shuffle_before_shard_gives_a_warning(make):
    tfrtool.write_records("x@2", [b"a", b"b"])
    with pytest.warns(tfrtool.TfrtoolWarning, match="the same seed") as caught:
        list(make(None).shard(2, 0))
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        list(make(0).shard(2, 0).shuffle(2))
        list(make(None).shard(1, 0).skip(1))
        tfrtool.set_seed(0)
        try:
            list(make(None).shard(2, 0))
        finally:
            tfrtool.set_seed(None)


def test_a_record_size_of_zero_is_refused_in_numbers():
    Path("x").touch()
    with pytest.raises(tfrtool.UsageError, match="record_bytes must be at least 1, not 0"):
        tfrtool.FixedLengthRecordDataset("x", 0)
