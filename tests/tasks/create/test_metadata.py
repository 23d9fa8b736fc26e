"""Hugging Face's metadata.jsonl and metadata.csv."""

import json
from pathlib import Path

import pytest

import tfrtool
from tests.pictures import build, records_in, save, save_images
from tfrtool import DataError, UsageError

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]

OURS = {"height", "width", "depth", "filename", "img_raw"}


def lines(*rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def theirs(records):
    return [{key: value for key, value in each.items() if key not in OURS} for each in records]


def from_rows(*rows, **flags):
    names = [f"{number}.jpg" for number in range(len(rows))]
    save_images(*names)
    named = ({"file_name": name, **row} for name, row in zip(names, rows, strict=True))
    save("images/metadata.jsonl", lines(*named))
    records, said = build(**flags)
    return theirs(records), said


CSV = 'file_name,text,label,score\na.jpg,"A dog, ""Rex""",dog,1\nb.jpg,\'Tis é\',cat,0.5\n'
FORMS = {
    "jsonl": lines(
        {"file_name": "a.jpg", "text": 'A dog, "Rex"', "label": "dog", "score": 1},
        {"score": 0.5, "label": "cat", "text": "'Tis é'", "file_name": "./b.jpg"},
    ).encode(),
    "csv": CSV.encode(),
    "caption.csv": CSV.replace("text", "caption").encode(),
    "excel.csv": CSV.replace("\n", "\r\n").encode("utf-16"),
    "semicolons.csv": "sep=;\nlabel;score;file_name;text\n"
    "dog;1;a.jpg;A dog, \"Rex\"\n\ncat;0,5;b.jpg;'Tis é'".encode("utf-8-sig"),
}


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_captions_labels_and_features(form, is_named):
    save_images("a.jpg", "b.jpg")
    save(path := f"images/metadata.{form.rpartition('.')[2]}", FORMS[form])
    records, said = build(path if is_named else None)
    assert theirs(records) == [
        {"caption": [b'A dog, "Rex"'], "label": [1], "label_text": [b"dog"], "score": [1.0]},
        {"caption": ["'Tis é'".encode()], "label": [0], "label_text": [b"cat"], "score": [0.5]},
    ]
    assert type(records[0]["score"][0]) is float
    assert (said, Path("out.classes.txt").read_text()) == ("", "cat\ndog\n")


def test_nested_values_are_named_and_typed_as_in_a_table():
    rows = [
        {"objects": {"bbox": [[1, 2, 3, 4], [5, 6, 7, 8.5]], "categories": [0, 1]}, "ok": True},
        {"objects": {"bbox": [], "categories": []}, "ok": False, "tags": [{"k": "a"}, {"k": "b"}]},
    ]
    records, said = from_rows(*rows)
    assert records == [
        {"objects/bbox": [1, 2, 3, 4, 5, 6, 7, 8.5], "objects/categories": [0, 1], "ok": [1]},
        {"objects/bbox": [], "objects/categories": [], "ok": [0], "tags/k": [b"a", b"b"]},
    ]
    empty = tfrtool.decode_example(list(tfrtool.read_records("out.tfrecord"))[1])
    assert (empty["objects/bbox"].dtype, empty["objects/categories"].dtype) == ("float32", "int64")
    assert "'objects/bbox' is stored as it is" in said
    assert tfrtool.validate("out.tfrecord", images=True).ok  # they are not TFDS's fractions
    save("table.jsonl", lines(*rows))
    tfrtool.create("table.jsonl", "table.tfrecord")
    assert records_in("table.tfrecord") == records


@pytest.mark.parametrize(
    ("values", "stored", "notice"),
    [
        ([[[1, 2]], [[1], [2, 3]]], [b"[[1,2]]", b"[[1],[2,3]]"], "inner lists differ"),
        ([[1], [1, None]], [b"[1]", b"[1,null]"], "holds a null"),
        ([[{"a": 1}], [{"a": 1}, {}]], [b'[{"a":1}]', b'[{"a":1},{}]'], "the same keys"),
        ([7, "n/a"], [b"7", b"n/a"], "stored as text"),
        ([7, 2**64], [b"7", b"18446744073709551616"], "stored as text"),
        ([1.5, 1e39], [b"1.5", b"1e+39"], "stored as text"),
    ],
)
def test_a_column_that_fits_no_one_list_is_text_in_every_record(values, stored, notice):
    records, said = from_rows(*({"x": value} for value in values))
    assert records == [{"x": [each]} for each in stored]
    assert notice in said


def test_rows_may_have_several_captions_and_labels_or_none():
    records, said = from_rows({"text": ["a", "b"], "label": [3, 4]}, {"text": None, "x": None})
    assert records == [{"caption": [b"a", b"b"], "label": [3, 4]}, {}]
    assert "no caption for 1 image, all kept: 1.jpg" in said
    assert "no label for 1 image, all kept: 1.jpg" in said


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, {"caption": [b"c"], "text": [b"t"], "label": [1], "n": [2]}),
        ({"label_column": "n"}, {"caption": [b"c"], "text": [b"t"], "label": [2]}),
        (
            {"label_column": "text", "label_type": "text"},
            {"caption": [b"t"], "source/caption": [b"c"], "label": [1], "n": [2]},
        ),
    ],
)
def test_flags_choose_the_columns(flags, expected):
    (record,), _ = from_rows({"caption": "c", "text": "t", "label": 1, "n": 2}, **flags)
    assert expected.items() <= record.items()
    with pytest.raises(UsageError, match="has no column 'lable'"):
        build(label_column="lable")


def test_all_bad_lines_are_named_and_can_be_skipped():
    save_images("a.jpg")
    rows = {"file_name": "a.jpg"}, [1], {}, {"file_name": "a.jpg", "text": {}}, {"file_name": "z"}
    save("images/metadata.jsonl", lines(*rows) + '{"file_name": ')
    with pytest.raises(DataError) as caught:
        build()
    assert list(caught.value.details) == [
        "line 2: [1] is not a JSON object",
        "line 3: it has no file_name",
        "line 4: a.jpg: its text {} is not text, a number or a list of them",
        "line 5: z: no such file",
        "line 6: not valid JSON at column 14 (Expecting value)",
    ]
    assert len(build(on_error="skip")[0]) == 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [('{"image": "a.jpg"}', "no row has a 'file_name'"), ("[\n{}\n]", "line 1: not valid JSON")],
)
def test_metadata_that_names_no_picture_is_refused_by_its_cause(text, reason):
    save_images("a.jpg")
    save("images/metadata.jsonl", text)
    with pytest.raises(DataError, match=reason):
        build()


@pytest.mark.parametrize("seed", range(4))
def test_a_split_shares_out_pictures_even_if_the_first_row_has_no_caption(seed):
    names = [f"{number}.jpg" for number in range(6)]
    save_images(*names)
    rows = [{"file_name": name, "text": f"caption {n}"} for name in names[1:] for n in range(2)]
    save("images/metadata.jsonl", lines({"file_name": names[0]}, *rows))
    tfrtool.create("images", "{split}", split="a=0.5,b=0.5", size=2, seed=seed)
    assert [len({each["filename"][0] for each in records_in(name)}) for name in "ab"] == [3, 3]


def save_splits(*splits):
    for split in splits:
        save_images(f"{split}/a.jpg")
        save(f"images/{split}/metadata.jsonl", lines({"file_name": "a.jpg", "text": split}))


def test_each_splits_file_names_the_pictures_beside_it():
    save_splits("train", "test")
    tfrtool.create("images", "{split}.tfrecord")
    for split in (b"train", b"test"):
        (record,) = records_in(f"{split.decode()}.tfrecord")
        assert (record["caption"], record["filename"]) == ([split], [split + b"/a.jpg"])
    (record,), _ = build("images/test/metadata.jsonl")
    assert record["filename"] == [b"test/a.jpg"]


def test_a_lone_split_needs_no_placeholder():
    save_splits("train")
    assert theirs(build()[0]) == [{"caption": [b"train"]}]
    tfrtool.create("images", "{split}.tfrecord")
    assert len(records_in("train.tfrecord")) == 1


def test_two_forms_in_one_folder_are_refused():
    save_images("a.jpg", "b.jpg")
    for form in ("csv", "jsonl"):
        save(f"images/metadata.{form}", FORMS[form])
    with pytest.raises(DataError, match="metadata in several forms"):
        build()


def test_class_folders_stay_classes_until_told_otherwise():
    save_images("cat/a.jpg", "dog/b.jpg")
    save("images/metadata.csv", "file_name,text\ncat/a.jpg,one\ndog/b.jpg,two, three\n")
    records, said = build()
    assert [(r["label"], r.get("caption")) for r in records] == [([0], None), ([1], None)]
    assert "metadata.csv is not read" in said
    assert theirs(build(label_type="text")[0]) == [
        {"caption": [c]} for c in (b"one", b"two, three")
    ]
    assert theirs(build(label_type="none")[0]) == [{}, {}]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("file_name,grade\na.jpg,3\nb.jpg,4\n", {}),
        ("file_name,class,text\na.jpg,3,x\nb.jpg,4,y\n", {}),
        ("file_name,label,text\na.jpg,3,x\nb.jpg,4,y\n", {"label_column": "label"}),
        ("file_name,label,text,xmin,ymin,xmax,ymax\na.jpg,dog,x,1,1,5,5\n", {}),
    ],
)
def test_a_named_csv_that_is_a_label_list_or_boxes_is_read_as_under_any_name(text, flags):
    save_images("a.jpg", "b.jpg")
    save("metadata.csv", text)
    save("other.csv", text)
    assert build("metadata.csv", **flags)[0] == build("other.csv", **flags)[0]


def test_rows_without_a_label_do_not_make_names_numbers():
    records, _ = from_rows({"label": "fox"}, {"label": None}, {"label": None})
    assert [record.get("label_text") for record in records] == [[b"fox"], None, None]


def test_json_lines_with_another_key_for_paths_point_to_the_flag():
    save_images("a.jpg", "b.jpg")
    save("rows.jsonl", lines({"image": "a.jpg"}, {"image": "b.jpg"}))
    with pytest.raises(tfrtool.TfrtoolError, match="--path-column"):
        build("rows.jsonl")
