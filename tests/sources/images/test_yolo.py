import shutil
from pathlib import Path

import pytest

import tfrtool
from tests.pictures import RED, encoded, marked, opened, records_in, save
from tests.support import with_warnings
from tfrtool import DataError, MissingFileError, UsageError

pytestmark = pytest.mark.usefixtures("workdir")

PICTURE = encoded(marked())
ROW = "1 0.5 0.25 0.5 0.25\n"
BOX = (0.25, 0.125, 0.75, 0.375)
NAMES = "names: [stoat, marten]\n"
SPLITS = "train: images/train\nval: images/val\n"
MARTEN = [(2, "marten", BOX)]


def write(files):
    """A file with no content given is a picture, or else one row."""
    for path, content in files.items():
        save(path, content if content is not None else ROW if ".txt" in path else PICTURE)


def ultralytics(settings=SPLITS + NAMES):
    pictures = ["ds/images/train/a.png", "ds/images/val/b.png"]
    write(dict.fromkeys([*pictures, "ds/labels/train/a.txt", "ds/labels/val/b.txt"]))
    save("ds/data.yaml", settings)


def objects(record):
    fields = [record[f"image/object/{name}"] for name in ("class/label", "class/text")]
    edges = [record[f"image/object/bbox/{name}"] for name in ("xmin", "ymin", "xmax", "ymax")]
    return [(n, text.decode(), tuple(box)) for n, text, *box in zip(*fields, *edges, strict=True)]


def build(*inputs, output="out/{split}.tfrecord", **options):
    """Each split's pictures with their objects, and all that was said."""
    created, said = with_warnings(
        tfrtool.create, *inputs, output, shuffle=False, force=True, **options
    )
    splits = {
        file.split: {r["image/filename"][0].decode(): objects(r) for r in records_in(file.path)}
        for file in created.files
    }
    return splits, "\n".join(said)


def one(rows, settings=NAMES, **options):
    """The objects of one picture with these rows."""
    write({"images/a.png": None, "labels/a.txt": rows, "data.yaml": settings})
    splits, said = build("images", "labels", output="out/all.tfrecord", **options)
    return splits[None]["a.png"], said


BOTH = {"train": {"images/train/a.png": MARTEN}, "val": {"images/val/b.png": MARTEN}}


@pytest.mark.parametrize("source", ["ds/data.yaml", "ds", "ds/"])
@pytest.mark.parametrize("path", ["", "path: ../datasets/ds\n", "path: /no/where\n", "path:\n"])
def test_a_dataset_is_split_as_its_yaml_says(source, path):
    ultralytics(f"{path}{SPLITS}test:\n{NAMES}download: open('made', 'w')")
    splits, said = build(source)
    assert splits == BOTH
    assert "each class id is its YOLO number plus 1" in said
    assert "id: 1\n  name: 'stoat'" in Path("out/label_map.pbtxt").read_text()
    assert not Path("made").exists()


@pytest.mark.parametrize(
    "splits",
    [
        "path: ../ds\n" + SPLITS,
        "path: {here}/ds\n" + SPLITS,
        "path: ../ds/images\ntrain: train\nval: val\n",
        "train: ../ds/images/train\nval: ../ds/images/val\n",
        "train: {here}/ds/images/train\nval: {here}/ds/images/val\n",
    ],
)
def test_the_yaml_may_lie_elsewhere(splits, workdir):
    ultralytics()
    save("config/birds.yml", splits.format(here=workdir.as_posix()) + NAMES)
    assert build("config/birds.yml")[0] == BOTH


def test_labels_are_found_from_deep_inside_the_pictures_folder(workdir):
    write(dict.fromkeys(["ds/images/day/1/a.png", "ds/labels/day/1/a.txt"]))
    save("config/data.yaml", f"train: {workdir.as_posix()}/ds/images/day/1\n{NAMES}")
    assert build("config/data.yaml")[0] == {"train": {"images/day/1/a.png": MARTEN}}


def test_paths_from_another_machine_are_found_aloud():
    ultralytics("train: D:\\work\\images\\train\nval: /content/x/images/val/\n" + NAMES)
    splits, said = build("ds")
    assert splits == BOTH
    assert f"/content/x/images/val/ is {Path('ds/images/val')}" in said


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_the_yaml_is_found_however_it_was_saved(encoding, ending):
    ultralytics((SPLITS + NAMES).replace("\n", ending).encode(encoding))
    save("ds/compose.yaml", "{{ not YAML")
    assert build("ds")[0] == BOTH


def test_roboflows_folders_lie_beside_the_yaml():
    names = ["train/images/a.png", "train/labels/a.txt", "valid/images/b.png", "valid/labels/b.txt"]
    write(dict.fromkeys(["train/images/other.png", *(f"ds/{name}" for name in names)]))
    parts = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
    save("ds/data.yaml", parts + NAMES)
    splits, said = build("ds/data.yaml")
    assert splits == {"train": {names[0]: MARTEN}, "val": {names[2]: MARTEN}}
    assert "the split 'test' was left out, as there is no ../test/images" in said


@pytest.mark.parametrize("start", ["./", "", "data/", "/home/someone/ds/", "C:\\ds\\"])
def test_a_split_may_be_a_list_or_several_parts(start):
    ultralytics("train: [list.txt, images/val]\n" + NAMES)
    write({"ds/list.txt": f"{start}images/train/a.png\r\n\r\n", "ds/images/train/c.png": None})
    splits, said = build("ds")
    assert splits == {"train": BOTH["train"] | BOTH["val"]}
    assert "leaves out 1 image in ds: images/train/c.png" in said


def test_a_list_starts_from_its_own_folder_and_its_gaps_are_reported():
    ultralytics("train: images/list.txt\n" + NAMES)
    save("ds/images/list.txt", "./train/a.png\n./train/gone.png")
    with pytest.raises(DataError, match=r"gone\.png: no such file \(line 2 of images/list\.txt"):
        build("ds")
    assert build("ds", on_error="skip")[0] == {"train": BOTH["train"]}


def test_a_missing_split_is_an_error():
    ultralytics()
    shutil.rmtree("ds/images/val")
    with pytest.raises(DataError, match="images/val: the split 'val' is not there"):
        build("ds/data.yaml")
    shutil.rmtree("ds/images")
    with pytest.raises(MissingFileError, match="there is no images/train"):
        build("ds/data.yaml")


def test_pictures_without_objects_and_labels_without_pictures_are_counted():
    ultralytics()
    write(dict.fromkeys(["ds/images/val/c.png", "ds/images/val/d.png", "ds/labels/val/e.txt"]))
    save("ds/labels/val/c.txt", "\n")
    splits, said = build("ds")
    assert splits["val"]["images/val/c.png"] == splits["val"]["images/val/d.png"] == []
    assert "2 images with no objects: 1 with an empty label file, and 1 with none" in said
    assert "1 label file in ds: labels/val/e.txt" in said


def test_labels_that_fit_no_picture_are_an_error():
    ultralytics()
    with pytest.raises(DataError, match=r"no picture has a YOLO label file.*a\.txt"):
        build("ds/images/train", "ds/labels", output="out/all")


@pytest.mark.parametrize(
    "where", ["labels/classes.txt", "classes.txt", "obj.names", "images/classes.txt"]
)
def test_two_folders_take_their_names_from_a_file_nearby(where):
    write({"images/a.png": None, "labels/a.txt": None, where: "stoat\nmarten\n"})
    splits, said = build("images", "labels", output="out/all")
    assert splits == {None: {"a.png": MARTEN}}
    assert f"{Path(where)} names the classes" in said
    assert "no picture was found" not in said


def test_two_folders_may_be_one_split_or_hold_several():
    ultralytics()
    assert build("ds/images/val", "ds/labels/val", output="out/x")[0] == {None: {"b.png": MARTEN}}
    both = {"train": {"train/a.png": MARTEN}, "val": {"val/b.png": MARTEN}}
    assert build("ds/images", "ds/labels")[0] == both


def test_class_files_that_disagree_are_refused():
    ultralytics()
    write({"ds/labels/train/classes.txt": "a\nb", "ds/labels/val/classes.txt": "b\na"})
    with pytest.raises(DataError, match="names the classes otherwise"):
        build("ds/images", "ds/labels")


@pytest.mark.parametrize("inputs", [["ds"], ["ds", "ds"]])
def test_labels_may_lie_beside_the_pictures(inputs):
    write({"ds/a.b.png": None, "ds/a.b.txt": None, "ds/classes.txt": "stoat\nmarten"})
    assert build(*inputs, output="out/all")[0] == {None: {"a.b.png": MARTEN}}


def test_rows_without_leading_zeros_are_recognised():
    write({"ds/a.png": None, "ds/a.txt": "1 .5 .25 .5 .25", "ds/classes.txt": "stoat\nmarten"})
    assert build("ds", output="out/all")[0] == {None: {"a.png": MARTEN}}


def test_darknets_settings_name_the_splits():
    write(dict.fromkeys(["ds/one/a.png", "ds/one/a.txt", "ds/two/b.png", "ds/two/b.txt"]))
    write({"ds/train.txt": "data/one/a.png", "ds/test.txt": "data/two/b.png"})
    keys = "classes = 2\ntrain = data/train.txt\nvalid = data/test.txt\nnames = data/obj.names"
    write({"ds/obj.data": keys, "ds/obj.names": "stoat\nmarten"})
    assert build("ds")[0] == {"train": {"one/a.png": MARTEN}, "valid": {"two/b.png": MARTEN}}


def test_class_folders_stay_class_folders_unless_boxes_are_asked_for():
    write(dict.fromkeys(["ds/cat/a.png", "ds/cat/a.txt", "ds/dog/b.png", "ds/dog/b.txt"]))
    with pytest.warns(tfrtool.TfrtoolWarning) as caught:
        assert tfrtool.create("ds", "classes.tfrecord").classes == {0: "cat", 1: "dog"}
    assert "YOLO's boxes, pass --layout detection" in str(caught[0].message)
    splits, said = build("ds", output="out/all", layout="detection")
    assert splits[None]["cat/a.png"] == [(2, "1", BOX)]
    assert "the classes have only numbers" in said


@pytest.mark.parametrize(
    "text", ["x\ny", "names: [x, y]", "item {id:1 name:'x'} item {id:2 name:'y'}"]
)
def test_a_class_file_names_the_numbers_of_two_folders(text):
    save("mine", text)
    assert one(ROW, classes="mine")[0] == [(2, "y", BOX)]


def test_a_class_file_gives_a_datasets_own_names_other_ids():
    ultralytics()
    save("mine", "7:marten\n9:stoat")
    assert build("ds", classes="mine")[0]["val"] == {"images/val/b.png": [(7, "marten", BOX)]}


def test_names_stay_text():
    assert one(ROW, "names:\n  0: on\n  1: no")[0] == [(2, "no", BOX)]


@pytest.mark.parametrize(
    ("row", "settings", "words"),
    [
        ("1 0.25 0.125 0.75 0.25 0.5 0.375", "", "bounding box was stored for 1 row"),
        ("1 0.25 0.25 0.5 0.125 0.75 0.25 0.5 0.375", "", "bounding box was stored for 1 row"),
        ("1 0.5 0.25 0.5 0.25 0.9 0.9 2 0 0 0", "kpt_shape: [2, 3]", "without the keypoints"),
        ("1 0.5 0.25 0.5 0.25 0.9 0.9 0 0", "kpt_shape: [2, 2]", "without the keypoints"),
        ("1 0.5 0.25 0.5 0.25 0.87", "", "such as a confidence"),
    ],
)
def test_other_rows_give_their_box_aloud(row, settings, words):
    found, said = one(row, NAMES + settings)
    assert found == MARTEN
    assert words in said


def test_polygons_of_one_length_may_be_poses():
    pose = "1 0.5 0.25 0.5 0.25" + " 0.4 0.2" * 3 + "\n"
    assert "`kpt_shape: [3, 2]`" in one(pose)[1]
    assert "kpt_shape" not in one(pose + "0 0 0 1 0 1 1")[1]
    assert "kpt_shape" not in one("0 0 0 1 0 1 1 0 1")[1]


def test_a_yaml_whose_path_leads_nowhere_can_still_name_the_classes():
    ultralytics("")
    save("birds.yaml", f"path: birds\n{SPLITS}{NAMES}")
    with pytest.raises(MissingFileError, match=r"there is no birds/images/train.*--classes"):
        build("birds.yaml")
    assert build("ds", classes="birds.yaml")[0] == BOTH


@pytest.mark.parametrize(
    "rows", [f"\ufeff{ROW}\r\n", ROW.encode("utf-16"), "1.0\t.5  2.5e-1 0,5 0.25 ", f"\n{ROW}"]
)
def test_rows_as_people_save_them(rows):
    assert one(rows)[0] == MARTEN


def test_an_edge_is_clipped_in_silence_only_for_rounding():
    found, said = one("0 0.249999 0.5 0.5 1")
    assert found[0][2][0] == 0
    assert "clipped" not in said
    assert "clipped" in one("0 0.2 0.5 0.5 1")[1]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("2 0.5 0.5 0.1 0.1", "has no name for class 2"),
        ("-1 0.5 0.5 0.1 0.1", "'-1' is not a class number"),
        ("cat 0.5 0.5 0.1 0.1", "'cat' is not a class number"),
        ("0 20 10 8 8", "20 is not a fraction"),
        ("0 0.5 0.5 0.1", "it has 4 values"),
        ("0 0.5 nan 0.1 0.1", "'nan' is not a number"),
        ("0 0.5 0.5 -0.1 0.1", "is below 0"),
        ("0 0.5 0.5 0.1 0.1 0.5 0.5 2", "(?s:.*)need kpt_shape"),
        ("0 0.5 0.5 0.1 0.1 0.5 0.5 2 0.5 0.5 2", "(?s:.*)need kpt_shape"),
    ],
)
def test_a_bad_row_names_its_line_or_skips_its_picture(row, words):
    ultralytics()
    write({"ds/images/val/c.png": None, "ds/labels/val/c.txt": ROW + row})
    with pytest.raises(DataError, match=rf"c\.txt: line 2: .*{words}"):
        build("ds")
    splits, said = build("ds", on_error="skip")
    assert splits == BOTH
    assert "leaves out" not in said


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (NAMES, "names no pictures"),
        ("- a", "not the YAML file of a YOLO dataset"),
        (f"{SPLITS}names: [a\n", "line 4: not valid YAML"),
        (f"{SPLITS}names:\n  0:a\n  1:b", "'0:a 1:b', which is neither a list nor a file"),
        (f"{SPLITS}{NAMES}nc: 3", "its nc is 3, but it has 2 names"),
        (f"{SPLITS}{NAMES}kpt_shape: 17", "its `kpt_shape` cannot be used"),
        (f"{SPLITS}{NAMES}kpt_shape: [1, 3]\ntest: {{a: b}}", "its `test` cannot be used"),
    ],
)
def test_bad_settings(settings, words):
    ultralytics(settings)
    with pytest.raises(DataError, match=words):
        build("ds/data.yaml")


def test_flags_that_do_not_suit_boxes_are_refused():
    ultralytics()
    with pytest.raises(UsageError, match="holds boxes"):
        build("ds", layout="tfds")
    with pytest.raises(UsageError, match="stands alone"):
        build("ds/images", "ds/data.yaml")


@pytest.mark.parametrize("orientation", [3, 6])
def test_boxes_are_on_the_picture_as_shown(orientation):
    # The red square is at the top left as stored. A half turn puts it at the bottom right of
    # 40x20 pixels, and a quarter turn at the top right of 20x40.
    box = {3: (0.75, 0.5, 1, 1), 6: (0.5, 0, 1, 0.25)}[orientation]
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    write({"ds/a.png": encoded(marked(), orientation=orientation)})
    save("ds/a.txt", f"0 {x} {y} {box[2] - box[0]} {box[3] - box[1]}")
    splits, said = build("ds", output="out/all", encode="png")
    assert splits[None]["a.png"] == [(1, "0", box)]
    assert "EXIF" not in said
    image = opened(records_in("out/all")[0]["image/encoded"][0])
    assert image.getpixel((int(x * image.width), int(y * image.height))) == RED


@pytest.mark.filterwarnings("ignore")
def test_the_sample_builds_in_parts_and_splits_and_can_be_tried_first(sample_data):
    settings = sample_data / "yolo/data.yaml"
    tried = tfrtool.create(settings, "whole/{split}@2", dry_run=True)
    whole = tfrtool.create(settings, "whole/{split}@2")
    assert [file.records for file in tried.files] == [3, 3, 1, 1]
    for part in range(2):
        tfrtool.create(settings, "parts/{split}@2", part=(part, 2), resume=True)
    for file in whole.files:
        assert Path(file.path).read_bytes() == Path("parts", Path(file.path).name).read_bytes()
    folders = sample_data / "yolo/images/train", sample_data / "yolo/labels/train"
    halves = tfrtool.create(*folders, "halves/{split}", split="a=0.5,b=0.5")
    assert sum(file.records for file in halves.files) == 6
