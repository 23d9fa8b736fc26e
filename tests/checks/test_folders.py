"""What `validate` learns from the folders of its inputs."""

import json
import os
from pathlib import Path

import pytest

import tfrtool
from tests.support import example, framed, ints

RECORD = example({"n": ints(1)})
pytestmark = pytest.mark.usefixtures("workdir")


def found(files):
    problems = tfrtool.validate(files).problems
    return [(each.kind, str(place)) for each in problems for place in each.places]


def test_subfolders_that_hold_records_are_named(run):
    for path in ("d/a", "d/odd/part-0", "d/old/2024/b@2", "d/named/c", "d/.hidden/e"):
        tfrtool.write_records(path, [RECORD])
    for path in ("d/damaged/x.tfrecord", "d/pictures/a.jpg", "d/notes/todo"):
        os.makedirs(os.path.dirname(path))
        Path(path).write_bytes(b"\xff" * 30)
    assert found(["d/", "d/named"]) == [
        ("unchecked_folder", f"d/{name}: it holds records")
        for name in ("damaged", "odd", "old/2024")
    ]
    assert "OK: 4 warnings" in run("validate", "d").out
    run("validate", "d", "--strict", code=1)


def tfds_folder(lengths):
    os.mkdir("d")
    splits = [{"name": name, "shardLengths": each} for name, each in lengths.items()]
    Path("d/dataset_info.json").write_text(json.dumps({"name": "pets", "splits": splits}))
    for index, count in enumerate((2, 1)):
        Path(f"d/pets-train.tfrecord-0000{index}-of-00002").write_bytes(framed(*[RECORD] * count))


@pytest.mark.parametrize("files", ["d", "d/pets-train*"])
def test_each_shard_must_have_the_length_that_tfds_lists(files):
    tfds_folder({"train": ["1", "2"]})  # the total is right
    assert found(files) == [
        ("tfds_info", "d/pets-train.tfrecord-00000-of-00002: has 2 records, but it says 1"),
        ("tfds_info", "d/pets-train.tfrecord-00001-of-00002: has 1 record, but it says 2"),
    ]
    assert not tfrtool.validate(files)


def test_a_split_that_tfds_lists_is_missed_only_in_the_whole_folder():
    tfds_folder({"train": ["2", "1"], "test": ["5"]})
    assert found("d/pets-train*") == []
    assert found("d") == [
        ("tfds_info", "d/pets-test.tfrecord-00000-of-00001: it lists this shard, which is missing")
    ]


def test_our_own_tfds_metadata_is_checked():
    tfrtool.write_records("d/{a}-train@2.tfrecord", [RECORD] * 4)
    tfrtool.index("d", format="tfds")
    assert found("d") == []
    Path("d/{a}-train-00001-of-00002.tfrecord").write_bytes(framed(RECORD))
    assert [kind for kind, _ in found("d")] == ["tfds_info"]


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ('{"splits": {"train": {"num_examples": 9}}}', []),
        ('{"splits": [', ["tfds_info_unread"]),
        ('{"splits": [{"shardLengths": ["2"]}]}', ["tfds_info_unread"]),
    ],
)
def test_another_dataset_info_fails_nothing(text, kinds):
    tfds_folder({})
    Path("d/dataset_info.json").write_text(text)
    assert [kind for kind, _ in found("d")] == kinds
    assert tfrtool.validate("d")
