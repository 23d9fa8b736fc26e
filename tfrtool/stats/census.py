"""The structure of a dataset, counted batch by batch, and the schema that follows from it."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from tfrtool.conventions.pictures import size_features
from tfrtool.conventions.raw_pixels import (
    choose_dtype,
    dtypes_by_size,
    likely_dtypes,
    possible_dtypes,
)
from tfrtool.errors import ParseError, warn
from tfrtool.example.arrays import Array, Dimension
from tfrtool.example.columns import Column, Columns
from tfrtool.kernel.types import NOT_EXAMPLES, Kind, Verdict
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema

MOST_COLUMNS = 5000
_JUDGED_PICTURES = 8  # per batch, for the dtype of raw pixels


@dataclass
class Extremes:
    """The least and greatest value seen. Both are None until one is added."""

    low: int | None = None
    high: int | None = None

    def add(self, low: int | None, high: int | None) -> None:
        if low is not None and high is not None:
            self.low = low if self.low is None else min(self.low, low)
            self.high = high if self.high is None else max(self.high, high)


@dataclass
class FeatureCensus:
    present: int = 0  # how many records have it
    kinds: Counter[Kind] = field(default_factory=Counter)  # how many cells have each kind
    lengths: Extremes = field(default_factory=Extremes)
    steps: Extremes = field(default_factory=Extremes)
    empty_cells: int = 0  # an empty list, or an unset kind

    # Records whose one bytes value has the size that their height, width and depth give.
    pixel_records: int = 0
    pixel_item_sizes: set[int] = field(default_factory=set)
    pixel_votes: Counter[str] = field(default_factory=Counter)  # for each likely dtype

    @property
    def stored_kinds(self) -> list[Kind]:
        """Commonest first, without NONE."""
        return sorted(filter(None, self.kinds), key=lambda kind: (-self.kinds[kind], kind))

    @property
    def kind(self) -> Kind:
        return next(iter(self.stored_kinds), Kind.NONE)

    def add(self, column: Column) -> None:
        raw = column.raw
        if raw.kind_mask.bit_count() == 1:
            self.kinds[Kind(raw.kind_mask.bit_length() - 1)] += len(column)
        else:
            self.kinds += {Kind(k): int(n) for k, n in enumerate(np.bincount(column.kinds))}
        if len(column):
            self.lengths.add(raw.min_length, raw.max_length)
            self.empty_cells += 0 if raw.min_length else int((column.lengths == 0).sum())
        steps = column.step_counts
        self.present += len(steps) or len(column)
        if len(steps):
            self.steps.add(int(steps.min()), int(steps.max()))

    def merge(self, other: "FeatureCensus") -> None:
        self.present += other.present
        self.kinds += other.kinds
        self.empty_cells += other.empty_cells
        self.lengths.add(other.lengths.low, other.lengths.high)
        self.steps.add(other.steps.low, other.steps.high)
        self.pixel_records += other.pixel_records
        self.pixel_item_sizes |= other.pixel_item_sizes
        self.pixel_votes += other.pixel_votes

    def add_pixels(self, column: Column, shapes: Array) -> None:
        """Count the values that fit their shapes. The column has one value for each shape."""
        dimensions = shapes.shape[1]
        item_sizes = column.string_sizes() / shapes.prod(axis=1, dtype=np.float64)
        rows = np.flatnonzero(np.isin(item_sizes, list(dtypes_by_size(dimensions))))
        self.pixel_records += len(rows)
        self.pixel_item_sizes.update(map(int, np.unique(item_sizes[rows])))
        text, bounds = memoryview(column.raw.text), np.frombuffer(column.raw.text_bounds, np.int64)
        for row in rows[:: len(rows) // _JUDGED_PICTURES or 1].tolist():
            value = text[bounds[row] : bounds[row + 1]]
            self.pixel_votes.update(likely_dtypes(value, shapes[row].tolist()))


@dataclass
class Census:
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    features: dict[str, FeatureCensus] = field(default_factory=dict)
    feature_lists: dict[str, FeatureCensus] = field(default_factory=dict)
    sizes: dict[str, Extremes] = field(default_factory=dict)  # of height, width and depth

    @property
    def records(self) -> int:
        return self.verdicts.total()

    @property
    def other_records(self) -> int:
        """How many are not Examples or SequenceExamples."""
        return sum(self.verdicts[verdict] for verdict in NOT_EXAMPLES)

    @property
    def payload(self) -> str:
        """What most records are: `example`, `sequence_example` or `other`."""
        if 2 * self.other_records >= self.records:
            return "other"
        return "sequence_example" if self.verdicts[Verdict.SEQUENCE] else "example"

    def add(self, columns: Columns) -> None:
        self.verdicts += {verdict: columns.verdicts.count(verdict) for verdict in Verdict}
        for name, column in columns.features.items():
            self.features.setdefault(name, FeatureCensus()).add(column)
        for name, column in columns.feature_lists.items():
            self.feature_lists.setdefault(name, FeatureCensus()).add(column)
        self._add_pixels(columns)

    def _add_pixels(self, columns: Columns) -> None:
        names = size_features(columns.features)
        stated = [columns.features[name] for name in names]
        if not names or not all(c.is_uniform(Kind.INT64, columns.row_count, 1) for c in stated):
            return
        shapes = np.stack([column.values(Kind.INT64) for column in stated], axis=1)
        if shapes.min() < 1:
            return
        for name, values in zip(names, shapes.T, strict=True):
            self.sizes.setdefault(name, Extremes()).add(int(values.min()), int(values.max()))
        for name, column in columns.features.items():
            if column.is_uniform(Kind.BYTES, columns.row_count, 1):
                self.features[name].add_pixels(column, shapes)

    def merge(self, other: "Census") -> None:
        self.verdicts += other.verdicts
        for name, census in other.features.items():
            self.features.setdefault(name, FeatureCensus()).merge(census)
        for name, census in other.feature_lists.items():
            self.feature_lists.setdefault(name, FeatureCensus()).merge(census)
        for name, seen in other.sizes.items():
            self.sizes.setdefault(name, Extremes()).add(seen.low, seen.high)

    def pixel_field(self, name: str) -> Field | None:
        """How to decode a feature that is raw pixels in every record. A doubt gives a warning."""
        census, names = self.features[name], size_features(self.sizes)
        if not names or census.pixel_records != self.records or len(census.pixel_item_sizes) != 1:
            return None
        (item_size,) = census.pixel_item_sizes
        # With no depth stored, guessing both several channels and a wide dtype is too unsure.
        if not possible_dtypes(len(names), item_size) or (len(names) == 2 and item_size > 4):
            return None
        choice = choose_dtype(len(names), item_size, census.pixel_votes)
        if choice.rivals:
            warn(choice.doubt(name))
        shape: list[Dimension] = [
            self.sizes[size].low if self.sizes[size].low == self.sizes[size].high else size
            for size in names
        ]
        if len(names) == 2:
            shape.append(item_size // np.dtype(choice.dtype).itemsize)
        return Field("bytes", tuple(shape), decode="raw", dtype=choice.dtype)

    def check_width(self) -> None:
        """Refuse records whose features are too many, and too rare, to get a column each."""
        features = [*self.features.values(), *self.feature_lists.values()]
        check_width(len(features), sum(each.present for each in features), self.records)

    def schema(self) -> Schema:
        """The schema that these records fit. Raises ParseError if a feature changes kind."""
        hint = "`tfrtool inspect` shows more."
        if self.other_records:
            raise ParseError("no schema fits: not all records are Examples", hint=hint)
        if not (self.features or self.feature_lists):
            raise ParseError("no schema fits: there are no features", hint=hint)
        features = {
            name: self.pixel_field(name)
            or self._field(name, census, census.present == self.records)
            for name, census in sorted(self.features.items())
        }
        lists = {
            name: replace(self._field(name, census, True), required=census.present == self.records)
            for name, census in sorted(self.feature_lists.items())
        }
        return Schema(features, lists)

    def _field(self, name: str, census: FeatureCensus, everywhere: bool) -> Field:
        if len(census.stored_kinds) > 1:
            kinds = " and ".join(kind.label for kind in census.stored_kinds)
            hint = "`tfrtool validate` shows where."
            raise ParseError(f"no schema fits: it is stored as {kinds}", feature=name, hint=hint)
        type_name, length = (census.kind or Kind.BYTES).label, census.lengths.low
        if everywhere and length and length == census.lengths.high:
            return Field(type_name, () if length == 1 else (length,))
        return Field(type_name, (None,), required=everywhere and not census.kinds[Kind.NONE])


def check_width(columns: int, filled_cells: int, records: int) -> None:
    """Refuse a table with many columns, unless at least half of its cells are filled."""
    if columns > MOST_COLUMNS and columns * records > 2 * filled_cells:
        raise ParseError(
            f"the first {records:,} records have {columns:,} different features, and the limit is "
            f"{MOST_COLUMNS:,} columns where most cells would be empty",
            hint="Name the features that you need in a schema, or use --format jsonl without one.",
        )
