"""Records in any order, left inside their blocks rather than made into one bytes object each."""

from array import array
from collections.abc import Iterator, Sequence
from typing import Any, overload

from tfrtool import kernel


class BlockRows(Sequence[bytes]):
    """Each of `sources` is a payload, or a Block of which `rows` says the record that is meant."""

    __slots__ = ("rows", "sources")

    def __init__(self, sources: list[Any], rows: "array[int]") -> None:
        self.sources, self.rows = sources, rows

    @classmethod
    def joined(cls, parts: Sequence["BlockRows"]) -> "BlockRows":
        whole = cls([], array("q"))
        for part in parts:
            whole.sources += part.sources
            whole.rows += part.rows
        return whole

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> "BlockRows": ...

    def __getitem__(self, index: int | slice) -> "bytes | BlockRows":
        if isinstance(index, slice):
            return BlockRows(self.sources[index], self.rows[index])
        return kernel.payloads([self.sources[index]], array("q", [self.rows[index]]))[0]

    def __iter__(self) -> Iterator[bytes]:
        return iter(kernel.payloads(self.sources, self.rows))
