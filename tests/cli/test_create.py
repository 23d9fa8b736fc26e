import os
import subprocess
import time
from pathlib import Path

import tfrtool
from tests.pictures import encoded, noise, save, save_images
from tests.support import contents


def test_the_sample_data_builds_with_a_summary(run, sample_data):
    result = run("create", sample_data / "images", sample_data / "labels.txt", "out.tfrecords")
    assert result.out == ""
    assert result.err.startswith("Wrote 60 records to out.tfrecords (3.0 MB)")
    assert "4 CMYK, 4 greyscale, 4 palette, 4 transparent" in result.err
    assert tfrtool.count_records("out.tfrecords") == 60


def test_the_report_as_json(run):
    save_images("cat/a.jpg")
    save("images/cat/b.jpg", b"")
    result = run("create", "images", "out", "--layout", "minimal", "--on-error", "skip", "--json")
    assert result.json == {
        "records": 1,
        "files": [{"path": "out", "split": None, "records": 1, "bytes": os.path.getsize("out")}],
        "features": ["img_raw", "label"],
        "classes": [{"id": 0, "name": "cat"}],
        "classes_file": "out.classes.txt",
        "conversions": {},
        "skipped": [{"path": "cat/b.jpg", "line": None, "reason": "not an image: it is empty"}],
        "resumed_shards": 0,
        "dry_run": False,
    }


def test_a_list_whose_only_line_has_no_label_leaves_nothing(run):
    save_images("a.jpg")
    save("list.txt", "a.jpg\n")
    assert "line 1: a.jpg: no label" in run("create", "images", "list.txt", "out", code=1).err
    assert sorted(os.listdir()) == ["images", "list.txt"]


def test_a_forgotten_output_never_costs_the_list(run):
    save_images("cat/a.jpg")
    save("list", "cat/a.jpg 1\n")
    assert "OUTPUT forgotten" in run("create", "images", "list", "--force", code=2).err
    assert Path("list").read_text() == "cat/a.jpg 1\n"


def test_the_list_and_the_records_can_be_piped(run):
    save_images("a.jpg")
    piped = run("create", "images", "-", "-", stdin=b"a.jpg cat\n").data
    assert os.listdir() == ["images"]
    save("list.txt", "a.jpg cat\n")
    tfrtool.create("images", "list.txt", "out")
    assert piped == Path("out").read_bytes()


def test_a_terminal_gets_a_progress_bar_and_no_binary(run_in_terminal):
    save_images("cat/a.jpg")
    assert "0/1 [" in run_in_terminal("create", "images", "out")
    assert "binary data" in run_in_terminal("create", "images", "-", code=2)


def test_a_killed_build_resumes_to_the_same_bytes(run, executable):
    save("images/a.png", encoded(noise((8, 8))))
    os.mkfifo("images/b.png")  # reading this waits, so the kill always lands in the second shard
    save("list.txt", "a.png 0\nb.png 1\n")
    arguments = ["create", "images", "list.txt", "out/x@2", "--no-shuffle"]
    with subprocess.Popen([executable, *arguments]) as process:
        while process.poll() is None and not list(Path("out").glob(".*.done.tmp")):
            time.sleep(0.02)
        process.kill()
    os.remove("images/b.png")
    save_images("b.png")
    assert run(*arguments, "--resume", "--json").json["resumed_shards"] == 1
    tfrtool.create("images", "list.txt", "whole/x@2", shuffle=False)
    assert contents("out") == contents("whole")
