"""Features that tell records apart, as --dedupe, --key and --stratify name them."""

from collections.abc import Sequence

import numpy as np

from tfrtool import kernel
from tfrtool.errors import ParseError
from tfrtool.example.arrays import Array
from tfrtool.example.columns import Columns, example_columns
from tfrtool.example.hashing import hash_columns, hash_records
from tfrtool.records.batches import PlacedRecords
from tfrtool.selection.names import Names, parse_names
from tfrtool.text import listed, suggestion


def key_names(flag: str, names: bool | Names) -> list[str]:
    """Return the features that a flag names. A bool names none."""
    return [] if isinstance(names, bool) else list(parse_names(flag, names, "filename"))


def keyed_columns(records: PlacedRecords, names: Sequence[str], flag: str) -> Columns:
    """Parse the named features. A missing value is an error, since such records would all match."""
    columns = example_columns(records, names)
    for name in names:
        has_value = np.zeros(len(records), bool)
        for stored in (columns.features, columns.feature_lists):
            if name in stored:
                has_value[stored[name].rows[stored[name].lengths > 0]] = True
        if not has_value.all():
            raise _missing_value(records, int(has_value.argmin()), name, flag)
    return columns


def _missing_value(records: PlacedRecords, row: int, name: str, flag: str) -> ParseError:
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
    """Return a 128-bit hash per record: of the named features, or else of all its content."""
    if not names:
        return hash_records(records.payloads())
    return hash_columns(keyed_columns(records, names, flag))
