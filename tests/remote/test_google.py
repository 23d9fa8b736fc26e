"""gcsfs against the stand-in. Its requests are counted, so costs are tested here too."""

import gzip
import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import pytest

import tfrtool
from tests.support import example, framed, ints
from tfrtool import StorageError, TfrtoolWarning, storage
from tfrtool.storage import buckets, patience

RECORDS = [example({"n": ints(n)}) for n in range(2000)]
LARGE = [random.Random(number).randbytes(100_000) for number in range(40)]


def verbs(google, verb):
    return [name for each, name in google.requests if each == verb]


@pytest.mark.parametrize("always_inflates", [False, True])
@pytest.mark.parametrize("payloads", [RECORDS, LARGE], ids=["small", "large"])
def test_gzip_encoded_object_gives_all_its_records(google, workdir, always_inflates, payloads):
    google.always_inflates = always_inflates
    google.put("d/f", gzip.compress(framed(*payloads), 1), "gzip")
    assert list(tfrtool.read_records("gs://b/d")) == payloads
    tfrtool.repair("gs://b/d/f", "saved")
    assert (workdir / "saved").read_bytes() == framed(*payloads)


def test_gzip_encoded_pictures_and_labels(google, workdir, sample_data):
    for path in sample_data.rglob("*.*"):
        name = path.relative_to(sample_data).as_posix()
        google.put(name, gzip.compress(path.read_bytes()), "gzip")
    tfrtool.create("gs://b/images", "gs://b/labels.txt", "remote", size=8)
    tfrtool.create(sample_data / "images", sample_data / "labels.txt", "local", size=8)
    assert (workdir / "remote").read_bytes() == (workdir / "local").read_bytes()


def test_object_that_is_replaced_in_mid_read_is_an_error(google):
    google.put("f", framed(*LARGE))
    records = tfrtool.read_records("gs://b/f")
    seen = [next(records)]
    google.put("f", framed(*reversed(LARGE)))
    with pytest.raises(StorageError, match="changed while it was being read"):
        seen.extend(records)
    assert seen == LARGE[:10]  # those of the first MiB


@pytest.mark.parametrize("payloads", [[], LARGE[:7]], ids=["empty", "in parts"])
def test_round_trip(google, monkeypatch, payloads):
    monkeypatch.setattr(buckets, "_UPLOAD_PART", 256 << 10)
    tfrtool.write_records("gs://b/d/f", payloads)
    assert {name: each.data for name, each in google.objects.items()} == {"d/f": framed(*payloads)}
    assert list(tfrtool.RecordFile("gs://b/d/*")) == payloads


def test_cache_is_written_and_replayed_with_its_options(google):
    google.token = "dummy-token-one"
    options = {"token": google.token}
    assert list(tfrtool.Dataset.range(3).cache("gs://b/c", storage_options=options)) == [0, 1, 2]
    assert list(tfrtool.Dataset.range(1).cache("gs://b/c", storage_options=options)) == [0, 1, 2]


def test_options_outlive_the_call_and_a_pickle(google):
    google.token = "dummy-token-one"
    options = {"gs": {"token": google.token}, "s3": {"key": "unused-here"}}
    with tfrtool.RecordWriter("gs://b/d/t@2", storage_options=options) as writer:
        writer.write_many(RECORDS)
    assert list(tfrtool.read_records("gs://b/d", storage_options=options)) == RECORDS
    names = tfrtool.Dataset.list_files("gs://b/d/t-*", shuffle=False, storage_options=options)
    for source in ("gs://b/d", names):
        dataset = tfrtool.TFRecordDataset(source, storage_options=options)
        assert list(dataset) == RECORDS
        iterator = iter(dataset)
        next(iterator)
        assert google.token not in str(iterator.get_state()) + repr(dataset)
    file = tfrtool.RecordFile("gs://b/d/t@2", storage_options=options)
    assert pickle.loads(pickle.dumps(file))[1500] == RECORDS[1500]
    with pytest.raises(StorageError, match=r"access was refused.*credentials"):
        tfrtool.count_records("gs://b/d")


def test_storage_option_is_used_and_never_shown(google, run):
    google.token = "dummy-token-two"
    google.put("f", framed(*RECORDS))
    shown = run("inspect", "gs://b/f", "--json", "--storage-option", f"token={google.token}")
    assert shown.json["records"] == 2000
    assert google.token not in shown.out + shown.err
    refused = run("inspect", "gs://b/f", "--storage-option", "anon=true", code=3).err
    assert refused.count("\n") == 1
    assert "sesame" not in run("inspect", "f", "--storage-option", "sesame", code=2).err


def test_options_reach_a_worker_process(google, sample_data):
    google.token = "dummy-token-three"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        sources = sample_data / "images", sample_data / "labels.txt"
        options = {"token": google.token}
        tfrtool.create(*sources, "gs://b/t@2", size=8, executor=pool, storage_options=options)
    assert "t-00001-of-00002" in google.objects


def test_stamp_keeps_the_form_that_unfinished_builds_have_stored(google):
    google.put("f", b"abc")
    stamp = f"3:{google.resource('f')['etag']}"
    assert (storage.stamp("gs://b/f"), storage.read_stamped("gs://b/f")) == (stamp, (b"abc", stamp))


def test_create_copies_each_shard_once_and_side_by_side(google, sample_data):
    together = threading.Barrier(3, timeout=20)

    def meet(verb, name):
        if verb == "copy" and name.endswith((".0.tmp", ".1.tmp", ".2.tmp")) and "@4" in name:
            together.wait()

    google.before = meet
    tfrtool.create(sample_data / "images", sample_data / "labels.txt", "gs://b/t@4", size=8)
    assert len([name for name in verbs(google, "copy") if "@4" in name]) == 4
    assert not together.broken
    assert sorted(name for name in google.objects if "classes" not in name) == [
        f"t-0000{index}-of-00004" for index in range(4)
    ]


@pytest.mark.parametrize("read", [tfrtool.read_records, tfrtool.TFRecordDataset])
def test_small_shards_are_fetched_together_but_not_for_a_short_look(google, read):
    for index in range(40):
        google.put(f"t-{index:05}-of-00040", framed(*RECORDS[50 * index : 50 * index + 50]))
    assert next(iter(read("gs://b/t@40"))) == RECORDS[0]
    assert verbs(google, "download") == ["t-00000-of-00040"]
    together = threading.Barrier(8, timeout=20)
    google.requests.clear()
    google.before = lambda verb, name: (
        verb == "download" and 0 < int(name[2:7]) <= 8 and together.wait()
    )
    assert list(read("gs://b/t@40")) == RECORDS
    assert len(verbs(google, "download")) == 40
    assert not together.broken


@pytest.fixture
def outage(google):
    """`outage(verb, after)` silences the store from a request on. It returns an event for that."""
    begun, over = threading.Event(), threading.Event()

    def arrange(first_verb, after=0):
        def hang(verb, _):
            if begun.is_set() or (verb == first_verb and len(verbs(google, verb)) > after):
                begun.set()
                over.wait()

        google.before = hang
        return begun

    yield arrange
    over.set()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(patience, "NOTICE_SECONDS", 0.2)
    monkeypatch.setattr(patience, "GIVE_UP_SECONDS", 1)
    monkeypatch.setattr(patience, "_hosts", type(patience._hosts)(patience._Host))


def test_silent_store_is_named_and_then_given_up(google, outage, request):
    google.put("f", framed(*LARGE))
    records = tfrtool.read_records("gs://b/f")
    request.getfixturevalue("impatient")
    outage("download", after=2)
    with (
        pytest.warns(TfrtoolWarning, match="still waiting for gs://b/f"),
        pytest.raises(StorageError, match="gave up waiting for gs://b/f"),
    ):
        list(records)


def test_long_copy_is_awaited_while_the_store_answers(google, request):
    tfrtool.write_records("gs://b/first", [])
    request.getfixturevalue("impatient")
    google.before = lambda verb, _: verb == "copy" and time.sleep(1.5)
    with pytest.warns(TfrtoolWarning, match="still waiting"):
        tfrtool.write_records("gs://b/f", RECORDS)
    assert google.objects["f"].data == framed(*RECORDS)


@pytest.mark.parametrize(("verb", "after"), [("download", 4), ("upload", 1)])
def test_signal_ends_a_command_that_waits(google, outage, executable, verb, after):
    google.put("f", framed(*LARGE) * 5)
    begun = outage(verb, after)
    with subprocess.Popen([executable, "repack", "gs://b/f", "-o", "gs://b/g"]) as process:
        try:
            assert begun.wait(60)
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 143  # well before the time limit would end it
        finally:
            process.kill()
    assert "g" not in google.objects


@pytest.mark.skipif(sys.platform != "linux", reason="it names a thread as Linux does")
def test_signal_that_another_thread_receives_ends_the_command_too(google, outage, executable):
    google.put("f", framed(*LARGE) * 5)
    begun = outage("download", 4)
    with subprocess.Popen([executable, "repack", "gs://b/f", "-o", "gs://b/g"]) as process:
        try:
            assert begun.wait(60)
            time.sleep(1)  # until the main thread sleeps too
            threads = {int(each) for each in os.listdir(f"/proc/{process.pid}/task")}
            os.kill(max(threads - {process.pid}), signal.SIGTERM)
            assert process.wait(30) == 143
        finally:
            process.kill()
