import numpy as np
import pytest
import tensorflow as tf

import tfrtool
from tests.pipelines import plain, random_pipeline, write_sources


def outline(structure):
    """Specs of either library, as dtype names and shapes."""

    def describe(spec):
        return str(
            (np.dtype(getattr(spec.dtype, "as_numpy_dtype", spec.dtype)).name, list(spec.shape))
        )

    return tf.nest.map_structure(describe, structure)


@pytest.mark.parametrize("seed", range(400))
def test_random_pipeline_equals_tf_data(tmp_path, seed):
    description, build = random_pipeline(seed, write_sources(tmp_path))
    theirs = build(tf.data, lambda digits: tf.strings.to_number(digits, tf.int64))
    ours = build(tfrtool, np.int64)
    expected = list(map(plain, theirs.as_numpy_iterator()))
    assert list(map(plain, ours)) == expected, description
    if theirs.cardinality() >= 0:
        assert ours.cardinality() == theirs.cardinality(), description
    if len(expected) > 4:
        assert outline(ours.element_spec) == outline(theirs.element_spec), description


@pytest.mark.parametrize(
    "value",
    [
        [1, 2**40],
        [1, 0.5],
        [True, False],
        ["é", "b"],
        [(1, 2), (3, 4)],
        [np.int64(1), np.int64(2)],
        [np.float64(1), np.float64(2)],
        [np.uint8(1), np.uint8(2)],
        [np.ones(2, np.uint8)] * 2,
        np.array(["a", "bc"]),
        range(3),
        [[], []],
    ],
    ids=str,
)
def test_python_values_convert_as_in_tensorflow(value):
    theirs = tf.data.Dataset.from_tensor_slices(value).as_numpy_iterator()
    assert list(map(plain, tfrtool.Dataset.from_tensor_slices(value))) == list(map(plain, theirs))


def test_global_seed_alone_gives_tensorflows_order():
    orders = []
    for api, set_seed in ((tf.data, tf.random.set_seed), (tfrtool, tfrtool.set_seed)):
        set_seed(5)
        orders.append(
            [list(api.Dataset.range(20).shuffle(9).as_numpy_iterator()) for _ in range(3)]
        )
        set_seed(None)
    assert orders[0] == orders[1]


def test_listed_files_and_shared_shuffles_come_in_tensorflows_order(tmp_path):
    write_sources(tmp_path)
    orders = []
    for api in (tf.data, tfrtool):
        names = api.Dataset.list_files(str(tmp_path / "*"), seed=3)
        orders.append(list(api.Dataset.zip((names, names)).as_numpy_iterator()))
    assert orders[0] == orders[1]
