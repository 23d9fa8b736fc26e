"""The methods that compute new elements."""

import builtins
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tfrtool.dataset.arguments import (
    DEFAULT_CYCLE_LENGTH,
    function_argument,
    integer_argument,
    parallelism,
)
from tfrtool.dataset.methods.base import Methods, dataset_of, deferrable
from tfrtool.dataset.step import AUTOTUNE
from tfrtool.dataset.steps.combine import Repeat, Zip
from tfrtool.dataset.steps.interleave import Interleave
from tfrtool.dataset.steps.mapping import Map
from tfrtool.dataset.steps.memory import Range
from tfrtool.dataset.steps.parse import Parse
from tfrtool.parsing.specs import Features, Parser

if TYPE_CHECKING:
    from tfrtool.dataset.dataset import Dataset


class MappingMethods(Methods):
    @deferrable
    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        *,
        name: str | None = None,
    ) -> "Dataset":
        """Apply a function, on threads if asked. The order is always kept."""
        calls = parallelism(num_parallel_calls)
        return dataset_of(Map(self._step, function_argument("map_func", map_func), calls))

    @deferrable
    def parse(
        self,
        features: Features,
        num_parallel_calls: int | None = AUTOTUNE,
        *,
        name: str | None = None,
    ) -> "Dataset":
        """Parse records, or batches of them, by a schema in any form or a dict of feature specs."""
        return dataset_of(Parse(self._step, Parser(features), parallelism(num_parallel_calls)))

    @deferrable
    def flat_map(self, map_func: Callable[..., "Dataset"], name: str | None = None) -> "Dataset":
        """The datasets that `map_func` makes of each element, one after another."""
        return self.interleave(map_func, cycle_length=1)

    @deferrable
    def interleave(
        self,
        map_func: Callable[..., "Dataset"],
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """`block_length` elements in turn from each of `cycle_length` datasets made by `map_func`.

        With `num_parallel_calls`, each open dataset is read ahead on a thread, in the same order.
        """
        calls = parallelism(num_parallel_calls)
        if cycle_length in (None, AUTOTUNE):
            cycle_length = max(DEFAULT_CYCLE_LENGTH, calls or 0)
        cycle = integer_argument("cycle_length", cycle_length, max(calls or 1, 1))
        block = integer_argument("block_length", 1 if block_length is None else block_length, 1)
        function = function_argument("map_func", map_func)
        return dataset_of(Interleave(self._step, function, cycle, block, calls is not None))

    @deferrable
    def enumerate(self, start: int = 0, name: str | None = None) -> "Dataset":
        """Pairs of an int64 count and an element."""
        first = integer_argument("start", start)
        numbers = Range(builtins.range(first, first + 2**62), np.dtype(np.int64))
        return dataset_of(Zip((Repeat(numbers, None), self._step)))
