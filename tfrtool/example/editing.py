"""Taking features out of records."""

from collections.abc import Callable, Sequence

import numpy as np

from tfrtool import kernel
from tfrtool.example.columns import Column, Columns
from tfrtool.example.encoding import encode_columns, encode_features
from tfrtool.kernel.types import Kind, OutputColumn, Verdict


def keep_features(
    payloads: Sequence[bytes], columns: Columns, keeps: Callable[[str], bool]
) -> tuple[list[bytes], int]:
    """The payloads with only the features that `keeps` accepts, and how many were changed.

    `columns` are all of theirs. A payload that loses nothing keeps its bytes.
    """
    loses = np.zeros(len(payloads), bool)
    for name, column in (*columns.features.items(), *columns.feature_lists.items()):
        if not keeps(name):
            loses[column.rows] = loses[column.list_rows] = True
    rows, edited = np.flatnonzero(loses).tolist(), list(payloads)
    kept = {name: column for name, column in columns.features.items() if keeps(name)}
    if rows and Verdict.SEQUENCE not in columns.verdicts and all(map(_has_one_kind, kept.values())):
        outputs = [_output_column(name, column, len(payloads)) for name, column in kept.items()]
        encoded = encode_columns(outputs, len(payloads))
        for row in rows:
            edited[row] = encoded[row]
    else:
        for row in rows:
            edited[row] = _edit_one(payloads[row], keeps)
    return edited, len(rows)


def _has_one_kind(column: Column) -> bool:
    return column.raw.kind_mask in (1 << Kind.BYTES, 1 << Kind.FLOAT, 1 << Kind.INT64)


def _output_column(name: str, column: Column, row_count: int) -> OutputColumn:
    (kind,), raw = column.stored_kinds, column.raw
    lengths = np.full(row_count, -1, np.int64)
    lengths[column.rows] = column.lengths
    values = {Kind.BYTES: raw.text, Kind.FLOAT: raw.floats, Kind.INT64: raw.ints}[kind]
    return OutputColumn(name.encode(), kind, lengths, values, raw.text_bounds)


def _edit_one(payload: bytes, keeps: Callable[[str], bool]) -> bytes:
    verdict, features, lists = kernel.decode(payload)
    kept_lists = {name: steps for name, steps in lists.items() if keeps(name)}
    return encode_features(
        {name: feature for name, feature in features.items() if keeps(name)},
        kept_lists if verdict == Verdict.SEQUENCE else None,
    )
