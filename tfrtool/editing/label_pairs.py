"""Keeping labels and their classes' names in step, where --set gives one or both."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from tfrtool.errors import DataError, Place
from tfrtool.example.encoding import to_feature
from tfrtool.kernel.types import Feature, Kind
from tfrtool.stats.class_names import LONGEST_NAME, ClassNames
from tfrtool.text import listed, shown, suggestion

Row: TypeAlias = dict[str, Feature]  # a table's row, without its empty cells


def keep_in_step(
    rows: Collection[Row],
    names: Mapping[tuple[str, str], ClassNames],
    describe: Callable[[Row], str],
    place: Place,
) -> None:
    """Add to each row the label of its name and the names of its label, or raise DataError.

    `names` has the pairs that the records hold. A row that gives both may bring in a new class,
    which any other row can then use. `describe` says which row an error is about.
    """
    pairings = [_Pairing(*features, known) for features, known in names.items() if known.firsts]
    steps = (_Pairing.learn, _Pairing.add_label, _Pairing.add_names)
    for step, pairing in product(steps, pairings):
        for row in rows:
            try:
                step(pairing, row)
            except DataError as error:
                reason = f"for {describe(row)}, {error.reason}"
                raise DataError(reason, place, hint=error.hint) from None


class _Pairing:
    """One label feature and one feature of names. A negative label and an empty name mean none."""

    def __init__(self, label: str, text: str, known: ClassNames) -> None:
        self._label, self._text = label, text
        self._names: dict[int, set[bytes]] = defaultdict(set)
        self._labels: dict[bytes, set[int]] = defaultdict(set)
        for (_, value), naming in (*known.firsts.items(), *known.seconds.items()):
            if len(naming.name) < LONGEST_NAME:  # a longer one was cut short
                self._add(value, naming.name)

    def learn(self, row: Row) -> None:
        if self._label not in row or self._text not in row:
            return
        labels, names = self._labels_of(row), row[self._text][1]
        if len(labels) != len(names):
            reason = f"{self._label!r} and {self._text!r} differ in length"
            raise DataError(reason, hint="Give one name per label, or only one of the two.")
        for label, name in zip(labels, names, strict=True):
            if label >= 0 and name:
                self._refuse_conflict(label, name)
                self._add(label, name)

    def add_label(self, row: Row) -> None:
        if self._text in row and self._label not in row:
            labels = [self._partner(self._text, name, self._labels) for name in row[self._text][1]]
            row[self._label] = to_feature(self._label, np.array(labels, np.int64))

    def add_names(self, row: Row) -> None:
        if self._label not in row:
            return
        self.learn(row)  # the label may have come from another feature of names
        if self._text not in row:
            names = [
                self._partner(self._label, label, self._names) if label >= 0 else b""
                for label in self._labels_of(row)
            ]
            row[self._text] = Kind.BYTES, names

    def _add(self, label: int, name: bytes) -> None:
        self._names[label].add(name)
        self._labels[name].add(label)

    def _labels_of(self, row: Row) -> list[int]:
        labels: list[int] = np.frombuffer(row[self._label][1], np.int64).tolist()
        return labels

    def _refuse_conflict(self, label: int, name: bytes) -> None:
        names, labels = self._names.get(label, ()), self._labels.get(name, ())
        if label in labels or not (names or labels):
            return
        known = (label, min(names)) if names else (min(labels), name)
        raise DataError(
            f"{self._label} {label} and {self._text} {shown(name)} conflict, "
            f"since {known[0]} is {shown(known[1])}",
            hint="Give only one of the two. To rename or renumber a whole class, use --relabel.",
        )

    def _partner(self, feature: str, value: Any, partners: Mapping[Any, set[Any]]) -> Any:
        """The one name of a label, or the one label of a name."""
        if len(found := partners.get(value, set())) == 1:
            return next(iter(found))
        other = self._text if feature == self._label else self._label
        both = f"both {self._label!r} and {self._text!r}."
        if found:
            choices = listed(map(shown, sorted(found)))
            reason = f"{feature} {shown(value)} goes with more than one {other} ({choices})"
            raise DataError(reason, hint=f"Give {both}")
        hint = f"For a new class, give {both}"
        if isinstance(value, bytes):
            names = (name.decode(errors="replace") for name in partners)
            hint = suggestion(value.decode(errors="replace"), names) + hint
        reason = f"no record tells which {other} goes with {feature} {shown(value)}"
        raise DataError(reason, hint=hint)
