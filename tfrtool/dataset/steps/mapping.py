"""map, and random_map, whose function also gets a generator of random numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfrtool.dataset.applying import map_cursor
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.conversion import to_element
from tfrtool.dataset.items import Item
from tfrtool.dataset.probe import spec_covering, trial_elements
from tfrtool.dataset.specs import TensorSpec
from tfrtool.dataset.step import Cursor, State, Transformation
from tfrtool.dataset.steps.drawing import Drawing, Placed
from tfrtool.dataset.structure import call_with, leaves, map_leaves
from tfrtool.errors import StructureError


class Map(Transformation):
    saved_name = "Map"
    works_per_element = True
    function: Callable[..., Any]
    num_parallel_calls: int | None

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return map_cursor(self.open_input(context, state), self._apply, self.num_parallel_calls)

    def call(self, value: Any) -> Any:
        return call_with(self.function, value)

    def _apply(self, item: Item) -> Item:
        result = self.call(item[0])
        if result is None:
            raise StructureError("the map function returned None", hint="Return the new element.")
        return to_element(tuple(result) if type(result) is list else result), item[1], item[2]

    def spec(self, probe: bool) -> Any:
        elements = trial_elements(self.input, probe)
        spec = spec_covering([self._apply((element, None, 0))[0] for element in elements])
        # A size that is not fixed in the input, such as a batch's, is not fixed in the result
        # either. It is recognised there by having the same axis and the same size.
        inputs = zip(leaves(self.input.spec(probe)), leaves(elements[0]), strict=True)
        unfixed = {
            (axis, size)
            for declared, value in inputs
            for axis, size in enumerate(getattr(value, "shape", ()))
            if declared.shape is not None and declared.shape[axis] is None
        }

        def unfix(leaf: TensorSpec) -> TensorSpec:
            if leaf.shape is None:
                return leaf
            sizes = [None if (axis, n) in unfixed else n for axis, n in enumerate(leaf.shape)]
            return TensorSpec(sizes, leaf.dtype)

        return map_leaves(unfix, spec)


class RandomMap(Drawing, Map):
    saved_name = "RandomMap"

    def places_in(self, element: Any) -> tuple[int, ...]:
        return (1,)

    def has_one_place_each(self) -> bool:
        return True

    def call(self, value: Any) -> Any:
        # An element that is tried only to learn the result's shapes has no place.
        element, seeds, places = value if isinstance(value, Placed) else (value, (0, 0), (0,))
        return self.function(element, np.random.default_rng([*seeds, *places]))
