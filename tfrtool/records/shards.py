"""Shard names: `train@4.tfrecord` stands for `train-00000-of-00004.tfrecord` and its siblings."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tfrtool.errors import UsageError
from tfrtool.storage import split_tail

MAX_SHARDS = 1_000_000

_SPEC = re.compile(r"(.*)@([0-9]{1,18})(\.[^/\\@]*)?", re.DOTALL)
_SHARD = re.compile(r"(.*[-_.])([0-9]+)-of-([0-9]{1,18})([^0-9/\\][^/\\]*)?", re.DOTALL)
_EXTENSION = re.compile(r"(\.(tfrecords?|tfrec|tfr|records?))?(\.(gz|zz|zlib))?$", re.IGNORECASE)


class ShardSet(NamedTuple):
    prefix: str  # the path up to the index, with the dash
    total: int
    suffix: str = ""  # all that follows the total, with a URL's query
    digits: tuple[int, int] | None = None  # widths of the index and total, if not the usual ones

    def path(self, index: int) -> str:
        index_digits, total_digits = self.digits or (max(5, len(str(self.total))),) * 2
        return f"{self.prefix}{index:0{index_digits}}-of-{self.total:0{total_digits}}{self.suffix}"

    @property
    def identity(self) -> tuple[str, int, str]:
        """What the shards of one set share, even where their numbers are not padded."""
        return self.prefix, self.total, self.suffix

    def paths(self) -> list[str]:
        return [self.path(index) for index in range(self.total)]

    def __str__(self) -> str:
        if self.prefix.endswith("-") and self.digits is None and self.suffix[:1] in ("", ".", "?"):
            return f"{self.prefix[:-1]}@{self.total}{self.suffix}"
        return f"{self.prefix}*-of-{self.path(0).rsplit('-of-', 1)[1]}"


def has_spec_form(path: str) -> bool:
    return bool(_SPEC.fullmatch(split_tail(path)[0]))


def parse_spec(path: str) -> ShardSet | None:
    """The set that `name@N` or `name@N.ext` stands for."""
    start, tail = split_tail(path)
    if not (match := _SPEC.fullmatch(start)):
        return None
    total = int(match[2])
    if not 1 <= total <= MAX_SHARDS:
        raise UsageError(f"{path} asks for {total} shards", hint=f"Give 1 to {MAX_SHARDS:,}.")
    return ShardSet(match[1] + "-", total, (match[3] or "") + tail)


def parse_shard(path: str) -> tuple[ShardSet, int] | None:
    """The set that a file belongs to by its name, and its index there."""
    start, tail = split_tail(path)
    if not (match := _SHARD.fullmatch(start)) or not 1 <= int(match[3]) <= MAX_SHARDS:
        return None
    shards, index = ShardSet(match[1], int(match[3]), (match[4] or "") + tail), int(match[2])
    if shards.path(index) != path:
        shards = shards._replace(digits=(len(match[2]), len(match[3])))
    return shards, index


def split_extension(path: str) -> tuple[str, str]:
    """`train.tfrecord.gz` as `train` and `.tfrecord.gz`. Other endings stay in the name."""
    extension = match[0] if (match := _EXTENSION.search(path)) else ""
    return path[: len(path) - len(extension)], extension


def shard_range(total: int, shard_count: int, index: int) -> range:
    """The records of one shard, when `total` are dealt out in order and as evenly as can be."""
    return range(-(-total * index // shard_count), -(-total * (index + 1) // shard_count))


def overflows(shard_size: int, record_size: int, limit: int | None) -> bool:
    """Whether a record must start a new shard. One that is too large gets a shard to itself.

    Sizes are of framed records before compression. A skipped row has the size 0, and always fits.
    """
    return bool(limit and shard_size and record_size and shard_size + record_size > limit)


def shard_bounds(record_sizes: Iterable[int], limit: int | None) -> Iterator[int]:
    """The number of each record that starts a shard under a size limit, and then the total."""
    yield 0
    shard_size = count = 0
    for count, record_size in enumerate(record_sizes, 1):
        if overflows(shard_size, record_size, limit):
            yield count - 1
            shard_size = 0
        shard_size += record_size
    yield count
