from pathlib import Path

import pytest

import tfrtool
from tests.messages.frames import NEXT_AFTER_TENTH, PAYLOADS, context, count, label, number
from tests.support import field, framed
from tfrtool.errors import ParseError, TfrtoolWarning, UsageError


def sliced(payloads, keywords, **flags):
    Path("in.tfrecord").write_bytes(framed(*payloads))
    tfrtool.slice_records("in.tfrecord", "out.tfrecord", force=True, **keywords, **flags)
    return list(tfrtool.read_records("out.tfrecord"))


@pytest.mark.filterwarnings("ignore:no record was selected")
@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ('context.name == "a"', [0]),
        ('context.name != "a"', [1, 2]),
        ("context.lat == 0.1", [0]),
        (f"context.lat == {NEXT_AFTER_TENTH}", [1]),
        (f"frame_id == {2**64 - 1}", [0]),
        (f"frame_id in [{2**64 - 2}, 0]", [1, 2]),
        (f"-1 < frame_id < {2**64 - 1}", [1, 2]),
        (f"counts.a.b == {2**53}", []),
        (f"counts.a.b == {2**53 + 1}", [0]),
        ("counts.* == 3", [0]),
        ('"c" in counts and len(counts) == 2', [0]),
        ("counts.absent == 0", []),
        ('by_id.7.type == "BIKE" and 7 in by_id', [0]),
        ("labels.score == 0.1", [0]),
        ('labels.type in ["BIKE", 9]', [0, 1]),
        ('"CAR" in labels.type', [0]),
        ("len(labels) == 1", [1]),
        ("len(context) == 0", [2]),
        ("lidar == 0", [1]),
        (r'raw == "\xff\x00" and size(raw) == 2', [0]),
        ("moving == true", [0]),
        ("moving == false", [1, 2]),
        ("tree.children.children.children.children.value == 1", [0]),
        ("time.seconds == 86400", [0]),
    ],
)
def test_where_takes_dotted_names(frame, where, rows):
    assert sliced(PAYLOADS, frame, where=where) == [PAYLOADS[row] for row in rows]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"where": "context.nme == 1"}, "no field 'context.nme'. Did you mean 'name'"),
        ({"where": "raw.x == 1"}, "raw has no fields"),
        ({"where": "context == 1"}, "context is a message"),
        ({"where": 'labels.type == "CARS"'}, "Did you mean 'CAR'"),
        ({"where": "labels.type == BIKE"}, "put quotes round it"),
        ({"keep": "labels.typ"}, "--keep: cars.Frame has no field"),
        ({"drop": "context.*x"}, "--drop: cars.Frame has no field"),
        ({"drop": "by_id.*.absent"}, "--drop: cars.Frame has no field"),
        ({"drop": "context."}, "--drop: cars.Frame has no field"),
    ],
)
def test_wrong_name_is_refused_even_without_records(frame, flags, words):
    with pytest.raises(UsageError, match=words):
        sliced([], frame, **flags)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"keep": "context,frame_id"}, context(b"a", 0.1) + number(2, 2**64 - 1)),
        ({"keep": "context", "drop": "*.lat"}, field(1, field(1, b"a"))),
        ({"keep": "labels.type"}, field(3, number(1, 1)) + field(3, number(1, 2))),
        ({"keep": "*.name"}, field(1, field(1, b"a"))),
        ({"keep": "counts.a.b"}, count(b"a.b", 2**53 + 1)),
        ({"keep": "counts", "drop": "counts.a*"}, count(b"c", 3)),
        ({"keep": "by_id.*.type"}, field(5, number(1, 7), field(2, number(1, 2)))),
        ({"keep": "tree.children.value"}, field(10, field(2, number(1, 4)))),
    ],
)
def test_keep_and_drop_write_exactly_the_remaining_fields(frame, flags, expected):
    assert sliced(PAYLOADS[:1], frame, **flags) == [expected]


def test_record_that_loses_nothing_keeps_its_bytes(frame):
    out_of_order = number(9, 1) + number(2, 5)
    assert sliced([out_of_order], frame, drop="raw") == [out_of_order]
    result = tfrtool.slice_records("in.tfrecord", "o.jsonl", drop="moving", **frame)
    assert (result.edited, Path("o.jsonl").read_text()) == (1, '{"frame_id":"5"}\n')


def test_unknown_fields_go_only_where_keep_names_some_fields(frame):
    whole = field(3, label(1, 0.5), number(50, 1))
    record = field(1) + whole + number(9, 1) + number(60, 2)
    assert sliced([record], frame, drop="moving") == [field(1) + whole + number(60, 2)]
    assert sliced([record], frame, keep="labels,context") == [field(1) + whole]


def test_sample_and_reversed_range_apply_as_for_examples(frame):
    flags = {"range": "::-1", "sample": 2, "where": "frame_id > 0", "keep": "frame_id"}
    assert sliced(PAYLOADS, frame, **flags) == [number(2, 2**64 - 2), number(2, 2**64 - 1)]


def test_record_that_does_not_parse_is_placed(frame):
    with pytest.raises(ParseError, match=r"record 1 at byte 16: .* not parse as cars.Frame"):
        sliced([b"", b"\xff"], frame, where="moving == 1")


def test_proto2_extensions_and_defaults(old):
    first, second = number(1, 1) + field(100, b"x"), number(1, 2) + number(2, 5) + number(101, 9)
    assert sliced([first, second], old, where='note == "x"') == [first]
    assert sliced([first, second], old, where="rate == 5") == [second]
    assert sliced([first, second], old, where="`[old.rate]` == 9") == [second]
    kept = sliced([first, second], old, drop="note,[old.rate]")
    assert kept == [number(1, 1), number(1, 2) + number(2, 5)]


def test_losing_a_required_field_gives_a_warning(old):
    with pytest.warns(TfrtoolWarning, match="lacks the required field id"):
        assert sliced([number(1, 1) + number(2, 3)], old, keep="rate") == [number(2, 3)]
