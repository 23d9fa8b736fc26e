"""Each way to do each job. `echo | python -m benchmarks.contenders JOB NAME` times one round.

A contender does the job once and returns the seconds, the records, and a function that sums up the
results, which is called after the clock has stopped.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np

import tfrtool
from benchmarks import bucketing, prepared, tables
from benchmarks.data import FLOATS, FOLDER, INTS, TOKENS, WORDS, path_of, table_columns
from benchmarks.timing import drain, totals
from tfrtool.parallel import worker_count

ROUNDS = 5
SHORTEST_ROUND = 1.5  # seconds; a quicker job is done again from its start
OUTPUT = FOLDER / "output"
COMMAND = str(Path(sys.executable).with_name("tfrtool"))
KINDS = {
    **dict.fromkeys(INTS, "int64"),
    **dict.fromkeys(FLOATS, "float"),
    **dict.fromkeys(WORDS, "bytes"),
}
TABLE_SCHEMA = ",".join(f"{name}:{kind}" for name, kind in KINDS.items())
PIXELS = {
    "decode": "raw",
    "dtype": "uint8",
    "shape": [128, 128, 3],
    "scale": 1 / 255,
    "offset": -0.5,
}
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
IMAGENET = {
    "decode": "image",
    "transform": [
        {"random_resized_crop": 224},
        "random_flip",
        {"normalize": {"mean": MEAN, "std": STD}},
    ],
}

# For each pipeline: its input, batch size and schema.
PIPELINES = {
    "raw": ("raw", 128, {"features": {"img_raw": PIXELS, "label": "int64"}}),
    "raw_package": ("raw", 128, {"features": {"img_raw": PIXELS, "label": "int64"}}),
    "table": ("table", 1024, TABLE_SCHEMA),
    "gzip": ("table_gzip", 1024, TABLE_SCHEMA),
    "tokens": ("tokens", 256, f"tokens:int64[{TOKENS}]"),
    "jpeg": ("jpeg", 64, "image:image[128,128,3],label:int64"),
    "imagenet": ("jpeg", 64, {"features": {"image": IMAGENET, "label": "int64"}}),
    "twin": ("table_small", 1024, TABLE_SCHEMA),
    "tutorial": ("table_small", 1024, TABLE_SCHEMA),
    "tutorial_raw": ("raw", 128, {"features": {"img_raw": PIXELS, "label": "int64"}}),
}


def clock(work, records, summary=None):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, records, summary and (lambda: summary(result))


def run(*arguments):
    return subprocess.run(list(map(str, arguments)), check=True, capture_output=True).stdout


def stored_totals(path, schema):
    return totals(tfrtool.TFRecordDataset(path).batch(256).parse(schema))


# Pipelines


@cache  # one dataset serves every round, as it does every epoch
def our_pipeline(job):
    source, size, schema = PIPELINES[job]
    records = tfrtool.TFRecordDataset(path_of(source))
    return records.shuffle(1000).batch(size).parse(schema).prefetch(2)


def ours(job):
    return drain(lambda: our_pipeline(job))


def arrow_batches(schema):
    def read():
        return sum(batch.num_rows for batch in tfrtool.to_arrow(path_of("table"), schema))

    def summary(_):
        batches = tfrtool.to_arrow(path_of("table"), schema)
        return totals({name: batch[name] for name in KINDS} for batch in batches)

    return clock(read, 1_000_000, summary)


def feature_specs(api, job):
    dtypes = {"int64": "int64", "float": "float32", "bytes": "string"}
    fields = tfrtool.Schema.load(PIPELINES[job][2]).features
    return {
        name: api.FixedLenFeature([] if field.decode else field.shape, dtypes[field.type])
        for name, field in fields.items()
    }


def ours_by_record(job):
    source, size, _ = PIPELINES[job]
    specs = feature_specs(tfrtool, job)

    def parse(record):
        features = tfrtool.parse_single_example(record, specs)
        if "img_raw" in features:
            pixels = tfrtool.decode_raw(features["img_raw"], "uint8").reshape([128, 128, 3])
            features["img_raw"] = pixels.astype("float32") * (1 / 255) - 0.5
        return features

    records = tfrtool.TFRecordDataset(path_of(source))
    return drain(lambda: records.map(parse).shuffle(1000).batch(size))


def tf_finish(tf, features, leading):
    if "img_raw" in features:
        pixels = tf.reshape(
            tf.io.decode_raw(features["img_raw"], tf.uint8), [*leading, 128, 128, 3]
        )
        features["img_raw"] = tf.cast(pixels, tf.float32) * (1 / 255) - 0.5
    if "image" in features:
        features["image"] = tf.image.resize(tf.io.decode_jpeg(features["image"], 3), [128, 128])
    return features


def tf_imagenet(tf, features):
    """Only the crop is decoded. It is flipped as bytes, and normalised without broadcasting."""
    corner, size, _ = tf.image.sample_distorted_bounding_box(
        tf.io.extract_jpeg_shape(features["image"]),
        tf.zeros([1, 0, 4]),
        min_object_covered=0,
        aspect_ratio_range=(3 / 4, 4 / 3),
        area_range=(0.08, 1),
        use_image_if_no_bounding_boxes=True,
    )
    crop = tf.io.decode_and_crop_jpeg(features["image"], tf.concat([corner[:2], size[:2]], 0), 3)
    image = tf.image.resize(tf.image.random_flip_left_right(crop), [224, 224])
    mean, std = (np.tile(np.float32(each), (224, 224, 1)) for each in (MEAN, STD))
    return {**features, "image": image * (1 / (255 * std)) - mean / std}


def tf_records(tf, source, **options):
    compression = "GZIP" if source.endswith("gzip") else None
    return tf.data.TFRecordDataset(str(path_of(source)), compression, **options)


@cache
def tuned_pipeline(job):
    import tensorflow as tf

    source, size, _ = PIPELINES[job]
    specs, auto = feature_specs(tf.io, job), tf.data.AUTOTUNE
    dataset = tf_records(tf, source, buffer_size=4 << 20).shuffle(1000)
    if source == "jpeg":  # TensorFlow decodes one image at a time

        def one(record):
            features = tf.io.parse_single_example(record, specs)
            return tf_imagenet(tf, features) if job == "imagenet" else tf_finish(tf, features, [])

        dataset = dataset.map(one, auto).batch(size)
    else:
        many = lambda batch: tf_finish(tf, tf.io.parse_example(batch, specs), [-1])  # noqa: E731
        dataset = dataset.batch(size).map(many, auto)
    return dataset.prefetch(auto)


def tf_tuned(job):
    dataset = tuned_pipeline(job)
    return drain(lambda: dataset)


def tf_tutorial(job):
    import tensorflow as tf

    source, size, _ = PIPELINES[job]
    specs = feature_specs(tf.io, job)
    source = {"table": "table_tenth"}.get(source, source)
    dataset = tf_records(tf, source)
    dataset = dataset.map(lambda r: tf_finish(tf, tf.io.parse_single_example(r, specs), []))
    dataset = dataset.shuffle(1000).batch(size)
    seconds, records, summary = drain(lambda: dataset)
    return seconds, records, summary if source == PIPELINES[job][0] else None


def tfrecord_package(job):
    from tfrecord.reader import tfrecord_loader

    source = {"table": "table_small"}.get(PIPELINES[job][0], PIPELINES[job][0])
    path = str(path_of(source))

    def summary(_):
        rows = tfrecord_loader(path, None)
        return totals({name: np.array([value]) for name, value in row.items()} for row in rows)

    seconds, _, _ = clock(lambda: sum(1 for _ in tfrecord_loader(path, None)), 0)
    return seconds, tfrtool.count_records(path), (lambda: summary(0)) if job == "twin" else None


def plain_read(job):
    path = path_of(PIPELINES.get(job, ("table",))[0])

    def read():
        buffer = bytearray(1 << 20)
        with open(path, "rb", buffering=0) as stream:
            while stream.readinto(buffer):
                pass

    return clock(read, tfrtool.count_records(path))


def inflate_alone(job):
    from zlib_ng import gzip_ng

    def inflate():
        with gzip_ng.open(path_of("table_gzip")) as stream:
            while stream.read(1 << 20):
                pass

    return clock(inflate, tfrtool.count_records(path_of("table")))


def decode_alone(job):
    """Full JPEG decoding on every core, with no resizing."""
    from PIL import Image

    files = list(path_of("large_photos" if job == "create_large" else "photos").glob("*.jpg"))
    with ThreadPoolExecutor(worker_count()) as pool:
        return clock(
            lambda: list(pool.map(lambda f: bool(Image.open(f).load()), files)), len(files)
        )


# Commands and other jobs


def created_totals(_):
    return stored_totals(OUTPUT, "img_raw:raw-uint8[128,128,3],label:int64")


def photo_folder(job):
    folder = path_of("large_photos" if job == "create_large" else "photos")
    OUTPUT.unlink(missing_ok=True)
    return folder, len(list(folder.glob("*.jpg")))


def create_command(job):
    folder, count = photo_folder(job)
    command = (COMMAND, "create", folder, folder / "labels.txt", OUTPUT)
    return clock(lambda: run(*command), count, created_totals)


def repack_command(job):
    """The same pictures and result as `create_command`, from records that hold the files."""
    folder, count = photo_folder(job)
    build = partial(tfrtool.create, folder, folder / "labels.txt", size="none", encode="original")
    records = path_of("photo_records", build)
    command = (COMMAND, "repack", records, "-o", OUTPUT, "--size", 128, "--encode", "raw")
    return clock(lambda: run(*command), count, created_totals)


def tutorial_script(job, *pool):
    folder, count = photo_folder(job)
    seconds = float(run(sys.executable, "-m", "benchmarks.tutorial_script", folder, OUTPUT, *pool))
    return seconds, count, lambda: created_totals(None)


def read_records(job):
    path = path_of("table")
    return clock(
        lambda: sum(map(len, tfrtool.read_records(path))), 1_000_000, lambda n: {"bytes": n}
    )


def tf_read(job):
    import tensorflow as tf

    dataset = tf_records(tf, "table", buffer_size=4 << 20).batch(1024).prefetch(tf.data.AUTOTUNE)

    def read():
        return sum(sum(map(len, batch)) for batch in dataset.as_numpy_iterator())

    return clock(read, 1_000_000, lambda size: {"bytes": size})


def inspect_command(job):
    path, records = (
        (path_of("table"), 1_000_000) if job == "statistics" else (path_of("table_tiny"), 1)
    )
    return clock(lambda: run(COMMAND, "inspect", path), records)


def write_arrays(job):
    columns = table_columns(200_000)

    def write():
        tfrtool.write_records(OUTPUT, tfrtool.encode_examples(columns))

    return clock(write, 200_000, lambda _: stored_totals(OUTPUT, TABLE_SCHEMA))


def example_loop(job):
    import tensorflow as tf

    columns = table_columns(200_000)
    lists = {"int64": tf.train.Int64List, "float": tf.train.FloatList, "bytes": tf.train.BytesList}

    def write():
        values = [(n, f"{KINDS[n]}_list", lists[KINDS[n]], c.tolist()) for n, c in columns.items()]
        with tf.io.TFRecordWriter(str(OUTPUT)) as writer:
            for row in range(200_000):
                feature = {
                    name: tf.train.Feature(**{kind: make(value=[column[row]])})
                    for name, kind, make, column in values
                }
                example = tf.train.Example(features=tf.train.Features(feature=feature))
                writer.write(example.SerializeToString())

    return clock(write, 200_000, lambda _: stored_totals(OUTPUT, TABLE_SCHEMA))


def jsonl_command(job):
    def summary(text):
        return {"sum": sum(json.loads(line)["int_03"][0] for line in text.splitlines())}

    return clock(
        lambda: run(COMMAND, "parse", path_of("table_tenth"), "--format", "jsonl"), 100_000, summary
    )


def message_to_json(job):
    import tensorflow as tf
    from google.protobuf.json_format import MessageToJson

    def convert():
        records = tfrtool.read_records(path_of("table_tenth"))
        return [MessageToJson(tf.train.Example.FromString(each), indent=None) for each in records]

    def summary(lines):
        features = (json.loads(line)["features"]["feature"] for line in lines)
        return {"sum": sum(int(each["int_03"]["int64List"]["value"][0]) for each in features)}

    return clock(convert, 100_000, summary)


CONTENDERS = {
    "tfrtool": ours,
    "NumPy batches": lambda job: ours("table"),
    "to_arrow": lambda job: arrow_batches(TABLE_SCHEMA if job == "arrow" else None),
    "tfrtool, record by record": ours_by_record,
    "tuned tf.data": lambda job: tf_tuned("table" if job == "statistics" else job),
    "tutorial tf.data": tf_tutorial,
    "tfrecord package": tfrecord_package,
    "plain read": plain_read,
    "inflating alone": inflate_alone,
    "JPEG decoding alone": decode_alone,
    "tfrtool create": create_command,
    "tfrtool repack": repack_command,
    "tutorial script": tutorial_script,
    "script on a pool": lambda job: tutorial_script(job, "pool"),
    "read_records": read_records,
    "tf.data, batched": tf_read,
    "tfrtool inspect": inspect_command,
    "import tensorflow": lambda job: clock(
        lambda: run(sys.executable, "-c", "import tensorflow"), 1
    ),
    "tfrtool --help": lambda job: clock(lambda: run(COMMAND, "--help"), 1),
    "encode_examples": write_arrays,
    "tf.train.Example loop": example_loop,
    "tfrtool parse": jsonl_command,
    "MessageToJson loop": message_to_json,
    **bucketing.CONTENDERS,
    **prepared.CONTENDERS,
    **tables.CONTENDERS,
}


def main(job, name):
    """Run a round for each line of input. Only the first sums up its results."""
    for number, _ in enumerate(sys.stdin):
        seconds = records = 0
        while seconds < SHORTEST_ROUND:
            more_seconds, more_records, summary = CONTENDERS[name](job)
            seconds, records = seconds + more_seconds, records + more_records
        sums = summary() if summary and not number else None
        print(json.dumps({"rate": records / seconds, "totals": sums}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
