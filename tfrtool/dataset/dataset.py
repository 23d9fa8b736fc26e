"""Dataset: the public face of a pipeline. The methods that add a step are in `methods/`."""

import functools
from collections.abc import Callable
from typing import Any

from tfrtool.dataset.arguments import check_name, function_argument
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.conversion import to_element
from tfrtool.dataset.iterator import Iterator
from tfrtool.dataset.methods.batching import BatchingMethods
from tfrtool.dataset.methods.grouping import GroupingMethods
from tfrtool.dataset.methods.mapping import MappingMethods
from tfrtool.dataset.methods.mixing import MixingMethods
from tfrtool.dataset.methods.ordering import OrderingMethods
from tfrtool.dataset.methods.selecting import SelectingMethods
from tfrtool.dataset.methods.sources import SourceMethods
from tfrtool.dataset.probe import spec_if_harmless
from tfrtool.dataset.step import Step
from tfrtool.dataset.steps.scan import next_state
from tfrtool.dataset.structure import copied, map_leaves
from tfrtool.errors import StructureError


class Dataset(
    SourceMethods,
    MixingMethods,
    GroupingMethods,
    MappingMethods,
    BatchingMethods,
    SelectingMethods,
    OrderingMethods,
):
    """A lazy sequence of elements, with tf.data's names and meanings.

    Start from a static method or a file dataset. A dataset never changes: methods return new ones.
    """

    def __init__(self, _step: Step) -> None:
        self._step = _step

    def apply(self, transformation_func: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        """`transformation_func(self)`, for use in a chain."""
        return transformation_func(self)

    def reduce(
        self, initial_state: Any, reduce_func: Callable[[Any, Any], Any], name: str | None = None
    ) -> Any:
        """Read the whole dataset, and return the last `state = reduce_func(state, element)`."""
        check_name(name)
        function = function_argument("reduce_func", reduce_func)
        state = copied(to_element(initial_state))
        with iter(self) as elements:
            for element in elements:
                state = next_state(state, function(state, element))
        return state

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
        spec = spec_if_harmless(self._step)
        return f"<Dataset element_spec={'unknown' if spec is None else spec}>"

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
