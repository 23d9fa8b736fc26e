import numpy as np
import pytest

from tests.support import example, floats, ints, sequence_example, strings
from tfrtool import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    ParseError,
    Schema,
    VarLenFeature,
    decode_raw,
    parse_example,
    parse_single_example,
    parse_single_sequence_example,
)

RECORD = example({"n": ints(1, 2, 3, 4), "f": floats(0.5), "s": strings(b"a\0"), "unset": b""})


@pytest.mark.parametrize(
    ("name", "spec", "dtype", "expected"),
    [
        ("f", FixedLenFeature([], np.float32), "float32", 0.5),
        ("s", FixedLenFeature([1], bytes), "object", [b"a\0"]),
        ("n", FixedLenFeature([4], "int64"), "int64", [1, 2, 3, 4]),
        ("n", FixedLenFeature([2, 2], "int64"), "int64", [[1, 2], [3, 4]]),
        ("unset", FixedLenFeature([2, 1], "float32", [1, 2]), "float32", [[1], [2]]),
        ("n", VarLenFeature("int64"), "int64", [1, 2, 3, 4]),
        ("gone", VarLenFeature("string"), "object", []),
        ("n", FixedLenSequenceFeature([2], "int64", True), "int64", [[1, 2], [3, 4]]),
    ],
)
def test_single_record_equals_a_row_of_the_batch(name, spec, dtype, expected):
    single = parse_single_example(RECORD, {name: spec})[name]
    batch = parse_example([RECORD], {name: spec})[name]
    assert (single.dtype, single.tolist()) == (dtype, expected)
    assert (batch.dtype, batch.tolist()) == (dtype, [expected])


def test_sequence_feature_pads_a_batch_with_its_default():
    spec = {"n": FixedLenSequenceFeature([], "int64", allow_missing=True, default_value=-1)}
    assert parse_example([example({"n": ints(7)}), b""], spec)["n"].tolist() == [[7], [-1]]


@pytest.mark.parametrize(
    ("specs", "error"),
    [
        ({}, ValueError),
        ({"n": FixedLenFeature([4], "int32")}, ValueError),
        ({"n": FixedLenFeature([None], "int64")}, ValueError),
        ({"x": FixedLenFeature([2], "int64", 9)}, ValueError),
        ({"x": FixedLenFeature([], "int64", 1.5)}, TypeError),
        ({"n": FixedLenSequenceFeature([], "int64")}, ValueError),
        ({"n": FixedLenSequenceFeature([3], "int64", True)}, ParseError),
        ({"n": FixedLenFeature([], "int64")}, ParseError),
        ({"n": VarLenFeature("float32")}, ParseError),
    ],
)
def test_what_tensorflow_refuses_is_refused(specs, error):
    with pytest.raises(error):
        parse_single_example(RECORD, specs)


def test_sequence_example_by_specs():
    payload = sequence_example({"id": ints(7)}, {"x": [ints(1), ints(2)], "w": [ints(1, 2), b""]})
    context, lists = parse_single_sequence_example(
        payload,
        {"id": FixedLenFeature([], "int64")},
        {
            "x": FixedLenSequenceFeature([], "int64"),
            "w": VarLenFeature("int64"),
            "gone": FixedLenSequenceFeature([2], "int64", allow_missing=True),
        },
    )
    assert context == {"id": 7}
    assert (lists["x"].tolist(), lists["w"].tolist()) == ([1, 2], [[1, 2], []])
    assert lists["gone"].shape == (0, 2)
    with pytest.raises(ParseError, match="allow_missing"):
        parse_single_sequence_example(payload, None, {"gone": FixedLenSequenceFeature([], "int64")})


def test_decode_raw():
    assert decode_raw(b"\1\2", "uint16").tolist() == [0x0201]
    assert decode_raw(b"\1\2", "uint16", little_endian=False).tolist() == [0x0102]
    assert decode_raw([b"\1", b"\1\2\3"], np.uint8, fixed_length=2).tolist() == [[1, 0], [1, 2]]
    assert decode_raw(b"\0\2", bool).view(np.uint8).tolist() == [0, 1]
    assert decode_raw(b"", "float32").shape == (0,)
    for bad in (b"\1", [b"\1\2", b""]):
        with pytest.raises(ParseError):
            decode_raw(bad, "uint16")


def test_schema_file_is_read_again_on_each_call(workdir):
    for inline, expected in (("f:float", {"f": 0.5}), ("s:bytes", {"s": b"a\0"})):
        Schema.load(inline).save("schema.json", force=True)
        assert parse_single_example(RECORD, "schema.json") == expected


def test_inferred_schema_is_not_taken_for_an_equal_given_one():
    given = Schema.load("f:float")
    for _ in range(2):
        assert parse_single_example(RECORD, given) == {"f": 0.5}
        with pytest.raises(ParseError, match="not in the schema"):
            parse_single_example(RECORD, Schema(given.features, inferred=True))
