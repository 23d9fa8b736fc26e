"""window, group_by_window, bucket_by_sequence_length, ragged_batch and rebatch."""

import json
import tracemalloc
from itertools import islice

import numpy as np
import pytest

import tfrtool
from tests.pipelines import plain
from tfrtool import Dataset, DatasetSpec, Ragged, TensorSpec, TFRecordDataset, UsageError

numbers = Dataset.range


def lists(dataset):
    return [each.tolist() for each in dataset]


def rows_of_length(*lengths):
    """The row of length n is n times the number n."""
    return Dataset.from_tensor_slices(list(lengths)).map(lambda n: np.full(n, n))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((3,), [[0, 1, 2], [3, 4, 5], [6]]),
        ((3, None, 1, True), [[0, 1, 2], [3, 4, 5]]),
        ((3, 2), [[0, 1, 2], [2, 3, 4], [4, 5, 6], [6]]),
        ((3, 1, 2, True), [[0, 2, 4], [1, 3, 5], [2, 4, 6]]),
        ((2, 5), [[0, 1], [5, 6]]),
        ((9, 1, 1, True), []),
    ],
)
def test_window(arguments, expected):
    windows = numbers(7).window(*arguments)
    assert [list(window) for window in windows] == expected
    assert len(windows) == len(expected)


def test_a_window_of_nested_elements_has_a_dataset_for_each_component():
    windows = Dataset.from_tensor_slices(([1, 2, 3], {"word": ["a", "b", "c"]})).window(2)
    number, word = DatasetSpec(TensorSpec((), "int32")), DatasetSpec(TensorSpec((), bytes))
    assert windows.element_spec == (number, {"word": word})
    assert number != word
    pairs = windows.flat_map(lambda n, rest: Dataset.zip(n, rest["word"]).batch(2))
    assert [(n.tolist(), words.tolist()) for n, words in pairs] == [
        ([1, 2], [b"a", b"b"]),
        ([3], [b"c"]),
    ]


def test_windows_pass_through_other_steps():
    windows = numbers(6).window(3).cache().repeat(2).map(lambda window: window.batch(2))
    assert windows.element_spec == DatasetSpec(TensorSpec([None], "int64"))
    assert lists(windows.flat_map(lambda batches: batches)) == [[0, 1], [2], [3, 4], [5]] * 2


@pytest.mark.parametrize(
    "misuse", [lambda d: d.batch(2), lambda d: d.ragged_batch(2), lambda d: d.cache("file")]
)
def test_a_window_that_is_not_opened_gets_a_hint(workdir, misuse):
    with pytest.raises(UsageError, match=r"a window is a dataset.*flat_map"):
        list(misuse(numbers(6).window(3)))


def test_an_error_in_a_window_names_its_record(workdir):
    tfrtool.write_records("f", [*tfrtool.encode_examples({"n": range(4)}), b""])
    with pytest.raises(tfrtool.ParseError, match="f: record 4"):
        list(TFRecordDataset("f").window(3).flat_map(lambda window: window.parse("n:int64")))


def test_full_groups_come_at_once_and_the_others_at_the_end_by_key():
    groups = numbers(10, 0, -1).group_by_window(
        lambda n: n % 3, lambda key, group: group.batch(9), window_size_func=lambda key: 5 - key * 2
    )
    assert lists(groups) == [[8], [5], [10, 7, 4], [2], [9, 6, 3], [1]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[[1, 0], [2, 2]], [[3, 3, 3, 0], [4, 4, 4, 4]], [[1]]]),
        ({"drop_remainder": True}, [[[1, 0], [2, 2]], [[3, 3, 3, 0], [4, 4, 4, 4]]]),
        (
            {"pad_to_bucket_boundary": True, "padding_values": 9},
            [[[1, 9], [2, 2]], [[3, 3, 3, 9, 9], [4, 4, 4, 4, 9]], [[1, 9]]],
        ),
    ],
)
def test_buckets(options, expected):
    rows = rows_of_length(1, 3, 2, 1, 4)
    assert lists(rows.bucket_by_sequence_length(len, [3, 6], [2, 2, 2], **options)) == expected


def token_records(lengths):
    rows = ({"ids": np.full(length, n)} for n, length in enumerate(lengths))
    tfrtool.write_records("f", map(tfrtool.encode_example, rows))
    return TFRecordDataset("f")


def length_of(row):
    return len(row["ids"])


def test_parsed_sequences_are_padded_or_else_ragged(workdir):
    rows = token_records([2, 5, 1, 4]).parse("ids:int64[]")
    padded = rows.bucket_by_sequence_length(length_of, [3], [2, 2])
    assert padded.element_spec == {"ids": TensorSpec([None, None], "int64")}
    assert lists(each["ids"] for each in padded) == [[[0, 0], [2, 0]], [[1] * 5, [3, 3, 3, 3, 0]]]
    ragged = rows.bucket_by_sequence_length(length_of, [3], [2, 2], no_padding=True)
    assert lists(each["ids"] for each in ragged) == [[[0, 0], [2]], [[1] * 5, [3] * 4]]


def test_padding_to_a_boundary_refuses_what_it_cannot_do(workdir):
    def bucketed(rows, length, **options):
        return rows.bucket_by_sequence_length(
            length, [4], [2, 2], pad_to_bucket_boundary=True, **options
        )

    with pytest.raises(tfrtool.DataError, match=r"f: record 1 .* length 4"):
        list(bucketed(token_records([1, 4]).parse("ids:int64[]"), length_of))
    alike = rows_of_length(2, 2, 2, 2, 1)
    with pytest.raises(UsageError, match="Give padded_shapes"):
        list(bucketed(alike, len))
    assert [each.shape[1] for each in bucketed(alike, len, padded_shapes=[None])] == [3, 3, 3]


def test_buckets_of_an_endless_shuffle_resume_from_a_small_state(workdir):
    records = token_records(np.random.default_rng(0).geometric(0.2, 3000))

    def make():
        rows = records.shuffle(100).repeat().parse("ids:int64[]")
        return iter(rows.bucket_by_sequence_length(length_of, [4, 20], [32, 16, 8]).prefetch(2))

    first, second = make(), make()
    list(islice(first, 200))
    state = json.dumps(first.get_state())
    assert len(state) < 1000
    second.set_state(json.loads(state))
    assert list(map(plain, islice(second, 100))) == list(map(plain, islice(first, 100)))


def test_a_rare_bucket_does_not_keep_the_batches_that_its_rows_came_in():
    batches = numbers(40).map(lambda _: np.ones((2000, 250), np.uint8)).unbatch().enumerate()
    rare = batches.bucket_by_sequence_length(lambda n, _: int(n % 2000 == 0), [1], [500, 500])
    tracemalloc.start()
    try:
        assert sum(len(n) for n, _ in rare) == 80_000
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * 2000 * 250


def test_ragged_batch_gives_one_type_whatever_the_lengths():
    rows = rows_of_length(1, 2, 3, 3, 1).map(lambda row: (row, np.zeros(5), len(row)))
    batches = list(rows.ragged_batch(2))
    assert {tuple(map(type, batch)) for batch in batches} == {(Ragged, np.ndarray, np.ndarray)}
    assert lists(batch[0] for batch in batches) == [[[1], [2, 2]], [[3] * 3] * 2, [[1]]]


def test_ragged_batch_of_a_later_axis_and_of_lengths_that_vary_late():
    (batch,) = numbers(1, 3).map(lambda n: np.full((2, n), n)).ragged_batch(2, False, "int32")
    assert batch.tolist() == [[[1], [1]], [[2, 2], [2, 2]]]
    assert batch.row_splits.dtype == batch.values.row_splits.dtype == np.int32
    assert lists(rows_of_length(1, 1, 1, 1, 2).ragged_batch(5)) == [[[1]] * 4 + [[2, 2]]]


def test_ragged_batch_takes_nothing_from_a_generator_that_runs_once():
    lengths = iter([1, 2, 3])
    rows = Dataset.from_generator(lambda: lengths, "int64", []).map(np.arange)
    batches = list(rows.ragged_batch(2))
    assert set(map(type, batches)) == {Ragged}
    assert lists(batches) == [[[0], [0, 1]], [[0, 1, 2]]]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((3,), [[0, 1, 2], [3, 4, 5], [6]]),
        ((3, True), [[0, 1, 2], [3, 4, 5]]),
        (([1, 4],), [[0], [1, 2, 3, 4], [5], [6]]),
        (([1, 4], True), [[0], [1, 2, 3, 4], [5]]),
    ],
)
def test_rebatch(arguments, expected):
    assert lists(numbers(7).batch(2).rebatch(*arguments)) == expected
