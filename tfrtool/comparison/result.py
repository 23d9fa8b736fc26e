"""What a comparison of two datasets found."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

# A record's number in A, and its partner's in B. A side with no such record has None.
Pair: TypeAlias = tuple[int | None, int | None]


class Change(NamedTuple):
    """How one aspect of a feature, such as its mean, differs. A side without it has None."""

    feature: str
    aspect: str
    a: Any
    b: Any


class ValueChange(NamedTuple):
    """A feature of one record, in words for people. None where the record lacks it."""

    feature: str | None  # None for a payload that is not an Example
    a: str | None
    b: str | None
    detail: str = ""


class RecordDifference(NamedTuple):
    a: int | None  # the record's number on either side, or None where it has no partner
    b: int | None
    key: str | None
    features: list[ValueChange]

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "features": [each._asdict() for each in self.features]}


class Counts(NamedTuple):
    a: int
    b: int


@dataclass(frozen=True)
class Difference:
    """Each record of A is one of `same`, `changed` and `only_a`, and likewise for B."""

    mode: str  # ordered, unordered or key
    records: Counts
    same: int
    changed: int
    only_a: int
    only_b: int
    reordered: bool = False  # ordered only: the same records, in another order
    schema: list[Change] = field(default_factory=list)
    distribution: list[Change] = field(default_factory=list)
    head: list[RecordDifference] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether the datasets are equal."""
        return not (self.changed or self.only_a or self.only_b)

    def to_dict(self) -> dict[str, Any]:
        return {
            "mode": self.mode,
            "ok": self.ok,
            "records": self.records._asdict(),
            "same": self.same,
            "changed": self.changed,
            "only_a": self.only_a,
            "only_b": self.only_b,
            "reordered": self.reordered,
            "schema": [each._asdict() for each in self.schema],
            "distribution": [each._asdict() for each in self.distribution],
            "head": [each.to_dict() for each in self.head],
        }


@dataclass(frozen=True)
class Overlap:
    records: Counts
    shared: Counts  # how many records of either side are also in the other
    head: list[RecordDifference]
    mode: str = "overlap"  # or similar

    @property
    def ok(self) -> bool:
        """Whether nothing is shared."""
        return not self.shared.a

    def to_dict(self) -> dict[str, Any]:
        return {
            "mode": self.mode,
            "ok": self.ok,
            "records": self.records._asdict(),
            "shared": self.shared._asdict(),
            "head": [each.to_dict() for each in self.head],
        }
