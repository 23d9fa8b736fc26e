"""Decoding every image, and comparing it with what its record says."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tfrtool.checks.findings import CheckedBlock, FindingKey
from tfrtool.conventions.raw_pixels import size_features
from tfrtool.errors import DataError
from tfrtool.example.columns import Column
from tfrtool.images.formats import image_format
from tfrtool.kernel.types import Kind
from tfrtool.parallel import run_in_order

# The features that the record's height, width and format describe, likeliest first.
_MAIN_NAMES = ("image/encoded", "img_raw", "image", "image_raw", "img")
_FORMAT_NAMES = ("image/format", "image_format", "format")
_FORMAT_ALIASES = {"jpg": "jpeg", "tif": "tiff", "heif": "heic"}


def check_images(batch: CheckedBlock, max_pixels: int | None, jobs: int | None) -> None:
    main = next((name for name in _MAIN_NAMES if name in batch.columns.features), None)
    for name, column in batch.all_columns():
        if Kind.BYTES in column.stored_kinds:
            _check_feature(batch, name, column, name == main, max_pixels, jobs)


def _check_feature(
    batch: CheckedBlock,
    name: str,
    column: Column,
    is_main: bool,
    max_pixels: int | None,
    jobs: int | None,
) -> None:
    values, rows = column.strings(), column.value_rows(Kind.BYTES)
    formats = [image_format(value) for value in values]
    is_image = np.array([each is not None for each in formats], bool)
    is_empty = column.string_sizes() == 0
    is_other = ~is_image & ~is_empty
    batch.report_where(
        FindingKey("broken_image", name, "empty"), rows, is_empty, lambda _: "0 bytes"
    )
    batch.report_where(
        FindingKey("broken_image", name, "other"), rows, is_other, lambda _: "not an image"
    )
    batch.findings.add(FindingKey("broken_image", name, "image"), int(is_image.sum()))
    if not (chosen := np.flatnonzero(is_image).tolist()):
        return
    outcomes = run_in_order(partial(_measure, max_pixels), [values[i] for i in chosen], jobs=jobs)
    stated_formats = _stated_formats(batch) if is_main else {}
    stated_sizes = _stated_sizes(batch) if is_main else {}

    def faults() -> Iterator[tuple[int, str, str]]:
        for index, outcome in zip(chosen, outcomes, strict=True):
            row = int(rows[index])
            if isinstance(outcome, str):
                yield row, "broken_image", outcome
            elif (size := stated_sizes.get(row, outcome)) != outcome:
                sizes = (f"{width} wide and {height} high" for width, height in (outcome, size))
                yield row, "image_size", "the image is {}, but the record says {}".format(*sizes)
            stated = stated_formats.get(row, "")
            word = stated.lower().removeprefix("image/").strip(". ")
            if word and _FORMAT_ALIASES.get(word, word) != formats[index]:
                found = str(formats[index]).upper()
                yield row, "image_format", f"the image is a {found}, but the record says {stated!r}"

    batch.report_each(name, faults())


def _measure(max_pixels: int | None, data: bytes) -> tuple[int, int] | str:
    """The width and height, or why the image does not decode."""
    from tfrtool.images.decode import MAX_PIXELS, decode

    try:
        # Decoded at a smaller scale, a JPEG is still read to its last coefficient.
        return decode(data, max_pixels=max_pixels or MAX_PIXELS, least_size=lambda *_: (1, 1)).size
    except DataError as error:
        return f"{error.reason}. {error.hint}" if error.hint else error.reason


def _stated_formats(batch: CheckedBlock) -> dict[int, str]:
    column = batch.column(next((n for n in _FORMAT_NAMES if n in batch.columns.features), ""))
    texts = (value[:40].decode(errors="replace") for value in column.strings())
    return dict(zip(column.value_rows(Kind.BYTES).tolist(), texts, strict=True))


def _stated_sizes(batch: CheckedBlock) -> dict[int, tuple[int, int]]:
    if not (names := size_features(batch.columns.features)):
        return {}
    sizes = zip(batch.sizes(names[1]).tolist(), batch.sizes(names[0]).tolist(), strict=True)
    return {row: size for row, size in enumerate(sizes) if min(size) > 0}
