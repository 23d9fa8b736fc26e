import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

import tfrtool
from tests.archives import create, pack, picture
from tests.pictures import records_in
from tfrtool.errors import DataError, MissingFileError, UsageError

pytestmark = pytest.mark.usefixtures("workdir")


def sample(key, number):
    members = {"png": picture(number), "cls": f"{number % 2}", "txt": f"é {number}\n", "json": "{}"}
    return {f"{key}.{extension}": data for extension, data in members.items()}


def shards(count=3):
    """Each has the keys b and a, in that order."""
    return [
        pack(f"s/shard-{n:02}.tar", sample("b", 2 * n) | sample("a", 2 * n + 1))
        for n in range(count)
    ]


def read(*inputs, **options):
    said = create(*inputs, shuffle=False, encode="original", size=None, **options)[1]
    return records_in("out.tfrecord"), said


@pytest.mark.parametrize("name", ["s/shard-*.tar", "s/shard-{00..02}.tar", "s"])
def test_each_sample_is_one_record(name):
    shards()
    records, said = read(name)
    assert said == ""
    assert [each["filename"] for each in records] == [
        [f"shard-0{n}.tar/{key}.png".encode()] for n in range(3) for key in "ba"
    ]
    for number, record in enumerate(records):
        assert record["image/encoded"] == [picture(number)]
        assert (record["label"], record["json"]) == ([number % 2], [b"{}"])
        assert record["caption"] == [f"é {number}".encode()]
        assert not {"cls", "txt", "png"} & set(record)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_shards_that_the_shell_names(run, count):
    run("create", *shards(count), "out.tfrecord")
    assert (
        sorted(each["label"] for each in records_in("out.tfrecord"))
        == [[0]] * count + [[1]] * count
    )


def test_several_shards_take_no_labels_and_no_masks():
    pack("other", {"list.csv": "a.png,1"})
    with pytest.raises(UsageError, match="Name only the shards"):
        create(shards(), "other/list.csv")
    with pytest.raises(UsageError, match="no columns, boxes or masks"):
        create(shards(), masks="other")


def test_a_gap_in_a_range_is_an_error():
    shards()
    with pytest.raises(MissingFileError, match=r"shard-03.tar"):
        read("s/shard-{00..999999999}.tar")


def test_a_key_ends_at_the_first_dot_of_the_name():
    files = {"v1.0/a.Seg.PNG": picture(1), "v1.0/b.jpg": picture(2, "JPEG"), "__meta__": "x"}
    files |= {"v1.0/a.JPG": picture(3, "JPEG"), "v1.0/a.CLS": "cat", "v1.0/b.cls": "dog"}
    (a, b), said = read(pack("a.tar", files | {"README.md": "x"}))
    assert (a["image/encoded"], a["seg.png"], a["label"]) == (
        [picture(3, "JPEG")],
        [picture(1)],
        [0],
    )
    assert (b["filename"], b["label"]) == ([b"v1.0/b.jpg"], [1])
    assert said.splitlines() == [
        "left out 1 file of no sample: README.md.",
        "a.tar has several pictures in 1 sample. These are the images, and the others are stored "
        "as bytes: v1.0/a.JPG.",
        "a.tar: of 2 samples, 1 without .seg.png.",
    ]


def test_captions_alone_make_a_shard_and_no_label():
    (record,), said = read(pack("a.tar", {"1.png": picture(1), "1.txt": "a dog"}))
    assert (record["caption"], "label" in record) == ([b"a dog"], False)
    assert "is read as WebDataset" in said


def test_class_folders_with_notes_beside_the_pictures_are_no_shard():
    files = {"cat/1.png": picture(1), "cat/1.json": "", "dog/2.png": picture(2), "dog/2.json": ""}
    assert create(pack("a.tar", files)) == create(pack("a", files))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_as_windows_saves_it(encoding):
    texts = {"1.cls": "3\r\n".encode(encoding), "1.txt": "é\r\nb\r\n".encode(encoding)}
    (record,), _ = read(pack("a.tar", {"1.png": picture(1), **texts}))
    assert (record["label"], record["caption"]) == ([3], ["é\nb".encode()])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"b.png": None}, "has no picture"),
        ({"b.cls": None}, "has no .cls file"),
        ({"b.cls": " "}, "holds no label"),
        ({"b.cls": "x"}, "not a whole number"),
        ({"b.txt": b"\xe9"}, "b.txt: .*UTF-8"),
        ({"b.png": "x"}, "b.png"),
        ({"b.JSON": "x"}, "letter case"),
    ],
)
def test_a_bad_sample_is_named_or_skipped(change, message):
    files = sample("a", 0) | sample("b", 1) | sample("c", 2) | change
    pack("a.tar", {name: data for name, data in files.items() if data})
    with pytest.raises(DataError, match=rf"(?s){message}.*--on-error skip"):
        read("a.tar")
    created = tfrtool.create("a.tar", "out.tfrecord", on_error="skip")
    assert ([each.path[0] for each in created.skipped], created.records) == (["b"], 2)


def test_splits_parts_dry_runs_and_other_processes():
    shards()
    assert tfrtool.create("s/*.tar", "x", dry_run=True).records == 6
    tfrtool.create("s/*.tar", "{split}.tfrecord", split="train=0.66,test=0.34")
    assert sorted(each["label"] for each in records_in("test.tfrecord")) == [[0], [1]]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        tfrtool.create("s/*.tar", "pool@2", executor=pool)
    for part in (0, 1):
        tfrtool.create("s/*.tar", "parts@2", part=(part, 2))
    assert records_in("pool@2") == records_in("parts@2")
    assert len(records_in("pool@2")) == 6


@pytest.mark.parametrize("name", ["s/set-{}-{}.tar", "s/{}/{}.tar"])
def test_names_of_shards_give_the_splits(name):
    for number, split in enumerate(["train", "test", "train"]):
        pack(name.format(split, number), sample("a", number))
    with pytest.raises(UsageError, match="already split into test, train"):
        create("s")
    tfrtool.create("s", "{split}.tfrecord", shuffle=False)
    for split, numbers in ("train", [0, 2]), ("test", [1]):
        captions = [each["caption"] for each in records_in(f"{split}.tfrecord")]
        assert captions == [[f"é {number}".encode()] for number in numbers]


def test_a_shard_of_no_split_mixes_the_splits_with_a_warning():
    for name in ("train", "test", "extra"):
        pack(f"s/{name}.tar", sample("a", 0))
    records, said = read("s")
    assert len(records) == 3
    assert "splits test, train are mixed, since there is no split in the name of s/extra" in said
