"""What list_files takes, and parse("auto")."""

import subprocess
import sys

import pytest

import tfrtool
from tfrtool import Dataset, ParseError, TensorSpec, TFRecordDataset, UsageError

SHARDS = [b"d/t-00000-of-00002", b"d/t-00001-of-00002"]
SPEC = {"n": TensorSpec((), "int64"), "ids": TensorSpec([None], "int64")}


@pytest.fixture(autouse=True)
def records(workdir):
    """Only the last of 1,200 records has the feature `late`."""
    rows = [{"n": n, "ids": [n] * (1 + n % 3)} for n in range(1200)]
    rows[-1]["late"] = 1
    tfrtool.write_records("d/t@2", map(tfrtool.encode_example, rows))
    (workdir / "d/notes.json").write_text("{}")


@pytest.mark.parametrize("files", ["d", "d/t@2", "d/t-*", SHARDS[::-1]])
def test_list_files_takes_folders_and_shard_sets(files):
    names = Dataset.list_files(files, shuffle=False)
    assert list(names) == SHARDS
    assert len(list(names.interleave(TFRecordDataset))) == 1200


def test_a_glob_lists_any_kind_of_file():
    assert list(Dataset.list_files("d/*", shuffle=False)) == [b"d/notes.json", *SHARDS]


@pytest.mark.parametrize("files", ["d", "d/t@2"])
def test_list_files_refuses_a_gap(workdir, files):
    (workdir / "d/t-00001-of-00002").unlink()
    with pytest.raises(tfrtool.MissingFileError, match="1 shard is missing"):
        Dataset.list_files(files)


@pytest.mark.parametrize(
    "make",
    [
        lambda: TFRecordDataset("d"),
        lambda: TFRecordDataset("d", num_parallel_reads=2).shuffle(1200, 1).repeat().shard(3, 0),
        lambda: Dataset.list_files("d", shuffle=False).flat_map(TFRecordDataset),
        lambda: Dataset.from_tensor_slices(list(tfrtool.read_records("d"))),
    ],
)
def test_auto_infers_from_the_first_records_however_they_are_arranged(make):
    assert make().parse("auto").element_spec == SPEC


def test_auto_samples_what_a_function_gives():
    batches = TFRecordDataset("d").batch(4).map(lambda batch: batch[::-1]).parse("auto")
    assert next(iter(batches))["n"].tolist() == [3, 2, 1, 0]


def test_auto_gives_the_batches_of_the_command_and_refuses_a_later_feature(run):
    flags = ("--schema", "auto", "--batch", 3, "--take", 1, "--format", "jsonl")
    batches = TFRecordDataset("d").batch(3).parse("auto")
    first = {name: column.tolist() for name, column in next(iter(batches)).items()}
    assert [first] == run("iterate", "d", *flags).json_lines
    with pytest.raises(ParseError, match=r"record 1199 .*'late'"):
        list(batches)


def test_auto_loses_no_record_of_standard_input(workdir):
    code = (
        "import tfrtool; batches = tfrtool.TFRecordDataset('-').batch(7).parse('auto');"
        "print(sum(len(batch['n']) for batch in batches))"
    )
    data = (workdir / "d/t-00000-of-00002").read_bytes()
    assert int(subprocess.check_output([sys.executable, "-c", code], input=data)) == 600


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (Dataset.from_generator(lambda: [b""], bytes), "Give parse a schema"),
        (Dataset.range(3), "parse needs records"),
    ],
)
def test_auto_refuses_what_it_cannot_sample(dataset, message):
    with pytest.raises(UsageError, match=message):
        dataset.parse("auto")
