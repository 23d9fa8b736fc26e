"""Millions of strings in little more memory than their characters."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress, islice
from operator import ne
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

MISSING = -1
AMBIGUOUS = -2

_BATCH = 8192
_SHORT = 48  # bytes; longer strings are quicker to cut out one by one
_ERRORS = "surrogatepass"  # a file's name need not be valid Unicode


def batches(items: Iterable[T], size: int = _BATCH) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


class Strings:
    """A list of strings that can only grow. Each costs its UTF-8 bytes and 8 more."""

    def __init__(self, items: Iterable[str] = ()) -> None:
        self._text = bytearray()
        self._bounds = array("q", [0])
        self.extend(items)

    def extend(self, items: Iterable[str]) -> None:
        for batch in batches(items):
            joined = "".join(batch)
            sized = batch if joined.isascii() else [item.encode("utf-8", _ERRORS) for item in batch]
            stops = np.fromiter(map(len, sized), np.int64, len(batch)).cumsum() + len(self._text)
            self._bounds.frombytes(stops.tobytes())
            self._text += joined.encode("utf-8", _ERRORS)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: int) -> str:
        return self._text[self._bounds[index] : self._bounds[index + 1]].decode("utf-8", _ERRORS)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.batches())

    def batches(self, rows: NDArray[Any] | None = None) -> Iterator[list[str]]:
        """The strings at `rows`, or else all, some thousands at a time."""
        count = len(self if rows is None else rows)
        for start in range(0, count, _BATCH):
            stop = min(start + _BATCH, count)
            yield self.take(np.arange(start, stop) if rows is None else rows[start:stop])

    def take(self, rows: NDArray[Any]) -> list[str]:
        bounds = np.frombuffer(self._bounds, np.int64)
        starts, stops = bounds[rows], bounds[1:][rows]
        sizes = stops - starts + 1
        if 0 < len(rows) < sizes.sum() <= _SHORT * len(rows):
            # Gather the bytes with a NUL after each string, and so decode and cut them all at once.
            ends = sizes.cumsum()
            offsets = np.repeat(starts - ends + sizes, sizes) + np.arange(ends[-1])
            gathered = np.frombuffer(self._text, np.uint8).take(offsets, mode="clip")
            gathered[ends - 1] = 0
            items = str(gathered[:-1].data, "utf-8", _ERRORS).split("\0")
            if len(items) == len(rows):  # or else a string holds a NUL itself
                return items
        spans = zip(starts.tolist(), stops.tolist(), strict=True)
        return [self._text[start:stop].decode("utf-8", _ERRORS) for start, stop in spans]


class Lookup:
    """Finds any of the first `count` strings by its key. It costs 12 bytes per string.

    `keys_of` gives the key of each string in a batch.
    """

    def __init__(
        self, items: Strings, keys_of: Callable[[list[str]], list[str]], count: int
    ) -> None:
        self._items, self._keys_of = items, keys_of
        keys = chain.from_iterable(map(keys_of, items.batches()))
        self._hashes = np.fromiter(map(hash, keys), np.int64, count)
        self._order = self._hashes.argsort().astype(np.min_scalar_type(count))
        self._hashes.sort()

    def find(self, keys: list[str]) -> NDArray[Any]:
        """For each key, the index of the one item that has it, or MISSING or AMBIGUOUS."""
        if not (count := len(self._hashes)):
            return np.full(len(keys), MISSING)
        wanted = np.fromiter(map(hash, keys), np.int64, len(keys))
        ascending = wanted.argsort()  # searches in this order share more of the CPU's cache
        first = np.empty_like(ascending)
        first[ascending] = self._hashes.searchsorted(wanted[ascending]).clip(max=count - 1)
        second = (first + 1).clip(max=count - 1)
        is_hit = self._hashes[first] == wanted
        found = np.where(is_hit, self._order[first].astype(np.int64), MISSING)
        actual = self._keys_of(self._items.take(found[is_hit]))
        expected = keys if is_hit.all() else list(compress(keys, is_hit.tolist()))
        if actual != expected:  # two texts have one hash
            found[np.flatnonzero(is_hit)[list(map(ne, actual, expected))]] = MISSING
        found[(second != first) & (self._hashes[second] == wanted)] = AMBIGUOUS
        return found
