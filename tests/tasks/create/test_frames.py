from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

import tfrtool
from tests.support import example, floats, ints, strings
from tfrtool import DataError, DataLossError, UsageError

pytestmark = pytest.mark.usefixtures("workdir")

TABLE = pa.table({"n": range(10_000), "s": [str(n) for n in range(10_000)]})


class OneShot:
    """It has nothing but the protocol, and gives its stream once."""

    def __init__(self, table):
        self._tables = [table]

    def __arrow_c_stream__(self, requested_schema=None):
        return self._tables.pop().__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize("wrap", [pa.table, pa.Table.to_reader, OneShot])
def test_each_row_becomes_a_record(wrap):
    created = tfrtool.create(wrap(TABLE), "out")
    assert created.features == ["n", "s"]
    assert list(tfrtool.read_records("out")) == [
        example({"n": ints(n), "s": strings(b"%d" % n)}) for n in range(10_000)
    ]


def test_stream_is_split_and_shuffled_beside_an_executor():
    with ProcessPoolExecutor(1) as pool:
        settings = {"split": "train=0.8,test=0.2", "shuffle": True, "executor": pool}
        tfrtool.create(OneShot(TABLE), "{split}.tfrecord", **settings)
    train, test = (tfrtool.to_arrow(f"{n}.tfrecord").read_all() for n in ("train", "test"))
    assert (train.num_rows, test.num_rows) == (8000, 2000)
    assert pa.concat_tables([train, test]).sort_by("n") == TABLE


def test_schema_pins_a_column_and_errors_name_the_row():
    tfrtool.create(TABLE.slice(3, 1), "out", schema="n:float")
    assert list(tfrtool.read_records("out")) == [example({"n": floats(3), "s": strings(b"3")})]
    with pytest.raises(DataError, match=r"<Table>: record 5000: feature 'x': 0\.5 is not a whole"):
        tfrtool.create(pa.table({"x": [1.0] * 5000 + [0.5]}), "bad", schema="x:int64")


@pytest.mark.parametrize(("wrap", "error"), [(lambda r: r, DataLossError), (OneShot, DataError)])
def test_failing_stream_leaves_no_output(wrap, error):
    tfrtool.create(TABLE, "in")
    Path("in").write_bytes(Path("in").read_bytes()[:-1])
    with pytest.raises(error, match="record 9999"):
        tfrtool.create(wrap(tfrtool.to_arrow("in", "n:int64")), "out")
    assert [path.name for path in Path().iterdir()] == ["in"]


def test_stream_that_was_read_before_says_so():
    reader = TABLE.to_reader()
    assert tfrtool.create(reader, "out", dry_run=True).records == 10_000
    with pytest.raises(DataError, match=r"no rows.*only once"):
        tfrtool.create(reader, "out")


def test_column_is_no_table():
    with pytest.raises(DataError, match=r"<ChunkedArray>: it is one column, not a table.*to_frame"):
        tfrtool.create(TABLE["n"], "out")


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ([TABLE, "labels.txt"], {}, "a frame takes no labels"),
        (["images", TABLE], {}, "must be a file"),
        ([{"n": [1]}], {}, "a dict, is no path"),
        ([TABLE], {"size": 8}, "--size is for images"),
        ([TABLE], {"encoding": "utf-8"}, "--encoding is for text"),
    ],
)
def test_wrong_arguments(arguments, settings, message):
    with pytest.raises(UsageError, match=message):
        tfrtool.create(*arguments, "out", **settings)
