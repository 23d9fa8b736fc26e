"""Which split each record goes to."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

from tfrtool.conventions.roles import IMAGENET_NAME, IMAGENET_SYNSET, find_filename, find_label
from tfrtool.errors import DataError, ParseError, UsageError
from tfrtool.example.arrays import Array
from tfrtool.example.columns import NO_COLUMN, Column, example_columns
from tfrtool.kernel.types import Kind
from tfrtool.packing.balancing import Cohort
from tfrtool.packing.grouping import GroupedFeed
from tfrtool.packing.sinks import Feed
from tfrtool.packing.splits import (
    ADD_SPLIT,
    Assigner,
    SplitArg,
    SplitKey,
    fault_in_names,
    parse_split,
)
from tfrtool.packing.stable import StableAssigner, key_bytes
from tfrtool.records.batches import PlacedRecords
from tfrtool.records.scratch import Scratch
from tfrtool.selection.keys import keyed_columns

R = TypeVar("R")

MAX_SPLITS = 10_000


class Router:
    """Picks splits by the shares in `split` (per value of `stratify`), or by `split_by`'s value.

    With neither, `given` names the splits that the feeds choose for themselves. `key` keeps groups
    whole, or makes the choice stable.
    """

    def __init__(
        self,
        split: SplitArg | None,
        stratify: str | None,
        split_by: str | None,
        seed: int,
        given: Iterable[str] = (),
        key: SplitKey | None = None,
    ) -> None:
        if split is not None and split_by is not None:
            raise UsageError("--split and --split-by cannot be combined", hint="Choose one.")
        if stratify is not None and split is None:
            raise UsageError("--stratify needs --split", hint=ADD_SPLIT)
        self._shares = None if split is None else parse_split(split)
        self._key = key or SplitKey()
        # Shares are exact only if one router sees every record.
        self.needs_every_record = bool(self._shares) and not self._key.stable
        self.known_names = list(self._shares or given)
        self.is_splitting = bool(self.known_names) or split_by is not None
        self._stratify, self._split_by, self._seed = stratify, split_by, seed
        self._assigner: Assigner | None = None
        self._name_of_value: dict[Any, str] = {}

    def keeping_groups(self, feed: Feed[R], scratch: Scratch) -> Feed[R]:
        """Wrap a feed that uses `route`, if its splits can be settled only at the end."""
        if self._shares and self._key.is_group and not self._key.stable:
            return GroupedFeed(feed, self._shares, self._seed, scratch)
        return feed

    def route(self, records: PlacedRecords) -> dict[Any, Array] | None:
        """The rows of each split, or of each Cohort for `keeping_groups`. None for no splits."""
        if self._split_by is not None:
            return _rows_by_name(self._names_by_value(records, self._split_by))
        if self._shares is None:
            return None
        if self._key.stable:
            stable = StableAssigner(self._shares, self._seed)
            return _rows_by_name(stable.names[stable.assign(key)] for key in self._keys(records))
        if self._key.is_group:
            pairs = zip(self._keys(records), self._labels(records), strict=True)
            return _rows_by_name(Cohort(group, label) for (group,), label in pairs)
        # It is made on first use, because it cannot be pickled for a worker.
        assigner = self._assigner = self._assigner or Assigner(self._shares, self._seed)
        strata: Iterable[Hashable] = [None] * len(records)
        if self._stratify is not None:
            strata = _single_values(records, self._stratify, "--stratify")
        return _rows_by_name(assigner.names[assigner.assign(stratum)] for stratum in strata)

    def _keys(self, records: PlacedRecords) -> Iterable[tuple[bytes, ...]]:
        if self._key.is_path:
            return zip(_paths(records))
        flag, columns = self._key.flag, []
        for name in self._key.names:
            keys = list(map(key_bytes, _single_values(records, name, flag, keeps_floats=True)))
            if not all(keys):
                reason = f"{flag} needs a value in each record, and this one is empty"
                raise ParseError(reason, records.place(keys.index(b"")), feature=name)
            columns.append(keys)
        return zip(*columns, strict=True)

    def _labels(self, records: PlacedRecords) -> list[Any]:
        """What groups keep in proportion: `stratify`, or else a record's one class, or None."""
        if self._stratify is not None:
            return _single_values(records, self._stratify, "--stratify")
        features = example_columns(records).features
        column = features.get(find_label(features) or "", NO_COLUMN)
        return list(_lone_values(column, len(records)))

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


def _paths(records: PlacedRecords) -> list[bytes]:
    """Each record's file name. Merged datasets may keep it in several features."""
    features, file = example_columns(records).features, records.place(0).path
    texts = {name: each for name, each in features.items() if Kind.BYTES in each.stored_kinds}
    paths, no_path = np.empty(len(records), object), np.ones(len(records), bool)
    while no_path.any() and (name := find_filename(texts)):
        if name == IMAGENET_NAME and no_path[features.get(IMAGENET_SYNSET, NO_COLUMN).rows].any():
            raise UsageError(
                f"--stable needs each image's path, and {file} has the imagenet layout, "
                "which leaves out the folders",
                hint=f"Pass --key {name} to split by the name alone. For images in subfolders, "
                "that gives other splits than create --stable does.",
            )
        paths[no_path] = _lone_values(texts.pop(name), len(records))[no_path]
        no_path = ~paths.astype(bool)
    hint = "Name what tells them apart with --key, or what belongs together with --group."
    if no_path.all():
        reason = f"--stable needs a key, and the records of {file} have no file name"
        raise UsageError(reason, hint=hint)
    if no_path.any():
        place = records.place(int(no_path.argmax()))
        raise ParseError("--stable needs one file name in each record", place, hint=hint)
    return list(map(key_bytes, paths))


def _rows_by_name(names: Iterable[Hashable]) -> dict[Any, Array]:
    rows = defaultdict(list)
    for row, name in enumerate(names):
        rows[name].append(row)
    return {name: np.array(each) for name, each in rows.items()}


def _single_values(
    records: PlacedRecords, name: str, flag: str, *, keeps_floats: bool = False
) -> list[Any]:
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
    return list(_last_values(column, len(records), keeps_floats))


def _lone_values(column: Column, row_count: int) -> Array:
    """Each row's one integer or text, or None."""
    values = _last_values(column, row_count, keeps_floats=True)
    values[column.rows[(column.lengths != 1) | (column.kinds == Kind.FLOAT)]] = None
    return values


def _last_values(column: Column, row_count: int, keeps_floats: bool) -> Array:
    """Each row's last value, or None."""
    values = np.empty(row_count, object)
    for kind in column.stored_kinds:
        stored = column.values(kind)
        # As text, a float has its shortest spelling, and NaN equals NaN.
        as_text = kind == Kind.FLOAT and not keeps_floats
        values[column.value_rows(kind)] = stored.astype(str) if as_text else stored
    return values
