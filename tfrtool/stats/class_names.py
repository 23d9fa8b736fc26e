"""The name that records give each label, and the labels that get two."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tfrtool.conventions.roles import find_class_names
from tfrtool.errors import Locate, Place
from tfrtool.example.arrays import Array
from tfrtool.example.columns import Column, Columns
from tfrtool.kernel.types import Kind

_MOST_LABELS = 100_000  # later ones are not compared
LONGEST_NAME = 200  # bytes that are compared
# ImageNet's records name each class a second time, by its WordNet id.
SYNSETS = ("image/class/label", "image/class/synset")

Label: TypeAlias = tuple[str, int]  # the feature, and its value


class Naming(NamedTuple):
    name: bytes
    place: Place

    @property
    def quoted(self) -> str:
        return repr(self.name.decode(errors="backslashreplace"))


def class_name_features(columns: Columns) -> dict[str, str]:
    """Map each label feature of a batch to the feature that names its classes."""
    masks = {name: column.raw.kind_mask for name, column in columns.features.items()}
    return find_class_names(
        [name for name, mask in masks.items() if mask != 1 << Kind.FLOAT],
        [name for name, mask in masks.items() if mask >> Kind.BYTES & 1],
    )


@dataclass
class ClassNames:
    """Each label's first name, and the first that differs from it."""

    firsts: dict[Label, Naming] = field(default_factory=dict)
    seconds: dict[Label, Naming] = field(default_factory=dict)

    def add(self, columns: Columns, pairs: dict[str, str], locate: Locate) -> None:
        """Note the names in a batch. `pairs` is as from `class_name_features`."""
        for feature, text in pairs.items():
            if feature not in columns.features or text not in columns.features:
                continue
            labels, names = columns.features[feature], columns.features[text]
            for value, name, row in _distinct_pairs(labels, names, columns.row_count):
                # A negative label or an empty name stands for none.
                if value >= 0 and name and self._is_new((feature, value), name):
                    self._note((feature, value), Naming(name, locate(row)))

    def merge(self, other: "ClassNames", first: int = 0) -> None:
        """Take in the names of later records, whose record 0 is record `first` here."""
        for label, (name, place) in (*other.firsts.items(), *other.seconds.items()):
            if self._is_new(label, name):
                self._note(label, Naming(name, place._replace(record=first + (place.record or 0))))

    def conflicts(self) -> list[tuple[Label, Naming, Naming]]:
        return [(label, self.firsts[label], each) for label, each in sorted(self.seconds.items())]

    def _is_new(self, label: Label, name: bytes) -> bool:
        if label not in self.firsts:
            return len(self.firsts) < _MOST_LABELS
        return label not in self.seconds and name != self.firsts[label].name

    def _note(self, label: Label, naming: Naming) -> None:
        (self.seconds if label in self.firsts else self.firsts)[label] = naming


def _distinct_pairs(labels: Column, names: Column, count: int) -> Iterator[tuple[int, bytes, int]]:
    """Labels with their names and rows, less most repeats. A row needs one name per label."""
    values, bounds = labels.values(Kind.INT64), np.frombuffer(names.raw.text_bounds, np.int64)
    starts, sizes, text = bounds[:-1], np.diff(bounds), np.frombuffer(names.raw.text, np.uint8)
    rows, text_rows = labels.value_rows(Kind.INT64), names.value_rows(Kind.BYTES)
    if not np.array_equal(rows, text_rows):
        is_paired = np.bincount(rows, minlength=count) == np.bincount(text_rows, minlength=count)
        starts, sizes = starts[is_paired[text_rows]], sizes[is_paired[text_rows]]
        values, rows = values[is_paired[rows]], rows[is_paired[rows]]
    sizes = np.minimum(sizes, LONGEST_NAME)
    for index in _first_or_different(values, text, starts, sizes).tolist():
        name = text[starts[index] : starts[index] + sizes[index]].tobytes()
        yield int(values[index]), name, int(rows[index])


def _first_or_different(values: Array, text: Array, starts: Array, sizes: Array) -> Array:
    """The indexes whose value is new, or whose name is not that of the value's previous use."""
    order = np.argsort(values, kind="stable")
    values, starts, sizes = values[order], starts[order], sizes[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (values[1:] != values[:-1]) | (sizes[1:] != sizes[:-1])
    for size in np.unique(sizes[sizes > 0]).tolist():
        chosen = np.flatnonzero(sizes == size)
        names = sliding_window_view(text, size)[starts[chosen]].view(f"V{size}").ravel()
        is_new[chosen[1:]] |= names[1:] != names[:-1]
    return np.sort(order[is_new])
