"""Runs the jobs named on the command line, or all, and prints Markdown tables."""

import json
import math
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import NamedTuple

from benchmarks import archives, coco, growth, latency, planning, scale, similar, spellings, threads
from benchmarks.contenders import ROUNDS

OTHERS_ROUNDS = 1  # for the peers after the first, which are there only for a sense of scale


class Job(NamedTuple):
    title: str
    ours: str
    peers: tuple[str, ...]
    tolerance: float = 1e-6  # between the contenders' sums


_SCRIPTS = ("tutorial script", "script on a pool", "JPEG decoding alone")
_READERS = ("tuned tf.data", "tutorial tf.data", "tfrecord package", "plain read")
_BY_RECORD = "tfrtool, record by record"
_FROM_TEXT = ("tfrtool create, from text", ("pandas and a loop",), 0)

JOBS = {
    "create": Job("`create`: 2,000 JPEGs of 500x375", "tfrtool create", _SCRIPTS, 1e-3),
    "create_large": Job("`create`: 60 JPEGs of 4000x3000", "tfrtool create", _SCRIPTS, 1e-3),
    "repack_pictures": Job(
        "`repack --size`: the 2,000 JPEGs, from records", "tfrtool repack", ("tfrtool create",), 0
    ),
    "raw": Job("Raw 128x128x3 to float32, batch 128", "tfrtool", ("tuned tf.data", "plain read")),
    "raw_package": Job("The same", "tfrtool", ("tfrecord package",)),
    "table": Job("40 scalar features, batch 1024", "tfrtool", _READERS),
    "gzip": Job("The same, gzipped", "tfrtool", ("tuned tf.data", "inflating alone")),
    "tokens": Job("512 token ids, batch 256", "tfrtool", _READERS),
    "bucketing": Job(
        "1 to 512 token ids, bucketed and padded",
        "tfrtool, bucketing",
        ("tf.data, parsing batches", "tf.data, parsing records"),
    ),
    "jpeg": Job(
        "JPEG 500x375 to 128x128, batch 64",
        "tfrtool",
        ("tuned tf.data", "tutorial tf.data", "JPEG decoding alone"),
        2e-2,  # TensorFlow neither antialiases nor decodes exactly
    ),
    "imagenet": Job(
        "JPEG 500x375, random crop to 224, flip, normalise",
        "tfrtool",
        ("tuned tf.data", "JPEG decoding alone"),
        5e-2,  # the crops are random, and TensorFlow draws their sizes in another way
    ),
    "tfds_robots": Job(
        "RLDS: two datasets mixed, 10,000 steps shuffled, JPEG 256x256 cropped",
        "load, robotics",
        ("TFDS, robotics",),
        2e-2,  # the crops are random
    ),
    "tfds_images": Job("TFDS folder: JPEG 256x256, batch 64", "load", ("TFDS",), 2e-2),
    "tfds_small_images": Job("TFDS folder: PNG 32x32, batch 64", "load", ("TFDS",)),
    "tfds_first": Job(
        "TFDS folder: the first episode with imports, in runs",
        "load, first element",
        ("TFDS, first element",),
    ),
    "read": Job("Payloads, 40 features", "read_records", ("tf.data, batched", "plain read")),
    "tutorial": Job("`map(parse_single_example)`, 40 features", _BY_RECORD, ("tutorial tf.data",)),
    "tutorial_raw": Job(
        "`map(parse_single_example)`, raw pixels", _BY_RECORD, ("tutorial tf.data",)
    ),
    "twin": Job("40 features, without the C kernel", "tfrtool", ("tfrecord package",)),
    "startup": Job(
        "`inspect` of 100 records, in runs",
        "tfrtool inspect",
        ("import tensorflow", "tfrtool --help"),
    ),
    "statistics": Job("`inspect`, 40 features", "tfrtool inspect", ("tuned tf.data",)),
    "write": Job("Writing 40 features from arrays", "encode_examples", ("tf.train.Example loop",)),
    "create_csv": Job("`create`: a CSV of the 40 features", *_FROM_TEXT),
    "create_jsonl": Job("`create`: the same as JSON Lines", *_FROM_TEXT),
    "arrow": Job("`to_arrow`, 40 features", "to_arrow", ("NumPy batches",)),
    "arrow_stored": Job("The same with no schema, in two passes", "to_arrow", ("NumPy batches",)),
    "jsonl": Job("`parse --format jsonl`, 40 features", "tfrtool parse", ("MessageToJson loop",)),
}
REPORTS = {
    "spellings": spellings.report,
    "threads": threads.report,
    "growth": growth.report,
    "latency": latency.report,
    "planning": planning.report,
    "scale": scale.report,
    "coco": coco.report,
    "archives": archives.report,
    "similar": similar.report,
}


@contextmanager
def started(job, contender):
    """Give a function that runs one round, in a process that no other contender shares."""
    env = {**os.environ, "TFRTOOL_KERNEL": "python" if job == "twin" else "c"}
    command = [sys.executable, "-m", "benchmarks.contenders", job, contender]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        TemporaryFile("w+") as log,
        subprocess.Popen(command, env=env, stderr=log, **pipes) as child,
    ):

        def one_round():
            print(file=child.stdin, flush=True)
            if not (line := child.stdout.readline()):
                log.seek(0)
                sys.exit(f"{job}: {contender} failed\n{log.read()}")
            return json.loads(line)

        yield one_round


def measure(name):
    """Each contender's median rate. They take turns, so that a busy minute slows them all."""
    job = JOBS[name]
    results = {who: [] for who in (job.ours, *job.peers)}
    with ExitStack() as stack:
        runners = {}
        for number in range(ROUNDS):
            for who in results if number < OTHERS_ROUNDS else (job.ours, job.peers[0]):
                runners[who] = runners.get(who) or stack.enter_context(started(name, who))
                results[who].append(runners[who]())
    check_agreement(name, {who: rounds[0] for who, rounds in results.items()})
    return [statistics.median(each["rate"] for each in rounds) for rounds in results.values()]


def check_agreement(name, results):
    (_, expected), *others = [(who, each["totals"]) for who, each in results.items()]
    for who, totals in others:
        if totals and expected:
            close = (
                math.isclose(totals[k], v, rel_tol=JOBS[name].tolerance)
                for k, v in expected.items()
            )
            if totals.keys() != expected.keys() or not all(close):
                sys.exit(f"{name}: {who} disagrees\n{totals}\n{expected}")


def per_second(rate):
    return f"{rate:.3g}" if rate < 100 else f"{float(f'{rate:.3g}'):,.0f}"


def main(names):
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):  # a usual install has neither
        os.environ.pop(name, None)
    if jobs := [name for name in names if name not in REPORTS]:
        print("| Job | tfrtool, a second | Peer, a second | Ratio | Others, a second |")
        print("| --- | --- | --- | --- | --- |")
    for name in jobs:
        job = JOBS[name]
        ours, peer, *others = measure(name)
        rest = "; ".join(
            f"{who} {per_second(r)}" for who, r in zip(job.peers[1:], others, strict=True)
        )
        cells = (
            job.title,
            per_second(ours),
            f"{job.peers[0]} {per_second(peer)}",
            f"{ours / peer:.1f}x",
        )
        print(f"| {' | '.join((*cells, rest))} |", flush=True)
    for name in (name for name in names if name in REPORTS):
        REPORTS[name]()


if __name__ == "__main__":
    # `make bench` runs the latency report in the other environment, which has the remote extra.
    main(sys.argv[1:] or [name for name in (*JOBS, *REPORTS) if name != "latency"])
