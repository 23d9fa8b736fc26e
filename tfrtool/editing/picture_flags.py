"""What repack's picture flags ask of one picture. Where a flag is left out, the picture decides."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

from tfrtool.images.decode import Encoded
from tfrtool.images.geometry import oriented_size, place
from tfrtool.images.prepare import LOST_DEPTH, Prepared, prepare_opened
from tfrtool.images.recipe import Recipe, parse_colour, parse_image_size

_MODES = {1: "gray", 2: "rgba", 3: "rgb", 4: "rgba"}  # by the number of channels
_OWN_MODES = {"gray": ("L", "I;16", "I"), "rgb": ("RGB",), "rgba": ("RGBA",), "binary": ()}
_LOSSES = {
    LOST_DEPTH: "16 bits a channel were scaled to 8. Only grey keeps them, as a PNG or raw.",
    "animated": "only the first frame of an animation was kept.",
}
_APPLIED_TURN = "the picture was turned by its EXIF tag, since the record states the turned size."
_IGNORED_TURN = (
    "the picture's EXIF turn was ignored, as TensorFlow's decoder ignores it, and its tag is gone. "
    "`tfrtool create` turns pictures upright."
)


class Plan(NamedTuple):
    """An open picture, and what is to become of it."""

    source: Encoded
    data: bytes
    stored_as: str
    orientation: int
    recipe: Recipe
    as_it_is: Prepared | None  # the result, if the picture needs no change


@dataclass(frozen=True)
class PictureFlags:
    recipe: Recipe  # its mode, encoding and quality count only if they are among `given`
    given: frozenset[str]

    @classmethod
    def parse(cls, flags: dict[str, Any]) -> Self:
        """`flags` are the fields of a Recipe that were given, as `create` takes them."""
        fields = {"size": "none", "background": "white", "mode": None, "encode": "png", **flags}
        fields["size"] = parse_image_size(fields["size"])
        fields["background"] = parse_colour(fields["background"])
        return cls(Recipe(**fields), frozenset(flags))

    def plan(self, source: Encoded, data: bytes, stored_as: str, orientation: int) -> Plan:
        recipe = self._recipe_for(source, stored_as)
        size = oriented_size(source.size, orientation)
        placement, as_it_is = place(size, recipe.size, recipe.fit), None
        if placement.is_scaling and placement.canvas == size and self._suits(source, stored_as):
            as_it_is = Prepared(data, stored_as, source.channels, placement, source.size, 1, ())
        return Plan(source, data, stored_as, orientation, recipe, as_it_is)

    def apply(self, plan: Plan, notes: set[str]) -> Prepared:
        """Prepare a picture. If it is as the flags want it, the result has its own bytes."""
        source, data, stored_as, orientation, recipe, as_it_is = plan
        if "quality" in self.given and recipe.encode in ("raw", "png"):
            notes.add("--quality had no effect, since it is for JPEGs. Add --encode jpeg.")
        if as_it_is:
            return as_it_is
        image = prepare_opened(source, b"" if stored_as == "raw" else data, orientation, recipe)
        notes.update(_LOSSES[name] for name in image.conversions if name in _LOSSES)
        if orientation != 1:
            notes.add(_APPLIED_TURN)
        elif image.data is not data and source.orientation() != 1:
            notes.add(_IGNORED_TURN)
        if "encode" not in self.given and image.format != stored_as:
            notes.add(f"a {stored_as.upper()} picture became a {image.format.upper()}.")
        if "mode" not in self.given and source.mode not in _OWN_MODES[str(recipe.mode)]:
            notes.add(f"a picture in Pillow's mode {source.mode} became {recipe.mode}.")
        return image

    def _recipe_for(self, source: Encoded, stored_as: str) -> Recipe:
        mode, encode = self.recipe.mode, self.recipe.encode
        if "encode" not in self.given or (encode, stored_as) == ("original", "raw"):
            fits_jpeg = mode not in ("rgba", "binary")
            encode = (
                stored_as if stored_as == "raw" or (stored_as == "jpeg" and fits_jpeg) else "png"
            )
        if mode is None:
            mode = _MODES[source.channels]
            if encode == "jpeg" and mode == "rgba":
                mode = "gray" if source.channels == 2 else "rgb"
        is_deep = source.mode.startswith("I") and mode == "gray" and encode in ("raw", "png")
        return _settled(self.recipe, mode, encode, "uint16" if is_deep else "uint8")

    def _suits(self, source: Encoded, stored_as: str) -> bool:
        """Whether the picture has the encoding and the mode that were asked for."""
        mode, encode = self.recipe.mode, self.recipe.encode
        if encode == "original":
            has_encoding = stored_as in ("raw", "jpeg", "png")
        else:
            has_encoding = "encode" not in self.given or encode == stored_as
            has_encoding &= not (stored_as == "jpeg" and "quality" in self.given)
        if mode is None:
            return has_encoding
        return has_encoding and source.mode in _OWN_MODES[mode] and _MODES[source.channels] == mode


@lru_cache  # a Recipe checks itself when it is made, which is too slow to do for every picture
def _settled(recipe: Recipe, mode: str, encode: str, dtype: str) -> Recipe:
    return replace(recipe, mode=mode, encode=encode, dtype=dtype)
