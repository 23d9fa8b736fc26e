"""The one parser: a batch of payloads and a schema to NumPy columns."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfrtool import kernel
from tfrtool.errors import Locate, ParseError, Place
from tfrtool.example.arrays import Array, bounds_of, fixed_sizes, part_holding
from tfrtool.example.columns import NO_COLUMN, Column, Columns, parse_columns
from tfrtool.example.decoding import not_an_example
from tfrtool.example.ragged import Ragged
from tfrtool.kernel.types import NOT_EXAMPLES, Kind, Verdict
from tfrtool.parsing.convert import convert
from tfrtool.parsing.decoding import Stored, decode_column, has_sizes, stored_in
from tfrtool.parsing.draws import Draws, draws_for_call
from tfrtool.parsing.misfits import Misfit, MisfitError, find_misfits, find_step_misfits
from tfrtool.parsing.pixels import scaled_pixels
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema
from tfrtool.text import listed, suggestion

Batch: TypeAlias = dict[str, Any]  # an array or a Ragged per feature

_INFERRED_HINT = (
    "The schema was inferred from the first records. "
    "`tfrtool inspect --write-schema FILE` makes one from all of them."
)
_SIZE_FIELD = Field("int64")


def place_in_batch(row: int) -> Place:
    return Place(record=row)


def parse_batch(
    schema: Schema,
    payloads: Sequence[bytes],
    locate: Locate = place_in_batch,
    draws: Draws | None = None,
) -> Any:
    """A dict of columns, or `{"context": ..., "feature_lists": ...}` when the schema has lists.

    Raises ParseError for the first record that does not fit. Without `draws`, random transforms
    get new ones.
    """
    context, lists = parse_parts(schema, payloads, locate, draws)
    return {"context": context, "feature_lists": lists} if schema.feature_lists else context


def parse_parts(
    schema: Schema,
    payloads: Sequence[bytes],
    locate: Locate,
    draws: Draws | None = None,
    packs_strings: bool = False,
) -> tuple[Batch, Batch]:
    """The features and the feature lists. All are tried, to report the earliest row at fault."""
    size_names = list(dict.fromkeys(n for f in schema.features.values() for n in f.size_features))
    pixels = scaled_pixels(schema, payloads)
    if schema.inferred:
        columns = parse_columns(payloads)
    else:
        names = [name for name in schema.features if name not in pixels]
        columns = parse_columns(payloads, [*names, *size_names], schema.feature_lists)
    if draws is None and payloads and schema.is_random:
        draws = draws_for_call()
    count, misfits = len(payloads), list(_extra_features(schema, columns))

    def attempt(name: str, parse: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return parse(*arguments)
        except MisfitError as error:
            misfits.append((name, error.misfit))
            return None

    def stored(name: str, is_list: bool = False) -> Stored:
        return stored_in(schema, columns, name, is_list, sizes, draws, packs_strings)

    sizes = {name: attempt(name, parse_size, columns, name) for name in size_names}
    context = {
        name: pixels[name] if name in pixels else attempt(name, parse_feature, stored(name), count)
        for name in schema.features
        if not sizes or has_sizes(stored(name))
    }
    lists = {
        name: attempt(name, parse_list, stored(name, True), count)
        for name in schema.feature_lists
        if not sizes or has_sizes(stored(name, True))
    }
    _raise_first(schema, payloads, columns, misfits, locate)
    return context, lists


def parse_size(columns: Columns, name: str) -> Any:
    """A feature that a shape names, or a MisfitError."""
    column = columns.features.get(name, NO_COLUMN)
    return parse_feature(Stored(name, _SIZE_FIELD, column), columns.row_count)


def parse_feature(stored: Stored, row_count: int) -> Any:
    """One feature of a batch, or a MisfitError."""
    field, column = stored.field, stored.column
    if column.is_uniform(field.kind, row_count, field.count or -1):
        return _fixed_values(stored)
    if misfit := next(find_misfits(field, column, row_count), None):
        raise MisfitError(misfit)
    if field.count is None:
        return _ragged_values(stored, column.row_bounds(row_count, field.kind))
    if field.default_values is None:  # an empty batch
        return _fixed_values(stored)
    values = np.tile(field.default_values, (row_count, 1))
    present = column.rows[column.kinds != Kind.NONE]
    values[present] = column.values(field.kind).reshape(len(present), field.count)
    return convert(field, values.reshape(row_count, *fixed_sizes(field.shape)))


def parse_list(stored: Stored, row_count: int) -> Ragged:
    """One feature list of a batch, with one row per record, or a MisfitError."""
    field, column = stored.field, stored.column
    steps = np.zeros(row_count, np.int64)
    steps[column.list_rows] = column.step_counts
    bounds = bounds_of(steps)
    try:
        if misfit := next(find_step_misfits(field, column), None):
            raise MisfitError(misfit)
        if field.count is None:
            return Ragged(_ragged_values(stored, bounds_of(column.lengths)), bounds)
        return Ragged(_fixed_values(stored), bounds)
    except MisfitError as error:
        raise MisfitError(step_to_record(error.misfit, column)) from error


def step_to_record(misfit: Misfit, column: Column) -> Misfit:
    """Restate the misfit of a feature list's cell as that of its row, naming the step."""
    row = int(column.rows[misfit.row])
    step = misfit.row - int(column.rows.searchsorted(row))
    if misfit.problem == "missing":
        return Misfit(row, "shape", f"step {step} is empty", "Allow any length: the shape [null].")
    return misfit._replace(row=row, reason=f"step {step}: {misfit.reason}")


def _fixed_values(stored: Stored) -> Any:
    field = stored.field
    if field.decode:
        return decode_column(stored)
    if stored.packs_strings and field.kind == Kind.BYTES and field.shape in ((), (None,)):
        return stored.column.packed_strings()
    values = stored.column.values(field.kind)
    return convert(field, values.reshape(-1, *fixed_sizes(field.shape)) if field.shape else values)


def _ragged_values(stored: Stored, bounds: Array) -> Ragged:
    field = stored.field
    if not field.decode and field.step_size > 1:
        bounds = bounds // field.step_size
    try:
        return Ragged(_fixed_values(stored), bounds)
    except MisfitError as error:
        raise error.at(part_holding(bounds, error.misfit.row)) from error


def _extra_features(schema: Schema, columns: Columns) -> Iterator[tuple[str, Misfit]]:
    if schema.inferred:
        for name in sorted(columns.features.keys() - schema.features.keys()):
            yield name, Misfit(int(columns.features[name].rows[0]), "extra", "not in the schema")
        for name in sorted(columns.feature_lists.keys() - schema.feature_lists.keys()):
            row = int(columns.feature_lists[name].list_rows[0])
            yield name, Misfit(row, "extra", "not in the schema")


def _raise_first(
    schema: Schema,
    payloads: Sequence[bytes],
    columns: Columns,
    misfits: list[tuple[str, Misfit]],
    locate: Locate,
) -> None:
    refused = (*NOT_EXAMPLES, Verdict.BAD_LISTS) if schema.feature_lists else NOT_EXAMPLES
    broken = columns.first_row_with(*refused)
    name, misfit = min(misfits, key=lambda each: each[1].row, default=(None, None))
    if broken is not None and (misfit is None or broken <= misfit.row):
        expected = "a SequenceExample" if schema.feature_lists else "an Example"
        raise not_an_example(locate(broken), expected)
    if name is None or misfit is None:
        return
    hint = misfit.hint
    if schema.inferred:
        hint = _INFERRED_HINT
    elif misfit.problem == "missing":
        _, features, lists = kernel.decode(payloads[misfit.row])
        hint = _missing_hint(name, schema, sorted(features), sorted(lists)) or hint
    raise ParseError(misfit.reason, locate(misfit.row), feature=name, hint=hint)


def _missing_hint(name: str, schema: Schema, features: list[str], lists: list[str]) -> str:
    if name in features:
        return ""
    if name in lists:
        return 'It is a feature list: put it under "feature_lists" in a schema file.'
    nearest = suggestion(name, set(features) - schema.features.keys())
    found = f"The record has {listed(features, 20) or 'no features'}."
    return nearest + found if nearest else f"{found} If it is optional, give it a default."


def row_of(batch: Any, row: int) -> Any:
    """One record's values from what `parse_batch` returned."""
    if isinstance(batch, dict):
        return {name: row_of(column, row) for name, column in batch.items()}
    return batch[row]
