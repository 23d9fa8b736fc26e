"""Interruptions, full disks and outsized input, on the real command."""

import gzip
import os
import signal
import struct
import subprocess
import sys
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

import tfrtool
from tests.support import example, framed, header, ints, strings
from tfrtool import kernel

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.usefixtures("workdir")

RECORD = example({"label": ints(1), "data": strings(bytes(range(256)) * 40)})
DATA = kernel.frame([RECORD] * 300)  # 3 MB, so that some is written before the rest is read
OLD = framed(b"old")
WRITERS = ["repair", "slice", "repack"]


def files(pattern="*"):
    return {path.name: path.read_bytes() for path in Path().glob(pattern)}


def limited(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -9), ("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_during_a_write_leaves_the_old_output(executable, command, name, code):
    Path("out").write_bytes(OLD)
    with subprocess.Popen(
        [executable, command, "-", "-o", "out", "--force"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not any(path.stat().st_size for path in Path().glob(".*.tmp")):
            process.stdin.write(DATA)
            process.stdin.flush()
            time.sleep(0.05)
        process.send_signal(getattr(signal, name))
        assert process.wait(60) == code
        assert b"Traceback" not in process.stderr.read()
    assert Path("out").read_bytes() == OLD
    if name == "SIGKILL":  # its hidden part stays, and no reader takes it for data
        assert list(tfrtool.read_records(".")) == [b"old"]
    else:
        assert files() == {"out": OLD}


KILLED_WHILE_COMMITTING = """
import os, sys
from tfrtool.cli.main import main

steps = int(sys.argv.pop(1))

def count(event, arguments):
    global steps
    if event in ("os.rename", "os.remove") and "-of-" in str(arguments):
        if not steps:
            os.kill(os.getpid(), 9)
        steps -= 1

sys.addaudithook(count)
main()
"""


@pytest.mark.parametrize("steps", range(4))
def test_a_kill_at_each_step_of_replacing_shards_never_mixes_them(steps):
    Path("new").write_bytes(framed(b"new", b"new"))
    tfrtool.write_records("out@2", [b"old", b"old"])
    arguments = [str(steps), "repack", "new", "-o", "out@2", "--force"]
    assert (
        subprocess.run([sys.executable, "-c", KILLED_WHILE_COMMITTING, *arguments]).returncode == -9
    )
    assert list(files("out-*").values()) == [[OLD, OLD], [OLD], [], [framed(b"new")]][steps]
    if steps:
        with pytest.raises(tfrtool.MissingFileError):
            tfrtool.count_records("out@2")


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("output", ["out", "out@2"])
def test_a_full_disk_leaves_the_old_output_and_nothing_else(run, command, output):
    Path("in").write_bytes(DATA)
    tfrtool.write_records(output, [b"old", b"old"])
    before, full = files(), limited(resource.RLIMIT_FSIZE, 100_000)
    assert (
        "cannot write" in run(command, "in", "-o", output, "--force", code=3, preexec_fn=full).err
    )
    assert files() == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [("repair", "in", "-o", "-"), ("validate", "in", "--json")])
def test_a_full_standard_output_is_an_error(executable, arguments):
    Path("in").write_bytes(OLD)
    with open("/dev/full", "wb") as full:
        done = subprocess.run([executable, *arguments], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 3
    assert b"No space left" in done.stderr


def test_a_dead_worker_is_an_error_that_leaves_the_old_output():
    Path("in").write_bytes(DATA)
    tfrtool.write_records("out@2", [b"old", b"old"])
    before = files()
    with (
        ProcessPoolExecutor(1, get_context("spawn"), os._exit, (1,)) as pool,
        pytest.raises(tfrtool.StorageError, match="a worker died"),
    ):
        tfrtool.repack("in", "out@2", force=True, executor=pool)
    assert files() == before


@pytest.mark.parametrize(
    "arguments", [*((command, "-o") for command in WRITERS), ("validate", "--junit")], ids=str
)
def test_an_output_that_is_an_input_is_refused_under_any_name(run, arguments):
    Path("in").write_bytes(OLD)
    Path("link").symlink_to("in")
    assert "both an input and the output" in run(*arguments, "link", "in", "--force", code=2).err
    assert Path("in").read_bytes() == OLD


def huge_png():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    size = chunk(b"IHDR" + struct.pack(">2I5B", 60_000, 60_000, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT" + zlib.compress(bytes(1000)))
    return b"\x89PNG\r\n\x1a\n" + size + pixels + chunk(b"IEND")


# The file `x`, the command, its exit code, and words of its message.
OUTSIZED = {
    "length": (header(2**31 - 1) + b"x", "inspect x", 1, "truncated"),
    "skipped length": (header(2**31 - 1) + b"x", "repair x -o out", 1, "truncated"),
    "gzip length": (gzip.compress(header(2**31 - 1)), "validate x", 1, "truncated"),
    "record size": (gzip.compress(header(2**62) + bytes(99)), "inspect x", 1, "--max-record-size"),
    "pixels": (
        framed(example({"a": strings(huge_png())})),
        "validate x --images",
        1,
        "--max-pixels",
    ),
    "schema": (b"[" * 10**6, "validate in --schema x", 2, "nested too deeply"),
    "json": (b'{"a":' + b"[" * 10**6, "create - out", 1, "line 1"),
    "where": (b"", "slice in --where " + "(" * 5000 + "a==1" + ")" * 5000, 2, "nested"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize("case", OUTSIZED)
def test_outsized_input_is_refused_within_1_gb(run, case):
    data, command, code, words = OUTSIZED[case]
    Path("in").write_bytes(framed(RECORD))
    Path("x").write_bytes(data)
    cap = limited(resource.RLIMIT_AS, 10**9)
    result = run(*command.split(), code=code, stdin=data, preexec_fn=cap)
    assert words in result.out + result.err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_a_false_length_that_the_file_could_fill_claims_no_memory(run):
    with open("x", "wb") as stream:
        stream.write(header(10**9))
        stream.truncate(10**9 + 16)  # sparse, so it takes no space
    result = run("inspect", "x", code=1, preexec_fn=limited(resource.RLIMIT_AS, 10**9))
    assert "payload checksum mismatch" in result.out + result.err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_an_endless_line_is_refused_within_1_gb(run):
    line = gzip.compress(b'{"a": "') + gzip.compress(b"a" * 10**7) * 200
    cap = limited(resource.RLIMIT_AS, 10**9)
    assert "longer than" in run("create", "-", "out", code=1, stdin=line, preexec_fn=cap).err
    assert files() == {}
