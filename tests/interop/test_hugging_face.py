"""`create` on the Parquet files that Hugging Face's `datasets` writes. Nothing is downloaded."""

from pathlib import Path

import pytest
from PIL import Image

import tfrtool
from tests.pictures import encoded, save

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]

NAMES = ["tabby", "beagle", "carp"]


@pytest.fixture
def datasets(workdir, monkeypatch):
    for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("HF_HOME", str(workdir / "cache"))
    import datasets

    return datasets


def grey(level):
    return Image.new("RGB", (8, 6), (level,) * 3)


def column(files, name):
    return [tfrtool.decode_example(each)[name].tolist() for each in tfrtool.read_records(files)]


def test_shards_of_a_classification_dataset(datasets):
    features = {
        "img": datasets.Image(),
        "species": datasets.ClassLabel(names=NAMES),
        "id": datasets.Value("int32"),
    }
    data = {"img": list(map(grey, range(6))), "species": [0, 1, 2] * 2, "id": list(range(6))}
    dataset = datasets.Dataset.from_dict(data, features=datasets.Features(features))
    Path("data").mkdir()
    for index in range(2):
        dataset.shard(2, index).to_parquet(f"data/train-0000{index}-of-00002.parquet")
    dataset.select([5]).to_parquet("data/test-00000-of-00001.parquet")

    created = tfrtool.create("data", "{split}.tfrecord", size=1)
    assert created.classes == dict(enumerate(NAMES))
    assert column("train.tfrecord", "img_raw") == [[bytes([n] * 3)] for n in range(6)]
    assert column("train.tfrecord", "label_text") == [[name.encode()] for name in NAMES * 2]
    assert column("test.tfrecord", "id") == [[5]]

    tfrtool.create(dataset.with_format("arrow")[:], "frame", layout="imagenet")
    assert column("frame", "image/class/label") == [[1], [2], [3]] * 2
    tfrtool.create("data/train-*", "plain")
    stored = dataset.cast_column("img", datasets.Image(decode=False))
    assert column("plain", "img/bytes") == [[row["img"]["bytes"]] for row in stored]


def test_images_that_are_only_paths_with_several_labels_each(datasets):
    save("a.png", encoded(grey(9)))
    labels = datasets.Sequence(datasets.ClassLabel(names=NAMES))
    features = datasets.Features({"image": datasets.Image(), "labels": labels})
    data = {"image": ["a.png"] * 2, "labels": [[0, 2], []]}
    datasets.Dataset.from_dict(data, features=features).to_parquet("t.parquet")
    tfrtool.create("t.parquet", "out", layout="tfds")
    assert column("out", "image") == [[Path("a.png").read_bytes()]] * 2
    assert column("out", "label") == [[0, 2], []]
    assert column("out", "label_text") == [[b"tabby", b"carp"], []]
