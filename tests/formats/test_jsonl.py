import json

import numpy as np
from google.protobuf.json_format import MessageToDict
from hypothesis import given
from hypothesis import strategies as st

from tests.support import example, floats, ints, sequence_example, strings
from tfrtool import Ragged
from tfrtool.example.columns import parse_columns
from tfrtool.formats.jsonl import batch_line, parsed_lines, stored_lines
from tfrtool.formats.protojson import proto_json_lines
from tfrtool.kernel import messages

NAN, INF = float("nan"), float("inf")


def stored(*payloads):
    return stored_lines(parse_columns(payloads)).decode().splitlines()


def test_stored_features_are_lists_tagged_where_json_cannot_say_them():
    assert stored(
        example({"a": ints(-(2**63)), "f": floats(1, 0.1), "s": strings(b"a,b", b"\xff")}),
        example({"a": ints(), "f": floats(1.5, NAN, -INF), "s": strings()}),
        example({"a": strings(b"null"), "f": b"", "100%": floats()}),
        b"",
    ) == [
        '{"a":[-9223372036854775808],"f":[1.0,0.1],"s":["a,b",{"base64":"/w=="}]}',
        '{"a":{"int64":[]},"f":{"float":[1.5,"NaN","-Infinity"]},"s":{"bytes":[]}}',
        '{"100%":{"float":[]},"a":["null"],"f":null}',
        "{}",
    ]


def test_sequence_example_has_a_list_a_step():
    lists = {"e": [], "t": [ints(1, 2), floats(INF), b""]}
    assert stored(sequence_example({"%b": ints(1)}, lists), example({"%b": ints(2)})) == [
        '{"context":{"%b":[1]},"feature_lists":{"e":[],"t":[[1,2],{"float":["Infinity"]},null]}}',
        '{"%b":[2]}',
    ]


def test_text_cannot_steer_a_terminal():
    text = "\x1b[2J\x7f\x9b\u202e\u2028é"
    (line,) = stored(example({text: strings(text.encode())}))
    assert line.replace("é", "").isascii()
    assert line.isprintable()
    assert json.loads(line) == {text: [text]}


@given(st.lists(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1)))
def test_floats_read_back_as_the_same_floats(rows):
    found = [json.loads(line)["f"] for line in stored(*(example({"f": floats(*r)}) for r in rows))]
    assert [np.float32(row).tobytes() for row in found] == [np.float32(r).tobytes() for r in rows]
    assert all(isinstance(value, float) for row in found for value in row)


def test_parsed_values_keep_their_shapes():
    batch = {
        "m": np.arange(8, dtype=">i2").reshape(2, 2, 2),
        "x": np.float16([0.5, NAN]),
        "r": Ragged(np.array([[1, 2]]), np.array([0, 0, 1])),
        "s": np.array([[b"a"], [b"],["]], object),
        "c": np.array([1j, 2]),
    }
    assert parsed_lines(batch, 2).splitlines() == [
        b'{"m":[[0,1],[2,3]],"x":0.5,"r":[],"s":["a"],"c":[0.0,1.0]}',
        b'{"m":[[4,5],[6,7]],"x":{"float":"NaN"},"r":[[1,2]],"s":["],["],"c":[2.0,0.0]}',
    ]


def test_batch_is_one_object():
    pictures = np.fromiter([np.ones((1, 2), np.uint8), np.zeros((2, 1), np.uint8)], object)
    steps = Ragged(Ragged(np.array([1, 2, 3]), np.array([0, 2, 3])), np.array([0, 2, 2]))
    batch = {"context": {"p": pictures, "x": np.float32([1, NAN])}, "feature_lists": {"t": steps}}
    assert json.loads(batch_line(batch)) == {
        "context": {"p": [[[1, 1]], [[0], [0]]], "x": {"float": [1.0, "NaN"]}},
        "feature_lists": {"t": [[[1, 2], [3]], []]},
    }


def test_proto_json_spells_features_as_protobuf_does():
    features = {"a": ints(3, -(2**63)), "b": floats(0.5, NAN), "c": strings(b"cat", b""), "d": b""}
    features["e"] = ints()
    entries = messages.Example.FromString(example(features)).features.feature
    expected = {entry.key: MessageToDict(entry.value) for entry in entries}
    payloads = [example(features), sequence_example(features, {"t": [features["a"]]})]

    first, second = map(json.loads, proto_json_lines(parse_columns(payloads)).splitlines())

    assert first == {"features": {"feature": expected}}
    assert second == {
        "context": {"feature": expected},
        "featureLists": {"featureList": {"t": {"feature": [expected["a"]]}}},
    }
