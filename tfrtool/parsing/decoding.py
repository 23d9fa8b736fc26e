"""A column of bytes values through its field's decoder."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfrtool.errors import DataError
from tfrtool.example.arrays import Array, object_array
from tfrtool.example.columns import NO_COLUMN, Column, Columns
from tfrtool.example.ragged import Ragged
from tfrtool.kernel.types import Kind
from tfrtool.parsing.convert import convert
from tfrtool.parsing.draws import Draws
from tfrtool.parsing.misfits import Misfit, MisfitError
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema


class Stored(NamedTuple):
    """One feature of a batch, with all that parsing it needs from the rest of the batch."""

    name: str
    field: Field
    column: Column
    sizes: Mapping[str, Array] = {}  # the features that shapes name, with one value per record
    followed: "Stored | None" = None  # for a mask: the picture that it follows
    draws: Draws | None = None  # None only where the pixels do not matter
    packs_strings: bool = False  # whether plain bytes may come as PackedStrings

    def records(self) -> list[int]:
        """The row of the batch that each bytes value is in."""
        return self.column.value_rows(Kind.BYTES).tolist()  # type: ignore[no-any-return]


def stored_in(
    schema: Schema,
    columns: Columns,
    name: str,
    is_list: bool,
    sizes: Mapping[str, Array],
    draws: Draws | None = None,
    packs_strings: bool = False,
) -> Stored:
    """One of a schema's features, or feature lists, in a batch."""
    field = (schema.feature_lists if is_list else schema.features)[name]
    column = (columns.feature_lists if is_list else columns.features).get(name, NO_COLUMN)
    followed = None
    if (picture := field.follows) is not None:
        followed = stored_in(schema, columns, picture, picture not in schema.features, sizes, draws)
    return Stored(name, field, column, sizes, followed, draws, packs_strings)


def has_sizes(stored: Stored) -> bool:
    """Whether the features that its shape names, or that of its picture, could be parsed."""
    names = (stored.followed or stored).field.size_features
    return all(stored.sizes.get(name) is not None for name in names)


def decode_column(stored: Stored) -> Any:
    """Decode, transform and convert each bytes value. A misfit's row is the index of the value.

    Results of one shape are stacked. Otherwise they come as an object vector of arrays, or as a
    Ragged from the decoder's fast path.
    """
    field = stored.field
    if field.is_picture or field.is_mask:
        from tfrtool.parsing import pictures  # loads Pillow, which is slow

        return (pictures.masks if field.is_mask else pictures.rendered)(stored)
    if (values := decoded_at_once(stored)) is None:
        values = stacked(list(decoded_singly(stored)), field)
    return convert(field, values)


def decoded_at_once(stored: Stored) -> Array | Ragged | None:
    field = stored.field
    if not field.decoder.decode_all or field.size_features:
        return None
    return field.decoder.decode_all(stored.column, field.shape or (), field.dtype)


def decoded_singly(stored: Stored) -> Iterator[Any]:
    field, shape = stored.field, stored.field.shape
    records = stored.records() if field.size_features else []
    problem = "shape" if field.is_packed else "decode"
    for index, value in enumerate(stored.column.strings()):
        if records:
            sizes = {name: int(stored.sizes[name][records[index]]) for name in field.size_features}
            shape = tuple([sizes[s] if isinstance(s, str) else s for s in field.shape or ()])
        yield for_value(index, problem, field.decoder.decode, value, shape, field.dtype)


def for_value(index: int, problem: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function for one value of a column. A DataError becomes that value's misfit."""
    try:
        return function(*arguments)
    except DataError as error:
        raise MisfitError(Misfit(index, problem, error.reason, error.hint)) from error


def stacked(arrays: list[Array], field: Field) -> Array:
    if not arrays:
        return no_values(field.shape or (), field.decoded_dtype)
    if len({(array.shape, array.dtype) for array in arrays}) > 1:
        return object_array(arrays)
    return np.stack(arrays)


def no_values(shape: tuple[Any, ...], dtype: Any) -> Array:
    """An empty batch, with 0 for each size that varies."""
    return np.zeros((0, *(size if isinstance(size, int) else 0 for size in shape)), dtype)
