"""How many pixels each class has in a dataset's masks."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfrtool.decoders import mask
from tfrtool.errors import DataError


@dataclass
class MaskStats:
    masks: int = 0
    unreadable: int = 0
    pixels: Counter[int] = field(default_factory=Counter)  # by class id
    masks_with: Counter[int] = field(default_factory=Counter)  # how many masks have each id

    def add(self, files: Iterable[bytes]) -> None:
        for data in files:
            try:
                ids = mask.decode(data).ravel()
            except DataError:
                self.unreadable += 1
                continue
            # Counting runs of one id is several times quicker than counting pixels.
            ends = np.append(np.flatnonzero(ids[1:] != ids[:-1]), len(ids) - 1)
            counts = np.bincount(ids[ends], np.diff(ends, prepend=-1))
            present = np.flatnonzero(counts).tolist()
            self.masks += 1
            self.pixels.update({number: int(counts[number]) for number in present})
            self.masks_with.update(present)

    def merge(self, other: "MaskStats") -> None:
        self.masks += other.masks
        self.unreadable += other.unreadable
        self.pixels.update(other.pixels)
        self.masks_with.update(other.masks_with)

    def to_dict(self) -> dict[str, Any]:
        counts = [
            {"label": number, "pixels": pixels, "masks": self.masks_with[number]}
            for number, pixels in sorted(self.pixels.items())
        ]
        return {"masks": self.masks, "unreadable": self.unreadable, "counts": counts}
