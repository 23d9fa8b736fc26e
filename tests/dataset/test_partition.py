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
            assert len(set(map(len, by_rank))) == 1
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
