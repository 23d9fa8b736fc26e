"""The commands on a TFDS folder, with and without --from-split."""

import numpy as np
import pytest

import tfrtool
from tests.pictures import png
from tests.prepared import (
    FIRST_SHARD,
    group,
    ids,
    image,
    numbered,
    prepare,
    tensor,
)
from tests.support import example, flipped, framed, strings
from tfrtool import DataLossError, MissingFileError, UsageError

pytestmark = pytest.mark.usefixtures("workdir")


SPLIT = ("--from-split", "train[18:25]+test[:1]")
CHOSEN = [*range(18, 25), 100]


def stored_ids(path):
    return ids(tfrtool.TFRecordDataset(path).parse("id:int64"))


def test_commands_read_a_split_in_file_order(numbers, run):
    assert run("inspect", "data", *SPLIT, "--count").out == "8\n"
    assert run("inspect", "data", *SPLIT, "--json").json["records"] == 8
    assert run("validate", "data", *SPLIT, "--records", 8).code == 0
    run("repack", "data", *SPLIT, "-o", "all.tfrecord")
    assert stored_ids("all.tfrecord") == CHOSEN
    run("slice", "data", *SPLIT, "--range", "-7:3", "-o", "some.tfrecord")
    assert stored_ids("some.tfrecord") == [19, 20]
    for command in ("parse", "iterate"):
        lines = run(command, "data", *SPLIT, "--schema", "id:int64", "--format", "jsonl").json_lines
        assert [each["id"] for each in lines] == CHOSEN
    shuffled = run("iterate", "data", *SPLIT, "--shuffle", "all", "--format", "jsonl").json_lines
    assert sorted(each["id"] for each in shuffled) == CHOSEN


def test_diff_takes_the_split_of_both_folders(numbers):
    prepare("other", group(id=tensor("int32")), {"train": [numbered(*range(25), 7)]})
    assert tfrtool.diff("data", "other", from_split="train[:25]").ok
    assert not tfrtool.diff("data", "other", from_split="train[:26]").ok


def test_what_needs_whole_shards_refuses_part_of_one(numbers):
    for call in (
        lambda split: tfrtool.index("data", from_split=split),
        lambda split: tfrtool.repair("data", "mended", from_split=split),
        lambda split: tfrtool.count_records("data", from_split=split, on_damage="skip"),
    ):
        with pytest.raises(UsageError, match="needs whole shards"):
            call("train[:5]")
        call("train[1shard]")
    assert stored_ids("mended") == [20, 21, 22]
    assert [path.name for path in numbers.glob("*.idx")] == [
        "data-train.tfrecord-00001-of-00003.idx"
    ]
    assert tfrtool.slice_records("data", "out", from_split="train[21:23]", range="1:").records == 1


def test_damage_is_placed_in_the_split_and_in_its_file(numbers):
    path, start = numbers / FIRST_SHARD, len(framed(*numbered(*range(7))))
    path.write_bytes(flipped(path.read_bytes(), start + 14))
    assert tfrtool.count_records("data", from_split="train[2:7]") == 5
    with pytest.raises(DataLossError, match=rf"record 2 \(record 7 of this file\) at byte {start}"):
        tfrtool.count_records("data", from_split="train[5:10]")


def test_inspect_and_preview_know_the_names_and_pictures_inside_steps(episodes):
    summary = tfrtool.summarize(episodes)
    assert list(map(tuple, summary.classes.counts)) == [
        (0, "pick", 1),
        (1, "place", 2),
        (2, "push", 3),
    ]
    tiles = tfrtool.preview(episodes, from_split="train[1:2]").tiles
    assert [(tile.label, tile.size) for tile in tiles] == [("1 place", (6, 4))]
    depth = tfrtool.preview(episodes, image="steps/seen/depth").tiles[0].thumbnail
    assert depth.getpixel((0, 0)) == (0, 0, 0)  # as colours, it would be transparent


def test_a_written_schema_does_not_scale_depth_pictures_as_colours():
    depths = np.float32([[[1.5], [2.5]]]).view(np.uint8)
    records = [example({"depth": strings(png(depths))})]
    prepare("data", group(depth=image("float32", 1)), {"train": [records]})
    with pytest.warns(tfrtool.TfrtoolWarning, match="cannot decode 'depth'"):
        assert tfrtool.summarize("data", pixels=True, write_schema="s.json").pixels.pictures == 1
    assert tfrtool.Schema.load("s.json") == tfrtool.Schema.load("depth:bytes")


def test_inspect_goes_on_past_a_broken_features_file(episodes):
    (episodes / "features.json").write_text("{")
    with pytest.warns(tfrtool.TfrtoolWarning, match="features.json: line 1: not valid JSON"):
        assert tfrtool.summarize(episodes).records == 3


def test_folder_above_a_version_names_the_flag(numbers):
    with pytest.raises(MissingFileError, match="add --from-split train"):
        tfrtool.preview("data")
