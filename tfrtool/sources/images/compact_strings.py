"""Millions of strings in little more memory than their characters."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, islice, pairwise
from typing import TypeVar

import numpy as np

T = TypeVar("T")

MISSING = -1
AMBIGUOUS = -2

_ERRORS = "surrogatepass"  # a file's name need not be valid Unicode


def batches(items: Iterable[T], size: int = 8192) -> Iterator[list[T]]:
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
            encoded = [item.encode("utf-8", _ERRORS) for item in batch]
            self._bounds.extend(accumulate(map(len, encoded), initial=self._bounds.pop()))
            self._text += b"".join(encoded)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: int) -> str:
        return self._text[self._bounds[index] : self._bounds[index + 1]].decode("utf-8", _ERRORS)

    def __iter__(self) -> Iterator[str]:
        text = self._text
        return (text[start:stop].decode("utf-8", _ERRORS) for start, stop in pairwise(self._bounds))


class Lookup:
    """Finds any of the first `count` strings by its key. It costs 12 bytes per string."""

    def __init__(self, items: Strings, key: Callable[[str], str | None], count: int) -> None:
        self._items, self._key = items, key
        self._hashes = np.fromiter(map(hash, map(key, items)), np.int64, count)
        self._order = self._hashes.argsort().astype(np.min_scalar_type(count))
        self._hashes.sort()

    def find(self, keys: Sequence[str]) -> list[int]:
        """For each key, the index of the one item that has it, or MISSING or AMBIGUOUS."""
        if not (count := len(self._hashes)):
            return [MISSING] * len(keys)
        wanted = np.fromiter(map(hash, keys), np.int64, len(keys))
        first = self._hashes.searchsorted(wanted).clip(max=count - 1)
        second = (first + 1).clip(max=count - 1)
        found = np.where(self._hashes[first] == wanted, self._order[first].astype(int), MISSING)
        found[(second != first) & (found >= 0) & (self._hashes[second] == wanted)] = AMBIGUOUS
        items, key_of = self._items, self._key
        return [
            index if index < 0 or key_of(items[index]) == key else MISSING
            for index, key in zip(found.tolist(), keys, strict=True)
        ]
