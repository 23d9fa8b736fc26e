"""Encoding records again after their parsed columns were renamed, replaced or removed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tfrtool.example.arrays import Array
from tfrtool.example.columns import Column, Columns
from tfrtool.example.encoding import encode_columns, encode_features
from tfrtool.kernel.types import Feature, Kind, Verdict


def rewrite(payloads: Sequence[bytes], columns: Columns, edited: Array) -> list[bytes]:
    """Encode the rows where `edited` is true from `columns`. The others keep their bytes."""
    result, rows = list(payloads), np.flatnonzero(edited).tolist()
    if not rows:
        return result
    is_plain = Verdict.SEQUENCE not in columns.verdicts and all(
        column.raw.kind_mask.bit_count() == 1 and column.stored_kinds
        for column in columns.features.values()
    )
    if is_plain:
        outputs = [
            column.to_output(name.encode(), kind, column.row_lengths(len(result), kind))
            for name, column in columns.features.items()
            for kind in column.stored_kinds
        ]
        encoded = encode_columns(outputs, len(result))
        for row in rows:
            result[row] = encoded[row]
        return result
    features = _cells_by_row(columns.features, len(result))
    lists = _cells_by_row(columns.feature_lists, len(result))
    for row in rows:
        context = {name: cell for name, (cell,) in features[row].items()}
        is_sequence = columns.verdicts[row] == Verdict.SEQUENCE
        result[row] = encode_features(context, lists[row] if is_sequence else None)
    return result


def _cells_by_row(columns: Mapping[str, Column], row_count: int) -> list[dict[str, list[Feature]]]:
    by_row: list[dict[str, list[Feature]]] = [{} for _ in range(row_count)]
    for name, column in columns.items():
        for row in column.list_rows.tolist():
            by_row[row][name] = []
        for row, cell in zip(column.rows.tolist(), _cells(column), strict=True):
            by_row[row].setdefault(name, []).append(cell)
    return by_row


def _cells(column: Column) -> Iterator[Feature]:
    raw = column.raw
    # All three are indexed by Kind. A width is the number of items that one value takes up.
    values: list[Sequence[object]] = [[], column.strings(), bytes(raw.floats), bytes(raw.ints)]
    widths, starts = (0, 1, 4, 8), [0] * len(Kind)
    for kind, length in zip(column.kinds.tolist(), column.lengths.tolist(), strict=True):
        start = starts[kind]
        starts[kind] += length * widths[kind]
        yield kind, values[kind][start : starts[kind]]
