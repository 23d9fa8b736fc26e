import json

import pytest

from tfrtool import DataError, MissingFileError, Schema, SchemaError
from tfrtool.textio.json_text import parse_json

INLINE = (
    "label:int64, tokens:int64[],xy:float[2]=[1,2],weight:float=1.0,name:bytes=n/a,"
    "img_raw:raw-uint8[height,width,3],image/encoded:image[64,64,3],`a,b:c`:tensor"
)
STRUCTURE = {
    "features": {
        "label": {"type": "int64"},
        "tokens": {"type": "int64", "shape": [None]},
        "xy": {"type": "float", "shape": [2], "default": [1, 2]},
        "weight": {"type": "float", "default": 1.0},
        "name": {"type": "bytes", "default": "n/a"},
        "img_raw": {
            "type": "bytes",
            "shape": ["height", "width", 3],
            "decode": "raw",
            "dtype": "uint8",
        },
        "image/encoded": {"type": "bytes", "shape": [64, 64, 3], "decode": "image"},
        "a,b:c": {"type": "bytes", "decode": "tensor"},
    }
}


def test_inline_form_says_what_the_file_form_says():
    assert Schema.load(INLINE).to_dict() == STRUCTURE
    assert Schema.load(INLINE) == Schema.load(STRUCTURE) == Schema.load(json.dumps(STRUCTURE))


@pytest.mark.parametrize("name", ["s.json", "s.toml"])
def test_saved_schema_loads_again(workdir, name):
    schema = Schema.load({**STRUCTURE, "feature_lists": {"猫\x7f": {"type": "int64", "min": 0}}})
    schema.save(name)
    assert Schema.load(name) == schema


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_saved_on_windows(workdir, encoding):
    text = json.dumps(STRUCTURE, indent=1).replace("\n", "\r\n")
    (workdir / "s.json").write_bytes(text.encode(encoding))
    assert Schema.load(workdir / "s.json") == Schema.load(STRUCTURE)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a:in64", "Did you mean 'int64'"),
        ("a:int32", "cannot hold int32"),
        ("a:raw-unit8[2]", "Did you mean 'uint8'"),
        ("a", "Write name:type"),
        ("a:int64,a:float", "appears twice"),
        ("a:int64=1.5", "not of the type int64"),
        ("a:int64[]=1", "fixed shape"),
        ("a:int64[3]=[1,2]", "2 values"),
        ("a:int64[0]", "not a size"),
        ("a:int64[2,?]", "only the first"),
        ("a:int64[n]", "Only a raw shape"),
        ("a:image[3,64,64]", "not the shape of an image"),
        ("", "no features"),
        ('{"features": {"a": {"type": "int64"},}}', "line 1: not valid JSON at column 3[78]"),
        ('{"features": {"a": "int64", "a": "float"}}', "appears twice"),
        ('{"a":' * 100_000, "nested too deeply"),
        ({"feature": {}}, "Did you mean 'features'"),
        ({"features": {"a": {"type": "int64", "shap": []}}}, "feature 'a'.*Did you mean 'shape'"),
        ({"features": {"a": {"type": "int64", "shape": 3}}}, "must be a list"),
        ({"features": {"a": {"type": "bytes", "cast": "int32"}}}, "apply to numbers"),
        ({"features": {"a": {"type": "int64", "cast": "int32", "scale": 0.5}}}, "fractional"),
        ({"features": {"a": {"decode": "image", "scale": [1, 2]}}}, "last axis of 3"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_wrong_schema_says_what_is_wrong(source, message):
    with pytest.raises(SchemaError, match=message):
        Schema.load(source)


def test_missing_file_is_not_read_as_an_inline_schema(workdir):
    with pytest.raises(MissingFileError):
        Schema.load("schema.json")


@pytest.mark.parametrize("text", ['{"a": 1,\n"b"}', '{"a": 1, "a": 2}', "[" * 100_000], ids=len)
def test_bad_json_is_described_as_in_any_other_file(workdir, text):
    (workdir / "s.json").write_text(text)
    with pytest.raises(DataError) as shared:
        parse_json(text, "s.json")
    with pytest.raises(SchemaError) as caught:
        Schema.load("s.json")
    assert str(caught.value) == str(shared.value)
