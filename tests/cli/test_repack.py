import gzip
import random
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

import tfrtool
from tests.support import example, flipped, framed, ints

ROWS = [example({"id": ints(number), "label": ints(number % 2)}) for number in range(10)]


def test_a_pipe_is_shuffled_to_a_pipe_as_a_file_would_be(run, workdir):
    result = run("repack", "-", "-o", "-", "--shuffle", stdin=gzip.compress(framed(*ROWS)))
    assert list(workdir.iterdir()) == []
    tfrtool.write_records("in", ROWS)
    tfrtool.repack("in", "out", shuffle=True)
    assert result.data == Path("out").read_bytes() != framed(*ROWS)
    assert result.err == "Read 10 records.\nWrote 10 records to standard output.\n"


def test_the_summary_accounts_for_every_record(run):
    tfrtool.write_records("in", ROWS * 2)
    flags = ["--where", "id < 8", "--dedupe", "id", "--rename", "id=n", "--split-by", "label"]
    lines = run("repack", "in", "-o", "{split}@2", *flags).err.splitlines()
    assert lines[0] == (
        "Read 20 records. Left out 4 failing --where. Dropped 8 duplicates. Edited 8."
    )
    assert [line.split(" (")[0] for line in lines[1:]] == [
        f"Wrote 4 records to {n}@2" for n in "01"
    ]


def test_a_bare_dedupe_may_come_before_the_file(run):
    tfrtool.write_records("in", ROWS * 2)
    assert run("repack", "--dedupe", "in", "-o", "out", "--json").json["records"] == 10


def test_dedupe_does_not_take_one_of_several_files_for_a_feature(run):
    for name in "ab":
        tfrtool.write_records(name, ROWS)
    result = run("repack", "--dedupe", "a", "b", "-o", "out", code=2)
    assert "--dedupe took a for a feature" in result.err


def test_skipped_damage_is_reported_once(run):
    Path("in").write_bytes(flipped(framed(b"a", b"b", b"c"), 17 + 12))
    result = run("repack", "in", "-o", "out@2", "--on-damage", "skip")
    assert result.err.count("warning:") == 1
    assert "Read 2 records. Lost 17 bytes to damage in 1 place.\n" in result.err
    assert list(tfrtool.read_records("out@2")) == [b"a", b"c"]


# A child starts with the peak of its parent, so the parent has to be small.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (sys.platform == "darwin" or 1024))
"""


def test_shuffle_of_ten_times_the_memory_keeps_every_record_near_the_limit(executable, workdir):
    pytest.importorskip("resource")
    memory, noise = 32_000_000, random.Random(0)
    count = 10 * memory // 8000
    payloads = (noise.randbytes(16) + bytes(7984) for _ in range(count))
    tfrtool.write_records("big.gz", payloads)
    tfrtool.write_records("tiny.gz", [b"x"])

    def peak(name):
        flags = ["-o", f"to/{name}@3.gz", "--shuffle", "--memory", str(memory), "-qj2"]
        command = [sys.executable, "-c", PEAK_MEMORY, executable, "repack", f"{name}.gz", *flags]
        return int(subprocess.check_output(command))

    assert peak("big") - peak("tiny") < 1.5 * memory
    before, after = (
        list(map(zlib.crc32, tfrtool.read_records(f))) for f in ("big.gz", "to/big@3.gz")
    )
    assert len(after) == count
    assert sorted(after) == sorted(before)
    assert 0.08 < len(set(after[: count // 10]) & set(before[: count // 10])) / (count // 10) < 0.12
