"""Pairing the records of two datasets: by position, by content or by key."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from tfrtool.comparison.result import Counts, Pair
from tfrtool.example.arrays import Array
from tfrtool.example.hashing import hash_records
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import Block, FileReader, read_blocks
from tfrtool.records.scan import FileResult
from tfrtool.selection.keys import hash_keys

# Sorting takes several times the memory of what is sorted, so hashes are matched a part at a time.
_PARTS = 16


@dataclass
class Matching:
    same: int = 0
    changed: int = 0
    only_a: int = 0
    only_b: int = 0
    reordered: bool = False
    first: list[Pair] = field(default_factory=list)  # those to describe


class Hashes(NamedTuple):
    """64 bits per record. An array is empty if it was not asked for."""

    contents: Array
    keys: Array


def _side_by_side(
    a: Inputs, b: Inputs, progress: Progress | None
) -> Generator[tuple[list[bytes], list[bytes]], None, None]:
    """Yield pairs of equally long batches. Once one side has ended, its batches are empty."""
    with (
        closing(read_blocks(a, progress=progress)) as blocks_a,
        closing(read_blocks(b, progress=progress)) as blocks_b,
    ):
        lefts, rights = map(Block.payloads, blocks_a), map(Block.payloads, blocks_b)
        left: list[bytes] = []
        right: list[bytes] = []
        while True:
            left, right = left or next(lefts, []), right or next(rights, [])
            if not (count := min(len(left), len(right)) or len(left) + len(right)):
                return
            yield left[:count], right[:count]
            left, right = left[count:], right[count:]


def count_if_identical(a: Inputs, b: Inputs, progress: Progress | None) -> int | None:
    """The number of records, if both have the same payloads. It stops where they differ."""
    count = 0
    with closing(_side_by_side(a, b, progress)) as batches:
        for left, right in batches:
            if left != right:
                return None
            count += len(left)
    return count


def match_in_order(a: Inputs, b: Inputs, limit: int, progress: Progress | None) -> Matching:
    """Pair records by position, in constant memory. Only those whose bytes differ are parsed."""
    found, position = Matching(), 0
    hash_sum_gap = np.zeros(2, np.uint64)  # stays zero if only the order differs
    for left, right in _side_by_side(a, b, progress):
        numbers = range(position, position + max(len(left), len(right)))
        position = numbers.stop
        if not right:
            found.only_a += len(left)
            found.first += [(number, None) for number in numbers[: limit - len(found.first)]]
        elif not left:
            found.only_b += len(right)
            found.first += [(None, number) for number in numbers[: limit - len(found.first)]]
        elif left == right:
            found.same += len(left)
        else:
            rows = [row for row, payload in enumerate(left) if payload != right[row]]
            ours, theirs = (hash_records([side[row] for row in rows]) for side in (left, right))
            hash_sum_gap += (ours - theirs).sum(axis=0)
            changed = np.array(rows)[(ours != theirs).any(axis=1)] + numbers.start
            found.changed += len(changed)
            found.same += len(left) - len(changed)
            found.first += [(n, n) for n in changed[: limit - len(found.first)].tolist()]
    same_records = not (found.only_a or found.only_b or hash_sum_gap.any())
    found.reordered = same_records and found.changed > 0
    return found


def join_hashes(files: Iterable[FileResult[tuple[bytearray, bytearray]]]) -> Hashes:
    hashes, keys = bytearray(), bytearray()
    for result in files:
        hashes, keys = map(_extended, (hashes, keys), result.value)
    return Hashes(np.frombuffer(hashes, np.uint64), np.frombuffer(keys, np.uint64))


def _extended(head: bytearray, tail: bytearray) -> bytearray:
    if not head:
        return tail  # with no copy, which would double the cost of a single file
    head += tail
    return head


def hash_file(
    names: Sequence[str] | None, flag: str, with_contents: bool, reader: FileReader
) -> tuple[bytearray, bytearray]:
    """Hash each record. A key covers the features in `names`: all if it is empty, none if None."""
    contents, keys = bytearray(), bytearray()
    for block in reader.blocks():
        if with_contents:
            contents += hash_records(block.payloads())[:, 0].tobytes()
        if names is not None:
            keys += hash_keys(block, names, flag)[:, 0].tobytes()
    return contents, keys


def _parts(hashes: Array, among: Array | None = None) -> Iterator[Array]:
    """Yield the numbers of the records in each part. A hash's first byte chooses its part."""
    part_of = hashes.view(np.uint8)[::8] % _PARTS
    for part in range(_PARTS):
        yield np.flatnonzero(part_of == part if among is None else (part_of == part) & among)


def _pair_off(a: Array, b: Array, free_a: Array, free_b: Array) -> Iterator[tuple[Array, Array]]:
    """Pair the n-th free record with a hash in A with the n-th in B, and mark both as taken."""
    for in_a, in_b in zip(_parts(a, free_a), _parts(b, free_b), strict=True):
        in_a, in_b = in_a[a[in_a].argsort(kind="stable")], in_b[b[in_b].argsort(kind="stable")]
        ours, theirs = a[in_a], b[in_b]
        partners = theirs.searchsorted(ours) + np.arange(len(ours)) - ours.searchsorted(ours)
        paired = partners < theirs.searchsorted(ours, "right")
        in_a, in_b = in_a[paired], in_b[partners[paired]]
        free_a[in_a] = free_b[in_b] = False
        yield in_a, in_b


def match_hashes(a: Hashes, b: Hashes, limit: int) -> Matching:
    """Equal records pair off first, and then any that share a key."""
    free_a, free_b = np.ones(len(a.contents), bool), np.ones(len(b.contents), bool)
    equal = _pair_off(a.contents, b.contents, free_a, free_b)
    found = Matching(same=sum(len(rows) for rows, _ in equal))
    changed: list[tuple[int, int]] = []
    if len(a.keys) and len(b.keys):
        for in_a, in_b in _pair_off(a.keys, b.keys, free_a, free_b):
            found.changed += len(in_a)
            changed += _earliest(in_a, in_b, limit)
    found.only_a, found.only_b = int(free_a.sum()), int(free_b.sum())
    # Each kind of difference gets its turn, so that a short list shows all of them.
    kinds: list[Sequence[Pair]] = [
        sorted(changed)[:limit],
        [(number, None) for number in _first_true(free_a, limit)],
        [(None, number) for number in _first_true(free_b, limit)],
    ]
    turns = sorted((turn, kind) for kind, each in enumerate(kinds) for turn in range(len(each)))
    found.first = [kinds[kind][turn] for turn, kind in sorted(turns[:limit], key=itemgetter(1))]
    return found


def _earliest(ours: Array, theirs: Array, limit: int) -> list[tuple[int, int]]:
    order = ours.argsort()[:limit]
    return list(zip(ours[order].tolist(), theirs[order].tolist(), strict=True))


def _first_true(mask: Array, limit: int) -> list[int]:
    starts = range(0, len(mask), 1 << 16)
    pieces = ((np.flatnonzero(mask[at : at + (1 << 16)]) + at).tolist() for at in starts)
    return list(islice(chain.from_iterable(pieces), limit))


def find_shared(a: Array, b: Array, limit: int) -> tuple[Counts, list[tuple[int, int]]]:
    """Count A's records that are in B and B's that are in A, and list the pairs earliest in B."""
    shared_a = shared_b = 0
    first: list[tuple[int, int]] = []
    for in_a, in_b in zip(_parts(a), _parts(b), strict=True):
        if len(in_a) and len(in_b):
            in_a = in_a[a[in_a].argsort(kind="stable")]
            ours, theirs = a[in_a], b[in_b]
            places = ours.searchsorted(theirs).clip(max=len(ours) - 1)
            leaked = ours[places] == theirs
            shared_a += int(np.isin(ours, theirs[leaked]).sum())
            shared_b += int(leaked.sum())
            first += _earliest(in_b[leaked], in_a[places[leaked]], limit)
    return Counts(shared_a, shared_b), [pair[::-1] for pair in sorted(first)[:limit]]
