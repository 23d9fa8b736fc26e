import csv
import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import tfrtool
from tests.pictures import plain_png
from tests.support import example, field, floats, ints, sequence_example, strings
from tfrtool import ParseError, TfrtoolWarning, UsageError

pytestmark = pytest.mark.usefixtures("workdir")

PAIR = [
    example(
        {"n": ints(1), "t": floats(0.5, 2), "s": strings(b'a,"b"\n'), "raw": strings(b"\xff\0")}
    ),
    example({"n": ints(2), "t": floats(), "s": strings(b"")}),
]


def exported(payloads, name, **settings):
    tfrtool.write_records("in", payloads)
    tfrtool.export("in", name, force=True, **settings)
    return Path(name)


def csv_rows(payloads, **settings):
    with exported(payloads, "o.csv", **settings).open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def npz(payloads, **settings):
    with np.load(exported(payloads, "o.npz", **settings)) as arrays:
        return {name: arrays[name].tolist() for name in arrays}


def parquet(payloads, **settings):
    return pq.read_table(exported(payloads, "o.parquet", **settings)).to_pydict()


def test_schema_gives_shapes_and_defaults_and_gz_compresses():
    path = exported(PAIR, "o.jsonl.gz", schema="t:float[],w:float=1,n:int64", limit=1)
    assert gzip.decompress(path.read_bytes()) == b'{"t":[0.5,2.0],"w":1.0,"n":1}\n'


def test_csv_has_a_column_a_feature():
    assert csv_rows(PAIR) == [
        ["n", "raw", "s", "t"],
        ["1", '{"base64":"/wA="}', 'a,"b"\n', "[0.5,2.0]"],
        ["2", "", "", "[]"],
    ]
    assert csv_rows(PAIR, schema="t:float[],n:int64") == [
        ["t", "n"],
        ["[0.5,2.0]", "1"],
        ["[]", "2"],
    ]


def test_csv_guards_formulas_unless_verbatim():
    texts = ["=1+1", "@a", " +b", "-2+3", "\tx", "-2", "a=b"]
    payloads = [example({"=h": strings(text.encode())}) for text in texts]
    with pytest.warns(TfrtoolWarning, match="6 cells .* --verbatim"):
        cells = [cell for (cell,) in csv_rows(payloads)]
    assert cells == ["'=h", "'=1+1", "'@a", "' +b", "'-2+3", "'\tx", "-2", "a=b"]
    assert [cell for (cell,) in csv_rows(payloads, verbatim=True)] == ["=h", *texts]


def test_npz_loads_without_pickle_and_keeps_trailing_zeros():
    assert npz(PAIR) == {
        "n": [1, 2],
        "s": [b'a,"b"\n', b""],
        "t/values": [0.5, 2.0],
        "t/row_splits": [0, 2, 2],
        "raw/row_splits": [0, 1, 1],
        "raw/values/bytes": [255, 0],
        "raw/values/byte_splits": [0, 2],
    }


def test_npz_names_stay_inside_the_archive():
    path = exported([example({"../a": ints(1), "/b": ints(1), "c/d": ints(1)})], "o.npz")
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["%2E./a.npy", "%2Fb.npy", "c/d.npy"]


def test_pictures_of_different_sizes_keep_their_shapes():
    payloads = [example({"p": strings(plain_png((width, 1)))}) for width in (1, 1, 1, 1, 2, 1)]
    found = npz(payloads, schema="p:image")
    assert found["p/shapes"] == [[1, width, 3] for width in (1, 1, 1, 1, 2, 1)]
    assert found["p/values"] == [1, 2, 3] * 7
    assert parquet(payloads, schema="p:image")["p"][3:5] == [[[[1, 2, 3]]], [[[1, 2, 3]] * 2]]


def test_parquet_has_nulls_strings_and_lists():
    assert parquet(PAIR) == {
        "n": [1, 2],
        "raw": [b"\xff\0", None],
        "s": ['a,"b"\n', ""],
        "t": [[0.5, 2.0], []],
    }


def test_feature_lists_in_each_format():
    payloads = [
        sequence_example({"t": ints(7)}, {"t": [ints(1, 2), ints(3)]}),
        sequence_example({"t": ints(8)}, {}),
    ]
    assert csv_rows(payloads) == [["t", "feature_lists/t"], ["7", "[[1,2],[3]]"], ["8", ""]]
    assert parquet(payloads) == {"t": [7, 8], "feature_lists/t": [[[1, 2], [3]], None]}
    assert npz(payloads)["feature_lists/t/values/row_splits"] == [0, 2, 3]
    line = exported(payloads, "o.jsonl", schema="auto").read_text().splitlines()[0]
    assert json.loads(line) == {"context": {"t": 7}, "feature_lists": {"t": [[1, 2], [3]]}}


def test_late_feature_is_never_dropped():
    payloads = [example({"a": ints(1)})] * 9000 + [example({"a": ints(2), "late": ints(3)})]
    assert csv_rows(payloads)[-2:] == [["1", ""], ["2", "3"]]
    assert parquet(payloads)["late"][-2:] == [None, 3]
    assert npz(payloads)["late/row_splits"][-3:] == [0, 0, 1]
    with pytest.raises(ParseError, match=r"record 9000 .*'late'.*--write-schema"):
        exported(payloads, "auto.csv", schema="auto")
    assert not list(Path().glob("*auto.csv*"))


def test_no_records_still_give_the_schemas_columns():
    assert csv_rows([], schema="a:int64") == [["a"]]
    assert npz([], schema="a:int64") == parquet([], schema="a:int64") == {"a": []}
    assert npz([]) == parquet([]) == {}


def test_feature_that_changes_kind_fits_no_parquet_column():
    with pytest.raises(ParseError, match=r"'a': .* stored as bytes and int64"):
        parquet([example({"a": ints(1)}), example({"a": strings(b"1")})])


@pytest.mark.parametrize(
    ("features", "schema", "message"),
    [
        ([{"label": ints(1)}], "label:bytes", "record 0 .*'label': stored as int64, .* as bytes"),
        ([{"label/points": ints(1)}], "label/marks:int64", "Did you mean 'label/points'"),
        ([{"label/points": ints(1)}], "label/point:int64[]", "Did you mean 'label/points'"),
        ([{"l": ints(*range(n))} for n in (1, 3, 0)], "l:int64[1]", "record 1 .* has 3 values"),
        *(
            (
                [{"img_raw": strings(bytes(128 * 128 * depth))} for depth in (3, channels)],
                "img_raw:raw-uint8[128,128,3]",
                f"record 1 .* fits {channels} channel",
            )
            for channels in (1, 4)
        ),
    ],
)
def test_misfit_is_explained(features, schema, message):
    with pytest.raises(ParseError, match=message):
        exported(map(example, features), "o.jsonl", schema=schema)


def test_inferred_schema_allows_any_length_where_it_varies():
    path = exported([example({"l": ints(*range(n))}) for n in (1, 3, 0)], "o.jsonl", schema="auto")
    assert path.read_text() == '{"l":[0]}\n{"l":[0,1,2]}\n{"l":[]}\n'


def test_70_mb_float_list_is_unchanged():
    values = np.arange(17_500_000, dtype="<f4")
    path = exported([example({"f": field(2, field(1, values.tobytes()))})], "o.npz")
    with np.load(path) as arrays:
        assert np.array_equal(arrays["f"], values[None])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("o.tfrecord", {}),
        ("o@2.csv", {}),
        ("o.npz.gz", {}),
        ("in", {}),
        ("o.jsonl", {"verbatim": True}),
        ("o.jsonl", {"format": "proto-json", "schema": "auto"}),
    ],
)
def test_unsuitable_output_is_refused(name, settings):
    with pytest.raises(UsageError):
        exported(PAIR, name, **settings)


def test_picture_names_neither_escape_nor_collide():
    names = [b"../../a.png", b"/etc/A.jpg", b"..\\a\n", b"../../a.png", b""]
    picture = {"image/encoded": strings(plain_png((2, 1))), "label": ints(4)}
    tfrtool.write_records("in", [example({**picture, "filename": strings(n)}) for n in names])

    assert tfrtool.export("in", images="out").pictures == 5

    files = ["000000_a.png", "000001_etc_A.png", "000002_a.png", "000003_a.png", "000004.png"]
    assert sorted(path.name for path in Path("out").iterdir()) == [*files, "labels.txt"]
    assert Path("out/labels.txt").read_text() == "".join(f"{name} 4\n" for name in files)
    assert Path("out", files[0]).read_bytes() == plain_png((2, 1))


def test_raw_pictures_come_back_through_create(sample_data):
    tfrtool.create(sample_data / "images", sample_data / "labels.txt", "a", size=16)
    tfrtool.export("a", images="out")
    tfrtool.create("out", "out/labels.txt", "b", size=16, shuffle=False)
    first, second = (
        [(e["img_raw"][0], e["label"][0]) for e in map(tfrtool.decode_example, payloads)]
        for payloads in map(tfrtool.read_records, "ab")
    )
    assert len(first) == 60
    assert first == second


def test_earlier_pictures_survive_a_failure_and_are_replaced_by_a_success():
    good = example({"image": strings(plain_png((2, 1))), "label": ints(0)})
    tfrtool.write_records("good", [good] * 2)
    tfrtool.write_records("bad", [good, good, example({"image": strings(b"junk")})])
    tfrtool.export("good", images="out")
    Path("out/mine.txt").touch()
    before = set(Path("out").iterdir())

    with pytest.raises(UsageError, match="--force"):
        tfrtool.export("good", images="out")
    with pytest.raises(ParseError, match="record 2"):
        tfrtool.export("bad", images="out", force=True)
    assert set(Path("out").iterdir()) == before
    tfrtool.export("good", images="out", force=True, limit=1)
    assert set(Path("out").iterdir()) == before - {Path("out/000001.png")}


def test_a_failure_leaves_no_new_folder():
    good = example({"image": strings(plain_png((2, 1))), "label": ints(0)})
    tfrtool.write_records("bad", [good, good, example({"image": strings(b"junk")})])
    Path("mine").mkdir()
    with pytest.raises(ParseError, match="record 2"):
        tfrtool.export("bad", images="mine/new/pictures/")
    assert list(Path("mine").iterdir()) == []
