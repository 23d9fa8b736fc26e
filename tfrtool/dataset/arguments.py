"""Checks of the arguments that several of a pipeline's steps take."""

import operator
from typing import Any

from tfrtool.dataset.step import AUTOTUNE
from tfrtool.errors import StructureError, UsageError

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


def parallelism(calls: int | None) -> int | None:
    return calls if calls in (None, AUTOTUNE) else integer_argument("num_parallel_calls", calls, 1)


def function_argument(name: str, function: Any) -> Any:
    if not callable(function):
        raise StructureError(f"{name} must be callable, not {type(function).__name__}")
    return function


def check_name(name: Any) -> None:
    if not isinstance(name, str | None):
        raise StructureError(f"name must be text, not {name!r:.60}")
