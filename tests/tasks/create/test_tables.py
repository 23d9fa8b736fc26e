import os
import subprocess
import threading
from collections import Counter

import pytest

import tfrtool
from tests.support import example, floats, framed, ints, sequence_example, strings

CSV = "id,label,part\n" + "".join(f"{n},{'ab'[n < 10]},{'xy'[n % 2]}\n" for n in range(50))


@pytest.fixture(autouse=True)
def table(workdir):
    (workdir / "t.csv").write_text(CSV)


def column(files, schema="id:int64"):
    (values,) = tfrtool.parse_example(list(tfrtool.read_records(files)), schema).values()
    return values.tolist()


def test_rows_keep_their_order_unless_shuffled(run):
    assert run("create", "t.csv", "a@3.gz", "--json").json["features"] == ["id", "label", "part"]
    assert column("a@3.gz") == list(range(50))
    tfrtool.create("t.csv", "b", shuffle=True)
    assert sorted(column("b")) == list(range(50)) != column("b")


def test_a_table_of_many_blocks_keeps_its_order_and_a_late_error_leaves_nothing(workdir):
    lines = "".join(f'{{"id": {n}}}\n' for n in range(6000))
    (workdir / "t.jsonl").write_text(lines)
    tfrtool.create("t.jsonl", "a")
    assert column("a") == list(range(6000))

    (workdir / "t.jsonl").write_text(lines.replace("5000", "0.5"))
    files, threads = set(os.listdir()), set(threading.enumerate())
    with pytest.raises(tfrtool.DataError, match=r"line 5001.*0\.5 is not a whole number"):
        tfrtool.create("t.jsonl", "b", schema="id:int64")
    assert set(os.listdir()) == files
    assert set(threading.enumerate()) <= threads


def test_splits_keep_the_labels_proportions_or_follow_a_column():
    tfrtool.create("t.csv", "{split}", split="train=0.8,val=0.2")
    assert Counter(column("val", "label:bytes")) == {b"a": 8, b"b": 2}
    tfrtool.create("t.csv", "{split}", split_by="part")
    assert column("y") == list(range(1, 50, 2))


def test_stratify_names_the_column_to_keep_in_proportion():
    tfrtool.create("t.csv", "{split}", split="train=0.6,val=0.4", stratify="part")
    assert Counter(column("val", "part:bytes")) == {b"x": 10, b"y": 10}


def test_a_label_list_without_its_folder_is_warned_of(workdir):
    (workdir / "l.csv").write_text("file,label\na.JPG,1\nb.png,2\n")
    with pytest.warns(tfrtool.TfrtoolWarning, match="'file' names images.*IMAGES l.csv OUTPUT"):
        assert tfrtool.create("l.csv", "out").records == 2


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"a.jpg 1\n", "name their folder first"),
        (b"PK\x03\x04\0\0xl/workbook.xml", "Save the spreadsheet as CSV"),
        (framed(b"a"), "tfrtool repack"),
    ],
)
def test_a_source_that_is_no_table_gets_advice_for_what_it_is(workdir, content, advice):
    (workdir / "source").write_bytes(content)
    with pytest.raises(tfrtool.UsageError, match=advice):
        tfrtool.create("source", "out")


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="there are no pseudo-terminals")
def test_a_terminal_is_not_waited_on_for_rows(executable):
    ours, theirs = os.openpty()
    with open(ours), open(theirs) as terminal:
        command = [executable, "create", "-", "out"]
        done = subprocess.run(command, stdin=terminal, capture_output=True, timeout=60)
    assert done.returncode == 2
    assert b"nothing is piped in" in done.stderr


def test_dry_run_gives_the_real_plan_and_writes_nothing(workdir):
    planned = tfrtool.create("t.csv", "{split}", split="a=0.6,b=0.4", dry_run=True)
    assert [path.name for path in workdir.iterdir()] == ["t.csv"]
    assert planned.files == tfrtool.create("t.csv", "{split}", split="a=0.6,b=0.4").files


@pytest.mark.parametrize(
    "records",
    [
        [example({"f": floats(1, float("inf")), "s": strings(b"\xff")}), example({"u": b""})],
        [example({"x": ints(1)}), example({"x": floats(1)})],
        [sequence_example({"id": ints(2**62)}, {"w": [strings(b"a"), ints()]})],
    ],
)
def test_parse_piped_into_create_gives_the_same_records(run, records):
    lines = run("parse", "-", stdin=framed(*records)).data
    assert run("create", "-", "-", stdin=lines).data == framed(*records)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("- out", 1, "standard input: there are no rows"),
        ("t.csv out --size 64", 2, "--size is for images"),
        ("t.csv out --stratify part", 2, "--stratify needs --split"),
        ("images out --stratify part", 2, "--stratify is for tables"),
        ("t.csv out --resume", 2, "--resume is for images"),
        ("t.csv {split} --split-by prat", 2, "Did you mean 'part'"),
    ],
)
def test_refusals_leave_nothing(run, workdir, arguments, code, message):
    assert message in run("create", *arguments.split(), code=code).err
    assert [path.name for path in workdir.iterdir()] == ["t.csv"]
