"""Pictures and masks through their geometry, and straight into their rows of a batch."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from tfrtool import kernel
from tfrtool.errors import ParseError
from tfrtool.example.arrays import Array, object_array
from tfrtool.images.geometry import Size
from tfrtool.images.render import Picture, Style
from tfrtool.images.views import View
from tfrtool.parsing.canvases import MaskCanvas, ViewCanvas
from tfrtool.parsing.convert import convert, wrong_channels
from tfrtool.parsing.decoding import (
    Stored,
    decoded_at_once,
    decoded_singly,
    for_value,
    no_values,
)
from tfrtool.parsing.misfits import Misfit, MisfitError
from tfrtool.parsing.recycling import recycled_array
from tfrtool.schema.field import Field
from tfrtool.schema.geometry_steps import Canvas, size_text

Plan: TypeAlias = tuple[Picture, list[View]]


def rendered(stored: Stored) -> Array:
    """Each picture after its transform and conversion. A misfit's row is the index of the value."""
    found: list[Plan] = []
    try:
        found.extend(plans(stored))
    except MisfitError:
        _render(stored, found)  # an earlier picture may be broken past its header
        raise
    return _render(stored, found)


def plans(stored: Stored) -> Iterator[Plan]:
    """Each picture with its Views. Only headers are read."""
    field = stored.field
    per_channel = _factor_count(field) if len(field.shape or ()) == 3 else 1
    numbers, is_random = _random_numbers(stored), field.transform.draws > 0
    views_by_size: dict[Size, list[View]] = {}
    for index, picture in enumerate(_opened(stored)):
        if per_channel not in (1, picture.channels):
            raise wrong_channels(index, per_channel)
        if is_random or picture.size not in views_by_size:
            canvas = ViewCanvas(picture.size)
            for_value(index, "shape", _take_through, canvas, field, next(numbers))
            views_by_size[picture.size] = canvas.views()
        yield picture, views_by_size[picture.size]


def _factor_count(field: Field) -> int:
    return max(np.size(each or 0) for each in field.factors)


def _opened(stored: Stored) -> Iterator[Picture]:
    values = decoded_at_once(stored)
    for index, value in enumerate(decoded_singly(stored) if values is None else values):
        if not isinstance(value, Picture):
            if not value.size or value.shape[2] > 4:
                reason = f"{list(value.shape)} is not the shape of a picture with 1 to 4 channels"
                raise MisfitError(Misfit(index, "shape", reason))
            value = Picture(np.asarray(value))
        yield value


def _random_numbers(stored: Stored, records: list[int] | None = None) -> Iterator[Sequence[float]]:
    """The random numbers for each of these records, or for each value. Frames share theirs."""
    if not (each := stored.field.transform.draws):
        return repeat(())
    records = stored.records() if records is None else records
    if stored.draws is None:  # only the sizes matter, and those do not depend on the numbers
        return repeat([0.0] * each)
    numbers = stored.draws.numbers(stored.name, max(records, default=-1) + 1, each)
    rows: list[list[float]] = numbers[records].tolist()
    return iter(rows)


def _take_through(canvas: Canvas, field: Field, numbers: Sequence[float]) -> None:
    if field.resized_to:
        canvas.resize(field.resized_to)
    field.transform.apply(canvas, numbers)


def _render(stored: Stored, found: list[Plan]) -> Array:
    field = stored.field
    rank = len(field.shape or ())
    is_per_column = rank == 2 and _factor_count(field) > 1  # factors go along the last axis
    # The renderer makes float32 itself. Any other conversion follows it, with the channels last.
    is_fused = field.converted_dtype in (None, np.float32) and not is_per_column
    is_float = is_fused and field.converted_dtype is not None
    channels_first = is_fused and field.transform.channels_first
    scale, offset = field.factors
    factors = 1 if scale is None else scale, 0 if offset is None else offset
    draft = not field.transform.geometry  # resizing to `shape` alone puts speed first
    style = Style(factors if is_float else None, channels_first=channels_first, draft=draft)
    shapes = [(*views[-1].size[::-1], picture.channels)[:rank] for picture, views in found]
    batch = _empty_batch(stored, shapes, np.float32 if is_float else np.uint8, channels_first)
    jobs = [
        picture.job(views, row, style) for (picture, views), row in zip(found, batch, strict=True)
    ]
    for index in kernel.render_jpegs(jobs):
        picture, views = found[index]
        for_value(index, "decode", picture.render, views, batch[index], style)
    if is_fused:
        return batch
    converted: Array = convert(field, batch)
    return _with_channels_first(converted) if field.transform.channels_first else converted


def _empty_batch(
    stored: Stored, shapes: list[tuple[int, ...]], dtype: Any, channels_first: bool = False
) -> Array:
    """Uninitialised rows of these shapes: one array if they are alike, or else a vector of them."""

    def ordered(shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (shape[2], *shape[:2]) if channels_first else shape

    if not shapes:
        field, source = stored.field, (stored.followed or stored).field
        return no_values(ordered(source.transformed_shape[: len(field.shape or ())]), dtype)
    if len(set(shapes)) > 1:
        return object_array([np.empty(ordered(shape), dtype) for shape in shapes])
    return recycled_array((len(shapes), *ordered(shapes[0])), dtype)


def _with_channels_first(batch: Array) -> Array:
    if batch.dtype == object:
        return object_array(list(map(_with_channels_first, batch)))
    return np.ascontiguousarray(np.moveaxis(batch, -1, -3))


def masks(stored: Stored) -> Array:
    """Each mask's ids, with the geometry of the picture that it follows, or else its own shape."""
    source, found = stored.followed or stored, []
    numbers, sizes = _random_numbers(source, stored.records()), _followed_sizes(stored)
    for index, ids in enumerate(decoded_singly(stored)):
        canvas = MaskCanvas(ids)
        if (size := for_value(index, "shape", next, sizes) or canvas.size) != canvas.size:
            reason = f"the mask is {size_text(canvas.size)}, but {source.name} is {size_text(size)}"
            raise MisfitError(Misfit(index, "shape", reason, "Store both at the same size."))
        for_value(index, "shape", _take_through, canvas, source.field, next(numbers))
        found.append(canvas.ids)
    batch = _empty_batch(stored, [ids.shape for ids in found], stored.field.decoded_dtype)
    for row, ids in zip(batch, found, strict=True):
        row[...] = ids
    converted: Array = convert(stored.field, batch)
    return converted


def _followed_sizes(stored: Stored) -> Iterator[Size | None]:
    """The stored size of each mask's picture. A record's spare masks follow its last picture."""
    if not (followed := stored.followed):
        yield from repeat(None)
        return
    pictures, waiting = _opened(followed), followed.records()[::-1]
    record_of_picture, size = -1, None
    for record in stored.records():
        while waiting and waiting[-1] <= record:
            record_of_picture = waiting.pop()
            try:
                size = next(pictures).size
            except MisfitError as error:
                _, _, reason, hint = error.misfit
                raise ParseError(f"it follows {followed.name}: {reason}", hint=hint) from None
            if record_of_picture == record:
                break
        if record_of_picture != record:
            raise ParseError(f"it follows {followed.name}, and the record has no such picture")
        yield size
