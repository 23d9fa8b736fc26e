"""Which split each record goes to."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from tfrtool.errors import DataError, ParseError, UsageError
from tfrtool.example.arrays import Array
from tfrtool.example.columns import NO_COLUMN
from tfrtool.kernel.types import Kind
from tfrtool.packing.splits import Assigner, SplitArg, fault_in_names, parse_split
from tfrtool.records.batches import PlacedRecords
from tfrtool.selection.keys import keyed_columns

MAX_SPLITS = 10_000


class Router:
    """Picks splits by the shares in `split` (per value of `stratify`), or by `split_by`'s value.

    With neither, `given` names the splits that the feeds choose for themselves.
    """

    def __init__(
        self,
        split: SplitArg | None,
        stratify: str | None,
        split_by: str | None,
        seed: int,
        given: Iterable[str] = (),
    ) -> None:
        if split is not None and split_by is not None:
            raise UsageError("--split and --split-by cannot be combined", hint="Choose one.")
        if stratify is not None and split is None:
            raise UsageError("--stratify needs --split", hint="Add --split train=0.8,val=0.2.")
        self._shares = None if split is None else parse_split(split)
        # Shares are exact only if one router sees every record.
        self.share_names = list(self._shares or ())
        self.known_names = self.share_names or list(given)
        self.is_splitting = bool(self.known_names) or split_by is not None
        self._stratify, self._split_by, self._seed = stratify, split_by, seed
        self._assigner: Assigner | None = None
        self._name_of_value: dict[Any, str] = {}

    def route(self, records: PlacedRecords) -> dict[str, Array] | None:
        """The rows of each split, or None when nothing is split."""
        if self._split_by is not None:
            return _rows_by_name(self._names_by_value(records, self._split_by))
        if self._shares is None:
            return None
        assigner = self._assigner = self._assigner or Assigner(self._shares, self._seed)
        strata: Iterable[Hashable] = [None] * len(records)
        if self._stratify is not None:
            strata = _single_values(records, self._stratify, "--stratify")
        return _rows_by_name(assigner.names[assigner.assign(stratum)] for stratum in strata)

    def _names_by_value(self, records: PlacedRecords, feature: str) -> list[str]:
        values = _single_values(records, feature, "--split-by")
        for value in dict.fromkeys(values):
            if value not in self._name_of_value:
                name = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
                if fault := fault_in_splits([name], len(self._name_of_value) + 1):
                    raise DataError(fault, records.place(values.index(value)), feature=feature)
                self._name_of_value[value] = name
        return [self._name_of_value[value] for value in values]


def fault_in_splits(names: Iterable[str], count: int) -> str | None:
    if count > MAX_SPLITS:
        return f"it has over {MAX_SPLITS:,} values, which is too many to split by"
    return fault_in_names(names)


def _rows_by_name(names: Iterable[str]) -> dict[str, Array]:
    rows = defaultdict(list)
    for row, name in enumerate(names):
        rows[name].append(row)
    return {name: np.array(each) for name, each in rows.items()}


def _single_values(records: PlacedRecords, name: str, flag: str) -> list[Any]:
    """Each record's one value of the feature `name`. `flag` is for messages."""
    columns = keyed_columns(records, [name], flag)
    column = columns.features.get(name, NO_COLUMN)
    counts = np.zeros(len(records), np.int64)
    counts[column.rows] = column.lengths
    if len(misfits := np.flatnonzero(counts != 1)):
        row = int(misfits[0])
        is_list = name in columns.feature_lists
        found = "this is a feature list" if is_list else f"this one has {counts[row]}"
        raise ParseError(
            f"{flag} needs one value in each record, and {found}", records.place(row), feature=name
        )
    values = np.empty(len(records), object)
    for kind in column.stored_kinds:
        stored = column.values(kind)
        # As text, a float has its shortest spelling, and NaN equals NaN.
        values[column.value_rows(kind)] = stored.astype(str) if kind == Kind.FLOAT else stored
    return list(values)
