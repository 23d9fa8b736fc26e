import numpy as np
import pytest
import tensorflow as tf

import tfrtool
from tests.pipelines import plain
from tfrtool import encode_sequence_example

NUMBERS = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 float32 float64"
GRID = np.arange(-6, 6).reshape(3, 4)
TENSORS = [
    *(GRID.astype(name) for name in (*NUMBERS.split(), "complex64", "complex128", ">i4")),
    *(GRID.T, GRID[:0], np.float64(1), np.array(["a", "é"]), np.array([[b"a\0"], [b""]], object)),
    *(1, 2**40, 1.5, True, 1j, "é", b"a\0", [], [1, 2.5], [[1], [2]], [b"a", b"bc"]),
]


@pytest.mark.parametrize("value", TENSORS, ids=lambda value: ascii(value)[-24:])
def test_tensors_have_tensorflows_bytes_and_come_back(value):
    serialized, dtype = tfrtool.serialize_tensor(value), tf.constant(value).dtype
    assert serialized == tf.io.serialize_tensor(value).numpy()
    expected = tf.io.parse_tensor(serialized, dtype).numpy()
    assert plain(tfrtool.parse_tensor(serialized, out_type=dtype)) == plain(expected)


def test_out_type():
    serialized = tf.io.serialize_tensor(tf.constant([1.5], tf.bfloat16)).numpy()
    assert tfrtool.parse_tensor(serialized, tf.bfloat16).tolist() == [1.5]
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.io.parse_tensor(tfrtool.serialize_tensor(1), tf.int64)
    with pytest.raises(tfrtool.ParseError, match="is int32, but asked for as int64"):
        tfrtool.parse_tensor(tfrtool.serialize_tensor(1), tf.int64)


SEQUENCES = [
    encode_sequence_example({"id": 1, "tags": [7]}, {"xy": [[1, 2], [3, 4]], "v": [[1], [2, 3]]}),
    encode_sequence_example({"id": 2, "w": 0.5}, {"xy": [], "word": ["a", "b", "c"]}),
    encode_sequence_example({"id": 3, "tags": [8, 9]}, {"xy": [[5, 6]], "word": ["d"]}),
]
CONTEXT = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "w": tf.io.FixedLenFeature([1], tf.float32, [2.0]),
    "tags": tf.io.VarLenFeature(tf.int64),
}
LISTS = {
    "xy": tf.io.FixedLenSequenceFeature([2], tf.int64),
    "word": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    "v": tf.io.VarLenFeature(tf.int64),
}


def dense(value):
    if isinstance(value, tf.SparseTensor):
        return tf.sparse.to_dense(value)
    return value.to_padded() if isinstance(value, tfrtool.Ragged) else value


@pytest.mark.parametrize("serialized", [SEQUENCES, SEQUENCES[1:], SEQUENCES[0]], ids=len)
def test_parse_sequence_example(serialized):
    ours, theirs = (
        plain(tf.nest.map_structure(dense, api.parse_sequence_example(serialized, CONTEXT, LISTS)))
        for api in (tfrtool, tf.io)
    )
    assert ours == theirs


def test_a_missing_list_is_refused_with_its_record():
    lists = {"word": tf.io.FixedLenSequenceFeature([], tf.string)}
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.io.parse_sequence_example(SEQUENCES[::-1], None, lists)
    with pytest.raises(tfrtool.ParseError, match="record 2: feature 'word': the feature list is"):
        tfrtool.parse_sequence_example(SEQUENCES[::-1], None, lists)
