import gzip
import io
import json
import math
import random
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

import tfrtool
from tests.support import example, field, flipped, floats, framed, ints, sequence_example, strings
from tfrtool import kernel
from tfrtool.example.columns import parse_columns
from tfrtool.stats.census import Census

pytestmark = pytest.mark.usefixtures("workdir")

GOOD = example({"label": ints(1)})
FRAME = len(GOOD) + 16


def write(name, *records):
    payloads = [example(each) if isinstance(each, dict) else each for each in records]
    Path(name).write_bytes(kernel.frame(payloads))
    return name


def check(*records, **options):
    return tfrtool.validate(write("a.tfrecord", *records), **options)


def found(result):
    """Each problem's kind, feature and records."""
    return [
        (problem.kind, problem.feature, [each.place.record for each in problem.places])
        for problem in result.problems
    ]


def messages(result):
    return [each.message for problem in result.problems for each in problem.places]


def picture(format="JPEG", size=(40, 20)):
    stream = io.BytesIO()
    pixels = random.Random(0).randbytes(size[0] * size[1] * 3)
    Image.frombytes("RGB", size, pixels).save(stream, format)
    return stream.getvalue()


def test_a_flipped_byte_is_located_across_shards():
    for index in range(3):
        write(f"t-0000{index}-of-00003", GOOD, GOOD)
    Path("t-00001-of-00003").write_bytes(flipped(framed(GOOD, GOOD), FRAME + 14))
    report = tfrtool.validate("t@3").to_dict()
    assert (report["ok"], report["records"], report["errors"]) == (False, 5, 1)
    assert report["problems"][0]["places"] == [
        {
            "path": "t-00001-of-00003",
            "record": 3,
            "record_in_file": 1,
            "offset": FRAME,
            "filename": None,
            "message": "payload checksum mismatch",
        }
    ]


def test_checking_goes_on_after_damage_and_records_keep_their_numbers():
    data = framed(GOOD, GOOD, GOOD, GOOD, example({"label": floats(1)}))
    Path("a").write_bytes(flipped(flipped(data, 2), 2 * FRAME + 13))
    assert found(tfrtool.validate("a")) == [("damage", None, [0, 2]), ("mixed_kinds", "label", [4])]


@pytest.mark.parametrize(
    ("data", "kind", "words"),
    [
        (framed(GOOD, GOOD)[:-5], "truncated", "lacks its last 5 bytes"),
        (gzip.compress(framed(GOOD))[:-3], "truncated", "gzip stream stops"),
        (flipped(gzip.compress(framed(GOOD)), -6), "damage", "incorrect data check"),
        (b"version https://git-lfs.github.com/spec/v1\n", "not_tfrecord", "git lfs pull"),
        (gzip.compress(b"some words, and more\n"), "not_tfrecord", "text, compressed with gzip"),
    ],
    ids=["cut", "cut gzip", "gzip trailer", "lfs", "gzipped text"],
)
def test_a_bad_file_is_named_for_what_it_is_and_the_next_is_still_read(data, kind, words):
    Path("a").write_bytes(data)
    result = tfrtool.validate(["a", write("b", GOOD)])
    assert [problem.kind for problem in result.problems] == [kind]
    assert words in messages(result)[0]
    assert result.files[1].records == 1


@pytest.mark.parametrize("name", ["t@3", "t-*", "."])
def test_a_missing_shard_is_a_finding(name):
    write("t-00000-of-00003", GOOD)
    (problem,) = tfrtool.validate(name).problems
    assert (problem.kind, problem.count) == ("missing_shard", 2)
    assert problem.places[0].place.path.endswith("t-00001-of-00003")
    assert tfrtool.validate("t-00000-of-00003")


def test_an_empty_shard_is_valid_and_an_empty_dataset_is_a_warning():
    assert not tfrtool.validate([write("a"), write("b", GOOD)]).problems
    assert found(tfrtool.validate("a")) == [("empty", None, [None])]
    assert not tfrtool.validate("a", records=0).problems


def test_other_payloads_pass_unless_examples_are_the_rule():
    other = field(7, b"x")
    assert not check(other, b"\xff\xff", b"").problems
    assert found(check(GOOD, b"\xff\xff", other, GOOD)) == [("not_example", None, [1, 2])]
    assert found(check(other, other, GOOD)) == [("mixed_payloads", None, [2])]
    assert found(check(other, schema="label:int64")) == [("not_example", None, [0])]


def test_the_rarer_kind_is_blamed_across_files_but_not_across_a_folders_sets():
    write("train-a", {"x": floats(1)})
    write("train-b", {"x": ints(1)}, {"x": b""}, {"x": ints(2)})
    write("test", {"x": strings(b"")})
    result = tfrtool.validate(".")
    assert found(result) == [("mixed_kinds", "x", [1])]
    assert messages(result) == ["stored as float, but as int64 in 2 records"]


def test_nan_and_infinity_fail_only_when_strict():
    records = {"x": floats(1, math.nan)}, {"x": floats(1)}, {"x": floats(-math.inf)}
    result = check(*records)
    assert (result.ok, result.warnings) == (True, 2)
    assert messages(result) == ["value 1 is nan", "the value is -inf"]
    assert not check(*records, strict=True)


@pytest.mark.parametrize("sizes", [("height", "width", "depth"), ("height", "width"), ()])
def test_raw_pixels_with_other_channels_are_named(sizes):
    stated = {name: ints(3 if name == "depth" else 128) for name in sizes}
    records = [{"img_raw": strings(bytes(n * 16_384)), **stated} for n in (3, 1, 3, 4, 3)]
    result = check(*records)
    assert found(result) == [("pixel_size", "img_raw", [1, 3])]
    assert [text.rpartition("fits ")[2] for text in messages(result)] == ["1 channel", "4 channels"]


def test_encoded_images_masks_and_text_are_not_taken_for_bad_pixels():
    sizes = {"height": ints(20), "width": ints(40), "depth": ints(3)}
    others = {"mask": strings(bytes(800)), "caption": strings(b"words " * 30)}
    assert not check({"img_raw": strings(picture()), **others, **sizes}).problems


def boxes(**changes):
    corners = {"xmin": (0.1, 0), "ymin": (0.1, 0), "xmax": (0.5, 1), "ymax": (0.5, 1), **changes}
    return {f"image/object/bbox/{name}": floats(*values) for name, values in corners.items()}


def test_box_faults_name_the_record_the_box_and_the_value():
    result = check(
        boxes(),
        {"label": ints(0)},
        boxes(xmax=(0.5, 1.2)),
        boxes(ymin=(0.5, 0)),
        boxes(ymax=(0.5,)),
        {**boxes(), "image/object/class/label": ints(1, 2, 3)},
    )
    assert [(kind, rows) for kind, _, rows in found(result)] == [
        ("box_lists", [4]),
        ("box_lists", [5]),
        ("box_range", [2]),
        ("box_order", [3]),
    ]
    assert messages(result) == [
        "has 1 value for 2 boxes",
        "has 3 values for 2 boxes",
        "box 1 has xmax 1.2",
        "box 0 has ymin 0.5 and ymax 0.5",
    ]


def test_tfds_boxes_are_checked_in_their_own_order():
    result = check({"objects/bbox": floats(0, 0, 1, 1, 0, 0, 0.5, 2)}, {"objects/bbox": floats(0)})
    assert messages(result) == ["has 1 value, and a box needs 4", "box 1 has xmax 2.0"]


@pytest.mark.parametrize(
    ("entry", "good", "bad", "kind", "message"),
    [
        ("int64", ints(1), b"", "missing", "the record has no value for it"),
        ({"type": "int64", "shape": [None], "required": True}, ints(), b"", "missing", "no value"),
        ("int64", ints(1), strings(b"1"), "kind", "stored as bytes, but asked for as int64"),
        ("int64[2]", ints(1, 2), ints(1), "shape", "has 1 value, but the shape [2] needs 2"),
        ({"type": "int64", "max": 9}, ints(9), ints(10), "range", "is 10, above the maximum 9"),
        ({"type": "int64", "max": 2**53}, ints(2**53), ints(2**53 + 1), "range", "above"),
        ({"type": "float", "max": 0.1}, floats(0.1), floats(0.11), "range", "above"),
        ({"type": "float", "min": 0}, floats(0), floats(-1), "range", "below the minimum 0"),
        ({"type": "int64", "shape": [None], "min_len": 1}, ints(1), ints(), "shape", "below"),
        ({"type": "bytes", "values": ["cat"]}, strings(b"cat"), strings(b"cat\0"), "value", "cat"),
        ({"type": "int64", "values": [1, 3]}, ints(3), ints(2), "value", "the value is 2"),
        ({"type": "int64", "cast": "int8"}, ints(127), ints(128), "range", "does not fit int8"),
        ("raw-uint8[2,2,3]", strings(bytes(12)), strings(bytes(4)), "shape", "fits 1 channel"),
        ("image", strings(picture()), strings(b"text"), "decode", "not an image"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_each_rule_of_a_schema_finds_every_record_that_breaks_it(entry, good, bad, kind, message):
    result = check(
        *({"x": each} for each in (good, bad, good, bad)), schema={"features": {"x": entry}}
    )
    assert found(result) == [(kind, "x", [1, 3])]
    assert message in messages(result)[0]


def test_a_schema_can_refuse_nan_alone():
    schema = {"features": {"x": {"type": "float", "allow_nan": False}}}
    result = check({"x": floats(math.inf)}, {"x": floats(math.nan)}, schema=schema)
    assert found(result) == [("value", "x", [1]), ("not_finite", "x", [0, 1])]


def test_shares_are_judged_over_the_whole_dataset():
    records = [{"x": strings(b"a")}] * 8 + [{"x": strings(b"b")}, {"x": b""}]

    def kinds(**rules):
        schema = {"features": {"x": {"type": "bytes", "shape": [None], **rules}}}
        return [problem.kind for problem in check(*records, schema=schema).problems]

    assert kinds(min_fraction=0.9, min_count=9, values=["a"], values_fraction=0.88) == []
    assert kinds(min_fraction=0.91) == kinds(min_count=10) == ["presence"]
    assert kinds(values=["a"], values_fraction=0.9) == ["value"]


def test_duplicates_are_found_across_files():
    write("a", {"id": strings(b"x")}, {"id": strings(b"y")}, {"id": strings()})
    write("b")
    write("c", {"id": strings()}, {"id": strings(b"y")})
    schema = {"features": {"id": {"type": "bytes", "shape": [None], "unique": True}}}
    ((place,),) = (each.places for each in tfrtool.validate([*"abc"], schema=schema).problems)
    assert (place.place.path, place.place.record, place.place.record_in_file) == ("c", 4, 1)
    assert place.message == "the same value as in record 1"


def test_unexpected_features_are_a_warning_but_those_a_shape_names_are_expected():
    record = {"v": strings(b"ab"), "n": ints(2), "extra": ints(1)}
    result = check(record, schema="v:raw-uint8[n]")
    assert (result.ok, found(result)) == (True, [("unexpected", "extra", [0])])


def test_feature_lists_are_checked_step_by_step():
    records = [sequence_example({}, {"s": [ints(1), step]}) for step in (ints(2), ints(2, 9))]
    result = check(*records, schema={"feature_lists": {"s": {"type": "int64", "max": 5}}})
    assert found(result) == [("shape", "s", [1]), ("range", "s", [1])]


def test_a_misfit_after_the_sample_fails_an_inferred_schema():
    result = check(*[GOOD] * 1000, {"label": ints(1, 2)}, schema="auto")
    assert found(result) == [("shape", "label", [1000])]


def test_images_are_decoded_and_compared_only_on_request():
    def record(data, format=b"JPG", height=20):
        sizes = {"image/height": ints(height), "image/width": ints(40)}
        names = {"image/format": strings(format), "image/filename": strings(b"cat.jpg")}
        return {"image/encoded": strings(data), **sizes, **names}

    jpeg = picture()
    records = [
        record(jpeg),
        record(jpeg[:-200]),
        record(picture("PNG")),
        record(jpeg, height=21),
        record(b"<html>"),
        record(b"", format=b""),
    ]
    assert check(*records)
    result = check(*records, images=True)
    assert found(result) == [
        ("broken_image", "image/encoded", [1, 4]),
        ("image_format", "image/encoded", [2]),
        ("image_size", "image/encoded", [3]),
        ("empty_image", "image/encoded", [5]),
    ]
    assert result.problems[0].places[0].filename == "cat.jpg"
    assert "more than 799 pixels" in messages(check(records[0], images=True, max_pixels=799))[0]


def test_a_cut_between_records_is_caught_by_the_expected_count():
    assert check(GOOD, GOOD, records=2)
    assert messages(check(GOOD, records=2)) == ["found 1 record, not 2"]


def test_a_record_over_the_limit_is_a_finding():
    assert found(check(b"", GOOD, max_record_size=5)) == [("record_size", None, [1])]


def test_the_report_is_the_same_for_any_blocks_jobs_or_executor(monkeypatch):
    records = [{"x": floats(math.nan) if n % 3 else ints(n)} for n in range(30)]
    files = [write(name, *records) for name in "abc"]
    report = tfrtool.validate(files, jobs=1).to_dict()
    assert [(each["count"], len(each["places"])) for each in report["problems"]] == [
        (30, 5),
        (60, 5),
    ]
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert tfrtool.validate(files, executor=pool).to_dict() == report
    monkeypatch.setattr("tfrtool.records.stream.CHUNK_SIZE", 100)
    assert tfrtool.validate(files, jobs=3).to_dict() == report


def test_text_from_records_stays_text_in_junit():
    name = "<a>&\x01\uffff"
    check({name: floats(math.nan), "filename": strings(b"]]>\x1b[2J")}, junit="r.xml", strict=True)
    suite = ElementTree.parse("r.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "2")
    assert suite[1].get("name") == "not_finite: <a>&\\x01\ufffd"
    assert "(]]>\\x1b[2J)" in suite[1].find("failure").text


def test_the_command_exits_1_with_the_report_on_standard_output(run):
    write("a", {"label": ints(12), "filename": strings(b"\x1b[31mcat.jpg")})
    assert run("validate", "a").out == "OK: no problems; checked 1 record in 1 file.\n"
    schema = json.dumps({"features": {"label": {"type": "int64", "max": 9}, "filename": "bytes"}})
    assert run("validate", "a", "--schema", schema, code=1).out.splitlines() == [
        "error: feature 'label': out of range (1 record)",
        "  a: record 0 at byte 0 (\\x1b[31mcat.jpg): the value is 12, above the maximum 9",
        "",
        "FAILED: 1 error; checked 1 record in 1 file.",
    ]


def test_features_outside_the_schema_share_one_block_but_not_one_json_problem(run):
    write("a", GOOD, dict.fromkeys(["label", "w", "x", "y", "z"], ints(1)))
    command = ("validate", "a", "--schema=label:int64", "--max-places=2")
    assert run(*command).out.splitlines() == [
        "warning: 4 features not in the schema",
        f"  'w' (1 record), first in a: record 1 at byte {FRAME}",
        f"  'x' (1 record), first in a: record 1 at byte {FRAME}",
        "  also 'y', 'z'",
        "",
        "OK: 4 warnings; checked 2 records in 1 file.",
    ]
    assert [each["feature"] for each in run(*command, "--json").json["problems"]] == list("wxyz")


def test_the_command_checks_standard_input_past_damage(run):
    data = gzip.compress(flipped(framed(GOOD, GOOD), 3))
    report = run("validate", "-", "--json", stdin=data, code=1).json
    assert (report["records"], report["problems"][0]["kind"]) == (1, "damage")


def test_real_files_pass_alone_and_against_their_own_schema(corpus):
    folder = corpus / "records"
    for name, facts in json.loads((folder / "expected.json").read_text()).items():
        result = tfrtool.validate(folder / name, images=True)
        assert (result.ok, result.records) == (True, facts["records"]), name
        if facts["records"] and facts["payload"] != "other":
            census = Census()
            census.add(parse_columns(list(tfrtool.read_records(folder / name))))
            assert tfrtool.validate(folder / name, schema=census.schema(), strict=True), name


def test_a_record_with_a_70_mb_float_list_passes():
    assert check({"x": field(2, field(1, bytes(70_000_000)))}, schema="x:float[]", strict=True)


def test_a_narrow_terminal_gets_whole_words_and_a_pipe_whole_lines(run, run_in_terminal):
    Path("a").write_bytes(flipped(framed(GOOD, GOOD), 13))
    shown = run_in_terminal("validate", "a", "-q", code=1, columns=50, env={"NO_COLOR": "1"})
    piped = run("validate", "a", code=1).data.decode()
    assert max(map(len, shown.splitlines())) <= 50 < max(map(len, piped.splitlines()))
    assert shown.split() == piped.split()


def test_junit_replaces_an_earlier_report_and_no_other_file(tmp_path):
    records, report = tmp_path / "in.tfrecord", tmp_path / "report.xml"
    records.write_bytes(framed(b"a"))
    tfrtool.validate(records, records=2, junit=report)
    tfrtool.validate(records, junit=report)
    ours = report.read_text()
    assert 'failures="0"' in ours
    merged = ours.replace("</testsuites>", '<testsuite name="pytest"/></testsuites>')
    for other in (merged, ours.replace("tfrtool validate", "pytest"), "tfrtool validate", ""):
        report.write_text(other)
        with pytest.raises(tfrtool.UsageError, match="--force"):
            tfrtool.validate(records, junit=report)
        assert report.read_text() == other
    tfrtool.validate(records, junit=report, force=True)
    assert report.read_text() == ours
