"""tf.io's feature specs, and the Parser, which takes those or a schema."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeAlias, get_args

import numpy as np

from tfrtool.errors import NOWHERE, Locate, SchemaError, StructureError
from tfrtool.example.arrays import KIND_DTYPES, as_dtype
from tfrtool.kernel.types import Kind
from tfrtool.parsing.draws import Draws
from tfrtool.parsing.parser import Batch, parse_batch, place_in_batch, row_of
from tfrtool.parsing.single_record import PlainRecordParser
from tfrtool.schema.field import Field, stored_values
from tfrtool.schema.schema import Schema, SchemaArg


class FixedLenFeature(NamedTuple):
    """Exactly `prod(shape)` values. Where the feature is missing: the default, else an error."""

    shape: Sequence[int]
    dtype: Any
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """Any number of values: a vector for one record, a Ragged for a batch."""

    dtype: Any


class FixedLenSequenceFeature(NamedTuple):
    """Any number of items of one shape. A batch is padded to its longest with the default."""

    shape: Sequence[int]
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


Spec: TypeAlias = FixedLenFeature | VarLenFeature | FixedLenSequenceFeature
Features: TypeAlias = Mapping[str, Spec] | SchemaArg


class Parser:
    """Parses batches by a schema in any of its forms, or by a dict of specs."""

    def __init__(self, features: Features) -> None:
        self.padding: dict[str, Any] = {}  # the features that a batch pads, and with what
        given = features if isinstance(features, Mapping) else {}
        specs = {name: as_our_spec(value) for name, value in given.items()}
        if not any(isinstance(spec, Spec) for spec in specs.values()):
            self.schema = Schema.load(features)
            return
        self.schema = Schema({name: field_of(name, spec) for name, spec in specs.items()})
        for name, spec in specs.items():
            if isinstance(spec, FixedLenSequenceFeature):
                self.padding[name] = _padding_value(name, spec)

    def batch(
        self,
        payloads: Sequence[bytes],
        locate: Locate = place_in_batch,
        draws: Draws | None = None,
    ) -> Batch:
        batch: Batch = parse_batch(self.schema, payloads, locate, draws)
        for name, fill in self.padding.items():
            batch[name] = batch[name].to_padded(fill)
        return batch

    @cached_property
    def _shortcut(self) -> PlainRecordParser | None:
        schema = self.schema
        converts = any(f.decode or f.converted_dtype is not None for f in schema.features.values())
        is_plain = not (converts or self.padding or schema.feature_lists or schema.inferred)
        return PlainRecordParser(schema) if is_plain else None

    def one(self, payload: bytes, draws: Draws | None = None) -> Batch:
        quick = self._shortcut and self._shortcut.parse(payload)
        return quick or self.rows([payload], lambda _: NOWHERE, draws)[0]

    def rows(
        self, payloads: Sequence[bytes], locate: Locate = place_in_batch, draws: Draws | None = None
    ) -> list[Batch]:
        """The records one by one, each as `parse_single_example` gives it."""
        batch = parse_batch(self.schema, payloads, locate, draws)
        rows = [row_of(batch, row) for row in range(len(payloads))]
        for name in self.padding:
            for row in rows:
                row[name] = np.asarray(row[name])
        return rows


@cache
def _kind_of(dtype: Any) -> Kind:
    wanted = as_dtype(dtype)
    for kind, stored in KIND_DTYPES.items():
        if wanted == stored:
            return Kind(kind)
    hint = "Parse as int64, float32 or bytes, then cast."
    raise SchemaError(f"an Example cannot hold {wanted.name}", hint=hint)


def as_our_spec(value: Any) -> Any:
    """TensorFlow's own specs are named tuples with the same fields, and work too."""
    ours = next((each for each in get_args(Spec) if each.__name__ == type(value).__name__), None)
    return ours(*value) if ours and isinstance(value, tuple) else value


def _shape_of(spec: FixedLenFeature | FixedLenSequenceFeature) -> tuple[int, ...]:
    shape = tuple(spec.shape) if np.ndim(spec.shape) else (spec.shape,)
    if not all(isinstance(size, int | np.integer) and size > 0 for size in shape):
        hint = "For any length, use VarLenFeature."
        raise SchemaError(f"{spec.shape!r} is not a fixed shape", hint=hint)
    return tuple(map(int, shape))  # type: ignore[arg-type]


def field_of(name: str, spec: Any) -> Field:
    if not isinstance(spec, Spec):
        raise SchemaError(f"feature {name!r}: {spec!r} is not one of tfrtool's feature specs")
    kind = _kind_of(spec.dtype)
    if isinstance(spec, VarLenFeature):
        return Field(kind.label, (None,))
    if isinstance(spec, FixedLenSequenceFeature):
        if not spec.allow_missing:
            raise SchemaError(
                f"feature {name!r}: on an Example, this spec needs allow_missing=True"
            )
        return Field(kind.label, (None, *_shape_of(spec)))
    shape = _shape_of(spec)
    if spec.default_value is not None:
        default = _default_of(name, spec)
        if len(default) != np.prod(shape):
            raise SchemaError(f"feature {name!r}: {len(default)} default values do not fit {shape}")
    return Field(kind.label, shape, spec.default_value)


def _default_of(name: str, spec: FixedLenFeature | FixedLenSequenceFeature) -> Any:
    try:
        return stored_values(spec.default_value, _kind_of(spec.dtype), "the default")
    except SchemaError as error:
        raise StructureError(f"feature {name!r}: {error.reason}") from None


def _padding_value(name: str, spec: FixedLenSequenceFeature) -> Any:
    if spec.default_value is None:
        return None
    if len(default := _default_of(name, spec)) != 1:
        raise SchemaError(f"feature {name!r}: the default pads, so it must be one value")
    return default[0]


def list_field_of(name: str, spec: Any) -> Field:
    if isinstance(spec, VarLenFeature):
        return field_of(name, spec)
    if not isinstance(spec, FixedLenSequenceFeature) or spec.default_value is not None:
        raise SchemaError(
            f"feature list {name!r} needs a VarLenFeature, or a FixedLenSequenceFeature "
            "with no default"
        )
    return Field(_kind_of(spec.dtype).label, _shape_of(spec))
