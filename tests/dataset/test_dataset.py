import gzip
import os
import threading
from collections import namedtuple

import numpy as np
import pytest

import tfrtool
from tests.pipelines import plain
from tests.support import example, flipped, framed, ints, strings
from tfrtool import AUTOTUNE, DataLossError, Dataset, ParseError, TFRecordDataset, VarLenFeature
from tfrtool.storage.local import LocalStore

numbers, slices = Dataset.range, Dataset.from_tensor_slices
Pair = namedtuple("Pair", "a b")


def until_error(dataset, error):
    iterator, seen = iter(dataset), []
    with pytest.raises(error) as caught:
        seen.extend(iterator)
    with pytest.raises(error):
        next(iterator)  # a failure never turns into the end
    return seen, caught.value


@pytest.mark.parametrize(
    ("dataset", "expected", "cardinality"),
    [
        (numbers(3).batch(2).repeat(2), [[0, 1], [2], [0, 1], [2]], 4),
        (numbers(3).repeat(2).batch(4), [[0, 1, 2, 0], [1, 2]], 2),
        (numbers(5).batch(2, drop_remainder=True).unbatch(), [0, 1, 2, 3], 4),
        (numbers(0).repeat(), [], 0),
        (numbers(2).repeat(0), [], 0),
        (numbers(2).repeat().take(3), [0, 1, 0], 3),
        (numbers(2).take(-1), [0, 1], 2),
        (numbers(2).skip(-1), [], 0),
        (numbers(2).skip(5), [], 0),
        (numbers(8).shard(3, 2), [2, 5], 2),
        (numbers(4).filter(lambda x: x > 1), [2, 3], tfrtool.UNKNOWN_CARDINALITY),
        (numbers(1).concatenate(numbers(2).batch(2)), [0, [0, 1]], 2),
        (slices([]), [], 0),
    ],
    ids=range(13),
)
def test_meaning_and_cardinality(dataset, expected, cardinality):
    assert [element.tolist() for element in dataset] == expected
    assert dataset.cardinality() == cardinality


@pytest.mark.parametrize("calls", [None, 2])
@pytest.mark.parametrize(
    ("counts", "block", "expected"),
    [
        ([1, 3, 0, 2], 1, [10, 20, 21, 22, 40, 41]),
        ([2, 5, 3], 2, [10, 11, 20, 21, 22, 23, 30, 31, 24, 32]),
    ],
)
def test_interleave_order(counts, block, expected, calls):
    inputs = slices(counts).enumerate(1)
    assert (
        list(inputs.interleave(lambda i, n: numbers(10 * i, 10 * i + n), 2, block, calls))
        == expected
    )


def test_plain_tuple_is_spread_and_named_tuple_is_not():
    assert list(slices(([1], [2])).map(lambda a, b: [b, a])) == [(2, 1)]
    (batch,) = slices(Pair([1], [2])).map(lambda pair: pair._replace(a="x")).batch(1)
    assert (type(batch), batch.a.tolist()) == (Pair, [b"x"])


def test_padded_batch():
    rows = numbers(1, 3).map(lambda n: (np.arange(n), np.array([b"a\0"] * n, object)))
    ((first, second),) = rows.padded_batch(2, ([3], [None]), (-1, None))
    assert (first.tolist(), second.tolist()) == (
        [[0, -1, -1], [0, 1, -1]],
        [[b"a\0", b""], [b"a\0"] * 2],
    )
    until_error(rows.padded_batch(2, ([1], [None])), DataLossError)


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: slices(3), ValueError),
        (lambda: slices([[1], [1, 2]]), ValueError),
        (lambda: slices([True, 1]), ValueError),
        (lambda: slices([{"a": 1}]), ValueError),
        (lambda: slices([2**63]), ValueError),
        (lambda: numbers(0, 5, 0), ValueError),
        (lambda: numbers(3).batch(0), ValueError),
        (lambda: numbers(3).shuffle(0), ValueError),
        (lambda: numbers(3).shard(2, 2), ValueError),
        (lambda: numbers(3).prefetch(-2), ValueError),
        (lambda: numbers(3).unbatch(), ValueError),
        (lambda: numbers(3).padded_batch(2, [3]), ValueError),
        (lambda: numbers(3).interleave(numbers, 2, num_parallel_calls=3), ValueError),
        (lambda: numbers(3).concatenate(slices([1])), TypeError),
        (lambda: Dataset.zip([numbers(1), numbers(1)]), TypeError),
        (lambda: Dataset.from_generator(iter([]), "int32"), TypeError),
        (lambda: len(numbers(1).repeat()), TypeError),
        (lambda: list(numbers(1).concatenate(numbers(1).map(float))), TypeError),
        (lambda: list(numbers(3).filter(lambda x: x)), ValueError),
        (lambda: list(numbers(3).map(lambda x: None)), ValueError),
        (lambda: list(numbers(3).map(np.arange).batch(3)), ValueError),
        (lambda: list(numbers(3).map(lambda x: next(iter([])))), RuntimeError),
        (lambda: list(Dataset.from_generator(lambda: [1.7], "int32")), TypeError),
        (lambda: list(Dataset.from_generator(lambda: [[1]], "int32", ())), TypeError),
        (lambda: list(Dataset.from_generator(lambda: [[1, 2]], ("int32", "int32"))), TypeError),
    ],
)
def test_misuse_is_refused(make, error):
    with pytest.raises(error):
        make()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda d, f: d.map(f).prefetch(3),
        lambda d, f: d.map(f, AUTOTUNE).map(lambda x: x, 2),
        lambda d, f: d.interleave(lambda x: Dataset.from_tensors(x).map(f), 1, 1, 1).map(
            lambda x: x, 2
        ),
    ],
)
def test_worker_error_arrives_in_order_with_its_own_type(wrap):
    seen, _ = until_error(wrap(numbers(50), lambda x: x + 0 // (20 - int(x))), ZeroDivisionError)
    assert seen == list(range(20))


@pytest.mark.parametrize(
    "parse",
    [
        lambda d: d.shuffle(9, seed=1).batch(4).parse("n:int64").prefetch(1),
        lambda d: d.shuffle("all", seed=1).parse("n:int64"),
        lambda d: d.shuffle(9, seed=1).map(lambda r: tfrtool.parse_single_example(r, "n:int64")),
        lambda d: d.shuffle(9, seed=1).batch(4).map(lambda r: tfrtool.parse_example(r, "n:int64")),
        lambda d: d.batch(4).unbatch().shuffle(9, seed=1).parse("n:int64", None),
    ],
)
def test_parse_error_names_file_and_record_after_a_shuffle(workdir, parse):
    good = example({"n": ints(1)})
    (workdir / "a").write_bytes(framed(*[good] * 5))
    (workdir / "b").write_bytes(framed(good, good, example({"n": strings(b"")}), good))
    _, error = until_error(parse(TFRecordDataset(["a", "b"])), ParseError)
    assert error.place[:4] == ("b", 7, 2 * (len(good) + 16), 2)


def test_damage_follows_the_good_records(workdir):
    (workdir / "f").write_bytes(flipped(framed(b"a", b"b", b"c"), -1))
    assert until_error(TFRecordDataset("f").prefetch(2), DataLossError)[0] == [b"a", b"b"]


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts open files in /proc")
def test_abandoned_iterator_leaves_no_thread_or_file(workdir):
    noise = np.random.default_rng(0)
    tfrtool.write_records(
        "t@2.gz", [example({"x": strings(noise.bytes(100_000))}) for _ in range(60)]
    )
    before = threading.active_count(), os.listdir("/proc/self/fd")
    records = Dataset.list_files("t-*").interleave(TFRecordDataset, num_parallel_calls=AUTOTUNE)
    iterator = iter(records.repeat().batch(2).parse("x:bytes").prefetch(2))
    next(iterator)
    assert threading.active_count() > before[0]
    del iterator
    assert (threading.active_count(), os.listdir("/proc/self/fd")) == before


def test_variable_lengths_batch_alike_however_they_are_parsed(workdir):
    tfrtool.write_records("f", [example({"x": ints(*range(n))}) for n in (1, 0, 2)])
    records, specs = TFRecordDataset("f"), {"x": VarLenFeature("int64")}
    for dataset in (
        records.batch(3).parse(specs),
        records.parse(specs).batch(3),
        records.map(lambda record: tfrtool.parse_single_example(record, specs)).batch(3),
    ):
        assert next(iter(dataset))["x"].to_padded(9).tolist() == [[0, 9], [9, 9], [0, 1]]
        assert dataset.output_shapes == {"x": (None, None)}


@pytest.mark.parametrize("filename", ["", "cache"])
def test_cache_keeps_only_a_complete_pass(workdir, filename):
    calls = []

    def make(x):
        calls.append(x)
        return {"pair": Pair(x, np.array([b"\0"], object)), "grid": np.eye(2), "text": "a"}

    dataset = numbers(3).map(make).cache(filename)
    list(dataset.take(1))
    assert os.listdir() == []
    first, second = list(dataset), list(dataset)
    assert calls == [0, 0, 1, 2]
    assert list(map(plain, second)) == list(map(plain, first))
    assert second[2]["pair"].a == 2
    assert not second[0]["grid"].flags.writeable


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_text_lines(workdir, compress):
    (workdir / "f").write_bytes(compress(b"\xef\xbb\xbfa\rb\r\n\n\xff\nlast"))
    assert list(tfrtool.TextLineDataset("f")) == [b"\xef\xbb\xbfab", b"", b"\xff", b"last"]


def test_cut_gzip_text_is_an_error(workdir):
    (workdir / "f").write_bytes(gzip.compress(b"a\nb\n")[:-8])
    assert until_error(tfrtool.TextLineDataset("f"), DataLossError)[0] == [b"a", b"b"]


def test_fixed_length_records(workdir):
    data = b"\x1f\x8baabbcF"
    (workdir / "f").write_bytes(data)
    (workdir / "f.gz").write_bytes(gzip.compress(data))
    assert list(tfrtool.FixedLengthRecordDataset("f", 2, 2, 2)) == [b"aa", b"bb"]
    assert until_error(tfrtool.FixedLengthRecordDataset("f", 2, 2, 1), DataLossError)[0] == []
    compressed = tfrtool.FixedLengthRecordDataset("f.gz", 2, 2, 1)
    assert until_error(compressed, DataLossError)[0] == [b"aa", b"bb"]


def test_printing_draws_nothing_from_a_generator():
    once = iter(range(6))
    dataset = Dataset.from_generator(lambda: once, "int64").map(lambda x: x)
    assert repr(dataset) == "<Dataset element_spec=unknown>"
    assert list(dataset) == list(range(6))


def test_padding_value_must_fit_the_dtype():
    with pytest.raises(TypeError, match="cannot be padded"):
        list(numbers(3).map(np.arange).padded_batch(3, padding_values=0.5))


@pytest.mark.parametrize("most_pinned", [48 << 20, 3000])
@pytest.mark.parametrize(
    "order",
    [
        lambda d: d,
        lambda d: d.shuffle(70, seed=1).repeat(2),
        lambda d: d.skip(3).repeat(2).take(900).shuffle(5, seed=1).shuffle(300, seed=2),
        lambda d: d.concatenate(d.shard(3, 1)).concatenate(d).shuffle(40, seed=1),
    ],
)
def test_records_parsed_inside_their_blocks_equal_those_taken_out(
    workdir, monkeypatch, order, most_pinned
):
    monkeypatch.setattr("tfrtool.records.stream.CHUNK_SIZE", 500)
    monkeypatch.setattr("tfrtool.dataset.shuffle_queue._MOST_PINNED_BYTES", most_pinned)
    tfrtool.write_records("t@2", tfrtool.encode_examples({"n": range(500)}))
    expected = [tfrtool.decode_example(record)["n"][0] for record in order(TFRecordDataset("t@2"))]

    dataset = order(TFRecordDataset("t@2")).batch(33).parse("n:int64")
    iterator, resumed = iter(dataset), iter(dataset)
    seen = [n for _ in range(7) for n in next(iterator)["n"]]
    resumed.set_state(iterator.get_state())
    for rest in (iterator, resumed):
        assert seen + [n for batch in rest for n in batch["n"]] == expected


@pytest.mark.parametrize(
    "make", [TFRecordDataset, lambda path: tfrtool.FixedLengthRecordDataset(path, 17)]
)
def test_opening_a_file_asks_storage_about_it_once(workdir, monkeypatch, make):
    tfrtool.write_records("t", [b"a"])  # one frame of 12 + 1 + 4 bytes
    dataset, asked, info = make("t"), [], LocalStore.info
    monkeypatch.setattr(
        LocalStore, "info", lambda store, path: asked.append(path) or info(store, path)
    )
    assert len(list(dataset)) == 1
    assert asked == ["t"]
