import gzip
import os
import random
import zlib
from pathlib import Path

import pytest

import tfrtool
from tests.support import contents, framed
from tfrtool import RecordWriter, TfrtoolWarning, UsageError

PAYLOADS = [bytes([number]) * 4 for number in range(5)]  # 20 bytes each when framed


@pytest.mark.parametrize(
    ("name", "compression", "decompress"),
    [("a", None, bytes), ("a.gz", None, gzip.decompress), ("a", "ZLIB", zlib.decompress)],
)
def test_written_bytes_follow_the_format(workdir, name, compression, decompress):
    (written,) = tfrtool.write_records(name, PAYLOADS, compression)
    data = (workdir / name).read_bytes()
    assert decompress(data) == framed(*PAYLOADS)
    assert written == (name, 5, len(data))


def test_compressed_bytes_do_not_depend_on_how_records_are_handed_over(workdir):
    noise = random.Random(0)
    payloads = [noise.randbytes(500).hex().encode() for _ in range(3000)]
    tfrtool.write_records("a.gz", payloads)
    tfrtool.write_records("b.gz", iter(payloads))
    assert (workdir / "a.gz").read_bytes() == (workdir / "b.gz").read_bytes()


def test_shards_hold_the_records_in_order(workdir):
    tfrtool.write_records("t@3.tfrecord", PAYLOADS)
    assert contents(workdir) == {
        "t-00000-of-00003.tfrecord": framed(*PAYLOADS[:2]),
        "t-00001-of-00003.tfrecord": framed(*PAYLOADS[2:4]),
        "t-00002-of-00003.tfrecord": framed(*PAYLOADS[4:]),
    }


def test_shard_size_is_never_passed(workdir):
    with RecordWriter("t.tfrecord", shard_size=60) as writer:
        writer.write_many(PAYLOADS)
    assert contents(workdir) == {
        "t-00000-of-00002.tfrecord": framed(*PAYLOADS[:3]),
        "t-00001-of-00002.tfrecord": framed(*PAYLOADS[3:]),
    }


def test_new_set_replaces_an_old_one_of_another_size_and_nothing_else(workdir):
    tfrtool.write_records("t@3", PAYLOADS)
    tfrtool.write_records("t-extra@1", PAYLOADS)
    with pytest.raises(UsageError, match="already exist"):
        RecordWriter("t@1", force=False)
    tfrtool.write_records("t@1", PAYLOADS)
    assert sorted(contents(workdir)) == ["t-00000-of-00001", "t-extra-00000-of-00001"]


@pytest.mark.parametrize("name", ["t", "t@2", "t.gz"])
def test_failure_leaves_the_old_output_and_nothing_else(workdir, name):
    tfrtool.write_records(name, PAYLOADS)
    before = contents(workdir)
    with pytest.raises(TypeError, match="must be bytes"):
        tfrtool.write_records(name, [bytes(2_000_000), "text"])
    assert contents(workdir) == before


def test_forgotten_writer_says_that_nothing_was_written(workdir):
    writer = RecordWriter("t")
    writer.write(b"x")
    with pytest.warns(TfrtoolWarning, match="never closed"):
        del writer
    assert contents(workdir) == {}


def test_closed_writer_refuses_records(workdir):
    with RecordWriter("t") as writer:
        pass
    with pytest.raises(UsageError, match="closed"):
        writer.write_many([b"x"])


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links and /dev/null")
def test_links_and_devices_are_written_through(workdir):
    (workdir / "link").symlink_to("real")
    tfrtool.write_records("link", PAYLOADS)
    assert (workdir / "link").is_symlink()
    assert (workdir / "real").read_bytes() == framed(*PAYLOADS)
    assert tfrtool.write_records(os.devnull, PAYLOADS, force=False) == [(os.devnull, 5, None)]


@pytest.mark.parametrize("name", ["out", "out.gz", "out@2"])
def test_flush_changes_no_byte_and_the_output_waits_for_close(tmp_path, name):
    plain = tfrtool.write_records(tmp_path / "plain" / name, [b"a", b"b"])
    with tfrtool.RecordWriter(tmp_path / name) as writer:
        writer.write(b"a")
        writer.flush()
        assert not list(tmp_path.glob("out*"))
        writer.write(b"b")
    for flushed, other in zip(writer.files, plain, strict=True):
        assert Path(flushed.path).read_bytes() == Path(other.path).read_bytes()
    with pytest.raises(tfrtool.UsageError, match="closed"):
        writer.flush()


def test_flush_sends_records_down_a_pipe(capfdbinary):
    with tfrtool.RecordWriter("-") as writer:
        writer.write(b"a")
        assert capfdbinary.readouterr().out == b""
        writer.flush()
        assert capfdbinary.readouterr().out == framed(b"a")
