"""The arguments of tf.data's steps that the random pipelines do not reach."""

import inspect
from itertools import product

import numpy as np
import pytest
import tensorflow as tf

import tfrtool
from tests.pipelines import plain


def comparable(element):
    def leaf(value):
        if isinstance(value, tf.RaggedTensor):
            return ["ragged", value.row_splits.dtype.name, value.to_list()]
        if isinstance(value, tfrtool.Ragged):
            return ["ragged", value.row_splits.dtype.name, value.tolist()]
        if isinstance(value, tf.data.Dataset | tfrtool.Dataset):
            return ["dataset", list(map(comparable, value))]
        return plain(value.numpy() if isinstance(value, tf.Tensor) else value)

    return tf.nest.map_structure(leaf, element)


def assert_same(build, passes=1):
    """`build` gets the library's Dataset, and its module of functions on arrays."""
    theirs, ours = build(tf.data.Dataset, tf), build(tfrtool.Dataset, np)
    for _ in range(passes):
        assert list(map(comparable, ours)) == list(map(comparable, theirs))
    if theirs.cardinality() >= 0:
        assert ours.cardinality() == theirs.cardinality()


@pytest.mark.parametrize(
    "name",
    """sample_from_datasets choose_from_datasets window group_by_window bucket_by_sequence_length
    ragged_batch rebatch scan reduce take_while counter ignore_errors with_options""".split(),  # noqa: SIM905
)
def test_arguments_have_tensorflows_names_and_order(name):
    theirs, ours = (
        list(inspect.signature(getattr(kind, name)).parameters)
        for kind in (tf.data.Dataset, tfrtool.Dataset)
    )
    assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize("again", [None, True])
@pytest.mark.parametrize(
    "weights",
    [None, [0.1, 0.2, 0.7], [3.0, 0.0, 1.0], [0.0, 1.0, 0.0], np.array([0.01, 0.9, 0.09])],
    ids=str,
)
def test_sampling_has_tensorflows_order(weights, again):
    def build(kind, _):
        parts = [kind.range(1000 * n, 1000 * n + size) for n, size in enumerate((40, 300, 150))]
        return kind.sample_from_datasets(parts, weights, 7, False, again).batch(100)

    assert_same(build, passes=3)


def test_a_long_sample_of_many_datasets_has_tensorflows_order():
    weights = np.random.default_rng(0).random(20).tolist()

    def build(kind, _):
        parts = [kind.from_tensors(n).repeat() for n in range(20)]
        return kind.sample_from_datasets(parts, weights, seed=2**40).batch(10_000).take(1)

    assert_same(build)


def test_sampling_by_a_dataset_of_weights_and_by_the_global_seed():
    weights = np.random.default_rng(0).random((60, 2), np.float32)

    def build(kind, arrays):
        set_seed = tf.random.set_seed if arrays is tf else tfrtool.set_seed
        set_seed(3)
        parts = [kind.range(20).shuffle(9), kind.range(100, 200)]
        dataset = kind.sample_from_datasets(parts, kind.from_tensor_slices(weights))
        set_seed(None)
        return dataset

    assert_same(build)


@pytest.mark.parametrize(
    ("size", "shift", "stride", "drop"),
    list(product((1, 3), (None, 1, 2, 7), (1, 3), (False, True))),
)
def test_windows_of_nested_elements(size, shift, stride, drop):
    columns = np.arange(11), {"word": list("abcdefghijk")}
    assert_same(lambda kind, _: kind.from_tensor_slices(columns).window(size, shift, stride, drop))


def test_group_sizes_by_key_and_the_order_of_unfinished_groups():
    assert_same(
        lambda kind, _: kind.range(40, -9, -1).group_by_window(
            lambda x: x % 5 - 2,
            lambda key, group: group.batch(9).map(lambda batch: (key, batch)),
            window_size_func=lambda key: key + 5,
        )
    )


def sequences(kind, arrays):
    def element(n):
        return {"ids": arrays.ones([n * 7 % 11], "int64") * n, "pair": arrays.stack([n, n]), "n": n}

    return kind.range(50).map(element)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"drop_remainder": True},
        {"pad_to_bucket_boundary": True},
        {"padded_shapes": {"ids": [12], "pair": [3], "n": []}, "padding_values": np.int64(-1)},
        {"padded_shapes": {"ids": [None], "pair": [3], "n": []}, "pad_to_bucket_boundary": True},
    ],
    ids=str,
)
def test_buckets(options):
    assert_same(
        lambda kind, arrays: sequences(kind, arrays).bucket_by_sequence_length(
            lambda row: arrays.shape(row["ids"])[0], [3, 4, 8, 13], [5, 4, 3, 2, 1], **options
        )
    )


def test_buckets_without_padding():
    assert_same(
        lambda kind, arrays: sequences(kind, arrays).bucket_by_sequence_length(
            lambda row: arrays.shape(row["ids"])[0], list(range(1, 11)), [3] * 11, no_padding=True
        )
    )


@pytest.mark.parametrize(
    ("shape", "arguments"),
    [
        *product(["n", "n2", "2n", "nn", "2n2"], [(1,), (7,), (7, True)]),
        ("n2", (4, False, "int32")),  # TensorFlow fails on int32 for a later axis
    ],
)
def test_ragged_batches(shape, arguments):
    def build(kind, arrays):
        def element(n):
            sizes = [n % 3 if size == "n" else 2 for size in shape]
            return arrays.ones(sizes, "float32"), arrays.ones([2], "int64") * n, n

        return kind.range(15).map(element).ragged_batch(*arguments)

    assert_same(build)


@pytest.mark.parametrize(
    ("sizes", "drop"), list(product((1, 3, 9, [2, 2], [1, 5, 2]), (False, True)))
)
def test_rebatch(sizes, drop):
    columns = {"x": np.arange(40.0).reshape(20, 2), "word": list("abcde" * 4)}
    assert_same(lambda kind, _: kind.from_tensor_slices(columns).batch(6).rebatch(sizes, drop))


@pytest.mark.parametrize(
    "arguments", [(), (3, -2, "int32"), (1, 0), (0.5, 0.1, "float32"), (2**31 - 9, 2, "int32")]
)
def test_counter(arguments):
    assert_same(lambda kind, _: kind.counter(*arguments).batch(5).take(9))


def test_scan_and_reduce_with_nested_states():
    def count_and_add(state, pair):
        return {"count": state["count"] + 1, "sum": state["sum"] + pair[0] * pair[1]}

    start, pairs = {"count": 0, "sum": np.float32([0, 1])}, ([1.0, 2.0, 3.5], [4.0, 5.0, 6.0])
    assert_same(
        lambda kind, _: kind.from_tensor_slices(pairs).scan(
            start, lambda state, pair: (count_and_add(state, pair), state)
        )
    )
    theirs, ours = (
        comparable(kind.from_tensor_slices(pairs).reduce(start, count_and_add))
        for kind in (tf.data.Dataset, tfrtool.Dataset)
    )
    assert ours == theirs


def test_options_has_tensorflows_attributes_and_theirs_are_accepted():
    theirs = tf.data.Options()
    names = {name for name in dir(theirs) if name[0] != "_" and not callable(getattr(theirs, name))}
    assert names <= set(dir(tfrtool.Options()))
    assert list(tfrtool.Dataset.range(2).with_options(theirs)) == [0, 1]


AFTER_A_FAILING_MAP = {
    "nothing": lambda _, d: d,
    "shuffle": lambda _, d: d.shuffle(7, seed=1).repeat(2),
    "batch": lambda _, d: d.prefetch(2).batch(3),
    "take": lambda _, d: d.take(20),
    "zip": lambda kind, d: kind.zip(d, kind.range(100, 200)).enumerate(),
    "interleave": lambda kind, d: kind.range(3).interleave(lambda _: d, 2, 3),
    "sample": lambda kind, d: kind.sample_from_datasets([d, kind.range(50, 70)], seed=1),
    "bucket": lambda _, d: d.group_by_window(lambda n: n % 3, lambda _, group: group, 4),
}


@pytest.mark.filterwarnings("ignore:ignore_errors")
@pytest.mark.parametrize("calls", [None, 2])
@pytest.mark.parametrize("name", AFTER_A_FAILING_MAP)
def test_ignore_errors_drops_the_same_elements(name, calls):
    digits = [b"x" if n in (0, 5, 6, 17, 29) else b"%d" % n for n in range(30)]

    def build(kind, arrays):
        number = np.int64 if arrays is np else lambda text: tf.strings.to_number(text, tf.int64)
        numbers = kind.from_tensor_slices(digits).map(number, calls)
        return AFTER_A_FAILING_MAP[name](kind, numbers).ignore_errors()

    assert_same(build)


@pytest.mark.filterwarnings("ignore:ignore_errors")
def test_a_bad_record_costs_its_batch():
    payloads = [tfrtool.encode_example({"n": 0.5 if n == 4 else n}) for n in range(10)]
    specs = {"n": tf.io.FixedLenFeature([], tf.int64)}

    def build(kind, arrays):
        batches = kind.from_tensor_slices(payloads).batch(3)
        if arrays is np:
            return batches.parse(specs).ignore_errors()
        return batches.map(lambda batch: tf.io.parse_example(batch, specs)).ignore_errors()

    assert_same(build)
