"""The checks that a schema asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tfrtool.checks.content import describe_value
from tfrtool.checks.findings import CheckedBlock, FindingKey
from tfrtool.example.arrays import Array
from tfrtool.example.columns import NO_COLUMN, Column, Columns, parse_columns
from tfrtool.images.formats import image_format
from tfrtool.kernel.types import Kind, Verdict
from tfrtool.parsing.misfits import Misfit, MisfitError, find_misfits, find_step_misfits
from tfrtool.parsing.parser import parse_feature, parse_list, step_to_record
from tfrtool.schema.field import Field, stored_values
from tfrtool.schema.schema import Schema
from tfrtool.text import counted

_SIZE = Field("int64")


class FieldRule:
    """What a schema says of one feature or feature list."""

    def __init__(self, name: str, field: Field, is_list: bool) -> None:
        self.name, self.field, self.is_list = name, field, is_list
        self._allowed = stored_values(field.values, field.kind, name) if field.values else None
        # Parsing can fail in decoding and in a cast to integers. Images have their own check.
        dtype = field.converted_dtype
        narrows = dtype is not None and dtype.kind in "iu"
        self._is_parsed = field.decode != "image" and bool(field.decode or narrows)
        self._parsed = field if narrows else replace(field, cast=None, scale=None, offset=None)

    def column(self, columns: Columns) -> Column:
        return (columns.feature_lists if self.is_list else columns.features).get(
            self.name, NO_COLUMN
        )

    def check(self, batch: CheckedBlock) -> None:
        column = self.column(batch.columns)
        self._check_presence(batch, column)
        misfits = [] if self._is_uniform(batch, column) else list(self._misfits(batch, column))
        batch.report_each(self.name, (each[:3] for each in misfits if each.problem != "missing"))
        fits = batch.is_example.copy()
        fits[[misfit.row for misfit in misfits]] = False
        self._check_lengths(batch, column, fits)
        self._check_values(batch, column)
        if self._is_parsed and self._parse(batch.columns):
            batch.report_each(self.name, self._parse_singly(batch.payloads, fits))

    def _is_uniform(self, batch: CheckedBlock, column: Column) -> bool:
        return column.is_uniform(self.field.kind, len(batch), self.field.count or -1)

    def _misfits(self, batch: CheckedBlock, column: Column) -> Iterator[Misfit]:
        if self.is_list:
            return (step_to_record(each, column) for each in find_step_misfits(self.field, column))
        return find_misfits(self.field, column, len(batch))

    def _check_presence(self, batch: CheckedBlock, column: Column) -> None:
        field, present = self.field, np.zeros(len(batch), bool)
        present[column.list_rows if self.is_list else column.rows[column.kinds != Kind.NONE]] = True
        if field.min_fraction or field.min_count:
            batch.findings.add(FindingKey("presence", self.name, self.is_list), int(present.sum()))
        is_needed = not (self.is_list or field.may_be_missing)
        if is_needed if field.required is None else field.required:
            is_missing = batch.is_example & ~present
            batch.report_rows(
                FindingKey("missing", self.name),
                is_missing,
                lambda _: "the record has no value for it",
            )

    def _check_lengths(self, batch: CheckedBlock, column: Column, fits: Array) -> None:
        low, high = self.field.min_len, self.field.max_len
        if low is None and high is None:
            return
        lengths = column.lengths
        is_bad = _outside(lengths, low, high) & (column.kinds != Kind.NONE) & fits[column.rows]
        batch.report_where(
            FindingKey("shape", self.name),
            column.rows,
            is_bad,
            lambda cell: (
                f"has {counted(lengths[cell], 'value')}, {_limit(lengths[cell], low, high)}"
            ),
        )

    def _check_values(self, batch: CheckedBlock, column: Column) -> None:
        field = self.field
        has_range = field.min is not None or field.max is not None
        refuses = field.kind == Kind.FLOAT and not (field.allow_nan and field.allow_inf)
        if not (has_range or refuses or field.values or field.decode == "image"):
            return
        values, rows = column.values(field.kind), column.value_rows(field.kind)
        describe = partial(describe_value, rows, values)
        if has_range:
            batch.report_where(
                FindingKey("range", self.name),
                rows,
                _outside(values, field.min, field.max),
                lambda index: f"{describe(index)}, {_limit(values[index], field.min, field.max)}",
            )
        if refuses:
            is_bad = np.isnan(values) & (not field.allow_nan) | np.isinf(values) & (
                not field.allow_inf
            )
            batch.report_where(FindingKey("value", self.name), rows, is_bad, describe)
        if self._allowed is not None:
            is_bad = ~_among(values, self._allowed)
            variant = None if field.values_fraction is None else "records"
            batch.report_where(FindingKey("value", self.name, variant), rows, is_bad, describe)
            if variant:
                batch.findings.add(FindingKey("value", self.name, "values"), len(values))
                batch.findings.add(FindingKey("value", self.name, "outside"), int(is_bad.sum()))
        if field.decode == "image":
            is_bad = np.array([not image_format(value) for value in values], bool)
            batch.report_where(
                FindingKey("decode", self.name), rows, is_bad, lambda _: "not an image"
            )

    def _parse(self, columns: Columns) -> Misfit | None:
        """The first fault that parsing these records would raise."""
        column, count, sizes = self.column(columns), columns.row_count, {}
        for name in self.field.size_features:
            try:
                sizes[name] = parse_feature(_SIZE, columns.features.get(name, NO_COLUMN), count)
            except MisfitError:
                return Misfit(0, "shape", f"its shape needs one integer in {name!r}")
        try:
            if self.is_list:
                parse_list(self._parsed, column, count)
            else:
                parse_feature(self._parsed, column, count, sizes)
        except MisfitError as error:
            return error.misfit
        return None

    def _parse_singly(
        self, payloads: Sequence[bytes], fits: Array
    ) -> Iterator[tuple[int, str, str]]:
        names = [self.name, *self.field.size_features]
        for row in np.flatnonzero(fits).tolist():
            if misfit := self._parse(parse_columns([payloads[row]], names, names)):
                yield row, misfit.problem, misfit.reason


def _outside(values: Array, low: float | None, high: float | None) -> Array:
    """Floats are compared as float32, so that a stored 0.1 is not above a maximum of 0.1."""
    outside = np.zeros(len(values), bool)
    with np.errstate(over="ignore"):
        for limit, compare in ((low, np.less), (high, np.greater)):
            if limit is not None:
                limit = max(-1e300, min(limit, 1e300))
                outside |= compare(values, np.float32(limit) if values.dtype.kind == "f" else limit)
    return outside


def _limit(value: float, low: float | None, high: float | None) -> str:
    is_low = low is not None and float(value) <= low and (high is None or float(value) < high)
    return f"below the minimum {low}" if is_low else f"above the maximum {high}"


def _among(values: Array, allowed: Array) -> Array:
    if values.dtype != object:
        return np.isin(values, allowed)
    return np.fromiter(map(set(allowed).__contains__, values), bool, len(values))


def rules_of(schema: Schema) -> list[FieldRule]:
    return [
        *(FieldRule(name, field, False) for name, field in schema.features.items()),
        *(FieldRule(name, field, True) for name, field in schema.feature_lists.items()),
    ]


def check_unexpected(batch: CheckedBlock, schema: Schema) -> None:
    sizes = {name for field in schema.features.values() for name in field.size_features}
    ignored = tuple(f"{name}/" for name in schema.ignored)
    for name, column in batch.columns.features.items():
        if not (name in schema.features or name in sizes or f"{name}/".startswith(ignored)):
            batch.report(FindingKey("unexpected", name), column.rows, lambda _: "the record has it")
    for name, column in batch.columns.feature_lists.items():
        if name not in schema.feature_lists and name not in schema.ignored:
            batch.report(
                FindingKey("unexpected", name), column.list_rows, lambda _: "the record has it"
            )
    if schema.feature_lists:
        is_bad = batch.verdicts == Verdict.BAD_LISTS
        batch.report_rows(
            FindingKey("not_example"), is_bad, lambda _: "its feature lists do not parse"
        )
