"""Snappy is not read, but it is named. The files are built from the formats' definitions."""

import random
from pathlib import Path

import pytest

import tfrtool
from tests.support import flipped, framed, masked_crc, varint

pytestmark = pytest.mark.usefixtures("workdir")

RECORDS = framed(b"hello0", b"hello1")


def literal(data):
    return bytes([60 << 2, len(data) - 1]) + data


# The second block writes the length's zeros as a copy from 1 byte back, as compressors do.
BLOCKS = [
    varint(len(RECORDS)) + literal(RECORDS),
    varint(len(RECORDS)) + b"\x04\x06\x00" + b"\x09\x01" + literal(RECORDS[8:]),
]


def tensorflow(block):
    return len(block).to_bytes(4, "big") + block


def hadoop(block):
    return len(RECORDS).to_bytes(4, "big") + tensorflow(block)


def framing(block):
    chunk = masked_crc(RECORDS).to_bytes(4, "little") + block
    return b"\xff\x06\0\0sNaPpY\0" + len(chunk).to_bytes(3, "little") + chunk


@pytest.mark.parametrize("block", BLOCKS, ids=["literal", "copy"])
@pytest.mark.parametrize(
    ("wrap", "name"), [(tensorflow, "TensorFlow's"), (hadoop, "Hadoop's"), (framing, "framed")]
)
def test_each_kind_is_named_and_none_is_repaired(block, wrap, name):
    Path("a").write_bytes(wrap(block))
    with pytest.raises(tfrtool.DataLossError, match=f"this is {name} Snappy data"):
        list(tfrtool.read_records("a"))
    assert tfrtool.validate("a").problems[0].kind == "not_tfrecord"
    with pytest.raises(tfrtool.DataLossError, match=f"this is {name} Snappy data"):
        tfrtool.repair("a", "b")
    assert not Path("b").exists()


@pytest.mark.parametrize(
    "data", [random.Random(0).randbytes(5000), flipped(framed(b"only"), 13)], ids=["junk", "one"]
)
def test_a_repair_that_keeps_nothing_fails_and_writes_nothing(run, data):
    Path("a").write_bytes(data)
    assert "no record could be saved" in run("repair", "a", "-o", "b", code=1).err
    assert not Path("b").exists()


def test_an_empty_file_is_still_repaired():
    Path("a").touch()
    assert tfrtool.repair("a", "b").records == 0
    assert Path("b").read_bytes() == b""
