from pathlib import Path

import pytest

from tests.pictures import build, save, save_images
from tfrtool import DataError, UsageError, create
from tfrtool.sources.classes import format_classes, format_label_map, read_classes

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]


def labels(records):
    return [(*record["filename"], *record["label"], *record["label_text"]) for record in records]


def test_each_folder_is_a_class_and_clutter_is_ignored():
    save_images(
        "dog/deep/1.jpg", "cat/2.PNG", "cat/odd.dat", "cat/._2.PNG", ".cache/3.jpg", "x.jpg"
    )
    for name in ("cat/.DS_Store", "dog/Thumbs.db", "dog/a.txt", "dog/b.txt", "notes/film.mp4"):
        save(f"images/{name}", "no picture")
    records, said = build()
    assert labels(records) == [
        (b"cat/2.PNG", 0, b"cat"),
        (b"cat/odd.dat", 0, b"cat"),
        (b"dog/deep/1.jpg", 1, b"dog"),
    ]
    assert Path("out.classes.txt").read_text() == "cat\ndog\n"
    assert said.splitlines() == [
        "left out 3 files of other kinds: 1 .mp4, 2 .txt.",
        "left out 1 image in no class folder: x.jpg.",
        "no class was made for folders without images: notes. See --classes.",
    ]


def test_a_picture_that_cannot_be_opened_is_not_left_out():
    save_images("cat/1.jpg")
    save("images/cat/2.cr3", b"\0\1\2")
    with pytest.raises(DataError, match=r"2\.cr3: not an image"):
        build()


def test_numbered_folders_sort_as_text_aloud_or_are_numbers_on_request():
    save_images("2/a.jpg", "10/a.jpg")
    records, said = build()
    assert labels(records) == [(b"10/a.jpg", 0, b"10"), (b"2/a.jpg", 1, b"2")]
    assert "--label-type int" in said
    assert [record["label"] for record in build(label_type="int")[0]] == [[10], [2]]


def test_split_folders_are_not_taken_for_classes():
    save_images("train/cat/1.jpg", "train/dog/1.jpg", "val/dog/1.jpg")
    with pytest.raises(UsageError, match="already split into train, val"):
        build()
    created = create("images", "{split}.tfrecord")
    assert [(file.path, file.records) for file in created.files] == [
        ("train.tfrecord", 2),
        ("val.tfrecord", 1),
    ]
    assert created.classes == {0: "cat", 1: "dog"}


def test_classes_that_are_named_like_splits_are_pointed_out():
    save_images("train/1.jpg", "val/1.jpg")
    assert "the classes are train, val, which look like splits" in build()[1]


@pytest.mark.parametrize(
    ("folders", "advice"),
    [
        (["all/cat", "all/dog"], "such as images/all."),
        (["my_train/cat", "my_test/cat", "unseen"], "such as images/my_test."),
        (["cat/images", "dog/images"], ""),
        (["bullet train/a", "bullet train/b", "bus/a"], ""),
    ],
)
def test_folders_that_wrap_the_classes_are_pointed_out(folders, advice):
    save_images(*(f"{folder}/1.jpg" for folder in folders))
    assert build()[1].rpartition("holds them, ")[2] == advice


def test_a_folder_of_archives_says_that_they_are_not_opened():
    save("images/a.tar.gz", "")
    with pytest.raises(DataError, match=r"such as a\.tar\.gz, are not opened"):
        build()


def test_a_flat_folder_needs_a_list_or_no_labels():
    save_images("a.jpg")
    with pytest.raises(DataError, match="no class folders"):
        build()
    assert "label" not in build(label_type="none")[0][0]


def test_a_class_file_keeps_the_ids_of_a_set_that_lacks_a_class():
    save_images("dog/1.jpg")
    save("classes.txt", "cat\ndog\n")
    assert labels(build(classes="classes.txt")[0]) == [(b"dog/1.jpg", 1, b"dog")]
    save_images("dogs/1.jpg")
    with pytest.raises(DataError, match=r"lacks: 'dogs'\. Did you mean 'dog'"):
        build(classes="classes.txt")


def test_a_class_file_names_integer_labels():
    save_images("a.jpg")
    save("classes.txt", "cat\ndog\n")
    save("list.txt", "a.jpg 1")
    assert labels(build("list.txt", classes="classes.txt")[0]) == [(b"a.jpg", 1, b"dog")]
    save("list.txt", "a.jpg 2")
    with pytest.raises(DataError, match="no class has the id 2"):
        build("list.txt", classes="classes.txt")


def test_another_class_file_is_not_replaced_without_force():
    save_images("cat/1.jpg")
    save("out.classes.txt", "mine")
    with pytest.raises(UsageError, match=r"out\.classes\.txt already exists"):
        create("images", "out.tfrecord")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffcat\r\nred fox\r\n\r\n",
        "2:red fox\n1:cat",
        "1 cat\n2 red fox",
        '["cat", "red fox"]',
        '{"cat": 1, "red fox": 2}',
        '{"1": "cat", "2": "red fox"}',
        "# id: 9\nitem { id: 1 name: 'cat' keypoints { id: 5 } }\nitem {name: \"red fox\" id: 2}",
    ],
)
def test_forms_of_class_file(text):
    save("classes", text)
    assert read_classes("classes", 1).pinned == {"cat": 1, "red fox": 2}


@pytest.mark.parametrize("write", [format_label_map, lambda names: format_classes(names, 1)])
@pytest.mark.parametrize(
    "classes", [{1: "it's \\ 猫 }", 2: '"b"'}, {1: "3:4", 2: "16:9"}, {1: "a", 7: "b"}]
)
def test_saved_classes_read_back(write, classes):
    save("classes", write(classes))
    assert read_classes("classes", 1).pinned == {name: n for n, name in classes.items()}


@pytest.mark.parametrize(
    "last_item",
    [
        "item: { id: 02, name: 'x'; display_name: 'dog' },",
        "item { id: 2 name: 'dog' /* last */ note: ? parents: [1 }",
        "item { id = 2 name = 'dog' }",
        "// and then\nitem { id: 2 // the last\n name: 'dog' }}\n```",
        "stray\nitem { id 2 name 'dog' stray }",
        "item { id: 2 name: 'd\\157g'",
    ],
)
def test_slips_in_a_label_map_are_forgiven(last_item):
    save("map", f"item {{ id: 1 name: 'cat' }}\n{last_item}")
    assert read_classes("map", 1).pinned == {"cat": 1, "dog": 2}


@pytest.mark.parametrize(
    "fields", ["id: 1", "id: x name: 'a'", "id: 1 name: 7", "id: 1 name: '\\351'", "id: 1 name: ?"]
)
def test_a_label_map_without_an_id_and_a_name_is_bad_data(fields):
    save("map", f"item {{ {fields} }}")
    with pytest.raises(DataError, match="map: cannot be read as classes"):
        read_classes("map", 1)


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ("item { id: 2 name: 'b'", "line 3 .* expected a } before this item"),
        ("item { id: 2 name: 'b' keypoints { id: 5 }", "line 3 .* expected a } before this item"),
        ("item { id: 2 name: 'b' keypoints { id: 5", "line 3 .* expected a } before this item"),
        ("item id: 2 name: 'b' }", "line 2 .* expected {, found 'id'"),
        ("item { id: 2 name: 'b' id: 4 name: 'd' }", "one item has several ids: 2, 4"),
    ],
)
def test_a_label_map_that_would_lose_an_item_is_refused(second, words):
    save("map", f"item {{ id: 1 name: 'a' }}\n{second}\nitem {{ id: 3 name: 'c' }}")
    with pytest.raises(DataError, match=f"map: .*{words}"):
        read_classes("map", 1)
