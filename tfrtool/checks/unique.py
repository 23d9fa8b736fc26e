"""Features that must differ from record to record."""

from collections.abc import Sequence

import numpy as np

from tfrtool.checks.findings import CheckedBlock, FindingKey, Findings
from tfrtool.checks.report import Occurrence
from tfrtool.checks.rules import FieldRule
from tfrtool.errors import Place
from tfrtool.example.arrays import Array
from tfrtool.example.columns import Columns
from tfrtool.example.hashing import hash_columns


def fingerprints(block: CheckedBlock, rule: FieldRule) -> Array:
    """One row per record that has a value: its hash (two columns), its number and its offset."""
    column, stored = rule.column(block.columns), block.stored
    only = {rule.name: column}
    columns = Columns(block.columns.verdicts, *(({}, only) if rule.is_list else (only, {})))
    rows = np.unique(column.rows[column.lengths > 0]).astype(np.int64)
    hashes = np.ascontiguousarray(hash_columns(columns)).view(np.int64).reshape(len(block), 2)
    offsets = np.asarray(stored.bounds)[rows] + stored.data_offset
    return np.column_stack([hashes[rows], rows + stored.first, offsets])


def report_duplicates(
    findings: Findings, name: str, files: Sequence[tuple[str, int, Array]]
) -> None:
    """`files` has, per file, its path, the number of its first record, and its fingerprints."""
    ends = np.cumsum([len(part) for _, _, part in files])
    high, low = (np.concatenate([part[:, half] for _, _, part in files]) for half in (0, 1))
    order = np.lexsort((low, high))  # stable, so each value's first record comes first
    repeats = order[1:][(np.diff(high[order]) == 0) & (np.diff(low[order]) == 0)]

    def place(index: int) -> Place:
        which = int(ends.searchsorted(index, "right"))
        path, first, part = files[which]
        record, offset = part[index - ends[which], 2:].tolist()
        return Place(path, first + record, offset, record)

    def occurrence(index: int) -> Occurrence:
        original = int(((high == high[index]) & (low == low[index])).argmax())
        return Occurrence(f"the same value as in record {place(original).record}", place(index))

    findings.add(FindingKey("duplicate", name), len(repeats), map(occurrence, np.sort(repeats)))
