"""`load` gives what the real TFDS gives, on datasets that TFDS writes here."""

import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from tensorflow_datasets.core.utils import gcs_utils

gcs_utils._is_gcs_disabled = True  # or TFDS would look each dataset up in its public bucket

import tensorflow as tf  # noqa: E402
import tensorflow_datasets as tfds  # noqa: E402

import tfrtool  # noqa: E402
from tests.prepared import corrected_rlds  # noqa: E402

F = tfds.features
NOISE = np.random.default_rng(0)


def prepare(folder, features, splits, **info):
    """TFDS encodes the rows and writes the metadata. `splits` has each one's rows per shard."""
    folder.mkdir(parents=True, exist_ok=True)
    features, infos = F.FeaturesDict(features), []
    for split, shards in splits.items():
        for number, rows in enumerate(shards):
            path = folder / f"data-{split}.tfrecord-{number:05}-of-{len(shards):05}"
            with tf.io.TFRecordWriter(str(path)) as writer:
                for row in rows:
                    writer.write(features.serialize_example(row))
        infos.append(tfds.core.SplitInfo(split, list(map(len, shards)), num_bytes=1))
    tfds.folder_dataset.write_metadata(
        data_dir=folder,
        features=features,
        split_infos=infos,
        version="1.0.0",
        check_data=False,
        **info,
    )
    return folder


def theirs(folder, split="train", seed=None, **options):
    config = tfds.ReadConfig(try_autocache=False, shuffle_seed=seed)
    builder = tfds.builder_from_directory(folder)
    return tfds.as_numpy(builder.as_dataset(split, read_config=config, **options))


def assert_same(ours, expected, levels=0):
    if isinstance(expected, dict | tuple):
        assert (type(ours), len(ours)) == (type(expected), len(expected))
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_same(ours[key], expected[key], levels)
    elif isinstance(expected, tf.RaggedTensor):
        assert isinstance(ours, tfrtool.Ragged)
        assert ours.row_splits.tolist() == expected.row_splits.numpy().tolist()
        inner = expected.values
        assert_same(ours.values, inner if isinstance(inner, tf.RaggedTensor) else inner.numpy())
    elif not isinstance(expected, bytes | np.ndarray | np.generic):  # the steps of a Dataset
        steps = list(expected)
        assert {len(leaf) for leaf in tf.nest.flatten(ours)} == {len(steps)}
        for number, step in enumerate(steps):
            assert_same(tf.nest.map_structure(lambda x, n=number: row(x, n), ours), step, levels)
    elif isinstance(expected, bytes):
        assert ours == expected
    else:
        assert type(ours) is type(expected)
        assert (ours.dtype, ours.shape) == (expected.dtype, expected.shape)
        if levels and ours.dtype == np.uint8:
            assert np.abs(ours.astype(int) - expected).max() <= levels
        else:
            np.testing.assert_array_equal(ours, expected)


def row(leaf, number):
    """One step as a dense array, even where the steps differ in shape."""
    value = leaf[number]
    if isinstance(value, tfrtool.Ragged):
        return value.to_padded()
    return np.asarray(value) if isinstance(value, np.ndarray) else value


def assert_all_same(ours, expected, levels=0):
    pairs = list(zip(ours, expected, strict=True))
    assert pairs
    for pair in pairs:
        assert_same(*pair, levels)


def noise(dtype, *shape):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return NOISE.standard_normal(shape).astype(dtype)
    if dtype.kind == "b":
        return NOISE.random(shape) < 0.5
    return NOISE.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def picture_file(mode, format="png"):
    stream = io.BytesIO()
    Image.fromarray(noise("uint8", 5, 6, 4)).convert(mode).save(stream, format)
    stream.seek(0)
    return stream


def tensor(dtype, shape, encoding="none"):
    feature = F.Tensor(shape=shape, dtype=np.dtype(dtype).type, encoding=encoding)
    return feature, lambda n: noise(dtype, *(n + 1 if size is None else size for size in shape))


def image(dtype, *shape):
    feature = F.Image(shape=shape, dtype=np.dtype(dtype).type)
    return feature, lambda n: noise(dtype, *(n + 2 if size is None else size for size in shape))


def many(kind, part, **options):
    """A Sequence or Dataset of n items, which are alike unless `part` says otherwise."""
    feature, make = part
    return kind(feature, **options), lambda n: [make(1) for _ in range(options.get("length", n))]


def unequal(kind, part):
    return kind({"v": part[0]}), lambda n: [{"v": part[1](each)} for each in range(n + 1)]


NUMBERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS += ["bool", "float16", "float32", "float64"]
TEXT = F.Text(), lambda n: "é\0" * n
LABEL = F.ClassLabel(names=["cat", "dog", "hen"]), lambda n: n - 1
BOX = F.BBoxFeature(), lambda n: F.BBox(0.1, 0.2, 0.3 + n / 10, 0.9)
VIDEO = F.Video(shape=(None, 4, 5, 3)), lambda n: list(noise("uint8", n + 1, 4, 5, 3))

# Each feature, with a function from a record's number to its value.
FEATURES = {
    **{f"scalar {t}": (F.Scalar(np.dtype(t).type), lambda n, t=t: noise(t)[()]) for t in NUMBERS},
    **{f"tensor {t}": tensor(t, (2, 3)) for t in NUMBERS},
    **{
        f"{e} {t}": tensor(t, (2, 3), e)
        for t in NUMBERS
        if t != "uint32"
        for e in ("bytes", "zlib")
    },
    "huge": (F.Scalar(np.uint64), lambda n: np.uint64(2**64 - 1 - n)),
    "open first": tensor("int32", (None, 2)),
    "open last": tensor("float32", (2, None)),
    "open bytes": tensor("int16", (3, None), "bytes"),
    "scalar bytes": tensor("float64", (), "bytes"),
    "two open": tensor("float64", (None, None, 2), "zlib"),
    "texts": (F.Tensor(shape=(None,), dtype=np.str_), lambda n: ["a", "bc", ""][:n]),
    "text": TEXT,
    "label": LABEL,
    "box": BOX,
    **{f"image {c}": image("uint8", None, None, c) for c in (1, 3, 4)},
    **{f"deep image {c}": image("uint16", 7, 5, c) for c in (1, 3, 4)},
    "depth": image("float32", None, None, 1),
    "grey as colour": (F.Image(), lambda n: picture_file("L")),
    "alpha dropped": (F.Image(), lambda n: picture_file("RGBA")),
    "palette": (F.Image(), lambda n: picture_file("P")),
    "own channels": (F.Image(shape=(None,) * 3), lambda n: picture_file(["L", "RGB"][n % 2])),
    "shallow as deep": (F.Image(dtype=np.uint16), lambda n: picture_file("RGB")),
    "labelled": (F.LabeledImage(labels=["sky", "sea"]), lambda n: noise("uint8", 3, 4, 1) % 2),
    "video": VIDEO,
    "audio": (F.Audio(), lambda n: noise("int16", 5 * n + 1).astype(np.int64)),
    "stereo": (F.Audio(shape=(None, 2), dtype=np.float32), lambda n: noise("float32", n + 1, 2)),
    "translation": (F.Translation(["en", "de"]), lambda n: {"en": "a" * n, "de": "b"}),
    "translations": (
        F.TranslationVariableLanguages(["en", "de"]),
        lambda n: {"en": "a", "de": ["b", "c", "d", "e"][: n + 1]},
    ),
    "group": ({"a/b": TEXT[0], "c": {"d": LABEL[0]}}, lambda n: {"a/b": "x", "c": {"d": n - 1}}),
    "boxes": many(F.Sequence, BOX),
    "three": many(F.Sequence, tensor("int32", (2,)), length=3),
    "pictures": many(F.Sequence, image("uint8", 3, 4, 3)),
    "packed": many(F.Sequence, tensor("float64", (2,), "zlib")),
    "nested": unequal(F.Sequence, many(F.Sequence, tensor("int32", (2,)))),
    "nested texts": unequal(F.Sequence, many(F.Sequence, TEXT)),
    "nested twice": unequal(F.Sequence, unequal(F.Sequence, many(F.Sequence, LABEL))),
    "steps": unequal(F.Dataset, tensor("float32", (7,))),
    "steps of pictures": unequal(F.Dataset, image("uint8", None, None, 3)),
    "steps of tensors": unequal(F.Dataset, tensor("int16", (None, None), "bytes")),
    "steps of lists": unequal(F.Dataset, many(F.Sequence, BOX)),
    "steps of videos": unequal(F.Dataset, VIDEO),
    "steps of steps": unequal(F.Dataset, unequal(F.Dataset, TEXT)),
}


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    rows = [{name: make(n) for name, (_, make) in FEATURES.items()} for n in range(4)]
    features = {name: feature for name, (feature, _) in FEATURES.items()}
    folder = prepare(tmp_path_factory.mktemp("everything"), features, {"train": [rows]})
    return folder, list(theirs(folder)), list(tfrtool.load(folder))


@pytest.mark.parametrize("name", FEATURES)
def test_feature(name, everything):
    _, expected, ours = everything
    assert_all_same([each[name] for each in ours], [each[name] for each in expected])


def test_pictures_decoded_later_are_the_same(everything):
    folder, expected, _ = everything
    encoded = tfrtool.load(folder, decode=False)
    assert next(iter(encoded))["depth"].startswith(b"\x89PNG")
    assert_all_same(encoded.decode(tfrtool.dataset_info(folder).features), expected)


def test_class_names(everything):
    classes = tfrtool.dataset_info(everything[0]).classes
    assert classes["label"] == classes["group/c/d"] == ["cat", "dog", "hen"]
    assert classes["labelled"] == ["sky", "sea"]


def test_form_that_to_json_gives(everything, tmp_path):
    folder, expected, _ = everything
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    features = tfds.builder_from_directory(folder).info.features
    (tmp_path / "features.json").write_text(json.dumps(features.to_json()))
    assert_all_same(tfrtool.load(tmp_path), expected)


def test_earliest_form(everything, tmp_path):
    def node(name, **content):
        return {"type": f"tensorflow_datasets.core.features.{name}", "content": content}

    box = node("bounding_boxes.BBoxFeature")
    members = {
        "text": node("text_feature.Text"),
        "label": node("class_label_feature.ClassLabel", num_classes=3),
        "open first": node("feature.Tensor", shape=[None, 2], dtype="int32"),
        "boxes": node("sequence_feature.Sequence", feature=box, length=None),
        "image 3": node(
            "image_feature.Image", shape=[None, None, 3], dtype="uint8", encoding_format="png"
        ),
        "video": node(
            "video_feature.Video",
            shape=[None, 4, 5, 3],
            encoding_format="png",
            ffmpeg_extra_args=[],
        ),
        "translation": node("translation_feature.Translation", languages=["de", "en"]),
    }
    shutil.copytree(everything[0], tmp_path, dirs_exist_ok=True)
    (tmp_path / "features.json").write_text(
        json.dumps(node("features_dict.FeaturesDict", **members))
    )
    assert_all_same(tfrtool.load(tmp_path), theirs(tmp_path))


def test_absent_optional_values(tmp_path):
    kinds = {name: np.dtype(name).type for name in NUMBERS} | {"text": np.str_}
    features = {name: F.Tensor(shape=(2,), dtype=t, optional=True) for name, t in kinds.items()}
    present = {name: noise(name, 2) for name in NUMBERS} | {"text": ["a", "b"]}
    rows = [present, dict.fromkeys(kinds), present, dict.fromkeys(kinds), present]
    prepare(tmp_path, features, {"train": [rows]})
    assert_all_same(tfrtool.load(tmp_path), theirs(tmp_path))


def test_encoded_audio_stays_bytes(tmp_path):
    features = {"sound": F.Audio(file_format="wav", dtype=np.int16, lazy_decode=True)}
    prepare(tmp_path, features, {"train": [[{"sound": io.BytesIO(b"RIFF1234WAVE")}]]})
    assert list(tfrtool.load(tmp_path)) == [{"sound": b"RIFF1234WAVE"}]


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    ids = iter(range(10_000))
    lengths = {"train": [20, 3, 0, 27, *range(1, 40, 2)], "test": [17, 33]}
    splits = {
        split: [[{"id": next(ids), "label": n % 3} for n in range(count)] for count in counts]
        for split, counts in lengths.items()
    }
    features = {"id": np.int64, "label": LABEL[0]}
    folder = tmp_path_factory.mktemp("numbers")
    return prepare(folder, features, splits, supervised_keys=("id", {"y": "label"}))


def ids(dataset):
    return [int(each["id"]) for each in dataset]


SPLITS = (
    "train all train+test test+test train[:95%] train[95%:] train[100:200] train[-30:] test[:5%] "
    "test[:7%] test[10:20%] test[-5%:] test[2.5%:-33.3%] train[1_0:-1_0] train[:2shard] "
    "train[1shard] train[-1shard] train[3shard:99shard] train[20shard:0shard] "
    "train[7:50]+test[:50%]"
)


@pytest.mark.parametrize("split", SPLITS.split())
def test_split_and_order(split, numbers):
    expected, ours = ids(theirs(numbers, split)), tfrtool.load(numbers, split)
    assert ids(ours) == expected
    assert ours.cardinality() == len(expected)


def test_shuffled_files_in_each_pass(numbers):
    expected = theirs(numbers, seed=5, shuffle_files=True)
    ours = tfrtool.load(numbers, shuffle_files=True, seed=5)
    assert [ids(ours), ids(ours)] == [ids(expected), ids(expected)]


def test_supervised(numbers):
    assert_all_same(tfrtool.load(numbers, as_supervised=True), theirs(numbers, as_supervised=True))


def test_ordered_dataset(numbers, tmp_path):
    shutil.copytree(numbers, tmp_path, dirs_exist_ok=True)
    info = tmp_path / "dataset_info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"disableShuffling": True}))
    assert ids(tfrtool.load(tmp_path)) == ids(theirs(tmp_path)) == list(range(450))


def test_real_rlds_shard(corpus, tmp_path):
    folder = corrected_rlds(corpus, tmp_path)
    assert_all_same(tfrtool.load(folder), theirs(folder), levels=16)  # JPEG decoders differ
