"""Working on many remote files at once, so that their round trips overlap."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import TypeVar

from tfrtool.errors import StorageError
from tfrtool.storage import operations
from tfrtool.storage.paths import split
from tfrtool.storage.patience import in_background
from tfrtool.storage.pins import FetchedPath, found_earlier, pinned
from tfrtool.storage.urls import is_url

R = TypeVar("R")

REQUESTS_AT_ONCE = 64

_WORTH_A_LISTING = 8  # files
_SMALL_FILE = 4 << 20  # a larger one is read ahead by its own reader
_BYTES_AHEAD = 32 << 20
_FILES_AHEAD_PER_FILE_READ = 16


def side_by_side(function: Callable[[str], R], paths: Sequence[str]) -> list[R]:
    """Call `function` on each path, on many at once if they are remote. No call outlasts this."""
    if len(paths) < 2 or not operations.is_far(paths[0]):
        return list(map(function, paths))
    results: list[R] = []
    pending: deque[Future[R]] = deque()
    try:
        for path in paths:
            pending.append(in_background(partial(function, path)))
            if len(pending) >= REQUESTS_AT_ONCE:
                results.append(pending[0].result())
                pending.popleft()
        return results + [future.result() for future in pending]
    finally:
        wait(pending)


def pin_all(paths: Sequence[str]) -> list[str]:
    """Pin each path. Those that a store must be asked about are asked side by side."""
    if not paths or not is_url(paths[0]):
        return list(map(operations.pin, paths))
    known = {
        path: operations.pin(path, found) for path in paths if (found := operations.recall(path))
    }
    others = [path for path in paths if path not in known]
    known.update(zip(others, side_by_side(operations.pin, others), strict=True))
    return [known[path] for path in paths]


def existing(paths: Sequence[str], unless: str | None = None) -> list[str]:
    """Those of one folder's paths that exist: from one listing, or else by asking for each.

    If something has the name `unless`, which is only a guess, the result is that name alone.
    """
    if (listed := _listing_around(paths)) is not None:
        if unless in listed:
            return [operations.pin(unless)]
        return [path for path in paths if path in listed]
    if unless and (found := operations.probe(unless)):
        return [operations.pin(unless, found)]
    return list(filter(operations.exists, pin_all(paths)))


def _listing_around(paths: Sequence[str]) -> set[str] | None:
    """All that their folder holds. None if it is better to ask for each."""
    if len(paths) >= _WORTH_A_LISTING and is_url(paths[0]):
        with suppress(StorageError):  # listing may be forbidden, or impossible
            return {entry.path for entry in operations.list_folder(split(paths[0])[0])}
    return None


def fetching_ahead(paths: Sequence[str]) -> Iterator[str]:
    """Yield pinned paths to read in turn, while the small remote files that follow are fetched.

    The distance starts at nothing and grows with each file, so that a short look stays cheap.
    """
    ahead: deque[str] = deque()
    held = 0
    for done in range(len(paths)):
        wanted = min(done * _FILES_AHEAD_PER_FILE_READ, REQUESTS_AT_ONCE, len(paths) - done)
        while len(ahead) < wanted and held < _BYTES_AHEAD:
            path = paths[done + len(ahead)]
            size = _small_size(path)
            ahead.append(_start_fetching(path) if size else path)
            held += size
        path = ahead.popleft() if ahead else paths[done]
        held -= _small_size(path) if isinstance(path, FetchedPath) else 0
        yield path


def fetching_all(paths: Iterable[str]) -> Iterator[str]:
    """Yield remote paths for `read_stamped`, while the next few are fetched, of whatever size."""
    ahead: deque[str] = deque()
    for path in paths:
        ahead.append(_start_fetching(path))
        if len(ahead) >= REQUESTS_AT_ONCE // 2:
            yield ahead.popleft()
    while ahead:
        yield ahead.popleft()


def _small_size(path: str) -> int:
    """The size of a file that is worth fetching whole, or else 0."""
    found = found_earlier(path)
    if not found or not found.size or found.size > _SMALL_FILE or found.is_encoded:
        return 0
    return found.size if operations.is_far(path) else 0


def _start_fetching(path: str) -> FetchedPath:
    result = FetchedPath(path)
    vars(result).update(vars(path if found_earlier(path) else pinned(path)))
    result.content = in_background(partial(operations.read_stamped, path))
    result.owner = os.getpid()
    return result
