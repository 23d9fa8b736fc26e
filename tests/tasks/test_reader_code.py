import ast
import json

import pytest

import tfrtool
from tests.readable import CASES, GREY, HOSTILE, as_lists, batches_of, encoded, run_program
from tests.support import example, flipped, framed, ints
from tfrtool import UsageError, encode_example, reader_code, write_records

pytestmark = pytest.mark.usefixtures("workdir")
each_library = pytest.mark.parametrize("library", ["tensorflow", "tfrtool"])


def read(files, **options):
    return list(map(as_lists, run_program(reader_code(files, "tfrtool", **options))))


@pytest.mark.filterwarnings("ignore::tfrtool.TfrtoolWarning")
@pytest.mark.parametrize("name", CASES)
def test_the_program_gives_the_records(name):
    payloads, rows = CASES[name]()
    write_records("data", payloads)
    assert read("data") == batches_of(rows)
    theirs = reader_code("data", "tensorflow")
    assert theirs.isascii()
    assert theirs.replace("\n", "").isprintable()
    assert [type(each) for each in ast.parse(theirs).body].count(ast.Import) == 1


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("mixed kinds", '"b" is left out: it is stored as bytes and int64.'),
        ("one is no picture", '"image" is not decoded: not all of its values are pictures'),
        ("not Examples", "Not all records are Examples"),
    ],
)
def test_what_is_not_parsed_is_said_in_the_program_and_aloud(run, name, note):
    write_records("data", CASES[name]()[0])
    result = run("inspect", "data", "--code", "tensorflow")
    assert note in result.err
    assert f"\n# {note}" in result.out


def test_only_tfrtool_decodes_tiff():
    write_records("data", [encode_example({"image": encoded(GREY, "TIFF")})])
    assert read("data") == [{"image": [GREY.tolist()]}]
    with pytest.warns(tfrtool.TfrtoolWarning, match="no decoder for TIFF"):
        assert "decode_" not in reader_code("data", "tensorflow")


def test_a_schema_says_where_the_pictures_are():
    write_records("data", [encode_example({"v": bytes(range(6))})])
    assert read("data", schema="v:raw-uint8[1,2,3]") == [{"v": [[[[0, 1, 2], [3, 4, 5]]]]}]


def test_shards_take_one_line_and_file_names_stay_text():
    name = "2\"x'\n{0}"
    write_records(f"{name}@12", tfrtool.encode_examples({"n": range(12)}))
    assert read(f"{name}@12") == [{"n": list(range(12))}]
    assert reader_code(f"{name}@12", "tensorflow").count("-of-00012") == 1
    assert read([f"{name}-0000{n}-of-00012" for n in (0, 1, 2, 4)]) == [{"n": [0, 1, 2, 4]}]


def test_damage(workdir):
    (workdir / "data").write_bytes(flipped(framed(*(example({"n": ints(n)}) for n in (1, 2))), 14))
    with pytest.raises(tfrtool.DataLossError):
        read("data")
    with pytest.warns(tfrtool.TfrtoolWarning):
        assert read("data", on_damage="skip") == [{"n": [2]}]
    with pytest.raises(UsageError, match="tfrtool repair"):
        reader_code("data", "tensorflow", on_damage="skip")


@each_library
def test_the_command_prints_what_the_function_returns(run, library):
    write_records("data", [encode_example(dict.fromkeys(HOSTILE, 1))] * 2)
    source = reader_code("data", library)
    assert run("inspect", "data", "--code", library).out == source
    assert run("inspect", "data", "--code", library, "--json").json == {"code": source}
    assert (
        "# This fits the first 1 record."
        in run("inspect", "data", "--code", library, "--limit", 1).out
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("data --code tfrtool --count", "--count cannot be combined with --code"),
        ("data --code tfrtool --pixels", "--code cannot be combined with --pixels"),
        ("data --code tfrtool --limit 0", "Give 1 or more"),
        ("data --code torch", "tensorflow"),
        ("- --code tfrtool", "Save it to a file"),
    ],
)
def test_wrong_usage(run, flags, message):
    write_records("data", [b""])
    assert message in run("inspect", *flags.split(), code=2).err


def test_a_schema_named_like_a_program_points_to_code(run, workdir):
    write_records("data", [encode_example({"n": 1})])
    assert "--code tensorflow" in run("inspect", "data", "--write-schema", "read.py").err
    assert json.loads((workdir / "read.py").read_text()) == {"features": {"n": {"type": "int64"}}}
