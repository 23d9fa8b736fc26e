"""`name@N.parquet` is a set of files with one schema."""

import os

import numpy as np
import pyarrow.parquet as pq
import pytest

import tfrtool
from tests.support import example, floats, ints, strings

pytestmark = pytest.mark.usefixtures("workdir")


def shard(index, total):
    return f"out-{index:05}-of-{total:05}.parquet"


@pytest.mark.parametrize("schema", [None, "n:int64"])
@pytest.mark.parametrize("counts", [[4, 3, 3], [1, 1, 0, 0], [10_000, 10_000], [0, 0], [5]])
def test_rows_are_dealt_out_in_order(counts, schema):
    total = len(counts)
    tfrtool.write_records("in", [example({"n": ints(n)}) for n in range(sum(counts))])
    assert tfrtool.export("in", f"out@{total}.parquet", schema=schema).records == sum(counts)
    tables = [pq.read_table(shard(index, total)) for index in range(total)]
    assert sorted(table.num_rows for table in tables) == sorted(counts)
    assert [row["n"] for table in tables for row in table.to_pylist()] == [*range(sum(counts))]
    assert all(table.schema == tables[0].schema for table in tables)


@pytest.mark.filterwarnings("ignore::tfrtool.TfrtoolWarning")
def test_what_only_the_last_record_shows_is_in_every_schema_and_comes_back():
    records = [
        example({"n": ints(1), "s": strings(b"a")}),
        example({"n": ints(1, 2), "s": strings(b"\xff"), "x": floats(0.5)}),
    ]
    tfrtool.write_records("in", records)
    tfrtool.export("in", "out@2.parquet")
    assert pq.read_schema(shard(0, 2)) == pq.read_schema(shard(1, 2))
    tfrtool.create("out@2.parquet", "back")
    assert list(tfrtool.read_records("back")) == records


def test_only_the_chosen_records_are_divided():
    tfrtool.write_records("in", [example({"n": ints(n)}) for n in range(10)])
    tfrtool.export("in", "out@2.parquet", where="n >= 6")
    assert pq.read_table(shard(1, 2)).to_pydict() == {"n": [8, 9]}


def test_arrays_are_not_sharded():
    np.save("a.npy", np.arange(4))
    with pytest.raises(tfrtool.UsageError, match="cannot be sharded"):
        tfrtool.slice_records("a.npy", "out@2.parquet")
    assert os.listdir() == ["a.npy"]


def test_a_failure_leaves_the_old_set_and_success_replaces_all_of_it():
    tfrtool.write_records("in", [example({"n": ints(1)})] * 3 + [example({"n": floats(1)})])
    tfrtool.export("in", "out@2.parquet", limit=2)
    before = sorted(os.listdir())
    with pytest.raises(tfrtool.UsageError, match="already exist"):
        tfrtool.export("in", "out@3.parquet", limit=3)
    with pytest.raises(tfrtool.ParseError, match="record 3"):
        tfrtool.export("in", "out@3.parquet", schema="n:int64", force=True)
    assert sorted(os.listdir()) == before
    tfrtool.export("in", "out@3.parquet", limit=3, force=True)
    assert sorted(os.listdir()) == ["in", *(shard(index, 3) for index in range(3))]
