"""Locks that keep two runs from writing one output. The system drops them when a process dies.

Each folder has one lock file, in which every output has a range of bytes, with one byte per shard.
So runs that write different shards of a set do not block each other. Where there are no such locks
(buckets, Windows, some network drives), a claim does nothing, and `commits.py` detects a rival.
"""

import errno
import hashlib
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tfrtool import storage
from tfrtool.errors import UsageError
from tfrtool.records.shards import MAX_SHARDS
from tfrtool.storage.local import system_path

try:
    import fcntl
except ImportError:  # Windows
    fcntl = None  # type: ignore[assignment]

LOCK_NAME = ".tfrtool.lock"


class _Held(Exception):
    """Someone else has the lock. The argument says who."""


class _Span(NamedTuple):
    start: int
    stop: int

    def overlaps(self, other: "_Span") -> bool:
        return self.start < other.stop and other.start < self.stop


class _LockFile:
    """A folder's lock file. A process opens it only once, since any close drops all its locks."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
        self.spans: list[_Span] = []  # the system lets a process lock a byte twice, so we check
        with suppress(OSError):
            os.fchmod(self.descriptor, 0o666)  # for other users of a shared folder

    def is_current(self) -> bool:
        """False if its last holder removed it after we opened it."""
        with suppress(FileNotFoundError):
            return os.path.samestat(os.fstat(self.descriptor), os.stat(self.path))
        return False

    def lock(self, span: _Span) -> None:
        if any(map(span.overlaps, self.spans)):
            raise _Held("another writer in this process")
        try:
            flags = fcntl.LOCK_EX | fcntl.LOCK_NB
            fcntl.lockf(self.descriptor, flags, span.stop - span.start, span.start)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise _Held(self._holder(span)) from None
            raise
        self.spans.append(span)
        with suppress(OSError):  # the name is only for messages
            holder = f"process {os.getpid()} on {os.uname().nodename}"
            os.write(self.descriptor, json.dumps([*span, holder]).encode() + b"\n")

    def _holder(self, span: _Span) -> str:
        lines = os.pread(self.descriptor, os.fstat(self.descriptor).st_size, 0).splitlines()
        for line in reversed(lines):
            with suppress(ValueError, TypeError):
                start, stop, holder = json.loads(line)
                if span.overlaps(_Span(start, stop)):
                    return str(holder)
        return "another process"

    def unlock(self, span: _Span) -> None:
        self.spans.remove(span)
        fcntl.lockf(self.descriptor, fcntl.LOCK_UN, span.stop - span.start, span.start)

    def close_if_unused(self) -> None:
        """Also remove the file, unless another process holds a lock in it."""
        if self.spans:
            return
        del _lock_files[self.path]
        with suppress(OSError):
            try:
                fcntl.lockf(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if error.errno in (errno.EACCES, errno.EAGAIN):
                    raise
            if self.is_current():
                os.remove(self.path)
        os.close(self.descriptor)


_lock_files: dict[str, _LockFile] = {}
_guard = threading.Lock()


def _forget_locks() -> None:
    """A forked child inherits none of the system's locks."""
    global _guard
    _guard = threading.Lock()
    _lock_files.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_locks)


def _acquire(path: str, span: _Span) -> _LockFile:
    while True:
        if path not in _lock_files:
            _lock_files[path] = _LockFile(path)
        file = _lock_files[path]
        try:
            file.lock(span)
            if len(file.spans) > 1 or file.is_current():
                return file
            file.unlock(span)
        finally:
            file.close_if_unused()


@contextmanager
def claim(folder: str, key: str, shown_as: str, shards: range | None = None) -> Iterator[None]:
    """Hold the output that `key` names in `folder`, or only some of its shards, or else refuse."""
    if fcntl is None or storage.is_url(folder) or shards == range(0):
        yield
        return
    digest = hashlib.sha256(os.fsencode(key)).digest()
    start, shards = int.from_bytes(digest[:5]) * MAX_SHARDS, shards or range(MAX_SHARDS)
    span, owner, file = _Span(start + shards.start, start + shards.stop), os.getpid(), None
    storage.make_folder(folder)
    path = os.path.join(os.path.realpath(system_path(folder)), LOCK_NAME)
    try:
        # An OSError means no locks here. If it means no writing either, the writer says so.
        with _guard, suppress(OSError):
            file = _acquire(path, span)
    except _Held as held:
        hint = "Wait for it to end, or write somewhere else."
        raise UsageError(f"{shown_as} is being written by {held}", hint=hint) from None
    try:
        yield
    finally:
        if file and os.getpid() == owner:
            with _guard:
                file.unlock(span)
                file.close_if_unused()
