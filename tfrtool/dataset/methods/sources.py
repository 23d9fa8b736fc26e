"""The static methods that start a pipeline."""

import builtins
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from tfrtool import storage
from tfrtool.dataset.arguments import (
    function_argument,
    integer_argument,
    number_argument,
)
from tfrtool.dataset.conversion import to_element, to_tensor
from tfrtool.dataset.methods.base import Methods, dataset_of, deferrable
from tfrtool.dataset.specs import TensorSpec, specs_from
from tfrtool.dataset.steps.combine import Zip
from tfrtool.dataset.steps.memory import Counter, Generated, Range, Slices, Tensors
from tfrtool.dataset.structure import leaves, map_leaves, read_only
from tfrtool.errors import StructureError, UsageError
from tfrtool.example.arrays import as_dtype
from tfrtool.records.inputs import as_names, list_paths
from tfrtool.storage import PathArg

if TYPE_CHECKING:
    from tfrtool.dataset.dataset import Dataset


class SourceMethods(Methods):
    @staticmethod
    @deferrable
    def range(*args: int, output_type: Any = "int64", name: str | None = None) -> "Dataset":
        """The numbers of Python's `range(*args)`."""
        numbers = [integer_argument("an argument of range", each) for each in args]
        if not 1 <= len(numbers) <= 3 or numbers[2:] == [0]:
            raise UsageError("range takes a stop, or a start, a stop and a step that is not 0")
        return dataset_of(Range(builtins.range(*numbers), as_dtype(output_type)))

    @staticmethod
    @deferrable
    def counter(
        start: float = 0, step: float = 1, dtype: Any = "int64", name: str | None = None
    ) -> "Dataset":
        """The numbers from `start`, `step` apart, without end."""
        kind = as_dtype(dtype)
        return dataset_of(
            Counter(number_argument("start", start, kind), number_argument("step", step, kind))
        )

    @staticmethod
    @deferrable
    def from_tensors(tensors: Any, name: str | None = None) -> "Dataset":
        """One element."""
        return dataset_of(Tensors(read_only(to_element(tensors))))

    @staticmethod
    @deferrable
    def from_tensor_slices(tensors: Any, name: str | None = None) -> "Dataset":
        """The slices along the first axis. Tuples and dicts are structure; a list is an array."""
        step = Slices(read_only(to_element(tensors)))
        step.cardinality()  # refuses first dimensions that differ
        return dataset_of(step)

    @staticmethod
    @deferrable
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Iterable[Any] | None = None,
        output_signature: Any = None,
        name: str | None = None,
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
        return dataset_of(
            Generated(function_argument("generator", generator), arguments, signature, exact)
        )

    @staticmethod
    @deferrable
    @storage.takes_options
    def list_files(
        file_pattern: PathArg | Iterable[PathArg],
        shuffle: bool | None = None,
        seed: int | None = None,
        name: str | None = None,
        *,
        storage_options: storage.StorageOptions | None = None,
    ) -> "Dataset":
        """The paths of files, globs, folders or `name@N`, as bytes. They are shuffled by default.

        A reader that `interleave` or `flat_map` makes of a path gets the file as it is now.
        """
        paths = sorted(path for each in as_names(file_pattern) for path in list_paths(each))
        names = read_only(to_element([os.fsencode(path) for path in paths]))
        dataset = dataset_of(Slices(names, tuple(map(storage.pin, paths))))
        return dataset if shuffle is False else dataset.shuffle(max(len(paths), 1), seed)

    @staticmethod
    @deferrable
    def zip(*datasets: Any, name: str | None = None) -> "Dataset":
        """An element of each dataset at a time, nested as they are, until the shortest ends."""
        nested = datasets[0] if len(datasets) == 1 else datasets
        if not datasets or not all(isinstance(each, Methods) for each in leaves(nested)):
            raise StructureError("zip takes datasets, in tuples and dicts but not in lists")
        return dataset_of(Zip(map_leaves(lambda dataset: dataset._step, nested)))
