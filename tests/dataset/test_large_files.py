"""Large files are read on several threads, with the results and errors of the ordinary reader."""

import gzip
import os
import random
import zlib

import pytest

import tfrtool
from tfrtool import TFRecordDataset, kernel
from tfrtool.records import large_files, stream

pytestmark = pytest.mark.skipif(not hasattr(os, "pread"), reason="needs pread")

_noise = random.Random(0)
PAYLOADS = {
    "equal": [b"%050d" % n for n in range(500)],
    "unequal": [_noise.randbytes(_noise.choice([0, 9, 90, 900, 5000])) for _ in range(300)],
    "frames inside": [kernel.frame([b"%d" % n] * (n % 7)) for n in range(500)],
}


@pytest.fixture(autouse=True)
def small_pieces(workdir, monkeypatch):
    monkeypatch.setattr(large_files, "READ_AHEAD_FROM", 0)
    monkeypatch.setattr(large_files, "PIECE_SIZE", 2000)
    monkeypatch.setattr("tfrtool.records.compression._HASTY_CHUNK", 2000)
    monkeypatch.setattr(stream, "CHUNK_SIZE", 500)
    monkeypatch.setattr(large_files, "worker_count", lambda: 8)


def outcome(records):
    found = []
    try:
        found.extend(records)
    except tfrtool.DataLossError as error:
        return found, str(error)
    return found, None


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("kind", PAYLOADS)
def test_records_come_in_order_and_resume(kind, compression):
    tfrtool.write_records("t", PAYLOADS[kind], compression)
    iterator, resumed = iter(TFRecordDataset("t")), iter(TFRecordDataset("t"))
    seen = [next(iterator) for _ in range(123)]
    resumed.set_state(iterator.get_state())
    assert seen + list(iterator) == seen + list(resumed) == PAYLOADS[kind]


@pytest.mark.parametrize("kind", ["equal", "unequal"])
def test_an_intact_file_needs_no_ordinary_reader(monkeypatch, kind):
    tfrtool.write_records("t", PAYLOADS[kind])
    monkeypatch.delattr(large_files.FileReader, "blocks")
    assert list(TFRecordDataset("t")) == PAYLOADS[kind]


@pytest.mark.filterwarnings("ignore::tfrtool.TfrtoolWarning")
@pytest.mark.parametrize("on_damage", [None, "skip"])
@pytest.mark.parametrize("kind", PAYLOADS)
def test_damage_is_met_as_the_ordinary_reader_meets_it(workdir, kind, on_damage):
    whole, noise = kernel.frame(PAYLOADS[kind]), random.Random(1)
    for trial, at in enumerate([0, len(whole) - 1, *noise.sample(range(len(whole)), 10)]):
        spoilt = whole[:at] + bytes([whole[at] ^ 4]) + (whole[at + 1 :] if trial % 3 else b"")
        (workdir / f"t{trial}").write_bytes(spoilt)
        found = outcome(TFRecordDataset(f"t{trial}", on_damage=on_damage))
        assert found == outcome(tfrtool.read_records(f"t{trial}", on_damage=on_damage))


def test_a_file_that_changes_while_it_is_read_is_refused():
    tfrtool.write_records("t", PAYLOADS["equal"])
    iterator = iter(TFRecordDataset("t"))
    next(iterator)
    with open("t", "ab") as file:
        file.write(kernel.frame([b"more"]))
    with pytest.raises(tfrtool.TfrtoolError, match="changed"):
        list(iterator)


@pytest.mark.filterwarnings("ignore::tfrtool.TfrtoolWarning")
@pytest.mark.parametrize("on_damage", [None, "skip"])
@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_compressed_damage_is_met_as_the_ordinary_reader_meets_it(workdir, compress, on_damage):
    halves = [compress(kernel.frame(PAYLOADS["equal"][part::2])) for part in (0, 1)]
    whole, noise = b"".join(halves), random.Random(2)
    spoilt = [whole + bytes(20), whole[:-3], halves[0], halves[0] + bytes(20) + halves[1]]
    for at in noise.sample(range(len(whole)), 10):
        spoilt.append(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
    for trial, data in enumerate(spoilt):
        (workdir / f"t{trial}").write_bytes(data)
        found = outcome(TFRecordDataset(f"t{trial}", on_damage=on_damage))
        assert found == outcome(tfrtool.read_records(f"t{trial}", on_damage=on_damage))


def test_intact_gzip_members_are_inflated_once(workdir, monkeypatch):
    payloads = PAYLOADS["unequal"]
    members = [gzip.compress(kernel.frame(part)) for part in (payloads[:99], [], payloads[99:])]
    (workdir / "t").write_bytes(b"".join(members))
    monkeypatch.delattr(stream, "inflate")
    assert list(TFRecordDataset("t")) == payloads


def test_parse_does_not_read_far_ahead_when_records_grow(monkeypatch):
    monkeypatch.setattr("tfrtool.dataset.holders._MOST_GROUP_BYTES", 20_000)
    monkeypatch.setattr("tfrtool.dataset.steps.parse._LARGE_BLOCKS", 0)
    small, large = ({"n": 1, "pad": bytes(size)} for size in (0, 10_000))
    tfrtool.write_records("t", map(tfrtool.encode_example, [small] * 10 + [large] * 300))
    read = []

    def counting(*arguments):
        for block in large_files.read_file(*arguments):
            read.append(len(block))
            yield block

    monkeypatch.setattr("tfrtool.dataset.steps.files.read_file", counting)
    next(iter(TFRecordDataset("t").batch(2).parse("n:int64", num_parallel_calls=2)))
    assert sum(read) <= 10 + 3 * 2  # the small records, and a batch for each of three groups
