import gzip
import hashlib
import json
from collections import Counter

import numpy as np
import pytest

import tfrtool
from tests.support import example, flipped, floats, framed, ints, sequence_example, strings
from tfrtool import DataLossError, ParseError, TfrtoolWarning, UsageError
from tfrtool.records.inputs import resolve_inputs

RECORDS = [example({"n": ints(n), "label": ints(n % 3)}) for n in range(30)]
FRAME = len(framed(RECORDS[0]))
FILES = ["a.tfrecord", "b.tfrecord", "c.tfrecord"]


@pytest.fixture(autouse=True)
def shards(workdir, monkeypatch):
    monkeypatch.setattr(
        "tfrtool.records.stream.CHUNK_SIZE", 4 * FRAME
    )  # so that a file has several blocks
    (workdir / FILES[0]).write_bytes(framed(*RECORDS[:12]))
    (workdir / FILES[1]).write_bytes(b"")
    (workdir / FILES[2]).write_bytes(gzip.compress(framed(*RECORDS[12:])))


def sliced(files=FILES, **selection):
    tfrtool.slice_records(files, "out.tfrecord", force=True, **selection)
    return list(tfrtool.read_records("out.tfrecord"))


def values(path, **selection):
    tfrtool.slice_records(path, "out.jsonl", force=True, **selection)
    with open("out.jsonl") as lines:
        return list(map(json.loads, lines))


RANGES = [(0, 10, None), (11, 14, None), (-5, None, None), (3, -3, 7), (None, None, -1)]
RANGES += [(25, 2, -4), (-100, 100, 2), (29, None, 10**17)]


@pytest.mark.parametrize("parts", RANGES)
def test_range_is_pythons(parts):
    text = ":".join("" if part is None else str(part) for part in parts)
    np.save("a.npy", np.arange(30))
    assert sliced(range=text) == RECORDS[slice(*parts)]
    assert values("a.npy", range=text) == list(range(30))[slice(*parts)]


@pytest.mark.parametrize("number", [0, 13, -1, -2])
def test_one_number_is_one_record(number):
    assert sliced(range=str(number)) == [RECORDS[number]]


@pytest.mark.parametrize("text", ["", "1-5", "a:b", "::0", "1:2:3:4"])
def test_bad_range_is_refused(text):
    with pytest.raises(UsageError, match="range"):
        sliced(range=text)


def test_empty_selection_warns():
    with pytest.warns(TfrtoolWarning, match="no record was selected"):
        assert sliced(range="40:") == []


def test_reading_stops_at_the_end_of_the_range(workdir):
    (workdir / "bad").write_bytes(flipped(framed(*RECORDS), 10 * FRAME + 14))
    assert sliced("bad", range=":10") == RECORDS[:10]
    with pytest.raises(DataLossError, match="record 10"):
        sliced("bad", range=":11")


def test_index_lets_a_range_jump_over_records(workdir):
    (workdir / "bad").write_bytes(flipped(framed(*RECORDS), 2 * FRAME + 14))
    (workdir / "bad.idx").write_text("".join(f"{n * FRAME} {FRAME}\n" for n in range(30)))
    assert sliced("bad", range="20:22") == RECORDS[20:22]
    with pytest.warns(TfrtoolWarning, match="named twice"):
        assert sliced(["bad", "bad"], range="-2:") == RECORDS[-2:]


@pytest.mark.parametrize("text", ["4:5", "-25:-24"])
def test_skipped_damage_is_reported_once_and_not_numbered(workdir, text):
    (workdir / "bad").write_bytes(flipped(framed(*RECORDS), 2 * FRAME + 14))
    (workdir / "bad.idx").write_text("".join(f"{n * FRAME} {FRAME}\n" for n in range(30)))
    with pytest.warns(TfrtoolWarning) as warned:
        assert sliced(resolve_inputs("bad", on_damage="skip"), range=text) == [RECORDS[5]]
    assert len(warned) == 1


def test_each_reason_for_leaving_out_is_counted():
    result = tfrtool.slice_records(FILES, "o", range="6:", where="label == 0", sample=3, drop="n")
    assert (result.records, result.edited) == (3, 3)
    assert result.dropped == {"range": 6, "where": 16, "sample": 5}


def test_sample_is_ordered_and_independent_of_sharding(workdir):
    (workdir / "whole").write_bytes(framed(*RECORDS))
    np.save("a.npy", np.arange(30))
    sample = sliced(sample=5)
    assert len(set(sample)) == 5
    assert sample == sorted(sample, key=RECORDS.index) == sliced("whole", sample=5)
    assert values("a.npy", sample=5) == [RECORDS.index(record) for record in sample]
    assert sliced(sample=99) == RECORDS


def test_sample_favours_no_record():
    counts = Counter(record for seed in range(100) for record in sliced(sample=10, seed=seed))
    # Each is drawn 33 times on average, with a deviation of 4.7.
    assert all(15 <= counts[record] <= 52 for record in RECORDS)


def test_only_records_that_lose_a_feature_are_rewritten():
    unsorted = example({"z": ints(1), "a": strings()})
    tfrtool.write_records("in", [unsorted, example({"z": ints(2), "box/x": floats(1)})])
    assert sliced("in", drop="box/*") == [unsorted, example({"z": ints(2)})]
    assert sliced("in", keep="a, box/x") == [
        example({"a": strings()}),
        example({"box/x": floats(1)}),
    ]


def test_editing_keeps_feature_lists_and_unset_kinds():
    lists = {"t": [ints(1), b""], "u": []}
    tfrtool.write_records("in", [sequence_example({"a": b"", "b": ints(1)}, lists)])
    assert sliced("in", drop=["b", "u"]) == [sequence_example({"a": b""}, {"t": lists["t"]})]


@pytest.mark.parametrize("flags", [{"where": "lable != 1"}, {"keep": "lable"}, {"drop": "lable"}])
def test_misspelled_feature_is_an_error(workdir, flags):
    with pytest.raises(UsageError, match="Did you mean 'label'"):
        sliced(**flags)
    assert not (workdir / "out.tfrecord").exists()


def test_feature_may_first_appear_late_but_must_appear():
    late = example({"rare": ints(1)})
    tfrtool.write_records("in", [RECORDS[0]] * 1100 + [late])
    with pytest.warns(TfrtoolWarning, match="none of the first records"):
        assert sliced("in", where="rare == 1") == [late]
    with pytest.warns(TfrtoolWarning), pytest.raises(UsageError, match="no record has"):
        sliced("in", where="rarer == 1")


def test_other_payloads_are_sliced_but_cannot_be_tested():
    tfrtool.write_records("in", [RECORDS[0], b"\x18\x01", b"plain text"])
    assert sliced("in", range="1:") == [b"\x18\x01", b"plain text"]
    with pytest.raises(ParseError, match=r"record 1 .* not an Example"):
        sliced("in", where="n == 0")


def test_arrays_are_tested_in_their_own_precision_and_keep_their_types():
    times, pairs = 1.7e9 + np.arange(4.0), np.arange(8, dtype=np.uint8).reshape(4, 2)
    np.savez("a.npz", t=times, p=pairs, name=["a", "b", "c", "é"])
    tfrtool.slice_records("a.npz", "b.npz", where="t > 1700000001.5", drop="t")
    with np.load("b.npz") as found:
        assert found["p"].dtype == np.uint8
        assert {name: found[name].tolist() for name in found} == {
            "p": [[4, 5], [6, 7]],
            "name": [b"c", "é".encode()],
        }


def test_json_rows_become_examples(workdir):
    (workdir / "a.json").write_text('{"a": [[1], [], [2, 3]], "b": [0.5, 1, 2]}')
    assert sliced("a.json", where="len(a) != 1", range="::-1") == [
        example({"a": ints(2, 3), "b": floats(2)}),
        example({"a": ints(), "b": floats(1)}),
    ]


@pytest.mark.parametrize(("last", "is_rounded"), [(0.1, False), (0.123456789, True)])
def test_slice_and_create_agree_on_lost_precision(last, is_rounded, recwarn):
    np.save("a.npy", [*[0.5] * 10_000, last])  # past the first batch
    tfrtool.slice_records("a.npy", "sliced")
    tfrtool.create("a.npy", "created")
    assert ["float32" in str(each.message) for each in recwarn] == [True, True] * is_rounded


@pytest.mark.filterwarnings("ignore:no record was selected")
def test_corpus_keeps_every_payload(corpus, monkeypatch):
    monkeypatch.setattr("tfrtool.records.stream.CHUNK_SIZE", 1 << 20)
    for name, expected in json.loads((corpus / "records/expected.json").read_text()).items():
        payloads = sliced(corpus / "records" / name)
        digest = hashlib.sha256(b"".join(len(p).to_bytes(8, "little") + p for p in payloads))
        assert (name, digest.hexdigest()) == (name, expected["payload_sha256"])
