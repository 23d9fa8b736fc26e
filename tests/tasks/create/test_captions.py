"""COCO's captions, and a text file beside each picture."""

import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import tfrtool
from tests.pictures import build, records_in, save, save_images
from tfrtool import DataError, UsageError

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]


def save_coco(*more):
    save_images("a.jpg", "b.jpg", "c.jpg")
    annotations = [
        {"id": 1, "image_id": 8, "caption": "Un café. "},
        {"id": 2, "image_id": 7, "caption": "A dog"},
        {"id": 3, "image_id": 8.0, "caption": "A cup\n"},
        *more,
    ]
    images = [{"id": 7 + n, "file_name": f"{name}.jpg"} for n, name in enumerate("abc")]
    save("labels", json.dumps({"annotations": annotations, "images": images}))


@pytest.mark.parametrize("label_type", [None, "text"])
def test_a_picture_gets_one_record_with_all_its_coco_captions(label_type):
    save_coco()
    records, said = build("labels", label_type=label_type)
    assert [(r["filename"], r["image/source_id"], r.get("caption")) for r in records] == [
        ([b"a.jpg"], [b"7"], [b"A dog"]),
        ([b"b.jpg"], [b"8"], ["Un café. ".encode(), b"A cup\n"]),
        ([b"c.jpg"], [b"9"], None),
    ]
    assert said == "labels has no caption for 1 image, all kept: c.jpg."
    assert "label" not in records[0]
    assert not Path("out.classes.txt").exists()


def test_bad_coco_captions_are_named_and_can_be_skipped():
    save_coco({"id": 4, "image_id": 1, "caption": "x"}, {"id": 5, "image_id": 7})
    with pytest.raises(DataError) as caught:
        build("labels")
    assert list(caught.value.details) == [
        "annotation 4: its image_id 1 is not defined",
        "a.jpg: annotation 5: it has no caption",
    ]
    assert build("labels", on_error="skip")[0][0]["caption"] == [b"A dog"]


@pytest.mark.parametrize("flag", [{"layout": "detection"}, {"label_type": "int"}])
def test_flags_for_classes_are_refused_with_captions(flag):
    save_coco()
    with pytest.raises(UsageError, match="labels holds captions only"):
        build("labels", **flag)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_beside_each_picture_is_its_caption(encoding):
    save_images("a.jpg", "b.1.jpg", "more/c.png")
    save("images/a.txt", "Un café, noir\r\n".encode(encoding))
    save("images/b.1.TXT", "one\r\ntwo".encode(encoding))
    save("images/more/c.png.txt", "")
    records, said = build(label_type="text")
    assert [r["caption"] for r in records] == [["Un café, noir".encode()], [b"one\ntwo"], [b""]]
    assert said == "the caption of 1 image is empty: more/c.png."


def test_missing_and_undecodable_text_files_are_named_and_can_be_skipped():
    save_images("a.jpg", "b.jpg", "c.jpg")
    save("images/a.txt", "fine")
    save("images/c.txt", b"caf\xe9")
    with pytest.raises(DataError) as caught:
        build(label_type="text")
    expected = ["b.jpg: it has no .txt file", "c.jpg: c.txt is not UTF-8"]
    assert list(caught.value.details) == expected
    records, _ = build(label_type="text", on_error="skip", encoding="cp1252")
    assert [r["caption"] for r in records] == [[b"fine"], ["café".encode()]]


def test_without_the_flag_text_files_are_only_pointed_to():
    save_images("a.jpg")
    save("images/a.txt", "a dog")
    with pytest.raises(DataError, match="no class folders") as caught:
        build()
    assert "--label-type text" in caught.value.hint

    save_images("cat/b.jpg", "dog/c.jpg")
    records, said = build()
    assert [(r["label"], r.get("caption")) for r in records] == [([0], None), ([1], None)]
    assert "--label-type text" in said


def test_folders_that_are_named_as_splits_give_splits():
    save_images("train/a.jpg", "test/a.jpg")
    save("images/train/a.txt", "first")
    save("images/test/a.txt", "second")
    tfrtool.create("images", "{split}.tfrecord", label_type="text")
    captions = [records_in(f"{split}.tfrecord")[0]["caption"] for split in ("train", "test")]
    assert captions == [[b"first"], [b"second"]]


def save_captioned(form):
    """Save eight pictures, each with its name as its caption, and return LABELS."""
    names = [f"{number}.jpg" for number in range(8)]
    save_images(*names)
    if form == "coco":
        images = [{"id": name, "file_name": name} for name in names]
        annotations = [{"image_id": name, "caption": name} for name in names]
        save("labels", json.dumps({"images": images, "annotations": annotations}))
        return "labels"
    if form == "metadata":
        rows = (json.dumps({"file_name": name, "text": name, "n": [1]}) for name in names)
        save("images/metadata.jsonl", "\n".join(rows))
    for name in names if form == "files" else ():
        save(f"images/{name[0]}.txt", name)
    return None


@pytest.mark.parametrize("form", ["coco", "metadata", "files"])
def test_each_form_can_be_split_planned_and_built_in_parts_or_in_processes(form):
    def create(output, **flags):
        return tfrtool.create("images", labels, output, label_type="text", size=4, **flags)

    labels = save_captioned(form)
    assert "caption" in create("dry.tfrecord", dry_run=True).features
    create("{split}.tfrecord", split="train=0.75,test=0.25")
    assert [len(records_in(f"{split}.tfrecord")) for split in ("train", "test")] == [6, 2]
    with ProcessPoolExecutor(1) as pool:
        create("whole@2.tfrecord", executor=pool)
    for part in ("0/2", "1/2"):
        create("parts@2.tfrecord", part=part, resume=True)
    records = records_in("whole@2.tfrecord")
    assert records == records_in("parts@2.tfrecord")
    assert sorted(r["caption"] for r in records) == [[b"%d.jpg" % n] for n in range(8)]
    assert all(r["caption"] == r["filename"] for r in records)


def test_a_dangling_link_among_captioned_pictures_is_no_picture():
    save_images("a.jpg")
    save("images/a.txt", "A dog")
    Path("images/latest").symlink_to("gone")
    records, _ = build(label_type="text")
    assert [each["caption"] for each in records] == [[b"A dog"]]
