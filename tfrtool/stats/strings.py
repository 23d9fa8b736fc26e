"""What some bytes values hold, and which are commonest, in bounded memory and mergeable."""

import base64
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tfrtool.conventions.contents import content_of
from tfrtool.example.columns import Column
from tfrtool.stats.numbers import CAPACITY, NumberStats

LONGEST_COUNTED = 256  # bytes

_PRINTABLE = bytes(range(32, 127)) + b"\t\n\r"


def _is_plain_text(data: bytes) -> bool:
    return not data.translate(None, _PRINTABLE)


def json_value(value: bytes | float) -> Any:
    """Bytes as a string where they are UTF-8, else as `{"base64": ...}`."""
    if not isinstance(value, bytes):
        return value
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(value).decode()}


@dataclass
class StringStats:
    """Sizes and contents cover every value. Only short values are compared with each other.

    Past `capacity` distinct values, the counts are a Misra-Gries summary: each is too low by
    `undercount` at most, and a value that is left out occurs no more often than that.
    """

    capacity: int = CAPACITY
    sizes: NumberStats = field(default_factory=NumberStats)
    contents: Counter[str] = field(default_factory=Counter)
    counts: Counter[bytes] = field(default_factory=Counter)
    undercount: int = 0
    long_values: int = 0
    first: bytes = b""  # the start of the first value that is not empty

    def add(self, column: Column) -> None:
        values, sizes = column.strings(), column.string_sizes()
        self.sizes.add(sizes)
        self.first = self.first or next(filter(None, values), b"")[:LONGEST_COUNTED]
        if long_values := int((sizes > LONGEST_COUNTED).sum()):
            self.long_values += long_values
            self.counts.update(value for value in values if len(value) <= LONGEST_COUNTED)
        else:
            self.counts.update(values)
        if _is_plain_text(self.first) and _is_plain_text(bytes(column.raw.text)):  # a fast path
            empty = int((sizes == 0).sum())
            self.contents += {"text": len(values) - empty, "empty": empty}
        elif long_values:
            self.contents.update(map(content_of, values))
        else:
            for value, count in Counter(values).items():
                self.contents[content_of(value)] += count
        self._prune()

    def merge(self, other: "StringStats") -> None:
        self.sizes.merge(other.sizes)
        self.contents += other.contents
        self.counts.update(other.counts)
        self.undercount += other.undercount
        self.long_values += other.long_values
        self.first = self.first or other.first
        self._prune()

    def _prune(self) -> None:
        if len(self.counts) > self.capacity:
            cut = sorted(self.counts.values())[-self.capacity - 1]
            self.counts = Counter({v: n - cut for v, n in self.counts.items() if n > cut})
            self.undercount += cut

    @property
    def count(self) -> int:
        return self.sizes.count

    @property
    def exact(self) -> bool:
        """Whether `counts` has every value with its true count."""
        return not self.undercount and not self.long_values

    @property
    def distinct(self) -> int | None:
        return len(self.counts) if self.exact else None

    def commonest(self, most: int | None = None) -> list[tuple[bytes, int]]:
        """Values with their counts, commonest first. Those within the undercount are left out."""
        sure = [item for item in self.counts.items() if item[1] > self.undercount]
        return sorted(sure, key=lambda item: (-item[1], item[0]))[:most]

    def to_dict(self) -> dict[str, Any]:
        return {
            "count": self.count,
            "contents": dict(sorted(self.contents.items())),
            "sizes": size_dict(self.sizes),
            "exact": self.exact,
            "distinct": self.distinct,
            "undercount": self.undercount,
            "commonest": [{"value": json_value(v), "count": n} for v, n in self.commonest(10)],
        }


def size_dict(sizes: NumberStats) -> dict[str, Any]:
    whole = sizes.to_dict()
    return {key: whole[key] for key in ("min", "max", "mean")}
