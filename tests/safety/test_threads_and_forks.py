"""Writers and readers that are shared between threads, or inherited by a forked child."""

import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tfrtool
from tests.support import framed

RECORDS = [b"%06d" % number * 40 for number in range(20_000)]


@pytest.fixture
def threads():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        yield pool
    sys.setswitchinterval(before)


@pytest.mark.parametrize(
    ("path", "shard_size"), [("out", None), ("out.gz", None), ("out@3", None), ("out", 500_000)]
)
def test_threads_that_share_a_writer_write_each_record_once(threads, path, shard_size):
    def write(start):
        own = RECORDS[start::4]
        writer.write_many(own[:100])
        for record in own[100:]:
            writer.write(record)

    with tfrtool.RecordWriter(path, shard_size=shard_size) as writer:
        list(threads.map(write, range(4)))
    assert sorted(tfrtool.read_records(".")) == RECORDS
    assert sum(file.records for file in writer.files) == len(RECORDS)


@pytest.mark.parametrize("path", ["in", "in@50", "in.gz"])
def test_threads_that_share_a_reader_get_each_record_once(threads, path):
    tfrtool.write_records(path, RECORDS)
    records = tfrtool.read_records(path)
    parts = list(threads.map(list, [records] * 4))
    assert sorted(record for part in parts for record in part) == RECORDS


@pytest.mark.parametrize("path", ["out", "out@2"])
def test_a_writer_that_failed_stays_failed_and_commits_nothing(path):
    tfrtool.write_records(path, [b"old", b"old"])
    before = {file: file.read_bytes() for file in Path().iterdir()}
    writer, limits = tfrtool.RecordWriter(path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(tfrtool.StorageError, match="cannot write"):
            writer.write_many(iter(RECORDS))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    for call in (lambda: writer.write(b"more"), writer.close, writer.close):
        with pytest.raises(tfrtool.StorageError, match="an earlier write failed"):
            call()
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_a_close_that_failed_does_not_pass_the_second_time():
    writer = tfrtool.RecordWriter("out", force=False)
    Path("out").write_bytes(framed(b"theirs"))
    with pytest.raises(tfrtool.UsageError, match="already exists"):
        writer.close()
    with pytest.raises(tfrtool.StorageError, match="was not written"):
        writer.close()


def test_a_refused_payload_does_not_fail_the_writer():
    with tfrtool.RecordWriter("out") as writer:
        with pytest.raises(TypeError):
            writer.write("text")
        writer.write(b"bytes")
    assert Path("out").read_bytes() == framed(b"bytes")


@pytest.mark.parametrize("path", ["out", "out.gz", "out@2"])
@pytest.mark.parametrize("ending", ["sys.exit()", "writer.close(); sys.exit()"])
def test_a_forked_child_leaves_its_parents_output_alone(script, path, ending):
    script(f"""
        import random
        records = [random.Random(n).randbytes(1001) for n in range(3000)]
        with tfrtool.RecordWriter({path!r}) as writer:
            for number, record in enumerate(records):
                writer.write(record)
                if number % 700 == 0:
                    if not os.fork():
                        {ending}
                    assert os.wait()[1] == 0
        assert list(tfrtool.read_records({path!r})) == records
    """)


def test_a_forked_child_cannot_write(script):
    printed = script("""
        writer = tfrtool.RecordWriter("out")
        if not os.fork():
            try:
                writer.write(b"child")
            except tfrtool.UsageError as error:
                print(error)
            sys.exit()
        os.wait()
        writer.write(b"parent")
        writer.close()
    """)
    assert "belongs to the process that opened it" in printed
    assert Path("out").read_bytes() == framed(b"parent")


@pytest.mark.parametrize(("path", "child"), [("in", "4999"), ("in.gz", "started before a fork")])
def test_a_forked_child_takes_no_records_from_its_parents_reader(script, path, child):
    tfrtool.write_records(path, [os.urandom(1008) for _ in range(5000)])
    printed = script(f"""
        records = tfrtool.read_records({path!r})
        next(records)
        if not os.fork():
            try:
                print(len(list(records)))
            except tfrtool.UsageError as error:
                print(error)
            sys.exit()
        assert os.wait()[1] == 0
        assert len(list(records)) == 4999
    """)
    assert child in printed


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("slice in -o out >&-", 0, "Wrote 1 record"),
        ("repack in -o out <&- >&- 2>&-", 0, ""),
        ("repack in -o - >&-", 3, "cannot write standard output"),
        ("inspect in >&-", 3, "Bad file descriptor"),
        ("repack - -o out <&-", 3, "cannot read"),
    ],
)
def test_a_closed_standard_stream_matters_only_if_it_is_used(executable, command, code, message):
    Path("in").write_bytes(framed(b"a"))
    done = subprocess.run(f"{executable} {command}", shell=True, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (code, bool(message))
    assert message in done.stderr
    assert [path.read_bytes() for path in Path().glob("out")] == [framed(b"a")] * (code == 0)


def test_a_writer_that_a_worker_never_closes_gets_a_warning(script):
    printed = script("""
        import multiprocessing, warnings
        def work():
            global writer
            warnings.showwarning = lambda message, *_: print(message)
            writer = tfrtool.RecordWriter("out")
            writer.write(b"a")
        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start()
        worker.join()
    """)
    assert printed.startswith("out was not written: its RecordWriter was never closed")
    assert os.listdir() == []
