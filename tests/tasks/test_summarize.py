import gzip
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tfrtool
from tests.pictures import png
from tests.support import example, field, flipped, floats, framed, ints, sequence_example, strings

pytestmark = pytest.mark.usefixtures("workdir")


def write(payloads, name="a.tfrecord"):
    tfrtool.write_records(name, payloads)
    return name


def labelled(labels):
    return [example({"label": ints(label)}) for label in labels]


def report_on(payloads, **settings):
    return tfrtool.summarize(write(payloads), **settings).to_dict()


def remarks(files, **settings):
    return [remark.code for remark in tfrtool.summarize(files, **settings).remarks]


def test_every_corpus_file_agrees_with_what_tensorflow_found(corpus):
    expectations = json.loads((corpus / "records/expected.json").read_text())
    assert expectations
    for name, expected in expectations.items():
        found = tfrtool.summarize(corpus / "records" / name).to_dict()
        json.dumps(found, allow_nan=False)
        assert (found["records"], found["payload"]) == (expected["records"], expected["payload"])
        assert found["files"][0]["compression"] == expected["compression"], name
        for table in expected.keys() & {"features", "context", "feature_lists"}:
            assert found[table].keys() == expected[table].keys(), name
            for feature, facts in expected[table].items():
                facts = {"kindless": 0, **facts}
                assert {key: found[table][feature][key] for key in facts} == facts, (name, feature)


def test_structure_counts_absent_empty_and_unset_features():
    report = report_on([example({"a": ints(1, 2, 3), "b": b""}), example({"a": b""}), example({})])
    keys = ("kind", "present", "min_len", "max_len", "kindless")
    assert [report["features"]["a"][key] for key in keys] == ["int64", 2, 0, 3, 1]
    assert [report["features"]["b"][key] for key in keys] == ["none", 1, 0, 0, 1]
    assert report["features"]["b"]["values"] is None


def test_sequence_examples_have_context_and_feature_lists():
    steps = [floats(1), floats(2, 6)]
    report = report_on([sequence_example({"n": ints(1)}, {"s": steps[:n]}) for n in (1, 2)])
    assert "features" not in report
    assert list(report["context"]) == ["n"]
    found = report["feature_lists"]["s"]
    assert (found["min_steps"], found["max_steps"], found["values"]["mean"]) == (1, 2, 2.5)


def test_files_are_listed_with_their_compression_and_size():
    Path("a.rec").write_bytes(framed(*labelled([1, 2])))
    Path("b.rec").write_bytes(packed := gzip.compress(framed(*labelled([3]))))
    assert tfrtool.summarize("*.rec").to_dict()["files"] == [
        {"path": "a.rec", "compression": "none", "records": 2, "bytes": 2 * (18 + 16)},
        {"path": "b.rec", "compression": "gzip", "records": 1, "bytes": len(packed)},
    ]


def test_bytes_are_told_apart_by_content():
    values = [b"\xff\xd8\xff\xe0", b"\x89PNG\r\n\x1a\n", "猫".encode(), b"", b"\0\1", b"x" * 300]
    found = report_on([example({"v": strings(*values)})])["features"]["v"]["values"]
    assert found["contents"] == {"binary": 1, "empty": 1, "jpeg": 1, "png": 1, "text": 2}
    assert (found["exact"], found["distinct"]) == (False, None)  # the long one is not compared


def test_a_common_text_is_found_among_very_many_and_marked_inexact():
    texts = [b"common" if n % 4 == 0 else b"%d" % n for n in range(8000)]
    found = report_on([example({"t": strings(*texts)})])["features"]["t"]["values"]
    (top,) = found["commonest"]
    assert (found["exact"], top["value"]) == (False, "common")
    assert top["count"] <= 2000 <= top["count"] + found["undercount"] <= 2000 + 8000 / 1024


def test_other_payloads_are_shown_as_text_or_fields_by_number():
    message = b"\x18\x07" + field(4, b"chr1") + field(5, b"\x08\x01") + field(5, b"\x08\x02")
    report = report_on([message, b"plain words", b"\xff\xfe"], head=3)
    assert report["payload"] == "other"
    assert report["head"] == [
        {"field 3": "7", "field 4": '"chr1"', "field 5": "[{1: 1}, {1: 2}]"},
        {"text": '"plain words"'},
        {"bytes": "<hex fffe>"},
    ]


def test_the_report_is_the_same_at_any_jobs_and_on_an_executor():
    random = np.random.default_rng(1)
    for shard in range(3):
        rows = [
            {"x": random.normal(size=500), "id": [b"%d" % n for n in random.zipf(1.2, 300)]}
            for _ in range(10)
        ]
        write(map(tfrtool.encode_example, rows), f"s-{shard:05}-of-00003")
    alone = tfrtool.summarize("s@3", jobs=1).to_dict()
    assert not any(each["values"]["exact"] for each in alone["features"].values())
    assert tfrtool.summarize("s@3", jobs=3).to_dict() == alone
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert tfrtool.summarize("s@3", executor=pool).to_dict() == alone


@pytest.mark.parametrize(
    ("limit", "counts", "complete"),
    [(2, [2], False), (3, [3], False), (4, [3, 1], False), (5, [3, 2], True), (9, [3, 2], True)],
)
def test_a_limit_says_whether_it_left_records_unread(limit, counts, complete):
    files = [write(labelled(range(3)), "a.rec"), write(labelled(range(2)), "b.rec")]
    summary = tfrtool.summarize(files, limit=limit)
    assert ([each.records for each in summary.files], summary.complete) == (counts, complete)


def test_damage_is_an_error_that_counts_records_across_files():
    write(labelled(range(3)), "a.rec")
    Path("b.rec").write_bytes(flipped(framed(*labelled([1, 2])), 34 + 13))
    with pytest.raises(tfrtool.DataLossError) as caught:
        tfrtool.summarize("*.rec")
    assert (caught.value.path, caught.value.record, caught.value.offset) == ("b.rec", 4, 34)


def test_a_folder_with_several_sets_reports_each_and_their_total():
    write(labelled([0, 1, 1]), "data/train.tfrecord")
    write(labelled([5]), "data/test.tfrecord")
    report = tfrtool.summarize("data").to_dict()
    assert [each["records"] for each in report["sets"]] == [1, 3]
    assert (report["records"], report["features"]["label"]["values"]["max"]) == (4, 5)
    assert report.keys() == report["sets"][0].keys() == report_on(labelled([1])).keys()


def test_classes_take_their_names_from_the_records():
    rows = [(2, b"dog"), (1, b"cat"), (2, b"dog")]
    keys = ("image/class/label", "image/class/text")
    report = report_on([example({keys[0]: ints(n), keys[1]: strings(text)}) for n, text in rows])
    assert report["classes"]["counts"] == [
        {"label": 1, "name": "cat", "count": 1},
        {"label": 2, "name": "dog", "count": 2},
    ]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([0, 1, 2] * 30, []),
        ([0, 0, 1], []),
        (list(range(50)), []),
        (sorted([0, 1, 2] * 30), ["sorted_by_label"]),
        (sorted([0, 1, 2] * 30) * 4, ["sorted_by_label"]),
        (([0] * 10 + [1] + [0] * 10) * 5, ["class_imbalance"]),
    ],
)
def test_remarks_on_labels(labels, expected):
    assert remarks(write(labelled(labels))) == expected


@pytest.mark.parametrize(
    ("counts", "expected"), [((40, 41, 2), []), ((40, 4, 40), ["uneven_shards"])]
)
def test_uneven_shards_are_pointed_out_but_a_short_last_one_is_not(counts, expected):
    for shard, count in enumerate(counts):
        write([b"x"] * count, f"s-{shard:05}-of-00003")
    assert remarks("s@3") == expected


def test_remarks_on_what_would_break_parsing():
    records = [example({"a": ints(1)}), example({"a": floats(float("nan"))}), b"\xff"]
    assert remarks(write(records)) == ["other_records", "mixed_kinds", "not_finite"]


@pytest.mark.parametrize("store", [np.ndarray.tobytes, png])
def test_the_schema_written_with_pixels_normalises_them(store):
    pictures = np.random.default_rng(0).integers(0, (50, 150, 256), (5, 9, 12, 3)).astype(np.uint8)
    sizes = {"height": ints(9), "width": ints(12), "depth": ints(3)}
    records = [example({"img_raw": strings(store(each)), **sizes}) for each in pictures]
    found = report_on(records, pixels=True, write_schema="s.json")["pixels"]
    assert found["mean"] == pytest.approx(pictures.mean(axis=(0, 1, 2)))
    assert found["std"] == pytest.approx(pictures.std(axis=(0, 1, 2)))
    (batch,) = tfrtool.TFRecordDataset("a.tfrecord").batch(5).parse(tfrtool.Schema.load("s.json"))
    assert batch["img_raw"].mean(axis=(0, 1, 2)) == pytest.approx([0, 0, 0], abs=1e-4)
    assert batch["img_raw"].std(axis=(0, 1, 2)) == pytest.approx([1, 1, 1], abs=1e-4)


def test_grey_among_colour_counts_as_rgb_and_broken_pictures_are_counted():
    grey, colour = np.full((4, 4), 10, np.uint8), np.full((4, 4, 3), (20, 30, 50), np.uint8)
    values = [png(grey), png(colour), png(colour)[:30]]
    report = report_on([example({"image": strings(value)}) for value in values], pixels=True)
    assert (report["pixels"]["mean"], report["pixels"]["unreadable"]) == ([15, 20, 30], 1)
    assert [each["code"] for each in report["remarks"]] == ["unreadable_pictures"]


def test_pixels_without_pictures_is_refused():
    with pytest.raises(tfrtool.UsageError, match="found no pictures"):
        report_on(labelled([1]), pixels=True)


def test_a_written_schema_has_ranges_only_on_request_and_is_not_replaced_unasked():
    name = write(labelled([3, 7]))
    tfrtool.summarize(name, write_schema="s.json")
    assert json.loads(Path("s.json").read_text()) == {"features": {"label": {"type": "int64"}}}
    with pytest.raises(tfrtool.UsageError, match="already exists"):
        tfrtool.summarize(name, write_schema="s.json")
    tfrtool.summarize(name, write_schema="s.json", ranges=True, force=True)
    label = tfrtool.Schema.load("s.json").features["label"]
    assert (label.min, label.max) == (3, 7)
