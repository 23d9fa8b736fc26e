import sys
from pathlib import Path

import pytest
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tfrtool.errors import MissingFileError, SchemaError, UsageError
from tfrtool.messages.choice import choose_message

pytestmark = pytest.mark.usefixtures("descriptor_sets", "workdir")


def name_of(proto, message=None, proto_path=None):
    return choose_message(proto, message, proto_path, {}).name


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f'syntax = "proto3";\n{text}')


def write_set(*files):
    Path("set.pb").write_bytes(FileDescriptorSet(file=files).SerializeToString())


def test_import_is_found_beside_the_file_and_its_messages_do_not_count():
    write("p/a.proto", 'import "b.proto"; message A { message In {} B b = 1; }')
    write("p/b.proto", "message B {}")
    assert [name_of("p/a.proto", name) for name in (None, "B", "In")] == ["A", "B", "A.In"]
    with pytest.raises(KeyError):
        descriptor_pool.Default().FindMessageTypeByName("A")


def test_import_from_a_root_needs_proto_path():
    write("p/a.proto", 'import "p/b.proto"; message A { B b = 1; }')
    write("p/b.proto", "message B {}")
    with pytest.raises(SchemaError, match=r"(?s)p/b.proto: File not found.*--proto-path"):
        name_of("p/a.proto")
    assert name_of("p/a.proto", proto_path=".") == name_of("p/a.proto", None, [Path()]) == "A"


def test_syntax_error_names_the_line():
    write("a.proto", "message A { int32 x 1; }")
    with pytest.raises(SchemaError, match=r"a.proto does not compile:\n  a.proto:2:"):
        name_of("a.proto")


def test_module_in_the_working_folder_is_not_run_by_the_compiler():
    write("a.proto", "message A {}")
    Path("grpc_tools.py").write_text("raise SystemExit(1)")
    assert name_of("a.proto") == "A"


def test_only_a_proto_file_needs_the_extra(monkeypatch, frame):
    write("a.proto", "message A {}")
    monkeypatch.setitem(sys.modules, "grpc_tools", None)
    assert name_of(**frame) == "cars.Frame"
    with pytest.raises(UsageError, match="needs the proto extra"):
        name_of("a.proto")


def test_message_is_chosen_by_name_or_the_choices_are_listed(frame):
    assert name_of(frame["proto"], ".cars.Tree") == "cars.Tree"
    with pytest.raises(UsageError, match=r"cars.Context, cars.Frame, cars.Label, cars.Tree\.$"):
        name_of(frame["proto"])
    with pytest.raises(UsageError, match="Did you mean 'Frame'"):
        name_of(frame["proto"], "cars.Fram")


def test_short_name_of_two_messages_is_refused():
    write_set(*({"name": p, "package": p, "message_type": [{"name": "M"}]} for p in "ab"))
    with pytest.raises(UsageError, match=r"several messages named 'M'. Choose from a.M, b.M"):
        name_of("set.pb", "M")


def test_files_of_a_set_may_come_in_any_order_and_twice():
    field = {"name": "b", "number": 1, "label": 1, "type": 11, "type_name": ".B"}
    a = {"name": "a", "dependency": ["b"], "message_type": [{"name": "A", "field": [field]}]}
    write_set(a, {"name": "b", "message_type": [{"name": "B"}]}, a)
    assert name_of("set.pb") == "A"


UNDEFINED = {"name": "x", "number": 1, "label": 1, "type": 11, "type_name": ".Lost"}


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ({"name": "a", "dependency": ["b"]}, "lacks b, which a imports.*--include_imports"),
        ({"name": "a", "dependency": ["a"]}, "a imports itself"),
        ({"name": "a", "message_type": [{"name": "A", "field": [UNDEFINED]}]}, "broken.*Lost"),
        ({"name": "a"}, "defines no message"),
        ({}, "is not a descriptor set"),
    ],
)
def test_broken_set_is_named_with_its_fault(file, words):
    write_set(file)
    with pytest.raises(SchemaError, match=f"set.pb.*{words}"):
        name_of("set.pb")


def test_cut_or_missing_file_is_named(frame):
    Path("cut.desc").write_bytes(frame["proto"].read_bytes()[:-9])
    with pytest.raises(SchemaError, match=r"cut.desc is not a descriptor set"):
        name_of("cut.desc")
    for name in ("none.desc", "none.proto"):
        with pytest.raises(MissingFileError, match=name):
            name_of(name)
