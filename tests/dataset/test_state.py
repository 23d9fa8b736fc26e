import json
import random
import subprocess
import sys
from itertools import islice

import pytest

import tfrtool
from tests.pipelines import plain, random_pipeline, write_sources
from tests.support import flipped
from tfrtool import Dataset, StateError, TFRecordDataset


def resumed(dataset, state):
    iterator = iter(dataset)
    iterator.set_state(json.loads(json.dumps(state)))
    return iterator


@pytest.mark.parametrize("seed", range(300))
def test_random_pipeline_resumes_to_the_same_sequence(tmp_path, seed):
    files = write_sources(tmp_path)
    if seed % 2:
        files["records"] = files["gzip"]
    description, build = random_pipeline(seed, files)

    def make():
        return build(
            tfrtool, lambda digits: tfrtool.decode_raw(digits, "uint8").astype("int64").sum()
        )

    whole, pieces, chance = list(map(plain, make())), [], random.Random(seed)
    iterator = iter(make())
    for _ in range(4):
        pieces += map(plain, islice(iterator, chance.randint(0, len(whole) // 2 + 1)))
        iterator = resumed(make(), iterator.get_state())
    assert pieces + list(map(plain, iterator)) == whole, description


@pytest.fixture
def records(workdir):
    tfrtool.write_records("t@2", tfrtool.encode_examples({"n": range(20_000)}))
    return lambda: TFRecordDataset("t@2")


@pytest.mark.parametrize(
    "make",
    [
        lambda records: records.shuffle(500).repeat().batch(64).parse("n:int64").prefetch(2),
        lambda records: records.shuffle("all").repeat().batch(64).parse("n:int64"),
        lambda records: records.prefetch(5).parse("n:int64").shuffle(9).map(dict).batch(64),
        lambda records: records.take(50).shuffle(9).cache().repeat().shuffle(20).batch(64),
        lambda records: (
            Dataset.range(9)
            .repeat()
            .interleave(lambda n: records.skip(n).take(30).shuffle(10), 2)
            .shuffle(80)
            .batch(7)
        ),
        lambda records: records.take(50).cache("cache").repeat().batch(64),
        lambda _: (
            Dataset.list_files("t-*").repeat().interleave(TFRecordDataset, 2, 3, -1).batch(64)
        ),
    ],
)
def test_unseeded_pipeline_resumes_from_a_small_state(records, make):
    iterator = iter(make(records()))
    list(islice(iterator, 300))
    state = iterator.get_state()
    assert len(json.dumps(state)) < 2000
    again = resumed(make(records()), state)
    assert [plain(next(again)) for _ in range(12)] == [plain(next(iterator)) for _ in range(12)]


def test_resuming_replays_only_the_buffer_and_reads_nothing_long_before_it(records, workdir):
    calls = []

    def make():
        return records().map(lambda record: calls.append(1) or record).shuffle(100, seed=1)

    iterator = iter(make())
    list(islice(iterator, 9000))
    state, expected = iterator.get_state(), next(iterator)
    calls.clear()
    again = iter(make())
    scanned = []
    scan = tfrtool.kernel.scan
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            tfrtool.kernel, "scan", lambda data, *a: scanned.append(len(data)) or scan(data, *a)
        )
        again.set_state(state)
        assert next(again) == expected
    assert len(calls) == 100
    assert sum(scanned) < (workdir / "t-00000-of-00002").stat().st_size / 3


def test_state_resumes_in_a_new_process(records):
    pipeline = "tfrtool.TFRecordDataset('t@2').shuffle(50).repeat().batch(3).parse('n:int64')"
    iterator = iter(eval(pipeline))
    next(iterator)
    code = (
        f"import tfrtool; i = iter({pipeline}); i.set_state({iterator.get_state()}); print(next(i))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{next(iterator)}\n"


@pytest.mark.parametrize(
    "other",
    [
        lambda records: records.shuffle(11, seed=1).batch(2),
        lambda records: records.shuffle(10, seed=2).batch(2),
        lambda records: records.shuffle(10, seed=1).batch(2).repeat(),
        lambda _: TFRecordDataset("t-00000-of-00002").shuffle(10, seed=1).batch(2),
    ],
)
def test_state_of_another_pipeline_is_refused(records, other):
    state = iter(records().shuffle(10, seed=1).batch(2)).get_state()
    with pytest.raises(StateError, match="another pipeline"):
        resumed(other(records()), state)


def test_changed_data_is_refused_and_a_moved_file_is_not(records, workdir):
    shard = workdir / "t-00001-of-00002"
    state = iter(TFRecordDataset(shard)).get_state()
    moved = shard.rename("moved")
    assert next(resumed(TFRecordDataset(moved), state)) == tfrtool.encode_example({"n": 10_000})
    moved.write_bytes(flipped(moved.read_bytes(), 150_000))
    with pytest.raises(StateError, match="files have changed"):
        resumed(TFRecordDataset(moved), state)
    with pytest.raises(StateError):
        resumed(
            Dataset.from_tensor_slices([1, 3]), iter(Dataset.from_tensor_slices([1, 2])).get_state()
        )


@pytest.mark.parametrize(
    ("change", "message"), [({"version": 2}, "version 2"), ({"position": {"x": 1}}, "damaged")]
)
def test_unknown_version_and_damaged_state_are_refused(change, message):
    with pytest.raises(StateError, match=message):
        resumed(Dataset.range(3), {**iter(Dataset.range(3)).get_state(), **change})


def test_standard_input_cannot_resume():
    with pytest.raises(StateError, match="standard input is a stream"):
        iter(TFRecordDataset("-")).get_state()


def test_state_taken_just_before_a_failure_loses_nothing():
    def make(broken):
        return (
            Dataset.range(20)
            .map(lambda x: x // (1 if x != broken else None))
            .shuffle(3, seed=1)
            .batch(2)
        )

    iterator = iter(make(9))
    head = list(islice(iterator, 3))
    state = iterator.get_state()
    with pytest.raises(TypeError):
        next(iterator)
    assert list(map(plain, [*head, *resumed(make(-1), state)])) == list(map(plain, make(-1)))
