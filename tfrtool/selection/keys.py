"""Features that tell records apart, as --dedupe, --key and --stratify name them."""

from collections.abc import Iterable, Sequence

import numpy as np

from tfrtool import kernel
from tfrtool.errors import ParseError, UsageError
from tfrtool.example.arrays import Array
from tfrtool.example.columns import Columns, example_columns
from tfrtool.example.hashing import hash_columns, hash_records
from tfrtool.records.batches import PlacedRecords
from tfrtool.text import listed, suggestion


def key_names(flag: str, names: bool | str | Iterable[str] | None) -> list[str]:
    """The features that a flag names. One string is split at its commas, and a bool names none."""
    if names is None or isinstance(names, bool):
        return []
    found = [name.strip() for name in names.split(",")] if isinstance(names, str) else [*names]
    if not any(found):
        raise UsageError(f"{flag} names no feature", hint=f"Write {flag} filename, say.")
    return list(dict.fromkeys(filter(None, found)))


def keyed_columns(records: PlacedRecords, names: Sequence[str], flag: str) -> Columns:
    """The named features. Each record needs a value for each, or all that lack one would match."""
    columns = example_columns(records, names)
    for name in names:
        has_value = np.zeros(len(records), bool)
        for stored in (columns.features, columns.feature_lists):
            if name in stored:
                has_value[stored[name].rows[stored[name].lengths > 0]] = True
        if not has_value.all():
            raise _lacking(records, int(has_value.argmin()), name, flag)
    return columns


def _lacking(records: PlacedRecords, row: int, name: str, flag: str) -> ParseError:
    _, features, lists = kernel.decode(records.payloads()[row])
    stored = sorted({*features, *lists})
    hint = f"{suggestion(name, stored)}It has {listed(stored, 20) or 'no features'}."
    return ParseError(
        f"{flag} needs a value in each record, and this one has none",
        records.place(row),
        feature=name,
        hint="" if name in stored else hint,
    )


def hash_keys(records: PlacedRecords, names: Sequence[str], flag: str) -> Array:
    """128 bits a record: of the named features or, with no names, of all its content."""
    if not names:
        return hash_records(records.payloads())
    return hash_columns(keyed_columns(records, names, flag))
