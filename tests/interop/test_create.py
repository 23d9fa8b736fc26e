"""TensorFlow reads and decodes what `create` writes."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tensorflow as tf
from PIL import Image, ImageOps

import tfrtool
from tests.pictures import encoded, marked, save
from tests.support import corpus_folder

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]

# Those that come with scikit-image, so that nothing is downloaded. Some are greyscale.
PHOTOGRAPHS = ("astronaut.png", "camera.png", "chelsea.png", "coffee.png", "rocket.jpg", "moon.png")

BYTES = tf.io.FixedLenFeature([], tf.string)
INTEGER = tf.io.FixedLenFeature([], tf.int64)


def collect(source):
    """Copy real pictures to `images`, and label each with its position in the returned list."""
    if source == "photographs":
        paths = [Path(skimage.data.data_dir, name) for name in PHOTOGRAPHS]
    else:
        paths = sorted((corpus_folder() / "images").glob("*/*"))
    Path("images").mkdir()
    save("labels.txt", "".join(f"{path.name} {label}\n" for label, path in enumerate(paths)))
    return [shutil.copy(path, "images") for path in paths]


def tutorial_parse(payload):
    features = tf.io.parse_single_example(payload, {"label": INTEGER, "img_raw": BYTES})
    image = tf.reshape(tf.io.decode_raw(features["img_raw"], tf.uint8), [128, 128, 3])
    return tf.cast(image, tf.float32) * (1.0 / 255) - 0.5, tf.cast(features["label"], tf.int32)


@pytest.mark.parametrize("source", ["photographs", "corpus"])
def test_the_tutorials_pipeline_gives_the_same_batches_as_iterate(source, run, sample_data):
    paths = collect(source)
    run("create", "images", "labels.txt", "out.tfrecords")
    records = tf.data.TFRecordDataset("out.tfrecords").map(tutorial_parse)
    images, labels = next(records.shuffle(1000, seed=1).repeat().batch(128).as_numpy_iterator())
    assert (images.shape, images.dtype, labels.dtype) == ((128, 128, 128, 3), "float32", "int32")
    assert set(labels) == set(range(len(paths)))

    schema = sample_data / "schema.json"
    ours = tfrtool.TFRecordDataset("out.tfrecords").shuffle(1000, seed=1).repeat().batch(128)
    batch = next(iter(ours.parse(tfrtool.Schema.load(schema))))
    assert np.array_equal(batch["label"], labels)
    assert np.array_equal(batch["img_raw"], images)

    flags = ["--shuffle", 1000, "--seed", 1, "--repeat", "forever", "--batch", 16, "--take", 1]
    printed = run("iterate", "out.tfrecords", "--schema", schema, *flags, "--format", "jsonl").json
    assert printed["label"] == labels[:16].tolist()
    assert np.array_equal(np.float32(printed["img_raw"]), images[:16])

    for image, label in zip(images[: len(paths)], labels, strict=False):
        with Image.open(paths[label]) as original:
            if original.mode in ("RGB", "L", "CMYK") and not original.has_transparency_data:
                expected = ImageOps.exif_transpose(original).convert("RGB").resize((128, 128))
                assert np.mean((image + 0.5 - np.asarray(expected) / 255) ** 2) < 10**-4.5


def parsed(path, spec):
    return [tf.io.parse_single_example(payload, spec) for payload in tf.data.TFRecordDataset(path)]


@pytest.mark.parametrize("source", ["photographs", "corpus"])
@pytest.mark.parametrize("encode", ["jpeg", "png", "original"])
@pytest.mark.parametrize(
    ("layout", "image_key", "label_key"),
    [
        ("default", "image/encoded", "label"),
        ("minimal", "image/encoded", "label"),
        ("imagenet", "image/encoded", "image/class/label"),
        ("tfds", "image", "label"),
    ],
)
def test_each_layout_and_encoding_decodes_to_the_raw_pixels(
    layout, image_key, label_key, encode, source
):
    collect(source)
    options = {"size": "none" if encode == "original" else 256, "mode": "rgb", "shuffle": False}
    tfrtool.create("images", "labels.txt", "raw", **options)
    tfrtool.create("images", "labels.txt", "out", layout=layout, encode=encode, **options)
    raws = parsed("raw", {"img_raw": BYTES, "height": INTEGER, "width": INTEGER})
    records = parsed("out", {image_key: BYTES, label_key: INTEGER})
    for label, (raw, record) in enumerate(zip(raws, records, strict=True)):
        image = tf.io.decode_image(record[image_key]).numpy()
        assert (image.shape, record[label_key]) == ((raw["height"], raw["width"], 3), label)
        error = np.abs(
            image.ravel() - tf.io.decode_raw(raw["img_raw"], tf.uint8).numpy().astype(int)
        )
        assert error.mean() <= (0 if encode == "png" else 5)


def test_16_bits_survive_raw_and_as_png():
    values = [0, 256, 4096, 65535]
    save("images/scan/a.png", encoded(Image.fromarray(np.uint16([values]))))
    for encode in ("raw", "png"):
        options = {"size": "none", "mode": "gray", "dtype": "uint16", "image_key": "x"}
        tfrtool.create("images", encode, encode=encode, **options)
    ((raw,), (png,)) = (parsed(path, {"x": BYTES}) for path in ("raw", "png"))
    assert tf.io.decode_raw(raw["x"], tf.uint16).numpy().tolist() == values
    assert tf.io.decode_png(png["x"], dtype=tf.uint16).numpy().ravel().tolist() == values


def test_a_detection_box_frames_its_object_after_an_exif_turn():
    save("images/a.jpg", encoded(marked(box=(0, 0, 16, 8)), "JPEG", 6))
    save("boxes.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,40,20,dot,0,0,16,8\n")
    tfrtool.create("images", "boxes.csv", "out")
    edges = [f"image/object/bbox/{edge}" for edge in ("ymin", "xmin", "ymax", "xmax")]
    spec = {name: tf.io.VarLenFeature(tf.float32) for name in edges}
    spec |= {"image/encoded": BYTES, "image/object/class/label": tf.io.VarLenFeature(tf.int64)}
    (record,) = parsed("out", spec)
    image = tf.io.decode_jpeg(record["image/encoded"])
    box = tf.stack([record[name].values for name in edges], axis=1)
    inside = tf.image.crop_and_resize(image[None], box, [0], (8, 8)).numpy().mean(axis=(0, 1, 2))
    assert (image.shape, record["image/object/class/label"].values) == ((40, 20, 3), [1])
    assert inside[0] > 200 > 55 > inside[2]
