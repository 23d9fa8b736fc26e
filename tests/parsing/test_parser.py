import io

import numpy as np
import pytest
from PIL import Image

import tfrtool
from tests.pictures import plain_png
from tests.support import example, floats, ints, sequence_example, strings
from tfrtool import ParseError, Schema, parse_example
from tfrtool.parsing.parser import place_in_batch
from tfrtool.stats.inference import check_spelling, infer_schema


def parse(entry, *stored):
    payloads = [example({} if feature is None else {"x": feature}) for feature in stored]
    return parse_example(payloads, {"features": {"x": entry}})["x"]


@pytest.mark.parametrize(
    ("entry", "stored", "dtype", "expected"),
    [
        ("int64", [ints(1), ints(-2)], "int64", [1, -2]),
        ("bytes", [strings(b"a\0")], "object", [b"a\0"]),
        ("float[2,1]", [floats(1, 2)], "float32", [[[1], [2]]]),
        ("float[2]=7", [None, floats(1, 2), b""], "float32", [[7, 7], [1, 2], [7, 7]]),
        ("int64[]", [ints(1), None, ints(2, 3), b"", ints()], "int64", [[1], [], [2, 3], [], []]),
        ("int64[?,2]", [ints(1, 2, 3, 4), None], "int64", [[[1, 2], [3, 4]], []]),
        ("raw-uint16[2]", [strings(b"\1\0\0\1")], "uint16", [[1, 256]]),
        ("raw->u2", [strings(b"\1\0")], "uint16", [256]),
        ("raw-int8[]", [strings(b"\xff"), strings(b"")], "int8", [[-1], []]),
        ("image[1,2,3]", [strings(plain_png((4, 2), "red"))], "uint8", [[[[255, 0, 0]] * 2]]),
        (
            "tensor",
            [strings(bytes.fromhex("080412081202080112020802 22020102"))],
            "uint8",
            [[[1, 2]]],
        ),
        ({"type": "int64", "offset": -1, "cast": "int32"}, [ints(1)], "int32", [0]),
        ({"type": "int64", "scale": 0.5}, [ints(3)], "float32", [1.5]),
        (
            {"decode": "raw", "dtype": "uint8", "offset": -128},
            [strings(b"\0")],
            "float32",
            [[-128]],
        ),
        (
            {"decode": "raw", "dtype": "uint8", "shape": [2, 2], "scale": [1, 10], "offset": 0.5},
            [strings(b"\1\2\3\4")],
            "float32",
            [[[1.5, 20.5], [3.5, 40.5]]],
        ),
        (
            {"decode": "image", "shape": [1, 1, 3], "repeated": True},
            [None, strings(plain_png((4, 2), "red"), plain_png((4, 2), "blue"))],
            "uint8",
            [[], [[[[255, 0, 0]]], [[[0, 0, 255]]]]],
        ),
    ],
)
def test_values_take_the_schemas_shape_and_type(entry, stored, dtype, expected):
    column = parse(entry, *stored)
    assert (column.dtype, column.tolist()) == (dtype, expected)
    assert len(parse(entry)) == 0


def test_large_batch_scales_each_channel():
    pixels = np.random.default_rng(0).integers(0, 256, (5, 100, 101, 3), np.uint8)
    scale, offset = np.float32([0.1, 0.2, 0.3]), np.float32(-0.5)
    entry = {"decode": "raw", "dtype": "uint8", "shape": [100, 101, 3]}
    entry |= {"scale": [0.1, 0.2, 0.3], "offset": -0.5}
    column = parse(entry, *(strings(image.tobytes()) for image in pixels))
    assert np.array_equal(column, pixels.astype(np.float32) * scale + offset)
    assert column.flags.writeable


def test_raw_shape_from_other_features():
    payloads = [example({"x": strings(bytes(2 * h)), "h": ints(h)}) for h in (1, 3, 3)]
    assert parse_example(payloads[1:], "x:raw-uint8[h,2]")["x"].shape == (2, 3, 2)
    mixed = parse_example(payloads, "x:raw-uint8[h,2]")["x"]
    assert [image.shape for image in mixed] == [(1, 2), (3, 2), (3, 2)]


@pytest.mark.parametrize(
    ("entry", "stored", "message"),
    [
        ("bytes", [strings(b""), ints(1)], "stored as int64, but asked for as bytes"),
        ("int64[]", [None, floats()], "stored as float"),
        ("int64", [ints(1), ints(1, 2, 3), ints()], "has 3 values, but a scalar needs 1"),
        ("int64=1", [None, ints()], "has 0 values"),
        ("int64", [ints(1), b""], "missing"),
        ("raw-uint8[2,2,3]", [strings(bytes(12)), strings(bytes(4))], "fits 1 channel"),
        (
            "raw-uint8[2,2,3]",
            [strings(bytes(12)), strings(plain_png((4, 2), "red"))],
            "It is a PNG",
        ),
        (
            "image",
            [strings(plain_png((4, 2), "red")), strings(plain_png((4, 2), "red")[:45])],
            "cut short",
        ),
        ("tensor", [strings(b"\x08\x01"), strings(b"text")], "not a serialized tensor"),
        ({"type": "int64", "cast": "uint8"}, [ints(255), ints(256)], "256 does not fit uint8"),
        ({"type": "float", "cast": "int32"}, [floats(1), floats(np.nan)], "nan does not fit"),
        ({"type": "int64", "shape": [None], "cast": "int8"}, [ints(1, 2), ints(200)], "not fit"),
    ],
)
def test_misfit_names_its_record_and_feature(entry, stored, message):
    with pytest.raises(ParseError, match=message) as caught:
        parse(entry, *stored)
    assert (caught.value.record, caught.value.feature) == (1, "x")


def test_misspelled_name_lists_what_is_there():
    payloads = [example({"label/points": ints(1), "id": ints(1)})]
    with pytest.raises(ParseError, match=r"mean 'label/points'\? The record has id, label/points"):
        parse_example(payloads, "label/marks:int64")
    with pytest.raises(ParseError, match="Did you mean 'label/points'"):
        check_spelling(Schema.load("label/point:int64[]"), payloads, place_in_batch)


def test_feature_lists_have_a_row_a_record():
    payloads = [
        sequence_example(
            {"id": ints(1)}, {"xy": [floats(1, 2), floats(3, 4)], "w": [ints(5), b""]}
        ),
        sequence_example({"id": ints(2)}, {"xy": [floats(5, 6)]}),
    ]
    schema = {"context": {"id": "int64"}, "feature_lists": {"xy": "float[2]", "w": "int64[]"}}
    batch = parse_example(payloads, schema)
    assert batch["context"]["id"].tolist() == [1, 2]
    assert batch["feature_lists"]["xy"].tolist() == [[[1, 2], [3, 4]], [[5, 6]]]
    assert batch["feature_lists"]["w"].tolist() == [[[5], []], []]
    with pytest.raises(ParseError, match="record 0: feature 'w': step 1 is empty"):
        parse_example(payloads, {"feature_lists": {"w": "int64"}})


def test_inferred_schema_has_shapes_and_decodes_self_describing_pixels():
    sizes = {"height": ints(2), "width": ints(1), "depth": ints(3), "raw": strings(bytes(6))}
    payloads = [example({**sizes, "labels": ints(*range(n))}) for n in (1, 3, 0)]
    schema = infer_schema([(payloads, place_in_batch)])
    features = schema.to_dict()["features"]
    assert features["labels"] == {"type": "int64", "shape": [None], "required": True}
    assert (features["raw"]["shape"], features["raw"]["dtype"]) == ([2, 1, 3], "uint8")
    with pytest.raises(ParseError, match=r"'late': not in the schema.*--write-schema"):
        parse_example([example({**sizes, "late": ints(1)})], schema)


def test_ragged_pads_and_slices():
    ragged = parse("bytes[]", strings(b"a\0", b"b"), None, strings(b"c"))
    assert ragged.to_padded().tolist() == [[b"a\0", b"b"], [b"", b""], [b"c", b""]]
    assert ragged[1:].tolist() == [[], [b"c"]]
    assert ragged[::-2].tolist() == [[b"c"], [b"a\0", b"b"]]
    with pytest.raises(tfrtool.UsageError, match="2 values"):
        ragged.to_padded(length=1)


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_image_is_resized_with_antialiasing(format):
    stripes = np.tile(np.uint8([0, 255]), (75, 50))
    stream = io.BytesIO()
    Image.fromarray(stripes).save(stream, format, quality=100)
    pixels = tfrtool.decode_image(stream.getvalue(), 3, size=(11, 13))
    assert pixels.shape == (11, 13, 3)
    assert np.abs(pixels - 127.5).max() < 12
