"""decode: a schema's decoders and transforms, for bytes that are parsed already."""

from collections.abc import Iterator
from typing import Any

from tfrtool.dataset.applying import map_cursor
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.items import Item
from tfrtool.dataset.probe import first_elements, spec_covering
from tfrtool.dataset.specs import TensorSpec
from tfrtool.dataset.step import Cursor, State, Transformation
from tfrtool.dataset.steps.drawing import Drawing, Placed
from tfrtool.dataset.steps.parse import schema_digest
from tfrtool.dataset.structure import tuple_like
from tfrtool.errors import StructureError
from tfrtool.example.arrays import BYTES
from tfrtool.parsing.draws import Draws
from tfrtool.parsing.leaves import LeafDecoder
from tfrtool.parsing.tfds_pictures import PictureDecoder


class Decode(Transformation):
    saved_name = "Decode"
    works_per_element = True
    decoder: LeafDecoder | PictureDecoder
    num_parallel_calls: int | None

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return map_cursor(self.open_input(context, state), self._apply, self.num_parallel_calls)

    def _apply(self, item: Item) -> Item:
        element, origin, row = item
        draws = []
        if isinstance(element, Placed):
            element, seeds, places = element
            draws = [Draws(seeds, place) for place in places]
        decoded = self.decoder.decode(_named_leaves(element), draws)
        return _with_leaves(element, decoded), origin, row

    def spec(self, probe: bool) -> Any:
        if not self.decoder.has_known_types:
            return spec_covering(first_elements(self, probe))
        given = self.input.spec(probe)
        specs, found = _named_leaves(given), {}
        for key, empty in self.decoder.empty_columns(specs).items():
            if specs[key].dtype != BYTES:
                raise self.decoder.not_bytes(key, specs[key].dtype)
            outer, inner = specs[key].shape, [size or None for size in empty.shape[1:]]
            found[key] = TensorSpec(None if outer is None else (*outer, *inner), empty.dtype)
        return _with_leaves(given, found)

    def arguments(self) -> Iterator[object]:
        yield from (schema_digest(self.decoder.schema), self.num_parallel_calls)


class RandomDecode(Drawing, Decode):
    saved_name = "RandomDecode"
    decoder: LeafDecoder

    def places_in(self, element: Any) -> tuple[int, ...]:
        try:
            return self.decoder.record_counts(_named_leaves(element))
        except StructureError:  # decoding raises it again, in its turn
            return (0,) * len(self.decoder.random_names)

    def has_one_place_each(self) -> bool:
        return False


def _named_leaves(element: Any, key: str = "") -> dict[str, Any]:
    """The leaves that are inside dicts, by their keys joined with `/`. A tuple adds no key."""
    if isinstance(element, dict):
        parts = [_named_leaves(part, _joined(key, name)) for name, part in element.items()]
    elif isinstance(element, tuple):
        parts = [_named_leaves(part, key) for part in element]
    else:
        return {key: element} if key else {}
    found: dict[str, Any] = {}
    for part in parts:
        # Two leaves of one name are harmless, unless the schema names them.
        found |= {name: None if name in found else leaf for name, leaf in part.items()}
    return found


def _with_leaves(element: Any, new: dict[str, Any], key: str = "") -> Any:
    if isinstance(element, dict):
        return {name: _with_leaves(part, new, _joined(key, name)) for name, part in element.items()}
    if isinstance(element, tuple):
        return tuple_like(element, [_with_leaves(part, new, key) for part in element])
    return new.get(key, element)


def _joined(key: str, name: object) -> str:
    return f"{key}/{name}" if key else str(name)
