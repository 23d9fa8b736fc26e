"""Which records `load` gives, in which order, and what it makes of a folder's metadata."""

import json
import pickle
from pathlib import Path

import pytest

import tfrtool
from tests.prepared import (
    FIRST_SHARD,
    feature,
    group,
    ids,
    numbered,
    prepare,
    shape,
    tensor,
)
from tests.support import example, framed, ints, strings
from tfrtool import DataError, DataLossError, Dataset, MissingFileError, UsageError

pytestmark = pytest.mark.usefixtures("workdir")


def spans(*bounds):
    return [n for start, stop in bounds for n in range(start, stop)]


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_shards_take_turns_of_16_records(numbers):
    data = tfrtool.load(numbers)
    assert ids(data) == spans((0, 16), (20, 39), (16, 20), (39, 50))
    assert len(data) == 50
    assert data.element_spec["id"] == tfrtool.TensorSpec((), "int32")


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("train[:5%]", [0, 1]),  # 2.5 and 3.5 go to the even number
        ("train[:7%]", [0, 1, 2, 3]),
        ("train[-5%:]", [48, 49]),
        ("train[38:44%]", [19, 20, 21]),
        ("train[1_9:-29]", [19, 20]),
        ("train[1shard]", [20, 21, 22]),
        ("train[-1shard]", spans((23, 50))),
        ("test[:9shard]", spans((100, 104))),
        ("test[:1] + train[:2]+test[:1]", [100, 0, 1, 100]),
        ("all", spans((0, 16), (20, 39), (100, 104), (16, 20), (39, 50))),
    ],
)
def test_split(split, expected, numbers):
    data = tfrtool.load(numbers, split)
    assert (ids(data), data.cardinality()) == (expected, len(expected))


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("trian", "Did you mean"),
        ("train[:51]", "beyond the split's 50 records"),
        ("train[:101%]", "beyond 100%"),
        ("train[5:5]", "has no records"),
        ("train[3shard]", "has no records"),
        *[
            (text, "cannot read the split")
            for text in ("train[:]", "train[3]", "train[1.5:]", "all[:1]", "train[1shard:9%]", "")
        ],
        (["train"], "must be text"),
    ],
)
def test_wrong_split(split, message, numbers):
    with pytest.raises(UsageError, match=message):
        tfrtool.load(numbers, split)


def test_shards_outside_the_split_are_not_needed(numbers):
    (numbers / FIRST_SHARD).unlink()
    assert ids(tfrtool.load(numbers, "train[20:24]")) == [20, 21, 22, 23]
    with pytest.raises(MissingFileError, match=f"1 shard is missing: .*{FIRST_SHARD}"):
        tfrtool.load(numbers)


@pytest.mark.parametrize(("count", "found"), [(19, "19"), (0, "0"), (21, "more than 20")])
def test_shard_of_another_length(count, found, numbers, run):
    (numbers / FIRST_SHARD).write_bytes(framed(*numbered(*range(count))))
    with pytest.raises(DataLossError, match=f"{FIRST_SHARD}: it has {found} records, .* says 20"):
        list(tfrtool.load(numbers))
    assert "says 20" in run("inspect", numbers, "--from-split", "train", code=1).err
    report = run("validate", numbers, "--from-split", "train", code=1).out
    assert f"has {count} records, but it says 20" in report


def test_slices_of_a_shard_that_is_read_on_threads():
    rows = [example({"id": ints(n), "pad": strings(bytes(1 << 16))}) for n in range(150)]
    prepare("big", group(id=tensor("int64")), {"train": [[b""] * 150]})
    tfrtool.write_records("rows", rows)
    Path("rows").replace("big/data-train.tfrecord-00000-of-00001")
    iterator = iter(tfrtool.load("big", "train[70:140]"))
    assert [int(next(iterator)["id"]) for _ in range(30)] == spans((70, 100))
    resumed = iter(tfrtool.load("big", "train[70:140]"))
    resumed.set_state(iterator.get_state())
    assert ids(resumed) == ids(iterator) == spans((100, 140))
    assert ids(tfrtool.load("big", "train[-3:]")) == [147, 148, 149]


def test_folder_above_gives_the_latest_version(numbers, workdir, monkeypatch):
    for name, number in (("1.9.0", 9), ("1.10.0", 10), ("incomplete.x_2.0.0", 0)):
        prepare(f"data/{name}", group(id=tensor("int64")), {"train": [numbered(number)]})
    monkeypatch.setenv("HOME", str(workdir))
    assert ids(tfrtool.load("data")) == ids(tfrtool.load("~/data/")) == [10]


def test_several_configs_are_listed():
    Path("data/.config").mkdir(parents=True)
    prepare("data/small/1.0.0", group(id=tensor("int64")), {"train": [numbered(1)]})
    assert ids(tfrtool.load("data")) == [1]
    prepare("data/large/2.0.0", group(id=tensor("int64")), {"train": [numbered(2)]})
    with pytest.raises(UsageError, match=r"large.2\.0\.0\n.*small.1\.0\.0"):
        tfrtool.load("data")
    with pytest.raises(MissingFileError, match="no such folder"):
        tfrtool.load("mnist")


def test_a_file_is_not_taken_for_the_folder(numbers):
    with pytest.raises(MissingFileError, match="this is a file, not a folder"):
        tfrtool.load(Path(numbers) / "dataset_info.json")


def test_other_file_format(numbers):
    edit(numbers / "dataset_info.json", lambda info: info.update(fileFormat="array_record"))
    with pytest.raises(UsageError, match="holds ArrayRecord files"):
        tfrtool.load(numbers)
    edit(numbers / "dataset_info.json", lambda i: i.update(alternativeFileFormats=["tfrecord"]))
    assert len(ids(tfrtool.load(numbers))) == 50


def test_dataset_info(numbers):
    assert tfrtool.dataset_info("data").classes == {"label": ["0", "1"]}
    (numbers / "label.labels.txt").write_bytes(b"even\r\nodd\r\n")
    info = tfrtool.dataset_info("data")
    assert (info.name, info.version, info.splits) == ("data", "1.0.0", {"train": 50, "test": 4})
    assert info.classes == {"label": ["even", "odd"]}
    assert (info.features["id"].dtype, info.features["id"].shape) == ("int32", ())


def test_supervised_pairs(numbers):
    assert list(tfrtool.load(numbers, "test[:2]", as_supervised=True)) == [(100, 0), (101, 1)]
    with pytest.raises(UsageError, match="names 'label'"):
        tfrtool.load(numbers, as_supervised=True, keep="id")


def test_shuffled_files_follow_the_seed_and_the_pass(numbers):
    def passes():
        data = tfrtool.load(numbers, "all", shuffle_files=True, seed=1)
        return [ids(data) for _ in range(4)]

    orders = passes()
    assert orders == passes()
    assert len(set(map(tuple, orders))) > 1
    assert all(sorted(each) == spans((0, 50), (100, 104)) for each in orders)
    edit(numbers / "dataset_info.json", lambda info: info.update(disableShuffling=True))
    assert ids(tfrtool.load(numbers)) == spans((0, 50))
    with pytest.raises(UsageError, match="must not be shuffled"):
        passes()


def test_resumes_at_every_element(numbers):
    def make():
        return tfrtool.load(numbers, "train[3:-2]+test", shuffle_files=True, seed=2).repeat(2)

    expected, iterator = ids(make()), iter(make())
    for done in range(len(expected)):
        resumed = iter(make())
        resumed.set_state(json.loads(json.dumps(iterator.get_state())))
        assert ids(resumed) == expected[done:]
        next(iterator)


def test_state_of_another_slice_is_refused(numbers):
    state = iter(tfrtool.load(numbers, "train[:10]")).get_state()
    with pytest.raises(tfrtool.StateError):
        iter(tfrtool.load(numbers, "train[1:11]")).set_state(state)


@pytest.mark.parametrize("count", [1, 4, 60])
def test_parts_have_each_record_once(count, numbers):
    data = tfrtool.load(numbers, "train[3:]", shuffle_files=True)
    parts = [pickle.loads(pickle.dumps(data.partition(count, n))) for n in range(count)]
    assert sorted(n for part in parts for n in ids(part)) == spans((3, 50))
    assert [len(part) for part in parts] == [len(ids(part)) for part in parts]


@pytest.mark.parametrize(("even", "each", "distinct"), [("drop", 12, 48), ("pad", 13, 50)])
def test_even_parts(even, each, distinct, numbers):
    parts = [ids(tfrtool.load(numbers).partition(4, n, even)) for n in range(4)]
    assert list(map(len, parts)) == [each] * 4
    assert len({n for part in parts for n in part}) == distinct


def test_sources_that_were_divided_can_be_mixed(numbers):
    def mixed(index):
        parts = [tfrtool.load(numbers, split).partition(2, index) for split in ("train", "test")]
        return ids(Dataset.sample_from_datasets(parts, seed=1))

    assert sorted(mixed(0) + mixed(1)) == spans((0, 50), (100, 104))


def in_split(**changes):
    return "dataset_info.json", lambda info: info["splits"][0].update(changes)


def as_id(node):
    return "features.json", lambda root: root["featuresDict"]["features"].update(id=node)


@pytest.mark.parametrize(
    ("name", "change", "key"),
    [
        ("dataset_info.json", lambda info: info.pop("name"), "name is missing"),
        ("dataset_info.json", lambda info: info.update(splits={}), "splits must be a list"),
        ("dataset_info.json", lambda info: info.update(supervisedKeys=[]), "supervisedKeys must"),
        (*in_split(shardLengths=["x"]), r"splits\[0\].shardLengths\[0\] must be a whole number"),
        (*in_split(shardLengths=["-1"]), r"shardLengths\[0\] must be 0 or more"),
        (*in_split(shardLengths=None, numBytes="9"), "shardLengths is missing"),
        (*in_split(filepathTemplate="{WHAT}"), "filepathTemplate must be a pattern"),
        (*in_split(filepathTemplate="same"), "gives each shard its own name"),
        (*in_split(filepathTemplate="../{SHARD_INDEX}"), "not a file inside the folder"),
        (*as_id(7), "featuresDict.features.id must be an object"),
        (*as_id({}), "features.id.pythonClassName is missing"),
        (*as_id(feature("Tensor", "tensor")), "features.id.tensor.dtype is missing"),
        (*as_id(tensor("int64", "x")), r"id.tensor.shape.dimensions\[0\] must be a whole number"),
        (*as_id(tensor("int65")), "feature 'id': .*its dtype cannot be 'int65'"),
        (*as_id(tensor("int64", encoding="lz4")), "its encoding cannot be 'lz4'"),
        (*as_id(tensor("int64", 2**40, optional=True)), "its shape cannot be"),
        (*as_id(feature("Image", "image", shape=shape(8, 8))), "its shape cannot be"),
    ],
)
def test_broken_metadata_names_the_file_and_the_key(name, change, key, numbers):
    edit(numbers / name, change)
    with pytest.raises(DataError, match=f"{name}: .*{key}"):
        tfrtool.load(numbers)
