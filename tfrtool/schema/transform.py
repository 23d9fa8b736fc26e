"""Transform: a field's `transform` list, checked when it is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tfrtool.errors import ParseError, SchemaError, check_choice, warn
from tfrtool.example.arrays import Shape
from tfrtool.images.geometry import Size
from tfrtool.schema.geometry_steps import GEOMETRY_STEPS, Canvas, GeometryStep, is_number

_LAST_STEPS = ("normalize", "channels_first")  # in this order, after all the geometry


class Normalize(NamedTuple):
    """Each has one value, or one per channel."""

    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def read(cls, setting: Any) -> "Normalize":
        for key in setting if isinstance(setting, Mapping) else ():
            check_choice("key", key, cls._fields, SchemaError)
        if not isinstance(setting, Mapping) or len(setting) < 2:
            raise SchemaError('it needs "mean" and "std"')
        mean, std = (_read_per_channel(key, setting[key]) for key in cls._fields)
        if min(std) < 1e-30:
            raise SchemaError('"std" must be above 0')
        if 1 != len(mean) != len(std) != 1:
            raise SchemaError(f'"mean" has {len(mean)} values, and "std" {len(std)}')
        if max(mean) > 1:
            warn(
                f'normalize has a "mean" of {max(mean):g}, but applies to pixels from 0 to 1. '
                'Divide "mean" and "std" by 255.'
            )
        return cls(mean, std)

    def factors(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The scale and offset that give `(x / 255 - mean) / std`."""
        count = max(map(len, self))
        means, stds = (each * (count // len(each)) for each in self)
        offsets = tuple(-mean / std for mean, std in zip(means, stds, strict=True))
        return tuple(1 / (255 * std) for std in stds), offsets


@dataclass(frozen=True)
class Transform:
    geometry: tuple[GeometryStep, ...] = ()
    normalize: Normalize | None = None
    channels_first: bool = False

    @classmethod
    def from_list(cls, entries: Sequence[Any]) -> "Transform":
        geometry, normalize, last = [], None, None
        for number, entry in enumerate(entries, 1):
            where = f"step {number} of the transform"
            try:
                name, setting = _name_and_setting(entry)
                where += f", {name}"
                _check_order(name, last)
                if name in GEOMETRY_STEPS:
                    geometry.append(GEOMETRY_STEPS[name].read(setting))
                elif name == "normalize":
                    normalize = Normalize.read(setting)
                elif setting is not None:
                    raise SchemaError("it takes no setting", hint=f'Write just "{name}".')
            except SchemaError as error:
                raise SchemaError(f"{where}: {error.reason}", hint=error.hint) from None
            last = name
        return cls(tuple(geometry), normalize, last == "channels_first")

    def to_list(self) -> list[Any]:
        """The structure that `from_list` takes."""
        steps = [(step.name, step.setting()) for step in self.geometry]
        if self.normalize:
            steps.append(("normalize", {k: list(v) for k, v in self.normalize._asdict().items()}))
        if self.channels_first:
            steps.append(("channels_first", None))
        return [name if setting is None else {name: setting} for name, setting in steps]

    def __bool__(self) -> bool:
        return bool(self.geometry or self.normalize or self.channels_first)

    @cached_property
    def draws(self) -> int:
        """How many random numbers each record needs."""
        return sum(step.draws for step in self.geometry)

    def apply(self, canvas: Canvas, numbers: Sequence[float]) -> None:
        """Take the canvas through the geometry, with one record's random numbers."""
        for step in self.geometry:
            step.apply(canvas, numbers)
            numbers = numbers[step.draws :]

    def shape_after(self, shape: Shape) -> Shape:
        """What the geometry makes of `[height, width, ...]`. None is a size that varies."""
        height, width, *channels = (size if isinstance(size, int) else None for size in shape)
        size: Size | None = (width, height) if width and height else None
        for step in self.geometry:
            try:
                size = step.size_after(size)
            except ParseError as error:  # every picture would fail
                raise SchemaError(error.reason, hint=error.hint) from None
        return (*(size[::-1] if size else (None, None)), *channels)


def _name_and_setting(entry: Any) -> tuple[str, Any]:
    named = {entry: None} if isinstance(entry, str) else entry
    if not isinstance(named, Mapping) or len(named) != 1:
        hint = 'Write each as a name or with one setting, as in [{"resize": 256}, "random_flip"].'
        raise SchemaError(f"{entry!r} is not one step", hint=hint)
    [(name, setting)] = named.items()
    check_choice("step", name, [*GEOMETRY_STEPS, *_LAST_STEPS], SchemaError)
    if isinstance(setting, Mapping):
        return name, {key: _without_numpy(value) for key, value in setting.items()}
    return name, _without_numpy(setting)


def _without_numpy(value: Any) -> Any:
    """A schema that is a dict may hold NumPy's numbers, such as a mean that was just computed."""
    if isinstance(value, list | tuple):
        return [each.item() if isinstance(each, np.generic) else each for each in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _check_order(name: str, last: str | None) -> None:
    if last in _LAST_STEPS and name not in _LAST_STEPS[_LAST_STEPS.index(last) + 1 :]:
        hint = "The order is geometry, then normalize, then channels_first."
        raise SchemaError(f"it cannot come after {last}", hint=hint)


def _read_per_channel(key: str, setting: Any) -> tuple[float, ...]:
    values = setting if isinstance(setting, list | tuple) else [setting]
    if not values or not all(map(is_number, values)):
        raise SchemaError(f'"{key}" must be a number, or a list with one for each channel')
    return tuple(values)
