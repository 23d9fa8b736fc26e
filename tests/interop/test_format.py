"""TensorFlow reads what we write, we read what it writes, and parsed values are equal."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfrtool
from tests.pipelines import plain

NOISE = np.random.default_rng(0)
PAYLOADS = [NOISE.bytes(size) for size in (0, 5, 35615, 1_500_000)] + [bytes(900_000)]


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_files_cross_in_both_directions(workdir, compression):
    files = tfrtool.write_records("ours@2", PAYLOADS, compression)
    dataset = tf.data.TFRecordDataset([file.path for file in files], compression)
    assert list(dataset.as_numpy_iterator()) == PAYLOADS
    with tf.io.TFRecordWriter("theirs", compression) as writer:
        for payload in PAYLOADS:
            writer.write(payload)
    assert list(tfrtool.read_records("theirs")) == PAYLOADS


@pytest.mark.parametrize(
    "order", ["tensorflow, tfrtool.kernel.twin", "tfrtool.kernel.twin, tensorflow"]
)
def test_either_import_order(order):
    code = f"import {order}; tensorflow.train.Example.FromString(tfrtool.encode_example(dict(a=1)))"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def their_feature(values):
    name = {"i": "int64_list", "f": "float_list", "O": "bytes_list"}[values.dtype.kind]
    return tf.train.Feature(**{name: {"value": values.tolist()}})


def their_example(row):
    return tf.train.Example(features={"feature": {k: their_feature(v) for k, v in row.items()}})


def vectors(values, dtype, **sizes):
    return st.lists(values, **sizes).map(lambda items: np.array(items, dtype))


rows = st.fixed_dictionaries(
    {"a": vectors(st.integers(-(2**63), 2**63 - 1), np.int64, min_size=2, max_size=2)},
    optional={
        "ab": vectors(st.floats(width=32, allow_nan=False), np.float32, min_size=1, max_size=1),
        "é": vectors(st.binary(), object),
        "B": vectors(st.integers(0, 2**30), np.int64),
    },
)


def specs(api):
    return {
        "a": api.FixedLenFeature([2, 1], tf.int64),
        "ab": api.FixedLenFeature([], tf.float32, default_value=7),
        "é": api.VarLenFeature(tf.string),
        "B": api.FixedLenSequenceFeature([], tf.int64, True, -1),
    }


@settings(max_examples=100)
@given(st.lists(rows, min_size=1, max_size=5))
def test_bytes_and_parsed_values_equal_tensorflows(batch):
    messages = [their_example(row) for row in batch]
    deterministic = [message.SerializeToString(deterministic=True) for message in messages]
    assert [tfrtool.encode_example(row) for row in batch] == deterministic

    payloads = [message.SerializeToString() for message in messages]
    theirs, ours = (
        tf.io.parse_example(payloads, specs(tf.io)),
        tfrtool.parse_example(payloads, specs(tfrtool)),
    )
    theirs["é"], ours["é"] = tf.sparse.to_dense(theirs["é"]), ours["é"].to_padded()
    assert plain(ours) == plain(theirs)

    assert plain(tfrtool.parse_example(payloads, specs(tf.io))["B"]) == plain(theirs["B"])

    theirs = tf.io.parse_single_example(payloads[0], specs(tf.io))
    theirs["é"] = tf.sparse.to_dense(theirs["é"])
    assert plain(tfrtool.parse_single_example(payloads[0], specs(tfrtool))) == plain(theirs)


def test_sequence_example_parses_as_in_tensorflow():
    payload = tfrtool.encode_sequence_example(
        {"id": 3}, {"xy": np.eye(2), "w": [["a", "b"], ["c"]]}
    )
    parsed = []
    for api in (tf.io, tfrtool):
        lists = {
            "xy": api.FixedLenSequenceFeature([2], tf.float32),
            "w": api.VarLenFeature(tf.string),
        }
        context = {"id": api.FixedLenFeature([], tf.int64)}
        parsed.append(api.parse_single_sequence_example(payload, context, lists))
    parsed[0][1]["w"] = tf.sparse.to_dense(parsed[0][1]["w"])
    parsed[1][1]["w"] = parsed[1][1]["w"].to_padded()
    assert plain(parsed[1]) == plain(tuple(parsed[0]))


@pytest.mark.parametrize("shape", [(), (2, 3), (0, 2)])
@pytest.mark.parametrize("dtype", [np.dtype(code).name for code in "?bhiqBHIQefdF"])
def test_serialized_tensors(dtype, shape):
    value = NOISE.uniform(0, 100, shape).astype(dtype)
    assert plain(tfrtool.parse_tensor(tf.io.serialize_tensor(value).numpy())) == plain(value)
    as_typed_list = tf.make_tensor_proto(np.array(7).astype(dtype), dtype, [3])
    assert plain(tfrtool.parse_tensor(as_typed_list.SerializeToString())) == plain(
        tf.make_ndarray(as_typed_list)
    )


def test_serialized_strings_and_bfloat16():
    assert tfrtool.parse_tensor(tf.io.serialize_tensor([[b"a\0"]]).numpy()).tolist() == [[b"a\0"]]
    halves = tf.io.serialize_tensor(tf.constant([1.5, -2], tf.bfloat16)).numpy()
    assert tfrtool.parse_tensor(halves).tolist() == [1.5, -2]


@pytest.mark.parametrize("stored", [1, 3, 4])
@pytest.mark.parametrize("wanted", [0, 3, 4])
def test_png_decodes_as_in_tensorflow(stored, wanted):
    png = tf.io.encode_png(NOISE.integers(0, 256, (5, 4, stored), np.uint8)).numpy()
    assert plain(tfrtool.decode_image(png, wanted)) == plain(tf.io.decode_image(png, wanted))
