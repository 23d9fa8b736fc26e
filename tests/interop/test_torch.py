import json
import os
import subprocess
import sys

import pytest
import torch
from torch.utils.data import DataLoader

import tfrtool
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


def test_shard_left_over_from_a_port_is_pointed_out(records):
    with pytest.warns(tfrtool.TfrtoolWarning, match="Remove the shard"):
        list(IterableDataset(records.shard(2, 0), rank=0, world_size=2))
