"""Which columns of a table hold a box, and how they give its edges."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tfrtool.images.geometry import Box
from tfrtool.sources.images.lists.header import ListHead, bare_heading
from tfrtool.sources.images.options import LabelOptions
from tfrtool.textio.cells import NUMBER, plain_number

BoxForm = Callable[[float, float, float, float], Box]


def _corners(left: float, top: float, right: float, bottom: float) -> Box:
    return left, top, right, bottom


def _corner_and_size(left: float, top: float, width: float, height: float) -> Box:
    return left, top, left + width, top + height


def _centre_and_size(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


_CORNERS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("left", "top", "right", "bottom"),
    ("minx", "miny", "maxx", "maxy"),
    ("xtl", "ytl", "xbr", "ybr"),
)
_FIRST_CORNERS = (("x", "y"), *(names[:2] for names in _CORNERS))
_CENTRES = (
    *(("cx", "cy"), ("xc", "yc"), ("xcenter", "ycenter"), ("centerx", "centery")),
    *(("xcentre", "ycentre"), ("centrex", "centrey")),
)
_SIZES = (("w", "h"), ("width", "height"))
_HEADINGS: Sequence[tuple[Sequence[str], BoxForm]] = (
    *((names, _corners) for names in _CORNERS),
    *(((*corner, *size), _corner_and_size) for size in _SIZES for corner in _FIRST_CORNERS),
    *(((*centre, *size), _centre_and_size) for size in _SIZES for centre in _CENTRES),
)
_BOX_WORD = re.compile("^(?:roi|bbox|box|bndbox|boundingbox|bb)")  # as in GTSRB's Roi.X1


class BoxPlace(NamedTuple):
    columns: list[int]
    form: BoxForm = _corners
    label: int | None = None  # the class's column, where there is no header to name it


CLASS_LAST = BoxPlace([1, 2, 3, 4], label=5)
CLASS_SECOND = BoxPlace([2, 3, 4, 5], label=1)


def is_box_table(headings: Iterable[str], options: LabelOptions) -> bool:
    """The layout decides. If none is named, only the headings xmin to ymax make a box table."""
    if options.layout:
        return options.wants_boxes
    return set(map(bare_heading, headings)).issuperset(_CORNERS[0])


def headed_box(head: ListHead) -> BoxPlace | None:
    headings = list(map(bare_heading, head.header))
    # Beside a picture's `width`, the box's own is `bbox_width`.
    named = {heading: column for column, heading in reversed(list(enumerate(headings)))}
    named |= {_BOX_WORD.sub("", name): c for name, c in named.items() if _BOX_WORD.match(name)}
    for names, form in _HEADINGS:
        if named.keys() >= set(names):
            return BoxPlace([named[name] for name in names], form)
    return None


def unheaded_box(head: ListHead) -> BoxPlace | None:
    """The box of a row that has a path, and then a class before or after four corners."""
    if head.header or head.path_column or max(map(len, head.rows)) != 6:
        return None
    best = max(
        CLASS_LAST, CLASS_SECOND, key=lambda place: sum(_is_box(row, place) for row in head.rows)
    )
    return best if any(_is_box(row, best) for row in head.rows) else None


def _is_box(row: list[str], place: BoxPlace) -> bool:
    if len(row) != 6 or not all(NUMBER.fullmatch(row[column]) for column in place.columns):
        return False
    left, top, right, bottom = (float(plain_number(row[column])) for column in place.columns)
    return left < right and top < bottom
