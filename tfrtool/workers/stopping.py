"""On a worker: which jobs have tasks running, and which have been told to stop."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from threading import Lock
from typing import TypeVar

T = TypeVar("T")

_lock = Lock()
_running = Counter[str]()
_stopped = set[str]()
_current_job = ContextVar("current_job", default="")


class _Stopped(Exception):
    """Ends a task whose job has failed."""


def run_unless_stopped(job: str, task: Callable[[], T]) -> T:
    with _lock:
        if job in _stopped:
            raise _Stopped
        _running[job] += 1
    token = _current_job.set(job)
    try:
        return task()
    finally:
        _current_job.reset(token)
        with _lock:
            _running[job] -= 1
            if not _running[job]:
                del _running[job]


def stop_job(job: str) -> int:
    """Let no more tasks of this job start here. Return how many are still running."""
    with _lock:
        _stopped.add(job)
        return _running[job]


def until_stopped(items: Iterable[T]) -> Iterable[T]:
    """Within a task, make iterating `items` end that task once its job is told to stop."""

    def checked(job: str) -> Iterator[T]:
        for item in items:
            if job in _stopped:
                raise _Stopped
            yield item

    return checked(job) if (job := _current_job.get()) else items
