"""Bytes values that stay in one buffer, for readers that need no Python object for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tfrtool.example.arrays import Array, bounds_of, part_holding


@dataclass(frozen=True)
class PackedStrings:
    """Value `i` is `data[bounds[i]:bounds[i + 1]]`."""

    data: Array  # uint8
    bounds: Array

    @classmethod
    def of(cls, values: Sequence[bytes]) -> Self:
        return cls(np.frombuffer(b"".join(values), np.uint8), bounds_of(list(map(len, values))))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def first_binary(self) -> int | None:
        """The index of the first value that is not UTF-8."""
        if self.data.max(initial=0) < 0x80:
            return None
        try:
            str(self.data.data, "utf-8")
            fault = len(self.data)
        except UnicodeDecodeError as error:
            fault = error.start
        # The whole may be valid although a character is cut in two where a value ends.
        ends = self.bounds[(self.bounds > 0) & (self.bounds < fault)]
        if len(cuts := ends[self.data[ends] & 0xC0 == 0x80]):
            fault = int(cuts[0]) - 1
        if fault == len(self.data):
            return None
        return part_holding(self.bounds, fault)
