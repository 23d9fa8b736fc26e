"""Arrays for large batches, in memory that the kernel uses again once nobody can see it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from tfrtool import kernel
from tfrtool.example.arrays import Array


def recycled_array(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """Like `np.empty`, for numbers. In a pipeline, its pages seldom need clearing."""
    memory = kernel.allocate(math.prod(shape) * np.dtype(dtype).itemsize)
    return np.ndarray(shape, dtype, memory)
