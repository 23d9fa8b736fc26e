"""A pipe that stays open gives the batches that have arrived."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

import tfrtool
from tfrtool import TFRecordDataset, kernel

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
