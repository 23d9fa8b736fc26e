"""Hashes of records' values, which do not depend on key order or on how numbers are packed."""

from collections.abc import Iterator, Sequence
from hashlib import sha256

import numpy as np

from tfrtool import kernel
from tfrtool.example.arrays import Array
from tfrtool.example.columns import Column, Columns, parse_columns
from tfrtool.kernel.types import Kind, OutputColumn, Verdict


def hash_records(payloads: Sequence[bytes]) -> Array:
    """128 bits per record, as two uint64. A payload that is not an Example is hashed as bytes."""
    columns = parse_columns(payloads)
    contents = _canonical(columns)
    verdicts = np.frombuffer(columns.verdicts, np.uint8)
    for row in np.flatnonzero(verdicts > Verdict.SEQUENCE).tolist():
        contents[row] = b"\0" + payloads[row]  # no encoded Example starts with a zero
    return _digests(contents)


def hash_columns(columns: Columns) -> Array:
    """Like `hash_records`, but of only the features that were parsed."""
    return _digests(_canonical(columns))


def _digests(contents: Sequence[bytes]) -> Array:
    joined = b"".join([sha256(content).digest() for content in contents])
    return np.frombuffer(joined, "<u8").reshape(-1, 4)[:, :2].copy()


def _canonical(columns: Columns) -> list[bytes]:
    """Encode each row so that its bytes depend only on its own values, and not on the batch.

    The encoder takes only plain features of one kind. So each kind of a feature, and the steps of
    each feature list, become a feature of their own, with a prefix on the name.
    """
    row_count = columns.row_count
    parts: list[OutputColumn] = []
    for name, column in columns.features.items():
        parts += _feature_parts(name.encode(), column, row_count)
    for name, column in columns.feature_lists.items():
        parts += _list_parts(name.encode(), column, row_count)
    return kernel.split(*kernel.encode(sorted(parts, key=lambda part: part.name), row_count))


def _feature_parts(name: bytes, column: Column, row_count: int) -> Iterator[OutputColumn]:
    for kind in Kind:
        if column.raw.kind_mask >> kind & 1:
            lengths = column.row_lengths(row_count, kind)
            yield column.to_output(b"%d%s" % (kind, name), kind, lengths)


def _list_parts(name: bytes, column: Column, row_count: int) -> Iterator[OutputColumn]:
    steps = np.full(row_count, -1, np.int64)
    steps[column.list_rows] = column.step_counts
    length_and_kind = column.lengths.astype(np.int64) * len(Kind) + column.kinds
    yield OutputColumn(b"s" + name, Kind.INT64, steps, length_and_kind)
    for kind in column.stored_kinds:
        lengths = np.bincount(column.value_rows(kind), minlength=row_count).astype(np.int64)
        lengths[lengths == 0] = -1
        yield column.to_output(b"v%d%s" % (kind, name), kind, lengths)


class SeenHashes:
    """A set of 128-bit hashes at 16 bytes each, kept as a few sorted arrays."""

    def __init__(self) -> None:
        self._levels: list[Array] = []

    def add(self, hashes: Array) -> Array:
        """Add the rows of `hashes`, and return the indices of those that are new, in order."""
        unique, rows = np.unique(hashes.view("S16").ravel(), return_index=True)
        for level in self._levels:
            new = level[level.searchsorted(unique).clip(max=len(level) - 1)] != unique
            unique, rows = unique[new], rows[new]
        while self._levels and len(self._levels[-1]) <= 4 * len(unique):
            unique = np.concatenate([self._levels.pop(), unique])
            unique.sort(kind="stable")  # a stable sort merges two sorted halves in one pass
        if len(unique):
            self._levels.append(unique)
        return np.sort(rows)
