"""Warning of pictures with the same bytes in different splits."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from tfrtool.errors import warn
from tfrtool.example.arrays import bounds_of, part_holding
from tfrtool.text import counted

NO_DIGEST = bytes(8)  # for a row that was skipped

_NAMED_PAIRS = 3


def picture_digest(data: bytes) -> bytes:
    """Receipts store these, so the form must never change."""
    return sha256(data).digest()[: len(NO_DIGEST)]


class SplitPictures(NamedTuple):
    """Some pictures of one split."""

    split: str
    digests: bytes  # one after another
    name_at: Callable[[int], str]


def warn_of_leaks(parts: Sequence[SplitPictures]) -> None:
    """Count the pictures that an earlier split has too, and name the first of them."""
    splits = list(dict.fromkeys(part.split for part in parts))
    if len(splits) < 2:
        return
    parts = sorted(parts, key=lambda part: splits.index(part.split))
    digests = np.frombuffer(b"".join(part.digests for part in parts), np.uint64)
    counts = [len(part.digests) // len(NO_DIGEST) for part in parts]
    split_of = np.repeat(np.array([splits.index(part.split) for part in parts], np.uint16), counts)
    order = digests.argsort(kind="stable")
    ordered = digests[order]
    repeats = np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)) + 1
    later, first = order[repeats], order[ordered.searchsorted(ordered[repeats])]
    is_leak = split_of[later] != split_of[first]
    later, first, starts = later[is_leak], first[is_leak], bounds_of(counts)

    def describe(position: int) -> str:
        part = parts[number := part_holding(starts, position)]
        return f"{part.name_at(int(position - starts[number]))} ({part.split})"

    if len(later):
        shown = later.argsort()[:_NAMED_PAIRS]
        named = (f"{describe(first[at])} and {describe(later[at])}" for at in shown)
        pairs = list(dict.fromkeys(named))  # several rows of a table may have one name
        if more := len(later) - len(pairs):
            pairs.append(f"and {more:,} more")
        warn(
            f"{counted(len(later), 'image has', 'images have')} the same bytes as one in another "
            f"split: {'; '.join(pairs)}. "
            "Remove the copies, or keep them together with --group."
        )
