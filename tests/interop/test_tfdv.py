"""Binary TFDV schemas, against the definitions in tensorflow_metadata."""

import pytest
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2, statistics_pb2

from tests.schema.test_foreign_schemas import PBTXT
from tfrtool import Schema, SchemaError
from tfrtool.schema.tfdv_binary import ENUMS, FIELDS

pytestmark = pytest.mark.filterwarnings("ignore::tfrtool.errors.TfrtoolWarning")

MORE = """
feature { name: "old" type: INT lifecycle_stage: DEPRECATED }
feature { name: "new" type: INT lifecycle_stage: BETA int_domain { min: -9223372036854775808 } }
feature { name: "flag" type: INT bool_domain {} drift_comparator {} not_in_environment: "SERVING" }
feature { name: "nested" type: STRUCT }
feature { name: "##SEQUENCE##" type: STRUCT struct_domain { feature { name: "t" type: FLOAT } } }
default_environment: "SERVING"
"""


@pytest.mark.parametrize("name", FIELDS)
def test_field_numbers_and_types(name):
    message = schema_pb2.FixedShape.Dim if name == "Dim" else getattr(schema_pb2, name)
    for number, (field_name, kind) in FIELDS[name].items():
        field = message.DESCRIPTOR.fields_by_number[number]
        scalars = {field.TYPE_DOUBLE: "double", field.TYPE_FLOAT: "float"}
        scalars |= {field.TYPE_STRING: "string", field.TYPE_INT64: "int", field.TYPE_BOOL: "int"}
        if field.message_type:
            kinds = [field.message_type.name, "unread"]
        else:
            kinds = [field.enum_type.name, "int"] if field.enum_type else [scalars[field.type]]
        assert (field_name, kind in kinds) == (field.name, True)


@pytest.mark.parametrize("name", ENUMS)
def test_enum_numbers(name):
    assert ENUMS[name] == {number: getattr(schema_pb2, name).Name(number) for number in ENUMS[name]}


def test_binary_form_gives_what_the_text_does(tmp_path):
    message = text_format.Parse(PBTXT + MORE, schema_pb2.Schema())
    (tmp_path / "schema.pb").write_bytes(message.SerializeToString())
    (tmp_path / "schema.pbtxt").write_text(text_format.MessageToString(message), "utf-8")
    binary, text = (Schema.load(tmp_path / name) for name in ("schema.pb", "schema.pbtxt"))
    assert list(binary.features) == ["label", "score", "kind", "new", "flag"]
    assert (binary, binary.not_applied, binary.ignored) == (text, text.not_applied, text.ignored)


def test_statistics_are_not_taken_for_a_schema(tmp_path):
    statistics = statistics_pb2.DatasetFeatureStatisticsList()
    statistics.datasets.add(name="train", num_examples=5).features.add(name="label")
    (tmp_path / "stats.pb").write_bytes(statistics.SerializeToString())
    with pytest.raises(SchemaError, match="not statistics"):
        Schema.load(tmp_path / "stats.pb")
