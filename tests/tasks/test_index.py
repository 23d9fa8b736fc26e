import hashlib
import json
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

import tfrtool
from tests.support import example, floats, framed, ints, sequence_example, strings
from tfrtool import DataError, DataLossError, ParseError, TfrtoolWarning, UsageError, index
from tfrtool.records.offsets import read_index

pytestmark = pytest.mark.usefixtures("workdir")

ROW = example({"label": ints(2)})


def write(name, *payloads):
    tfrtool.write_records(name, payloads)


def load(path):
    return json.loads(Path(path).read_text())


def test_an_index_has_the_offset_and_size_of_each_frame():
    write("d/train", bytes(14), bytes(20))
    write("d/test")
    result = index("d")
    assert Path("d/train.idx").read_bytes() == b"0 30\n30 36\n"
    assert Path("d/test.idx").read_bytes() == b""
    assert (result.format, len(result.files), result.records) == ("dali", 2, 2)
    assert sorted(map(Path, result.sidecars)) == sorted(Path("d").glob("*.idx"))


@pytest.mark.filterwarnings("ignore:the records were replaced")
def test_the_reader_takes_an_index_that_spans_blocks_and_notices_when_it_is_stale():
    write("a", *[bytes(300_000)] * 5)
    index("a")
    assert list(read_index("a")) == [300_016 * number for number in range(6)]
    write("a", b"other")
    with pytest.warns(TfrtoolWarning, match="stale"):
        assert tfrtool.RecordFile("a")[0] == b"other"


def test_a_compressed_file_gets_decompressed_offsets_and_a_warning():
    write("a.gz", bytes(14), bytes(20))
    with pytest.warns(TfrtoolWarning, match="DALI"):
        index("a.gz", output="x")
    assert Path("x").read_bytes() == b"0 30\n30 36\n"


def test_a_manifest_has_each_files_count_size_and_digest():
    write("d/a@2", b"x", b"y", b"z")
    index("d", format="manifest")
    assert load("d/manifest.json")["files"] == [
        {
            "path": f"a-0000{number}-of-00002",
            "records": len(payloads),
            "bytes": 17 * len(payloads),
            "sha256": hashlib.sha256(framed(*payloads)).hexdigest(),
        }
        for number, payloads in enumerate([(b"x", b"y"), (b"z",)])
    ]


@pytest.mark.parametrize("format", ["dali", "tfds", "manifest"])
def test_damage_in_any_file_leaves_no_sidecar(format):
    write("train", ROW)
    Path("val").write_bytes(framed(ROW, ROW)[:-1])
    with pytest.raises(DataLossError, match="val: record 2"):
        index(["train", "val"], format=format)
    assert sorted(os.listdir()) == ["train", "val"]


@pytest.mark.parametrize("format", ["dali", "tfds", "manifest"])
def test_sidecars_are_replaced_only_by_force(format):
    write("a", ROW)
    first = index("a", format=format)
    with pytest.raises(UsageError, match="--force"):
        index("a", format=format)
    assert index("a", format=format, force=True) == first


def test_processes_write_the_same_sidecars(workdir):
    write("d/a@3", *[ROW] * 7)
    outcomes = []
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        for executor in (None, pool):
            results = [
                index(workdir / "d", format=format, force=True, executor=executor)
                for format in ("dali", "tfds", "manifest")
            ]
            outcomes.append((results, {path: path.read_bytes() for path in Path("d").iterdir()}))
    assert outcomes[0] == outcomes[1]
    assert len(outcomes[1][1]) == 3 + 3 + 2 + 1


def test_tfds_gets_each_split_with_its_shard_lengths():
    write("d/pets-train.tfrecord@2", ROW, ROW, ROW)
    write("d/pets_val.tfrecord", ROW)
    index("d", format="tfds")
    info = load("d/dataset_info.json")
    assert info["name"] == "pets"
    assert [(s["name"], s["filepathTemplate"], s["shardLengths"]) for s in info["splits"]] == [
        ("train", "pets-train.tfrecord-{SHARD_X_OF_Y}", ["2", "1"]),
        ("val", "pets_val.tfrecord", ["1"]),
    ]
    label = load("d/features.json")["featuresDict"]["features"]["label"]
    assert label["classLabel"] == {"numClasses": "3"}


def test_classes_must_name_every_label_and_may_name_more():
    write("a", ROW)
    Path("few").write_text("a\nb\n")
    with pytest.raises(DataError, match="no name for the label 2"):
        index("a", format="tfds", classes="few")
    Path("many").write_text("a\nb\nc\nd\n")
    index("a", format="tfds", classes="many")
    assert Path("label.labels.txt").read_text() == "a\nb\nc\nd\n"
    index("a", format="tfds", force=True)  # TFDS will still read that file
    label = load("features.json")["featuresDict"]["features"]["label"]
    assert label["classLabel"] == {"numClasses": "4"}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.gz"], "only uncompressed"),
        (["d/a", "e/b"], "one folder"),
        (["train1", "train2"], "not one shard set"),
        (["a-0-of-2", "a-1-of-2"], "numbered from 00000"),
        (["all", "b"], "no split"),
    ],
)
def test_files_that_tfds_cannot_read_are_refused(names, message):
    for name in names:
        write(name, ROW)
    with pytest.raises(UsageError, match=message):
        index(names, format="tfds")


@pytest.mark.parametrize(
    ("payloads", "schema", "message"),
    [
        ([], None, "no features"),
        ([ROW, b"\xff"], None, "some records are not"),
        ([sequence_example({}, {"v": [ints(1)]})], None, "SequenceExamples"),
        ([ROW, example({"label": floats(1)})], None, "needs one kind"),
        ([ROW], "lable:int64", "Did you mean 'label'"),
        ([ROW], "label:float", "do not fit"),
        ([example({"v": strings(b"abc")})], "v:raw-uint8[2,2]", "do not fit"),
        ([example({"v": strings(b"\xff\xd8\xff")})], None, "record 0 .*cannot be read"),
    ],
)
def test_records_that_tfds_cannot_read_are_refused(payloads, schema, message):
    write("a", *payloads)
    with pytest.raises(ParseError, match=message):
        index("a", format="tfds", schema=schema)
    assert os.listdir() == ["a"]
