import gzip
import pickle
import random
import threading
import zlib

import pytest

import tfrtool
from tests.support import flipped, framed, header
from tfrtool import DataLossError

PAYLOADS = [b"aa", b"", b"bbb"]
PLAIN = framed(*PAYLOADS)  # the records start at bytes 0, 18 and 34


@pytest.fixture
def read(workdir):
    """The payloads that come out of these bytes, and the error that follows them, if any."""

    def read(data, **options):
        (workdir / "f").write_bytes(data)
        payloads = []
        try:
            for payload in tfrtool.read_records("f", **options):
                payloads.append(payload)
        except DataLossError as error:
            return payloads, error
        return payloads, None

    return read


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zlib.compress])
def test_compression_is_detected_from_content(read, compress):
    assert read(compress(PLAIN)) == (PAYLOADS, None)
    assert read(compress(b"")) == ([], None)


@pytest.mark.parametrize("length", [35615, 559903, 40056, 376])
def test_plain_file_whose_first_length_looks_like_a_magic_number(read, length):
    assert read(framed(bytes(length))) == ([bytes(length)], None)


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_every_member_is_read_even_after_an_empty_one(read, compress):
    assert read(compress(PLAIN[:20]) + compress(b"") + compress(PLAIN[20:])) == (PAYLOADS, None)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_records_larger_and_smaller_than_a_chunk(workdir, compress):
    noise = random.Random(0)
    payloads = [noise.randbytes(size) for size in (5, 2_500_000, 0, 700_000, 700_000)]
    payloads.append(bytes(5_000_000))
    tfrtool.write_records("plain", payloads)
    (workdir / "f").write_bytes(compress((workdir / "plain").read_bytes()))
    assert list(tfrtool.read_records("f")) == payloads

    threads = threading.active_count()
    abandoned = tfrtool.read_records("f")
    next(abandoned)
    del abandoned
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    ("data", "good", "offset", "reason"),
    [
        (flipped(PLAIN, 34 + 12), 2, 34, "payload checksum mismatch"),
        (flipped(PLAIN, 18), 1, 18, "length checksum mismatch"),
        (PLAIN[:-5], 2, 34, "truncated: the record lacks its last 5 bytes"),
        (PLAIN[:37], 2, 34, "truncated: the file ends 3 bytes into a header"),
        (PLAIN + bytes(12), 3, 53, "length checksum mismatch"),
        (PLAIN + header(10**15), 3, 53, f"truncated: the record lacks its last {10**15 + 4:,}"),
        (gzip.compress(PLAIN)[:-8], 3, 53, "truncated: the gzip stream stops before its end"),
        (flipped(gzip.compress(PLAIN), -6), 3, 53, "the gzip stream is damaged"),
        (flipped(zlib.compress(PLAIN), -1), 3, 53, "the zlib stream is damaged"),
        (gzip.compress(PLAIN) + bytes(4), 3, 53, "the gzip stream is damaged"),
        (zlib.compress(PLAIN) + b"junk", 3, 53, "the zlib stream is damaged"),
        (gzip.compress(PLAIN + header(2**40)), 3, 53, "the record declares 1,099,511,627,776"),
    ],
    ids=range(12),
)
def test_damage_comes_after_the_good_records_with_its_place(read, data, good, offset, reason):
    payloads, error = read(data)
    assert payloads == PAYLOADS[:good]
    assert (error.path, error.record, error.offset) == ("f", good, offset)
    assert error.reason.startswith(reason)


@pytest.mark.parametrize("count", [lambda f: list(tfrtool.read_records(f)), tfrtool.count_records])
def test_records_are_numbered_across_files(workdir, count):
    (workdir / "a").write_bytes(PLAIN)
    (workdir / "b").write_bytes(flipped(PLAIN, 18))
    with pytest.raises(DataLossError) as caught:
        count(["a", "b"])
    copy = pickle.loads(pickle.dumps(caught.value))
    assert str(copy).startswith("b: record 4 (record 1 of this file) at byte 18: length checksum")


def test_size_limit_is_inclusive(read):
    assert read(PLAIN, max_record_size=3) == (PAYLOADS, None)
    assert read(PLAIN, max_record_size=2)[1].record == 2


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "a Git LFS pointer"),
        (b"\n<!DOCTYPE html><html></html>", "an HTML page"),
        (b"PK\x03\x04" + bytes(30), "a zip archive"),
        (gzip.compress(b"a.jpg 1\nb.jpg 2\n"), "text, compressed with gzip"),
        (b"a,b\n", "text"),
        (b"x^2 + y^2 is text that starts like a zlib stream\n", "text"),
    ],
)
def test_other_files_are_named_for_what_they_are(read, data, name):
    assert read(data)[1].reason == f"not a TFRecord file: this is {name}"
