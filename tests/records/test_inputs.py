import os

import pytest

from tests.support import framed
from tfrtool import MissingFileError, UsageError
from tfrtool.records.inputs import resolve_inputs


@pytest.fixture
def make(workdir):
    def make(*names, data=framed(b"x")):  # noqa: B008
        for name in names:
            (workdir / name).parent.mkdir(exist_ok=True)
            (workdir / name).write_bytes(data)

    return make


def found(files, **options):
    return [os.path.basename(path) for path in resolve_inputs(files, **options).paths]


@pytest.mark.parametrize("name", ["d", "d/t@2.tfrecord", "d/t-*", "d/*"])
def test_each_way_to_name_a_shard_set(make, name):
    shards = ["t-00000-of-00002.tfrecord", "t-00001-of-00002.tfrecord"]
    make(*(f"d/{shard}" for shard in shards), "d/_stats.pb", "d/.hidden")
    make("d/t-00000-of-00002.tfrecord.idx", "d/README", "d/schema.pbtxt", data=b"0 17\n")
    assert found(name) == shards


def test_folder_keeps_damaged_and_oddly_named_record_files(make):
    make("d/a.bin", data=b"damaged")
    make("d/b.pb")
    assert found("d") == ["a.bin", "b.pb"]


@pytest.mark.parametrize("files", ["d", "d/*", "d/t@3", ["d/t-00000-of-00003", "d/t-00002-*"]])
def test_gap_in_a_set_is_an_error(make, files):
    make("d/t-00000-of-00003", "d/t-00002-of-00003")
    with pytest.raises(MissingFileError, match=r"1 shard is missing: d.t-00001-of-00003"):
        found(files)


def test_shards_named_one_by_one_are_read_with_a_warning_of_the_gap(make):
    names = ["t-00000-of-00003", "t-00002-of-00003"]
    make(*names)
    with pytest.warns(UserWarning, match="1 shard is missing: t-00001-of-00003"):
        assert found(names) == names


def test_lone_shard_is_fine_when_named_but_not_when_found(make):
    make("d/t-00002-of-00003")
    assert found("d/t-00002-of-00003") == ["t-00002-of-00003"]
    with pytest.raises(MissingFileError, match="2 shards are missing"):
        found("d")


def test_part_of_a_whole_set_can_be_chosen(make):
    make(*(f"t-0000{index}-of-00003" for index in range(3)))
    assert found("t-0000[02]-*") == ["t-00000-of-00003", "t-00002-of-00003"]


def test_sets_that_count_from_one_without_padding_are_whole(make):
    make(*(f"d/t-{index}-of-12" for index in range(1, 13)))
    assert len(found("d")) == 12


@pytest.mark.parametrize(
    "names", [("train.tfrecord", "test.tfrecord"), ("a-00000-of-00001", "b-00000-of-00001")]
)
def test_folder_with_several_sets_asks(make, names):
    make(*(f"d/{name}" for name in names))
    with pytest.raises(UsageError, match="several datasets") as caught:
        found("d")
    assert len(caught.value.details) == 2
    assert found("d", several_sets=True) == sorted(names)


def test_existing_name_is_never_a_pattern(make):
    make("a[1]@2")
    assert found("a[1]@2") == ["a[1]@2"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("x*", "no file matches"),
        ("x@2", "no shard of"),
        ("x.csv", "put -o before"),
        ("trian", "Did you mean 'train'"),
    ],
)
def test_nothing_found_is_an_error(make, name, message):
    make("train")
    with pytest.raises(FileNotFoundError, match=message):
        found(name)


@pytest.mark.parametrize("name", ["t@2", "t@20240101"])
def test_a_file_with_the_very_name_comes_before_a_shard_set(make, name):
    make(name, "t-00000-of-00002", "t-00001-of-00002")
    assert found(name) == [name]
