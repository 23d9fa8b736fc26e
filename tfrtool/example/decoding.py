"""One payload to its stored values, with no schema."""

import numpy as np

from tfrtool import kernel
from tfrtool.errors import NOWHERE, ParseError, Place
from tfrtool.example.arrays import KIND_DTYPES, Array, object_array
from tfrtool.kernel.types import NOT_EXAMPLES, Feature, Kind, Verdict


def not_an_example(place: Place = NOWHERE, expected: str = "an Example") -> ParseError:
    return ParseError(
        f"the payload is not {expected}", place, hint="`tfrtool inspect` shows what it holds."
    )


def feature_values(feature: Feature) -> Array | None:
    kind, values = feature
    if kind == Kind.NONE:
        return None
    if kind == Kind.BYTES:
        return object_array(values)
    return np.frombuffer(bytearray(values), KIND_DTYPES[kind])


def decode_example(payload: bytes) -> dict[str, Array | None]:
    """Every feature of an Example, as a vector of int64, float32 or bytes objects.

    A feature whose kind is unset is None. For a SequenceExample, this gives the context.
    """
    verdict, features, _ = kernel.decode(bytes(payload))
    if verdict in NOT_EXAMPLES:
        raise not_an_example()
    return {name: feature_values(features[name]) for name in sorted(features)}


def decode_sequence_example(
    payload: bytes,
) -> tuple[dict[str, Array | None], dict[str, list[Array | None]]]:
    """The context as `decode_example` gives it, and each feature list as a list of its steps."""
    verdict, features, lists = kernel.decode(bytes(payload))
    if verdict not in (Verdict.EXAMPLE, Verdict.SEQUENCE):
        raise not_an_example(expected="a SequenceExample")
    return (
        {name: feature_values(features[name]) for name in sorted(features)},
        {name: [feature_values(step) for step in lists[name]] for name in sorted(lists)},
    )
