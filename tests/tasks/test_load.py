"""`load`, `dataset_info` and --from-split, on folders that are written here without TFDS."""

import json
import pickle
import zlib
from pathlib import Path

import numpy as np
import pytest

import tfrtool
from tests.pictures import png
from tests.prepared import (
    corrected_rlds,
    feature,
    group,
    image,
    label,
    prepare,
    sequence,
    shape,
    tensor,
)
from tests.support import ROOT, example, flipped, floats, framed, ints, strings
from tfrtool import DataError, DataLossError, Dataset, MissingFileError, ParseError, UsageError

pytestmark = pytest.mark.usefixtures("workdir")

FIRST_SHARD = "data-train.tfrecord-00000-of-00003"


def numbered(*numbers):
    return [example({"id": ints(n), "label": ints(n % 2)}) for n in numbers]


@pytest.fixture
def numbers():
    """Records 0 to 49 in train's shards of 20, 3 and 27, and 100 to 103 in test."""
    train = [numbered(*range(*bounds)) for bounds in ((0, 20), (20, 23), (23, 50))]
    splits = {"train": train, "test": [numbered(*range(100, 104))]}
    keys = {"input": "id", "output": "label"}
    features = group(id=tensor("int32"), label=label(2))
    return prepare("data/1.0.0", features, splits, supervisedKeys=keys)


def ids(dataset):
    return [int(each["id"]) for each in dataset]


def spans(*bounds):
    return [n for start, stop in bounds for n in range(start, stop)]


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def one(node, stored, **options):
    """The value of a dataset's only feature, in its only record."""
    prepare("one", group(x=node), {"only": [[example(stored)]]})
    (element,) = tfrtool.load("one", **options)
    return element["x"]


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


@pytest.mark.parametrize(
    ("node", "stored", "expected"),
    [
        (tensor("uint64"), ints(-1), np.uint64(2**64 - 1)),
        (tensor("bool", 2), ints(0, 1), np.array([False, True])),
        (tensor("int8", 2, -1), ints(1, 2, 3, 4), np.int8([[1, 2], [3, 4]])),
        (tensor("int16", 2, optional=True), b"", np.int16([-32768] * 2)),
        (tensor("uint32", encoding="bytes"), strings(b"\1\0\0\x80"), np.uint32(2**31 + 1)),
        (tensor("bfloat16", encoding="bytes"), strings(b"\xc0\x3f"), np.float32(1.5)),
        (tensor("uint8", -1, encoding="zlib"), strings(zlib.compress(b"\1\2")), np.uint8([1, 2])),
        (sequence(tensor("float32", 4)), floats(), np.zeros((0, 4), np.float32)),
        (sequence(image()), strings(), np.zeros((0, 0, 0, 3), np.uint8)),
        (image("uint16", 1), strings(png(np.uint16([[258]]))), np.uint16([[[258]]])),
        (image("float32", 1), strings(png(np.uint8([[[0, 0, 192, 63]]]))), np.float32([[[1.5]]])),
    ],
)
def test_value(node, stored, expected):
    value = one(node, {"x": stored})
    assert (type(value), value.dtype, value.shape) == (
        type(expected),
        expected.dtype,
        expected.shape,
    )
    assert value.tolist() == expected.tolist()


def test_nested_sequences_and_unequal_steps_are_ragged():
    stored = {"x/ragged_flat_values": ints(1, 2, 3), "x/ragged_row_lengths_0": ints(2, 0, 1)}
    assert one(sequence(sequence(tensor("int64"))), stored).tolist() == [[1, 2], [], [3]]
    with pytest.raises(ParseError, match="row lengths do not add up"):
        one(sequence(sequence(tensor("int64"))), stored | {"x/ragged_row_lengths_0": ints(4, -1)})
    frames = strings(png(np.uint8([[1, 2]])), png(np.uint8([[3], [4]])))
    steps = one(sequence(image(channels=1), "Dataset"), {"x": frames})
    assert steps.tolist() == [[[[1], [2]]], [[[3]], [[4]]]]


def test_custom_class_comes_as_stored_and_is_not_imported(workdir, monkeypatch):
    Path("mine.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(workdir)
    custom = {"pythonClassName": "mine.Mesh", "jsonFeature": {"json": "{}"}}
    with pytest.warns(tfrtool.TfrtoolWarning, match=r"'x' \(mine.Mesh\)"):
        assert one(custom, {"x": ints(1, 2), "xy": ints(3)}).tolist() == [1, 2]
    with pytest.warns(tfrtool.TfrtoolWarning):
        parts = one(custom, {"x/a": floats(0.5), "x/b": strings(b"t")})
    assert {key: each.tolist() for key, each in parts.items()} == {"a": [0.5], "b": [b"t"]}


@pytest.mark.parametrize(
    ("node", "stored", "reason"),
    [
        (tensor("int64", 2), ints(1), r"1 value cannot fill the shape \[2\]"),
        (tensor("int64", -1, 2), ints(1, 2, 3), "3 values cannot fill"),
        (tensor("int64"), floats(1), "stored as float, not int64"),
        (tensor("int64"), b"", "it is missing"),
        (tensor("int32", encoding="bytes"), strings(b"abc"), r"3 bytes do not make int32\[\]"),
        (tensor("uint8", encoding="zlib"), strings(zlib.compress(bytes(99))), "does not end"),
        (tensor("uint8", encoding="zlib"), strings(b"plain"), "zlib stream is broken"),
        (image(), strings(b"text"), "not an image"),
    ],
)
def test_record_that_does_not_fit(node, stored, reason):
    with pytest.raises(ParseError, match=f"00001: record 0 at byte 0: feature 'x': .*{reason}"):
        one(node, {"x": stored})


def test_records_around_a_misfit_are_kept():
    rows = [*numbered(*range(9)), example({"id": ints(1, 2)}), *numbered(10, 11)]
    prepare("data", group(id=tensor("int64")), {"train": [rows]})
    with pytest.raises(ParseError, match=r"record 7 \(record 9 of this file\)"):
        list(tfrtool.load("data", "train[2:]"))
    with pytest.warns(tfrtool.TfrtoolWarning):
        assert ids(tfrtool.load("data").ignore_errors()) == [*range(9), 10, 11]


@pytest.fixture
def episodes():
    """Three episodes of 1, 2 and 3 steps. Each pixel of a picture is its step's action."""
    step = group(
        action=tensor("float32", 1),
        skill=label(3),
        seen=group(camera=image(), depth=image("float32", 1)),
    )
    rows = [
        example(
            {
                "steps/action": floats(*actions),
                "steps/skill": ints(*[len(actions) - 1] * len(actions)),
                "steps/seen/camera": strings(
                    *(png(np.full((4, 6, 3), a, np.uint8)) for a in actions)
                ),
                "steps/seen/depth": strings(*[png(np.zeros((2, 2, 4), np.uint8))] * len(actions)),
            }
        )
        for actions in ([10], [20, 21], [30, 31, 32])
    ]
    folder = prepare("robot", group(steps=sequence(step, "Dataset")), {"train": [rows]})
    (folder / "steps-skill.labels.txt").write_text("pick\nplace\npush\n")
    return folder


def test_keep(episodes):
    (steps,) = next(iter(tfrtool.load(episodes, keep=["steps/seen", "*/action"]))).values()
    assert (list(steps), list(steps["seen"])) == (["action", "seen"], ["camera", "depth"])
    with pytest.raises(UsageError, match="Did you mean 'steps/action'"):
        tfrtool.load(episodes, keep=["steps/actions"])


def test_steps_are_decoded_after_a_shuffle(episodes):
    features = tfrtool.dataset_info(episodes).features
    data = tfrtool.load(episodes, decode=False, keep=["steps/action", "steps/seen/camera"])
    steps = data.flat_map(lambda episode: Dataset.from_tensor_slices(episode["steps"]))
    batches = steps.shuffle(9, seed=1).batch(6)
    (batch,) = batches.decode(features["steps"])
    assert batch["seen"]["camera"].shape == (6, 4, 6, 3)
    assert batch["seen"]["camera"][:, 3, 5, :1].tolist() == batch["action"].tolist()
    with pytest.raises(UsageError, match=r'such as features\["steps"\]'):
        list(batches.decode(features))


def test_decoders_are_not_taken_for_true(episodes):
    with pytest.raises(UsageError, match="decode must be True or False, not dict"):
        tfrtool.load(episodes, decode={"steps/seen/camera": {"decode": "image"}})


def test_mistakes_with_episodes_say_what_to_do(episodes):
    features = tfrtool.dataset_info(episodes).features
    data = tfrtool.load(episodes, decode=False, keep="steps/seen/camera")
    with pytest.raises(UsageError, match="from_tensor_slices"):
        list(data.flat_map(lambda episode: episode["steps"]))
    with pytest.raises(UsageError, match="They have steps/seen/camera"):
        list(data.decode(features["steps"]))
    with pytest.raises(ParseError, match="decode before padded_batch, or use ragged_batch"):
        list(data.padded_batch(9).decode(features))
    (padded,) = data.decode(features).padded_batch(9)
    (ragged,) = data.ragged_batch(9).decode(features)
    pictures = ragged["steps"]["seen"]["camera"].to_padded()
    assert np.array_equal(pictures, padded["steps"]["seen"]["camera"])


def test_folder_above_a_version_names_the_flag(numbers):
    with pytest.raises(MissingFileError, match="add --from-split train"):
        tfrtool.preview("data")


def test_real_rlds_shard(corpus, workdir):
    with pytest.raises(DataLossError, match=r"it has 5 records, but .* says 25"):
        list(tfrtool.load(corpus / "records/tfds-octo"))
    for episode in (episodes := list(tfrtool.load(corrected_rlds(corpus, workdir)))):
        steps = episode["steps"]
        assert steps["action"].shape == (len(steps["observation"]["image_0"]), 7)
        assert steps["is_first"].tolist() == [True] + [False] * (len(steps["action"]) - 1)
    assert len(episodes) == 5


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


def test_robotics_recipe_of_the_manual():
    def episode(first):
        actions = range(first, first + 5)
        frames = [png(np.full((226, 230, 3), action, np.uint8)) for action in actions]
        return example(
            {"steps/action": floats(*actions), "steps/observation/image_0": strings(*frames)}
        )

    step = group(action=tensor("float32", 1), observation=group(image_0=image()))
    for name, first in (("bridge_dataset", 0), ("my_robot", 100)):
        shards = [[episode(first + 10 * n)] * 10 for n in range(2)]
        prepare(f"{name}/1.0.0", group(steps=sequence(step, "Dataset")), {"train": shards})
    page, found = (ROOT / "docs/tfds.md").read_text("utf-8"), {}
    exec(page.partition('title="robots.py"')[2].partition("```")[0], found)

    pictures, actions = found["batch"]["image"], found["batch"]["action"][..., 0]
    assert pictures.shape == (64, 2, 224, 224, 3)
    assert pictures[:, :, 0, 0, 0].tolist() == actions.tolist()
    assert (actions[:, 1] - actions[:, 0] == (actions[:, 1] % 10 > 0)).all()
    assert 32 < (actions[:, 0] < 100).sum() < 58
    resumed = iter(found["batches"])
    resumed.set_state(json.loads(json.dumps(found["state"])))
    assert next(resumed)["action"].tolist() == next(found["iterator"])["action"].tolist()
