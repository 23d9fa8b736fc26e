"""tf.io's parsing functions, for records outside a dataset."""

import os
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from tfrtool import kernel
from tfrtool.errors import NOWHERE, Locate, ParseError, SchemaError, StructureError
from tfrtool.parsing.parser import Batch, parse_parts, place_in_batch, row_of
from tfrtool.parsing.specs import (
    Features,
    FixedLenSequenceFeature,
    Parser,
    Spec,
    as_our_spec,
    field_of,
    list_field_of,
)
from tfrtool.schema.schema import Schema

_recent_parsers: deque[tuple[Any, Parser]] = deque(maxlen=8)


def parse_example(serialized: Any, features: Features) -> Batch:
    """Parse a sequence of payloads into a dict of columns, by specs or by a schema."""
    if isinstance(serialized, bytes):
        return parse_single_example(serialized, features)
    return _parser_for(features).batch(_as_payloads(serialized))


def parse_single_example(serialized: bytes, features: Features) -> Batch:
    """Parse one payload into a dict of values, by specs or by a schema."""
    _require_one_payload(serialized)
    return _parser_for(features).one(serialized)


def parse_single_sequence_example(
    serialized: bytes,
    context_features: Mapping[str, Spec] | None = None,
    sequence_features: Mapping[str, Spec] | None = None,
) -> tuple[Batch, Batch]:
    """Parse a SequenceExample into `(context, feature_lists)`."""
    _require_one_payload(serialized)
    return parse_sequence_example(serialized, context_features, sequence_features)[:2]


def parse_sequence_example(
    serialized: Any,
    context_features: Mapping[str, Spec] | None = None,
    sequence_features: Mapping[str, Spec] | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[Batch, Batch, Batch]:
    """Parse a batch of SequenceExamples, or one, into `(context, feature_lists, lengths)`.

    A FixedLenSequenceFeature's list is padded to the batch's longest, and `lengths` has each
    record's number of steps. A VarLenFeature's list is a Ragged. The names change nothing.
    """
    is_single = isinstance(serialized, bytes)
    payloads = [serialized] if is_single else _as_payloads(serialized)
    locate: Locate = (lambda _: NOWHERE) if is_single else place_in_batch
    context_specs = {key: as_our_spec(spec) for key, spec in (context_features or {}).items()}
    list_specs = {key: as_our_spec(spec) for key, spec in (sequence_features or {}).items()}
    if not context_specs and not list_specs:
        raise SchemaError("give context_features, sequence_features or both")
    schema = Schema(
        {key: field_of(key, spec) for key, spec in context_specs.items()},
        {key: list_field_of(key, spec) for key, spec in list_specs.items()},
    )
    context, lists = parse_parts(schema, payloads, locate)
    lengths = {}
    for key, spec in list_specs.items():
        if isinstance(spec, FixedLenSequenceFeature):
            lists[key], lengths[key] = lists[key].to_padded(), lists[key].row_lengths()
            for row in () if spec.allow_missing else np.flatnonzero(lengths[key] == 0).tolist():
                if key not in kernel.decode(payloads[row])[2]:
                    reason = "the feature list is missing"
                    hint = "If it is optional, pass allow_missing=True."
                    raise ParseError(reason, locate(row), feature=key, hint=hint)
    if is_single:
        return row_of(context, 0), row_of(lists, 0), row_of(lengths, 0)
    return context, lists, lengths


def _as_payloads(serialized: Any) -> list[bytes]:
    payloads = serialized.tolist() if isinstance(serialized, np.ndarray) else list(serialized)
    if not all(issubclass(each, bytes) for each in set(map(type, payloads))):
        raise StructureError("parsing needs serialized records: bytes, or a vector of them")
    return payloads


def _require_one_payload(serialized: Any) -> None:
    if not isinstance(serialized, bytes):
        reason = f"expected one record as bytes, not {type(serialized).__name__}"
        raise StructureError(reason, hint="parse_example takes a batch.")


def _parser_for(features: Features) -> Parser:
    """Reuse a recent parser, since making one costs more than parsing a record."""
    if isinstance(features, Schema) and features.inferred:
        return Parser(features)  # `==` cannot tell it from the same schema given by hand
    for known, parser in tuple(_recent_parsers):
        with suppress(ValueError):  # `==` fails if a default is an array
            if known == features:
                return parser
    parser = Parser(features)
    is_local_file = isinstance(features, str) and os.path.exists(features)  # it may change
    if isinstance(features, dict | Schema | str) and not is_local_file:
        _recent_parsers.appendleft((deepcopy(features), parser))
    return parser
