import json
import os
import subprocess
import sys

import pytest
import torch
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import tfrtool
from tests.prepared import group, prepare, tensor
from tests.support import example, ints
from tfrtool.torch import IterableDataset

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.fixture
def records(workdir):
    tfrtool.write_records("ten", tfrtool.encode_examples({"n": range(10)}))
    return tfrtool.TFRecordDataset("ten")


def values(loader):
    return [value for batch in loader for value in batch["n"].tolist()]


@pytest.mark.parametrize("workers", [0, 4, 12])
def test_each_record_arrives_once(records, workers):
    dataset = IterableDataset(records.shuffle(5).batch(2).parse("n:int64").prefetch(1))
    loader = DataLoader(dataset, batch_size=None, num_workers=workers)
    assert isinstance(next(iter(loader))["n"], torch.Tensor)
    assert sorted(values(loader)) == list(range(10))


@pytest.mark.parametrize("even", [None, "drop"])
def test_tfds_split_is_divided_among_ranks_and_workers(even, workdir):
    shards = [[example({"n": ints(5 * shard + row)}) for row in range(5)] for shard in range(3)]
    prepare("data", group(n=tensor("int64")), {"train": shards})
    batches = tfrtool.load("data", "train[2:14]", shuffle_files=True).batch(2)
    parts = [IterableDataset(batches, rank=rank, world_size=2, even=even) for rank in range(2)]
    seen = [values(DataLoader(part, batch_size=None, num_workers=2)) for part in parts]
    assert sorted(seen[0] + seen[1]) == list(range(2, 14))
    assert len(seen[0]) == 6


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_persistent_workers_follow_set_epoch(records, start):
    dataset = IterableDataset(records.shuffle("all").parse("n:int64"))
    loader = DataLoader(
        dataset, 3, num_workers=2, persistent_workers=True, multiprocessing_context=start
    )
    orders = []
    for epoch in (0, 1, 0):
        dataset.set_epoch(epoch)
        orders.append(values(loader))
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(10))
    assert orders[0] == orders[2] != orders[1]


RANK = """
import json, sys, torch, tfrtool, tfrtool.torch
rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", sys.argv[2], rank=rank, world_size=3)
records = tfrtool.TFRecordDataset("ten").shuffle(4).batch(3).parse("n:int64")
seen = {}
for even in ("drop", "pad"):
    dataset = tfrtool.torch.IterableDataset(records, even=even)
    seen[even] = []
    for batch in torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=2):
        torch.distributed.barrier()  # hangs, as training would, when a rank has a batch more
        seen[even] += batch["n"].tolist()
print(json.dumps(seen))
"""


def test_ranks_stay_in_step(records, workdir):
    env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    meeting = (workdir / "meeting").as_uri()
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", RANK, str(rank), meeting], stdout=subprocess.PIPE, env=env
        )
        for rank in range(3)
    ]
    try:
        seen = [json.loads(rank.communicate(timeout=240)[0].splitlines()[-1]) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    dropped, padded = ([n for each in seen for n in each[even]] for even in ("drop", "pad"))
    assert len(dropped) == len(set(dropped)) == 9
    assert (len(padded), set(padded)) == (12, set(range(10)))


def test_record_file_is_a_map_style_dataset(records):
    loader = DataLoader(tfrtool.RecordFile("ten"), 4, shuffle=True, num_workers=2, collate_fn=list)
    batches = [tfrtool.parse_example(payloads, "n:int64") for payloads in loader]
    assert sorted(values(batches)) == list(range(10))


@pytest.mark.parametrize("method", ["shard", "partition"])
def test_a_second_split_by_rank_is_pointed_out(records, method):
    with pytest.warns(tfrtool.TfrtoolWarning, match="Remove the shard"):
        list(IterableDataset(getattr(records, method)(2, 0), rank=0, world_size=2))


@pytest.mark.parametrize("workers", [0, 2, 3])
@pytest.mark.parametrize("buffer", [4, "all"])
@pytest.mark.parametrize(("even", "drop", "length"), [("drop", False, 2), ("pad", True, 2)])
def test_len_is_the_number_of_batches(records, workers, buffer, even, drop, length):
    batches = records.shuffle(buffer).batch(2, drop).parse("n:int64")
    dataset = IterableDataset(batches, even=even, rank=1, world_size=3)
    loader = DataLoader(dataset, batch_size=None, num_workers=workers)
    assert len(loader) == sum(1 for _ in loader) == length


def test_no_len_without_a_count(records):
    for dataset in IterableDataset(records), IterableDataset(records.repeat(), even="pad"):
        assert dataset
        with pytest.raises(TypeError, match="no length"):
            len(DataLoader(dataset))


@pytest.mark.parametrize("even", [None, "pad"])
def test_the_first_epoch_is_that_of_partition(records, even):
    batches = records.shuffle("all").batch(2).parse("n:int64")
    dataset = IterableDataset(batches, even=even, rank=1, world_size=3)
    assert values(dataset) == values(batches.partition(3, 1, even))


def stateful(records, epoch, rank=0, buffer=4, even=None, **options):
    batches = records.shuffle(buffer).repeat(2).batch(2).parse("n:int64").prefetch(2)
    dataset = IterableDataset(batches, even=even, rank=rank, world_size=2)
    dataset.set_epoch(epoch)
    return StatefulDataLoader(dataset, batch_size=None, **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_workers": 2, "persistent_workers": True},
        {"num_workers": 3, "buffer": "all", "even": "pad"},
    ],
    ids=str,
)
def test_stateful_loader_resumes_anywhere(records, options):
    loader, batches, states = stateful(records, 3, **options), [], []
    for batch in loader:
        batches.append(batch)
        states.append(json.dumps(loader.state_dict()))
    finished, following = loader.state_dict(), values(stateful(records, 4, **options))
    assert len(values(batches)) == 10
    assert following != values(batches)

    for done, state in enumerate(states, 1):
        resumed = stateful(records, 0, **options)
        resumed.load_state_dict(json.loads(state))
        assert values(resumed) == values(batches[done:])
        resumed.dataset.set_epoch(4)
        assert values(resumed) == following

    resumed = stateful(records, 4, **options)
    resumed.load_state_dict(finished)
    assert values(resumed) == following


def test_another_ranks_state_is_refused(records):
    loader = stateful(records, 0, rank=1)
    loader.load_state_dict(stateful(records, 0).state_dict())
    with pytest.raises(tfrtool.StateError, match=r"on rank 0 of 2, and this is .* on rank 1 of 2"):
        iter(loader)
    with pytest.raises(tfrtool.StateError, match="not a dataset's state"):
        loader.dataset.load_state_dict(iter(records).get_state())


def test_a_plain_loaders_workers_keep_their_position(records):
    dataset = IterableDataset(records)
    next(iter(DataLoader(dataset, num_workers=1)))
    with pytest.raises(tfrtool.StateError, match="StatefulDataLoader"):
        dataset.state_dict()
