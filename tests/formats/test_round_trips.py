"""SequenceExamples come back equal or with a warning, and columns have a limit."""

import math
import warnings
from pathlib import Path

import pytest

import tfrtool
from tests.support import example, floats, framed, ints, sequence_example, strings

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("error")]

SEQUENCES = [
    sequence_example(
        {"id": ints(row), "tokens": strings(b"same name")},
        {
            "tokens": [ints(step) for step in range(row)],
            "frames": [floats(0.1, math.inf), floats(1, 2)],
            "words": [strings(b"a", b"\xff"), strings()],
        },
    )
    for row in range(3)
]


def write(payloads):
    Path("a").write_bytes(framed(*payloads))


def comes_back(name, **options):
    with warnings.catch_warnings(action="ignore"):  # of what `create` assumes about a table
        tfrtool.create(name, "b", **options)
    return tfrtool.diff("a", "b").ok


@pytest.mark.parametrize("schema", [None, "auto"])
@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
def test_sequences_come_back_equal(name, schema):
    write(SEQUENCES)
    tfrtool.export("a", name, schema=schema)
    assert comes_back(name)


@pytest.mark.parametrize("schema", [None, "auto"])
@pytest.mark.parametrize("name", ["t.csv", "t.npz"])
def test_a_format_that_cannot_mark_feature_lists_says_how_to_get_them_back(run, name, schema):
    write(SEQUENCES)
    with pytest.warns(tfrtool.TfrtoolWarning, match="cannot mark frames, tokens"):
        tfrtool.export("a", name, schema=schema)
    run("inspect", "a", "--write-schema", "schema.json")
    assert comes_back(name, schema="schema.json")


def test_a_missing_feature_list_is_kept_without_a_schema_and_warned_of_with_one():
    write([sequence_example({}, {"x": [ints(1)]}), sequence_example({}, {"y": [ints(2)]})])
    tfrtool.export("a", "t.parquet")
    assert comes_back("t.parquet")
    with pytest.warns(tfrtool.TfrtoolWarning, match="get an empty list"):
        tfrtool.export("a", "auto.parquet", schema="auto")


def test_examples_among_sequences_give_a_warning():
    write([*SEQUENCES, example({"id": ints(3)})])
    with pytest.warns(tfrtool.TfrtoolWarning, match="which records are SequenceExamples"):
        tfrtool.export("a", "t.parquet")


@pytest.mark.parametrize(
    ("format", "schema"),
    [("csv", None), ("npz", None), ("parquet", None), ("table", None), ("jsonl", "auto")],
)
def test_too_many_rare_features_are_refused(format, schema):
    write(example({f"f{row}_{n}": ints(n) for n in range(1667)}) for row in range(3))
    with pytest.raises(tfrtool.ParseError, match="5,001 different features"):
        tfrtool.export("a", "out", format=format, schema=schema)
    assert not Path("out").exists()
    assert tfrtool.export("a", "out", format=format, schema="f0_0:int64[]").records == 3


def test_a_dense_table_may_be_wider_than_the_limit():
    write([example({f"f{n:04}": ints(n) for n in range(5001)})] * 2)
    tfrtool.export("a", "t.csv")
    assert Path("t.csv").read_text().splitlines()[1:] == [",".join(map(str, range(5001)))] * 2
