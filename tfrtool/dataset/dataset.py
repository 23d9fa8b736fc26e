"""Dataset: the public face of a pipeline. Each method checks its arguments and adds one step."""

import builtins
import functools
import operator
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, ParamSpec

import numpy as np

from tfrtool import storage
from tfrtool.dataset.context import IteratorContext, Seeding, warn_if_unseeded
from tfrtool.dataset.iterator import Iterator
from tfrtool.dataset.placeholder import Unbound, placeholder_names
from tfrtool.dataset.random import base_seeds
from tfrtool.dataset.step import AUTOTUNE, Step, UnknownSpec
from tfrtool.dataset.steps.batching import Batch, PaddedBatch, Unbatch
from tfrtool.dataset.steps.cache import Cache
from tfrtool.dataset.steps.combine import Concatenate, Repeat, Zip
from tfrtool.dataset.steps.files import Records
from tfrtool.dataset.steps.interleave import Interleave
from tfrtool.dataset.steps.mapping import Map
from tfrtool.dataset.steps.memory import Generated, IndexedSource, Range, Slices, Tensors
from tfrtool.dataset.steps.parse import Parse
from tfrtool.dataset.steps.prefetch import Prefetch
from tfrtool.dataset.steps.select import Filter, Stride, Take
from tfrtool.dataset.steps.shuffle import WHOLE_INPUT, Shuffle, ShuffleAll
from tfrtool.dataset.structure import (
    TensorSpec,
    leaves,
    map_leaves,
    read_only,
    specs_from,
    to_element,
    to_tensor,
)
from tfrtool.errors import StructureError, TfrtoolError, UsageError
from tfrtool.example.arrays import as_dtype
from tfrtool.parsing.specs import Features, Parser
from tfrtool.records.inputs import as_names, match_files
from tfrtool.records.offsets import require_seekable
from tfrtool.storage import PathArg

P = ParamSpec("P")

# TensorFlow takes the number of cores, which makes the order depend on the machine.
DEFAULT_CYCLE_LENGTH = 8

_MAX_SHUFFLE_BUFFER = 2**30


def deferrable(make: Callable[P, "Dataset"]) -> Callable[P, "Dataset"]:
    """Decorate a dataset's maker, so that a call with placeholders waits for their values."""

    @functools.wraps(make)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> "Dataset":
        if placeholder_names((args, kwargs)):
            return Dataset(Unbound(make, args, kwargs))
        return make(*args, **kwargs)

    return wrapper


def integer_argument(name: str, value: Any, least: int | None = None) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise StructureError(f"{name} must be a whole number, not {value!r}") from None
    if least is not None and number < least:
        raise UsageError(f"{name} must be at least {least}, not {number}")
    return number


def _parallelism(calls: int | None) -> int | None:
    return calls if calls in (None, AUTOTUNE) else integer_argument("num_parallel_calls", calls, 1)


def _callable(name: str, function: Any) -> Any:
    if not callable(function):
        raise StructureError(f"{name} must be callable, not {type(function).__name__}")
    return function


def _checked(step: Step) -> "Dataset":
    """The step as a Dataset. A misfit of shapes or types that is known already is raised now."""
    with suppress(UnknownSpec):
        step.spec(probe=False)
    return Dataset(step)


class Dataset:
    """A lazy sequence of elements, with tf.data's names and meanings.

    Start from a static method or a file dataset. A dataset never changes: methods return new ones.
    """

    def __init__(self, _step: Step) -> None:
        self._step = _step

    # Sources

    @staticmethod
    @deferrable
    def range(*args: int, output_type: Any = "int64") -> "Dataset":
        """The numbers of Python's `range(*args)`."""
        numbers = [integer_argument("an argument of range", each) for each in args]
        if not 1 <= len(numbers) <= 3 or numbers[2:] == [0]:
            raise UsageError("range takes a stop, or a start, a stop and a step that is not 0")
        return Dataset(Range(builtins.range(*numbers), as_dtype(output_type)))

    @staticmethod
    @deferrable
    def from_tensors(tensors: Any) -> "Dataset":
        """One element."""
        return Dataset(Tensors(read_only(to_element(tensors))))

    @staticmethod
    @deferrable
    def from_tensor_slices(tensors: Any) -> "Dataset":
        """The slices along the first axis. Tuples and dicts are structure; a list is an array."""
        step = Slices(read_only(to_element(tensors)))
        step.cardinality()  # refuses first dimensions that differ
        return Dataset(step)

    @staticmethod
    @deferrable
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Iterable[Any] | None = None,
        output_signature: Any = None,
    ) -> "Dataset":
        """What `generator(*args)` yields, checked and converted. Each pass calls it anew."""
        if (output_signature is None) == (output_types is None):
            raise StructureError("give output_signature, or output_types with any output_shapes")
        signature, exact = output_signature, output_signature is None
        if signature is None:
            signature = specs_from(output_types, output_shapes)
        elif not all(isinstance(spec, TensorSpec) for spec in leaves(signature)):
            raise StructureError("output_signature must be TensorSpecs, in tuples and dicts")
        arguments = tuple(map(to_tensor, () if args is None else args))
        return Dataset(Generated(_callable("generator", generator), arguments, signature, exact))

    @staticmethod
    @deferrable
    def zip(*datasets: Any) -> "Dataset":
        """An element of each dataset at a time, nested as they are, until the shortest ends."""
        nested = datasets[0] if len(datasets) == 1 else datasets
        if not datasets or not all(isinstance(each, Dataset) for each in leaves(nested)):
            raise StructureError("zip takes datasets, in tuples and dicts but not in lists")
        return Dataset(Zip(map_leaves(lambda dataset: dataset._step, nested)))

    @staticmethod
    @deferrable
    @storage.takes_options
    def list_files(
        file_pattern: PathArg | Iterable[PathArg],
        shuffle: bool | None = None,
        seed: int | None = None,
        *,
        storage_options: storage.StorageOptions | None = None,
    ) -> "Dataset":
        """The paths that match, as bytes. As in TensorFlow, they are shuffled by default.

        A reader that `interleave` or `flat_map` makes of a path gets the file as it is now.
        """
        paths = sorted(path for name in as_names(file_pattern) for path in match_files(name))
        names = read_only(to_element([os.fsencode(path) for path in paths]))
        dataset = Dataset(Slices(names, tuple(map(storage.pin, paths))))
        return dataset if shuffle is False else dataset.shuffle(max(len(paths), 1), seed)

    # Transformations

    @deferrable
    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
    ) -> "Dataset":
        """Apply a function, on threads if asked. The order is always kept."""
        calls = _parallelism(num_parallel_calls)
        return Dataset(Map(self._step, _callable("map_func", map_func), calls))

    @deferrable
    def parse(self, features: Features, num_parallel_calls: int | None = AUTOTUNE) -> "Dataset":
        """Parse records, or batches of them, by a schema in any form or a dict of feature specs."""
        return Dataset(Parse(self._step, Parser(features), _parallelism(num_parallel_calls)))

    @deferrable
    def filter(self, predicate: Callable[..., Any]) -> "Dataset":
        """The elements for which `predicate` is true."""
        return Dataset(Filter(self._step, _callable("predicate", predicate)))

    @deferrable
    def flat_map(self, map_func: Callable[..., "Dataset"]) -> "Dataset":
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
    ) -> "Dataset":
        """`block_length` elements in turn from each of `cycle_length` datasets made by `map_func`.

        With `num_parallel_calls`, each open dataset is read ahead on a thread, in the same order.
        """
        calls = _parallelism(num_parallel_calls)
        if cycle_length in (None, AUTOTUNE):
            cycle_length = max(DEFAULT_CYCLE_LENGTH, calls or 0)
        cycle = integer_argument("cycle_length", cycle_length, max(calls or 1, 1))
        block = integer_argument("block_length", 1 if block_length is None else block_length, 1)
        function = _callable("map_func", map_func)
        return Dataset(Interleave(self._step, function, cycle, block, calls is not None))

    @deferrable
    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
    ) -> "Dataset":
        """Stack elements along a new first axis. The last two arguments change nothing."""
        size, step = integer_argument("batch_size", batch_size, 1), self._step
        if isinstance(step, Parse) and step.input.yields_records():  # parsing batches is far faster
            return Dataset(replace(step, input=Batch(step.input, size, bool(drop_remainder))))
        return Dataset(Batch(step, size, bool(drop_remainder)))

    @deferrable
    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
    ) -> "Dataset":
        """Batch, padding each axis to a given size or, for None, to the longest in the batch."""
        size = integer_argument("batch_size", batch_size, 1)
        step = PaddedBatch(self._step, size, bool(drop_remainder), padded_shapes, padding_values)
        return _checked(step)

    @deferrable
    def unbatch(self) -> "Dataset":
        """Split each element along its first axis."""
        with suppress(UnknownSpec):
            if any(leaf.shape == () for leaf in leaves(self._step.spec(probe=False))):
                raise StructureError("unbatch needs arrays with at least one axis, not scalars")
        return Dataset(Unbatch(self._step))

    @deferrable
    def shuffle(
        self,
        buffer_size: int | str,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
    ) -> "Dataset":
        """Shuffle through a buffer. With a seed, the order is exactly tf.data's.

        `"all"` shuffles uncompressed record files fully, holding their offsets only.
        """
        seed = None if seed is None else integer_argument("seed", seed)
        seeding = Seeding(seed, base_seeds(seed))
        step, reshuffle = self._step, reshuffle_each_iteration is not False
        if buffer_size == "all" and isinstance(step, Records):
            for path in step.files.paths:
                require_seekable(path, "a full shuffle")
            return Dataset(ShuffleAll(step, seeding, reshuffle))
        if buffer_size == "all" and not isinstance(step, IndexedSource):
            raise UsageError(
                'shuffle("all") must come right after TFRecordDataset or an in-memory source',
                hint="Move it there. A buffer_size of -2 holds any input in memory instead.",
            )
        if buffer_size in ("all", -2):
            return Dataset(Shuffle(step, seeding, reshuffle, WHOLE_INPUT))
        if (size := integer_argument("buffer_size", buffer_size, 1)) > _MAX_SHUFFLE_BUFFER:
            raise UsageError("buffer_size is over 2**30", hint='For a full shuffle, pass "all".')
        return Dataset(Shuffle(step, seeding, reshuffle, size))

    @deferrable
    def repeat(self, count: int | None = None) -> "Dataset":
        """`count` passes, or for ever when it is None or negative."""
        passes = -1 if count is None else integer_argument("count", count)
        if passes == 0:
            return self.take(0)
        return Dataset(Repeat(self._step, None if passes < 0 else passes))

    @deferrable
    def take(self, count: int) -> "Dataset":
        """The first `count` elements, or all for -1."""
        count = integer_argument("count", count)
        return Dataset(Take(self._step, count) if count >= 0 else self._step)

    @deferrable
    def skip(self, count: int) -> "Dataset":
        """All but the first `count` elements, or none for -1."""
        count = integer_argument("count", count)
        return Dataset(Stride(self._step, count, 1)) if count >= 0 else self.take(0)

    @deferrable
    def shard(self, num_shards: int, index: int) -> "Dataset":
        """The elements whose position is `index` modulo `num_shards`."""
        shards = integer_argument("num_shards", num_shards, 1)
        first = integer_argument("index", index, 0)
        if first >= shards:
            raise UsageError(f"index must be below num_shards, which is {shards}, not {first}")
        if shards > 1:
            warn_if_unseeded(self._step.seedings())
        return Dataset(Stride(self._step, first, shards))

    @deferrable
    def concatenate(self, dataset: "Dataset") -> "Dataset":
        """This dataset, then another with the same nesting and dtypes."""
        if not isinstance(dataset, Dataset):
            raise StructureError(f"concatenate takes a Dataset, not {type(dataset).__name__}")
        return _checked(Concatenate(self._step, dataset._step))

    @deferrable
    def enumerate(self, start: int = 0) -> "Dataset":
        """Pairs of an int64 count and an element."""
        first = integer_argument("start", start)
        numbers = Range(builtins.range(first, first + 2**62), np.dtype(np.int64))
        return Dataset(Zip((Repeat(numbers, None), self._step)))

    @deferrable
    def cache(self, filename: PathArg = "") -> "Dataset":
        """Keep the first complete pass, in memory or in the named file, and replay it."""
        path = os.fsdecode(filename)
        return Dataset(Cache(self._step, storage.pinned(path) if path else None))

    @deferrable
    def prefetch(self, buffer_size: int) -> "Dataset":
        """Prepare up to `buffer_size` elements ahead, on a thread."""
        size = integer_argument("buffer_size", buffer_size, AUTOTUNE)
        return Dataset(Prefetch(self._step, size) if size else self._step)

    def apply(self, transformation_func: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        """`transformation_func(self)`, for use in a chain."""
        return transformation_func(self)

    # Facts

    def cardinality(self) -> int:
        """The number of elements, or INFINITE_CARDINALITY or UNKNOWN_CARDINALITY."""
        return self._step.cardinality()

    def __len__(self) -> int:
        if (count := self.cardinality()) < 0:
            raise StructureError("the dataset's length is infinite, or unknown until it is read")
        return count

    def __bool__(self) -> bool:
        return True

    @functools.cached_property
    def element_spec(self) -> Any:
        """A TensorSpec for each component. After a `map`, it is found from the first results."""
        return self._step.spec(probe=True)

    @property
    def output_types(self) -> Any:
        return map_leaves(lambda spec: spec.dtype, self.element_spec)

    @property
    def output_shapes(self) -> Any:
        return map_leaves(lambda spec: spec.shape, self.element_spec)

    def __repr__(self) -> str:
        # Printing must not draw from a generator, which may be good for one pass only.
        probe = not any(isinstance(step, Generated) for step in self._step.upstream())
        try:
            return f"<Dataset element_spec={self._step.spec(probe)}>"
        except (TfrtoolError, UnknownSpec):
            return "<Dataset element_spec=unknown>"

    # Iterators

    def __iter__(self) -> Iterator:
        return Iterator._over(self._step, IteratorContext())

    def as_numpy_iterator(self) -> Iterator:
        """The same as `iter(dataset)`: the elements are NumPy values already."""
        return iter(self)

    def make_one_shot_iterator(self) -> Iterator:
        """An iterator that needs no initialising and cannot restart."""
        return Iterator._over(self._step, IteratorContext(first_pass=0))

    def make_initializable_iterator(self) -> Iterator:
        """An iterator that `initialize(**placeholders)` starts, and starts again."""
        return Iterator._over(self._step, None)
