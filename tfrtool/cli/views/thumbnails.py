"""Pictures on a terminal, two pixels to a character cell."""

import os
import sys
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfrtool.cli import console
from tfrtool.cli.console import BOLD, DIM
from tfrtool.example.arrays import Array
from tfrtool.gallery.tiles import Tile, draw_outlines, scaled
from tfrtool.textio.widths import clipped, padded, width_of

_GAP = 2
_CAPTION_ROWS = 2
_OTHER_ROWS = 2  # the heading, and the shell's next prompt
_SHADES = " .:-=+*#%@"
_CUBE_LEVELS = np.array([0, 95, 135, 175, 215, 255])


class Grid(NamedTuple):
    side: int  # a thumbnail's width in cells, which is also its size in pixels
    columns: int
    rows: int


def fit_grid(size: int | None, columns: int | None) -> Grid:
    """As many thumbnails as the window shows at once."""
    width, height = console.window_size()
    least = size or (8 if columns else min(32, max(18, width // 6)))
    columns = min(columns or width, max(1, (width + _GAP) // (least + _GAP)))
    side = min(size or 2 * (height - _CAPTION_ROWS - _OTHER_ROWS), (width + _GAP) // columns - _GAP)
    side = max(2, side - side % 2)
    return Grid(side, columns, max(1, (height - _OTHER_ROWS) // (side // 2 + _CAPTION_ROWS)))


def print_grid(tiles: Sequence[Tile], grid: Grid) -> None:
    for start in range(0, len(tiles), grid.columns):
        row = tiles[start : start + grid.columns]
        pictures = [_lines(tile, grid.side) for tile in row]
        height = max(map(len, pictures))
        aligned = [[" " * grid.side] * (height - len(each)) + each for each in pictures]
        for parts in zip(*aligned, strict=True):
            sys.stdout.write((" " * _GAP).join(parts) + "\n")
        titles = [tile.title for tile in row]
        names = [_number_and_name(tile, grid.side) for tile in row]
        for texts, style in ((titles, BOLD), (names, DIM)):
            if any(texts):
                cells = (padded(clipped(text, grid.side), grid.side) for text in texts)
                console.print_line((" " * _GAP).join(cells).rstrip(), **style)


def _number_and_name(tile: Tile, width: int) -> str:
    whole = f"{tile.number} {tile.name}"
    return whole if width_of(whole) <= width else f"{tile.number} {tile.name.rpartition('/')[2]}"


def _lines(tile: Tile, side: int) -> list[str]:
    if tile.thumbnail is None:
        words = textwrap.wrap(tile.problem or "", side)[: side // 2]
        return [padded(clipped(line, side), side) for line in words]
    picture = scaled(tile.thumbnail, side)
    draw_outlines(picture, tile.visible_boxes(), width=1)
    if console.has_colour(sys.stdout) and console.can_print("▄"):
        lines = _coloured(np.asarray(picture))
    else:
        grey = np.asarray(picture.convert("L").resize((picture.width, (picture.height + 1) // 2)))
        lines = ["".join(_SHADES[n * len(_SHADES) // 256] for n in row) for row in grey.tolist()]
    return [line + " " * (side - picture.width) for line in lines]


def _coloured(pixels: Array) -> list[str]:
    """Draw two pixels per cell: the lower as a half block, and the upper as its background."""
    if os.environ.get("COLORTERM") in ("truecolor", "24bit") or "WT_SESSION" in os.environ:
        codes = [["2;{};{};{}".format(*pixel) for pixel in row] for row in pixels.tolist()]
    else:
        codes = [[f"5;{index}" for index in row] for row in nearest_of_256(pixels).tolist()]
    lines = ["".join(f"\x1b[38;{code}m▄" for code in codes.pop(0))] if len(codes) % 2 else []
    for upper, lower in zip(codes[0::2], codes[1::2], strict=True):
        lines.append("".join(f"\x1b[48;{a};38;{b}m▄" for a, b in zip(upper, lower, strict=True)))
    return [line + "\x1b[0m" for line in lines]


def nearest_of_256(pixels: Array) -> Array:
    """The nearest of xterm's colours: a 6x6x6 cube from number 16, and 24 greys from 232."""
    values = pixels.astype(np.int32)
    steps = np.abs(values[..., None] - _CUBE_LEVELS).argmin(axis=-1)
    greys = np.rint((values.mean(axis=-1) - 8) / 10).clip(0, 23).astype(np.int32)
    cube_error = ((values - _CUBE_LEVELS[steps]) ** 2).sum(axis=-1)
    grey_error = ((values - (8 + 10 * greys)[..., None]) ** 2).sum(axis=-1)
    cube = 16 + (steps * (36, 6, 1)).sum(axis=-1)
    return np.asarray(np.where(grey_error < cube_error, 232 + greys, cube))
