"""Decoding the pictures that `load` left as bytes, as it would have decoded them itself."""

from collections.abc import Mapping, Sequence
from typing import Any

from tfrtool.errors import DataError, ParseError, StructureError
from tfrtool.example.arrays import BYTES, object_array
from tfrtool.example.ragged import flat_values
from tfrtool.parsing.decoding import no_values
from tfrtool.parsing.draws import Draws
from tfrtool.parsing.leaves import LeafDecoder, place_of, shaped_like
from tfrtool.parsing.tfds import decoded_pictures, dtype_of, gathered
from tfrtool.schema.tfds_features import Feature, Features
from tfrtool.text import listed

_PADDING_HINT = "If this is padding, decode before padded_batch, or use ragged_batch."


class PictureDecoder:
    """What LeafDecoder is for a schema. Pictures that the elements lack are passed over."""

    has_known_types = True
    not_bytes = staticmethod(LeafDecoder.not_bytes)

    def __init__(self, features: Features) -> None:
        self.schema = features
        self._pictures = {key: leaf for key, leaf in features.leaves() if leaf.is_picture}

    def _among(self, leaves: Mapping[str, Any]) -> dict[str, Feature]:
        found = {key: leaf for key, leaf in self._pictures.items() if leaves.get(key) is not None}
        if not found:
            raise StructureError(
                f"the elements have none of the pictures {listed(self._pictures, 5)}".rstrip(),
                hint=f"They have {listed(leaves, 5)}. Give features nested as the elements are, "
                'such as features["steps"] for single steps, and make tuples only afterwards.',
            )
        return found

    def empty_columns(self, leaves: Mapping[str, Any]) -> dict[str, Any]:
        found = self._among(leaves).items()
        return {key: no_values(leaf.shape[-3:], dtype_of(leaf)) for key, leaf in found}

    def decode(self, leaves: Mapping[str, Any], draws: Sequence[Draws]) -> dict[str, Any]:
        found = self._among(leaves).items()
        return {key: self._decode(key, feature, leaves[key]) for key, feature in found}

    def _decode(self, key: str, feature: Feature, leaf: Any) -> Any:
        values = object_array([leaf]) if isinstance(leaf, bytes) else flat_values(leaf)
        if values.dtype != BYTES or set(map(type, values)) - {bytes}:
            raise self.not_bytes(key, values.dtype)
        pictures: list[Any] = []
        try:
            pictures.extend(decoded_pictures(feature, values))
        except DataError as error:
            place = place_of(leaf, len(pictures))
            hint = error.hint if values[len(pictures)] else _PADDING_HINT
            raise ParseError(error.reason, place, feature=key, hint=hint) from error
        if isinstance(leaf, bytes):
            return pictures[0]
        return shaped_like(leaf, gathered(pictures, feature.shape[-3:], dtype_of(feature)))
