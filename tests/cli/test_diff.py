from pathlib import Path

import pytest

import tfrtool
from tests.support import example, flipped, framed, ints, strings

ROWS = [example({"filename": strings(b"%d.jpg" % n), "label": ints(n % 2)}) for n in range(4)]


@pytest.fixture(autouse=True)
def datasets(workdir):
    tfrtool.write_records("a", ROWS)
    changed = example({"filename": strings(b"3.jpg"), "label": ints(0), "\x1b[2J": ints(1)})
    tfrtool.write_records("b.gz", [*ROWS[:3], changed])


def test_equal_datasets_exit_with_0(run):
    assert run("diff", "a", "-", stdin=framed(*ROWS)).out == "Equal: 4 records.\n"


def test_a_difference_exits_with_1_and_is_explained_even_from_a_pipe(run):
    out = run("diff", "-", "b.gz", stdin=framed(*ROWS), code=1).out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    for line in (
        "A: standard input, 4 records",
        "Different: 1 changed, 3 the same.",
        "\\x1b[2J kind absent int64",
        "label share of 0 50.0% 75.0%",
        'Record 3 (filename "3.jpg")',
        "label 1 -> 0",
    ):
        assert line in lines
    assert "\x1b" not in out


def test_overlap_takes_a_feature_or_none(run):
    assert (
        "3 records of B (75.0%) match 3 of A" in run("diff", "--overlap", "a", "b.gz", code=1).out
    )
    report = run("diff", "a", "b.gz", "--overlap", "filename", "--json", code=1).json
    assert report["shared"] == {"a": 4, "b": 4}


def test_an_expanded_glob_is_explained(run):
    assert "quotes" in run("diff", "a", "a", "a", code=2).err


def test_damage_in_a_pipe_names_the_pipe(run):
    assert "standard input: record 3" in run("diff", "a", "-", stdin=framed(*ROWS)[:-1], code=1).err


def test_skipped_damage_is_reported_once(run):
    Path("c").write_bytes(flipped(framed(*ROWS), 13))
    result = run("diff", "a", "c", "--unordered", "--on-damage", "skip", code=1)
    assert "1 only in A, 3 the same" in result.out
    assert result.err.count("warning:") == 1


def test_much_skipped_damage_in_a_pipe_is_summed_up_once_under_the_pipes_name(run):
    damaged = (framed(ROWS[0]) + flipped(framed(ROWS[1]), 13)) * 23 + framed(ROWS[0])
    result = run("diff", "a", "-", "--on-damage", "skip", stdin=damaged, code=1)
    assert result.err.count("warning: standard input: skipped") == 20 + 1
    assert result.err.count("in 3 more places") == 1
