"""Everything that is counted in some records. Batches merge into files, and files into sets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tfrtool.conventions.describe import is_protobuf
from tfrtool.conventions.features import read_record
from tfrtool.conventions.image_feature import ImageFeature
from tfrtool.conventions.roles import FeatureRoles
from tfrtool.errors import DataError
from tfrtool.example.columns import NO_COLUMN, Column, parse_columns
from tfrtool.kernel.types import NOT_EXAMPLES, Kind
from tfrtool.records.scan import InputFile
from tfrtool.stats.census import Census
from tfrtool.stats.channels import ChannelStats
from tfrtool.stats.numbers import CAPACITY, NumberStats
from tfrtool.stats.strings import LONGEST_COUNTED, StringStats
from tfrtool.summary.masks import MaskStats

if TYPE_CHECKING:
    from tfrtool.messages.message_type import MessageType

_LABEL_CAPACITY = 32768  # ImageNet-21k's classes are still counted exactly

ValueStats: TypeAlias = NumberStats | StringStats
# By name and kind, since a feature may change its kind from record to record.
StatsTable: TypeAlias = dict[tuple[str, Kind], ValueStats]


@dataclass
class LabelOrder:
    """How often the label changes from one record to the next."""

    records: int = 0
    changes: int = 0
    first: Any = None
    last: Any = None

    def merge(self, other: "LabelOrder") -> None:
        if other.records:
            self.changes += other.changes + bool(self.records and self.last != other.first)
            self.first = self.first if self.records else other.first
            self.records, self.last = self.records + other.records, other.last


@dataclass
class RecordStats:
    roles: FeatureRoles
    message: "MessageType | None" = None  # None for Examples
    with_unknown_fields: int = 0  # a count of records
    has_other_messages: bool = False  # judged by each batch's first record that is no Example
    census: Census = field(default_factory=Census)
    features: StatsTable = field(default_factory=dict)
    feature_lists: StatsTable = field(default_factory=dict)
    sizes: NumberStats = field(default_factory=NumberStats)  # of payloads
    order: LabelOrder = field(default_factory=LabelOrder)
    class_names: dict[Any, bytes] = field(default_factory=dict)
    channels: ChannelStats = field(default_factory=ChannelStats)
    masks: MaskStats = field(default_factory=MaskStats)
    files: list[InputFile] = field(default_factory=list)
    head: list[bytes] = field(default_factory=list)  # the first payloads; these do not merge
    head_numbers: list[int] = field(default_factory=list)  # empty where they count from 0
    complete: bool = True  # false when a limit left records unread
    selected: bool = False  # whether --range or --where chose the records

    @cached_property
    def label(self) -> str | None:
        """The feature that gets room for many classes."""
        return self.roles.class_features[0]

    @property
    def wrapped(self) -> list[str]:
        """The uint64 features with values from 2**63 up, which are stored as negative numbers."""
        found = {name: self.features.get((name, Kind.INT64)) for name in self.roles.unsigned}
        return sorted(
            name
            for name, stats in found.items()
            if isinstance(stats, NumberStats) and stats.count and stats.max >= 2**63
        )

    def add_values(self, table: StatsTable, columns: dict[str, Column]) -> None:
        for name, column in columns.items():
            for kind in column.stored_kinds:
                if isinstance(stats := self._stats(table, name, kind), StringStats):
                    stats.add(column)
                elif kind == Kind.INT64 and name in self.roles.unsigned:
                    stats.add(column.values(kind).view(np.uint64))
                else:
                    stats.add(column.values(kind))

    def _stats(self, table: StatsTable, name: str, kind: Kind) -> ValueStats:
        if (name, kind) not in table:
            capacity = _LABEL_CAPACITY if name == self.label else CAPACITY
            table[name, kind] = (StringStats if kind == Kind.BYTES else NumberStats)(capacity)
        return table[name, kind]

    def merge(self, other: "RecordStats") -> None:
        """Take in the records that follow ours. `other` is left alone."""
        self.census.merge(other.census)
        for key, stats in other.features.items():
            self._stats(self.features, *key).merge(stats)  # type: ignore[arg-type]
        for key, stats in other.feature_lists.items():
            self._stats(self.feature_lists, *key).merge(stats)  # type: ignore[arg-type]
        self.with_unknown_fields += other.with_unknown_fields
        self.has_other_messages |= other.has_other_messages
        self.sizes.merge(other.sizes)
        self.order.merge(other.order)
        if len(self.class_names) < _LABEL_CAPACITY:
            self.class_names = other.class_names | self.class_names
        self.channels.merge(other.channels)
        self.masks.merge(other.masks)
        self.files += other.files
        self.complete &= other.complete
        self.selected |= other.selected


def stats_of_batch(
    roles: FeatureRoles, message: "MessageType | None", pixels: bool, payloads: Sequence[bytes]
) -> RecordStats:
    stats = RecordStats(roles, message)
    if message:
        from tfrtool.summary.messages import parse_messages

        columns, stats.with_unknown_fields = parse_messages(message, payloads)
    else:
        columns = parse_columns(payloads)
        row = columns.first_row_with(*NOT_EXAMPLES)
        stats.has_other_messages = row is not None and is_protobuf(payloads[row])
    stats.census.add(columns)
    stats.add_values(stats.features, columns.features)
    stats.add_values(stats.feature_lists, columns.feature_lists)
    stats.sizes.add(np.fromiter(map(len, payloads), np.int64, len(payloads)))
    labels, names = (
        NO_COLUMN if name is None else columns.features.get(name, NO_COLUMN)
        for name in roles.class_features
    )
    if len(labels.stored_kinds) == 1:
        stats.order, stats.class_names = _label_order(labels), _class_names(labels, names)
    if roles.mask:
        for part in (columns.features, columns.feature_lists):
            stats.masks.add(filter(None, part.get(roles.mask, NO_COLUMN).strings()))
    if pixels and roles.image:
        for payload in payloads:
            _add_pictures(stats.channels, roles.image, payload)
    return stats


def _label_order(labels: Column) -> LabelOrder:
    if labels.raw.max_length != 1:
        return LabelOrder()
    values = labels.values(labels.stored_kinds[0])
    changes = int(np.count_nonzero(values[1:] != values[:-1]))
    return LabelOrder(len(values), changes, values[0], values[-1])


def _class_names(labels: Column, names: Column) -> dict[Any, bytes]:
    if names.stored_kinds != [Kind.BYTES]:
        return {}
    kind = labels.stored_kinds[0]
    if not np.array_equal(labels.value_rows(kind), names.value_rows(Kind.BYTES)):
        return {}
    # Reversed, so that the first name of each label wins.
    firsts = dict(zip(labels.values(kind).tolist()[::-1], names.strings()[::-1], strict=True))
    return {label: name[:LONGEST_COUNTED] for label, name in firsts.items()}


def _add_pictures(channels: ChannelStats, image: ImageFeature, payload: bytes) -> None:
    record = read_record(payload)
    for index in range(image.count(record) or 1):
        try:
            channels.add(image.pixels(record, index))
        except DataError:
            channels.unreadable += 1
