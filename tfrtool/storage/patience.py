"""Waiting for a remote store: never for ever, never in silence, and not for long after a signal.

A client's own time limits multiply with its retries, and its calls cannot be interrupted. So each
call runs on a thread that can be left behind.
"""

import _thread
import math
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import dataclass
from typing import TypeVar

from tfrtool.errors import StorageError, warn
from tfrtool.storage.urls import host_of

T = TypeVar("T")

NOTICE_SECONDS = 10.0
GIVE_UP_SECONDS = 60.0

_LONGEST_CALL_SECONDS = 2 * 3600  # even while the store answers other calls
_AFTER_SIGNAL_SECONDS = 1.5
# The clean-up after a failure must not wait all over again. For a while, calls get a short try.
_DOUBT_SECONDS, _SHORT_TRY_SECONDS = 5.0, 0.5


@dataclass
class _Host:
    """When things last happened, on the monotonic clock."""

    answered: float = -math.inf
    noticed: float = -math.inf
    given_up: float = -math.inf


_hosts: defaultdict[str, _Host] = defaultdict(_Host)
_signalled = math.inf


def hurry() -> None:
    """Cut short every wait from now on, on all threads, because the process is told to end."""
    global _signalled
    _signalled = min(_signalled, time.monotonic())


def in_background(call: Callable[[], T]) -> "Future[T]":
    """Start a call on a thread that does not keep the process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    try:  # Thread.start would wait until the thread runs, which adds up over many small requests
        _thread.start_new_thread(copy_context().run, (run,))
    except RuntimeError:  # Python is exiting, and starts no more threads
        run()
    return future


def pause_as_asked(url: str, seconds: float) -> None:
    """Sleep because the store said so, which does not count as its silence."""
    _hosts[host_of(url)].answered = time.monotonic() + seconds
    time.sleep(seconds)


def patiently(url: str, call: Callable[[], T], ping: Callable[[], object] | None = None) -> T:
    """The result of a call to the store of `url`, or a StorageError if that stays silent.

    A call that may rightly take long comes with a `ping`: a small request that shows that the store
    is still there.
    """
    host, started = _hosts[host_of(url)], time.monotonic()
    result, pinging = in_background(call), None
    while not wait([result], 0.1).done:
        now = time.monotonic()
        if pinging and pinging.done():
            if not pinging.exception():
                host.answered = max(host.answered, now)
            pinging = None
        elif ping and not pinging and now - max(started, host.answered) > NOTICE_SECONDS:
            pinging = in_background(ping)
        if now > _deadline(host, started):
            host.given_up = now
            raise StorageError(
                f"gave up waiting for {url}: the store does not answer",
                hint="Check the network and the endpoint, and run it again.",
            )
        if now - started > NOTICE_SECONDS and now - host.noticed > GIVE_UP_SECONDS:
            host.noticed = now
            warn(f"still waiting for {url}. The limit is {GIVE_UP_SECONDS:.0f} s of silence.")
    host.answered = max(host.answered, time.monotonic())
    return result.result()


def _deadline(host: _Host, started: float) -> float:
    if host.answered < host.given_up > started - _DOUBT_SECONDS:
        return started + _SHORT_TRY_SECONDS
    return min(
        max(started, host.answered) + GIVE_UP_SECONDS,
        max(started, _signalled) + _AFTER_SIGNAL_SECONDS,
        started + _LONGEST_CALL_SECONDS,
    )
