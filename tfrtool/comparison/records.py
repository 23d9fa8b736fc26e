"""How two records differ, feature by feature, in words."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any, TypeAlias

import numpy as np

from tfrtool import kernel
from tfrtool.comparison.result import RecordDifference, ValueChange
from tfrtool.conventions.describe import describe_bytes
from tfrtool.conventions.roles import find_roles, read_record
from tfrtool.example.arrays import KIND_DTYPES
from tfrtool.kernel.types import Feature, Kind, Verdict
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import read_blocks
from tfrtool.text import counted

_Stored: TypeAlias = Feature | list[Feature]  # a feature, or the steps of a feature list

_SHOWN_VALUES = 6


def describe_pairs(
    a: Inputs, b: Inputs, pairs: Sequence[tuple[int | None, int | None]], key: Sequence[str]
) -> list[RecordDifference]:
    """Read the numbered records again. One with no partner shows all its features."""
    ours, theirs = _fetch(a, (pair[0] for pair in pairs)), _fetch(b, (pair[1] for pair in pairs))
    described = []
    for in_a, in_b in pairs:
        left, right = ours.get(in_a), theirs.get(in_b)
        name = _name_of(left or right or b"", key)
        described.append(RecordDifference(in_a, in_b, name, compare_payloads(left, right)))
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
        layout = find_roles([read_record(payload)])
        key = [name] if (name := layout.filename or layout.id) else []
    stored = _stored(payload) or {}
    parts = [f"{name} {_words(stored[name])}" for name in key if name in stored]
    return ", ".join(parts) or None


def _stored(payload: bytes) -> dict[str, _Stored] | None:
    verdict, features, lists = kernel.decode(payload)
    if verdict not in (Verdict.EXAMPLE, Verdict.SEQUENCE):
        return None
    return {**features, **{f"{n} (list)" if n in features else n: s for n, s in lists.items()}}


def compare_payloads(left: bytes | None, right: bytes | None) -> list[ValueChange]:
    ours, theirs = ({} if payload is None else _stored(payload) for payload in (left, right))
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


def _change(name: str, ours: _Stored | None, theirs: _Stored | None) -> ValueChange:
    a, b = (None if each is None else _words(each) for each in (ours, theirs))
    detail = ""
    if isinstance(ours, list) and isinstance(theirs, list):
        if (step := _first_mismatch(ours, theirs)) is not None:
            inner = _change(name, ours[step], theirs[step])
            detail = f"first at step {step}: {inner.a} and {inner.b}"
    elif isinstance(ours, tuple) and isinstance(theirs, tuple):
        detail = _feature_detail(ours, theirs)
    return ValueChange(name, a, b, detail)


def _values(feature: Feature) -> Any:
    kind, values = feature
    return np.frombuffer(values, KIND_DTYPES[kind]) if kind > Kind.BYTES else values


def _word(value: Any) -> str:
    # A float32 prints in the shortest spelling that tells it from all others.
    return describe_bytes(value) if isinstance(value, bytes) else str(value)


def _words(stored: _Stored) -> str:
    if isinstance(stored, list):
        return counted(len(stored), "step")
    values = _values(stored)
    if len(values) <= 1:
        empty = f"empty {Kind(stored[0]).label}" if stored[0] else "no kind"
        return _word(values[0]) if len(values) else empty
    most = 2 if stored[0] == Kind.BYTES else _SHOWN_VALUES
    rest = f", ... {len(values):,} in all" if len(values) > most else ""
    return f"[{', '.join(map(_word, values[:most]))}{rest}]"


def _feature_detail(ours: Feature, theirs: Feature) -> str:
    """What the first few values may not show."""
    if ours[0] != theirs[0]:
        return f"{Kind(ours[0]).label} and {Kind(theirs[0]).label}"
    left, right = _values(ours), _values(theirs)
    count = min(len(left), len(right))
    if ours[0] == Kind.BYTES:
        if (index := _first_mismatch(left, right)) is None:
            return ""
        detail = _bytes_detail(left[index], right[index])
        return f"value {index}: {detail}" if count > 1 and detail else detail
    bits = f"u{left.itemsize}"  # so that NaN equals NaN
    rows = np.flatnonzero(left[:count].view(bits) != right[:count].view(bits))
    if count <= _SHOWN_VALUES or not len(rows):
        return ""
    first = f"first at {rows[0]}: {_word(left[rows[0]])} and {_word(right[rows[0]])}"
    return f"{counted(len(rows), 'value differs', 'values differ')}, {first}"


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
