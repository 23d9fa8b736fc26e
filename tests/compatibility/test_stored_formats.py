"""What a release stored must open in every later one. The files in v1/ are never regenerated."""

import json
import os
import shutil

import pytest

import tfrtool
from tests.compatibility.surface import SAMPLES
from tfrtool import Dataset, TFRecordDataset
from tfrtool.workers.libraries import library_versions

IMAGE_TIME = 1_700_000_000


@pytest.fixture(autouse=True)
def samples(workdir):
    shutil.copytree(SAMPLES, workdir, dirs_exist_ok=True)


def every_kind_of_step():
    records = TFRecordDataset("rows.tfrecord")
    mixed = Dataset.range(3).interleave(lambda _: records.shuffle("all", seed=1), 2).shard(2, 1)
    joined = mixed.concatenate(records.take(2).cache()).repeat(2).shuffle(4, seed=2)
    rows = joined.batch(3).parse("n:int64").unbatch().map(lambda row: row["n"]).prefetch(2)
    return rows.filter(lambda n: n != 3).enumerate()


@pytest.mark.parametrize("name", ["rows.tfrecord", "rows.gz", "rows.zlib"])
def test_records(name):
    assert [tfrtool.decode_example(each)["n"][0] for each in tfrtool.read_records(name)] == [
        0,
        1,
        2,
        3,
        4,
    ]


@pytest.mark.parametrize("name", ["schema.json", "schema.toml"])
def test_schema(name):
    batch = tfrtool.parse_example(list(tfrtool.read_records("rows.tfrecord")), name)
    assert batch["n"].tolist() == [0, 2, 4, 6, 8]
    assert batch["pair"].tolist() == [[n, n] for n in range(5)]
    assert batch["words"].row_lengths().tolist() == [0, 1, 2, 3, 4]


def test_iterator_state(workdir):
    iterator = iter(every_kind_of_step())
    iterator.set_state(json.loads((workdir / "iterator.json").read_text()))
    assert list(iterator) == list(every_kind_of_step())[5:]


def test_iterate_state(run):
    flags = ("--shuffle", 5, "--seed", 7, "--repeat", 2, "--batch", 2, "--format", "jsonl")
    batches = run("iterate", "rows.tfrecord", *flags, "--state", "iterate.json").json_lines
    assert [batch["n"] for batch in batches] == [[1, 4], [3, 1], [0, 2]]  # after 2 4 0 3


def test_manifest_and_index(recwarn):
    assert tfrtool.validate("rows.tfrecord", manifest="manifest.json").ok
    os.utime("rows.tfrecord.idx")
    assert tfrtool.RecordFile("rows.tfrecord")[4] == list(tfrtool.read_records("rows.tfrecord"))[4]
    assert not recwarn
    shutil.copy("sequences.tfrecord", "rows.tfrecord")
    assert not tfrtool.validate("rows.tfrecord", manifest="manifest.json").ok


def test_cache():
    cached = Dataset.range(0).cache("cache.tfrecord")
    assert [(n, row["grid"].tolist()) for n, row in cached] == [(0, [[0, 0]]), (1, [[1, 1]])]


def test_classes():
    created = tfrtool.create("images", "labels.txt", "out", classes="classes.txt")
    assert created.classes == {0: "cat", 1: "dog"}


def test_unfinished_build(workdir, monkeypatch):
    for image in (workdir / "images").iterdir():
        os.utime(image, (IMAGE_TIME, IMAGE_TIME))
    (journal,) = (workdir / "unfinished").glob(".*.json")
    libraries = json.loads(journal.read_text())["libraries"]
    monkeypatch.setattr("tfrtool.tasks.create.journal._library_versions", lambda: libraries)
    created = tfrtool.create("images", "labels.txt", "unfinished/t@2", size=2, resume=True)
    assert created.resumed_shards == 1
    assert tfrtool.count_records("unfinished/t@2") == 4


def test_unfinished_build_with_another_resizer_is_not_mixed_with_todays_pixels(workdir):
    (journal,) = (workdir / "unfinished").glob(".*.json")
    state = json.loads(journal.read_text())
    today = library_versions()  # so that only the change of resizer is left
    state["libraries"] = {name: today.get(name, then) for name, then in state["libraries"].items()}
    journal.write_text(json.dumps(state))
    with pytest.raises(tfrtool.TfrtoolError, match=r"libraries changed \(simplejpeg"):
        tfrtool.create("images", "labels.txt", "unfinished/t@2", size=2, resume=True)


def test_folder_of_an_unfinished_build_says_so():
    with pytest.raises(tfrtool.MissingFileError, match="--resume"):
        tfrtool.count_records("unfinished")
