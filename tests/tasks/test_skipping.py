"""Each task that can skip damage takes the same keywords, and tells of each loss once."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tfrtool
from tests.support import example, flipped, framed, ints, with_warnings

pytestmark = pytest.mark.usefixtures("workdir")

ROWS = [example({"id": ints(number)}) for number in range(5)]
FRAME = len(ROWS[0]) + 16
WARNINGS = [
    f"{name}: skipped {FRAME} bytes at byte {FRAME}: payload checksum mismatch." for name in "ab"
]

TASKS = {
    "count_records": tfrtool.count_records,
    "summarize": tfrtool.summarize,
    "preview": tfrtool.preview,
    "repack": lambda files, **flags: tfrtool.repack(files, "out@2", **flags),
    "diff": lambda files, **flags: tfrtool.diff(files, "sound", key="id", **flags),
}


@pytest.fixture(autouse=True)
def damaged_files(workdir):
    Path("sound").write_bytes(framed(*ROWS))
    for name in "ab":
        Path(name).write_bytes(flipped(framed(*ROWS), FRAME + 13))


@pytest.mark.parametrize("name", TASKS)
def test_each_loss_is_one_warning(name):
    _, told = with_warnings(TASKS[name], ["a", "b"], on_damage="skip")
    assert sorted(told) == WARNINGS


@pytest.mark.parametrize("name", TASKS)
def test_the_size_limit_is_a_keyword(name):
    with pytest.raises(tfrtool.DataLossError, match="limit"):
        TASKS[name]("sound", max_record_size=3)


@pytest.mark.parametrize("on_executor", [False, True])
@pytest.mark.parametrize("flags", [{}, {"shuffle": True}, {"sample": 3}, {"range": "-7:"}])
def test_repack_accounts_for_what_it_skipped(flags, on_executor):
    with ThreadPoolExecutor(2) as pool:
        flags = {**flags, "on_damage": "skip", "executor": pool if on_executor else None}
        result, told = with_warnings(tfrtool.repack, ["a", "b"], "out", **flags)
    assert sorted(told) == WARNINGS
    assert (result.read, result.lost_bytes) == (8, 2 * FRAME)
    assert [(each["path"], each["start"]) for each in result.to_dict()["lost"]] == [
        ("a", FRAME),
        ("b", FRAME),
    ]


def test_repack_does_not_guess_what_a_broken_stream_held():
    Path("cut.gz").write_bytes(gzip.compress(framed(*ROWS))[:-20])
    result, _ = with_warnings(tfrtool.repack, "cut.gz", "out", on_damage="skip")
    assert (result.lost_bytes, len(result.lost)) == (None, 1)


def test_validate_reports_damage_as_problems_only():
    result, told = with_warnings(tfrtool.validate, ["a", "b"], schema="auto")
    assert (result.errors, told) == (2, [])


def test_diff_names_a_damaged_pipe_and_not_its_copy(run):
    flags = ["--on-damage", "skip"]
    result = run("diff", "-", "sound", *flags, stdin=Path("a").read_bytes(), code=1)
    assert result.err == f"warning: standard input{WARNINGS[0][1:]}\n"
