"""The one parser: a batch of payloads and a schema to NumPy columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfrtool import kernel
from tfrtool.decoders.table import DECODERS
from tfrtool.errors import DataError, Locate, ParseError, Place
from tfrtool.example.arrays import Array, bounds_of, fixed_sizes, object_array
from tfrtool.example.columns import NO_COLUMN, Column, Columns, parse_columns
from tfrtool.example.decoding import not_an_example
from tfrtool.example.ragged import Ragged
from tfrtool.kernel.types import Kind, Verdict
from tfrtool.parsing.convert import convert
from tfrtool.parsing.misfits import Misfit, MisfitError, find_misfits, find_step_misfits
from tfrtool.parsing.pixels import scaled_pixels
from tfrtool.parsing.recycling import Recycler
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
    memory: Recycler | None = None,
) -> Any:
    """A dict of columns, or `{"context": ..., "feature_lists": ...}` when the schema has lists.

    Raises ParseError for the first record that does not fit. Large columns are put in `memory`.
    """
    context, lists = parse_parts(schema, payloads, locate, memory)
    return {"context": context, "feature_lists": lists} if schema.feature_lists else context


def parse_parts(
    schema: Schema, payloads: Sequence[bytes], locate: Locate, memory: Recycler | None = None
) -> tuple[Batch, Batch]:
    """The features and the feature lists. All are tried, to report the earliest row at fault."""
    size_names = list(dict.fromkeys(n for f in schema.features.values() for n in f.size_features))
    pixels = scaled_pixels(schema, payloads, memory) if memory else {}
    if schema.inferred:
        columns = parse_columns(payloads)
    else:
        names = [name for name in schema.features if name not in pixels]
        columns = parse_columns(payloads, [*names, *size_names], schema.feature_lists)
    count, misfits = len(payloads), list(_extra_features(schema, columns))

    def attempt(name: str, parse: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return parse(*arguments)
        except MisfitError as error:
            misfits.append((name, error.misfit))
            return None

    def column(name: str) -> Column:
        return columns.features.get(name, NO_COLUMN)

    sizes = {
        name: attempt(name, parse_feature, _SIZE_FIELD, column(name), count) for name in size_names
    }
    context = {
        name: pixels[name]
        if name in pixels
        else attempt(name, parse_feature, field, column(name), count, sizes)
        for name, field in schema.features.items()
        if not sizes or all(sizes[size] is not None for size in field.size_features)
    }
    lists = {
        name: attempt(name, parse_list, field, columns.feature_lists.get(name, NO_COLUMN), count)
        for name, field in schema.feature_lists.items()
    }
    _raise_first(schema, payloads, columns, misfits, locate)
    return context, lists


def parse_feature(
    field: Field, column: Column, row_count: int, sizes: Mapping[str, Array] | None = None
) -> Any:
    """One feature of a batch, or a MisfitError."""
    if column.is_uniform(field.kind, row_count, field.count or -1):
        return _fixed_values(field, column, sizes)
    if misfit := next(find_misfits(field, column, row_count), None):
        raise MisfitError(misfit)
    if field.count is None:
        return _ragged_values(field, column, column.row_bounds(row_count, field.kind))
    if field.default_values is None:  # an empty batch
        return _fixed_values(field, column, sizes)
    values = np.tile(field.default_values, (row_count, 1))
    present = column.rows[column.kinds != Kind.NONE]
    values[present] = column.values(field.kind).reshape(len(present), field.count)
    return convert(field, values.reshape(row_count, *fixed_sizes(field.shape)))


def parse_list(field: Field, column: Column, row_count: int) -> Ragged:
    """One feature list of a batch, with one row per record, or a MisfitError."""
    steps = np.zeros(row_count, np.int64)
    steps[column.list_rows] = column.step_counts
    bounds = bounds_of(steps)
    try:
        if misfit := next(find_step_misfits(field, column), None):
            raise MisfitError(misfit)
        if field.count is None:
            return Ragged(_ragged_values(field, column, bounds_of(column.lengths)), bounds)
        return Ragged(_fixed_values(field, column, None), bounds)
    except MisfitError as error:
        raise MisfitError(step_to_record(error.misfit, column)) from error


def step_to_record(misfit: Misfit, column: Column) -> Misfit:
    """Restate the misfit of a feature list's cell as that of its row, naming the step."""
    row = int(column.rows[misfit.row])
    step = misfit.row - int(column.rows.searchsorted(row))
    if misfit.problem == "missing":
        return Misfit(row, "shape", f"step {step} is empty", "Allow any length: the shape [null].")
    return misfit._replace(row=row, reason=f"step {step}: {misfit.reason}")


def _fixed_values(field: Field, column: Column, sizes: Mapping[str, Array] | None) -> Any:
    if field.decode:
        return convert(field, _decode_column(field, column, sizes or {}))
    values = column.values(field.kind)
    return convert(field, values.reshape(-1, *fixed_sizes(field.shape)) if field.shape else values)


def _decode_column(field: Field, column: Column, sizes: Mapping[str, Array]) -> Array | Ragged:
    """Decode each bytes value. `sizes` holds the features that the shape names.

    Results of one shape are stacked. Otherwise they come as an object vector of arrays, or as a
    Ragged from the decoder's fast path. A misfit's row is the index of the value.
    """
    decoder, shape, stated = DECODERS[str(field.decode)], field.shape, field.shape or ()
    if decoder.decode_all and not field.size_features:
        decoded = decoder.decode_all(column, stated, field.dtype)
        if decoded is not None:
            return decoded
    arrays = []
    for index, value in enumerate(column.strings()):
        if field.size_features:
            shape = tuple([int(sizes[s][index]) if isinstance(s, str) else s for s in stated])
        try:
            arrays.append(decoder.decode(value, shape, field.dtype))
        except DataError as error:
            problem = "shape" if decoder.headerless else "decode"
            raise MisfitError(Misfit(index, problem, error.reason, error.hint)) from error
    if not arrays:
        known = [size if isinstance(size, int) else 0 for size in stated]
        return np.zeros((0, *known), field.decoded_dtype)
    if len({(array.shape, array.dtype) for array in arrays}) > 1:
        return object_array(arrays)
    return np.stack(arrays)


def _ragged_values(field: Field, column: Column, bounds: Array) -> Ragged:
    if not field.decode and field.step_size > 1:
        bounds = bounds // field.step_size
    try:
        return Ragged(_fixed_values(field, column, None), bounds)
    except MisfitError as error:
        row = int(bounds.searchsorted(error.misfit.row, "right")) - 1
        raise MisfitError(error.misfit._replace(row=row)) from error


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
    refused = [Verdict.MALFORMED, Verdict.FOREIGN]
    if schema.feature_lists:
        refused.append(Verdict.BAD_LISTS)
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
