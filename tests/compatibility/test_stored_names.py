"""Names and digests inside stored files must not follow the code when it is renamed."""

import json
import os
import shutil
from importlib import import_module
from pkgutil import walk_packages

import pytest

import tfrtool
from tests.compatibility.surface import SAMPLES
from tests.compatibility.test_stored_formats import IMAGE_TIME
from tfrtool import Dataset, TensorSpec, TFRecordDataset


@pytest.fixture(autouse=True)
def samples(workdir):
    shutil.copytree(SAMPLES, workdir, dirs_exist_ok=True)


def count_to_five():
    yield from range(5)


# The steps that iterator.json lacks. steps.json has each one's state after two elements.
PIPELINES = {
    "tensors": lambda: Dataset.from_tensors(7).repeat(4),
    "slices": lambda: Dataset.from_tensor_slices([5, 6, 7, 8]),
    "generator": lambda: Dataset.from_generator(
        count_to_five, output_signature=TensorSpec((), "int64")
    ),
    "lines": lambda: tfrtool.TextLineDataset("labels.txt"),
    "fixed_length": lambda: tfrtool.FixedLengthRecordDataset("classes.txt", 2),
    "parallel_reads": lambda: TFRecordDataset(["rows.tfrecord", "rows.gz"], num_parallel_reads=2),
    "shuffle_all": lambda: TFRecordDataset("rows.tfrecord").shuffle("all", seed=3),
    "padded_batch": lambda: Dataset.range(8).padded_batch(2).map(lambda pair: pair.sum()),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_state_of_each_step(name, workdir):
    iterator = iter(PIPELINES[name]())
    iterator.set_state(json.loads((workdir / "steps.json").read_text())[name])
    rest = list(iterator)
    assert rest
    assert rest == list(PIPELINES[name]())[2:]


def numbers():
    return Dataset.range(200)


def total(batch):
    return batch.sum()


# The same for more_steps.json.
MORE_PIPELINES = {
    "sample": lambda: Dataset.sample_from_datasets([numbers(), numbers().skip(99)], [1, 2], seed=4),
    "choose": lambda: Dataset.choose_from_datasets([numbers()] * 2, Dataset.range(2).repeat(3)),
    "window": lambda: numbers().window(3, 70).flat_map(lambda window: window.skip(1)),
    "group": lambda: numbers().group_by_window(lambda n: n % 3, lambda _, group: group, 30),
    "bucket": lambda: numbers().bucket_by_sequence_length(lambda n: n % 9, [1], [9, 50]).map(total),
    "ignore_errors": lambda: (
        numbers().map(lambda n: int(n) // int(n % 3)).shuffle(9, 1).ignore_errors()
    ),
    "ragged_batch": lambda: numbers().ragged_batch(70).map(total),
    "rebatch": lambda: numbers().batch(7).rebatch([9, 2, 5]).map(total),
    "scan": lambda: Dataset.counter(1).scan(0, lambda a, b: (a + b, a)).take_while(lambda n: n < 9),
}


@pytest.mark.filterwarnings("ignore:ignore_errors")
@pytest.mark.parametrize("name", MORE_PIPELINES)
def test_state_of_each_further_step(name, workdir):
    iterator = iter(MORE_PIPELINES[name]())
    iterator.set_state(json.loads((workdir / "more_steps.json").read_text())[name])
    expected = list(MORE_PIPELINES[name]())[2:]
    assert expected
    assert list(iterator) == expected


def test_state_of_a_tfds_folder(workdir):
    """load.json has the state after two elements. The split's records have the ids 1 to 5."""
    iterator = iter(tfrtool.load("prepared", "train[1:]"))
    iterator.set_state(json.loads((workdir / "load.json").read_text()))
    assert [each["id"] for each in iterator] == [3, 4, 5]


def test_state_among_chosen_records(run):
    """chosen.json has the state after one record. The file's records have `n` from 0 to 4."""
    flags = ["--range=1:", "--where=n != 3", "--schema=n:int64", "--state=chosen.json"]
    lines = run("iterate", "rows.tfrecord", *flags, "--format=jsonl").json_lines
    assert lines == [{"n": 2}, {"n": 4}]


PICTURES = {"x": [bytes(range(256))] * 6}
PLAIN = {"decode": "raw", "dtype": "uint8", "shape": [16, 16, 1]}
CROPPED = {"features": {"x": {**PLAIN, "transform": [{"random_crop": 1}]}}}

# draws.json has each one's state after two elements, and the numbers that came after those.
DRAWING = {
    "parse": lambda: Dataset.from_tensor_slices(tfrtool.encode_examples(PICTURES)).parse(CROPPED),
    "decode": lambda: Dataset.from_tensor_slices(PICTURES).decode({"features": {"x": PLAIN}}),
    "random_decode": lambda: Dataset.from_tensor_slices(PICTURES).decode(CROPPED, seed=1),
    "random_map": lambda: Dataset.range(6).random_map(lambda _, rng: {"x": rng.integers(999)}),
}


@pytest.mark.parametrize("name", DRAWING)
def test_state_gives_the_draws_that_it_gave_when_saved(name, workdir):
    saved, iterator = json.loads((workdir / "draws.json").read_text())[name], iter(DRAWING[name]())
    iterator.set_state(saved["state"])
    assert [each["x"].sum() for each in iterator] == saved["rest"]


def test_every_step_has_a_stored_sample(workdir):
    """A new step adds a sample, so that its name is guarded from its first release."""
    from tfrtool.dataset.step import Step

    for module in walk_packages(import_module("tfrtool.dataset").__path__, "tfrtool.dataset."):
        import_module(module.name)

    def saved_names(kind):
        yield from [kind.saved_name] if "saved_name" in vars(kind) else []
        for each in kind.__subclasses__():
            yield from saved_names(each)

    stored = "".join(path.read_text() for path in workdir.glob("*.json"))
    assert [name for name in saved_names(Step) if f"{name}(" not in stored] == []


@pytest.mark.parametrize(
    ("folder", "labels", "flags"),
    [("unfinished_boxes", "boxes.csv", {}), ("unfinished_columns", "columns.csv", {"size": 2})],
)
def test_unfinished_build_of_other_labels(folder, labels, flags, workdir, monkeypatch):
    for image in (workdir / "images").iterdir():
        os.utime(image, (IMAGE_TIME, IMAGE_TIME))
    (journal,) = (workdir / folder).glob(".*.json")
    libraries = json.loads(journal.read_text())["libraries"]
    monkeypatch.setattr("tfrtool.tasks.create.journal._library_versions", lambda: libraries)
    with pytest.warns(tfrtool.TfrtoolWarning, match="line 1 is a header"):
        created = tfrtool.create("images", labels, f"{folder}/t@2", resume=True, **flags)
    assert created.resumed_shards == 1
    assert tfrtool.count_records(f"{folder}/t@2") == 4
