"""The mean and standard deviation of each channel, over all the pixels of many pictures."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfrtool.example.arrays import Array
from tfrtool.stats.numbers import rounded

_PIXELS_AT_ONCE = 1 << 16
# To combine pictures with different numbers of channels: which to take as grey, or as RGB.
_AS_GREY = {1: [0], 2: [0]}
_AS_RGB = {1: [0, 0, 0], 2: [0, 0, 0], 3: [0, 1, 2], 4: [0, 1, 2]}


@dataclass
class ChannelStats:
    pictures: int = 0
    unreadable: int = 0  # includes pictures with NaN or infinity
    # By number of channels. The three rows are pixel counts, sums, and sums of squares.
    sums: dict[int, Array] = field(default_factory=dict)

    def add(self, picture: Array) -> None:
        channels = picture.shape[-1]
        pixels, sums = picture.reshape(-1, channels), np.zeros((3, channels))
        sums[0] = len(pixels)
        with np.errstate(all="ignore"):
            for start in range(0, len(pixels), _PIXELS_AT_ONCE):
                planes = pixels[start : start + _PIXELS_AT_ONCE].T.astype(np.float64, order="C")
                sums[1:] += planes.sum(axis=1), np.einsum("ci,ci->c", planes, planes)
        finite = np.isfinite(sums).all()
        self.merge(ChannelStats(1, 0, {channels: sums}) if finite else ChannelStats(0, 1))

    def merge(self, other: "ChannelStats") -> None:
        self.pictures += other.pictures
        self.unreadable += other.unreadable
        for channels, sums in other.sums.items():
            self.sums[channels] = self.sums.get(channels, 0) + sums

    def moments(self) -> tuple[list[float], list[float]]:
        """Each channel's mean and deviation. A mix counts as RGB, or as grey if none has colour."""
        if not self.sums:
            return [], []
        parts = list(self.sums.values())
        if len(parts) > 1:
            chosen = _AS_RGB if max(self.sums) > 2 else _AS_GREY
            parts = [sums[:, chosen[channels]] for channels, sums in self.sums.items()]
        count, total, squares = np.sum(parts, axis=0)
        mean = total / count
        variance = squares / count - mean**2
        # A variance this small is only rounding error.
        std = np.sqrt(np.where(variance > 1e-12 * mean**2, variance, 0))
        return list(map(rounded, mean)), list(map(rounded, std))

    def normalisation(self) -> tuple[list[float], list[float]]:
        """The scale and offset that give each channel a mean of 0 and, if it varies, a std of 1."""
        mean, std = self.moments()
        scale = [1 / (each or 1) for each in std]
        offset = [0 - centre * factor for centre, factor in zip(mean, scale, strict=True)]
        return [float(f"{x:.7g}") for x in scale], [float(f"{x:.7g}") for x in offset]

    def to_dict(self) -> dict[str, Any]:
        (mean, std), (scale, offset) = self.moments(), self.normalisation()
        counts = {"pictures": self.pictures, "unreadable": self.unreadable}
        return {**counts, "mean": mean, "std": std, "scale": scale, "offset": offset}
