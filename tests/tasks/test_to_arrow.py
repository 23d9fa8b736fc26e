import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfrtool
from tests.pictures import plain_png
from tests.support import example, floats, ints, sequence_example, strings
from tfrtool import DataError, DataLossError, ParseError, TfrtoolWarning

pytestmark = pytest.mark.usefixtures("workdir")

UNSET = b""
ROWS = [
    example({"n": ints(1), "t": floats(0.5, 2), "s": strings("é".encode()), "b": strings(b"\xff")}),
    example({"n": ints(), "t": floats(), "s": strings(b"")}),
    example({"n": UNSET, "t": UNSET, "b": strings(b"a")}),
]
FIRST = [example({"n": ints(1), "s": strings(b"a")})] * 1000


def table(payloads, schema=None, **settings):
    tfrtool.write_records("in", payloads)
    result = tfrtool.to_arrow("in", schema, **settings).read_all()
    result.validate(full=True)
    return result


def types(table):
    return dict(zip(table.schema.names, table.schema.types, strict=True))


def read_until(error, reader):
    """The number of rows before the error, and the error."""
    counts = []
    with pytest.raises(error) as caught:
        counts.extend(batch.num_rows for batch in reader)
    return sum(counts), caught.value


def test_feature_with_at_most_one_value_is_a_nullable_scalar():
    result = table(ROWS)
    assert types(result) == {
        "b": pa.binary(),
        "n": pa.int64(),
        "s": pa.string(),
        "t": pa.list_(pa.float32()),
    }
    assert result.to_pydict() == {
        "b": [b"\xff", None, b"a"],
        "n": [1, None, None],
        "s": ["é", "", None],
        "t": [[0.5, 2], [], None],
    }


def test_parquet_keeps_its_lists():
    tfrtool.write_records("in", ROWS)
    tfrtool.export("in", "stored.parquet")
    assert pq.read_table("stored.parquet")["n"].to_pylist() == [[1], [], None]
    tfrtool.export("in", "parsed.parquet", schema="t:float[2]", limit=1)
    assert pa.types.is_list(pq.read_schema("parsed.parquet").field("t").type)


def test_first_pass_sees_the_last_record():
    last = example({"n": ints(2, 3), "s": strings(b"\xff"), "late": floats(1)})
    rows = table([*FIRST, last]).to_pylist()
    assert rows[-2:] == [
        {"late": None, "n": [1], "s": b"a"},
        {"late": 1.0, "n": [2, 3], "s": b"\xff"},
    ]


def test_character_split_between_two_values_is_not_text():
    halves = [example({"s": strings(b"\xc3")}), example({"s": strings(b"\xa9")})]
    assert table(halves)["s"].to_pylist() == [b"\xc3", b"\xa9"]


def test_feature_that_changes_kind_is_refused_at_once():
    tfrtool.write_records("in", [*FIRST, example({"n": floats(1)})])
    with pytest.raises(ParseError, match="stored as int64 and float"):
        tfrtool.to_arrow("in")


def test_no_records_or_no_features():
    assert table([]).shape == (0, 0)
    assert table([example({})] * 3).shape == (3, 0)
    assert types(table([], "a:int64,s:bytes[],p:image[2,4,3]")) == {
        "a": pa.int64(),
        "s": pa.list_(pa.string()),
        "p": pa.list_(pa.list_(pa.list_(pa.uint8(), 3), 4), 2),
    }


def test_sequence_examples_come_back_through_create():
    payloads = [
        sequence_example({"t": ints(7)}, {"t": [ints(1, 2), ints(3)], "w": [strings(b"a")]}),
        sequence_example({"t": ints(8)}, {"w": [strings(b"b"), strings(b"c")]}),
    ]
    result = table(payloads)
    assert result.to_pydict() == {
        "t": [7, 8],
        "feature_lists/t": [[[1, 2], [3]], None],
        "w": [["a"], ["b", "c"]],
    }
    tfrtool.create(result, "again")
    assert list(tfrtool.read_records("again")) == payloads


def test_schema_gives_shapes_defaults_and_decoded_values():
    payloads = [
        example({"xy": floats(1, 2), "w": strings(b"a", b"b"), "p": strings(plain_png((size, 1)))})
        for size in (1, 2)
    ]
    result = table(payloads, "xy:float[2],w:bytes[2],p:image,d:bytes=none,ids:int64[]")
    assert result.to_pylist()[1] == {
        "xy": [1, 2],
        "w": ["a", "b"],
        "p": [[[1, 2, 3]] * 2],
        "d": "none",
        "ids": [],
    }
    assert types(result)["xy"] == pa.list_(pa.float32(), 2)
    assert types(result)["p"] == pa.list_(pa.list_(pa.list_(pa.uint8())))


@pytest.mark.parametrize(
    "field",
    [
        {"decode": "image", "shape": [4, 4, 3], "scale": 0.5},
        {"decode": "image", "transform": [{"random_resized_crop": 2}, "channels_first"]},
        {"decode": "image", "transform": ["random_flip"]},
        {"decode": "image", "shape": [4, 4, 3], "repeated": True},
    ],
)
def test_pictures_are_those_of_export(field):
    schema = {"features": {"p": field}}
    result = table(
        [example({"p": strings(plain_png((3 + n, 5)))}) for n in range(9)], schema, seed=3
    )
    tfrtool.export("in", "o.parquet", schema=schema, seed=3)
    assert result.to_pydict() == pq.read_table("o.parquet").to_pydict()


@pytest.mark.parametrize("schema", ["s:bytes", "s:bytes[]", "s:bytes[1]", "s:bytes=x"])
def test_late_binary_value_in_a_text_column_names_its_record(schema):
    tfrtool.write_records("in", [*FIRST, *FIRST[:5], example({"s": strings(b"\xff")})])
    rows, error = read_until(ParseError, tfrtool.to_arrow("in", schema))
    assert (rows, error.record, error.feature) == (1005, 1005, "s")
    assert tfrtool.to_arrow("in", "s:raw-uint8[]").read_all()["s"][-1].as_py() == [255]


def test_large_files_are_read_in_order_and_damage_comes_in_its_turn():
    count, names = 30_000, ["a", "b"]
    for number, name in enumerate(names):
        columns = {"n": np.arange(count) + number * count, "pad": [bytes(300)] * count}
        tfrtool.write_records(name, tfrtool.encode_examples(columns))
    assert Path("a").stat().st_size > 8 << 20  # so that threads read it
    assert tfrtool.to_arrow(names).read_all()["n"].to_pylist() == list(range(2 * count))

    Path("b").write_bytes(Path("b").read_bytes()[:-1])
    rows, error = read_until(DataLossError, tfrtool.to_arrow(names, "n:int64"))
    assert rows == error.record == 2 * count - 1
    with pytest.raises(DataLossError):
        tfrtool.to_arrow(names)
    with pytest.warns(TfrtoolWarning) as caught:
        assert tfrtool.to_arrow(names, on_damage="skip").read_all().num_rows == rows
    assert len(caught) == 1


def test_column_past_the_largest_offset_is_refused(monkeypatch):
    monkeypatch.setattr("tfrtool.formats.arrow_batches._LARGEST_OFFSET", 9)
    assert table([example({"s": strings(bytes(9))})]).num_rows == 1
    with pytest.raises(DataError, match="10 values or bytes in one batch"):
        table([example({"s": strings(bytes(10))})])


@pytest.mark.parametrize("source", ["in", "-"])
def test_command_writes_the_ipc_stream(run, source):
    expected = table(ROWS)
    printed = run("parse", source, "--format", "arrow", stdin=Path("in").read_bytes()).data
    assert pa.ipc.open_stream(printed).read_all() == expected
    run("parse", source, "-o", "o.arrows", stdin=Path("in").read_bytes())
    assert Path("o.arrows").read_bytes() == printed


@pytest.mark.parametrize(
    ("late", "reason"),
    [
        ({"new": ints(1)}, "'new': the first records lack it"),
        ({"n": floats(1)}, "'n': it is float, but its column is int64"),
        ({"n": ints(1, 2)}, "'n': it has several values"),
        ({"s": strings(b"\xff")}, "'s': its bytes are not UTF-8"),
    ],
)
def test_late_misfit_in_a_pipe_fails_the_command_and_its_reader(run, late, reason):
    tfrtool.write_records("in", [*FIRST, example({}), example(late)])
    result = run("parse", "-", "--format", "arrow", stdin=Path("in").read_bytes(), code=1)
    assert "record 1001 " in result.err
    assert reason in result.err
    rows, _ = read_until((pa.ArrowInvalid, OSError), pa.ipc.open_stream(result.data))
    assert rows == 1001


def test_misfit_ends_the_command_while_the_pipe_is_still_open(executable):
    tfrtool.write_records("in", [*FIRST, example({"new": ints(1)})])
    command = [executable, "parse", "-", "--format", "arrow"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        process.stdin.write(Path("in").read_bytes())
        process.stdin.flush()
        assert process.wait(timeout=300) == 1
        assert b"record 1000 " in process.stderr.read()


def test_slice_writes_it_from_records_and_arrays():
    expected = table(ROWS).slice(0, 2)
    tfrtool.slice_records("in", "rows.arrows", range=":2")
    assert pa.ipc.open_stream("rows.arrows").read_all() == expected
    np.savez("in.npz", x=np.eye(2), s=np.array(["a", "é"]))
    tfrtool.slice_records("in.npz", "arrays.arrows", range="1:")
    assert pa.ipc.open_stream("arrays.arrows").read_all().to_pylist() == [{"x": [0, 1], "s": "é"}]


def test_stream_is_not_sent_to_a_terminal(run_in_terminal):
    tfrtool.write_records("in", ROWS)
    assert "binary data" in run_in_terminal("parse", "in", "--format", "arrow", code=2)


@pytest.mark.parametrize("schema", [None, "n:int64"])
def test_records_are_chosen_as_in_slice(schema):
    rows = [example({"n": ints(n)}) for n in range(10)]
    chosen = table(rows, schema, range="2:", where="n != 3", limit=3)
    assert chosen.to_pydict() == {"n": [2, 4, 5]}
