"""Findings, counted in full and described for the first few, in a form that merges."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from tfrtool.checks.report import CHECKS, Occurrence, Problem
from tfrtool.conventions.pictures import Record
from tfrtool.conventions.roles import find_roles, read_record, texts_of
from tfrtool.errors import Place
from tfrtool.example.arrays import Array
from tfrtool.example.columns import NO_COLUMN, Column, parse_columns
from tfrtool.kernel.types import Kind, Verdict
from tfrtool.records.reader import Block
from tfrtool.text import shorten

Describe: TypeAlias = Callable[[int], str]


class FindingKey(NamedTuple):
    kind: str
    feature: str | None = None
    # Some faults show only against the other records, such as a feature's odd kind. Each record
    # then counts towards a variant, and `verdicts` decides which variants are faults.
    variant: Hashable = None


@dataclass
class FindingCount:
    count: int = 0
    places: list[Occurrence] = field(default_factory=list)


class Findings:
    def __init__(self, max_places: int) -> None:
        self.max_places = max_places
        self.tallies: dict[FindingKey, FindingCount] = defaultdict(FindingCount)

    def add(self, key: FindingKey, count: int, places: Iterable[Occurrence] = ()) -> None:
        """`places` is read only as far as it will be shown."""
        if count:
            tally = self.tallies[key]
            tally.count += count
            tally.places += islice(places, self.max_places - len(tally.places))

    def add_one(self, kind: str, message: str, place: Place | None = None) -> None:
        self.add(FindingKey(kind), 1, [Occurrence(message, place or Place())])

    def include(self, key: FindingKey, count: int, places: Iterable[Occurrence]) -> None:
        """Like `add`, for places that may come before those already here."""
        if count:
            tally = self.tallies[key]
            tally.count += count
            ordered = sorted([*tally.places, *places], key=lambda each: each.place.record or 0)
            tally.places = ordered[: self.max_places]

    def merge(self, other: "Findings", first: int = 0) -> None:
        """Take in findings whose record 0 is record `first` here."""
        for key, tally in other.tallies.items():
            self.include(key, tally.count, [_renumbered(each, first) for each in tally.places])

    def take_variants(self, kind: str) -> dict[str | None, dict[Hashable, FindingCount]]:
        """Remove the undecided tallies of a kind, and return them by feature."""
        taken: dict[str | None, dict[Hashable, FindingCount]] = defaultdict(dict)
        for key in [key for key in self.tallies if key.kind == kind and key.variant is not None]:
            taken[key.feature][key.variant] = self.tallies.pop(key)
        return taken

    def problems(self) -> list[Problem]:
        order = list(CHECKS)
        keys = sorted(self.tallies, key=lambda key: (order.index(key.kind), key.feature or ""))
        return [
            Problem(key.kind, key.feature, self.tallies[key].count, self.tallies[key].places)
            for key in keys
        ]


def _renumbered(occurrence: Occurrence, first: int) -> Occurrence:
    place = occurrence.place
    if place.record is None:
        return occurrence
    return occurrence._replace(place=place._replace(record=first + place.record))


class CheckedBlock:
    """A block's records as columns, and where the checks report on them."""

    def __init__(self, block: Block, findings: Findings) -> None:
        self.block = block
        self.findings = findings
        self.payloads = block.payloads()
        self.columns = parse_columns(self.payloads)
        self._filenames: dict[int, str | None] = {}

    def __len__(self) -> int:
        return len(self.payloads)

    @cached_property
    def verdicts(self) -> Array:
        return np.frombuffer(self.columns.verdicts, np.uint8)

    @cached_property
    def is_example(self) -> Array:
        return self.verdicts < Verdict.FOREIGN

    def column(self, name: str) -> Column:
        return self.columns.features.get(name, NO_COLUMN)

    def all_columns(self) -> Iterator[tuple[str, Column]]:
        yield from self.columns.features.items()
        yield from self.columns.feature_lists.items()

    def lengths(self, name: str, kind: Kind | None = None) -> Array:
        """Each record's number of values, or of values of one kind."""
        column, lengths = self.column(name), np.zeros(len(self), np.int64)
        lengths[column.rows] = column.lengths * (True if kind is None else column.kinds == kind)
        return lengths

    def sizes(self, name: str) -> Array:
        """Each record's one integer, or 0 where it has none."""
        column, sizes = self.column(name), np.zeros(len(self), np.int64)
        sizes[column.value_rows(Kind.INT64)] = column.values(Kind.INT64)
        return np.where(self.lengths(name, Kind.INT64) == 1, sizes, 0)

    def report(self, key: FindingKey, rows: Array, describe: Describe) -> None:
        """Count each record among the ascending `rows` once. `describe` takes an index of them."""
        firsts = np.flatnonzero(np.diff(rows, prepend=-1))
        places = (self._occurrence(int(rows[index]), describe(int(index))) for index in firsts)
        self.findings.add(key, len(firsts), places)

    def report_where(self, key: FindingKey, rows: Array, is_bad: Array, describe: Describe) -> None:
        """The same for the values or cells that are bad. `describe` takes an index among all."""
        if len(bad := np.flatnonzero(is_bad)):
            self.report(key, rows[bad], lambda index: describe(int(bad[index])))

    def report_rows(self, key: FindingKey, is_bad: Array, describe: Describe) -> None:
        self.report_where(key, np.arange(len(self)), is_bad, describe)

    def report_each(self, feature: str, faults: Iterable[tuple[int, str, str]]) -> None:
        """Faults as row, kind and message, in the order of their rows."""
        last_rows: dict[str, int] = {}
        for row, kind, message in faults:
            if last_rows.get(kind) != row:
                self.findings.add(
                    FindingKey(kind, feature), 1, map(self._occurrence, [row], [message])
                )
            last_rows[kind] = row

    def _occurrence(self, row: int, message: str) -> Occurrence:
        if row not in self._filenames:
            record = read_record(self.payloads[row])
            names = texts_of(record, _filename_feature(record))
            self._filenames[row] = shorten(names[0], 200) if names else None
        return Occurrence(message, self.block.place(row), self._filenames[row])


def _filename_feature(record: Record) -> str | None:
    # Emptied values spare the layout its search for pictures.
    return find_roles([{name: values[:0] for name, values in record.items()}]).filename
