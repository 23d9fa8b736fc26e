"""A pipe that stays open gives the batches that have arrived."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

import tfrtool
from tfrtool import Dataset, TFRecordDataset, kernel
from tfrtool.dataset.steps import prefetch

pytestmark = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_parse_holds_back_at_most_one_batch_for_each_thread(workdir, threads):
    os.mkfifo("pipe")
    arrived = [tfrtool.encode_example({"n": n}) for n in range(120)]
    due = len(arrived) // 4 - threads

    def first_batches():
        dataset = TFRecordDataset("pipe").batch(4).parse("n:int64", num_parallel_calls=threads)
        return [n for batch in islice(dataset, due) for n in batch["n"]]

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(first_batches)
        with open("pipe", "wb", buffering=0) as pipe:
            pipe.write(kernel.frame(arrived))
            assert reading.result(timeout=60) == list(range(due * 4))


@pytest.mark.parametrize(
    "records_of",
    [TFRecordDataset, lambda name: Dataset.from_tensors(name).flat_map(TFRecordDataset)],
    ids=["directly", "in a function"],
)
def test_closing_does_not_wait_for_a_prefetch_on_an_idle_pipe(workdir, monkeypatch, records_of):
    monkeypatch.setattr(prefetch, "_JOIN_SECONDS", None)  # for ever
    os.mkfifo("pipe")

    def first_record():
        with iter(records_of("pipe").map(bytes.upper).prefetch(8)) as records:
            return next(records)

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(first_record)
        with open("pipe", "wb", buffering=0) as pipe:
            pipe.write(kernel.frame([b"only"]))
            assert reading.result(timeout=60) == b"ONLY"
