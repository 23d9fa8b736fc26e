"""What a Selection needs of a batch, and the two kinds: records, and rows of arrays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol, Self, TypeAlias, TypeVar

import numpy as np

from tfrtool.errors import Place
from tfrtool.example.arrays import Array, bounds_of
from tfrtool.example.columns import Columns, example_columns
from tfrtool.example.ragged import Ragged
from tfrtool.example.rewriting import rewrite
from tfrtool.records.batches import RecordBatch
from tfrtool.selection.where import Condition

NameTest: TypeAlias = Callable[[str], bool]


class Selectable(Protocol):
    @property
    def numbers(self) -> Array: ...
    def __len__(self) -> int: ...
    def take(self, rows: Array) -> Self: ...  # by row numbers or by a mask
    def feature_names(self) -> Iterable[str]: ...
    def matches(self, condition: Condition) -> Array: ...  # one bool per row
    def keeping(self, keeps: NameTest) -> tuple[Self, int]: ...  # and how many rows lost a feature


B = TypeVar("B", bound=Selectable)


class ExampleBatch(RecordBatch):
    """Records, which are parsed as Examples only when their features are asked for."""

    def feature_names(self) -> Iterable[str]:
        columns = example_columns(self)
        return [*columns.features, *columns.feature_lists]

    def matches(self, condition: Condition) -> Array:
        return condition.matches(
            example_columns(self, [*condition.names, *condition.unspaced]), self.place
        )

    def keeping(self, keeps: NameTest) -> tuple[Self, int]:
        columns, edited = self.kept_columns(keeps)
        return replace(self, items=rewrite(self.items, columns, edited)), int(edited.sum())

    def kept_columns(self, keeps: NameTest) -> tuple[Columns, Array]:
        """Return the columns that `keeps` accepts, and a mask of the rows that lose a feature."""
        columns, edited = example_columns(self), np.zeros(len(self), bool)
        for stored in (columns.features, columns.feature_lists):
            for name in [name for name in stored if not keeps(name)]:
                column = stored.pop(name)
                edited[column.rows] = edited[column.list_rows] = True
        return columns, edited


@dataclass(frozen=True)
class ArrayBatch:
    """The same rows of each array in a file."""

    path: str
    numbers: Array
    arrays: dict[str, Array | Ragged]

    def __len__(self) -> int:
        return len(self.numbers)

    def place(self, row: int) -> Place:
        number = int(self.numbers[row])
        return Place(self.path, number, None, number)

    def take(self, rows: Array) -> Self:
        taken = {name: _take_rows(values, rows) for name, values in self.arrays.items()}
        return replace(self, numbers=self.numbers[rows], arrays=taken)

    def feature_names(self) -> Iterable[str]:
        return self.arrays

    def matches(self, condition: Condition) -> Array:
        return condition.matches_arrays(self.arrays, len(self), self.place)

    def keeping(self, keeps: NameTest) -> tuple[Self, int]:
        kept = {name: values for name, values in self.arrays.items() if keeps(name)}
        return replace(self, arrays=kept), len(self) if len(kept) < len(self.arrays) else 0


def _take_rows(values: Array | Ragged, rows: Array) -> Array | Ragged:
    if not isinstance(values, Ragged):
        return np.asarray(values[rows])
    lengths = values.row_lengths()[rows]
    bounds = bounds_of(lengths)
    shifts = np.repeat(values.row_splits[:-1][rows] - bounds[:-1], lengths)
    return Ragged(_take_rows(values.values, np.arange(bounds[-1]) + shifts), bounds)
