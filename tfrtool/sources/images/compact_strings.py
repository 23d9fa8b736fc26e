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

_BATCH = 2048  # more strings at once would not fit the CPU's cache
_STEPS = 5  # through a bucket, after which a binary search is quicker
_SHORT = 128  # bytes; longer strings are quicker to cut out one by one
_ERRORS = "surrogatepass"  # a file's name need not be valid Unicode


def batches(items: Iterable[T], size: int = _BATCH) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


class Strings:
    """A list of strings that can only grow. Each costs its UTF-8 bytes and 9 more.

    A NUL follows each, so that many can be decoded and cut apart at once.
    """

    def __init__(self, items: Iterable[str] = ()) -> None:
        self._text = bytearray()
        self._bounds = array("q", [0])
        self.extend(items)

    def extend(self, items: Iterable[str]) -> None:
        for batch in [items] if isinstance(items, list) and items else batches(items):
            data = "\0".join(batch).encode("utf-8", _ERRORS) + b"\0"
            stops = np.flatnonzero(np.frombuffer(data, np.uint8) == 0) + 1
            if len(stops) != len(batch):  # a string holds a NUL itself
                stops = np.cumsum([len(item.encode("utf-8", _ERRORS)) + 1 for item in batch])
            self._bounds.frombytes((stops.astype(np.int64) + len(self._text)).tobytes())
            self._text += data

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: int) -> str:
        start, stop = self._bounds[index], self._bounds[index + 1] - 1
        return self._text[start:stop].decode("utf-8", _ERRORS)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.batches())

    def batches(self, rows: NDArray[Any] | None = None) -> Iterator[list[str]]:
        """The strings at `rows`, or else all, some thousands at a time."""
        count = len(self if rows is None else rows)
        for start in range(0, count, _BATCH):
            stop = min(start + _BATCH, count)
            if rows is None:
                data = self._text[self._bounds[start] : self._bounds[stop]]
                yield self._cut(data, range(start, stop))
            else:
                yield self.take(rows[start:stop])

    def take(self, rows: NDArray[Any]) -> list[str]:
        return self._cut(self._gather(rows), rows)

    def has_at(self, rows: NDArray[Any], items: list[str]) -> bool:
        """Whether `take(rows)` gives these items, which hold no NUL. It is quicker than that."""
        return self._gather(rows) == "\0".join(items).encode("utf-8", _ERRORS) + b"\0"

    def _gather(self, rows: NDArray[Any]) -> bytes:
        bounds = np.frombuffer(self._bounds, np.int64)
        starts, stops = bounds[rows], bounds[1:][rows]
        sizes = stops - starts
        size = int(sizes.max(initial=1))
        if size > _SHORT or starts.max(initial=0) + size > len(self._text):
            return b"".join(map(self._text.__getitem__, map(slice, starts.data, stops.data)))
        # Copy as much from each start as the longest needs, and drop what is too much.
        every = np.ndarray((len(self._text) - size + 1,), f"V{size}", self._text, strides=(1,))
        windows = every[starts].view(np.uint8).reshape(-1, size)
        if sizes.min(initial=size) < size:
            windows = windows[np.arange(size) < sizes[:, None]]
        return bytes(windows.tobytes())

    def _cut(self, data: bytes | bytearray, rows: range | NDArray[Any]) -> list[str]:
        items = data.decode("utf-8", _ERRORS).split("\0")
        items.pop()
        return items if len(items) == len(rows) else [self[row] for row in rows]


class Lookup:
    """Finds any of the first `count` strings by its key. It costs 12 bytes per string at most.

    `keys_of` gives the key of each string in a batch.
    Each entry of the table is a key's hash with the string's index in its low bits. The entries
    are sorted, and those with the same high bits are a bucket.
    """

    def __init__(
        self, items: Strings, keys_of: Callable[[list[str]], list[str]], count: int
    ) -> None:
        self._items, self._keys_of = items, keys_of
        self._keys_are_items = True
        self._index_mask = np.uint64(2 ** count.bit_length() - 1)
        bucket_bits = max(1, count.bit_length() - 1)
        self._bucket_shift = np.uint64(64 - bucket_bits)
        self._entries = np.full(count + 2, 2**64 - 1, np.uint64)  # the last two end every search
        for start, batch in zip(range(0, count, _BATCH), items.batches(), strict=False):
            keys = keys_of(batch)
            self._keys_are_items &= keys is batch
            hashes = self._hashes(keys[: count - start])
            stop = start + len(hashes)
            self._entries[start:stop] = hashes | np.arange(start, stop, dtype=np.uint64)
        self._entries.sort()
        self._bucket_starts = np.empty(2**bucket_bits, np.min_scalar_type(count))
        for start in range(0, 2**bucket_bits, _BATCH):
            stop = min(start + _BATCH, 2**bucket_bits)
            lowest = np.arange(start, stop, dtype=np.uint64) << self._bucket_shift
            first, last = self._entries.searchsorted(lowest[[0, -1]])
            self._bucket_starts[start:stop] = first + self._entries[first:last].searchsorted(lowest)

    def find(self, keys: list[str]) -> NDArray[Any]:
        """For each key, the index of the one item that has it, or MISSING or AMBIGUOUS."""
        wanted = self._hashes(keys)
        places = self._first_places(wanted)
        is_hit = self._has(places, wanted)
        found = np.where(is_hit, (self._entries[places] & self._index_mask).astype(int), MISSING)
        doubtful = np.flatnonzero(self._has(places + 1, wanted)).tolist()
        hits = found[is_hit]
        expected = keys if len(hits) == len(keys) else list(compress(keys, is_hit.tolist()))
        if not (self._keys_are_items and self._items.has_at(hits, expected)):
            actual = self._keys_of(self._items.take(hits))
            doubtful += np.flatnonzero(is_hit)[
                np.fromiter(map(ne, actual, expected), bool)
            ].tolist()
        for at in doubtful:
            found[at] = self._compare(keys[at], wanted[at], places[at])
        return found

    def _hashes(self, keys: list[str]) -> NDArray[Any]:
        return np.fromiter(map(hash, keys), np.int64, len(keys)).view(np.uint64) & ~self._index_mask

    def _first_places(self, wanted: NDArray[Any]) -> NDArray[Any]:
        """What `searchsorted` would give, with far fewer reads from all over the memory."""
        places = self._bucket_starts[(wanted >> self._bucket_shift).astype(int)].astype(int)
        behind = np.flatnonzero(self._entries[places] < wanted)
        for _ in range(_STEPS):
            places[behind] += 1
            behind = behind[self._entries[places[behind]] < wanted[behind]]
        places[behind] = self._entries.searchsorted(wanted[behind])
        return np.asarray(places)

    def _has(self, places: Any, wanted: Any) -> Any:
        is_entry = places < len(self._entries) - 2
        return is_entry & (self._entries[places] & ~self._index_mask == wanted)

    def _compare(self, key: str, wanted: np.uint64, place: int) -> int:
        """Settle a search by the keys themselves, since several have this hash."""
        found = MISSING
        while self._has(place, wanted):
            index = int(self._entries[place] & self._index_mask)
            if self._keys_of([self._items[index]]) == [key]:
                if found != MISSING:
                    return AMBIGUOUS
                found = index
            place += 1
        return found
