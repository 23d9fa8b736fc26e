"""Paths that mean some consecutive records of a file whose count is known, as in a TFDS split.

The readers treat such a path as a file of those records alone, so it can go wherever a path can.
"""

import copy
from collections.abc import Iterable

from tfrtool.storage.pins import PinnedPath, Span


def span_of(path: str) -> Span | None:
    return path.span if isinstance(path, PinnedPath) else None


def with_span(path: str, span: Span) -> str:
    """A copy of a pinned path that means only these records."""
    result = copy.copy(path)
    vars(result)["span"] = span
    return result


def span_length(path: str) -> int:
    return span.length if (span := span_of(path)) else 0


def is_partial(path: str) -> bool:
    return (span := span_of(path)) is not None and span.length < span.total


def cut_spans(paths: Iterable[str], start: int, stop: int) -> list[str]:
    """The paths for records `start` up to `stop`, counted through the spans of all the paths."""
    result = []
    for path in paths:
        span = span_of(path)
        assert span
        low, high = span.start + max(start, 0), span.start + min(stop, span.length)
        if low < high:
            result.append(with_span(path, Span(low, high, span.total)))
        start, stop = start - span.length, stop - span.length
    return result
