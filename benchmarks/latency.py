"""Work on remote files with 50 ms added to each request, against the same work one at a time."""

import io
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image

import tfrtool
from tests.remote.google_storage import GoogleStorage
from tfrtool.storage import many

LATENCY_SECONDS = 0.05
SHARDS, PICTURES = 64, 1000


def serve(connection):
    """In a process of its own, so that the store does not share the client's GIL."""
    store = GoogleStorage()
    with tempfile.TemporaryDirectory() as folder:
        records = [tfrtool.encode_example({"n": n}) for n in range(100 * SHARDS)]
        for file in tfrtool.write_records(f"{folder}/t@{SHARDS}", records):
            store.put(f"shards/{Path(file.path).name}", Path(file.path).read_bytes())
    for number in range(PICTURES):
        picture = io.BytesIO()
        Image.new("RGB", (64, 48), (number % 256, 90, 0)).save(picture, "JPEG")
        store.put(f"images/class{number % 10}/{number}.jpg", picture.getvalue())
    store.latency = LATENCY_SECONDS
    connection.send(store.url)
    store.serve_forever()


def _read(shards):
    assert sum(1 for _ in tfrtool.read_records(shards)) == 100 * SHARDS


def _dataset(shards):
    assert sum(1 for _ in tfrtool.TFRecordDataset(shards)) == 100 * SHARDS


def _create(_, jobs=None):
    with tempfile.TemporaryDirectory() as folder:
        tfrtool.create("gs://b/images", f"{folder}/t@4", size=32, jobs=jobs)


JOBS = {
    f"`read_records`, {SHARDS} small shards": _read,
    "`TFRecordDataset`, the same": _dataset,
    "`inspect`, the same": tfrtool.summarize,
    "`validate`, the same": tfrtool.validate,
    f"`create` from {PICTURES:,} pictures": _create,
}


def seconds(job, at_once):
    """The time of one run, after a short one that loads the modules and connects."""
    for warm_up in (tfrtool.summarize, tfrtool.validate, tfrtool.TFRecordDataset):
        warm_up(f"gs://b/shards/t-00000-of-{SHARDS:05}")
    many.REQUESTS_AT_ONCE = at_once
    options = {"jobs": 1} if at_once == 1 and job not in (_read, _dataset) else {}
    started = time.perf_counter()
    job(f"gs://b/shards/t@{SHARDS}", **options)
    return time.perf_counter() - started


def report():
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    server = context.Process(target=serve, args=[theirs], daemon=True)
    server.start()
    os.environ.update(
        STORAGE_EMULATOR_HOST=ours.recv(),
        FSSPEC_GS='{"token": "anon"}',
        NO_GCE_CHECK="true",
        no_proxy="127.0.0.1",
    )
    print("\n| With 50 ms a request | Seconds | One at a time | Ratio |\n| --- | --- | --- | --- |")
    try:
        with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as fresh:
            for title, job in JOBS.items():
                fast, slow = (
                    fresh.submit(seconds, job, n).result() for n in (many.REQUESTS_AT_ONCE, 1)
                )
                print(f"| {title} | {fast:.2f} | {slow:.2f} | {slow / fast:.1f}x |", flush=True)
    finally:
        server.terminate()
