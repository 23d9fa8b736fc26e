"""Collecting what the checks find: every fault is counted, and the first few are described."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tfrtool.checks.report import CHECKS, Occurrence, Problem
from tfrtool.conventions.features import read_record, texts_of
from tfrtool.conventions.roles import find_filename
from tfrtool.errors import Place
from tfrtool.example.arrays import Array
from tfrtool.example.columns import NO_COLUMN, Column, parse_columns
from tfrtool.kernel.types import Kind, Verdict
from tfrtool.records.reader import Block
from tfrtool.text import shorten

Describe: TypeAlias = Callable[[int], str]  # the message for the bad item at an index


class FindingKey(NamedTuple):
    kind: str
    feature: str | None = None
    # Some faults, such as a feature of the wrong kind, show only by comparison with other records.
    # Then each record is counted under a variant, and verdicts.py decides which ones are faults.
    variant: Hashable = None


@dataclass
class FindingCount:
    count: int = 0
    places: list[Occurrence] = field(default_factory=list)


class Findings:
    def __init__(self, max_places: int) -> None:
        self.max_places = max_places
        self.counts: dict[FindingKey, FindingCount] = defaultdict(FindingCount)

    def add(self, key: FindingKey, count: int, places: Iterable[Occurrence] = ()) -> None:
        """Count findings. `places` is read lazily, only until there are `max_places`."""
        if count:
            found = self.counts[key]
            found.count += count
            found.places += islice(places, self.max_places - len(found.places))

    def add_one(self, kind: str, message: str, place: Place | None = None) -> None:
        self.add(FindingKey(kind), 1, [Occurrence(message, place or Place())])

    def include(self, key: FindingKey, count: int, places: Iterable[Occurrence]) -> None:
        """Like `add`, for places that may come before those already here."""
        if count:
            found = self.counts[key]
            found.count += count
            ordered = sorted([*found.places, *places], key=lambda each: each.place.record or 0)
            found.places = ordered[: self.max_places]

    def merge(self, other: "Findings", first: int = 0) -> None:
        """Take in findings whose record 0 is record `first` here."""
        for key, found in other.counts.items():
            self.include(key, found.count, [_renumbered(each, first) for each in found.places])

    def take_variants(self, kind: str) -> dict[Any, dict[Any, FindingCount]]:
        """Remove a kind's undecided counts, and return them by feature and then by variant."""
        taken: dict[Any, dict[Any, FindingCount]] = defaultdict(lambda: defaultdict(FindingCount))
        for key in [key for key in self.counts if key.kind == kind and key.variant is not None]:
            taken[key.feature][key.variant] = self.counts.pop(key)
        return taken

    def problems(self) -> list[Problem]:
        order = list(CHECKS)
        found = (Problem(k.kind, k.feature, v.count, v.places) for k, v in self.counts.items())
        return sorted(found, key=lambda problem: (order.index(problem.kind), problem.feature or ""))


def _renumbered(occurrence: Occurrence, first: int) -> Occurrence:
    place = occurrence.place
    if place.record is None:
        return occurrence
    return occurrence._replace(place=place._replace(record=first + place.record))


class CheckedBlock:
    """A block's records as columns, with the methods that checks call to report faults."""

    def __init__(self, block: Block, findings: Findings) -> None:
        self.stored = block
        self.findings = findings
        self.payloads = block.payloads()
        self.columns = parse_columns(self.payloads)
        self.verdicts = np.frombuffer(self.columns.verdicts, np.uint8)
        self.is_example = self.verdicts < Verdict.FOREIGN
        self._filenames: dict[int, str | None] = {}

    def __len__(self) -> int:
        return len(self.payloads)

    def column(self, name: str) -> Column:
        return self.columns.features.get(name, NO_COLUMN)

    def all_columns(self) -> list[tuple[str, Column]]:
        return [*self.columns.features.items(), *self.columns.feature_lists.items()]

    def lengths(self, name: str, kind: Kind | None = None) -> Array:
        """Each record's number of values, or of values of one kind."""
        column, lengths = self.column(name), np.zeros(len(self), np.int64)
        chosen = slice(None) if kind is None else column.kinds == kind
        lengths[column.rows[chosen]] = column.lengths[chosen]
        return lengths

    def scalars(self, name: str) -> Array:
        """Each record's one integer, or 0 where it has none."""
        column, values = self.column(name), np.zeros(len(self), np.int64)
        values[column.value_rows(Kind.INT64)] = column.values(Kind.INT64)
        return np.where(self.lengths(name, Kind.INT64) == 1, values, 0)

    def report(
        self, key: FindingKey, is_bad: Array, message: str | Describe, rows: Array | None = None
    ) -> None:
        """Count each bad record once. `is_bad` is per record, or per item of the sorted `rows`."""
        if len(bad := np.flatnonzero(is_bad)):
            describe = message if callable(message) else lambda _: message
            bad_rows = bad if rows is None else rows[bad]
            firsts = np.flatnonzero(np.diff(bad_rows, prepend=-1))
            places = (self._occurrence(int(bad_rows[i]), describe(int(bad[i]))) for i in firsts)
            self.findings.add(key, len(firsts), places)

    def report_each(self, feature: str, faults: Iterable[tuple[int, str, str]]) -> None:
        """Count (row, kind, message) faults, sorted by row, once per record and kind."""
        last_rows: dict[str, int] = {}
        for row, kind, message in faults:
            if last_rows.get(kind) != row:
                places = map(self._occurrence, [row], [message])  # lazy: it decodes the record
                self.findings.add(FindingKey(kind, feature), 1, places)
            last_rows[kind] = row

    def _occurrence(self, row: int, message: str) -> Occurrence:
        if row not in self._filenames:
            record = read_record(self.payloads[row])
            feature = find_filename(name for name in record if record[name].dtype == object)
            names = texts_of(record, feature)
            self._filenames[row] = shorten(names[0], 200) if names else None
        return Occurrence(message, self.stored.place(row), self._filenames[row])
