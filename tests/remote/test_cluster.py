"""A real scheduler and two worker processes, which start in another folder than the client."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from multiprocessing import get_context

import numpy as np
import PIL
import pytest
from distributed import Client

import tfrtool
from tests.pictures import encoded, marked
from tests.support import contents, flipped, framed
from tfrtool import kernel, parallel
from tfrtool.parallel import run_in_order
from tfrtool.workers import dask_job


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


@contextmanager
def start_cluster(folder, workers=2):
    """Yield a client, and a function that starts one more worker. Logs go to `folder`/log."""
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments]
        command += ["--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
        with open(folder / "log", "ab") as log:
            processes.append(subprocess.Popen(command, cwd=folder, stderr=log))
        return processes[-1]

    add_worker = partial(start, "worker", "--no-nanny", "--nthreads", "1")
    try:
        start("scheduler", "--port", "0")
        for _ in range(workers):
            add_worker()
        with Client(
            scheduler_file=str(folder / "scheduler.json"), timeout=120, set_as_default=False
        ) as client:
            wait_until(lambda: len(client.nthreads()) == workers)
            yield client, add_worker
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def client(cluster_folder, s3_server):
    with start_cluster(cluster_folder) as (client, _):
        yield client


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
        outcomes.append((reports, contents(workdir / name)))
    assert outcomes[0] == outcomes[1]


def test_storage_options_reach_the_workers(client, site, monkeypatch):
    site.files["/t"] = framed(b"a", b"b")
    monkeypatch.delattr(kernel, "scan")  # so that only a worker can read
    options = {"headers": {"X-Key": "opens-the-door"}}
    report = tfrtool.validate(
        f"{site.url}/t", storage_options=options, executor=client.get_executor()
    )
    assert [file.records for file in report.files] == [2]
    assert {headers["X-Key"] for headers in site.headers} == {"opens-the-door"}


def test_tables_in_a_bucket_are_converted_by_the_workers(client, bucket, workdir, monkeypatch):
    for index in range(3):
        picture = tfrtool.encode_example({"image": encoded(marked()), "label": f"class {index}"})
        tfrtool.write_records(f"{index}.tfrecord", [picture] * 4)
        tfrtool.export(f"{index}.tfrecord", bucket / f"data/{index}.parquet")
    tfrtool.create(bucket / "data", "local/t@2", size=4, shuffle=True)
    monkeypatch.delattr(kernel, "encode")  # so that only a worker can convert
    tfrtool.create(
        bucket / "data", "cluster/t@2", size=4, shuffle=True, executor=client.get_executor()
    )
    assert contents(workdir / "cluster") == contents(workdir / "local")
    assert tfrtool.count_records("cluster/t@2") == 12


def test_records_go_from_bucket_to_bucket_and_never_through_the_client(
    client, bucket, workdir, monkeypatch
):
    tfrtool.write_records(bucket / "a@3", tfrtool.encode_examples({"n": np.arange(300)}))
    tfrtool.repack(bucket / "a@3", "b@2", shuffle=True)
    with monkeypatch.context() as patch:
        for name in ("scan", "frame"):
            patch.delattr(kernel, name)
        tfrtool.repack(
            bucket / "a@3", bucket / "out/b@2", shuffle=True, executor=client.get_executor()
        )
        for name in ("out/b@2", "out/b-00000-of-00002"):
            assert tfrtool.summarize(bucket / name, executor=client.get_executor()).records >= 150
    assert bucket.contents("out/") == {
        f"out/{name}": data for name, data in contents(workdir).items()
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
        start_cluster(tmp_path_factory.mktemp("doomed")) as (client, _),
        ThreadPoolExecutor() as pool,
    ):
        victim = min(client.run(os.getpid).values())
        job = pool.submit(run, *arguments, "cluster/t@8", "--scheduler", client.scheduler.address)
        wait_until(lambda: job.done() or len(list(workdir.glob("cluster/.*.tmp"))) >= 2)
        os.kill(victim, signal.SIGKILL)
        assert not job.done()
        job.result()
        assert len(client.nthreads()) == 1
    assert contents(workdir / "cluster") == contents(workdir / "local")


def test_wrong_address_is_one_message(run, workdir):
    tfrtool.write_records("f", [])
    assert "not an address" in run("inspect", "f", "--scheduler", "tpc://127.0.0.1:1", code=2).err
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert "no scheduler answers" in run("inspect", "f", "--scheduler", address, code=3).err


@pytest.fixture
def create(sample_data):
    """The arguments of a small build, up to its output."""
    return ("create", sample_data / "images", sample_data / "labels.txt", "--size", 16)


@pytest.fixture
def start_command(workdir):
    """Start the command, with some time limits shortened."""
    with ExitStack() as stack:

        def start(*arguments, module="workers.dask_job", **limits):
            program = (
                f"import tfrtool.{module} as module; from tfrtool.cli.main import main; "
                f"vars(module).update({limits}); main()"
            )
            command = [sys.executable, "-c", program, *map(str, arguments)]
            process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def ending(process):
    lines = process.communicate(timeout=30)[1].splitlines()
    return process.returncode, lines


def signal_at_next_fetch(client, number):
    """Have the scheduler signal itself when a task has finished and its result is asked for."""

    def install(dask_scheduler):
        gather = dask_scheduler.handlers["gather"]

        def fail(keys):
            dask_scheduler.handlers["gather"] = gather
            os.kill(os.getpid(), number)
            return gather(keys=keys)

        dask_scheduler.handlers["gather"] = fail
        return os.getpid()

    return client.run_on_scheduler(install)


def test_scheduler_that_dies_before_a_result_is_fetched_leaves_a_build_to_resume(
    tmp_path_factory, start_command, create, run, workdir
):
    with start_cluster(tmp_path_factory.mktemp("doomed"), workers=1) as (client, _):
        address = client.scheduler.address
        signal_at_next_fetch(client, signal.SIGKILL)
        client.close()
        code, (kept, error) = ending(start_command(*create, "out/t@3", "--scheduler", address))
    assert code == 3
    assert re.fullmatch(r"warning: kept \d finished shards?. Add --resume .*", kept)
    assert error.startswith(f"error: the scheduler at {address} went away.")
    assert run(*create, "out/t@3", "--resume", "--json").json["resumed_shards"] >= 1
    run(*create, "local/t@3")
    assert contents(workdir / "out") == contents(workdir / "local")


@pytest.mark.parametrize("number", [None, signal.SIGTERM])
def test_silent_scheduler_is_named_and_then_given_up_or_interrupted(
    client, start_command, create, number
):
    address, patience = client.scheduler.address, 600 if number else 2
    limits = {"_NOTICE_SECONDS": 1, "_SILENCE_SECONDS": patience, "_INTERRUPTED_SECONDS": 0.1}
    scheduler = signal_at_next_fetch(client, signal.SIGSTOP)
    try:
        process = start_command(*create, "t", "--scheduler", address, **limits)
        notice = f"warning: waiting for the scheduler at {address}, for up to {patience} seconds.\n"
        assert process.stderr.readline() == notice
        if number:
            process.send_signal(number)
        code, lines = ending(process)
    finally:
        os.kill(scheduler, signal.SIGCONT)
    kept = "warning: kept 1 finished shard. Add --resume to go on from there."
    if number:
        assert (code, lines[1:]) == (128 + number, [kept])
        assert "tasks may still be running" in lines[0]
    else:
        assert (code, lines[:-1]) == (3, [kept])
        assert f"error: the scheduler at {address} has not answered for 2 seconds." in lines[-1]


def test_scheduler_that_accepts_and_never_answers_is_given_up(start_command):
    tfrtool.write_records("f", [])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        flags = ("--scheduler", address)
        process = start_command("inspect", "f", *flags, module="cli.cluster", _CONNECT_SECONDS=0.2)
        code, (error,) = ending(process)
    assert code == 3
    assert error.startswith(f"error: no scheduler answers at {address}.")


def test_failed_job_waits_for_running_tasks_and_drops_queued_ones(client, workdir):
    def work(number):
        (workdir / f"{number}.started").touch()
        while number == 0 and len(list(workdir.iterdir())) < 2:
            time.sleep(0.01)
        if number == 0:
            raise FileNotFoundError("the task's own")
        time.sleep(1)
        (workdir / f"{number}.ended").touch()

    with pytest.raises(FileNotFoundError, match="the task's own"):
        list(run_in_order(work, range(200), executor=client.get_executor()))
    started, ended = ({path.stem for path in workdir.glob(f"*.{x}")} for x in ("started", "ended"))
    assert ended == started - {"0"}
    assert 1 <= len(ended) < 100
    files = contents(workdir)
    for worker in client.nthreads():  # each has one thread, so this runs after all that it had
        client.submit(int, workers=worker, pure=False, priority=-1).result()
    assert contents(workdir) == files


def test_long_task_of_an_abandoned_job_ends_early(client, workdir):
    def work(is_long):
        if is_long:
            (workdir / "started").touch()
            list(run_in_order(time.sleep, [0.01] * 3000, jobs=2))
            (workdir / "ended").touch()

    results = run_in_order(work, [False, True], executor=client.get_executor())
    next(results)
    wait_until((workdir / "started").exists)
    results.close()
    assert list(contents(workdir)) == ["started"]


def test_worker_that_joins_later_needs_only_the_libraries_that_the_job_uses(
    tmp_path_factory, start_command, create, run, workdir, monkeypatch
):
    tfrtool.write_records("f", tfrtool.encode_examples({"n": np.arange(3)}))
    with start_cluster(tmp_path_factory.mktemp("mixed"), workers=0) as (client, add_worker):
        address, executor = client.scheduler.address, client.get_executor()
        with monkeypatch.context() as patch:
            patch.setattr(dask_job, "_POLL_SECONDS", 0.01)
            patch.setattr(dask_job, "_NO_WORKER_SECONDS", 0.05)
            with (
                pytest.warns(tfrtool.TfrtoolWarning, match="waiting for a worker"),
                pytest.raises(tfrtool.StorageError, match="the cluster has no workers"),
            ):
                tfrtool.summarize("f", executor=executor)

        process = start_command(*create, "t", "--scheduler", address)
        assert process.stderr.readline() == f"warning: waiting for a worker to join {address}.\n"
        add_worker("--preload", "import PIL.Image, PIL; PIL.__version__ = '1.2'")
        code, (error,) = ending(process)
        (worker,) = client.nthreads()
        assert code == 2
        assert f"pillow is {PIL.__version__} here, and 1.2 on the worker {worker}." in error
        assert tfrtool.summarize("f", executor=executor).records == 3
        tfrtool.repack("f", "g.gz", executor=executor)

        client.run(exec, "from zlib_ng import zlib_ng; zlib_ng.ZLIBNG_VERSION = '0.9'", {})
        with pytest.raises(tfrtool.UsageError, match=r"zlib-ng is .* here, and 0\.9 on the worker"):
            tfrtool.repack("f", "h.gz", executor=executor)

        client.run(exec, "import sys; sys.modules['tfrtool'] = None", {})
        with pytest.raises(tfrtool.UsageError, match=r"tfrtool is .* here, and missing on the"):
            tfrtool.summarize("f", executor=executor)
    assert sorted(contents(workdir)) == ["f", "g.gz"]


def test_libraries_are_checked_on_any_executor(workdir, monkeypatch):
    tfrtool.write_records("f", [b"a"])
    real = np.__version__
    monkeypatch.setattr(np, "__version__", "1.0")
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
        pytest.raises(tfrtool.UsageError, match=f"numpy is 1.0 here, and {real} on the worker"),
    ):
        tfrtool.repack("f", "g", executor=pool)


def test_storage_options_reach_workers_and_no_log_or_key(client, cluster_folder):
    class Unloadable:
        def __reduce__(self):
            return int, ("not a number",)

    def secret_or_error(item):
        return parallel.storage_options.get()["secret"] * int(item)

    context, executor = copy_context(), client.get_executor()
    context.run(parallel.storage_options.set, {"secret": "hunter2"})
    assert context.run(list, run_in_order(secret_or_error, [1], executor=executor)) == ["hunter2"]
    for item in ("not a number", Unloadable()):
        with pytest.raises(ValueError, match="not a number"):
            context.run(list, run_in_order(secret_or_error, [item], executor=executor))
    history = client.run_on_scheduler(lambda dask_scheduler: str(dask_scheduler.transition_log))
    log = (cluster_folder / "log").read_text()
    assert "tfrtool_task" in history
    assert "not a number" in log
    assert "hunter2" not in history + log
