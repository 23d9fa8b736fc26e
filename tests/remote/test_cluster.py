"""A real scheduler and two worker processes, which start in another folder than the client."""

import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from distributed import Client

import tfrtool
from tests.support import flipped


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


@contextmanager
def start_cluster(folder):
    def start(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
        return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
    try:
        with Client(
            scheduler_file=str(folder / "scheduler.json"), timeout=120, set_as_default=False
        ) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def client(tmp_path_factory, s3_server):
    with start_cluster(tmp_path_factory.mktemp("cluster")) as (client, _):
        yield client


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_commands_give_the_same_bytes_and_reports(client, run, workdir, sample_data):
    steps = [
        ("create", sample_data / "images", sample_data / "labels.txt", "a@3.gz", "--size", 16),
        ("repack", "a@3.gz", "-o", "b@2", "--shuffle"),
        ("inspect", "b@2"),
        ("validate", "b@2", "--images"),
        ("index", "b@2"),
        ("index", "a@3.gz", "--format", "manifest"),
    ]
    outcomes = []
    for name, flags in (("local", []), ("cluster", ["--scheduler", client.scheduler.address])):
        (workdir / name).mkdir()
        reports = [run(*step, "--json", *flags, cwd=name).json for step in steps]
        reports[0].pop("seconds", None)
        outcomes.append((reports, files_in(workdir / name)))
    assert outcomes[0] == outcomes[1]


def test_records_go_from_bucket_to_bucket_and_never_through_the_client(
    client, bucket, workdir, monkeypatch
):
    tfrtool.write_records(bucket / "a@3", tfrtool.encode_examples({"n": np.arange(300)}))
    tfrtool.repack(bucket / "a@3", "b@2", shuffle=True)
    with monkeypatch.context() as patch:
        for name in ("scan", "frame"):
            patch.delattr(tfrtool.kernel, name)
        tfrtool.repack(
            bucket / "a@3", bucket / "out/b@2", shuffle=True, executor=client.get_executor()
        )
        for name in ("out/b@2", "out/b-00000-of-00002"):
            assert tfrtool.summarize(bucket / name, executor=client.get_executor()).records >= 150
    assert bucket.contents("out/") == {
        f"out/{name}": data for name, data in files_in(workdir).items()
    }


def test_damage_and_warnings_reach_the_user(client, run, workdir):
    tfrtool.write_records("t@2", [b"abcd"] * 6)
    second = workdir / "t-00001-of-00002"
    second.write_bytes(flipped(second.read_bytes(), 32))
    flags = ("inspect", "t@2", "--count", "--scheduler", client.scheduler.address)
    assert "record 4 (record 1 of this file) at byte 20" in run(*flags, code=1).err
    skipping = run(*flags, "--on-damage", "skip")
    assert (skipping.out, "warning: t-00001-of-00002" in skipping.err) == ("5\n", True)


def test_worker_killed_in_the_middle_changes_nothing(tmp_path_factory, run, workdir, sample_data):
    (workdir / "labels.txt").write_text((sample_data / "labels.txt").read_text() * 20)
    arguments = ("create", sample_data / "images", "labels.txt")
    run(*arguments, "local/t@8")
    with (
        start_cluster(tmp_path_factory.mktemp("doomed")) as (client, workers),
        ThreadPoolExecutor() as pool,
    ):
        job = pool.submit(run, *arguments, "cluster/t@8", "--scheduler", client.scheduler.address)
        wait_until(lambda: job.done() or len(list(workdir.glob("cluster/.*.tmp"))) >= 2)
        workers[0].kill()
        assert not job.done()
        job.result()
        assert len(client.nthreads()) == 1
    assert files_in(workdir / "cluster") == files_in(workdir / "local")


def test_wrong_address_is_one_message(run, workdir):
    tfrtool.write_records("f", [])
    assert "not an address" in run("inspect", "f", "--scheduler", "tpc://127.0.0.1:1", code=2).err
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert "no scheduler answers" in run("inspect", "f", "--scheduler", address, code=3).err
