"""The pipelines that TensorFlow's tutorials teach, with the results that they print."""

import tracemalloc

import numpy as np
import pytest

import tfrtool
from tests.pipelines import plain
from tfrtool import Dataset, FixedLenFeature, Iterator, OutOfRangeError, TensorSpec, placeholder

slices = Dataset.from_tensor_slices
GRID = np.arange(30.0).reshape(5, 6)


def i32(value):
    return np.array(value, np.int32)


def text(*values):
    return np.array(values, object)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: Dataset.range(5), list(np.arange(5, dtype=np.int64))),
        (lambda: Dataset.range(100, 200, 5), list(np.arange(100, 200, 5, dtype=np.int64))),
        (lambda: slices([1, 2, 3]), list(i32([1, 2, 3]))),
        (lambda: slices([[1, 2], [3, 4]]), [i32([1, 2]), i32([3, 4])]),
        (
            lambda: slices([[[1, 2], [3, 4]], [[5, 6], [7, 8]]]),
            list(i32(range(1, 9)).reshape(2, 2, 2)),
        ),
        (lambda: slices(([1, 2], [3, 4], [5, 6])), [tuple(i32([1, 3, 5])), tuple(i32([2, 4, 6]))]),
        (
            lambda: slices({"a": [1, 2], "b": [3, 4]}),
            [{"a": i32(1), "b": i32(3)}, {"a": i32(2), "b": i32(4)}],
        ),
        (
            lambda: slices({"a": GRID[:, 0], "b": GRID[:, :2]}),
            [{"a": row[0], "b": row[:2]} for row in GRID],
        ),
        (lambda: slices([GRID, -GRID]), [GRID, -GRID]),
        (
            lambda: slices(([[1, 3], [2, 1]], [["A"], ["B"]])),
            [(i32([1, 3]), text(b"A")), (i32([2, 1]), text(b"B"))],
        ),
        (
            lambda: slices((np.ones((3, 2, 2)), [["A", "B"]] * 3)),
            [(np.ones((2, 2)), text(b"A", b"B"))] * 3,
        ),
        (lambda: Dataset.zip((slices([1, 2]), slices(["a"]))), [(i32(1), b"a")]),
        (lambda: Dataset.from_tensors(GRID), [GRID]),
        (lambda: Dataset.from_tensors([GRID, GRID]), [np.stack([GRID, GRID])]),
        (lambda: Dataset.from_generator(range, "int32", (), args=[2]), list(i32([0, 1]))),
        (
            lambda: Dataset.from_generator(
                lambda: [(0.1, ["a"])],
                output_signature=(TensorSpec((), "float64"), TensorSpec([None], bytes)),
            ),
            [(np.float64(0.1), text(b"a"))],
        ),
    ],
)
def test_source_gives_its_elements_and_takes_the_usual_steps(make, expected):
    dataset = make()
    assert list(map(plain, dataset.as_numpy_iterator())) == list(map(plain, expected))
    epochs = dataset.shuffle(buffer_size=10000).repeat(5).batch(64).unbatch()
    assert sorted(repr(plain(each)) for each in epochs) == sorted(
        repr(plain(e)) for e in expected * 5
    )


def test_map_adds_one():
    assert list(slices([1, 2]).map(lambda x: x + 1)) == [2, 3]


def test_first_dimensions_that_differ_are_both_named():
    with pytest.raises(ValueError, match="2 and 3"):
        slices(([1, 2], [1, 2, 3]))


def test_shapes_and_types():
    dataset = slices({"a": GRID, "b": ["x"] * 5}).batch(2).map(lambda e: (e["a"] > 0, e["b"]))
    assert dataset.output_shapes == ((None, 6), (None,))
    assert dataset.output_types == (np.bool_, np.object_)
    assert (
        "(TensorSpec(shape=(None, 6), dtype=bool), TensorSpec(shape=(None,), dtype=bytes))"
        in repr(dataset)
    )


def test_record_files_in_turn(workdir):
    rows = [(index, index / 2, b"r%d" % index) for index in range(6)]
    names = [f"file-{number}.tfrecords" for number in range(3)]
    specs = {
        "index": FixedLenFeature([], np.int64),
        "col1": FixedLenFeature([], np.float32),
        "col2": FixedLenFeature([], bytes),
    }
    for number, name in enumerate(names):
        own = [dict(zip(specs, row, strict=True)) for row in rows[2 * number : 2 * number + 2]]
        tfrtool.write_records(name, map(tfrtool.encode_example, own))
    dataset = tfrtool.TFRecordDataset(names).map(
        lambda record: tuple(tfrtool.parse_single_example(record, specs).values())
    )
    assert list(dataset) == rows


def test_training_pipeline_runs_in_constant_memory(workdir):
    pixels = np.random.default_rng(0).integers(0, 256, (7, 8, 8, 3), np.uint8)
    images = [{"img_raw": image.tobytes(), "label": n} for n, image in enumerate(pixels)]
    tfrtool.write_records("train", map(tfrtool.encode_example, images))

    def parse(record):
        specs = {"label": FixedLenFeature([], "int64"), "img_raw": FixedLenFeature([], bytes)}
        features = tfrtool.parse_single_example(record, specs)
        image = tfrtool.decode_raw(features["img_raw"], "uint8").reshape([8, 8, 3])
        return image.astype("float32") * (1 / 255) - 0.5, features["label"].astype("int32")

    dataset = tfrtool.TFRecordDataset("train").map(parse).shuffle(buffer_size=1000).repeat()
    iterator = dataset.batch(16).prefetch(1).make_one_shot_iterator()
    image, label = iterator.get_next()
    assert (image.dtype, image.shape, label.dtype) == ("float32", (16, 8, 8, 3), "int32")
    assert np.array_equal(image, pixels[label].astype("float32") * np.float32(1 / 255) - 0.5)

    def memory_after(batches):
        for _ in range(batches):
            iterator.get_next()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = memory_after(50)
        assert memory_after(300) - before < 200_000  # the elements alone would be 3.7 MB
    finally:
        tracemalloc.stop()


def read(iterator, count, *handle):
    return [iterator.get_next(*handle) for _ in range(count)]


def test_one_shot_iterator():
    iterator = Dataset.range(5).make_one_shot_iterator()
    assert read(iterator, 5) == [0, 1, 2, 3, 4]
    for _ in range(2):
        with pytest.raises(OutOfRangeError):
            iterator.get_next()
    with pytest.raises(ValueError, match="no initializer"):
        iterator.initialize()
    with pytest.raises(ValueError, match="placeholders: count"):
        Dataset.range(placeholder("count")).make_one_shot_iterator()


def test_initializable_iterator(workdir):
    iterator = Dataset.range(placeholder("count")).make_initializable_iterator()
    with pytest.raises(tfrtool.FailedPreconditionError, match="not initialised"):
        iterator.get_next()
    for count in (3, 1):
        iterator.initialize(count=count)
        assert list(iterator) == list(range(count))
    with pytest.raises(ValueError, match="Did you mean 'count'"):
        iterator.initialize(cuont=1)

    tfrtool.write_records("f", [b"a", b"b", b"c"])
    parts = tfrtool.TFRecordDataset([placeholder("file")]), slices(placeholder("x", "float64"))
    iterator = Dataset.zip(parts).batch(placeholder("size")).make_initializable_iterator()
    iterator.initialize(file="f", x=[1, 2, 3], size=2)
    assert plain(iterator.get_next()) == plain((text(b"a", b"b"), np.array([1.0, 2.0])))


def test_reinitializable_iterator():
    train, validation = Dataset.range(10), Dataset.range(5)
    iterator = Iterator.from_structure(train.output_types, train.output_shapes)
    start_train, start_validation = map(iterator.make_initializer, (train, validation))
    with pytest.raises(tfrtool.FailedPreconditionError):
        iterator.get_next()
    for _ in range(2):
        start_train()
        assert read(iterator, 8) == list(range(8))
        start_validation()
        assert read(iterator, 3) == [0, 1, 2]
    for wrong, error in [
        (slices([1]), TypeError),
        (train.batch(2), TypeError),
        (train.enumerate(), ValueError),
    ]:
        with pytest.raises(error):
            iterator.make_initializer(wrong)


def test_feedable_iterator():
    train, validation = Dataset.range(100, 200, 5), Dataset.range(0, 100, 10).repeat(2)
    feed = Iterator.from_string_handle(train.output_types, train.output_shapes)
    first, second = (each.make_one_shot_iterator().string_handle() for each in (train, validation))
    seen = [value for _ in range(3) for value in read(feed, 2, first) + read(feed, 3, second)]
    assert seen == [100, 105, 0, 10, 20, 110, 115, 30, 40, 50, 120, 125, 60, 70, 80]
    with pytest.raises(ValueError, match="not the handle"):
        feed.get_next("junk")
    with pytest.raises(TypeError):
        feed.get_next(slices([1]).make_one_shot_iterator().string_handle())
