"""Checks of the arguments that several of a pipeline's steps take."""

import numbers
import operator
from typing import Any

import numpy as np

from tfrtool.dataset.context import Seeding
from tfrtool.dataset.random import base_seeds
from tfrtool.dataset.step import AUTOTUNE
from tfrtool.errors import StructureError, UsageError
from tfrtool.example.arrays import DType, dtype_name

# TensorFlow takes the number of cores, which makes the order depend on the machine.
DEFAULT_CYCLE_LENGTH = 8


def integer_argument(name: str, value: Any, least: int | None = None) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise StructureError(f"{name} must be a whole number, not {value!r}") from None
    if least is not None and number < least:
        raise UsageError(f"{name} must be at least {least}, not {number}")
    return number


def integers_argument(name: str, values: Any, least: int | None = None) -> tuple[int, ...]:
    if not np.iterable(values):
        raise StructureError(f"{name} must be a list of whole numbers, not {values!r:.60}")
    return tuple(integer_argument(f"each of {name}", value, least) for value in values)


def number_argument(name: str, value: Any, dtype: DType) -> np.generic:
    """A number as a scalar of `dtype`, which it must fit."""
    if dtype.kind not in "iuf":
        raise UsageError(f"dtype must be an integer or a float, not {dtype_name(dtype)}")
    if dtype.kind != "f":
        value = integer_argument(name, value)
    elif not isinstance(value, numbers.Real):
        raise StructureError(f"{name} must be a number, not {value!r:.60}")
    limits: Any = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    if not int(limits.min) <= value <= int(limits.max):
        raise UsageError(f"{name} is {value}, which {dtype} cannot hold")
    number: np.generic = dtype.type(value)
    return number


def seed_argument(seed: Any) -> int | None:
    return None if seed is None else integer_argument("seed", seed)


def seeding_argument(seed: Any) -> Seeding:
    number = seed_argument(seed)
    return Seeding(number, base_seeds(number))


def parallelism(calls: int | None) -> int | None:
    return calls if calls in (None, AUTOTUNE) else integer_argument("num_parallel_calls", calls, 1)


def function_argument(name: str, function: Any) -> Any:
    if not callable(function):
        raise StructureError(f"{name} must be callable, not {type(function).__name__}")
    return function


def check_name(name: Any) -> None:
    if not isinstance(name, str | None):
        raise StructureError(f"name must be text, not {name!r:.60}")
