"""The real TFDS and `tfrecord` packages load what `index` wrote."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tensorflow_datasets.core.utils import gcs_utils

from tests.readable import encoded

gcs_utils._is_gcs_disabled = True  # or TFDS would look each dataset up in its public bucket

import tensorflow_datasets as tfds  # noqa: E402

import tfrtool  # noqa: E402

pytestmark = pytest.mark.usefixtures("workdir")

NOISE = np.random.default_rng(0)


def write(name, rows):
    tfrtool.write_records(name, map(tfrtool.encode_example, rows))


def load(folder, split="train"):
    """The split's records in the order of its shards."""
    config = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    dataset = tfds.builder_from_directory(folder).as_dataset(split=split, read_config=config)
    return list(dataset.as_numpy_iterator())


def with_tfrecord(code):
    """In a process of its own, since that package's protobuf classes clash with TensorFlow's."""
    return subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.PIPE).stdout


def test_the_index_equals_that_of_the_tfrecord_package():
    write("a", ({"v": NOISE.bytes(size)} for size in NOISE.integers(0, 30000, 200)))
    tfrtool.index("a")
    with_tfrecord("from tfrecord.tools.tfrecord2idx import create_index; create_index('a', 'b')")
    assert Path("a.idx").read_text() == Path("b").read_text()


@pytest.mark.filterwarnings("ignore:DALI")
def test_the_tfrecord_package_shares_records_out_by_the_index():
    for name in ("a", "a.gz"):
        write(name, ({"id": number, "pad": bytes(number)} for number in range(30)))
        tfrtool.index(name)
    shares = with_tfrecord("""
from tfrecord.reader import tfrecord_loader as load
print([
    [int(row["id"][0]) for row in load(name, name + ".idx", ["id"], (n, 3), compression_type=kind)]
    for name, kind in (("a", None), ("a.gz", "gzip"))
    for n in range(3)
])
""")
    assert json.loads(shares) == np.arange(30).reshape(3, 10).tolist() * 2


def test_tfds_loads_a_created_dataset_with_its_splits_pixels_and_class_names(sample_data):
    tfrtool.create(sample_data / "images", "all.tfrecord")
    tfrtool.repack("all.tfrecord", "d/shapes-{split}@2.tfrecord", split="train=0.75,test=0.25")
    tfrtool.index("d", format="tfds", classes="all.classes.txt")
    info = tfds.builder_from_directory("d").info
    assert info.name == "shapes"
    assert info.features["label"].names == ["circle", "square", "star", "triangle"]
    for split in ("train", "test"):
        stored = list(
            map(tfrtool.decode_example, tfrtool.read_records(f"d/shapes-{split}@2.tfrecord"))
        )
        loaded = load("d", split)
        assert info.splits[split].num_examples == len(loaded) == len(stored) > 0
        for ours, theirs in zip(stored, loaded, strict=True):
            assert theirs["img_raw"].shape == (128, 128, 3)
            assert theirs["img_raw"].tobytes() == ours["img_raw"][0]
            assert (theirs["label"], theirs["filename"]) == (ours["label"][0], ours["filename"][0])


@pytest.mark.parametrize(
    "name", ["out.tfrecords", "pets-train.tfrecord-00000-of-00001", "猫 {1}", "x_train@5.tfrec"]
)
def test_tfds_finds_files_of_any_name_and_slices_them(name):
    write(f"d/{name}", ({"id": number} for number in range(4)))
    tfrtool.index("d", format="tfds")
    assert [row["id"] for row in load("d", "train[1:]")] == [1, 2, 3]


@pytest.mark.parametrize(
    ("channels", "dtype"), [(1, np.uint8), (3, np.uint8), (4, np.uint8), (1, np.uint16)]
)
def test_tfds_decodes_pictures_without_loss(channels, dtype):
    pictures = [NOISE.integers(0, np.iinfo(dtype).max, (n, 9, channels), dtype) for n in (5, 6)]
    write("d/a", ({"image": encoded(pixels)} for pixels in pictures))
    tfrtool.index("d", format="tfds")
    assert [row["image"].tolist() for row in load("d")] == [each.tolist() for each in pictures]


def test_tfds_takes_the_imagenet_keys_and_a_colour_picture_after_grey_ones():
    grey, red = np.full((8, 8), 90, np.uint8), np.full((8, 8, 3), (255, 0, 0), np.uint8)
    rows = [
        {"image/encoded": data, "image/class/label": label, "image/class/text": text}
        for data, label, text in ((encoded(grey, "jpeg"), 1, "猫"), (encoded(red), 2, "dog"))
    ]
    write("d/a", rows)
    tfrtool.index("d", format="tfds")
    features = tfds.builder_from_directory("d").info.features
    assert features["image/class/label"].names == ["0", "猫", "dog"]
    assert features["image/encoded"].shape == (8, 8, 3)
    assert [row["image/encoded"][0, 0].tolist() for row in load("d")] == [[90] * 3, [255, 0, 0]]


def test_tfds_takes_lists_gaps_and_a_schemas_shapes():
    rows = [
        {"xy": [0.5, 1.5], "tags": ["a", "b"], "n": 7, "box": [1.0] * 8, "raw": b"\1\0\2\0"},
        {"xy": [2.5, 3.5], "tags": None, "box": [2.0] * 4, "raw": b"\3\0\4\0"},
    ]
    write("d/a", rows)
    schema = {"box": {"type": "float", "shape": [None, 4]}}
    schema["raw"] = {"decode": "raw", "dtype": "int16", "shape": [2]}
    tfrtool.index("d", format="tfds", schema={"features": schema})
    assert [{key: value.tolist() for key, value in row.items()} for row in load("d")] == [
        {"xy": [0.5, 1.5], "tags": [b"a", b"b"], "n": [7], "box": [[1] * 4] * 2, "raw": [1, 2]},
        {"xy": [2.5, 3.5], "tags": [], "n": [], "box": [[2] * 4], "raw": [3, 4]},
    ]


@pytest.mark.filterwarnings("ignore::tfrtool.TfrtoolWarning")
def test_tfds_loads_every_file_of_examples_in_the_corpus(corpus):
    loaded = 0
    for number, path in enumerate(sorted((corpus / "records").glob("*/**/*"))):
        try:
            records = tfrtool.repack(path, f"{number}/a.tfrecord", range=":200").records
        except tfrtool.TfrtoolError:  # a folder or a sidecar
            continue
        if tfrtool.summarize(str(number)).payload == "example":
            tfrtool.index(str(number), format="tfds")
            assert len(load(str(number))) == records, path
            loaded += 1
    assert loaded >= 10
