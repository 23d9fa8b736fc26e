"""The checks that need no schema: payloads, kinds, NaN and infinity, and raw pixel sizes."""

from functools import partial

import numpy as np

from tfrtool.checks.findings import CheckedBlock, FindingKey
from tfrtool.conventions.contents import starts_like_tensor
from tfrtool.conventions.pictures import size_features
from tfrtool.conventions.raw_pixels import could_be_square, dtypes_by_size, is_named_raw
from tfrtool.example.arrays import Array
from tfrtool.example.columns import Column
from tfrtool.images.formats import image_format
from tfrtool.kernel.types import Kind, Verdict
from tfrtool.text import counted

NO_FIT = 0  # the variant for a byte size that fits no picture
_SMALLEST_PICTURE = 64  # bytes; a shorter value could fit a picture's size by chance


def check_payloads(block: CheckedBlock) -> None:
    malformed = block.verdicts == Verdict.MALFORMED
    block.report(
        FindingKey("not_example", variant="other"),
        ~block.is_example,
        lambda row: "it does not parse" if malformed[row] else "it is another protobuf message",
    )
    has_features = np.zeros(len(block), bool)
    for _, column in block.all_columns():
        if column.stored_kinds:
            has_features[column.rows] = True
        if has_features.all():
            break
    block.report(FindingKey("not_example", variant="example"), has_features, "an Example")


def check_kinds(block: CheckedBlock, name: str, column: Column, is_list: bool) -> None:
    """Count the records that store the feature as each kind."""
    for kind in column.stored_kinds:
        key = FindingKey("list_kind" if is_list else "feature_kind", name, kind)
        found = block.findings.counts[key]
        is_uniform = not is_list and column.raw.kind_mask == 1 << kind
        if is_uniform and len(found.places) == block.findings.max_places:
            found.count += len(column)  # a fast path for most blocks: no more places are needed
        else:
            block.report(key, column.kinds == kind, f"stored as {kind.label}", column.rows)


def check_finite(block: CheckedBlock, name: str, column: Column) -> None:
    if Kind.FLOAT not in column.stored_kinds:
        return
    values = column.values(Kind.FLOAT)
    if not (finite := np.isfinite(values)).all():
        rows = column.value_rows(Kind.FLOAT)
        describe = partial(describe_value, rows, values)
        block.report(FindingKey("not_finite", name), ~finite, describe, rows)


def describe_value(rows: Array, values: Array, index: int) -> str:
    """`the value is 3`, or `value 2 is 3` where its record has several."""
    start, end = rows.searchsorted([rows[index], rows[index] + 1])
    value = values[index]
    text = repr(value[:80].decode(errors="replace")) if isinstance(value, bytes) else str(value)
    return f"{'the value' if end - start == 1 else f'value {index - start}'} is {text}"


def check_pixels(block: CheckedBlock, name: str, column: Column) -> None:
    """Count the values that may be raw pixels, by their bytes per element of the stated shape."""
    if column.raw.max_length != 1 or Kind.BYTES not in column.stored_kinds:
        return
    names, is_named = size_features(block.columns.features), is_named_raw(name)
    if not names and not is_named:
        return
    sizes, rows = column.string_sizes(), column.value_rows(Kind.BYTES)
    is_raw = sizes >= (1 if is_named else _SMALLEST_PICTURE)
    text, starts = memoryview(column.raw.text), np.cumsum(sizes) - sizes
    for index in np.flatnonzero(is_raw):
        head = bytes(text[starts[index] : starts[index] + min(32, sizes[index])])
        is_raw[index] = not (image_format(head) or starts_like_tensor(head))
    if not names:
        _count_square_sizes(block, name, rows, sizes * is_raw)
        return
    shapes = np.stack([block.scalars(each)[rows] for each in names], axis=1)
    is_raw &= (shapes > 0).all(axis=1)
    ratios = sizes / np.maximum(1, shapes.prod(axis=1, dtype=np.float64))
    fits = np.isin(ratios, list(dtypes_by_size(len(names))))
    variants = np.where(fits, ratios, NO_FIT).astype(np.int64)
    describe = partial(_describe_pixels, sizes, shapes)
    for variant in set(variants[is_raw].tolist()):
        key = FindingKey("pixel_size", name, variant)
        block.report(key, is_raw & (variants == variant), describe, rows)


def _describe_pixels(sizes: Array, shapes: Array, index: int) -> str:
    size, shape = int(sizes[index]), shapes[index].tolist()
    text = f"has {counted(size, 'byte')}, but the stored size is {'x'.join(map(str, shape))}"
    channels, rest = divmod(size, shape[0] * shape[1])
    return text if rest or channels > 4 else f"{text}: that fits {counted(channels, 'channel')}"


def _count_square_sizes(block: CheckedBlock, name: str, rows: Array, sizes: Array) -> None:
    """With no shape stored, count by byte size, to find square pictures with other channels."""
    for size in set(sizes.tolist()) - {0}:
        key = FindingKey("square_size", name, size if could_be_square(size) else NO_FIT)
        block.report(key, sizes == size, f"has {counted(size, 'byte')}", rows)
