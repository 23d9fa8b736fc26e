import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

import tfrtool
from tests.messages.frames import NEXT_AFTER_TENTH, PAYLOADS, context, label, number
from tests.support import field, framed


@pytest.fixture
def flags(frame):
    return "in.tfrecord", "--proto", frame["proto"], "--message", "Frame"


def write(*payloads):
    Path("in.tfrecord").write_bytes(framed(*payloads))


def problems(**keywords):
    found = tfrtool.validate("in.tfrecord", **keywords).problems
    return [(p.kind, p.severity, p.feature, [o.place.record for o in p.places]) for p in found]


def test_parse_prints_the_json_mapping_with_the_fields_own_names(run, flags):
    result = run("parse", *flags)
    first, second, third = result.json_lines
    assert first.pop("tree")["children"][0]["value"] == 4
    assert first == {
        "context": {"name": "a", "lat": 0.1},
        "frame_id": str(2**64 - 1),
        "labels": [{"type": "CAR", "score": 0.1}, {"type": "BIKE", "score": 0.5}],
        "counts": {"a.b": str(2**53 + 1), "c": "3"},
        "by_id": {"7": {"type": "BIKE", "score": 0.25}},
        "camera": "front",
        "raw": "/wA=",
        "moving": True,
        "time": "1970-01-02T00:00:00Z",
    }
    assert (second["context"]["lat"], second["lidar"]) == (NEXT_AFTER_TENTH, "0")
    assert (third, result.err) == ({}, "")


def test_terminal_gets_json_without_escapes(run_in_terminal, flags):
    write(field(6, "\x1b\x9b".encode()))
    assert r'{"camera":"\u001b\u009b"}' in run_in_terminal("parse", *flags)


def test_table_has_dotted_columns(run, flags):
    shown = run("slice", *flags, "--range", "1", "--keep", "context", "--format", "table").out
    cells = dict(zip(*map(str.split, shown.splitlines()), strict=False))
    assert (cells["record"], cells["context.lat"]) == ("1", str(NEXT_AFTER_TENTH))


def test_parse_opens_an_any_of_a_known_type_and_places_another(run, flags):
    write(*(field(12, field(1, url), field(2, number(1, 1))) for url in (b"x/cars.Label", b"x/No")))
    result = run("parse", *flags, code=1)
    assert result.json_lines == [{"extra": {"@type": "x/cars.Label", "type": "CAR"}}]
    assert "record 1 at byte" in result.err


def test_parse_warns_once_of_unknown_fields_and_stops_at_a_bad_record(run, flags):
    write(number(60, 1), number(61, 1), b"\xff", b"")
    result = run("parse", *flags, code=1)
    assert result.json_lines == [{}, {}]
    assert result.err.count("does not declare") == 1
    assert "record 2 at byte 38: the payload does not parse as cars.Frame" in result.err


def test_parse_refuses_a_proto2_string_that_is_not_utf8(run, old):
    write(*(number(1, 1) + field(5, text) for text in (b"b'x'", b"\xff")))
    result = run("parse", "in.tfrecord", "--proto", old["proto"], code=1)
    assert result.json_lines == [{"id": 1, "text": "b'x'"}]
    assert "record 1 at byte" in result.err


def test_inspect_lists_fields_with_presence_and_exact_ranges(run, flags):
    report = run("inspect", *flags, "--json").json
    fields = report["features"]
    assert (report["payload"], report["message"]) == ("message", "cars.Frame")

    def facts(name):
        each = fields[name]
        return each["type"], each["present"], each["values"]["min"], each["values"]["max"]

    assert facts("context.lat") == ("double", 2, 0.1, NEXT_AFTER_TENTH)
    assert facts("frame_id") == ("uint64", 3, 0, 2**64 - 1)
    assert facts("counts.*") == ("int64", 1, 3, 2**53 + 1)
    assert facts("labels.score") == ("float", 2, 0.1, 1)
    assert facts("lidar") == ("int64", 1, 0, 0)
    assert fields["frame_id"]["values"]["histogram"]["counts"][-1] == 2
    assert (fields["labels"]["min_len"], fields["labels"]["max_len"]) == (1, 2)
    assert [v["value"] for v in fields["labels.type"]["values"]["commonest"]] == [
        "9",
        "BIKE",
        "CAR",
    ]
    assert max(name.count("children") for name in fields) == 3
    assert report["head"][0]["labels"] == "2 messages"


def test_inspect_draws_types_and_classes(run_in_terminal, flags):
    shown = run_in_terminal("inspect", *flags, "--label", "labels.type", env={"NO_COLOR": "1"})
    for words in ("3 cars.Frame records", "message[1..2]", "uint64", "labels.type: 3 classes"):
        assert words in shown


def test_inspect_takes_the_largest_doubles(run, run_in_terminal, flags):
    most = sys.float_info.max
    write(*(context(b"", most * (n / 1500)) for n in range(-1500, 1501)))
    result = run("inspect", *flags, "--json")
    values = result.json["features"]["context.lat"]["values"]
    assert (values["min"], values["max"], values["std"], result.err) == (-most, most, None, "")
    assert values["percentiles"]["75"] == pytest.approx(most / 2, rel=0.01)
    assert values["histogram"]["counts"] == pytest.approx([150] * 20, abs=2)
    assert "Warning" not in run_in_terminal("inspect", *flags)


def test_inspect_remarks_on_bad_records_and_unknown_fields(frame):
    write(b"\xff", b"\xff", field(1, number(9, 1)))
    other, unknown = tfrtool.summarize("in.tfrecord", **frame).remarks
    assert other.message.startswith("2 of 3 records do not parse as cars.Frame")
    assert unknown.message.startswith("1 of 3 records have unknown fields")


def test_inspect_without_proto_names_the_flag(run, frame):
    write(*PAYLOADS[:2])
    assert "--proto" in run("inspect", "in.tfrecord", "-n", "0").out
    write(b"one line of text")
    assert "--proto" not in run("inspect", "in.tfrecord").out


def test_validate_fails_bad_records_and_warns_of_unknown_fields_at_any_depth(run, flags, frame):
    assert problems(**frame) == []
    in_map = field(5, number(1, 1), field(2, number(7, 1)))
    twice = field(3, label(1, 1), number(7, 1)) * 2
    write(b"", field(6, b"\xff"), number(60, 1), twice, in_map, field(10, field(2, field(1, b"x"))))
    assert problems(**frame) == [
        ("not_message", "error", None, [1]),
        ("unknown_field", "warning", None, [2]),
        ("unknown_field", "warning", "by_id.*", [4]),
        ("unknown_field", "warning", "labels", [3]),
        ("unknown_field", "warning", "tree.children", [5]),
    ]
    assert "field 7 is not in cars.Label" in run("validate", *flags, code=1).out


def test_validate_checks_proto2_required_fields_and_enums(old):
    write(number(1, 1) + field(100, b"x"), field(4) * 2, number(1, 1) + number(3, 7))
    assert problems(**old) == [
        ("missing", "error", "id", [1]),
        ("missing", "error", "parts.id", [1]),
        ("unknown_field", "warning", None, [2]),
    ]


def test_other_processes_give_the_same_reports(frame):
    for shard in range(2):
        Path(f"s-0000{shard}-of-00002").write_bytes(framed(*PAYLOADS, number(60, 1)))
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        for task in (tfrtool.summarize, tfrtool.validate):
            report = task("s@2", executor=pool, **frame).to_dict()
            assert report == task("s@2", jobs=2, **frame).to_dict()
    assert report["warnings"] == 2


@pytest.mark.parametrize(
    "words",
    [
        "inspect --pixels",
        "inspect --count",
        "inspect --code tfrtool",
        "inspect --write-schema s.json",
        "parse --schema auto",
        "parse --images out",
        "parse -o out.csv",
        "parse --format arrow",
        "slice --format npz -o out",
        "validate --images",
    ],
)
def test_flags_for_examples_are_refused(run, flags, words):
    assert "cannot be combined with --proto" in run(*words.split(), *flags, code=2).err


def test_message_needs_proto(run, frame):
    assert "--message needs --proto" in run("parse", "in.tfrecord", "--message", "A", code=2).err


@pytest.mark.parametrize("command", ["parse", "slice"])
def test_output_never_replaces_the_definition(run, old, command):
    write(number(1, 1))
    Path("types").write_bytes(stored := old["proto"].read_bytes())
    run(command, "in.tfrecord", "--proto", "types", "-o", "types", "--force", code=2)
    assert Path("types").read_bytes() == stored


def test_inspect_and_parse_choose_by_fields(frame, run):
    flags = ["in.tfrecord", f"--proto={frame['proto']}", "--message=Frame"]
    flags.append("--where=context.name == 'a' and labels.type == 'BIKE'")
    assert run("inspect", *flags, "--count").out == "1\n"
    assert run("inspect", *flags, "--json").json["head_numbers"] == [0]
    assert [row["camera"] for row in run("parse", *flags).json_lines] == ["front"]


def test_arithmetic_patterns_and_files_on_fields(frame, workdir):
    (workdir / "types").write_text("BIKE\n")
    where = f"frame_id + 1 > {2**64 - 1} and camera like 'fr*' and labels.type in @types"
    assert tfrtool.summarize("in.tfrecord", where=where, **frame).head_numbers == [0]
    with pytest.raises(tfrtool.UsageError, match="backticks"):
        tfrtool.count_records("in.tfrecord", where="counts.x-ray == 1", **frame)
