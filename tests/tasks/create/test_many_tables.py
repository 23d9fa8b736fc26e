"""Several tables are read as one."""

import gzip
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfrtool
from tests.archives import pack
from tests.pictures import encoded, marked, save
from tests.support import contents, example, floats, ints, sequence_example, strings, with_warnings
from tfrtool import DataError, MissingFileError, SchemaError, UsageError
from tfrtool.tasks.create.meaning import Pictures, meaning_of

pytestmark = pytest.mark.usefixtures("workdir")


def parquet(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def build(*sources, output="out", **settings):
    """Return the records, and the warnings as one text."""
    created, said = with_warnings(tfrtool.create, *sources, output, force=True, **settings)
    records = list(tfrtool.read_records([file.path for file in created.files]))
    return records, "\n".join(said)


def numbered(*numbers):
    return [example({"n": ints(n)}) for n in numbers]


@pytest.mark.parametrize(
    "sources",
    [
        ["data"],
        ["data/*"],
        ["data/*.parquet"],
        ["data/a.parquet", "data/b.parquet"],
        [["data/README.md", "data/_SUCCESS", "data/a.parquet", Path("data/b.parquet")]],
    ],
)
def test_a_folder_a_glob_and_names_mean_the_same(sources):
    parquet("data/b.parquet", n=[2])
    parquet("data/a.parquet", n=[0, 1])
    for name in ("_SUCCESS", ".a.parquet.crc", "README.md"):
        save(f"data/{name}", "")
    assert build(*sources) == (numbered(0, 1, 2), "")


def test_formats_mix_and_keep_the_order_given(run):
    save("a.csv", "n\n3\n")
    save("b.jsonl.gz", gzip.compress(b'{"n": 2}\n'))
    np.savez("c.npz", n=[1])
    parquet("000000_0", n=[0])
    run("create", "a.csv", "b.jsonl.gz", "c.npz", "000000_0", "out")
    assert list(tfrtool.read_records("out")) == numbered(3, 2, 1, 0)


def test_every_file_that_might_hold_rows_is_read_or_named():
    save("data/a.csv", "n\n0\n")
    save("data/year=2024/b.csv", "n\n1\n")
    save("data/empty.csv", "")
    others = ("_temporary/b.csv", ".old.csv", "c.xlsx", "dataset_info.json")
    for name in others:
        save(f"data/{name}", "n\n9\n")
    records, said = build("data")
    assert records == numbered(0, 1)
    assert all(name in said for name in (*others, "no rows in data/empty.csv", "'year'"))


def test_values_in_folder_names_are_columns():
    table = pa.table({"n": [0, 1, 2], "year": [2023, 2024, None], "city": ["a/b", "7", "7"]})
    pq.write_to_dataset(table, "run=1/data", partition_cols=["year", "city"])
    records, _ = build("run=1/data")
    assert records == [
        example({"city": strings(b"a/b"), "n": ints(0), "year": ints(2023)}),
        example({"city": strings(b"7"), "n": ints(1), "year": ints(2024)}),
        example({"city": strings(b"7"), "n": ints(2)}),
    ]


@pytest.mark.parametrize("picture", ["cat/a.png", "cat/no_extension"])
def test_a_folder_with_pictures_stays_pictures(picture):
    save("data/counts.csv", "n\n0\n")
    save(f"data/{picture}", encoded(marked()))
    assert meaning_of("data", None, False) == Pictures(["data"], None)


def test_tars_are_left_to_the_readers_of_pictures():
    shards = ["0.tar", "1.tar", "2.tar"]
    assert meaning_of(shards, None, False) == Pictures(shards, None)
    assert meaning_of("*.tar", None, False) == Pictures(["*.tar"], None)
    assert meaning_of("images.tar", "boxes.tar", False) == Pictures(["images.tar"], "boxes.tar")


@pytest.mark.parametrize("last", ["c.csv", "c.pq", "c.npz", "c-00001-of-00002.ndjson.gz"])
def test_a_forgotten_output_never_costs_the_last_table(last):
    save("a.csv", "n\n0\n")
    save("b.csv", "n\n0\n")
    save("c.csv", "n\n0\n")
    parquet("c.pq", n=[0])
    np.savez("c.npz", n=[0])
    save("c-00001-of-00002.ndjson.gz", gzip.compress(b'{"n": 0}\n'))
    before = Path(last).read_bytes()
    with pytest.raises(UsageError, match="OUTPUT forgotten"):
        tfrtool.create(["a.csv", "b.csv"], last, force=True)
    assert Path(last).read_bytes() == before


def test_a_gap_among_shards_is_refused():
    for index in (0, 2):
        parquet(f"data/t-0000{index}-of-00003.parquet", n=[index])
    for source in ("data", "data/t-*.parquet", "data/t@3.parquet"):
        with pytest.raises(MissingFileError, match="t-00001-of-00003"):
            tfrtool.create(source, "out")


def test_a_hash_in_each_shards_name_hides_no_gap():
    parquet("data/t-00000-of-00002-566cc9b19d7203f8.parquet", n=[0])
    with pytest.raises(MissingFileError, match=r"t-00001-of-00002-\*\.parquet"):
        build("data")
    parquet("data/t-00001-of-00002-0a1b2c3d4e5f6a7b.parquet", n=[1])
    assert build("data") == (numbered(0, 1), "")
    assert build("data/t-00001-*") == (numbered(1), "")


def test_tables_beside_a_cover_picture_are_pointed_out():
    parquet("repo/data/train.parquet", n=[0])
    save("repo/assets/cover.png", encoded(marked(), "PNG"))
    assert "1 .parquet. To read the tables instead, name them by a glob." in build("repo")[1]


@pytest.mark.parametrize(
    ("sources", "error", "message"),
    [
        (["a.csv", "-"], UsageError, "cannot be one of several"),
        (["a.csv", "notes.txt"], UsageError, "notes.txt is not a table"),
        (["a.csv", "gone.csv"], MissingFileError, "gone.csv: no such file. Check"),
        (["a.csv", "other.csv"], DataError, "other.csv: it has none of the other tables' columns"),
        (["*.parquet"], MissingFileError, "no file matches"),
        (["delta"], UsageError, "Delta table"),
        ([], UsageError, "no source"),
    ],
)
def test_what_cannot_be_one_table_is_refused(sources, error, message):
    for name in ("a.csv", "notes.txt", "delta/a.csv", "delta/_delta_log/0.json"):
        save(name, "n\n0\n")
    save("other.csv", "m\n0\n")
    with pytest.raises(error, match=message):
        tfrtool.create(sources, "out")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet", "a.npz"])
def test_integers_in_one_table_and_floats_in_another_are_floats(name):
    save("a.csv", "x\n1\n")
    save("a.jsonl", '{"x": 1}\n')
    parquet("a.parquet", x=[1])
    np.savez("a.npz", x=[1])
    save("b.csv", "x\n0.5\n")
    records, said = build(name, "b.csv")
    assert records == [example({"x": floats(1)}), example({"x": floats(0.5)})]
    assert "stored as floats" in said


def test_a_whole_number_that_the_shared_float_would_change_is_refused():
    save("a.csv", "x\n0.5\n")
    save("b.csv", "x\n1\n16777217\n")
    with pytest.raises(DataError, match=r"b\.csv: line 3: feature 'x': as a float32"):
        build("a.csv", "b.csv")
    assert not os.path.exists("out")


def test_numbers_in_csv_keep_their_spelling_beside_text():
    save("a.csv", "zip\n1.50\n")
    save("b.csv", "zip\n007\n")
    records, said = build("a.csv", "b.csv")
    assert records == [example({"zip": strings(text)}) for text in (b"1.50", b"007")]
    assert "numbers in a.csv are stored as text" in said


def test_a_misfit_names_its_file_and_row_and_the_schema_settles_it():
    parquet("a.parquet", x=[None, None, "seven"])
    parquet("b.parquet", x=[1])
    parquet("c.parquet", x=[2])
    message = "a.parquet: record 2: feature 'x': 'seven' is text, but b.parquet has numbers"
    with pytest.raises(DataError, match=f"{message}.*'x:bytes'"):
        build("*.parquet")
    assert build("*.parquet", schema="x:bytes")[0][-1] == example({"x": strings(b"2")})


@pytest.mark.parametrize("type", [pa.null(), pa.float64(), pa.string()])
def test_a_column_of_nulls_does_not_decide_the_kind(type):
    parquet("a.parquet", n=[0], x=pa.nulls(1, type))
    parquet("b.parquet", n=[1], x=[5])
    assert build("*.parquet")[0] == [*numbered(0), example({"n": ints(1), "x": ints(5)})]


def test_columns_may_be_missing_or_in_another_order():
    save("a.csv", "m,n\n1,2\n")
    save("b.csv", "n,m\n2,1\n")
    save("c.csv", "n\n2\n")
    both = example({"m": ints(1), "n": ints(2)})
    records, said = build("*.csv")
    assert records == [both, both, *numbered(2)]
    assert "no column 'm' in c.csv" in said
    assert build("*.csv", schema="m:int64=1") == ([both] * 3, "")
    with pytest.raises(SchemaError, match="'k', which is not a column"):
        build("*.csv", schema="k:int64")


def test_feature_lists_share_their_kind_too():
    save("a.jsonl", '{"feature_lists": {"w": [1, 2]}}\n')
    save("b.jsonl", '{"feature_lists": {"w": [0.5]}}\n')
    assert build("*.jsonl")[0][0] == sequence_example({}, {"w": [floats(1), floats(2)]})


def test_a_warning_that_many_tables_give_is_given_once():
    for name, first in zip("abc", ("1,", "1,2", "1,2"), strict=True):
        save(f"{name}.csv", f"m,n\n{first}\n3,4\n5,\n")
    (said,) = build("*.csv")[1].splitlines()
    assert said.startswith("a.csv: where there is no value in 'n'")
    assert said.endswith("The same goes for b.csv, c.csv.")


def test_names_of_tables_give_the_splits():
    parquet("data/train-0.parquet", n=[0])
    parquet("data/train-1.parquet", n=[1])
    parquet("data/test/0.parquet", n=[2])
    assert "splits test, train are mixed" in build("data")[1]
    planned = tfrtool.create("data", "{split}.tfrecord", dry_run=True)
    assert planned.files == tfrtool.create("data", "{split}.tfrecord").files
    assert list(tfrtool.read_records("train.tfrecord")) == numbered(0, 1)
    assert list(tfrtool.read_records("test.tfrecord")) == numbered(2)
    parquet("data/extra.parquet", n=[3])
    with pytest.raises(UsageError, match=r"in the name of data/extra\.parquet"):
        build("data", output="{split}.tfrecord")


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2) as pool:
        yield pool


@pytest.mark.parametrize(
    ("output", "settings"),
    [
        ("out.gz", {}),
        ("out@3", {}),
        ("out@3", {"shuffle": True}),
        ("{split}", {"split_by": "label", "shard_size": 500}),
        ("{split}", {"split": "a=0.8,b=0.2", "shuffle": True}),
    ],
)
def test_the_bytes_do_not_depend_on_who_reads_which_table(pool, output, settings):
    for index in range(5):
        parquet(f"data/{index}.parquet", n=range(20 * index, 20 * index + 20), label=[0, 1] * 10)
    results = []
    for name, how in {"a": {"jobs": 1}, "b": {"jobs": 4}, "c": {"executor": pool}}.items():
        files = tfrtool.create("data", f"{name}/{output}", **settings, **how).files
        results.append(contents(name))
    assert results[0] == results[1] == results[2]
    records = list(tfrtool.read_records([file.path for file in files]))
    numbers = tfrtool.parse_example(records, "n:int64")["n"].tolist()
    assert sorted(numbers) == list(range(100))
    assert (numbers == sorted(numbers)) == (not settings)
    if "split" in settings:
        assert [file.records for file in files] == [80, 20]


@pytest.mark.parametrize(
    ("stems", "counts"),
    [
        (["test_a", "test_b", "train"], {"test_a": 1, "test_b": 1, "train": 1}),
        (["train", "unsupervised"], {"train": 1, "unsupervised": 1}),
        (["mnist_test", "mnist_train"], {"test": 1, "train": 1}),
        (["test/a", "train/a", "train/b"], {"test": 1, "train": 2}),
    ],
)
def test_hugging_faces_splits_stay_apart(stems, counts):
    for stem in stems:
        parquet(f"data/{stem}-00000-of-00001.parquet", n=[0])
    files = tfrtool.create("data", "{split}.tfrecord").files
    assert {file.split: file.records for file in files} == counts
    assert f"splits {', '.join(counts)} are mixed" in build("data")[1]


@pytest.mark.parametrize(("kind", "schema"), [(pa.duration, None), (pa.timestamp, "t:int64")])
def test_counts_of_different_units_are_pointed_out(kind, schema):
    for name, unit in ("a", "ms"), ("b", "ms"), ("c", "ns"):
        parquet(f"{name}.parquet", t=pa.array([1], kind(unit)))
    assert "different units" not in build("[ab].parquet", schema=schema)[1]
    assert "ms in b.parquet, ns in c.parquet" in build("[bc].parquet", schema=schema)[1]


def test_a_zip_of_tables_is_a_folder_of_tables():
    pack("d.zip", {"b.csv": "n\n1\n", "a.csv": "n\n0\n", "README.md": ""})
    assert build("d.zip") == (numbered(0, 1), "")


@pytest.mark.parametrize("name", ["d.zip", "d.zip/a.csv"])
def test_a_table_that_a_zip_holds_twice_is_pointed_out(name):
    pack("d.zip", [("a.csv", "n\n0\n"), ("a.csv", "n\n1\n")])
    records, said = build(name)
    assert records == numbered(1)
    assert said.startswith("d.zip: ")
    assert "a.csv" in said
