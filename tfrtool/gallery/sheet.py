"""A contact sheet: a grid of captioned pictures, or of charts where there are no pictures."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from PIL import Image, ImageDraw

from tfrtool.errors import UsageError
from tfrtool.gallery.charts import Chart, charts_of
from tfrtool.gallery.tiles import Tile, box_colour, draw_outlines, pixel_corners, scaled
from tfrtool.images.geometry import Size
from tfrtool.images.lettering import Lettering
from tfrtool.summary import phrases
from tfrtool.summary.result import Summary, all_features
from tfrtool.text import percent

_PAPER, _MAT, _RULE = (255, 255, 255), (241, 243, 246), (214, 219, 226)
_INK, _FAINT, _ACCENT, _ALARM = (24, 29, 38), (100, 110, 125), (47, 111, 228), (190, 45, 45)
_TITLE, _TEXT, _SMALL = Lettering(20), Lettering(14), Lettering(12)

_MARGIN, _GAP, _HEADER = 24, 12, 82
_LINE = 18
_USUAL_WIDTH, _LEAST_WIDTH = 1200, 520
_MOST_PIXELS, _LONGEST_SIDE = 64_000_000, 16383  # the second is WebP's limit
_CHART = (270, 160)
_MOST_FEATURES = 60


def contact_sheet(
    title: str, subtitle: str, tiles: Sequence[Tile], side: int, columns: int | None
) -> Image.Image:
    # If all the pictures are wide, make the cells lower to avoid empty bands.
    sizes = [tile.size or (1, 1) for tile in tiles]
    height = max(side // 2, *(round(side * min(1, h / w)) for w, h in sizes))
    cell = (side, height + _LINE * (1 + any(tile.title for tile in tiles)) + 4)
    columns = columns or max(1, (_USUAL_WIDTH - 2 * _MARGIN + _GAP) // (side + _GAP))
    sheet, draw = _page(title, subtitle, _grid_size(len(tiles), cell, columns))
    placed = zip(tiles, _places(cell, columns, _HEADER), strict=False)
    # The pictures of one record that stand side by side share their caption.
    for (_, top), group in groupby(placed, lambda each: (each[0].record, each[1][1])):
        strip = [(tile, left) for tile, (left, _) in group]
        for tile, left in strip:
            sheet.paste(_framed(tile, (side, height)), (left, top))
        width = len(strip) * (side + _GAP) - _GAP
        _caption(draw, [tile for tile, _ in strip], strip[0][1], top + height, width)
    return sheet


def _caption(draw: ImageDraw.ImageDraw, strip: list[Tile], left: int, top: int, width: int) -> None:
    tile, baseline = strip[0], top + _LINE - 1
    if tile.title:
        _TEXT.write(draw, left, baseline, _TEXT.fitted(tile.title, width), _INK)
        baseline += _LINE - 1
    number = tile.number
    if len(strip) > 1:
        number = f"#{tile.record} [{', '.join(str(each.index) for each in strip)}]"
    _SMALL.write(draw, left, baseline, number, _FAINT)
    if (room := width - _SMALL.width(number) - 6) > 30:
        name = _SMALL.fitted(tile.name, room, keep_end=True)
        _SMALL.write(draw, left + width - room, baseline, name, _FAINT)


def _grid_size(count: int, cell: Size, columns: int) -> Size:
    rows = math.ceil(count / columns)
    return min(count, columns) * (cell[0] + _GAP) - _GAP, rows * (cell[1] + _GAP) - _GAP


def _places(cell: Size, columns: int, top: int) -> Iterator[tuple[int, int]]:
    while True:
        yield from ((_MARGIN + column * (cell[0] + _GAP), top) for column in range(columns))
        top += cell[1] + _GAP


def _page(title: str, subtitle: str, content: Size) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    room = max(_LEAST_WIDTH, content[0])
    size = (room + 2 * _MARGIN, _HEADER + content[1] + _MARGIN)
    if size[0] * size[1] > _MOST_PIXELS or max(size) > _LONGEST_SIDE:
        raise UsageError(
            f"the sheet would be {size[0]:,} by {size[1]:,} pixels, which is too large",
            hint="Lower --limit or --size, or change --columns.",
        )
    page = Image.new("RGB", size, _PAPER)
    draw = ImageDraw.Draw(page)
    _TITLE.write(draw, _MARGIN, 40, _TITLE.fitted(title, room, keep_end=True), _INK)
    _TEXT.write(draw, _MARGIN, 63, _TEXT.fitted(subtitle, room), _FAINT)
    return page, draw


def _framed(tile: Tile, size: Size) -> Image.Image:
    frame = Image.new("RGB", size, _MAT)
    draw = ImageDraw.Draw(frame)
    if tile.thumbnail is None:
        for row, line in enumerate(textwrap.wrap(tile.problem or "", max(4, size[0] // 7 - 1))):
            _SMALL.write(draw, 8, 20 + 15 * row, line, _ALARM)
        return frame
    picture = scaled(tile.thumbnail, size[0])
    # A faint edge keeps a white picture apart from the page.
    edge = (0, 0, picture.width - 1, picture.height - 1)
    ImageDraw.Draw(picture, "RGBA").rectangle(edge, outline=(0, 0, 0, 28))
    _draw_boxes(picture, tile)
    frame.paste(picture, ((size[0] - picture.width) // 2, (size[1] - picture.height) // 2))
    return frame


def _draw_boxes(picture: Image.Image, tile: Tile) -> None:
    draw, (width, height) = ImageDraw.Draw(picture), picture.size
    boxes = tile.visible_boxes()
    draw_outlines(picture, boxes, width=2)
    taken: list[tuple[float, float, float]] = []  # the left, right and top of each name so far
    for box in (each for each in boxes if each.name):
        left, top, _, bottom = pixel_corners(box, picture.size)
        name = _SMALL.fitted(box.name, width - 6)
        length = _SMALL.width(name) + 6
        left = max(0, min(round(left), width - length))
        # Above the box if there is room, else inside or below it: wherever no other name lies.
        spots = [round(y) for y in (top - 15, top, bottom, bottom - 15) if 0 <= y <= height - 15]
        in_the_way = [y for start, end, y in taken if start < left + length and left < end]
        free = [y for y in spots if all(abs(y - other) >= 15 for other in in_the_way)]
        y = (free or spots or [0])[0]
        taken.append((left, left + length, y))
        draw.rectangle((left, y, left + length, y + 15), box_colour(box))
        _SMALL.write(draw, left + 3, y + 12, name, (0, 0, 0))


def chart_sheet(summary: Summary, scope: str, columns: int | None) -> Image.Image:
    features = all_features(summary)
    charts, columns = charts_of(summary, 30)[:_MOST_FEATURES], columns or 4
    rows = [("feature", "kind", "present", "values")]
    rows += islice(phrases.feature_rows(summary), _MOST_FEATURES)
    if not features and summary.head:  # not Examples
        rows = [("first record", "", "", ""), *((k, "", "", v) for k, v in summary.head[0].items())]
    if len(features) > _MOST_FEATURES:
        rows.append((f"and {len(features) - _MOST_FEATURES:,} more", "", "", ""))
    width, height = _grid_size(len(charts), _CHART, columns)
    width, table_height = max(width, 840), 24 * len(rows) + _MARGIN
    subtitle = ", ".join(filter(None, [*phrases.overview(summary), scope]))
    sheet, draw = _page(summary.name, subtitle, (width, table_height + height))
    _draw_table(draw, rows, width)
    for chart, place in zip(charts, _places(_CHART, columns, _HEADER + table_height), strict=False):
        sheet.paste(_chart_picture(chart), place)
    return sheet


def _draw_table(draw: ImageDraw.ImageDraw, rows: Sequence[Sequence[str]], width: int) -> None:
    left: float = _MARGIN
    for column, cells in enumerate(zip(*rows, strict=True)):
        room = min(280, max(map(_TEXT.width, cells))) if column < 3 else _MARGIN + width - left
        for row, cell in enumerate(cells):
            colour = _FAINT if row == 0 else _ACCENT if column == 1 else _INK
            _TEXT.write(draw, left, _HEADER + 24 * row + 17, _TEXT.fitted(cell, room), colour)
        left += room + 28
    for row in range(1, len(rows) + 1):
        draw.line((_MARGIN, _HEADER + 24 * row, _MARGIN + width, _HEADER + 24 * row), _MAT)


def _chart_picture(chart: Chart) -> Image.Image:
    card = Image.new("RGB", _CHART, _PAPER)
    draw, (width, height) = ImageDraw.Draw(card), _CHART
    draw.rounded_rectangle((0, 0, width - 1, height - 1), 6, outline=_RULE)
    room, most = width - 24, max(chart.counts)
    _TEXT.write(draw, 12, 24, _TEXT.fitted(chart.feature, room, keep_end=True), _INK)
    _SMALL.write(draw, 12, 41, chart.note, _FAINT)
    if chart.ends is None:
        for row, (label, count) in enumerate(zip(chart.labels, chart.counts, strict=True)):
            top, share = 52 + 20 * row, percent(count, chart.total)
            draw.rectangle((12, top, 12 + room * count / most, top + 17), (214, 227, 252))
            _SMALL.write(draw, 16, top + 13, _SMALL.fitted(label, room - 52), _INK)
            _SMALL.write(draw, width - 16 - _SMALL.width(share), top + 13, share, _INK)
        return card
    step, floor = room / len(chart.counts), height - 28
    for place, count in enumerate(chart.counts):
        if count:
            left, right = round(12 + step * place), round(12 + step * (place + 1)) - 2
            draw.rectangle((left, floor - max(1, 78 * count / most), right, floor - 1), _ACCENT)
    draw.line((12, floor, 11 + room, floor), _RULE)
    _SMALL.write(draw, 12, floor + 17, chart.ends[0], _FAINT)
    _SMALL.write(draw, 12 + room - _SMALL.width(chart.ends[1]), floor + 17, chart.ends[1], _FAINT)
    return card
