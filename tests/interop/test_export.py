"""TensorFlow reads the proto-json that `parse` prints, and `create` reads protobuf's."""

import math

import pytest
import tensorflow as tf
from google.protobuf import json_format

import tfrtool
from tests.support import example, floats, ints, sequence_example, strings

pytestmark = pytest.mark.filterwarnings("ignore:.*rounded to float32")

EXAMPLES = [
    example({"b": strings(b"\xff\xfe", b""), "f": floats(0.1, 1, 1e30), "n": ints(-(2**63))}),
    example({"b": strings(), "f": floats(math.inf, -math.inf, 2e-38), "n": ints(2**63 - 1)}),
    example({"unset": b"", "猫": strings("猫".encode())}),
    example({}),
]
SEQUENCES = [sequence_example({"n": ints(1)}, {"none": [], "x": [floats(2), b"", ints()]})]


def printed(workdir, payloads):
    tfrtool.write_records("in", payloads)
    tfrtool.export("in", "out.jsonl", format="proto-json")
    return (workdir / "out.jsonl").read_text("utf-8").splitlines()


def test_decode_json_example_gives_the_records_back(workdir):
    decoded = tf.io.decode_json_example(printed(workdir, EXAMPLES)).numpy()
    parse = tf.train.Example.FromString
    assert list(map(parse, decoded)) == list(map(parse, EXAMPLES))


def test_protobuf_reads_a_sequence_example(workdir):
    (line,) = printed(workdir, SEQUENCES)
    message = tf.train.SequenceExample
    assert json_format.Parse(line, message()) == message.FromString(SEQUENCES[0])


@pytest.mark.parametrize(
    ("message", "payloads"), [(tf.train.Example, EXAMPLES), (tf.train.SequenceExample, SEQUENCES)]
)
def test_create_reads_what_protobuf_prints(workdir, message, payloads):
    theirs = list(map(message.FromString, payloads))
    (workdir / "in.jsonl").write_text("\n".join(map(json_format.MessageToJson, theirs)), "utf-8")
    tfrtool.create("in.jsonl", "out")
    assert list(map(message.FromString, tfrtool.read_records("out"))) == theirs
