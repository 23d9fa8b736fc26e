"""The checks that a schema asks for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from tfrtool.checks.content import describe_value
from tfrtool.checks.findings import CheckedBlock, FindingKey
from tfrtool.example.arrays import Array
from tfrtool.example.columns import NO_COLUMN, Column, Columns, parse_columns
from tfrtool.images.formats import why_not_parsed
from tfrtool.kernel.types import Kind, Verdict
from tfrtool.parsing.decoding import stored_in
from tfrtool.parsing.misfits import Misfit, MisfitError, find_misfits, find_step_misfits
from tfrtool.parsing.parser import parse_feature, parse_list, parse_size, step_to_record
from tfrtool.schema.field import Field, stored_values
from tfrtool.schema.schema import Schema, named_fields
from tfrtool.text import counted


class FieldRule:
    """What a schema says of one feature or feature list."""

    def __init__(self, schema: Schema, name: str, field: Field, is_list: bool) -> None:
        self._schema = schema
        self.name, self.field, self.is_list = name, field, is_list
        self._allowed = stored_values(field.values, field.kind, name) if field.values else None
        # Only a decoder or a cast to integers can fail in parsing. Images have their own check,
        # so only their headers are read here, to see that a transform fits them.
        dtype = field.converted_dtype
        narrows = dtype is not None and dtype.kind in "iu"
        self._is_image = field.is_picture and field.is_image_file
        can_fail = field.transform.geometry if self._is_image else field.decode or narrows
        self._needs_parsing = bool(can_fail)
        self._sizes = schema.features.get(field.follows or "", field).size_features
        self._to_parse = field if narrows else replace(field, cast=None, scale=None, offset=None)

    def column(self, columns: Columns) -> Column:
        table = columns.feature_lists if self.is_list else columns.features
        return table.get(self.name, NO_COLUMN)

    def check(self, block: CheckedBlock) -> None:
        column = self.column(block.columns)
        self._check_presence(block, column)
        misfits = self._misfits(column, len(block))
        faults = ((m.row, m.problem, m.reason) for m in misfits if m.problem != "missing")
        block.report_each(self.name, faults)
        fits = block.is_example.copy()
        fits[[misfit.row for misfit in misfits]] = False
        self._check_lengths(block, column, fits)
        self._check_values(block, column)
        if self._needs_parsing and self._first_misfit(block.columns):
            block.report_each(self.name, self._parse_singly(block, fits))

    def _misfits(self, column: Column, row_count: int) -> list[Misfit]:
        if column.is_uniform(self.field.kind, row_count, self.field.count or -1):
            return []
        if self.is_list:
            return [step_to_record(each, column) for each in find_step_misfits(self.field, column)]
        return list(find_misfits(self.field, column, row_count))

    def _check_presence(self, block: CheckedBlock, column: Column) -> None:
        field, present = self.field, np.zeros(len(block), bool)
        present[column.list_rows if self.is_list else column.rows[column.kinds != Kind.NONE]] = True
        if field.min_fraction or field.min_count:
            block.findings.add(FindingKey("presence", self.name, self.is_list), int(present.sum()))
        is_needed = not (self.is_list or field.may_be_missing)
        if is_needed if field.required is None else field.required:
            key = FindingKey("missing", self.name)
            block.report(key, block.is_example & ~present, "the record has no value for it")

    def _check_lengths(self, block: CheckedBlock, column: Column, fits: Array) -> None:
        low, high = self.field.min_len, self.field.max_len
        if low is None and high is None:
            return
        lengths = column.lengths
        is_bad = _outside(lengths, low, high) & (column.kinds != Kind.NONE) & fits[column.rows]
        block.report(
            FindingKey("shape", self.name),
            is_bad,
            lambda i: f"has {counted(lengths[i], 'value')}, {_limit(lengths[i], low, high)}",
            column.rows,
        )

    def _check_values(self, block: CheckedBlock, column: Column) -> None:
        field = self.field
        has_range = field.min is not None or field.max is not None
        must_be_finite = field.kind == Kind.FLOAT and not (field.allow_nan and field.allow_inf)
        if not (has_range or must_be_finite or field.values or self._is_image):
            return
        values, rows = column.values(field.kind), column.value_rows(field.kind)
        describe = partial(describe_value, rows, values)
        if has_range:
            block.report(
                FindingKey("range", self.name),
                _outside(values, field.min, field.max),
                lambda index: f"{describe(index)}, {_limit(values[index], field.min, field.max)}",
                rows,
            )
        if must_be_finite:
            bad_nan = np.isnan(values) & (not field.allow_nan)
            bad_inf = np.isinf(values) & (not field.allow_inf)
            block.report(FindingKey("value", self.name), bad_nan | bad_inf, describe, rows)
        if self._allowed is not None:
            is_bad = ~_among(values, self._allowed)
            variant = None if field.values_fraction is None else "records"
            block.report(FindingKey("value", self.name, variant), is_bad, describe, rows)
            if variant:
                block.findings.add(FindingKey("value", self.name, "values"), len(values))
                block.findings.add(FindingKey("value", self.name, "outside"), int(is_bad.sum()))
        if self._is_image:
            reasons = [why_not_parsed(value) or "" for value in values]
            is_bad = np.array([bool(reason) for reason in reasons], bool)
            block.report(FindingKey("decode", self.name), is_bad, reasons.__getitem__, rows)

    def _first_misfit(self, columns: Columns) -> Misfit | None:
        """The first fault that parsing these records would raise."""
        sizes = {}
        for name in self._sizes:
            try:
                sizes[name] = parse_size(columns, name)
            except MisfitError:
                return Misfit(0, "shape", f"its shape needs one integer in {name!r}")
        stored = stored_in(self._schema, columns, self.name, self.is_list, sizes)
        try:
            if self.field.is_picture:
                from tfrtool.parsing.pictures import plans  # loads Pillow, which is slow

                list(plans(stored))
            else:
                parse = parse_list if self.is_list else parse_feature
                parse(stored._replace(field=self._to_parse), columns.row_count)
        except MisfitError as error:
            return error.misfit
        return None

    def _parse_singly(self, block: CheckedBlock, fits: Array) -> Iterator[tuple[int, str, str]]:
        names = list({self.name, self.field.follows or self.name, *self._sizes})
        for row in np.flatnonzero(fits).tolist():
            misfit = self._first_misfit(parse_columns([block.payloads[row]], names, names))
            if misfit and not (self._is_image and misfit.problem == "decode"):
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
    return [FieldRule(schema, *each) for each in named_fields(schema)]


def check_unexpected(block: CheckedBlock, schema: Schema) -> None:
    sizes = {name for field in schema.features.values() for name in field.size_features}
    ignored = tuple(f"{name}/" for name in schema.ignored)
    unexpected = []
    for name, column in block.columns.features.items():
        if not (name in schema.features or name in sizes or f"{name}/".startswith(ignored)):
            unexpected.append((name, column.rows))
    for name, column in block.columns.feature_lists.items():
        if name not in schema.feature_lists and name not in schema.ignored:
            unexpected.append((name, column.list_rows))
    for name, rows in unexpected:
        block.report(FindingKey("unexpected", name), np.ones(len(rows)), "the record has it", rows)
    if schema.feature_lists:
        is_bad = block.verdicts == Verdict.BAD_LISTS
        block.report(FindingKey("not_example"), is_bad, "its feature lists do not parse")
