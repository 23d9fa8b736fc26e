"""Folders as TFDS prepares them, written from the format's definition."""

import json
import shutil
from pathlib import Path

from tests.support import example, framed, ints

FIRST_SHARD = "data-train.tfrecord-00000-of-00003"  # of a train split of three


def feature(class_name, key, **content):
    return {"pythonClassName": f"tensorflow_datasets.core.features.x.{class_name}", key: content}


def group(**features):
    return feature("FeaturesDict", "featuresDict", features=features)


def sequence(inner, class_name="Sequence"):
    return feature(class_name, "sequence", feature=inner, length="-1")


def shape(*sizes):
    return {"dimensions": list(map(str, sizes))}


def tensor(dtype, *sizes, **more):
    return feature("Tensor", "tensor", dtype=dtype, shape=shape(*sizes), **more)


def image(dtype="uint8", channels=3):
    return feature("Image", "image", dtype=dtype, shape=shape(-1, -1, channels))


def label(classes):
    return feature("ClassLabel", "classLabel", numClasses=str(classes))


def prepare(folder, features, splits, **more):
    """`splits` has, for each name, the payloads of each shard."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for split, shards in splits.items():
        for number, payloads in enumerate(shards):
            name = f"data-{split}.tfrecord-{number:05}-of-{len(shards):05}"
            (folder / name).write_bytes(framed(*payloads))
    listed = [
        {"name": split, "shardLengths": [str(len(each)) for each in shards]}
        for split, shards in splits.items()
    ]
    info = {"name": "data", "version": "1.0.0", "splits": listed, **more}
    (folder / "dataset_info.json").write_text(json.dumps(info))
    (folder / "features.json").write_text(json.dumps(features))
    return folder


def corrected_rlds(corpus, folder):
    """A copy of the corpus's RLDS dataset, whose shard was cut to 5 of its 25 records."""
    for path in (corpus / "records/tfds-octo").iterdir():
        shutil.copyfile(path, folder / path.name)
    info = folder / "dataset_info.json"
    info.write_text(info.read_text().replace('"25"', '"5"'))
    return folder


def numbered(*numbers):
    return [example({"id": ints(n), "label": ints(n % 2)}) for n in numbers]


def ids(dataset):
    return [int(each["id"]) for each in dataset]
