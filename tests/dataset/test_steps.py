"""Mixing, scan, reduce, take_while, counter and options, and what every step must work with."""

import json
from collections import Counter
from itertools import islice

import numpy as np
import pytest

import tfrtool
from tests.pipelines import plain
from tfrtool import Dataset, StateError, TensorSpec, TFRecordDataset, UsageError, placeholder

numbers, slices = Dataset.range, Dataset.from_tensor_slices
sample, choose = Dataset.sample_from_datasets, Dataset.choose_from_datasets


def test_sampling_has_the_order_that_tensorflow_gave():
    parts = [numbers(3), numbers(10, 15)]
    first = [10, 0, 1, 2, 11, 12, 13, 14]
    assert list(sample(parts, seed=1).repeat(2)) == first * 2
    assert list(sample(parts, seed=1, stop_on_empty_dataset=True).take(4)) == first[:4]
    assert list(sample(parts, seed=1, rerandomize_each_iteration=True).repeat(2)) == [
        *(10, 11, 0, 1, 12, 2, 13, 14),
        *(10, 11, 12, 13, 0, 1, 2, 14),
    ]


def test_sampling_follows_the_weights():
    parts = [Dataset.from_tensors(n).repeat() for n in range(3)]
    counts = Counter(sample(parts, [3, 0, 1], seed=0).take(2000))
    assert counts.keys() == {0, 2}
    assert 1400 < counts[0] < 1600
    assert list(sample(parts, slices([[0.0, 1, 0], [0, 0, 2], [1, 0, 0]]))) == [1, 2, 0]


def test_a_dataset_of_tiny_weight_is_not_waited_for_once_it_is_the_last():
    mixed = sample([numbers(3), numbers(3, 6)], [1, 1e-20])
    assert (list(mixed), len(mixed)) == ([0, 1, 2, 3, 4, 5], 6)


@pytest.mark.parametrize(("stop", "expected"), [(True, [5, 0]), (False, [5, 0, 6])])
def test_choose(stop, expected):
    assert list(choose([numbers(1), numbers(5, 9)], slices([1, 0, 0, 1]), stop)) == expected


def test_wrong_choices_and_unlike_parts_are_refused_when_they_come():
    with pytest.raises(UsageError, match="a choice is 2, and there are 2 datasets"):
        list(choose([numbers(3)] * 2, numbers(3)))
    with pytest.raises(UsageError, match="int64 and float32 do not match"):
        list(choose([numbers(3), numbers(3).map(float)], numbers(2)))


def test_branches_that_repeat_one_shuffle_cannot_resume():
    shuffled = numbers(5).shuffle(5)
    with pytest.raises(StateError, match="same shuffle"):
        iter(sample([shuffled.repeat(), shuffled.repeat()])).get_state()


def test_a_scan_function_may_change_its_state_in_place_and_still_resume():
    def tally(counts, n):
        counts["seen"][n] += 1
        return counts, counts["seen"]

    tallies = slices([1, 0, 1]).scan({"seen": np.zeros(2, int)}, tally)
    assert [each.tolist() for each in list(tallies.repeat(2))] == [[0, 1], [1, 1], [1, 2]] * 2
    first, second = iter(tallies.prefetch(2)), iter(tallies.prefetch(2))
    next(first)
    second.set_state(json.loads(json.dumps(first.get_state())))
    assert [each.tolist() for each in second] == [[1, 1], [1, 2]]


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda s, n: s, "a state and an element"), (lambda s, n: ((s, s), n), "nesting differs")],
)
def test_scan_checks_what_its_function_returns(function, message):
    with pytest.raises(UsageError, match=message):
        list(numbers(3).scan(0, function))


def test_reduce():
    start = np.zeros(2)
    assert numbers(5).reduce(start, lambda total, n: np.add(total, n, out=total)).tolist() == [
        10,
        10,
    ]
    assert not start.any()
    assert numbers(3).enumerate(7).reduce((0, 0), lambda s, e: [s[0] + e[0], e[1]]) == (24, 2)
    assert plain(numbers(0).reduce(4, max)) == ["int32", (), 4]


def test_take_while_reads_no_further_than_the_first_refusal():
    seen = []
    source = Dataset.counter().map(lambda n: seen.append(n) or n)
    assert next(iter(source.take_while(lambda n: n != 3).batch(9))).tolist() == [0, 1, 2]
    assert seen == [0, 1, 2, 3]


def test_counter():
    assert list(Dataset.counter(5, -2).take(4)) == [5, 3, 1, -1]
    halves = Dataset.counter(1, 0.5, "float32")
    assert plain(next(iter(halves.skip(5000).batch(2)))) == ["float32", (2,), [2501, 2501.5]]
    assert halves.cardinality() == tfrtool.INFINITE_CARDINALITY


def test_options_are_accepted_and_a_misspelled_one_is_not():
    options = tfrtool.Options()
    options.deterministic, options.threading.private_threadpool_size = False, 4
    assert list(numbers(3).with_options(options)) == [0, 1, 2]
    with pytest.raises(AttributeError):
        options.determinstic = False


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda d: sample([]), "one or more datasets"),
        (lambda d: sample(d), "one or more datasets"),
        (lambda d: sample([d, [1]]), "must be a Dataset, not list"),
        (lambda d: sample([d, d], [1]), "weights must be 2 numbers"),
        (lambda d: sample([d, d], ["a", "b"]), "weights must be 2 numbers"),
        (lambda d: sample([d, d], {0: 0.1, 1: 0.9}), "weights must be 2 numbers"),
        (lambda d: sample([d, d], [1, -1]), "not negative"),
        (lambda d: sample([d, d], [0, 0]), "not all 0"),
        (lambda d: sample([d, d], [1, np.nan]), "finite"),
        (lambda d: sample([d, d], slices([0.5, 0.5])), "a number per dataset"),
        (lambda d: sample([d, d], seed="x"), "seed must be a whole number"),
        (lambda d: sample([d, slices([0.5])]), "do not match"),
        (lambda d: choose([d, d], [0, 1]), "choice_dataset must be a Dataset"),
        (lambda d: choose([d, d], slices([0.5])), "must give whole numbers"),
        (lambda d: d.window(0), "size must be at least 1"),
        (lambda d: d.window(2, 0), "shift must be at least 1"),
        (lambda d: d.window(2, 1, 0), "stride must be at least 1"),
        (lambda d: d.group_by_window(abs, max), "either window_size or"),
        (lambda d: d.group_by_window(abs, max, 2, abs), "either window_size or"),
        (lambda d: d.group_by_window(abs, 3, 2), "reduce_func must be callable"),
        (lambda d: d.group_by_window(abs, max, 0), "window_size must be at least 1"),
        (lambda d: d.bucket_by_sequence_length(abs, [3], [2]), "one size per bucket: 2, not 1"),
        (lambda d: d.bucket_by_sequence_length(abs, [3, 2], [2] * 3), "must rise"),
        (lambda d: d.bucket_by_sequence_length(abs, 3, [2, 2]), "list of whole numbers"),
        (lambda d: d.bucket_by_sequence_length(abs, [3], [2, 0]), "at least 1"),
        (lambda d: d.bucket_by_sequence_length(abs, [3], [2, 2], [5]), "cannot pad the shape"),
        (lambda d: d.batch(2).padded_batch(2, None, "x"), "int64 cannot be padded with 'x'"),
        (lambda d: d.batch(2).padded_batch(2, None, [1, 2]), "cannot be padded"),
        (lambda d: d.batch(2).padded_batch(2, None, {"a": 1}), "nested as the elements are"),
        (lambda d: d.batch(2).bucket_by_sequence_length(len, [], [2], None, 0.5), "be padded"),
        (lambda d: tfrtool.serialize_tensor({"a": 1}), "not one tensor"),
        (lambda d: d.ragged_batch(2, False, "float32"), "row_splits_dtype"),
        (lambda d: d.rebatch(2), "rebatch needs arrays"),
        (lambda d: d.batch(2).rebatch([]), "empty list"),
        (lambda d: d.batch(2).rebatch([2, 0]), "at least 1"),
        (lambda d: d.scan(None, max), "NoneType cannot be part"),
        (lambda d: d.scan(0, 0), "scan_func must be callable"),
        (lambda d: d.reduce(0, 0), "reduce_func must be callable"),
        (lambda d: d.take_while(True), "predicate must be callable"),
        (lambda d: d.with_options({}), "must be an Options"),
        (lambda d: Dataset.counter(0.5), "start must be a whole number"),
        (lambda d: Dataset.counter(300, 1, "uint8"), "which uint8 cannot hold"),
        (lambda d: Dataset.counter(0, "1", "float32"), "step must be a number"),
        (lambda d: Dataset.counter(dtype=bytes), "integer or a float"),
    ],
)
def test_a_wrong_argument_is_refused_at_once(build, message):
    with pytest.raises(UsageError, match=message):
        build(numbers(5))


def test_a_number_never_pads_text():
    words = numbers(3).map(lambda n: np.array(["a"] * (n + 1)))
    with pytest.raises(UsageError, match="bytes cannot be padded with 0"):
        list(words.padded_batch(3, padding_values=0))
    named = numbers(2).map(lambda n: ([7] * (n + 1), ["a", "b"]))
    [(ids, names)] = named.padded_batch(2, padding_values=-1)
    assert (ids.tolist(), names.tolist()) == ([[7, -1], [7, 7]], [[b"a", b"b"]] * 2)


def whole(window):
    return window.batch(100)


# Each gives vectors of int64, from a dataset of numbers and a size.
STEPS = {
    "sample": lambda d, n: sample([d.take(n), d.skip(n)], seed=n).batch(1),
    "choose": lambda d, n: choose([d, d.skip(9)], numbers(2).repeat(n)).batch(1),
    "window": lambda d, n: d.window(n, 2).flat_map(whole),
    "group": lambda d, n: d.group_by_window(lambda x: x % 4, lambda _, group: whole(group), n),
    "bucket": lambda d, n: d.bucket_by_sequence_length(lambda x: x % 5, [1], [2, n]),
    "ragged_batch": lambda d, n: d.ragged_batch(n),
    "rebatch": lambda d, n: d.batch(5).rebatch([1, n]),
    "scan": lambda d, n: d.scan(n, lambda total, x: (total + x, total + x)).batch(1),
    "take_while": lambda d, n: d.take_while(lambda x: x != 11).batch(n),
    "counter": lambda d, n: Dataset.counter(n).take(7).batch(1),
}
REGROUPING = {"bucket", "ragged_batch", "rebatch", "take_while"}  # each host makes its own batches


@pytest.fixture
def records(workdir):
    tfrtool.write_records("f@2", [b"%d" % number for number in range(150)])
    return TFRecordDataset("f@2").map(np.int64)


@pytest.mark.parametrize("name", STEPS)
def test_step_works_with_placeholders_caches_and_specs(records, name):
    dataset = STEPS[name](records, 3)
    expected = list(map(plain, dataset))
    waiting = TFRecordDataset(placeholder("files")).map(np.int64)
    iterator = STEPS[name](waiting, placeholder("n")).make_initializable_iterator()
    iterator.initialize(n=3, **({} if name == "counter" else {"files": "f@2"}))
    assert list(map(plain, iterator)) == expected
    assert list(map(plain, dataset.cache("cache").repeat(2))) == expected * 2
    assert dataset.element_spec == TensorSpec([None], "int64")
    assert dataset.cardinality() in (len(expected), tfrtool.UNKNOWN_CARDINALITY)


@pytest.mark.parametrize("name", STEPS)
def test_step_resumes_at_every_few_elements(records, name):
    def make():
        return iter(STEPS[name](records.shuffle(5, seed=1), 3))

    iterator, pieces = make(), []
    while piece := list(islice(iterator, 5)):
        pieces += piece
        state, iterator = json.dumps(iterator.get_state()), make()
        iterator.set_state(json.loads(state))
    assert list(map(plain, pieces)) == list(map(plain, make()))


@pytest.mark.parametrize("name", STEPS)
def test_partition_does_not_change_what_a_step_makes(records, name):
    def contents(*datasets):
        vectors = [tuple(vector) for dataset in datasets for vector in dataset]
        return Counter(np.concatenate(vectors) if name in REGROUPING else vectors)

    dataset = STEPS[name](records, 3)
    assert contents(*(dataset.partition(3, index) for index in range(3))) == contents(dataset)
    lengths = {len(list(dataset.partition(3, index, "drop"))) for index in range(3)}
    assert len(lengths) == 1


def test_a_host_buckets_only_its_own_records(records):
    seen = []
    buckets = records.bucket_by_sequence_length(lambda n: seen.append(n) or n, [9], [4, 4])
    list(buckets.partition(2, 0))
    assert len(seen) == 75


def test_take_while_ends_an_endless_dataset_for_counting_too():
    assert len(Dataset.counter().take_while(lambda n: n < 6).partition(2, 0, "drop")) == 3


def test_a_sample_of_endless_filtered_datasets_is_not_counted_for_ever():
    evens = numbers(9).repeat().filter(lambda n: n % 2 == 0)
    for mixed in (sample([evens, numbers(3)]), choose([evens], Dataset.counter(0, 0))):
        assert mixed.partition(2, 0, "drop").cardinality() == tfrtool.INFINITE_CARDINALITY


def test_the_row_splits_of_a_cached_batch_cannot_be_changed():
    payloads = tfrtool.encode_examples({"ids": [[1, 2], [3]]})
    dataset = slices(payloads).batch(2).parse("ids:int64[]").cache()
    (batch,) = dataset
    with pytest.raises(ValueError, match="read-only"):
        batch["ids"].row_splits[1] = 0
    assert [each["ids"].tolist() for each in dataset] == [[[1, 2], [3]]]
