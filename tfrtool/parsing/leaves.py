"""Decoding bytes that are parsed already: one value, an array of them or a Ragged.

Each entry along the leading axes is a *record*, with draws of its own. The frames of a repeated
feature, and the steps of a feature list, are the last axes, and belong to one record.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfrtool.errors import NOWHERE, ParseError, Place, SchemaError, StructureError
from tfrtool.example.arrays import BYTES, Array, DType, bounds_of, dtype_name
from tfrtool.example.columns import NO_COLUMN, strings_column
from tfrtool.example.ragged import Ragged, VarLenArray, flat_values
from tfrtool.parsing.decoding import Stored, decode_column
from tfrtool.parsing.draws import Draws
from tfrtool.parsing.misfits import MisfitError
from tfrtool.schema.schema import NamedField, Schema, named_fields
from tfrtool.text import counted, listed, suggestion


class LeafDecoder:
    """Applies the fields of a schema that have `decode`. Leaves come in a dict, by their keys."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._entries = [entry for entry in named_fields(schema) if entry.field.decode]
        if not self._entries:
            hint = "Name the encoded features, as in photo:image[64,64,3]."
            raise SchemaError('no feature of the schema has "decode"', hint=hint)
        self._by_name = {entry.name: entry for entry in reversed(self._entries)}
        self._random = [entry for entry in self._entries if entry.field.transform.draws]
        self.random_names = [entry.name for entry in self._random]
        self.has_known_types = all(entry.field.has_known_type for entry in self._entries)

    def record_counts(self, leaves: Mapping[str, Any]) -> tuple[int, ...]:
        """The number of records of each feature that has random steps."""
        found = ((leaves[_key(e.name, e.is_list, leaves)], _shared_axes(e)) for e in self._random)
        return tuple(_records(leaf, shared)[0] for leaf, shared in found)

    def empty_columns(self, leaves: Mapping[str, Any]) -> dict[str, Any]:
        """What each leaf's field makes of no values, which shows its shape and dtype."""

        def empty(entry: NamedField) -> Stored:
            followed = empty(self._by_name[name]) if (name := entry.field.follows) else None
            return Stored(entry.name, entry.field, NO_COLUMN, followed=followed)

        return {_key(e.name, e.is_list, leaves): decode_column(empty(e)) for e in self._entries}

    def decode(self, leaves: Mapping[str, Any], draws: Sequence[Draws]) -> dict[str, Any]:
        """The decoded leaves. `draws` has one entry for each of `random_names`."""
        decoded = {}
        for entry in self._entries:
            leaf = leaves[key := _key(entry.name, entry.is_list, leaves)]
            stored = self._stored(entry, leaves, draws)[1]
            try:
                decoded[key] = shaped_like(leaf, decode_column(stored))
            except MisfitError as error:
                index, _, reason, hint = error.misfit
                raise ParseError(reason, place_of(leaf, index), feature=key, hint=hint) from error
        return decoded

    def _stored(
        self, entry: NamedField, leaves: Mapping[str, Any], draws: Sequence[Draws]
    ) -> tuple[int, Stored]:
        """The number of records, and the leaf as a column."""
        name, field, is_list = entry
        leaf = leaves[key := _key(name, is_list, leaves)]
        values = [leaf] if isinstance(leaf, bytes) else flat_values(leaf).tolist()
        if getattr(leaf, "dtype", BYTES) != BYTES or set(map(type, values)) - {bytes}:
            raise self.not_bytes(key, leaf.dtype)
        count, records = _records(leaf, _shared_axes(entry))
        sizes = {size: _sizes(size, leaves, key, count) for size in field.size_features}
        followed = None
        if field.follows:
            pictures, followed = self._stored(self._by_name[field.follows], leaves, draws)
            if pictures != count:
                raise StructureError(
                    f"{key!r} has {counted(count, 'mask')} for {counted(pictures, 'picture')}",
                    hint='If a picture has several masks, give them "repeated": true.',
                )
        own = draws[self._random.index(entry)] if field.transform.draws else None
        return count, Stored(name, field, strings_column(values, records), sizes, followed, own)

    @staticmethod
    def not_bytes(key: str, dtype: DType) -> StructureError:
        found = "arrays" if dtype == BYTES else dtype_name(dtype)
        hint = "Parse it as bytes, and decode it once."
        return StructureError(f"decode needs bytes, and {key!r} holds {found}", hint=hint)


def _shared_axes(entry: NamedField) -> int:
    """How many of a leaf's last axes lie within one record."""
    return entry.field.repeated + entry.is_list


def _key(name: str, is_list: bool, leaves: Mapping[str, Any]) -> str:
    """The key of a feature's leaf. A parsed SequenceExample has it inside one of two dicts."""
    nested = f"{'feature_lists' if is_list else 'context'}/{name}"
    if (key := name if name in leaves else nested) not in leaves:
        not_dicts = "They must be dicts. For records, use parse, which decodes too."
        found = f"They have {listed(leaves, 20)}." if leaves else not_dicts
        hint = suggestion(name, leaves) + found
        raise StructureError(f"the schema names {name!r}, which the elements lack", hint=hint)
    if leaves[key] is None:
        raise StructureError(f"the elements have two values named {key!r}", hint="Rename one.")
    return key


def _sizes(name: str, leaves: Mapping[str, Any], key: str, count: int) -> Array:
    sizes = leaves[_key(name, False, leaves)]
    if isinstance(sizes, bytes) or sizes.dtype.kind not in "iu" or len(flat_values(sizes)) != count:
        raise StructureError(f"the shape of {key!r} needs one integer in {name!r} for each value")
    return flat_values(sizes)


def _axes(leaf: Any) -> list[Array]:
    """For each axis, from the first: the length of each stretch of entries along it."""
    if isinstance(leaf, Ragged):
        return [np.array([len(leaf)]), leaf.row_lengths(), *_axes(leaf.values)[1:]]
    shape = getattr(leaf, "shape", ())
    return [np.full(math.prod(shape[:axis]), size) for axis, size in enumerate(shape)]


def _records(leaf: Any, shared_axes: int) -> tuple[int, Array]:
    """The number of records, and which of them each value is in."""
    axes = [np.array([1]), *_axes(leaf)]
    first_shared = max(len(axes) - shared_axes, 1)
    records = np.arange(count := int(axes[first_shared - 1].sum()))
    for lengths in axes[first_shared:]:
        records = np.repeat(records, lengths)
    return count, records


def place_of(leaf: Any, index: int) -> Place:
    """The row of the first axis that a value is in. In a batch, that is its record."""
    rank = len(getattr(leaf, "shape", ()))
    return Place(record=int(_records(leaf, rank - 1)[1][index])) if rank else NOWHERE


def shaped_like(leaf: Any, decoded: Any) -> Any:
    """Give the leaf's axes to the decoded values, which lie along one."""
    if isinstance(leaf, Ragged):
        return Ragged(shaped_like(leaf.values, decoded), leaf.row_splits)
    if isinstance(leaf, bytes):
        return decoded[0]
    if isinstance(decoded, Ragged):
        for lengths in _axes(leaf)[:0:-1]:
            decoded = Ragged(decoded, bounds_of(lengths))
        return decoded
    shaped = decoded.reshape(*leaf.shape, *decoded.shape[1:])
    return shaped.view(type(leaf)) if isinstance(leaf, VarLenArray) else shaped
