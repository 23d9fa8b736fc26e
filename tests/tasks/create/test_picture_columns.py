"""A table's column of pictures goes the way of pictures from a folder."""

import json
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import tfrtool
from tests.pictures import encoded, save
from tfrtool import DataError, TfrtoolWarning, UsageError

pytestmark = pytest.mark.usefixtures("workdir")

IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def grey(level):
    return encoded(Image.new("RGB", (6, 4), (level,) * 3), "PNG")


def cell(level):
    return {"bytes": grey(level), "path": f"{level}.png"}


def table(cells, names=None, **columns):
    features = {"image": {"_type": "Image"}}
    if names:
        features["label"] = {"names": names, "_type": "ClassLabel"}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.table({"image": pa.array(cells, IMAGE), **columns}, metadata=metadata)


def write(path, *arguments, **columns):
    pq.write_table(table(*arguments, **columns), path)


def rows(files="out"):
    examples = map(tfrtool.decode_example, tfrtool.read_records(files))
    return [{name: values.tolist() for name, values in each.items()} for each in examples]


def column(name, files="out"):
    return [row.get(name) for row in rows(files)]


@pytest.mark.parametrize(
    "settings",
    [
        {"size": 3},
        {"encode": "original"},
        {"layout": "imagenet"},
        {"layout": "tfds", "size": 2, "mode": "gray"},
        {"layout": "minimal", "image_key": "x", "label_key": "y"},
    ],
)
def test_records_and_classes_equal_those_from_a_folder(settings):
    cells = [{"bytes": grey(n), "path": path} for n, path in enumerate(["cat/a.png", "dog/b.png"])]
    for each in cells:
        save(f"images/{each['path']}", each["bytes"])
    write("t.parquet", cells, ["cat", "dog"], label=[0, 1])
    expected = tfrtool.create("images", "folder", shuffle=False, **settings)
    created = tfrtool.create("t.parquet", "out", **settings)
    assert Path("out").read_bytes() == Path("folder").read_bytes()
    assert Path("out.classes.txt").read_text() == Path("folder.classes.txt").read_text()
    assert (created.features, created.classes) == (expected.features, expected.classes)


def test_without_those_flags_the_column_is_stored_as_it_is():
    write("t.parquet", [cell(1)], ["cat"], label=[0])
    with pytest.warns(TfrtoolWarning, match="OUTER/INNER"):
        tfrtool.create("t.parquet", "out")
    assert rows() == [{"image/bytes": [grey(1)], "image/path": [b"1.png"], "label": [0]}]


def test_ids_stay_those_of_the_table_and_other_columns_are_kept():
    write("t.parquet", [{"bytes": grey(7)}], ["z", "a"], label=[1], width=[6], tags=[["p", "q"]])
    assert tfrtool.create("t.parquet", "out", size=1).classes == {0: "z", 1: "a"}
    assert rows() == [
        {
            "img_raw": [b"\7\7\7"],
            "width": [1],
            "height": [1],
            "depth": [3],
            "filename": [b"t.parquet#0"],
            "label": [1],
            "label_text": [b"a"],
            "source/width": [6],
            "tags": [b"p", b"q"],
        }
    ]


def test_withheld_labels_are_left_out_and_counted():
    write("t.parquet", [cell(0)] * 2, ["cat"], label=[0, -1])
    with pytest.warns(TfrtoolWarning, match="1 image has no label"):
        tfrtool.create("t.parquet", "out", layout="imagenet")
    assert column("image/class/label") == [[1], None]


def test_tables_with_different_classes_are_numbered_by_name():
    write("a.parquet", [cell(0)], ["dog"], label=[0])
    write("b.parquet", [cell(1)], ["cat", "dog"], label=[0])
    with pytest.warns(TfrtoolWarning, match="numbered anew"):
        tfrtool.create("*.parquet", "out", size=1)
    assert column("label") == [[1], [0]]
    with pytest.warns(TfrtoolWarning) as caught:
        tfrtool.create("*.parquet", "plain")
    assert "stand for other classes in b.parquet than in a.parquet" in str(caught[0].message)
    save("classes.txt", "5:cat\n9:dog\n")
    tfrtool.create("*.parquet", "pinned", size=1, classes="classes.txt")
    assert column("label", "pinned") == [[9], [5]]


def test_text_is_a_class_name_or_a_caption_even_in_a_stream():
    source = table([cell(0), cell(1)], kind=["dog", "cat"])
    tfrtool.create(source.to_reader(), "out", size=1, label_column="kind")
    assert column("label") == [[1], [0]]
    tfrtool.create(source, "text", size=1, label_column="kind", label_type="text")
    assert column("caption", "text") == [[b"dog"], [b"cat"]]


def test_a_binary_column_holds_pictures_too():
    columns = {"content": [grey(9)], "label": [0.5], "image/format": ["png"]}
    pq.write_table(pa.table(columns), "t.parquet")
    tfrtool.create("t.parquet", "out", size=1)
    assert (column("image/format"), column("source/image/format")) == ([None], [[b"png"]])
    assert (column("img_raw"), column("label")) == ([[b"\t\t\t"]], [[0.5]])


def test_a_row_that_only_names_its_picture_finds_it_beside_the_table():
    save("data/a.png", grey(5))
    write("data/t.parquet", [{"path": "a.png"}])
    tfrtool.create("data/t.parquet", "out", size=1)
    assert column("img_raw") == [[b"\5\5\5"]]


@pytest.mark.parametrize(
    ("bad", "label", "reason"),
    [
        ({"bytes": grey(0)[:40]}, 0, ""),
        (None, 0, "there is no image in 'image'"),
        ({"path": "gone.png"}, 0, "only the path gone.png"),
        ({"path": "memory://a.png"}, 0, "only the URL"),
        (cell(0), 2, "no class has the id 2"),
    ],
)
def test_a_bad_row_is_named_or_skipped(bad, label, reason):
    write("a.parquet", [cell(1)], ["cat"], label=[0])
    write("b.parquet", [cell(2), bad, cell(3)], ["cat"], label=[0, label, 0])
    with pytest.raises(DataError, match=f"b.parquet: record 1: .*{reason}.*--on-error skip"):
        tfrtool.create("*.parquet", "out", size=1)
    assert sorted(os.listdir()) == ["a.parquet", "b.parquet"]
    (skipped,) = tfrtool.create("*.parquet", "out", size=1, on_error="skip").skipped
    assert str(skipped).startswith("b.parquet: record 1: ")
    assert column("filename") == [[b"1.png"], [b"2.png"], [b"3.png"]]


def test_nothing_is_written_if_every_row_is_skipped():
    write("t.parquet", [{"bytes": b"text"}], ["cat"], label=[0])
    with pytest.raises(DataError, match="no image could be read"):
        tfrtool.create("t.parquet", "out", size=1, on_error="skip")
    assert os.listdir() == ["t.parquet"]


def test_splits_keep_the_classes_in_proportion_and_a_dry_run_foretells_them():
    for name, label in ("a", 0), ("b", 1):
        write(f"{name}.parquet", [cell(1)] * 10, ["cat", "dog"], label=[label] * 10)
    settings = {"size": 2, "split": "train=0.8,val=0.2"}
    planned = tfrtool.create("*.parquet", "{split}", dry_run=True, **settings)
    assert sorted(os.listdir()) == ["a.parquet", "b.parquet"]
    created = tfrtool.create("*.parquet", "{split}", **settings)
    assert (planned.files, planned.features) == (created.files, created.features)
    assert column("label", "val") == [[0], [0], [1], [1]]


def test_threads_and_an_executor_give_the_same_bytes():
    for index in range(3):
        write(f"{index}.parquet", [cell(20 * index + n) for n in range(20)])
    with ProcessPoolExecutor(2) as pool:
        for name, how in {"a": {"jobs": 1}, "b": {"jobs": 3}, "c": {"executor": pool}}.items():
            tfrtool.create("*.parquet", name, size=1, **how)
            assert column("img_raw", name) == [[bytes([n] * 3)] for n in range(60)]
    assert Path("a").read_bytes() == Path("b").read_bytes() == Path("c").read_bytes()


def test_columns_that_do_not_follow_a_resize_are_named():
    write("t.parquet", [cell(0)], mask=pa.array([cell(1)], IMAGE), bbox=[[0, 0, 2, 2]])
    with pytest.warns(TfrtoolWarning, match="only 'image' is resized, and not 'mask', 'bbox'"):
        tfrtool.create("t.parquet", "out", size=1)
    assert column("mask/bytes") == [[grey(1)]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mode": "gray"}, "add --size, --encode or --layout"),
        ({"size": 1, "resume": True}, "--resume is for images that are files"),
        ({"size": 1, "part": "0/2"}, "--part is for images that are files"),
        ({"layout": "detection"}, "cannot take boxes or masks"),
        ({"size": 1, "masks": "m"}, "--masks is for images"),
        ({"size": 1, "path_column": "imag"}, "Did you mean 'image'"),
        ({"size": 1, "label_column": "lable"}, "Did you mean 'label'"),
        ({"size": 1, "label_type": "float"}, "does not suit 'label'"),
    ],
)
def test_flags_that_do_not_suit_are_refused(settings, message):
    write("t.parquet", [cell(0)], label=[0])
    with pytest.raises(UsageError, match=message):
        tfrtool.create("t.parquet", "out@2", **settings)


def test_audio_is_not_taken_for_pictures():
    metadata = {"huggingface": '{"info": {"features": {"image": {"_type": "Audio"}}}}'}
    with pytest.raises(UsageError, match="has no column of images"):
        tfrtool.create(table([cell(0)]).replace_schema_metadata(metadata), "out", size=1)
