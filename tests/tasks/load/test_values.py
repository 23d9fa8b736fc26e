"""The value that `load` gives for each kind of TFDS feature."""

import zlib
from pathlib import Path

import numpy as np
import pytest

import tfrtool
from tests.pictures import png
from tests.prepared import (
    group,
    ids,
    image,
    numbered,
    prepare,
    sequence,
    tensor,
)
from tests.support import example, floats, ints, strings
from tfrtool import ParseError

pytestmark = pytest.mark.usefixtures("workdir")


def one(node, stored, **options):
    """The value of a dataset's only feature, in its only record."""
    prepare("one", group(x=node), {"only": [[example(stored)]]})
    (element,) = tfrtool.load("one", **options)
    return element["x"]


@pytest.mark.parametrize(
    ("node", "stored", "expected"),
    [
        (tensor("uint64"), ints(-1), np.uint64(2**64 - 1)),
        (tensor("bool", 2), ints(0, 1), np.array([False, True])),
        (tensor("int8", 2, -1), ints(1, 2, 3, 4), np.int8([[1, 2], [3, 4]])),
        (tensor("int16", 2, optional=True), b"", np.int16([-32768] * 2)),
        (tensor("uint32", encoding="bytes"), strings(b"\1\0\0\x80"), np.uint32(2**31 + 1)),
        (tensor("bfloat16", encoding="bytes"), strings(b"\xc0\x3f"), np.float32(1.5)),
        (tensor("uint8", -1, encoding="zlib"), strings(zlib.compress(b"\1\2")), np.uint8([1, 2])),
        (sequence(tensor("float32", 4)), floats(), np.zeros((0, 4), np.float32)),
        (sequence(image()), strings(), np.zeros((0, 0, 0, 3), np.uint8)),
        (image("uint16", 1), strings(png(np.uint16([[258]]))), np.uint16([[[258]]])),
        (image("float32", 1), strings(png(np.uint8([[[0, 0, 192, 63]]]))), np.float32([[[1.5]]])),
    ],
)
def test_value(node, stored, expected):
    value = one(node, {"x": stored})
    assert (type(value), value.dtype, value.shape) == (
        type(expected),
        expected.dtype,
        expected.shape,
    )
    assert value.tolist() == expected.tolist()


def test_nested_sequences_and_unequal_steps_are_ragged():
    stored = {"x/ragged_flat_values": ints(1, 2, 3), "x/ragged_row_lengths_0": ints(2, 0, 1)}
    assert one(sequence(sequence(tensor("int64"))), stored).tolist() == [[1, 2], [], [3]]
    with pytest.raises(ParseError, match="row lengths do not add up"):
        one(sequence(sequence(tensor("int64"))), stored | {"x/ragged_row_lengths_0": ints(4, -1)})
    frames = strings(png(np.uint8([[1, 2]])), png(np.uint8([[3], [4]])))
    steps = one(sequence(image(channels=1), "Dataset"), {"x": frames})
    assert steps.tolist() == [[[[1], [2]]], [[[3]], [[4]]]]


def test_custom_class_comes_as_stored_and_is_not_imported(workdir, monkeypatch):
    Path("mine.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(workdir)
    custom = {"pythonClassName": "mine.Mesh", "jsonFeature": {"json": "{}"}}
    with pytest.warns(tfrtool.TfrtoolWarning, match=r"'x' \(mine.Mesh\)"):
        assert one(custom, {"x": ints(1, 2), "xy": ints(3)}).tolist() == [1, 2]
    with pytest.warns(tfrtool.TfrtoolWarning):
        parts = one(custom, {"x/a": floats(0.5), "x/b": strings(b"t")})
    assert {key: each.tolist() for key, each in parts.items()} == {"a": [0.5], "b": [b"t"]}


@pytest.mark.parametrize(
    ("node", "stored", "reason"),
    [
        (tensor("int64", 2), ints(1), r"1 value cannot fill the shape \[2\]"),
        (tensor("int64", -1, 2), ints(1, 2, 3), "3 values cannot fill"),
        (tensor("int64"), floats(1), "stored as float, not int64"),
        (tensor("int64"), b"", "it is missing"),
        (tensor("int32", encoding="bytes"), strings(b"abc"), r"3 bytes do not make int32\[\]"),
        (tensor("uint8", encoding="zlib"), strings(zlib.compress(bytes(99))), "does not end"),
        (tensor("uint8", encoding="zlib"), strings(b"plain"), "zlib stream is broken"),
        (image(), strings(b"text"), "not an image"),
    ],
)
def test_record_that_does_not_fit(node, stored, reason):
    with pytest.raises(ParseError, match=f"00001: record 0 at byte 0: feature 'x': .*{reason}"):
        one(node, {"x": stored})


def test_records_around_a_misfit_are_kept():
    rows = [*numbered(*range(9)), example({"id": ints(1, 2)}), *numbered(10, 11)]
    prepare("data", group(id=tensor("int64")), {"train": [rows]})
    with pytest.raises(ParseError, match=r"record 7 \(record 9 of this file\)"):
        list(tfrtool.load("data", "train[2:]"))
    with pytest.warns(tfrtool.TfrtoolWarning):
        assert ids(tfrtool.load("data").ignore_errors()) == [*range(9), 10, 11]
