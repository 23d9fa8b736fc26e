"""The rules of the Object Detection API's boxes, and of TFDS's."""

from functools import partial

import numpy as np

from tfrtool.checks.findings import CheckedBlock, FindingKey
from tfrtool.example.arrays import Array
from tfrtool.kernel.types import Kind
from tfrtool.text import counted

_OBJECT = "image/object/"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
# One value a box, or none at all.
_PER_BOX = (
    *("class/label", "class/text", "bbox/label", "difficult", "truncated", "occluded", "view"),
    *("is_crowd", "group_of", "area", "weight", "mask"),
)
_TFDS_BOXES = "objects/bbox"


def check_boxes(batch: CheckedBlock) -> None:
    names = {corner: f"{_OBJECT}bbox/{corner}" for corner in _CORNERS}
    if any(name in batch.columns.features for name in names.values()):
        _check_corner_lists(batch, names)
    if _TFDS_BOXES in batch.columns.features:
        _check_packed_corners(batch)


def _check_corner_lists(batch: CheckedBlock, names: dict[str, str]) -> None:
    lengths = {name: batch.lengths(name, Kind.FLOAT) for name in names.values()}
    counts = np.max(list(lengths.values()), axis=0)
    paired = np.min(list(lengths.values()), axis=0) == counts
    for name in names.values():
        stored = batch.lengths(name)
        batch.report_rows(
            FindingKey("box_lists", name),
            lengths[name] != counts,
            partial(_too_few, stored, counts),
        )
        batch.report_rows(
            FindingKey("box_range", name),
            stored != lengths[name],
            lambda _: "the corners are not floats",
        )
    for name in (_OBJECT + ending for ending in _PER_BOX):
        if name in batch.columns.features:
            stored = batch.lengths(name)
            is_bad = paired & (stored > 0) & (stored != counts)
            batch.report_rows(
                FindingKey("box_lists", name), is_bad, partial(_too_few, stored, counts)
            )
    corners = {}
    for corner, name in names.items():
        column = batch.column(name)
        corners[corner] = column.values(Kind.FLOAT)[paired[column.value_rows(Kind.FLOAT)]]
    _check_corners(batch, np.repeat(np.arange(len(batch)), counts * paired), corners, names)


def _too_few(lengths: Array, counts: Array, row: int) -> str:
    return f"has {counted(lengths[row], 'value')} for {counted(counts[row], 'box', 'boxes')}"


def _check_packed_corners(batch: CheckedBlock) -> None:
    column, lengths = batch.column(_TFDS_BOXES), batch.lengths(_TFDS_BOXES, Kind.FLOAT)
    batch.report_rows(
        FindingKey("box_lists", _TFDS_BOXES),
        lengths % 4 != 0,
        lambda row: f"has {counted(lengths[row], 'value')}, and a box needs 4",
    )
    rows = column.value_rows(Kind.FLOAT)
    whole = lengths[rows] % 4 == 0
    boxes = column.values(Kind.FLOAT)[whole].reshape(-1, 4)
    corners = dict(zip(("ymin", "xmin", "ymax", "xmax"), boxes.T, strict=True))
    _check_corners(batch, rows[whole][::4], corners, dict.fromkeys(_CORNERS, _TFDS_BOXES))


def _check_corners(
    batch: CheckedBlock, rows: Array, corners: dict[str, Array], names: dict[str, str]
) -> None:
    """`rows` and each of `corners` have a value a box."""

    def describe(shown: tuple[str, ...], index: int) -> str:
        values = " and ".join(f"{corner} {corners[corner][index]!s}" for corner in shown)
        return f"box {index - rows.searchsorted(rows[index])} has {values}"

    for corner, values in corners.items():
        outside = ~((values >= 0) & (values <= 1))
        key = FindingKey("box_range", names[corner])
        batch.report_where(key, rows, outside, partial(describe, (corner,)))
    for low, high in (("xmin", "xmax"), ("ymin", "ymax")):
        key = FindingKey("box_order", names[low])
        batch.report_where(key, rows, corners[low] >= corners[high], partial(describe, (low, high)))
