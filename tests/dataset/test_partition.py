import json
from collections import Counter
from itertools import product

import pytest

import tfrtool
from tfrtool import Dataset, TFRecordDataset
from tfrtool.dataset.partition import Partition, WorkerSlot

PIPELINES = {
    "files": lambda files: TFRecordDataset(files).shuffle(4, seed=1).map(int),
    "in turn": lambda files: TFRecordDataset(files, num_parallel_reads=2).map(int),
    "all": lambda files: TFRecordDataset(files).shuffle("all", 1, False).map(int),
    "interleave": lambda files: (
        Dataset.list_files(files, False).interleave(TFRecordDataset).map(int)
    ),
    "filter": lambda files: TFRecordDataset(files).map(int).filter(lambda x: x % 3 > 0),
    "take": lambda files: TFRecordDataset(files).skip(1).take(7).map(int),
}


@pytest.mark.parametrize("even", [None, "drop", "pad"])
@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("sizes", [[2], [10], [7, 0, 1, 9, 4, 2, 6]])
def test_shares_cover_each_record_once(workdir, sizes, name, even):
    files, numbers = [f"f{index}" for index in range(len(sizes))], iter(range(100))
    for file, size in zip(files, sizes, strict=True):
        tfrtool.write_records(file, [b"%d" % next(numbers) for _ in range(size)])
    dataset = PIPELINES[name](files)
    whole, partition = set(dataset), Partition(dataset.batch(2)._step, even)

    for ranks, workers, epoch in product([1, 3], [1, 2, 4], [0, 5]):
        by_rank = [
            [
                batch
                for worker in range(workers)
                for batch in Dataset(
                    partition.step_for(WorkerSlot(rank, ranks, worker, workers), epoch)
                )
            ]
            for rank in range(ranks)
        ]
        seen = Counter(value for batches in by_rank for batch in batches for value in batch)
        spare = len(whole) % ranks
        if even:
            assert set(map(len, by_rank)) == {partition.cardinality(ranks)}
        if even == "drop":
            assert seen.keys() <= whole
            assert len(seen) == seen.total() == len(whole) - spare
        else:
            assert seen.keys() == whole
            assert seen.total() == len(whole) + ((ranks - spare) % ranks if even else 0)


def test_a_share_parses_only_its_own_records(workdir):
    tfrtool.write_records("f", [b"%d" % number for number in range(8)])
    parsed = []
    dataset = TFRecordDataset("f").map(lambda record: parsed.append(record) or record).batch(2)
    list(Dataset(Partition(dataset._step, None).step_for(WorkerSlot(0, 1, 1, 4), 0)))
    assert parsed == [b"1", b"5"]


def test_too_few_file_names_still_feed_every_rank(workdir):
    tfrtool.write_records("f", [b"%d" % number for number in range(4)])
    partition = Partition(Dataset.list_files("f").interleave(TFRecordDataset)._step, None)
    shares = [list(Dataset(partition.step_for(WorkerSlot(rank, 2, 0, 1), 0))) for rank in range(2)]
    assert shares == [[b"0", b"2"], [b"1", b"3"]]


@pytest.fixture
def files(workdir):
    """The numbers below 23, in three files."""
    for name, numbers in {"a": range(9), "b": range(9, 11), "c": range(11, 23)}.items():
        tfrtool.write_records(name, [b"%d" % number for number in numbers])
    return ["a", "b", "c"]


UNSEEDED = {
    "buffer": lambda files: TFRecordDataset(files).shuffle(9).map(int),
    "all": lambda files: TFRecordDataset(files).shuffle("all").map(int),
    "names": lambda files: Dataset.list_files(files).interleave(TFRecordDataset).map(int),
    "inner": lambda files: (
        Dataset.list_files(files).interleave(lambda f: TFRecordDataset(f).shuffle(5)).map(int)
    ),
    "cache": lambda files: TFRecordDataset(files).shuffle(30).cache().shuffle(9).map(int),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("one_process", [False, True])
@pytest.mark.parametrize("name", UNSEEDED)
def test_hosts_agree_without_a_seed_and_get_a_new_order_each_epoch(files, name, one_process):
    shared = UNSEEDED[name](files)
    hosts = [(shared if one_process else UNSEEDED[name](files)).partition(4, i) for i in range(4)]
    first, second = ([n for host in hosts for n in host] for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(23))
    assert first != second


@pytest.mark.parametrize("name", UNSEEDED)
@pytest.mark.parametrize(("even", "records"), [("drop", 5), ("pad", 6)])
def test_even_parts_know_their_length(files, name, even, records):
    for index in range(4):
        part = UNSEEDED[name](files).repeat(2).batch(5).partition(4, index, even)
        batches = list(part)
        assert sum(map(len, batches)) == 2 * records
        assert len(batches) == len(part) == -(-2 * records // 5)


def test_drop_leaves_out_other_records_each_epoch(files):
    hosts = [TFRecordDataset(files).map(int).partition(2, i, "drop") for i in range(2)]
    missing = [set(range(23)).difference(*hosts) for _ in range(3)]
    assert missing == [{22}, {0}, {1}]


def test_a_part_parses_only_its_own_records():
    parsed = []
    list(Dataset.range(8).map(lambda n: parsed.append(n) or n).batch(2).prefetch(1).partition(4, 1))
    assert parsed == [1, 5]


@pytest.mark.parametrize("even", [None, "drop", "pad"])
@pytest.mark.parametrize("name", UNSEEDED)
def test_a_part_resumes_anywhere_and_goes_on_to_the_same_later_epochs(files, name, even):
    def epochs():
        return UNSEEDED[name](files).repeat(2).prefetch(2).partition(4, 1, even).repeat(2)

    iterator, states, values = iter(epochs()), [], []
    for value in iterator:
        values.append(value)
        states.append(json.dumps(iterator.get_state()))
    assert len(values) >= 20
    for done, state in enumerate(states, 1):
        resumed = iter(epochs())
        resumed.set_state(json.loads(state))
        assert list(resumed) == values[done:]


def test_a_state_belongs_to_its_part():
    state = iter(Dataset.range(8).partition(2, 0)).get_state()
    with pytest.raises(tfrtool.StateError, match="another pipeline"):
        iter(Dataset.range(8).partition(2, 1)).set_state(state)


def test_parts_of_parts_cover_each_record_once(files):
    outer = [UNSEEDED["all"](files).partition(2, i) for i in range(2)]
    inner = [part.partition(3, i) for part in outer for i in range(3)]
    for _ in range(3):
        assert sorted(n for part in inner for n in part) == list(range(23))


def test_an_endless_input_is_not_counted():
    part = Dataset.range(4).repeat().filter(lambda n: n > 0).partition(2, 1, "pad")
    assert part.cardinality() == tfrtool.INFINITE_CARDINALITY
    assert list(part.take(3)) == [2, 1, 3]


@pytest.mark.parametrize(
    "arguments", [(0, 0), (2, 2), (2, -1), (2.0, 1), (2, 1, True), (2, 1, "p")]
)
def test_wrong_arguments_are_refused_at_once(arguments):
    with pytest.raises(tfrtool.UsageError):
        Dataset.range(4).partition(*arguments)
