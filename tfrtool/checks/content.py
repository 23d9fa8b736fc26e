"""The checks that need no schema."""

import math
import re
from functools import partial

import numpy as np

from tfrtool.checks.findings import CheckedBlock, FindingKey
from tfrtool.conventions.raw_pixels import size_features
from tfrtool.example.arrays import Array
from tfrtool.example.columns import Column
from tfrtool.images.formats import image_format
from tfrtool.kernel.types import Kind, Verdict
from tfrtool.text import counted

RAW_PIXELS_NAME = re.compile(r"(img|image)[_/]?raw|raw[_/]?(img|image)", re.IGNORECASE)
NO_FIT = 0  # the variant of raw pixels that no dtype explains

_ITEM_SIZES = (1, 2, 4, 8)
_PIXEL_SIZES = (1, 2, 3, 4, 6, 8, 12, 16)  # where no depth is stored
_SMALLEST_PICTURE = 64  # bytes; a shorter value could fit a picture's size by chance


def check_payloads(batch: CheckedBlock) -> None:
    malformed = batch.verdicts == Verdict.MALFORMED
    batch.report_rows(
        FindingKey("not_example", variant="other"),
        ~batch.is_example,
        lambda row: "it does not parse" if malformed[row] else "it is another protobuf message",
    )
    has_features = np.zeros(len(batch), bool)
    for _, column in batch.all_columns():
        if column.stored_kinds:
            has_features[column.rows] = True
        if has_features.all():
            break
    batch.report_rows(
        FindingKey("not_example", variant="example"), has_features, lambda _: "an Example"
    )


def check_kinds(batch: CheckedBlock, name: str, column: Column, is_list: bool) -> None:
    for kind in column.stored_kinds:
        key = FindingKey("mixed_kinds", name, (is_list, kind))
        tally = batch.findings.tallies[key]
        is_uniform = not is_list and column.raw.kind_mask == 1 << kind
        if is_uniform and len(tally.places) == batch.findings.max_places:
            tally.count += len(column)  # nearly every block: nothing is left to describe
        else:
            describe = partial(_stored_as, kind)
            batch.report_where(key, column.rows, column.kinds == kind, describe)


def _stored_as(kind: Kind, _: int) -> str:
    return f"stored as {kind.label}"


def check_finite(batch: CheckedBlock, name: str, column: Column) -> None:
    if Kind.FLOAT not in column.stored_kinds:
        return
    values = column.values(Kind.FLOAT)
    if not (finite := np.isfinite(values)).all():
        rows = column.value_rows(Kind.FLOAT)
        describe = partial(describe_value, rows, values)
        batch.report_where(FindingKey("not_finite", name), rows, ~finite, describe)


def describe_value(rows: Array, values: Array, index: int) -> str:
    """`the value is 3`, or `value 2 is 3` where its record has several."""
    start, end = rows.searchsorted([rows[index], rows[index] + 1])
    value = values[index]
    text = repr(value[:80].decode(errors="replace")) if isinstance(value, bytes) else str(value)
    return f"{'the value' if end - start == 1 else f'value {index - start}'} is {text}"


def check_pixels(batch: CheckedBlock, name: str, column: Column) -> None:
    """Count each value that may be raw pixels towards the bytes a pixel that its size implies."""
    if column.raw.max_length != 1 or Kind.BYTES not in column.stored_kinds:
        return
    names, is_named = size_features(batch.columns.features), RAW_PIXELS_NAME.fullmatch(name)
    if not names and not is_named:
        return
    sizes, rows = column.string_sizes(), column.value_rows(Kind.BYTES)
    is_raw = sizes >= (1 if is_named else _SMALLEST_PICTURE)
    text, starts = memoryview(column.raw.text), np.cumsum(sizes) - sizes
    for index in np.flatnonzero(is_raw):
        head = bytes(text[starts[index] : starts[index] + min(32, sizes[index])])
        is_tensor = head[0:3:2] == b"\x08\x12" and head[4:5] == b"\x12"
        is_raw[index] = not (is_tensor or image_format(head))
    if not names:
        _count_square_sizes(batch, name, rows, sizes * is_raw)
        return
    shapes = np.stack([batch.sizes(each)[rows] for each in names], axis=1)
    is_raw &= (shapes > 0).all(axis=1)
    ratios = sizes / np.maximum(1, shapes.prod(axis=1, dtype=np.float64))
    fits = np.isin(ratios, _ITEM_SIZES if len(names) == 3 else _PIXEL_SIZES)
    variants = np.where(fits, ratios, NO_FIT).astype(np.int64)
    for variant in set(variants[is_raw].tolist()):
        batch.report_where(
            FindingKey("pixel_size", name, variant),
            rows,
            is_raw & (variants == variant),
            lambda index: _describe_pixels(int(sizes[index]), shapes[index].tolist()),
        )


def _describe_pixels(size: int, shape: list[int]) -> str:
    text = f"has {counted(size, 'byte')}, but the stored size is {'x'.join(map(str, shape))}"
    channels, rest = divmod(size, shape[0] * shape[1])
    return text if rest or channels > 4 else f"{text}: that fits {counted(channels, 'channel')}"


def _count_square_sizes(batch: CheckedBlock, name: str, rows: Array, sizes: Array) -> None:
    """With no size stored, all that can be seen is a square picture with the wrong channels."""
    for size in set(sizes.tolist()) - {0}:
        is_square = any(math.isqrt(size // each) ** 2 * each == size for each in (1, 2, 3, 4))
        key = FindingKey("pixel_size", name, ("bytes", size if is_square else 0))
        batch.report_where(key, rows, sizes == size, lambda i: f"has {counted(sizes[i], 'byte')}")
