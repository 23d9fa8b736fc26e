"""A census together with the statistics of each feature's values."""

from dataclasses import dataclass, field
from typing import TypeAlias

from tfrtool.example.columns import Column, Columns
from tfrtool.kernel.types import Kind
from tfrtool.stats.census import Census
from tfrtool.stats.numbers import CAPACITY, NumberStats
from tfrtool.stats.strings import StringStats

LABEL_CAPACITY = 32768  # ImageNet-21k's classes are still counted exactly

ValueStats: TypeAlias = NumberStats | StringStats
# By name and kind, since a feature may change its kind from record to record.
StatsTable: TypeAlias = dict[tuple[str, Kind], ValueStats]


@dataclass
class Statistics:
    """`add` batches, and `merge` the results of files in order. Merging leaves `other` alone."""

    label: str | None = None  # the feature that gets room for many classes
    census: Census = field(default_factory=Census)
    features: StatsTable = field(default_factory=dict)
    feature_lists: StatsTable = field(default_factory=dict)

    def add(self, columns: Columns) -> None:
        self.census.add(columns)
        self._add_columns(self.features, columns.features)
        self._add_columns(self.feature_lists, columns.feature_lists)

    def merge(self, other: "Statistics") -> None:
        self.census.merge(other.census)
        for key, stats in other.features.items():
            self._stats(self.features, *key).merge(stats)  # type: ignore[arg-type]
        for key, stats in other.feature_lists.items():
            self._stats(self.feature_lists, *key).merge(stats)  # type: ignore[arg-type]

    def _add_columns(self, table: StatsTable, columns: dict[str, Column]) -> None:
        for name, column in columns.items():
            for kind in column.stored_kinds:
                if isinstance(stats := self._stats(table, name, kind), StringStats):
                    stats.add(column)
                else:
                    stats.add(column.values(kind))

    def _stats(self, table: StatsTable, name: str, kind: Kind) -> ValueStats:
        if (name, kind) not in table:
            capacity = LABEL_CAPACITY if name == self.label else CAPACITY
            table[name, kind] = (StringStats if kind == Kind.BYTES else NumberStats)(capacity)
        return table[name, kind]
