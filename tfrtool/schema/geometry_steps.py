"""The steps of a `transform` that move pixels, with torchvision's meanings.

A step never sees pixels. It tells a Canvas where to crop, resize and flip, so a picture and its
mask get the same geometry from the same random numbers.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

from tfrtool.errors import ParseError, SchemaError, check_choice
from tfrtool.images.geometry import Size

_LONGEST_SIDE = 16_000
_CROP_ATTEMPTS = 10


class Canvas(Protocol):
    """A picture on its way through the steps."""

    size: Size

    def crop(self, left: int, top: int, size: Size) -> None:
        """Keep a rectangle. Any part of it outside the picture is padding."""

    def resize(self, size: Size) -> None: ...

    def flip(self) -> None: ...


class GeometryStep(ABC):
    name: ClassVar[str]
    draws: ClassVar[int] = 0  # how many random numbers it gets for each record

    @classmethod
    @abstractmethod
    def read(cls, setting: Any) -> Self:
        """The step from what follows its name in a schema, which is None for a bare name."""

    @abstractmethod
    def setting(self) -> Any:
        """The inverse of `read`."""

    @abstractmethod
    def size_after(self, size: Size | None) -> Size | None:
        """None is a size that varies. Raises ParseError if the picture is too small."""

    @abstractmethod
    def apply(self, canvas: Canvas, numbers: Sequence[float]) -> None:
        """`numbers` are this step's `draws` random numbers, each from 0 up to 1."""


@dataclass(frozen=True)
class Resize(GeometryStep):
    name = "resize"
    size: Size | int  # an exact size, or the shorter side

    @classmethod
    def read(cls, setting: Any) -> Self:
        size = _read_size(setting)
        return cls(size[0] if isinstance(setting, int) else size)

    def setting(self) -> Any:
        return self.size if isinstance(self.size, int) else [self.size[1], self.size[0]]

    def size_after(self, size: Size | None) -> Size | None:
        if not isinstance(self.size, int):
            return self.size
        return size and (self.size * size[0] // min(size), self.size * size[1] // min(size))

    def apply(self, canvas: Canvas, numbers: Sequence[float]) -> None:
        canvas.resize(self.size_after(canvas.size) or canvas.size)


@dataclass(frozen=True)
class CenterCrop(GeometryStep):
    name = "center_crop"
    size: Size

    @classmethod
    def read(cls, setting: Any) -> Self:
        return cls(_read_size(setting))

    def setting(self) -> Any:
        return _size_setting(self.size)

    def size_after(self, size: Size | None) -> Size:
        _spare_pixels(self.name, self.size, size or self.size)
        return self.size

    def apply(self, canvas: Canvas, numbers: Sequence[float]) -> None:
        across, down = _spare_pixels(self.name, self.size, canvas.size)
        canvas.crop(round(across / 2), round(down / 2), self.size)


@dataclass(frozen=True)
class RandomCrop(GeometryStep):
    name = "random_crop"
    draws = 2
    size: Size
    padding: int

    @classmethod
    def read(cls, setting: Any) -> Self:
        options = _sized_options(setting, padding=0)
        if type(padding := options["padding"]) is not int or not 0 <= padding <= _LONGEST_SIDE:
            reason = f'"padding" must be a whole number from 0 to {_LONGEST_SIDE}, not {padding!r}'
            raise SchemaError(reason)
        return cls(_read_size(options["size"]), padding)

    def setting(self) -> Any:
        size = _size_setting(self.size)
        return {"size": size, "padding": self.padding} if self.padding else size

    def size_after(self, size: Size | None) -> Size:
        _spare_pixels(self.name, self.size, size or self.size, self.padding)
        return self.size

    def apply(self, canvas: Canvas, numbers: Sequence[float]) -> None:
        across, down = _spare_pixels(self.name, self.size, canvas.size, self.padding)
        left, top = int(numbers[0] * (across + 1)), int(numbers[1] * (down + 1))
        canvas.crop(left - self.padding, top - self.padding, self.size)


@dataclass(frozen=True)
class RandomResizedCrop(GeometryStep):
    name = "random_resized_crop"
    draws = 2 + 2 * _CROP_ATTEMPTS
    size: Size
    scale: tuple[float, float]  # bounds on the crop's share of the picture's area
    ratio: tuple[float, float]  # bounds on its width divided by its height

    @classmethod
    def read(cls, setting: Any) -> Self:
        options = _sized_options(setting, scale=(0.08, 1), ratio=(3 / 4, 4 / 3))
        scale, ratio = (_read_bounds(key, options[key]) for key in ("scale", "ratio"))
        return cls(_read_size(options["size"]), scale, ratio)

    def setting(self) -> Any:
        size = _size_setting(self.size)
        if self == self.read(size):
            return size
        return {"size": size, "scale": list(self.scale), "ratio": list(self.ratio)}

    def size_after(self, size: Size | None) -> Size:
        return self.size

    def apply(self, canvas: Canvas, numbers: Sequence[float]) -> None:
        width, height = canvas.size
        (least, most), (narrowest, widest) = self.scale, self.ratio
        for at in range(2, self.draws, 2):
            area = width * height * (least + (most - least) * numbers[at])
            ratio = narrowest * (widest / narrowest) ** numbers[at + 1]
            size = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
            if 0 < size[0] <= width and 0 < size[1] <= height:
                left = int(numbers[0] * (width - size[0] + 1))
                top = int(numbers[1] * (height - size[1] + 1))
                break
        else:  # no attempt fitted, so take the largest central crop of an allowed ratio
            size = (
                min(width, round(height * widest) or 1),
                min(height, round(width / narrowest) or 1),
            )
            left, top = (width - size[0]) // 2, (height - size[1]) // 2
        canvas.crop(left, top, size)
        canvas.resize(self.size)


@dataclass(frozen=True)
class RandomFlip(GeometryStep):
    name = "random_flip"
    draws = 1
    chance: float

    @classmethod
    def read(cls, setting: Any) -> Self:
        chance = 0.5 if setting is None else setting
        if not is_number(chance) or not 0 <= chance <= 1:
            raise SchemaError(f"the probability must be from 0 to 1, not {setting!r}")
        return cls(chance)

    def setting(self) -> Any:
        return None if self.chance == 0.5 else self.chance

    def size_after(self, size: Size | None) -> Size | None:
        return size

    def apply(self, canvas: Canvas, numbers: Sequence[float]) -> None:
        if numbers[0] < self.chance:
            canvas.flip()


GEOMETRY_STEPS: dict[str, type[GeometryStep]] = {
    each.name: each for each in (Resize, CenterCrop, RandomCrop, RandomResizedCrop, RandomFlip)
}


def is_number(value: Any) -> bool:
    """Whether it is a finite number, and not `true` or `false`."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e30


def size_text(size: Size) -> str:
    return f"{size[1]} high and {size[0]} wide"


def _spare_pixels(step: str, crop: Size, size: Size, padding: int = 0) -> tuple[int, int]:
    """How much wider and higher the padded picture is than the crop."""
    across, down = size[0] + 2 * padding - crop[0], size[1] + 2 * padding - crop[1]
    if across < 0 or down < 0:
        padded = f", with a padding of {padding}" if padding else ""
        raise ParseError(
            f"{step} is {size_text(crop)}, larger than its picture: {size_text(size)}{padded}",
            hint=f'Put {{"resize": {max(crop)}}} before it, or crop less.',
        )
    return across, down


def _read_size(setting: Any) -> Size:
    sides = setting if isinstance(setting, list | tuple) else (setting, setting)
    if len(sides) != 2 or not all(type(n) is int and 0 < n <= _LONGEST_SIDE for n in sides):
        reason = "it needs a size" if setting is None else f"{setting!r} is not a size"
        hint = f"Give a whole number from 1 to {_LONGEST_SIDE}, or [height, width]."
        raise SchemaError(reason, hint=hint)
    return sides[1], sides[0]


def _size_setting(size: Size) -> int | list[int]:
    return size[0] if size[0] == size[1] else [size[1], size[0]]


def _sized_options(setting: Any, **defaults: Any) -> dict[str, Any]:
    """The options of a step that takes a size alone, or `"size"` and others."""
    given = setting if isinstance(setting, Mapping) else {"size": setting}
    for key in given:
        check_choice("key", key, ["size", *defaults], SchemaError)
    return {"size": None, **defaults, **given}


def _read_bounds(key: str, bounds: Any) -> tuple[float, float]:
    is_pair = isinstance(bounds, list | tuple) and len(bounds) == 2 and all(map(is_number, bounds))
    if not is_pair or not 1e-30 < bounds[0] <= bounds[1]:
        raise SchemaError(f'"{key}" must be [least, most], both above 0, not {bounds!r}')
    return bounds[0], bounds[1]
