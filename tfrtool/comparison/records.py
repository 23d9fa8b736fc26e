"""How two records differ, feature by feature, in words."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from tfrtool import kernel
from tfrtool.comparison.result import Pair, RecordDifference, ValueChange
from tfrtool.conventions.describe import (
    DIFF_VALUES,
    StoredFeature,
    describe_bytes,
    describe_feature,
    describe_value,
    with_feature_lists,
)
from tfrtool.conventions.features import read_record
from tfrtool.conventions.roles import find_roles
from tfrtool.example.decoding import feature_values
from tfrtool.kernel.types import Feature, Kind, Verdict
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import read_blocks
from tfrtool.text import counted


def describe_pairs(
    a: Inputs, b: Inputs, pairs: Sequence[Pair], key: Sequence[str]
) -> list[RecordDifference]:
    """Read the numbered records again. One with no partner shows all its features."""
    ours, theirs = _fetch(a, (pair[0] for pair in pairs)), _fetch(b, (pair[1] for pair in pairs))
    described = []
    for in_a, in_b in pairs:
        left, right = ours.get(in_a), theirs.get(in_b)
        name = _name_of(left or right or b"", key)
        described.append(RecordDifference(in_a, in_b, name, _compare_payloads(left, right)))
    return described


def _fetch(inputs: Inputs, numbers: Iterable[int | None]) -> dict[int | None, bytes]:
    wanted = sorted({number for number in numbers if number is not None}, reverse=True)
    found: dict[int | None, bytes] = {}
    with closing(read_blocks(inputs, limit=wanted[0] + 1 if wanted else 0)) as blocks:
        for block in blocks:
            while wanted and (row := wanted[-1] - block.first) < len(block):
                (found[wanted.pop()],) = block.cut(row, row + 1).payloads()
    return found


def _name_of(payload: bytes, key: Sequence[str]) -> str | None:
    """The key's values or, failing that, a stored file name or id."""
    if not key:
        roles = find_roles([read_record(payload)])
        key = [name] if (name := roles.filename or roles.id) else []
    stored = _stored_features(payload) or {}
    parts = [f"{name} {describe_feature(stored[name], 'diff')}" for name in key if name in stored]
    return ", ".join(parts) or None


def _stored_features(payload: bytes) -> dict[str, StoredFeature] | None:
    verdict, features, lists = kernel.decode(payload)
    is_example = verdict in (Verdict.EXAMPLE, Verdict.SEQUENCE)
    return with_feature_lists(features, lists) if is_example else None


def _compare_payloads(left: bytes | None, right: bytes | None) -> list[ValueChange]:
    ours, theirs = ({} if each is None else _stored_features(each) for each in (left, right))
    if ours is None or theirs is None:
        if left == right:
            return []
        a, b = (None if each is None else describe_bytes(each) for each in (left, right))
        detail = "" if left is None or right is None else _bytes_detail(left, right)
        return [ValueChange(None, a, b, detail)]
    return [
        _change(name, ours.get(name), theirs.get(name))
        for name in sorted({*ours, *theirs})
        if ours.get(name) != theirs.get(name)
    ]


def _change(name: str, ours: StoredFeature | None, theirs: StoredFeature | None) -> ValueChange:
    a, b = (None if each is None else describe_feature(each, "diff") for each in (ours, theirs))
    detail = ""
    if isinstance(ours, list) and isinstance(theirs, list):
        if (step := _first_mismatch(ours, theirs)) is not None:
            inner = _change(name, ours[step], theirs[step])
            detail = f"first at step {step}: {inner.a} and {inner.b}"
    elif isinstance(ours, tuple) and isinstance(theirs, tuple):
        detail = _feature_detail(ours, theirs)
    return ValueChange(name, a, b, detail)


def _feature_detail(ours: Feature, theirs: Feature) -> str:
    """Say where two features differ, since the first few values may not show it."""
    if ours[0] != theirs[0]:
        return f"{Kind(ours[0]).label} and {Kind(theirs[0]).label}"
    left: Any = feature_values(ours)
    right: Any = feature_values(theirs)
    count = min(len(left), len(right))
    if ours[0] == Kind.BYTES:
        if (index := _first_mismatch(left, right)) is None:
            return ""
        detail = _bytes_detail(left[index], right[index])
        return f"value {index}: {detail}" if count > 1 and detail else detail
    bits = f"u{left.itemsize}"  # so that NaN equals NaN
    rows = np.flatnonzero(left[:count].view(bits) != right[:count].view(bits))
    if count <= DIFF_VALUES or not len(rows):
        return ""
    a, b = describe_value(left[rows[0]]), describe_value(right[rows[0]])
    differ = counted(len(rows), "value differs", "values differ")
    return f"{differ}, first at {rows[0]}: {a} and {b}"


def _first_mismatch(left: Sequence[Any], right: Sequence[Any]) -> int | None:
    return next((n for n, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), None)


def _bytes_detail(left: bytes, right: bytes) -> str:
    size = min(len(left), len(right))
    if size < 32 and describe_bytes(left) != describe_bytes(right):
        return ""
    differs = np.frombuffer(left, np.uint8, size) != np.frombuffer(right, np.uint8, size)
    first = int(differs.argmax()) if differs.any() else size
    if len(left) != len(right):
        return f"first at byte {first:,}"
    return f"{counted(int(differs.sum()), 'byte differs', 'bytes differ')}, first at {first:,}"
