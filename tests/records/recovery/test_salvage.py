import gzip
import random
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate
from multiprocessing import get_context

import pytest

import tfrtool
from tests.support import example, flipped, framed, header, ints, masked_crc, strings
from tfrtool import kernel
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import FileReader
from tfrtool.records.recovery import lookahead

INNER = framed(b"inner one", b"inner two")
PLAIN = [b"first", b"", random.Random(0).randbytes(300), b"fourth record", b"5"]
NESTING = [
    b"first",
    INNER,
    b"before" + INNER + b"after",
    example({"files": strings(INNER, INNER), "label": ints(3)}),
    framed(framed(b"deep")),
]
COMPRESSORS = {
    "none": bytes,
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "zlib": zlib.compress,
}


def starts(payloads):
    return list(accumulate((len(payload) + 16 for payload in payloads), initial=0))


@pytest.fixture
def salvage(tmp_path):
    """The payloads and the losses of a file with these bytes."""

    def salvage(data, offset=0, record=0, keep_doubtful=False):
        path = tmp_path / "a.tfrecord"
        path.write_bytes(data)
        reader = FileReader(str(path), Inputs((), on_damage="skip"))
        reader.warns, reader.keeps_doubtful = False, keep_doubtful
        payloads = []
        for block in reader.blocks(offset, record):
            assert block.first_in_file == record + len(payloads)
            payloads += block.payloads()
        return payloads, reader.losses

    return salvage


def ranges(losses):
    return [(loss.start, loss.end) for loss in losses]


@pytest.mark.parametrize("payloads", [PLAIN, NESTING], ids=["plain", "nesting"])
@pytest.mark.parametrize("mask", [0x01, 0xFF])
def test_any_flipped_byte_costs_exactly_its_own_record(salvage, payloads, mask):
    data, bounds = framed(*payloads), starts(payloads)
    for hit in range(len(payloads)):
        for index in range(bounds[hit], bounds[hit + 1]):
            kept, losses = salvage(flipped(data, index, mask))
            assert kept == payloads[:hit] + payloads[hit + 1 :], index
            assert ranges(losses) == [(bounds[hit], bounds[hit + 1])], index


@pytest.mark.parametrize("payloads", [PLAIN, NESTING], ids=["plain", "nesting"])
def test_any_cut_keeps_exactly_the_whole_records(salvage, payloads):
    data, bounds = framed(*payloads), starts(payloads)
    for size in range(len(data)):
        whole = sum(end <= size for end in bounds[1:])
        kept, losses = salvage(data[:size])
        assert kept == payloads[:whole], size
        assert ranges(losses) == ([] if size in bounds else [(bounds[whole], size)]), size


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_every_cut_and_flip_raises_or_gives_all_the_records(tmp_path, compression):
    data, path = COMPRESSORS[compression](framed(*PLAIN)), tmp_path / "a.tfrecord"
    between_records = starts(PLAIN) if compression == "none" else [0]
    cuts = [data[:size] for size in range(len(data)) if size not in between_records]
    for damaged in cuts + [flipped(data, i, 1 << i % 8) for i in range(len(data))]:
        path.write_bytes(damaged)
        read = []
        try:
            read.extend(tfrtool.read_records(path))
        except tfrtool.DataLossError:
            assert read == PLAIN[: len(read)]
        else:
            assert read == PLAIN


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_skipping_in_a_compressed_file_never_loses_in_silence(salvage, compression):
    data = COMPRESSORS[compression](framed(*PLAIN))
    cuts = [data[:size] for size in range(1, len(data))]
    for damaged in cuts + [flipped(data, i, 1 << i % 8) for i in range(len(data))]:
        kept, losses = salvage(damaged)
        assert kept == [payload for payload in PLAIN if payload in kept]
        assert losses or kept == PLAIN


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("damage", ["zeroed", "missing", "overwritten", "inserted"])
def test_blocks_of_damage_cost_only_the_records_that_they_touch(salvage, damage, compression):
    rng = random.Random(damage)
    payloads = [rng.randbytes(rng.choice([20, 200, 900])) for _ in range(60)]
    clean, bounds = framed(*payloads), starts(payloads)
    for _ in range(40):
        data, touched = bytearray(clean), set()
        for low in (12000, 6000, 500):
            start, size = low + rng.randrange(2000), rng.randrange(8, 700)
            end = start if damage == "inserted" else start + size
            fill = {"zeroed": bytes(size), "missing": b""}.get(damage, rng.randbytes(size))
            data[start:end] = fill
            touched |= {n for n in range(60) if bounds[n] < end and start < bounds[n + 1]}
        kept, _ = salvage(COMPRESSORS[compression](data))
        assert kept == [payload for n, payload in enumerate(payloads) if n not in touched]


def test_junk_between_records_is_skipped_and_located(salvage):
    data = b"junk" + framed(b"a") + b"junk" + framed(b"b") + b"x" * 50 + framed(b"c") + bytes(40)
    kept, losses = salvage(data)
    assert kept == [b"a", b"b", b"c"]
    assert ranges(losses) == [(0, 4), (21, 25), (42, 92), (109, 149)]


@pytest.mark.parametrize("hit", [1, 2, 3, 4])
def test_a_wiped_header_does_not_expose_the_frames_in_its_payload(salvage, hit):
    data, start = bytearray(framed(*NESTING)), starts(NESTING)[hit]
    data[start : start + 12] = bytes(12)
    assert salvage(data)[0] == NESTING[:hit] + NESTING[hit + 1 :]


@pytest.mark.parametrize("hit", [1, 3])
def test_frames_that_end_like_a_payload_are_doubtful_when_its_start_is_wiped(salvage, hit):
    data, start = bytearray(framed(*NESTING)), starts(NESTING)[hit]
    data[start : start + 20] = bytes(20)
    kept, (loss,) = salvage(data)
    assert kept == NESTING[:hit] + NESTING[hit + 1 :]
    assert loss.doubtful == {1: 1, 3: 4}[hit]


def test_a_block_missing_from_a_nesting_payload_exposes_none_of_it(salvage):
    outer = framed(*(b"inner %d" % n for n in range(20)))
    data = framed(b"a", outer, b"b", b"c" * 200)
    assert salvage(data[:100] + data[200:])[0] == [b"a", b"b", b"c" * 200]


def test_records_inside_a_cut_records_length_are_kept_only_on_request(salvage):
    data = framed(b"x" * 500)[:100] + framed(b"a", b"b")
    kept, (loss,) = salvage(data)
    assert (kept, loss.doubtful) == ([], 2)
    assert salvage(data, keep_doubtful=True)[0] == [b"a", b"b"]


def test_frames_proven_to_be_payload_are_not_kept_even_on_request(salvage):
    data = flipped(framed(b"pad" + INNER, b"b"), 13)
    assert salvage(data, keep_doubtful=True)[0] == [b"b"]


def test_false_headers_with_long_lengths_are_read_a_bounded_number_of_times(salvage, monkeypatch):
    read, sizes = lookahead.SeekableSource.read, []

    def counting(self, offset, size):
        sizes.append(len(data := read(self, offset, size)))
        return data

    monkeypatch.setattr(lookahead.SeekableSource, "read", counting)
    big = bytes(4_000_000)
    data = header(3_000_000) * 500 + kernel.frame([b"a", big])
    assert salvage(data)[0] == [b"a", big]
    assert sum(sizes) < 10 * len(data)  # checking each header directly would read 375 times it


def test_the_checksum_of_any_stretch_matches_a_direct_one():
    rng = random.Random(1)
    data = rng.randbytes(60_000)
    checksums = lookahead.Checksums(lookahead.SpooledSource(iter([data]), 0), 0)
    for start, end in [(0, 60_000), (8192, 24_576), (5, 5), (17, 8210), (30_001, 59_999)]:
        assert checksums.masked(start, end) == masked_crc(data[start:end])


def test_a_stream_longer_than_the_spool_keeps_every_record(salvage, monkeypatch):
    monkeypatch.setattr(lookahead, "_IN_MEMORY", 1 << 16)
    payloads = [bytes([n]) * 30_000 for n in range(120)]
    data = flipped(flipped(kernel.frame(payloads), 100), 30_016 * 100 + 3)
    assert salvage(gzip.compress(data, 1))[0] == payloads[1:100] + payloads[101:]


def test_members_after_a_broken_one_are_kept_but_not_gzip_inside_a_payload(salvage):
    hidden = gzip.compress(framed(b"not a record"))
    broken = flipped(gzip.compress(framed(b"a", hidden), 0), 11)  # a stored block's length
    kept, losses = salvage(gzip.compress(framed(b"0")) + broken + gzip.compress(framed(b"b")))
    assert kept == [b"0", b"b"]
    assert ranges(losses) == [(17, None)]


@pytest.mark.parametrize("length", [0x8B1F, 0x0178])
def test_a_damaged_first_header_that_looks_compressed_is_still_plain(salvage, length):
    assert salvage(flipped(kernel.frame([bytes(length), b"b"]), 9))[0] == [b"b"]


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_reading_resumes_at_an_offset_before_or_after_damage(salvage, compression):
    bounds = starts(PLAIN)
    data = COMPRESSORS[compression](flipped(framed(*PLAIN), bounds[2] + 1))
    assert salvage(data, bounds[2], 2)[0] == PLAIN[3:]
    assert salvage(data, bounds[4], 3) == (PLAIN[4:], [])


def test_skipping_warns_of_each_loss(tmp_path):
    path = tmp_path / "a.tfrecord"
    path.write_bytes(flipped(framed(b"aa", b"bbb", b"c"), 18 + 12))
    with pytest.warns(tfrtool.TfrtoolWarning, match="skipped 19 bytes at byte 18: payload check"):
        assert list(tfrtool.read_records(path, on_damage="skip")) == [b"aa", b"c"]


def test_many_losses_end_in_one_summary(tmp_path):
    path = tmp_path / "a.tfrecord"
    path.write_bytes((flipped(framed(b"a"), 12) + framed(b"b")) * 30)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert len(list(tfrtool.read_records(path, on_damage="skip"))) == 30
    assert len(caught) == 21
    assert "skipped 170 bytes in 10 more places" in str(caught[-1].message)


def test_what_a_worker_process_skips_is_reported_by_its_caller(tmp_path):
    path = tmp_path / "a.tfrecord"
    path.write_bytes(flipped(framed(b"a", b"b"), 12))
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
        pytest.warns(tfrtool.TfrtoolWarning, match="skipped 17 bytes"),
    ):
        assert tfrtool.count_records(path, on_damage="skip", executor=pool) == 1


@pytest.mark.parametrize("before", [b"", flipped(framed(b"a"), 12)])
def test_a_record_over_the_limit_is_refused_rather_than_skipped(tmp_path, before):
    path = tmp_path / "a.tfrecord"
    path.write_bytes(before + framed(bytes(100), b"b"))
    with warnings.catch_warnings(action="ignore"), pytest.raises(tfrtool.DataLossError) as caught:
        list(tfrtool.read_records(path, on_damage="skip", max_record_size=50))
    assert "over the limit" in caught.value.reason
    assert caught.value.offset == len(before)


def test_an_unknown_on_damage_value_is_refused(tmp_path):
    (tmp_path / "a").touch()
    with pytest.raises(tfrtool.UsageError, match="Did you mean 'skip'"):
        tfrtool.read_records(tmp_path / "a", on_damage="skipp")


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("on_damage", ["raise", "skip"])
def test_a_long_record_that_is_checked_first_is_read_as_any_other(
    tmp_path, monkeypatch, compression, on_damage
):
    monkeypatch.setattr("tfrtool.records.reader._CHECK_FIRST_FROM", 1 << 20)
    payloads, path = [b"a", bytes(3 << 20), b"a"], tmp_path / "a.tfrecord"
    path.write_bytes(COMPRESSORS[compression](kernel.frame(payloads)))
    with warnings.catch_warnings(action="error"):
        assert list(tfrtool.read_records(path, on_damage=on_damage)) == payloads
