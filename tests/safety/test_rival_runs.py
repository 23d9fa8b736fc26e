"""Two runs that write one output, and commits that stop between two renames."""

import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

import tfrtool
from tests.support import contents, example, ints

A, B = ([example({"n": ints(start + n)}) for n in range(8)] for start in (0, 100))
SPLITS = ("out/{split}.tfrecord", "--split", "train=0.5,test=0.5")


@pytest.fixture(autouse=True)
def inputs(workdir, sample_data):
    tfrtool.write_records("a", A)
    tfrtool.write_records("b", B)
    shutil.copytree(sample_data / "images/star", "images/star")


def finish(process):
    process.send_signal(signal.SIGCONT)
    return process.wait()


def holder(process):
    return f"is being written by process {process.pid} on {socket.gethostname()}"


@pytest.mark.parametrize(
    "rival",
    [
        "repack b -o out/x@4",
        "repack b -o out/x@2",
        "repack b -o out/x --shard-size 50",
        "repack b -o out/{split}@4 --split x=0.5,y=0.5",
        "slice b -o link/x@4",
        "repair b -o out/x@4",
        "create images out/x@4 --part 1/2",
    ],
)
def test_a_rival_is_refused_and_told_who_holds_the_output(run, signalled, rival):
    first = signalled("SIGSTOP", 2, "repack", "a", "-o", "out/x@4")
    os.symlink("out", "link")
    assert holder(first) in run(*rival.split(), "--force", code=2).err
    assert finish(first) == 0
    assert list(tfrtool.read_records("out")) == A
    assert len(os.listdir("out")) == 4


def test_a_writer_cannot_commit_into_anothers_commit(signalled):
    first = signalled("SIGSTOP", 2, "repack", "a", "-o", "x@4")
    with pytest.raises(tfrtool.UsageError, match=holder(first)):
        tfrtool.write_records("x@4", B)
    tfrtool.write_records("other@4", B)
    assert finish(first) == 0
    assert list(tfrtool.read_records("x@4")) == A


@pytest.mark.parametrize("output", ["out", "out@2"])
def test_a_second_create_leaves_the_first_ones_staged_files(run, signalled, output):
    first = signalled("SIGSTOP", 0, "create", "images", output, "--force")
    assert holder(first) in run("create", "images", output, "--force", code=2).err
    assert finish(first) == 0
    assert tfrtool.count_records(output) == 15


def test_a_rival_in_the_same_process_is_refused():
    def rival(*_):
        with pytest.raises(tfrtool.UsageError, match="another writer in this process"):
            tfrtool.repack("b", "x@2", force=True)
        tfrtool.repack("b", "y@2", force=True)  # its end must not drop the first one's lock

    tfrtool.repack("a", "x@2", jobs=1, progress=rival)
    assert (list(tfrtool.read_records("x@2")), list(tfrtool.read_records("y@2"))) == (A, B)


def test_a_lock_dies_with_its_process(run, signalled):
    assert signalled("SIGKILL", 2, "repack", "a", "-o", "x@4").wait() == -9
    run("repack", "b", "-o", "x@4", "--force")
    assert list(tfrtool.read_records("x@4")) == B
    assert list(Path().glob(".tfrtool*")) == []


def test_parts_run_side_by_side_unless_they_overlap(run, signalled):
    first = signalled("SIGSTOP", 1, "create", "images", "out/x@4", "--part", "0/2")
    run("create", "images", "out/x@4", "--part", "1/2")
    assert holder(first) in run("create", "images", "out/x@4", "--part", "1/4", code=2).err
    assert finish(first) == 0
    assert tfrtool.count_records("out") == 15


def test_without_locks_a_rival_commit_is_still_reported(signalled, monkeypatch):
    first = signalled("SIGSTOP", 2, "repack", "a", "-o", "x@4")
    monkeypatch.setattr("tfrtool.records.claims.fcntl", None)
    tfrtool.write_records("x@4", B)
    assert finish(first) == 3
    assert "at the same time, so the files may be a mix" in first.stderr.read()


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
@pytest.mark.parametrize(
    ("command", "advice", "total"),
    [(("create", "images"), "--resume", 15), (("repack", "a", "-o"), "--force", 8)],
)
def test_a_commit_that_stops_between_splits_is_reported_and_our_advice_works(
    run, signalled, name, command, advice, total
):
    assert signalled(name, 1, *command, *SPLITS).wait() in (-9, 143)
    for files in ("out", "out/*.tfrecord"):
        (problem,) = run("validate", files, "--json", code=1).json["problems"]
        assert problem["kind"] == "unfinished_write"
        assert [place["path"] for place in problem["places"]] == ["out/test.tfrecord"]
    assert advice in run("validate", "out", code=1).out
    assert advice in run("parse", "out", code=3).err
    run(*command, *SPLITS, advice)
    assert run("validate", "out", "--strict", "--json").json["records"] == total


@pytest.mark.parametrize("renames", range(4))
@pytest.mark.parametrize("force", [[], ["--force"]])
def test_resume_finishes_a_commit_from_any_rename(run, signalled, renames, force):
    arguments = ("images", "out/{split}@2", "--split", "train=0.5,test=0.5", "--size", 8, *force)
    run("create", *arguments)
    whole = contents("out")
    if not force:
        shutil.rmtree("out")
    assert "--resume" in signalled("SIGTERM", renames, "create", *arguments).stderr.read()
    assert run("create", *arguments, "--resume", "--json").json["resumed_shards"] == 4
    assert contents("out") == whole


def build_part(part, **flags):
    return tfrtool.create("images", "out/x@4", size=4, part=part, **flags)


def test_parts_of_different_builds_are_not_joined():
    build_part("0/2")
    with pytest.raises(tfrtool.UsageError, match=r"another part built out/x-00000.* other labels"):
        build_part("1/2", seed=5)
    with pytest.warns(tfrtool.TfrtoolWarning, match="those shards were removed"):
        build_part("1/2", seed=5, force=True)
    assert not tfrtool.validate("out")
    build_part("0/2", seed=5)
    assert len(set(tfrtool.read_records("out"))) == 15
    assert list(Path("out").glob(".*")) == []


def test_a_part_that_replaces_half_of_a_complete_set_says_so():
    build_part(None)
    with pytest.warns(tfrtool.TfrtoolWarning, match=r"earlier runs as they were: out/x-00002"):
        build_part("0/2", seed=5, force=True)


@pytest.mark.parametrize("command", [("create", "images"), ("repack", "a", "-o")])
def test_old_splits_in_another_form_are_named(run, command):
    run(*command, *SPLITS)
    error = run(*command, "out/{split}@2.tfrecord.gz", "--split", "train=0.8,val=0.2").err
    for name in ("train", "test"):
        assert f"{name!r} was not replaced with the others: out/{name}.tfrecord." in error
