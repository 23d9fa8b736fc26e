"""One job's tasks on a Dask cluster.

This uses the client behind Dask's executor, for two reasons. That executor's future never ends if
the scheduler is lost while the result is fetched. And its `cancel()` reports success for a task
that goes on running.
"""

import asyncio
import pickle
import sys
import time
import uuid
import zlib
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import cloudpickle
import distributed

from tfrtool import __version__
from tfrtool.errors import ClusterError, warn
from tfrtool.text import counted
from tfrtool.workers.libraries import other_version, worker_name
from tfrtool.workers.stopping import run_unless_stopped, stop_job

R = TypeVar("R")

_POLL_SECONDS = 0.5
_NOTICE_SECONDS = 15.0  # of waiting, before the user is told what for
_SILENCE_SECONDS = 40.0  # without an answer, before giving up
_NO_WORKER_SECONDS = 120.0
_INTERRUPTED_SECONDS = 2.0  # for running tasks to end, after a signal


class DaskJob:
    def __init__(self, executor: Any) -> None:
        self._client, self._placement = executor._client, {**executor._kwargs, "pure": False}
        self._id = uuid.uuid4().hex
        self._address = getattr(self._client.scheduler, "address", "its address")
        self._unfinished: set[Any] = set()  # Dask's futures; only the client's loop touches it
        self._ping: Future[dict[str, int]] | None = None
        # These add up polls, since a clock would also count the time that we were suspended.
        self._silent = self._without_workers = 0.0
        self._is_lost = False
        self._told: set[str] = set()

    def submit(self, task: Callable[[], R]) -> Future[R]:
        sealed = _seal(partial(_run_on_worker, self._id, task))
        try:
            future = self._client.submit(sealed, **self._placement)
        except Exception:
            self._require_connection()
            raise
        return self._start(partial(self._fetch, future))

    def result(self, future: Future[R]) -> R:
        while not wait([future], _POLL_SECONDS).done:
            if (workers := self._poll_scheduler()) is not None:
                self._check_workers(workers)
        return future.result()

    def abandon(self, pending: Iterable[Future[Any]]) -> None:
        """Drop the queued tasks, and wait for the running ones if the cluster can be reached."""
        if self._is_lost or all(future.done() for future in pending):
            return
        has_stopped = False
        with suppress(ClusterError, OSError):  # the error that led here matters more
            has_stopped = self._stop_tasks()
        if not has_stopped:
            warn("tasks may still be running on the cluster, and may leave hidden .tmp files.")

    def _stop_tasks(self) -> bool:
        started = time.monotonic()
        deadline = started + _INTERRUPTED_SECONDS if _is_interrupted(sys.exception()) else None
        while deadline is None or time.monotonic() < deadline:
            answer = self._start(self._cancel_and_count)
            limit = deadline or time.monotonic() + _SILENCE_SECONDS
            while not wait([answer], _POLL_SECONDS).done:
                if time.monotonic() > limit:
                    return False
                self._poll_scheduler()
                self._tell_if_slow(started)
            if not answer.result():
                return True
            self._tell_if_slow(started)
            time.sleep(_POLL_SECONDS / 5)
        return False

    def _tell_if_slow(self, started: float) -> None:
        if time.monotonic() - started > _NOTICE_SECONDS and not self._silent:
            self._tell("waiting for the cluster's running tasks to end, before cleaning up.")

    async def _cancel_and_count(self) -> int:
        if unfinished := [future for future in self._unfinished if not future.done()]:
            await self._client.cancel(unfinished)
        running = await self._client.run(stop_job, self._id, on_error="ignore")
        return sum(running.values())

    async def _fetch(self, future: Any) -> Any:
        self._unfinished.add(future)
        try:
            worker, version, outcome = await future
        except distributed.KilledWorker as error:
            hint = "It may need more memory than they have. Their logs say more."
            raise ClusterError("one task killed several workers", hint=hint) from error
        except (OSError, CancelledError) as error:
            if future.status == "error":  # the task's own error
                raise
            if self._client.status == "running" and isinstance(error, CancelledError):
                hint = "Someone may have restarted it."
                raise ClusterError("the cluster cancelled the job", hint=hint) from error
            raise self._lost("went away") from error
        finally:
            self._unfinished.discard(future)
        if version != __version__:
            raise other_version("tfrtool", __version__, version, worker)
        return outcome

    def _start(self, call: Callable[[], Awaitable[R]]) -> Future[R]:
        """Run `call` on the client's event loop, so that this thread never blocks in Dask."""

        async def run() -> R:
            try:
                return await call()
            except Exception:
                self._require_connection()
                raise

        self._require_connection()
        return asyncio.run_coroutine_threadsafe(run(), self._client.loop.asyncio_loop)

    def _poll_scheduler(self) -> int | None:
        """Raise if the scheduler is lost. Return its number of workers, if it has just answered."""
        self._require_connection()
        if (last := self._ping) is None or last.done():
            if last and (error := last.exception()):
                raise self._lost("went away") from error
            self._ping, self._silent = self._start(self._client.nthreads), 0.0
            return len(last.result()) if last else None
        self._silent += _POLL_SECONDS
        patience = counted(round(_SILENCE_SECONDS), "second")
        if self._silent >= _SILENCE_SECONDS:
            raise self._lost(f"has not answered for {patience}")
        if self._silent >= _NOTICE_SECONDS:
            self._tell(f"waiting for the scheduler at {self._address}, for up to {patience}.")
        return None

    def _check_workers(self, count: int) -> None:
        self._without_workers = 0.0 if count else self._without_workers + _POLL_SECONDS
        if not count:
            self._tell(f"waiting for a worker to join {self._address}.")
        # A cluster manager brings workers itself, perhaps through a batch queue that takes hours.
        if self._without_workers >= _NO_WORKER_SECONDS and self._client.cluster is None:
            hint = f"Start some: dask worker {self._address}"
            raise ClusterError("the cluster has no workers", hint=hint)

    def _require_connection(self) -> None:
        if self._client.status != "running":
            raise self._lost("went away")

    def _lost(self, how: str) -> ClusterError:
        self._is_lost = True
        hint = "Check it and its workers, then run this again."
        return ClusterError(f"the scheduler at {self._address} {how}", hint=hint)

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            warn(message)


def _seal(task: Callable[[str], Any]) -> Callable[[], tuple[str, str | None, Any]]:
    """Wrap a task so that only a worker with our tfrtool unpickles it.

    Dask logs the bytes that it fails to unpickle, and a task can hold secrets. Compressed, they are
    not there to read.
    """
    packed, wanted = zlib.compress(cloudpickle.dumps(task), 1), __version__

    # This travels by value, perhaps to a worker without tfrtool, so it may use no name of ours.
    def tfrtool_task() -> tuple[str, str | None, Any]:
        worker = distributed.get_worker().address
        try:
            version = __import__("tfrtool").__version__
        except ImportError:
            version = None
        if version != wanted:
            return worker, version, None
        return worker, version, pickle.loads(zlib.decompress(packed))(worker)

    return tfrtool_task


def _run_on_worker(job: str, task: Callable[[], R], worker: str) -> R:
    worker_name.set(worker)
    return run_unless_stopped(job, task)


def _is_interrupted(error: BaseException | None) -> bool:
    """Whether Ctrl-C or SIGTERM is behind `error`, which may be the closing of a generator."""
    if error is None:
        return False
    return isinstance(error, KeyboardInterrupt | SystemExit) or _is_interrupted(error.__context__)
