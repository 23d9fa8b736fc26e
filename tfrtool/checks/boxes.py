"""Checking that boxes are complete, lie within the picture, and have their corners in order."""

from functools import partial

import numpy as np

from tfrtool.checks.findings import CheckedBlock, FindingKey
from tfrtool.conventions.boxes import CORNERS, PACKED_CORNERS, PER_BOX_LISTS, find_boxes
from tfrtool.example.arrays import Array
from tfrtool.kernel.types import Kind
from tfrtool.text import counted


def check_boxes(block: CheckedBlock) -> None:
    for boxes in find_boxes(block.columns.features):
        if boxes.is_standard and boxes.is_packed:
            _check_packed_corners(block, *boxes.corners)
        elif boxes.is_standard:
            _check_corner_lists(block, dict(zip(CORNERS, boxes.corners, strict=True)))


def _check_corner_lists(block: CheckedBlock, names: dict[str, str]) -> None:
    lengths = {name: block.lengths(name, Kind.FLOAT) for name in names.values()}
    counts = np.max(list(lengths.values()), axis=0)
    paired = np.min(list(lengths.values()), axis=0) == counts
    corners = {}
    for corner, name in names.items():
        column, stored = block.column(name), block.lengths(name)
        describe = partial(_describe_length, stored, counts)
        block.report(FindingKey("box_lists", name), lengths[name] != counts, describe)
        not_floats = stored != lengths[name]
        block.report(FindingKey("box_range", name), not_floats, "the corners are not floats")
        corners[corner] = column.values(Kind.FLOAT)[paired[column.value_rows(Kind.FLOAT)]]
    for name in block.columns.features.keys() & PER_BOX_LISTS:
        stored = block.lengths(name)
        is_bad = paired & (stored > 0) & (stored != counts)
        describe = partial(_describe_length, stored, counts)
        block.report(FindingKey("box_lists", name), is_bad, describe)
    _check_corners(block, np.repeat(np.arange(len(block)), counts * paired), corners, names)


def _describe_length(lengths: Array, counts: Array, row: int) -> str:
    return f"has {counted(lengths[row], 'value')} for {counted(counts[row], 'box', 'boxes')}"


def _check_packed_corners(block: CheckedBlock, name: str) -> None:
    column, lengths = block.column(name), block.lengths(name, Kind.FLOAT)
    block.report(
        FindingKey("box_lists", name),
        lengths % 4 != 0,
        lambda row: f"has {counted(lengths[row], 'value')}, and a box needs 4",
    )
    rows = column.value_rows(Kind.FLOAT)
    whole = lengths[rows] % 4 == 0
    boxes = column.values(Kind.FLOAT)[whole].reshape(-1, 4)
    corners = dict(zip(PACKED_CORNERS, boxes.T, strict=True))
    _check_corners(block, rows[whole][::4], corners, dict.fromkeys(CORNERS, name))


def _check_corners(
    block: CheckedBlock, rows: Array, corners: dict[str, Array], names: dict[str, str]
) -> None:
    """`rows` and each of `corners` have one value per box. `names` has each corner's feature."""

    def describe(shown: tuple[str, ...], index: int) -> str:
        values = " and ".join(f"{corner} {corners[corner][index]!s}" for corner in shown)
        return f"box {index - rows.searchsorted(rows[index])} has {values}"

    for corner, values in corners.items():
        outside = ~((values >= 0) & (values <= 1))
        key = FindingKey("box_range", names[corner])
        block.report(key, outside, partial(describe, (corner,)), rows)
    for low, high in (("xmin", "xmax"), ("ymin", "ymax")):
        key = FindingKey("box_order", names[low])
        block.report(key, corners[low] >= corners[high], partial(describe, (low, high)), rows)
