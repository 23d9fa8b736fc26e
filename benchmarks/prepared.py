"""Folders that TFDS prepared, read by `load` and by TFDS on tf.data."""

import io
import subprocess
import sys
import time
from itertools import cycle

import numpy as np
from PIL import Image

import tfrtool
from benchmarks.data import path_of
from benchmarks.timing import drain

WEIGHTS, BUFFER, BATCH, CROP = [0.6, 0.4], 10_000, 64, 224
IMPORT_TFDS = """
from tensorflow_datasets.core.utils import gcs_utils
gcs_utils._is_gcs_disabled = True
import tensorflow_datasets as tfds
"""


def _tfds():
    """TFDS, which is told not to look each dataset up in its public bucket."""
    names = {}
    exec(IMPORT_TFDS, names)
    return names["tfds"]


def _as_dataset(folder, **options):
    """Without TFDS's cache of small datasets, which only slows a single pass down."""
    tfds = _tfds()
    config = tfds.ReadConfig(try_autocache=False)
    return tfds.builder_from_directory(folder).as_dataset("train", read_config=config, **options)


def _pictures(side, format):
    for file in sorted(path_of("photos").glob("*.jpg"))[:400]:
        with Image.open(file) as photo:
            photo.resize((side, side)).save(stream := io.BytesIO(), format, quality=90)
        yield stream.getvalue()


def _prepare(folder, features, columns, shards):
    """`columns` has each record's stored keys. TFDS writes the metadata."""
    tfds, payloads = _tfds(), list(map(tfrtool.encode_example, columns))
    parts = [payloads[number::shards] for number in range(shards)]
    for number, part in enumerate(parts):
        tfrtool.write_records(folder / f"data-train.tfrecord-{number:05}-of-{shards:05}", part)
    tfds.folder_dataset.write_metadata(
        data_dir=folder,
        features=tfds.features.FeaturesDict(features),
        split_infos=[tfds.core.SplitInfo("train", list(map(len, parts)), num_bytes=1)],
        version="1.0.0",
        check_data=False,
    )


def _write_images(folder, side, format, count):
    kinds, pictures = _tfds().features, cycle(_pictures(side, format))
    image = kinds.Image(shape=(side, side, 3), encoding_format=format)
    rows = ({"image": next(pictures), "label": number % 10} for number in range(count))
    _prepare(folder, {"image": image, "label": kinds.ClassLabel(num_classes=10)}, rows, 4)


def _write_robots(folder):
    """Two RLDS datasets of about 20,000 steps in all, in episodes of 20 to 60, with two cameras."""
    kinds, noise = _tfds().features, np.random.default_rng(0)
    vector = kinds.Tensor(shape=(7,), dtype=np.float32)
    cameras = {"image": 256, "wrist": 128}
    frames = {name: cycle(_pictures(side, "jpeg")) for name, side in cameras.items()}
    seen = {n: kinds.Image(shape=(s, s, 3), encoding_format="jpeg") for n, s in cameras.items()}
    step = {"observation": {**seen, "state": vector}, "action": vector, "instruction": kinds.Text()}

    def episode(length):
        return {
            **{f"steps/observation/{n}": [next(frames[n]) for _ in range(length)] for n in frames},
            "steps/observation/state": noise.random(7 * length, np.float32),
            "steps/action": noise.random(7 * length, np.float32),
            "steps/instruction": ["put the spoon in the pot"] * length,
        }

    for name, episodes in (("a", 300), ("b", 200)):
        rows = map(episode, noise.integers(20, 61, episodes))
        _prepare(folder / name, {"steps": kinds.Dataset(step)}, rows, 8)


_MAKERS = {
    "tfds_robots": _write_robots,
    "tfds_images": lambda folder: _write_images(folder, 256, "jpeg", 8000),
    "tfds_small_images": lambda folder: _write_images(folder, 32, "png", 50_000),
}


def _folder(job):
    return path_of(job, _MAKERS[job])


def our_robots(job):
    def steps(episode):
        seen = episode["steps"]["observation"]
        return tfrtool.Dataset.from_tensor_slices({**seen, "action": episode["steps"]["action"]})

    keep = ["steps/action", "steps/observation/image", "steps/observation/state"]
    sources = [
        tfrtool.load(_folder(job) / name, keep=keep, decode=False, shuffle_files=True)
        for name in "ab"
    ]
    mixed = tfrtool.Dataset.sample_from_datasets([s.flat_map(steps) for s in sources], WEIGHTS)
    crop = {"features": {"image": {"decode": "image", "transform": [{"random_crop": CROP}]}}}
    return drain(lambda: mixed.shuffle(BUFFER).batch(BATCH).decode(crop).prefetch(2))


def tfds_robots(job):
    """Pictures stay encoded until after the shuffle, and only their crops are decoded."""
    tfds = _tfds()
    import tensorflow as tf

    def source(name):
        decoders = {"steps": tfds.decode.SkipDecoding()}  # PartialDecoding cannot enter `steps`
        return _as_dataset(_folder(job) / name, shuffle_files=True, decoders=decoders)

    def steps(episode):
        seen = {key: episode["steps"]["observation"][key] for key in ("image", "state")}
        return tf.data.Dataset.from_tensor_slices({**seen, "action": episode["steps"]["action"]})

    def cropped(step):
        window = tf.concat([tf.random.uniform([2], 0, 256 - CROP + 1, tf.int32), [CROP] * 2], 0)
        return {**step, "image": tf.io.decode_and_crop_jpeg(step["image"], window, 3)}

    mixed = tf.data.Dataset.sample_from_datasets([source(n).flat_map(steps) for n in "ab"], WEIGHTS)
    batches = mixed.shuffle(BUFFER).map(cropped, tf.data.AUTOTUNE).batch(BATCH)
    return drain(lambda: batches.prefetch(tf.data.AUTOTUNE))


def our_images(job):
    images = tfrtool.load(_folder(job))
    return drain(lambda: images.batch(BATCH).prefetch(2))


def tfds_images(job):
    images = _as_dataset(_folder(job))
    return drain(lambda: images.batch(BATCH).prefetch(-1))


def _first_element(code):
    """The time of a new process, up to its first element. It then exits without tidying up."""
    folder = str(_folder("tfds_robots") / "a")
    program = f"folder = {folder!r}\n{code}\nimport os; os._exit(0)"
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
    return time.perf_counter() - started, 1, None


CONTENDERS = {
    "load, robotics": our_robots,
    "TFDS, robotics": tfds_robots,
    "load": our_images,
    "TFDS": tfds_images,
    "load, first element": lambda job: _first_element(
        "import tfrtool; next(iter(tfrtool.load(folder)))"
    ),
    "TFDS, first element": lambda job: _first_element(
        IMPORT_TFDS + "next(iter(tfds.builder_from_directory(folder).as_dataset('train')))"
    ),
}
