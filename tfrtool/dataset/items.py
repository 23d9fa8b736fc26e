"""Items, which cursors pass along: each element with its origin, so errors can name the record.

Making an object per small record would cost more than parsing it, and would hold the GIL. So many
items can travel as a Run, in which an element stays inside its block or batch until it is asked
for. A step that only slices, joins and reorders items hands a Run on without knowing of it.
"""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias, overload

from tfrtool import kernel
from tfrtool.errors import NOWHERE, Place

WHOLE_BATCH = -1  # the row of an item that is a batch, and so has no single record


class Origin(Protocol):
    def place(self, row: int, /) -> Place: ...


# (element, origin, row). The element came from the record at `origin.place(row)`, if from any.
Item: TypeAlias = tuple[Any, Origin | None, int]


@dataclass(slots=True, eq=False)
class BatchOrigin:
    """Where each row of a batch came from."""

    origins: list[Origin | None]
    rows: "array[int]"

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, row: int) -> Place:
        origin = self.origins[row] if 0 <= row < len(self) else None
        return NOWHERE if origin is None else origin.place(self.rows[row])


class SharedOrigin(NamedTuple):
    """The origin of rows that all came from one item."""

    origin: Origin
    row: int

    def place(self, _: int, /) -> Place:
        return self.origin.place(self.row)


class Holder:
    """Stands in a Run for the elements that are inside it. `dataset/holders.py` has the kinds."""

    # The bytes of blocks that it keeps in memory, and the number of records in those.
    pinned_bytes = pinned_records = 0

    def element(self, row: int) -> Any:
        raise NotImplementedError

    def elements(self, rows: "array[int]") -> list[Any]:
        return list(map(self.element, rows))


class Run(Sequence[Item]):
    """Items as three columns. Where a value is a Holder, the element is that row of it."""

    __slots__ = ("origins", "rows", "values")

    def __init__(self, values: list[Any], origins: list[Origin | None], rows: "array[int]") -> None:
        self.values, self.origins, self.rows = values, origins, rows

    @classmethod
    def inside(cls, holder: Holder, origin: Origin | None, count: int) -> "Run":
        """The first `count` elements of a holder, which are also the rows of `origin`."""
        return cls([holder] * count, [origin] * count, array("q", kernel.int64_range(0, count)))

    @classmethod
    def of(cls, items: Sequence[Item]) -> "Run":
        if type(items) is Run:
            return items
        values, origins, rows = zip(*items, strict=True) if items else ((), (), ())
        return cls(list(values), list(origins), array("q", rows))

    def distinct_values(self) -> list[Any]:
        return kernel.distinct(self.values)[0]

    def elements(self) -> list[Any]:
        if len(values := self.distinct_values()) == 1 and isinstance(values[0], Holder):
            return values[0].elements(self.rows)
        return list(map(_element, self.values, self.rows))

    def origin(self) -> BatchOrigin:
        """The origin of a batch of these items. It keeps none of their elements in memory."""
        return BatchOrigin(self.origins, self.rows)

    def columns(self) -> tuple[Any, Any, Any]:
        return self.values, self.origins, self.rows

    def extend(self, items: Sequence[Item]) -> None:
        for column, more in zip(self.columns(), Run.of(items).columns(), strict=True):
            column += more

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> "Run": ...

    def __getitem__(self, index: int | slice) -> "Item | Run":
        if isinstance(index, slice):
            return Run(self.values[index], self.origins[index], self.rows[index])
        row = self.rows[index]
        return _element(self.values[index], row), self.origins[index], row

    def __iter__(self) -> Iterator[Item]:
        return zip(self.elements(), self.origins, self.rows, strict=True)


def _element(value: Any, row: int) -> Any:
    return value.element(row) if isinstance(value, Holder) else value


def joined(parts: Sequence[Sequence[Item]]) -> Sequence[Item]:
    """The items of all the parts, one part after another."""
    if len(parts) == 1:
        return parts[0]
    if Run not in set(map(type, parts)):
        return [item for part in parts for item in part]
    run = Run.of([])
    for part in parts:
        run.extend(part)
    return run


def woven(parts: Sequence[Sequence[Item]], block_length: int) -> Run:
    """`block_length` items from each part in turn. Each part has the same number of blocks."""
    runs, round_length = list(map(Run.of, parts)), block_length * len(parts)
    count = len(runs[0]) * len(runs)
    result = Run([None] * count, [None] * count, array("q", bytes(8 * count)))
    for start in range(round_length):
        turn, within = divmod(start, block_length)
        for column, own in zip(result.columns(), runs[turn].columns(), strict=True):
            column[start::round_length] = own[within::block_length]
    return result
