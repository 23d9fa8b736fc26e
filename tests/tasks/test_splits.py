"""--group, --stable and the warning of leaks, on create and repack."""

import hashlib
import json
import shutil
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

import pytest
from PIL import Image

import tfrtool
from tests.pictures import encoded, noise, save
from tfrtool.packing.stable import key_bytes

pytestmark = [
    pytest.mark.usefixtures("workdir"),
    pytest.mark.filterwarnings("ignore::tfrtool.TfrtoolWarning"),
]

SHARES = "train=0.5,val=0.25,test=0.25"
# Eight patients with three pictures each. Half of them are ill.
ROWS = [(f"{n}.png", f"p{n % 8}", "ill" if n % 2 else "well") for n in range(24)]


@pytest.fixture
def pictures():
    for number, (name, _, _) in enumerate(ROWS):
        save(f"images/{name}", encoded(noise((4, 4), number)))


def write_list(header="file,patient,state", rows=ROWS, path="list.csv", gap=","):
    Path(path).write_text("\n".join([*filter(None, [header]), *map(gap.join, rows)]) + "\n")
    return path


def splits_of(result, *features):
    """Each split's values of the features, as text."""
    files = {file["split"]: file["path"] for file in result.to_dict()["files"]}
    return {
        split: sorted(
            " ".join(text(record[name][0]) for name in features)
            for record in map(tfrtool.decode_example, tfrtool.read_records(path))
        )
        for split, path in files.items()
    }


def text(value):
    return value.decode() if isinstance(value, bytes) else str(value)


def check_patients(result, patient="patient", label="label_text"):
    found = {split: Counter(each) for split, each in splits_of(result, patient, label).items()}
    assert {count for each in found.values() for count in each.values()} == {3}
    states = {split: sorted(key.split()[1] for key in each) for split, each in found.items()}
    both = ["ill", "well"]
    assert states == {"train": sorted(both * 2), "val": both, "test": both}


@pytest.mark.parametrize(
    ("header", "gap", "group", "feature"),
    [
        ("file,patient,state", ",", "patient", "patient"),
        ("file,Patient ID,state", ",", "patient_id", "Patient ID"),
        ("file,patient,state", ",", 2, "patient"),
        ("", ",", 2, "column_2"),
        ("file patient state", " ", "patient", "patient"),
    ],
)
def test_a_lists_groups_stay_whole_and_are_not_its_labels(pictures, header, gap, group, feature):
    labels = write_list(header, gap=gap)
    check_patients(tfrtool.create("images", labels, "{split}", split=SHARES, group=group), feature)


def test_a_group_before_the_caption_is_not_taken_for_it(pictures):
    labels = write_list("", [(name, patient, "a scan") for name, patient, _ in ROWS], gap=" ")
    result = tfrtool.create("images", labels, "{split}", split=SHARES, group=2, label_type="text")
    assert splits_of(result, "caption")["val"] == ["a scan"] * 6


def test_groups_of_metadata_stay_whole(pictures):
    rows = (dict(zip(("file_name", "patient", "label"), row, strict=True)) for row in ROWS)
    Path("images/metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    check_patients(tfrtool.create("images", "{split}", split=SHARES, group="patient"))


def write_boxes(rows=ROWS, header="filename,patient,class,xmin,ymin,xmax,ymax"):
    """Each picture has two boxes, on lines that are far apart."""
    return write_list(header, [(*row, f"0,0,{side},{side}") for side in (2, 3) for row in rows])


@pytest.mark.parametrize("group", ["patient", 2])
def test_groups_of_a_table_of_boxes_stay_whole(pictures, group):
    labels = write_boxes([("missing.png", "p9", "ill"), *ROWS])
    result = tfrtool.create("images", labels, "{split}", split=SHARES, group=group, on_error="skip")
    check_patients(result, label="image/object/class/text")
    stored = splits_of(result, "image/filename", "patient").values()
    assert sorted(chain(*stored)) == sorted(f"{name} {patient}" for name, patient, _ in ROWS)


def test_a_group_is_not_missed_as_the_class_of_boxes(pictures):
    labels = write_boxes([row[:2] for row in ROWS], "filename,patient,xmin,ymin,xmax,ymax")
    result = tfrtool.create("images", labels, "{split}", split=SHARES, group="patient")
    assert splits_of(result, "image/object/class/text")["val"] == ["object"] * 6


def test_boxes_of_one_picture_in_two_groups_are_refused(pictures):
    labels = write_boxes([*ROWS, ("0.png", "p1", "ill")])
    with pytest.raises(tfrtool.DataError) as caught:
        tfrtool.create("images", labels, "{split}", split=SHARES, group="patient")
    expected = "line 26: 0.png: an earlier line gives this image p0 in column 'patient'"
    assert expected in str(caught.value)


@pytest.mark.parametrize(
    ("header", "group", "feature"), [("image,mask,scan", "scan", "scan"), ("", 3, "column_3")]
)
def test_groups_of_picture_and_mask_pairs_stay_whole(pictures, header, group, feature):
    for name, _, _ in ROWS:
        save(f"images/m{name}", encoded(Image.new("L", (4, 4), 1)))
    rows = [(name, f"m{name}", patient[1:]) for name, patient, _ in ROWS]
    arguments = "images", write_list(header, rows)
    result = tfrtool.create(*arguments, "a-{split}", split=SHARES, group=group)
    sizes = {
        split: list(Counter(each).values()) for split, each in splits_of(result, feature).items()
    }
    assert sizes == {"train": [3] * 4, "val": [3] * 2, "test": [3] * 2}
    assert "image/segmentation/class/encoded" in result.features
    result = tfrtool.create(*arguments, "b-{split}", split=SHARES, group=group, stable=True)
    assert splits_of(result, feature) == by_the_manual([row[2] for row in rows], 0)


def test_a_group_called_filename_is_not_the_path(pictures):
    labels = write_list("frame,filename,label")
    flags = {"split": SHARES, "group": "filename", "path_column": "frame"}
    check_patients(tfrtool.create("images", labels, "{split}", **flags), "source/filename")


def test_groups_of_several_tables_stay_whole_also_in_a_dry_run():
    tables = [write_list("id,patient,label", ROWS[n : n + 12], f"{n}.csv") for n in (0, 12)]
    planned = tfrtool.create(tables, "{split}", split=SHARES, group="patient", dry_run=True)
    assert [file.records for file in planned.files] == [12, 6, 6]
    check_patients(tfrtool.create(tables, "{split}", split=SHARES, group="patient"), label="label")


def test_repack_keeps_groups_whole_from_a_pipe_and_leaves_no_scratch(run):
    tfrtool.create(write_list("id,patient,label"), "all")
    result = tfrtool.repack("all", "a/{split}", split=SHARES, group="patient")
    check_patients(result, label="label")
    flags = "--split", SHARES, "--group", "patient"
    run("repack", "-", "-o", "b/{split}", *flags, stdin=Path("all").read_bytes())
    a, b = ({path.name: path.read_bytes() for path in Path(each).iterdir()} for each in "ab")
    assert a == b
    assert sorted(a) == ["test", "train", "val"]


def test_groups_are_sized_after_the_records_that_are_dropped():
    rows = [("a", str(n)) for n in range(2)] + [("b", "9")] * 9 + [("c", "8")]
    tfrtool.create(write_list("user,n", rows), "all")
    result = tfrtool.repack("all", "{split}", split="x=0.5,y=0.5", group="user", dedupe=True)
    assert sorted(splits_of(result, "user").values()) == [["a", "a"], ["b", "c"]]


def by_the_manual(keys, seed):
    """test has the hashes below a quarter, train the next half, and val the rest."""
    found = {"train": [], "val": [], "test": []}
    for key in sorted(keys):
        quarter = hashlib.sha256(f"{seed}\0{key}".replace(" ", "\0").encode()).digest()[0] // 64
        found[("test", "train", "train", "val")[quarter]].append(key)
    return found


@pytest.mark.parametrize(
    ("flags", "features"),
    [
        ({}, ["filename"]),
        ({"group": "patient"}, ["patient"]),
        ({"key": "visit"}, ["visit"]),
        ({"key": "patient,dose"}, ["patient", "dose"]),
    ],
)
def test_every_command_gives_the_stable_split_that_the_manual_spells_out(pictures, flags, features):
    names = ["filename", "patient", "label", "visit", "dose"]
    rows = [(*row, str(n - 5), f"{n}.5") for n, row in enumerate(ROWS)]
    labels = write_list(",".join(names), rows)
    keys = [" ".join(row[names.index(name)] for name in features) for row in rows]
    flags = {**flags, "split": SHARES, "stable": True, "seed": 7}
    tfrtool.create("images", labels, "all")
    for result in (
        tfrtool.create("images", labels, "a-{split}", **flags),
        tfrtool.create(labels, "b-{split}", **flags),
        tfrtool.repack("all", "c-{split}", **flags),
    ):
        assert splits_of(result, *features) == by_the_manual(keys, 7)


def test_adding_classes_and_reordering_the_shares_moves_no_stable_record(pictures):
    shutil.copytree("images", "tree/dog")
    before = splits_of(tfrtool.create("tree", "a-{split}", split=SHARES, stable=True), "filename")
    save("tree/cat/0.png", encoded(noise((4, 4), 99)))
    result = tfrtool.create("tree", "b-{split}", split="val=25%,test=25%,train=50%", stable=True)
    after = splits_of(result, "filename")
    assert {split: [n for n in after[split] if n != "cat/0.png"] for split in after} == before


@pytest.mark.parametrize("layout", ["default", "imagenet", "tfds"])
def test_repack_finds_the_path_that_create_split_by(pictures, layout):
    shutil.copytree("images", "tree/dog")
    flags, feature = {"split": SHARES, "stable": True}, "image/" * (layout == "tfds") + "filename"
    created = tfrtool.create("tree", "a/{split}", layout=layout, **flags)
    repacked = tfrtool.repack([file.path for file in created.files], "b/{split}", **flags)
    expected = by_the_manual([f"dog/{name}" for name, _, _ in ROWS], 0)
    assert splits_of(created, feature) == splits_of(repacked, feature) == expected


def test_imagenet_names_without_their_folders_are_a_key_only_if_asked_for(pictures):
    shutil.copytree("images", "tree/dog")
    tfrtool.create("tree", "all", layout="imagenet")
    with pytest.raises(tfrtool.UsageError, match="leaves out the folders"):
        tfrtool.repack("all", "{split}", split=SHARES, stable=True)
    result = tfrtool.repack("all", "{split}", split=SHARES, stable=True, key="image/filename")
    assert splits_of(result, "image/filename") == by_the_manual([row[0] for row in ROWS], 0)


def test_a_records_file_name_is_found_whatever_its_neighbours_call_theirs():
    names = [name for name, _, _ in ROWS]
    rows = [{"id": name, "path": name} for name in names[:12]]
    rows += [{"id": name, "path": "elsewhere", "filename": name} for name in names[12:]]
    tfrtool.write_records("all", map(tfrtool.encode_example, rows))
    result = tfrtool.repack("all", "a/{split}", split=SHARES, stable=True)
    assert splits_of(result, "id") == by_the_manual(names, 0)
    tfrtool.write_records("more", map(tfrtool.encode_example, [*rows, {"id": "x"}]))
    with pytest.raises(tfrtool.DataError, match="needs one file name") as caught:
        tfrtool.repack("more", "b/{split}", split=SHARES, stable=True)
    assert caught.value.record == 24


def test_a_rows_number_is_no_stable_key_for_a_picture_without_a_path():
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    cells = [{"bytes": encoded(noise((4, 4), 0)), "path": path} for path in ("a.png", None)]
    parquet.write_table(pyarrow.table({"image": cells}), "rows.parquet")
    with pytest.raises(tfrtool.UsageError, match=r"row 1 of rows\.parquet has no path"):
        tfrtool.create("rows.parquet", "{split}", size=4, split=SHARES, stable=True)


def test_a_number_is_one_key_whether_its_column_is_read_as_integers_floats_or_text():
    assert {key_bytes(each) for each in (12, 12.0, "12", b"12")} == {b"12"}
    assert (key_bytes(0.1), key_bytes(1e7)) == (b"0.1", b"10000000")


@pytest.mark.parametrize("flags", [{}, {"stable": True}])
def test_a_missing_group_is_an_error_that_says_where(pictures, flags):
    flags = {**flags, "split": SHARES, "group": "patient"}
    labels = write_list("file,patient,label", [*ROWS[:5], ("5.png", "", "ill")])
    with pytest.raises(tfrtool.DataError, match=r"line 7: --group needs one 'patient'.* 5\.png"):
        tfrtool.create("images", labels, "{split}", **flags)
    tfrtool.create("images", labels, "all", shuffle=False)
    with pytest.raises(tfrtool.DataError, match="--group needs a value") as caught:
        tfrtool.repack("all", "{split}", **flags)
    assert caught.value.record == 5


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        (["images", "list.csv"], {"group": "patent"}, "no column 'patent'"),
        (["images"], {"group": "patient", "label_type": "none"}, "no column 'patient'"),
        (["list.csv"], {"group": "patent"}, "unknown column 'patent'"),
        (["list.csv"], {"stable": True}, "--stable needs a key"),
        (["list.csv"], {"stable": True, "stratify": "state"}, "cannot be combined"),
        (["list.csv"], {"key": "id"}, "--key is for --stable"),
        (["list.csv"], {"group": "patient", "split": None}, "--group needs --split"),
    ],
)
def test_flags_that_cannot_work_are_refused(pictures, source, flags, message):
    write_list("id,patient,state")
    with pytest.raises(tfrtool.UsageError, match=message):
        tfrtool.create(*source, "{split}", **{"split": SHARES, **flags})


LEAK = r"^1 image has the same bytes .*: train/a/0\.png \(train\) and val/b/3\.png \(val\)\. "


@pytest.fixture
def leaky():
    for folder, seeds in (("train/a", (0, 1, 2, 2)), ("val/b", (3, 4, 5, 0))):
        for number, seed in enumerate(seeds):
            save(f"tree/{folder}/{number}.png", encoded(noise((4, 4), seed)))


@pytest.mark.parametrize("flags", [{}, {"shard_size": 200}])
def test_equal_pictures_in_different_splits_are_named(leaky, flags):
    with pytest.warns(tfrtool.TfrtoolWarning, match=LEAK):
        tfrtool.create("tree", "{split}", size=4, **flags)
    Path("tree/val/b/3.png").unlink()
    with warnings.catch_warnings(action="error"):  # train's own equal pictures are no leak
        tfrtool.create("tree", "clean/{split}", size=4, **flags)


def test_leaks_after_the_first_three_are_counted(pictures):
    for split in ("train", "val"):
        shutil.copytree("images", f"tree/{split}/a")
    with pytest.warns(tfrtool.TfrtoolWarning, match=r"^24 images .*\(val\); and 21 more\. Remove"):
        tfrtool.create("tree", "{split}", size=4)


def test_leaks_are_found_on_an_executor(leaky):
    with ProcessPoolExecutor(1) as pool, pytest.warns(tfrtool.TfrtoolWarning, match=LEAK):
        tfrtool.create("tree", "{split}@2", executor=pool)


def interrupt(*arguments, after, **flags):
    done = []

    def progress(amount, total):
        done.append(amount)
        if sum(done) > after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), pytest.warns(tfrtool.TfrtoolWarning, match="kept"):
        tfrtool.create(*arguments, progress=progress, **flags)


def test_a_leak_from_a_shard_that_was_finished_before_is_found_after_resuming(leaky):
    interrupt("tree", "{split}@2", after=4)
    with pytest.warns(tfrtool.TfrtoolWarning, match=LEAK):
        assert tfrtool.create("tree", "{split}@2", resume=True).resumed_shards == 2


def test_receipts_without_digests_still_resume(leaky):
    interrupt("tree", "{split}@2", after=4)
    for path in Path().glob(".*done*"):
        receipt = json.loads(path.read_text())
        del receipt["digests"]
        path.write_text(json.dumps(receipt))
    with warnings.catch_warnings(action="error"):
        assert tfrtool.create("tree", "{split}@2", resume=True).resumed_shards == 2


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ({}, {"stable": True}),
        ({"group": "patient"}, {}),
        ({"group": "patient"}, {"group": "patient", "stable": True}),
        ({"stable": True}, {"stable": True, "key": "patient"}),
    ],
)
def test_resuming_with_another_rule_for_splits_is_refused(pictures, then, now):
    arguments = "images", write_list("file,patient,label"), "{split}@2"
    interrupt(*arguments, after=20, split=SHARES, **then)
    with pytest.raises(tfrtool.UsageError, match="the flags changed"):
        tfrtool.create(*arguments, split=SHARES, resume=True, **now)


@pytest.mark.parametrize(("flags", "ending"), [({}, ".parquet#1"), ({"size": 4}, "1.png")])
def test_leaks_between_tables_of_pictures_are_named(flags, ending):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    for split, seeds in (("test", (0, 1)), ("train", (2, 1))):
        cells = [{"bytes": encoded(noise((4, 4), n)), "path": f"{split}{n}.png"} for n in seeds]
        parquet.write_table(pyarrow.table({"image": cells}), f"{split}.parquet")
    pair = rf"test{ending} \(test\) and train{ending} \(train\)"
    with pytest.warns(tfrtool.TfrtoolWarning, match=pair):
        tfrtool.create("*.parquet", "{split}", **flags)


def test_a_pair_of_names_that_leaks_twice_is_named_once():
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    cells = [{"bytes": encoded(noise((4, 4), seed)), "path": "1.png"} for seed in (0, 1)]
    for split in ("train", "val"):
        parquet.write_table(pyarrow.table({"image": cells}), f"{split}.parquet")
    message = r"^2 images .*split: 1\.png \(train\) and 1\.png \(val\); and 1 more\. Remove"
    with pytest.warns(tfrtool.TfrtoolWarning, match=message):
        tfrtool.create("*.parquet", "{split}", size=4)
