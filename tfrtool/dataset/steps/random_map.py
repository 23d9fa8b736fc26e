"""random_map: a map whose function gets a generator of random numbers for each element."""

from typing import Any

import numpy as np

from tfrtool.dataset.steps.drawing import Drawing, Placed
from tfrtool.dataset.steps.mapping import Map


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
