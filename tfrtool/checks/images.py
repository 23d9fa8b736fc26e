"""Decoding every image, and comparing it with what its record says."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import filterfalse

import numpy as np

from tfrtool.checks.findings import CheckedBlock, FindingKey
from tfrtool.conventions.masks import is_named_as_mask
from tfrtool.conventions.pictures import format_feature, main_picture, normal_format, size_features
from tfrtool.errors import DataError
from tfrtool.example.arrays import Array
from tfrtool.images.formats import image_format
from tfrtool.kernel.types import Kind
from tfrtool.parallel import run_in_order

_Outcome = tuple[int, int] | str  # an image's width and height, or why it does not decode
_Sizes = list[tuple[int, tuple[int, int]]]  # each image's row, and its width and height


def check_images(block: CheckedBlock, max_pixels: int | None, jobs: int | None) -> None:
    sizes: dict[str, _Sizes] = {}
    for name, column in block.all_columns():
        if Kind.BYTES not in column.stored_kinds:
            continue
        values, rows = column.values(Kind.BYTES), column.value_rows(Kind.BYTES)
        is_image = np.array([image_format(value) is not None for value in values], bool)
        is_empty = column.string_sizes() == 0
        key = partial(FindingKey, "broken_image", name)
        block.report(key("empty"), is_empty, "0 bytes", rows)
        block.report(key("other"), ~is_image & ~is_empty, "not an image", rows)
        if images := values[is_image].tolist():
            block.findings.add(key("image"), len(images))
            outcomes = list(run_in_order(partial(_measure, max_pixels), images, jobs=jobs))
            block.report_each(name, _faults(block, name, rows[is_image], images, outcomes))
            measured = zip(rows[is_image].tolist(), outcomes, strict=True)
            sizes[name] = [(row, size) for row, size in measured if not isinstance(size, str)]
    _check_mask_sizes(block, sizes)


def _check_mask_sizes(block: CheckedBlock, sizes: dict[str, _Sizes]) -> None:
    """A mask must have the size of one of its record's pictures, or else the stated size."""
    from tfrtool.images.masks import size_mismatch

    pictures: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for name in filterfalse(is_named_as_mask, sizes):
        for row, size in sizes[name]:
            pictures[row].append(size)
    for name in filter(is_named_as_mask, sizes):
        wanted = {row: [size] for row, size in _stated_sizes(block).items()} | pictures
        faults = (
            (row, "mask_size", size_mismatch(size, wanted[row][0]))
            for row, size in sizes[name]
            if size not in wanted.get(row, [size])
        )
        block.report_each(name, faults)


def _faults(
    block: CheckedBlock, name: str, rows: Array, images: list[bytes], outcomes: list[_Outcome]
) -> Iterator[tuple[int, str, str]]:
    is_main = name == main_picture(block.columns.features)
    stated_formats = _stated_formats(block) if is_main else {}
    stated_sizes = _stated_sizes(block) if is_main else {}
    for row, image, outcome in zip(rows.tolist(), images, outcomes, strict=True):
        if isinstance(outcome, str):
            yield row, "broken_image", outcome
        elif (size := stated_sizes.get(row, outcome)) != outcome:
            sizes = (f"{width} wide and {height} high" for width, height in (outcome, size))
            yield row, "image_size", "the image is {}, but the record says {}".format(*sizes)
        stated, found = stated_formats.get(row, ""), str(image_format(image))
        if normal_format(stated) not in ("", found):
            message = f"the image is a {found.upper()}, but the record says {stated!r}"
            yield row, "image_format", message


def _measure(max_pixels: int | None, data: bytes) -> _Outcome:
    from tfrtool.images.decode import MAX_PIXELS, open_image

    try:
        encoded = open_image(data, max_pixels=max_pixels or MAX_PIXELS)
        encoded.check()
        return encoded.size
    except DataError as error:
        return f"{error.reason}. {error.hint}" if error.hint else error.reason


def _stated_formats(block: CheckedBlock) -> dict[int, str]:
    column = block.column(format_feature(block.columns.features) or "")
    texts = (value[:40].decode(errors="replace") for value in column.strings())
    return dict(zip(column.value_rows(Kind.BYTES).tolist(), texts, strict=True))


def _stated_sizes(block: CheckedBlock) -> dict[int, tuple[int, int]]:
    if not (names := size_features(block.columns.features)):
        return {}
    sizes = zip(block.scalars(names[1]).tolist(), block.scalars(names[0]).tolist(), strict=True)
    return {row: size for row, size in enumerate(sizes) if min(size) > 0}
