import pytest

import tfrtool
from tests.support import field, varint
from tfrtool import Schema

pytestmark = pytest.mark.filterwarnings("ignore::tfrtool.errors.TfrtoolWarning")

PBTXT = r"""
# A comment, with a { in it
feature { name: "label" type: INT presence { min_fraction: 1.0 min_count: 1 }
          shape { dim { size: 1 } } int_domain { min: 0 max: 9 is_categorical: true } }
feature: < name: 'score', type: FLOAT; value_count { min: 1 max: 4 }
           float_domain { min: -1e-1 max: 1.0f disallow_nan: true } >
feature { name: "ki" "nd" type: BYTES domain: "kinds" presence { min_fraction: 0.5 }
          shape { dim { size: 2 } } distribution_constraints { min_domain_mass: 0.9 } }
string_domain { name: "kinds" value: ["cat#", "\347\214\253", "\u72ac\""] }
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "schema.pbtxt").write_bytes(text.encode(encoding))
        return Schema.load(tmp_path / "schema.pbtxt")

    return load


@pytest.mark.parametrize(
    ("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16"), ("\r", "utf-8-sig")]
)
def test_tfdv_rules_carry_over(load, ending, encoding):
    schema = load(PBTXT.replace("\n", ending), encoding)
    label = {"type": "int64", "shape": [1], "required": True, "min": 0, "max": 9, "min_count": 1}
    optional = {"shape": [None], "required": False}
    score = {"type": "float", "min": -0.1, "max": 1, "min_len": 1, "max_len": 4, "allow_nan": False}
    kind = {"type": "bytes", "min_len": 2, "max_len": 2, "values": ["cat#", "猫", '犬"']}
    assert schema.to_dict()["features"] == {
        "label": label,
        "score": {**score, **optional},
        "kind": {**kind, **optional, "values_fraction": 0.9, "min_fraction": 0.5},
    }
    assert schema.not_applied == ()


def test_tfdv_rules_without_a_counterpart_are_named(load):
    with pytest.warns(tfrtool.TfrtoolWarning, match="4 rules with no effect"):
        schema = load("""
            feature { name: "a" type: BYTES int_domain { min: 0 } drift_comparator { x: 1 } }
            feature { name: "b" type: STRUCT }
            feature { name: "old" type: INT lifecycle_stage: DEPRECATED }
            sparse_feature { name: "s" }""")
    assert schema.not_applied == (
        "feature 'a': int_domain on a feature of type bytes",
        "feature 'a': drift_comparator",
        "feature 'b': left out, as its type is STRUCT",
        "sparse_feature",
    )
    assert (list(schema.features), schema.ignored) == (["a"], ("b", "old"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('feature {\n name: "a"\n', "line 3 .* the end of the file"),
        ('feature { name: "a }', "expected a value"),
        ("feature { name: 3 }", "name cannot be 3"),
        ('feature { name: "a" type: INTEGER }', "unknown type 'INTEGER'"),
        ('feature { name: "a" type: BYTES domain: "d" }', "'d' is not defined"),
        ("item { id: 1 name: 'cat' }", "a label map"),
        pytest.param("a {" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_pbtxt_is_explained(load, text, words):
    with pytest.raises(tfrtool.SchemaError, match=words):
        load(text)


def group(**features):
    return {"pythonClassName": "FeaturesDict", "featuresDict": {"features": features}}


def tensor(dtype, *sizes, **more):
    return {"tensor": {"shape": {"dimensions": list(map(str, sizes))}, "dtype": dtype, **more}}


def sequence(feature):
    return {"sequence": {"feature": feature, "length": "-1"}}


def test_tfds_features_are_read_as_they_are_stored():
    label = {"classLabel": {"numClasses": "2"}}
    schema = Schema.load(
        group(
            image={"image": {"shape": {"dimensions": ["-1", "-1", "3"]}, "dtype": "uint8"}},
            objects=sequence(group(label=label, bbox={"boundingBox": {}})),
            packed=tensor("float16", 2, encoding="bytes"),
            words=sequence(sequence({"text": {}})),
            flag=tensor("bool"),
            clip={"pythonClassName": "x.Video", "video": {}},
        )
    )
    assert schema.to_dict()["features"] == {
        "image": {"type": "bytes", "shape": [None, None, 3], "decode": "image"},
        "objects/label": {"type": "int64", "shape": [None], "min": -1, "max": 1},
        "objects/bbox": {"type": "float", "shape": [None, 4]},
        "packed": {"type": "bytes", "shape": [2], "decode": "raw", "dtype": "float16"},
        "words/ragged_flat_values": {"type": "bytes", "shape": [None]},
        "words/ragged_row_lengths_0": {"type": "int64", "shape": [None], "min": 0},
        "flag": {"type": "int64", "cast": "bool", "min": 0, "max": 1},
    }
    assert schema.ignored == ("clip",)


def test_a_mangled_features_json_is_refused():
    with pytest.raises(tfrtool.SchemaError, match="not laid out as TFDS"):
        Schema.load(group(x={"tensor": 3}))


@pytest.mark.parametrize(
    "name", ["tfds-octo/features.json", "tfx-penguin/schema.pbtxt", "tfx-sequence/schema.pbtxt"]
)
def test_real_schemas_hold_for_their_data(corpus, name):
    path = corpus / "records" / name
    problems = tfrtool.validate(path.parent, schema=path).problems
    is_cut = name.startswith("tfds")  # the corpus keeps only the start of that shard
    assert [problem.kind for problem in problems] == ["tfds_info"] * is_cut
    dataset = tfrtool.TFRecordDataset(path.parent).batch(2).parse(Schema.load(path))
    assert next(iter(dataset))


# feature { name: "label" type: INT int_domain { min: -1 } }, and a field that TFDV lacks today
BINARY = field(1, field(1, b"label"), b"\x30\x02", field(9, b"\x18", varint(-1)), field(99))


@pytest.mark.parametrize("name", ["schema.pb", "schema.pbtxt", "schema"])
def test_binary_tfdv_schema_is_read_under_any_name(tmp_path, name):
    (tmp_path / name).write_bytes(BINARY)
    schema = Schema.load(tmp_path / name)
    assert schema.features["label"].min == -1
    assert schema.not_applied == ("feature 'label': field 99",)


def test_text_that_is_named_as_binary_is_read(tmp_path, load):
    (tmp_path / "schema.pb").write_text(PBTXT)
    assert Schema.load(tmp_path / "schema.pb") == load(PBTXT)


@pytest.mark.parametrize(
    "data", [BINARY[:-1], field(1, field(1, b"stats"), b"\x10\x05"), b"\x08\x01"]
)
def test_other_binary_file_is_named(tmp_path, data):
    (tmp_path / "schema.pb").write_bytes(data)
    with pytest.raises(tfrtool.SchemaError, match="not a whole TFDV schema"):
        Schema.load(tmp_path / "schema.pb")
