import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import example, floats, ints, strings
from tfrtool.errors import DataError
from tfrtool.sources.tables.table import Frame


def test_npz_gives_a_record_a_row(read):
    np.savez_compressed(
        "t.npz", n=np.arange(20_000), x=np.full((20_000, 2), 0.5), s=np.array(["é"] * 20_000)
    )
    result = read("t.npz")
    assert result.payloads[-1] == example(
        {"n": ints(19_999), "s": strings("é".encode()), "x": floats(0.5, 0.5)}
    )
    assert (result.table.row_count, result.notices) == (20_000, [])


def test_raw_packs_each_row_of_an_array(read):
    np.save("t.npy", np.asfortranarray(np.arange(8).reshape(2, 2, 2)))
    assert read("t.npy", schema="value:raw-uint8[2,2]").column("value") == [
        [bytes([0, 1, 2, 3])],
        [bytes([4, 5, 6, 7])],
    ]
    assert read("t.npy").said("'value' ([2, 2]) is stored flat")
    with pytest.raises(DataError, match=r"4 bytes, but uint8\[3\] takes 3"):
        read("t.npy", schema="value:raw-uint8[3]")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.array([1, 2**63], np.uint64), f"record 1.*{2**63} does not fit int64"),
        (np.array([1, 1e300]), "record 1.*too large for float32.*raw-float64"),
        (np.array([1j]), "complex.*raw-complex128"),
    ],
)
def test_numbers_that_do_not_fit_stop(read, values, message):
    np.save("t.npy", values)
    with pytest.raises(DataError, match=message):
        read("t.npy")


def test_lost_digits_are_mentioned_once(read):
    np.savez("t.npz", x=np.random.default_rng(0).random(20_000), id=np.full(20_000, 2.0**24 + 1))
    result = read("t.npz")
    assert result.said("'x' are rounded")
    assert result.said("record 0: 16777217 is now 16777216")
    assert len(result.notices) == 2


def parquet(read, schema=None, **columns):
    pq.write_table(pa.table(columns), "t.parquet", row_group_size=2)
    return read("t.parquet", schema=schema)


def test_nulls_structs_lists_and_maps(read):
    result = parquet(
        read,
        n=[2**62 + 1, None, 3],
        kind=pa.array(["a", "b", None]).dictionary_encode(),
        xs=[[0.5], None, []],
        meta=[None, {"id": 1, "tag": None}, {"id": 2, "tag": "t"}],
        boxes=[[{"x": 1}, {"x": 2}], [], None],
        counts=pa.array([[("k", 5)], None, None], pa.map_(pa.string(), pa.int8())),
        nothing=[None] * 3,
    )
    assert result.rows == [
        {"n": [2**62 + 1], "kind": [b"a"], "xs": [0.5], "boxes/x": [1, 2]}
        | {"counts/key": [b"k"], "counts/value": [5]},
        {"kind": [b"b"], "meta/id": [1], "boxes/x": []},
        {"n": [3], "xs": [], "meta/id": [2], "meta/tag": [b"t"]},
    ]


def test_times_and_decimals_keep_every_digit(read):
    columns = {
        "at": pa.array([86_400 * 10**9 + 1], pa.timestamp("ns", "Asia/Tokyo")),
        "day": [datetime.date(1970, 1, 3)],
        "took": pa.array([5], pa.duration("ms")),
        "price": [Decimal("1234567.25")],
        "count": [Decimal(12)],
    }
    result = parquet(read, **columns)
    assert result.rows == [
        {"at": [b"1970-01-02T00:00:00.000000001Z"], "day": [b"1970-01-03"], "took": [5]}
        | {"price": [b"1234567.25"], "count": [12]}
    ]
    assert result.said("'at', 'day' are stored as ISO 8601")
    pinned = parquet(read, "at:int64,day:int64,price:float", **columns).rows[0]
    assert [pinned[name] for name in ("at", "day", "price")] == [
        [86_400 * 10**9 + 1],
        [2],
        [1234567.25],
    ]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([[1], [2], [3], [4, None]], "record 3.*holds a null"),
        ([[[1]], [[1, 2], [3, 4]], [[1], [2, 3]]], "record 2.*differ in length"),
    ],
)
def test_lists_that_would_shift_stop(read, column, message):
    with pytest.raises(DataError, match=message):
        parquet(read, x=column)


def test_a_cut_parquet_file_is_named_as_damaged(read, workdir):
    parquet(read, x=[1, 2, 3])
    with pytest.raises(DataError, match="damaged Parquet file"):
        read("t.parquet", (workdir / "t.parquet").read_bytes()[:-20])


@pytest.mark.parametrize(
    ("values", "schema", "message"),
    [
        (pa.array([0, 2**31 - 1], pa.date32()), None, "record 1.*out of range.*'x:int64'"),
        (pa.array([[None], ["a"]]), "x:float[]", "record 1.*holds text"),
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "x:int64", "cannot hold month_day"),
    ],
)
def test_arrow_value_that_cannot_be_stored_is_refused(values, schema, message, read):
    with pytest.raises(DataError, match=message):
        read(Frame(pa.table({"x": values})), schema=schema)
