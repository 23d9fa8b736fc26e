import json
import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

import tfrtool
from tests.archives import create, pack, picture, tar_bytes, zip_bytes
from tests.pictures import encoded, records_in, save
from tests.support import flipped
from tfrtool.errors import DataError, UsageError

pytestmark = pytest.mark.usefixtures("workdir")
both = pytest.mark.parametrize("path", ["a.zip", "a.tar"])

PETS = {f"{kind}/{n}.png": picture(n + len(kind)) for kind in ("dog", "tiger") for n in (2, 0, 1)}
LIST = "".join(f"{name},{name[0]}\n" for name in PETS)


def under(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


@both
def test_class_folders_give_the_bytes_of_the_unpacked_folder(path):
    clutter = {"__MACOSX/dog/._0.png": "x", "dog/._1.png": "x", ".DS_Store": "x"}
    assert create(pack(path, under(".", PETS | clutter))) == (create(pack("a", PETS))[0], "")
    assert len(records_in("out.tfrecord")) == 6


@both
def test_a_wrapping_folder_is_entered_aloud(path):
    data, said = create(pack(path, under("pets/v1", PETS) | {"__MACOSX/._pets": "x"}))
    assert data == create(pack("a", PETS))[0]
    assert said == f"all of {path} lies in one folder, so {path}/pets/v1 is read."


def test_a_lone_class_is_no_wrapping():
    files = {"dog/0.png": picture(0)}
    assert create(pack("a.zip", files)) == create(pack("a", files))


def test_a_lone_split_is_no_wrapping():
    created = tfrtool.create(pack("a.zip", under("val", PETS)), "{split}.tfrecord")
    assert [each.path for each in created.files] == ["val.tfrecord"]


def test_a_folder_with_the_archives_name_is_a_wrapping():
    assert create(pack("train.zip", under("train", PETS)))[0] == create(pack("a", PETS))[0]


def test_a_lone_folder_that_the_lists_paths_start_with_is_not_entered():
    save("list.csv", "".join(f"images/{line}\n" for line in LIST.split()))
    files = under("images", PETS)
    assert create(pack("a.zip", files), "list.csv") == create(pack("a", files), "list.csv")


@both
@pytest.mark.parametrize(
    ("images", "labels"),
    [("/train", "train/labels.csv"), ("/train", "{}/train/labels.csv"), ("/train/", "labels.csv")],
)
@pytest.mark.parametrize("top", [".", "wrapping"])
def test_a_list_and_classes_inside_are_named_by_their_path_there(path, images, labels, top):
    files = under("train", PETS | {"labels.csv": LIST}) | {"names.txt": "t\nd\n"}
    pack("a", files)
    expected = create("a/train", "a/train/labels.csv", classes="a/names.txt")
    pack(path, under(top, files))
    assert create(path + images, labels.format(path), classes="names.txt") == expected


def test_a_list_outside_wins_aloud():
    pack("a.zip", PETS | {"labels.csv": LIST})
    save("labels.csv", "dog/0.png,7\n")
    assert "For the one inside, name a.zip/labels.csv" in create("a.zip", "labels.csv")[1]
    assert [record["label"] for record in records_in("out.tfrecord")] == [[7]]


@both
@pytest.mark.parametrize("labels", ["voc", "coco.json"])
def test_boxes_inside(path, labels):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>6</ymax></bndbox>"
    coco = {
        "images": [{"id": 1, "file_name": "1.png"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 5]}],
        "categories": [{"id": 1, "name": "dog"}],
    }
    files = {
        "images/1.png": picture(1),
        "voc/1.xml": f"<annotation><object><name>dog</name>{box}</object></annotation>",
        "coco.json": json.dumps(coco),
    }
    expected = create(f"{pack('a', files)}/images", f"a/{labels}")
    assert create(f"{pack(path, files)}/images", labels) == expected


@both
@pytest.mark.parametrize("top", [".", "wrapping"])
@pytest.mark.parametrize("inputs", [["{}"], ["{}/data.yaml"], ["{}", "data.yaml"]])
def test_yolo_inside(path, top, inputs):
    files = {
        "data.yaml": "train: ../train/images\nnames: [dog]\n",
        "train/images/1.png": picture(1),
        "train/labels/1.txt": "0 0.5 0.5 0.2 0.2\n",
    }
    pack(path, under(top, files))
    with warnings.catch_warnings(action="ignore"):
        tfrtool.create(pack("a", files), "plain-{split}")
        tfrtool.create(*(each.format(path) for each in inputs), "packed-{split}")
    assert Path("packed-train").read_bytes() == Path("plain-train").read_bytes()


@both
def test_masks_inside_or_in_an_archive_of_their_own(path):
    images, masks = (
        {"images/1.png": picture(1)},
        {"masks/1.png": encoded(Image.new("L", (12, 8), 3))},
    )
    expected = create(f"{pack('a', images | masks)}/images", masks="a/masks")[0]
    assert create(f"{pack(path, images | masks)}/images", masks="masks")[0] == expected
    assert create(pack(f"i{path}", images), masks=pack(f"m{path}", masks))[0] == expected


def test_a_tar_of_tars_is_a_tree_of_class_folders():
    classes = {"n02": {"n02_1.JPEG": picture(1, "JPEG")}, "n01": {"n01_5.JPEG": picture(2, "JPEG")}}
    for name, files in classes.items():
        pack(f"a/{name}", files)
    pack("a.tar", {f"{name}.tar": tar_bytes(files) for name, files in classes.items()})
    assert create("a.tar") == create("a")


def test_an_archive_inside_a_zip_is_refused_with_advice():
    pack("a.zip", {"train.zip": zip_bytes(PETS), "test.zip": zip_bytes(PETS)})
    with pytest.raises(UsageError, match=r"inside an archive. Unpack a.zip"):
        create("a.zip/train.zip")
    with pytest.raises(UsageError, match=r"inside an archive. Unpack a.zip"):
        create("a.zip")


@pytest.mark.filterwarnings("ignore:left out 1 file")
def test_a_tar_of_tables_is_refused_with_the_name_that_reads_it():
    pack("a.tar", {"rows.csv": b"id\n7\n"})
    with pytest.raises(DataError, match=r"end its name with a slash: a\.tar/$"):
        create("a.tar")
    tfrtool.create("a.tar/", "rows.tfrecord")
    assert records_in("rows.tfrecord") == [{"id": [7]}]


def damaged_zip(name="dog/0.png"):
    data = zip_bytes({name: picture(99)} | {k: v for k, v in PETS.items() if k != name}, 0)
    save("a.zip", flipped(data, 100))


@pytest.mark.parametrize("name", ["dog/0.png", "dog/no-extension"])
def test_a_damaged_member_is_named_or_skipped(name):
    damaged_zip(name)
    with pytest.raises(DataError, match=rf"a.zip/{name}: its checksum.*--on-error skip"):
        create("a.zip")
    created = tfrtool.create("a.zip", "out.tfrecord", on_error="skip")
    assert [each.path for each in created.skipped] == [name]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("pictures", "labels"), [("images/", "labels/"), ("", "")])
def test_a_damaged_yolo_label_file_is_named_or_skipped(pictures, labels):
    files = {f"{labels}{name}.txt": "0 0.5 0.5 0.2 0.2\n" * 9 for name in "ab"}
    files |= {f"{pictures}{name}.png": picture(0) for name in "ab"}
    save("a.zip", flipped(zip_bytes(files, 0), 100))
    with pytest.raises(DataError, match=rf"(?s)a.zip/{labels}a.txt: its checksum.*--on-error skip"):
        create("a.zip")
    created = tfrtool.create("a.zip", "out.tfrecord", on_error="skip")
    assert (created.records, [each.path for each in created.skipped]) == (1, [f"{pictures}a.png"])


def test_a_build_with_a_skipped_member_resumes():
    def stop(rows, total):
        done.append(rows)
        if sum(done) > 4:
            raise KeyboardInterrupt

    damaged_zip()
    done, options = [], {"on_error": "skip", "shuffle": False, "jobs": 1}
    with pytest.warns(tfrtool.TfrtoolWarning), pytest.raises(KeyboardInterrupt):
        tfrtool.create("a.zip", "out@2", progress=stop, **options)
    assert tfrtool.create("a.zip", "out@2", resume=True, **options).resumed_shards == 1
    assert len(records_in("out@2")) == 5


def test_other_processes_and_parts_build_the_same_bytes():
    def built(folder):
        return {name: Path(folder, name).read_bytes() for name in os.listdir(folder)}

    tfrtool.create(pack("a", PETS), "plain/x@2")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        tfrtool.create(pack("a.zip", PETS), "pool/x@2", executor=pool)
    for part in (0, 1):
        tfrtool.create(pack("a.tar", PETS), "parts/x@2", part=(part, 2))
    assert built("pool") == built("plain") == built("parts")
