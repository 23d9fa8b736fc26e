import os
import subprocess
import sys

import numpy as np
import pytest

import tfrtool
from tests.support import example, floats, ints, sequence_example, strings
from tfrtool import DataError, Ragged, decode_example, encode_example, encode_examples
from tfrtool.example import encoding


def test_published_bytes():
    expected = "0a16 0a14 0a0161 120f 1a0d 0a0b 01 ffffffffffffffffff01"
    assert encode_example({"a": [1, -1]}) == bytes.fromhex(expected)


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (True, ints(1)),
        (np.uint8(200), ints(200)),
        (np.array([[1, 2], [3, 4]]).T, ints(1, 3, 2, 4)),
        ([[1], [2]], ints(1, 2)),
        ([np.int64(1), 2], ints(1, 2)),
        ([1, 0.5], floats(1, 0.5)),
        (float("inf"), floats(float("inf"))),
        ("猫", strings("猫".encode())),
        (np.array([b"a\0", "b"], object), strings(b"a\0", b"b")),
        (np.array([], np.int32), ints()),
        (np.array([], object), strings()),
        (None, b""),
        ([], b""),
    ],
)
def test_each_value_gets_its_kind(value, stored):
    payload = example({"x": stored})
    assert encode_example({"x": value}) == payload
    assert encode_example(decode_example(payload)) == payload


@pytest.mark.parametrize(
    "value",
    [
        *(2**63, np.uint64(2**63), np.array([2**63], ">u8"), 1e39, np.array([1e39])),
        *([1, "a"], [1, None], {}, 1j, "\ud800"),
    ],
)
def test_what_an_example_cannot_hold_is_refused(value):
    with pytest.raises(DataError, match="feature 'x'"):
        encode_example({"x": value})


@pytest.mark.parametrize("backend", ["upb", "python"])
def test_key_order_is_tensorflows_on_each_protobuf_backend(backend):
    code = "import tfrtool; print(tfrtool.encode_example(dict(é=1, b=1, a=1, ab=1, B=1)).hex())"
    env = {**os.environ, "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": backend}
    shown = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert bytes.fromhex(shown) == example(dict.fromkeys(["B", "ab", "a", "b", "é"], ints(1)))


def test_sequence_example_round_trip():
    payload = sequence_example({"id": ints(7)}, {"e": [], "s": [floats(1, 2), b"", strings()]})
    context, lists = tfrtool.decode_sequence_example(payload)
    assert lists["s"][0].tolist() == [1, 2]
    assert tfrtool.encode_sequence_example(context, lists) == payload


def test_columns_encode_as_their_rows_do():
    columns = {
        "n": np.array([1, -2]),
        "ni": np.array([[0.5, 1], [2, 3]]),
        "text": ["a", b"\0"],
        "lists": [[1, 2], [3]],
        "ragged": Ragged(np.array([1.5]), np.array([0, 0, 1])),
    }
    rows = [{name: column[row] for name, column in columns.items()} for row in range(2)]
    assert encode_examples(columns) == [encode_example(row) for row in rows]
    with pytest.raises(ValueError, match="a has 1, b has 2"):
        encode_examples({"a": [1], "b": [1, 2]})


def test_example_over_protobufs_limit_is_refused():
    assert encoding.MAX_EXAMPLE_SIZE == 2**31 - 1
    with pytest.raises(DataError, match="protobuf's limit"):
        encode_example({"x": [bytes(2**21)] * 1025})


def test_other_payload_is_not_an_empty_example():
    with pytest.raises(tfrtool.ParseError, match="not an Example"):
        decode_example(b"\x18\x01")
