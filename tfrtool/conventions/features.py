"""One record's features: reading their values, and picking them by name."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

import numpy as np

from tfrtool import kernel
from tfrtool.example.arrays import Array
from tfrtool.example.decoding import feature_values
from tfrtool.kernel.types import NOT_EXAMPLES

Record: TypeAlias = Mapping[str, Array]  # the features that have values


def read_record(payload: bytes) -> Record:
    """Decode an Example, joining each feature list's steps. Any other payload gives `{}`."""
    verdict, features, lists = kernel.decode(payload)
    if verdict in NOT_EXAMPLES:
        return {}
    record: dict[str, Array] = {}
    for name, steps in (*lists.items(), *((name, [each]) for name, each in features.items())):
        parts = [part for part in map(feature_values, steps) if part is not None and len(part)]
        if parts:
            record[name] = np.concatenate([part for part in parts if part.dtype == parts[0].dtype])
    return record


def texts_of(record: Record, name: str | None) -> list[str]:
    """A feature's values as text. They come from the file, so escape them before showing them."""
    if name is None or name not in record:
        return []
    return [
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
        for value in record[name]
    ]


def matching_names(patterns: Iterable[str], names: Iterable[str]) -> Iterator[str]:
    """The names that each pattern in turn matches in full, ignoring case."""
    ordered = sorted(names)
    for pattern in patterns:
        yield from filter(re.compile(pattern, re.IGNORECASE).fullmatch, ordered)


def best_name(patterns: Iterable[str], names: Iterable[str]) -> str | None:
    return next(matching_names(patterns, names), None)
