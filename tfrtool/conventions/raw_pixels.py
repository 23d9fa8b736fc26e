"""Recognising raw pixels among bytes features."""

import math
from collections.abc import Container

import numpy as np

from tfrtool.example.arrays import Array
from tfrtool.example.columns import NO_COLUMN, Columns
from tfrtool.kernel.types import Kind

# Raw pixels do not say their dtype, so it is told from the bytes a value.
DTYPES_BY_SIZE = {1: "uint8", 2: "uint16", 4: "float32"}

_PREFIXES = ("", "image/", "image_", "img_")


def size_features(names: Container[str]) -> tuple[str, ...]:
    """The features that give a picture's height, width and, if stored, channels; or none."""
    for prefix in _PREFIXES:
        if f"{prefix}height" in names and f"{prefix}width" in names:
            depths = [prefix + word for word in ("depth", "channels") if prefix + word in names]
            return (f"{prefix}height", f"{prefix}width", *depths[:1])
    return ()


def stored_shapes(columns: Columns, names: tuple[str, ...]) -> Array | None:
    """Each record's values of the size features, if every record has exactly one of each."""
    parts = [columns.features.get(name, NO_COLUMN) for name in names]
    if not parts or not all(part.is_uniform(Kind.INT64, columns.row_count, 1) for part in parts):
        return None
    return np.stack([part.values(Kind.INT64) for part in parts], axis=1)


def guess_square_shape(size: int) -> tuple[int, int, int] | None:
    """The square uint8 picture, at least 8 pixels wide, that has this many bytes."""
    for channels in (3, 1):
        side = math.isqrt(size // channels)
        if side >= 8 and side * side * channels == size:
            return side, side, channels
    return None
