"""A record's pictures as a schema's transform leaves them, in colours that people can see."""

from dataclasses import dataclass, replace

from PIL import Image

from tfrtool.errors import NOWHERE
from tfrtool.example.arrays import Array
from tfrtool.gallery.overlay import coloured
from tfrtool.parsing.draws import Draws
from tfrtool.parsing.parser import parse_parts
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema
from tfrtool.schema.transform import Transform


@dataclass(frozen=True)
class Transformed:
    """One feature of a schema, with its geometry and without its normalisation."""

    name: str
    schema: Schema  # only the feature, and the picture that it follows
    draws: Draws
    mask: "Transformed | None" = None  # the one that follows it

    @classmethod
    def of(cls, schema: Schema, name: str, draws: Draws) -> "Transformed | None":
        """None if the feature is best shown as it is stored."""
        field = schema.field_named(name)
        if field is None or not (field.is_mask or field.transform.geometry):
            return None
        features, lists = (
            {key: _geometry_only(part[key]) for key in part if key in (name, field.follows)}
            for part in (schema.features, schema.feature_lists)
        )
        return cls(name, Schema(features, lists), draws)

    @property
    def moves_pixels(self) -> bool:
        return any(field.transform for field in self.schema.all_fields())

    def with_mask(self, schema: Schema, name: str | None) -> "Transformed":
        """Add the mask of this name, if `schema` has it follow this feature."""
        field = schema.field_named(name) if name else None
        if not (name and field and field.follows == self.name):
            return self
        return replace(self, mask=Transformed.of(schema, name, self.draws))

    def pictures(self, number: int, payload: bytes) -> list[Image.Image]:
        field = self.schema.field_named(self.name)
        return list(
            map(coloured if field and field.is_mask else _as_image, self.arrays(number, payload))
        )

    def arrays(self, number: int, payload: bytes) -> list[Array]:
        """The draws are those that `parse` makes for the record of this number."""
        draws = self.draws._replace(first=number)
        features, lists = parse_parts(self.schema, [payload], lambda _: NOWHERE, draws=draws)
        field = self.schema.field_named(self.name)
        assert field
        frames = list((features if self.name in features else lists)[self.name])
        for _ in range(field.repeated + (self.name not in features)):
            frames = [frame for group in frames for frame in group]
        return frames


def _geometry_only(field: Field) -> Field:
    transform = Transform(field.transform.geometry)
    return replace(field, transform=transform, cast=None, scale=None, offset=None)


def _as_image(pixels: Array) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
