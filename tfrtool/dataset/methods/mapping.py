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
    seed_argument,
)
from tfrtool.dataset.auto_schema import with_schema
from tfrtool.dataset.context import DrawSeeding
from tfrtool.dataset.conversion import to_element
from tfrtool.dataset.methods.base import Methods, dataset_of, deferrable
from tfrtool.dataset.step import AUTOTUNE
from tfrtool.dataset.steps.combine import Repeat, Zip
from tfrtool.dataset.steps.decode import Decode, RandomDecode
from tfrtool.dataset.steps.interleave import Interleave
from tfrtool.dataset.steps.mapping import Map, RandomMap
from tfrtool.dataset.steps.memory import Range
from tfrtool.dataset.steps.parse import Parse
from tfrtool.dataset.steps.random_parse import RandomParse
from tfrtool.dataset.steps.scan import Scan
from tfrtool.dataset.structure import copied
from tfrtool.parsing.leaves import LeafDecoder
from tfrtool.parsing.specs import Features, Parser
from tfrtool.parsing.tfds_pictures import PictureDecoder
from tfrtool.schema import tfds_features
from tfrtool.schema.schema import AUTO, Schema, SchemaArg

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
        seed: int | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """Parse records, or batches of them, by a schema in any form or a dict of feature specs.

        `"auto"` infers the schema now, from the first records. `seed` sets the draws of the
        schema's random transforms.
        """
        step = self._step
        if isinstance(features, str) and features == AUTO:
            step, features = with_schema(step, AUTO)
        parser, calls, seed = Parser(features), parallelism(num_parallel_calls), seed_argument(seed)
        if parser.schema.is_random:
            return dataset_of(RandomParse(step, parser, calls, seeding=DrawSeeding(seed)))
        return dataset_of(Parse(step, parser, calls))

    @deferrable
    def decode(
        self,
        schema: SchemaArg | tfds_features.Features,
        seed: int | None = None,
        num_parallel_calls: int | None = AUTOTUNE,
        *,
        name: str | None = None,
    ) -> "Dataset":
        """Apply a schema's decoders and transforms to bytes that are parsed already.

        The bytes may have any leading axes. A name joins the keys of nested dicts with `/`.
        The `features` of `dataset_info` serve as a schema too, and decode pictures as `load` does.
        """
        calls, seed = parallelism(num_parallel_calls), seed_argument(seed)
        if isinstance(schema, tfds_features.Features):
            return dataset_of(Decode(self._step, PictureDecoder(schema), calls))
        decoder = LeafDecoder(Schema.load(schema))
        if decoder.random_names:
            return dataset_of(RandomDecode(self._step, decoder, calls, seeding=DrawSeeding(seed)))
        return dataset_of(Decode(self._step, decoder, calls))

    @deferrable
    def random_map(
        self,
        fn: Callable[[Any, "np.random.Generator"], Any],
        seed: int | None = None,
        num_parallel_calls: int | None = None,
        *,
        name: str | None = None,
    ) -> "Dataset":
        """Apply `fn(element, generator)`, with a NumPy generator that is the element's own.

        Its numbers depend only on the seed, the pass and the element's place in the stream.
        """
        function, calls = function_argument("fn", fn), parallelism(num_parallel_calls)
        return dataset_of(
            RandomMap(self._step, function, calls, seeding=DrawSeeding(seed_argument(seed)))
        )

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

    @deferrable
    def scan(
        self, initial_state: Any, scan_func: Callable[[Any, Any], Any], name: str | None = None
    ) -> "Dataset":
        """A map with a state: `scan_func(state, element)` returns `(new_state, new_element)`."""
        function = function_argument("scan_func", scan_func)
        return dataset_of(Scan(self._step, function, copied(to_element(initial_state))))
