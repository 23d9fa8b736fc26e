import json
import random
import struct
from collections import Counter
from pathlib import Path

import pytest

import tfrtool
from tests.support import example, field, floats, framed, ints, sequence_example, strings
from tfrtool import DataLossError, ParseError, UsageError, diff

pytestmark = pytest.mark.usefixtures("workdir")


def compare(a, b, **flags):
    tfrtool.write_records("a", a)
    tfrtool.write_records("b", b)
    result = diff("a", "b", **flags).to_dict()
    return json.loads(json.dumps(result, allow_nan=False))


def row(number, label=0):
    return example({"id": ints(number), "label": ints(label)})


def counts(report):
    return tuple(report[key] for key in ("same", "changed", "only_a", "only_b"))


def numbers(report):
    return [(each["a"], each["b"]) for each in report["head"]]


@pytest.mark.parametrize("flags", [{}, {"unordered": True}, {"key": "n"}])
def test_compression_sharding_key_order_and_packing_do_not_matter(flags):
    nan = float("nan")
    packed = [example({"n": ints(n, 2), "x": floats(nan)}) for n in range(100)]
    loose = field(2, b"\x0d" + struct.pack("<f", nan))
    unpacked = [example({"x": loose, "n": field(3, bytes([8, n, 8, 2]))}) for n in range(100)]
    tfrtool.write_records("a", packed)
    tfrtool.write_records("b@3.gz", unpacked)
    assert diff("a", "b@3.gz", **flags).ok
    assert diff("a", "a", **flags).same == 100


def test_a_changed_record_is_shown_feature_by_feature():
    old = {"filename": strings(b"a.jpg"), "gone": ints(1), "v": ints(*range(10)), "x": floats(0.1)}
    new = {"filename": strings(b"a.jpg"), "v": ints(*range(8), 0, 0), "x": ints(1)}
    report = compare([b"", example(old)], [b"", example(new)])
    assert (report["ok"], counts(report)) == (False, (1, 1, 0, 0))
    (first,) = report["head"]
    assert (first["a"], first["b"], "a.jpg" in first["key"]) == (1, 1, True)
    start = "[0, 1, 2, 3, 4, 5, ... 10 in all]"
    assert [tuple(each.values()) for each in first["features"]] == [
        ("gone", "1", None, ""),
        ("v", start, start, "2 values differ, first at 8: 8 and 0"),
        ("x", "0.1", "1", "float and int64"),
    ]


def test_one_changed_byte_of_a_long_value_is_located():
    a, b = ([example({"v": strings(bytes(70) + end)})] for end in (b"\0\0", b"\1\0"))
    assert compare(a, b)["head"][0]["features"][0]["detail"] == "1 byte differs, first at 70"


def test_a_changed_step_is_located():
    a, b = ([sequence_example({}, {"v": [ints(1), ints(last)]})] for last in (2, 3))
    assert compare(a, b)["head"][0]["features"][0]["detail"] == "first at step 1: 2 and 3"


def test_other_payloads_are_compared_by_their_bytes():
    report = compare([b"\xff1", b"\xff2"], [b"\xff1", b"\xff3"])
    assert counts(report) == (1, 1, 0, 0)
    assert [each["feature"] for each in report["head"][0]["features"]] == [None]


def test_the_longer_side_has_the_extra_records():
    rows = [row(n) for n in range(9)]
    report = compare(rows[:2], rows, head=3)
    assert (counts(report), report["records"]) == ((2, 0, 0, 7), {"a": 2, "b": 9})
    assert numbers(report) == [(None, 2), (None, 3), (None, 4)]
    assert counts(compare(rows, [])) == (0, 0, 9, 0)
    assert compare([], [], unordered=True)["ok"]


def test_another_order_is_named_as_such():
    rows = [row(n) for n in range(4)]
    assert compare(rows, rows[::-1])["reordered"]
    assert not compare(rows, [*rows[:0:-1], row(9)])["reordered"]
    assert compare(rows, rows[::-1], unordered=True)["ok"]


def test_unordered_counts_duplicates_as_a_multiset_does():
    draw = random.Random(0).randrange
    a, b = ([row(draw(300)) for _ in range(size)] for size in (700, 600))
    shared = (Counter(a) & Counter(b)).total()
    assert counts(compare(a, b, unordered=True)) == (shared, 0, 700 - shared, 600 - shared)


def test_key_pairs_records_in_any_order():
    report = compare([row(1), row(2), row(3)], [row(4), row(3), row(2, 7)], key="id")
    assert counts(report) == (1, 1, 1, 1)
    assert numbers(report) == [(1, 2), (0, None), (None, 0)]
    assert report["head"][0]["key"] == "id 2"
    assert report["head"][0]["features"] == [{"feature": "label", "a": "0", "b": "7", "detail": ""}]


def test_of_records_with_one_key_the_equal_ones_pair_first():
    report = compare([row(1, 5), row(1, 6)], [row(1, 6), row(1, 7)], key="id")
    assert (counts(report), numbers(report)) == ((1, 1, 0, 0), [(0, 1)])


@pytest.mark.parametrize("flags", [{"key": "idd"}, {"overlap": "idd"}])
def test_a_misspelled_feature_is_an_error_even_for_equal_files(flags):
    with pytest.raises(ParseError, match="Did you mean 'id'"):
        compare([row(1)], [row(1)], **flags)


def test_schema_and_distribution_changes():
    a = [example({"label": ints(n % 2), "x": floats(n), "old": ints(1)}) for n in range(4)]
    b = [example({"label": ints(1), "x": floats(n + 1, n + 1)}) for n in range(4)]
    report = compare(a, b)
    assert [tuple(each.values()) for each in report["schema"]] == [
        ("old", "kind", "int64", None),
        ("x", "length", [1, 1], [2, 2]),
    ]
    assert [tuple(each.values()) for each in report["distribution"]] == [
        ("label", "range", [0, 1], [1, 1]),
        ("label", "distinct", 2, 1),
        ("label", "share", {"value": 0, "share": 0.5}, {"value": 0, "share": 0}),
        ("label", "share", {"value": 1, "share": 0.5}, {"value": 1, "share": 1}),
        ("x", "range", [0, 3], [1, 4]),
        ("x", "mean", 1.5, 2.5),
    ]


def test_overlap_counts_either_side_and_shows_conflicting_labels():
    train, test = [row(1), row(2), row(2), row(3)], [row(9), row(3, 1), row(2)]
    whole = compare(train, test, overlap=True)
    assert (whole["ok"], whole["shared"], numbers(whole)) == (False, {"a": 2, "b": 1}, [(1, 2)])
    by_id = compare(train, test, overlap="id")
    assert (by_id["shared"], numbers(by_id)) == ({"a": 3, "b": 2}, [(3, 1), (1, 2)])
    assert [each["feature"] for each in by_id["head"][0]["features"]] == ["label"]
    assert compare(train, [row(9)], overlap="id")["ok"]


def test_damage_is_an_error_and_not_a_difference():
    Path("cut").write_bytes(framed(b"a", b"b")[:-1])
    with pytest.raises(DataLossError, match="cut: record 1"):
        diff("cut", "cut")


def test_overlap_takes_no_key():
    with pytest.raises(UsageError, match="cannot be combined"):
        compare([], [], overlap=True, key="id")
