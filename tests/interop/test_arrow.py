"""DuckDB, Polars, pandas and Hugging Face's datasets, on local data only."""

import datetime
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest

import tfrtool
from tests.support import ROOT, example, floats, ints, strings
from tests.test_docs import EXAMPLE, run_examples

pytestmark = [
    pytest.mark.usefixtures("workdir"),
    pytest.mark.filterwarnings("ignore::tfrtool.TfrtoolWarning"),
]

NOON = datetime.datetime(2024, 5, 6, 12)
SQL_SETTINGS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


def sql(reader):
    with duckdb.connect(config=SQL_SETTINGS) as connection:
        return connection.from_arrow(reader).fetchall()


READERS = {
    "duckdb": sql,
    "polars": lambda reader: pl.from_arrow(reader).rows(),
    "polars through C": lambda reader: pl.DataFrame(reader).rows(),
}


def created(frame, **settings):
    tfrtool.create(frame, "out", force=True, **settings)
    return list(tfrtool.read_records("out"))


def stored(path):
    return tfrtool.to_arrow(path).read_all().to_pylist()


def run_recipe(package, *fixtures, before="", after=""):
    blocks = EXAMPLE.findall((ROOT / "docs/arrow.md").read_text("utf-8"))
    recipe = [(kind, code) for kind, needs, code in blocks if needs == package]
    run_examples([("python", before), *recipe, ("python", after)], *fixtures)


@pytest.mark.parametrize("name", READERS)
def test_values_and_nulls_arrive(name):
    rows = [{"b": strings(b"\xff"), "n": ints(1), "s": strings(b"a"), "t": floats(1, 2)}, {}]
    tfrtool.write_records("in", map(example, rows))
    assert READERS[name](tfrtool.to_arrow("in")) == [(b"\xff", 1, "a", [1, 2]), (None,) * 4]
    tfrtool.write_records("in", [example(rows[0])])
    ((pair, pixels),) = READERS[name](tfrtool.to_arrow("in", "t:float[2],b:raw-uint8[1,1]"))
    assert (list(pair), list(pixels[0])) == ([1, 2], [255])


@pytest.mark.parametrize("name", READERS)
def test_damage_in_the_middle_reaches_the_user(name):
    tfrtool.write_records("in", [example({"n": ints(1)})] * 3000)
    data = bytearray(Path("in").read_bytes())
    data[len(data) // 3000 * 2000 + 14] ^= 1
    Path("in").write_bytes(data)
    reader = tfrtool.to_arrow("in", "n:int64")
    with pytest.raises(Exception, match=r"in: record 2000 at byte \d+: payload checksum mismatch"):
        READERS[name](reader)


def test_polars_reads_the_stream_and_refuses_one_that_failed(run):
    tfrtool.write_records("in", [example({"n": ints(1)})] * 2000 + [example({})])
    tfrtool.export("in", "out.arrows")
    assert pl.read_ipc_stream("out.arrows")["n"].to_list() == [1] * 2000 + [None]
    failed = run("parse", "in", "--schema", "n:int64", "--format", "arrow", code=1)
    with pytest.raises((pl.exceptions.PolarsError, OSError)):
        pl.read_ipc_stream(failed.data)


def test_pandas_types():
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(["cat", None]),
            "n": pd.array([1, None], "Int64"),
            "score": [0.5, float("nan")],
            "time": pd.to_datetime([NOON, None]).as_unit("s").tz_localize("UTC"),
            7: [[1, 2], []],
        }
    )
    first = {"7": ints(1, 2), "kind": strings(b"cat"), "n": ints(1), "score": floats(0.5)}
    assert created(frame) == [
        example({**first, "time": strings(b"2024-05-06T12:00:00Z")}),
        example({"7": ints()}),
    ]
    assert tfrtool.to_arrow("out").read_pandas()["kind"][0] == "cat"


def test_pandas_index_is_kept_unless_it_is_row_numbers():
    frame = pd.DataFrame({"n": [5, 6, 7]})
    assert created(frame.iloc[[2, 0, 1]])[0] == example({"n": ints(7)})
    assert created(frame.rename_axis("id"))[1] == example({"id": ints(1), "n": ints(6)})
    lettered = frame.set_axis(list("abc"))
    assert created(lettered)[0] == example({"index": strings(b"a"), "n": ints(5)})
    created(frame.set_index("n", drop=False))
    assert stored("out")[0] == {"n": 5, "n_2": 5}


def test_levels_of_pandas_headings_are_joined():
    created(pd.DataFrame({"k": [1, 1], "v": [2, 3]}).groupby("k").agg({"v": ["sum", "max"]}))
    assert stored("out") == [{"k": 1, "v/max": 3, "v/sum": 5}]


@pytest.mark.parametrize("values", [[1, "a"], pd.arrays.SparseArray([1, 0])])
def test_pandas_column_that_arrow_refuses_is_named(values):
    with pytest.raises(tfrtool.DataError, match=r"<DataFrame>: .*column odd"):
        created(pd.DataFrame({"odd": values}))


def test_polars_types():
    frame = pl.DataFrame(
        {
            "array": pl.Series([[1, 2], None], dtype=pl.Array(pl.Int8, 2)),
            "boxes": [[{"name": "a"}, {"name": "b"}], None],
            "enum": pl.Series(["b", None], dtype=pl.Enum(["a", "b"])),
            "kind": pl.Series(["cat", None], dtype=pl.Categorical),
            "none": [None, None],
            "photo": [{"bytes": b"\xff" * 20, "path": "a"}, None],
            "text": ["longer than twelve bytes", None],
            "time": pl.Series([NOON, None], dtype=pl.Datetime("ms")),
            "words": [["a", "b"], None],
        }
    )
    first = {
        "array": ints(1, 2),
        "boxes/name": strings(b"a", b"b"),
        "enum": strings(b"b"),
        "kind": strings(b"cat"),
        "photo/bytes": strings(b"\xff" * 20),
        "photo/path": strings(b"a"),
        "text": strings(b"longer than twelve bytes"),
        "time": strings(b"2024-05-06T12:00:00.000"),
        "words": strings(b"a", b"b"),
    }
    assert created(frame) == [example(first), example({})]


def test_duckdb_recipe(workdir, sample_data, executable):
    offline = "".join(f"duckdb.sql('SET {name} = false')\n" for name in SQL_SETTINGS)
    run_recipe("duckdb", workdir, sample_data, executable, before=f"import duckdb\n{offline}")
    zeros = [row for row in stored("out.tfrecords") if row["label"] == 0]
    assert zeros
    assert stored("zeros.tfrecord") == zeros


def test_hugging_face_recipes(workdir, sample_data, executable, monkeypatch):
    for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("HF_HOME", str(workdir / "cache"))
    from_file = (
        "tfrtool.export('photos.tfrecord', 'data.arrow')\n"
        "assert datasets.Dataset.from_file('data.arrow')[:]['label'] == photos[:]['label']\n"
        "assert photos[0]['image'].size == (128, 128)\n"
        "photos[0]['image'].save('one.png')\n"
        "paths = datasets.Dataset.from_dict({'i': ['one.png']})\n"
        "paths = paths.cast_column('i', datasets.Image()).with_format('arrow')\n"
        "tfrtool.create(embed_table_storage(paths[:]), 'embedded')"
    )
    run_recipe("datasets", workdir, sample_data, executable, after=from_file)
    before = [(row["image"], row["label"]) for row in stored("photos.tfrecord")]
    after = [(row["image/bytes"], row["label"]) for row in stored("from-datasets.tfrecord")]
    assert stored("embedded")[0]["i/bytes"] == Path("one.png").read_bytes()
    assert after != before
    assert sorted(after) == sorted(before)
