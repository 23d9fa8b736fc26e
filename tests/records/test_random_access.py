import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfrtool
from tests.support import flipped, framed
from tfrtool import DataLossError, RecordFile

PAYLOADS = [bytes([n]) * size for n, size in enumerate([40_000, 50_000, 0, 3, 20, 7])]


@pytest.fixture
def records(workdir):
    tfrtool.write_records("a", PAYLOADS[:4])
    tfrtool.write_records("b", [])
    tfrtool.write_records("c", PAYLOADS[4:])
    return RecordFile(["a", "b", "c"])


def test_indexing_is_a_lists(records):
    assert len(records) == 6
    assert [records[index] for index in np.arange(-6, 6)] == PAYLOADS * 2
    assert records[::-2] == PAYLOADS[::-2]
    assert list(records) == PAYLOADS
    with pytest.raises(IndexError):
        records[6]


def test_copy_serves_many_threads(records):
    copy = pickle.loads(pickle.dumps(records))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(copy.__getitem__, list(range(6)) * 50)) == PAYLOADS * 50


def test_damage_that_comes_later_is_caught_on_reading(records, workdir):
    (workdir / "c").write_bytes(flipped(framed(*PAYLOADS[4:]), 15)[:-1])
    with pytest.raises(DataLossError, match=r"c: record 4 .* payload checksum"):
        records[4]
    with pytest.raises(DataLossError, match="has changed"):
        records[5]


def test_cut_file_is_refused_when_opened(workdir):
    (workdir / "f").write_bytes(framed(*PAYLOADS[:2])[:-1])
    with pytest.raises(DataLossError, match="record 1 at byte 40016: truncated"):
        RecordFile("f")


def test_compressed_file_is_refused_with_the_way_out(workdir):
    tfrtool.write_records("f.gz", PAYLOADS)
    with pytest.raises(tfrtool.UsageError, match="--compression none"):
        RecordFile("f.gz")
