"""Independent tasks on an executor, with results in order."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from threading import Event
from types import MappingProxyType
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from tfrtool.errors import ClusterError, UsageError, held_warnings, warn
from tfrtool.workers.cores import usable_cores
from tfrtool.workers.libraries import require_versions, versions_needed_by
from tfrtool.workers.stopping import until_stopped

T = TypeVar("T")
R = TypeVar("R")

# Called with the amount just finished and the total, where that is known.
Progress: TypeAlias = Callable[[int, int | None], None]

# Where relative paths start. Empty means the process's own folder.
working_folder = ContextVar("working_folder", default="")

# What fsspec is told about remote stores. The values can be secrets.
storage_options: ContextVar[Mapping[str, Any]] = ContextVar(
    "storage_options", default=MappingProxyType({})
)

# An executor does not say how many workers it has; this keeps a large cluster fed.
_TASKS_IN_FLIGHT = 1024


def worker_count(jobs: int | None = None) -> int:
    """`jobs`, or by default the cores that this process may use."""
    if jobs is None:
        return usable_cores()
    if jobs < 1:
        raise UsageError(f"jobs is {jobs}", hint="Give 1 or more.")
    return jobs


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse freed buffers of some megabytes, and not ask for fresh pages each time.

    It starts to do so once one larger block has been freed.
    """
    bytes(16 << 20)


def refuse_after_fork(owner: int) -> None:
    """Raise unless this is the process `owner`. Threads and connections do not survive a fork."""
    if os.getpid() != owner:
        raise UsageError(
            "this iterator was started before a fork, and cannot go on in the child",
            hint="Make the iterator in the process that uses it.",
        )


@contextmanager
def unless_forked(clean_up: Callable[[], object]) -> Iterator[None]:
    """Call `clean_up` after the block, except in a forked child, which lacks our other threads."""
    owner = os.getpid()
    try:
        yield
    finally:
        if os.getpid() == owner:
            clean_up()


def run_in_order(
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    stop: Event | None = None,
) -> Generator[R, None, None]:
    """Yield `function(item)` for each item, in order, working a bounded distance ahead.

    The work runs on `executor`, or else on `jobs` threads. An error, from the function or from
    `items`, arrives after the results before it. However the generator ends, it sets `stop`, which
    long tasks should watch, and waits for those that are running.
    """
    items = until_stopped(items)
    if executor is not None:
        versions = versions_needed_by(function)
        tasks = (_RemoteTask(function, item, versions) for item in items)
        with closing(
            _submit_in_order(_job_on(executor), tasks, _TASKS_IN_FLIGHT, stop)
        ) as outcomes:
            for result, messages in outcomes:
                for message in messages:
                    warn(message)
                yield result
    elif (threads := worker_count(jobs)) == 1:
        yield from map(function, items)
    else:
        with ThreadPoolExecutor(threads, thread_name_prefix="tfrtool") as pool:
            calls = (partial(copy_context().run, function, item) for item in items)
            yield from _submit_in_order(_ExecutorJob(pool), calls, 2 * threads, stop)


class _RemoteTask(Generic[T, R]):
    """A task for another process. It has our folder and options, and returns its warnings."""

    def __init__(
        self, function: Callable[[T], R], item: T, versions: Mapping[str, str | None]
    ) -> None:
        self._function, self._item, self._versions = function, item, versions
        self._folder = os.getcwd()
        self._options = dict(storage_options.get())

    def __call__(self) -> tuple[R, list[str]]:
        require_versions(self._versions)
        messages: list[str] = []
        context = copy_context()
        context.run(working_folder.set, self._folder)
        context.run(storage_options.set, self._options)
        context.run(held_warnings.set, messages)
        return context.run(self._function, self._item), messages


class _Job(Protocol):
    """The tasks of one call of `run_in_order`."""

    def submit(self, task: Callable[[], R]) -> Future[R]: ...

    def result(self, future: Future[R]) -> R: ...

    def abandon(self, pending: Iterable[Future[Any]]) -> None:
        """Drop the tasks that are queued, and wait for those that are running."""


class _ExecutorJob:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def submit(self, task: Callable[[], R]) -> Future[R]:
        return self._executor.submit(task)

    def result(self, future: Future[R]) -> R:
        return future.result()

    def abandon(self, pending: Iterable[Future[Any]]) -> None:
        wait([future for future in pending if not future.cancel()])


def _job_on(executor: Executor) -> _Job:
    dask = sys.modules.get("distributed.cfexecutor")
    if dask is None or not isinstance(executor, dask.ClientExecutor):
        return _ExecutorJob(executor)
    from tfrtool.workers.dask_job import DaskJob

    return DaskJob(executor)


def _submit_in_order(
    job: _Job, tasks: Iterable[Callable[[], R]], window: int, stop: Event | None
) -> Generator[R, None, None]:
    pending: deque[Future[R]] = deque()
    source, failure = iter(tasks), None
    try:
        while True:
            try:
                task = next(source)
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            pending.append(job.submit(task))
            while pending and (len(pending) >= window or pending[0].done()):
                yield job.result(pending[0])
                pending.popleft()
        while pending:
            yield job.result(pending[0])
            pending.popleft()
    except BrokenExecutor as error:
        raise ClusterError(
            "a worker died before it finished", hint="It may have run out of memory."
        ) from error
    finally:
        if stop:
            stop.set()
        # A task left running could write a file after its owner has cleaned up.
        job.abandon(pending)
    if failure:
        raise failure


def read_ahead(source: Generator[T, None, None], depth: int = 2) -> Generator[T, None, None]:
    """Run a generator on a thread of its own, up to `depth` items ahead."""
    end, owner = object(), os.getpid()
    advance: Callable[[], Any] = partial(copy_context().run, next, source, end)
    thread = ThreadPoolExecutor(1, thread_name_prefix="tfrtool")
    with unless_forked(source.close), unless_forked(partial(thread.shutdown, cancel_futures=True)):
        pending = deque(thread.submit(advance) for _ in range(depth))
        while (item := pending.popleft().result()) is not end:
            pending.append(thread.submit(advance))
            yield item
            refuse_after_fork(owner)
