"""A table for people, with long values cut short. It is laid out a page at a time."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np

from tfrtool.example.arrays import BYTES, Array, bounds_of, dtype_name, shape_text
from tfrtool.example.columns import Column
from tfrtool.example.ragged import Ragged, flat_values
from tfrtool.formats.frames import ParsedFrame, StoredFrame, side_by_side
from tfrtool.images.formats import image_format
from tfrtool.text import counted, format_size, printable, shorten

Row: TypeAlias = tuple[int, dict[str, str]]  # a record's number, and its cells

_PAGE = 200
_TEXT_WIDTH = 40
_MOST_VALUES = 4


class Screen(NamedTuple):
    width: int | None
    print_line: Callable[..., object]  # takes the text, and `bold`


def parsed_rows(frames: Iterable[ParsedFrame]) -> Iterator[Row]:
    for frame in frames:
        columns = frame.flat()
        for row, number in enumerate(frame.numbers.tolist()):
            yield number, {name: _cell(values[row]) for name, values in columns.items()}


def stored_rows(frames: Iterable[StoredFrame]) -> Iterator[Row]:
    for numbers, columns in frames:
        rows: list[dict[str, str]] = [{} for _ in numbers]
        features = dict(sorted(columns.features.items()))
        lists = dict(sorted(columns.feature_lists.items()))
        for name, column in side_by_side(features, lists).items():
            for row, text in _stored_cells(column):
                rows[row][name] = text
        yield from zip(numbers.tolist(), rows, strict=True)


def _stored_cells(column: Column) -> Iterable[tuple[int, str]]:
    texts = ["null"] * len(column)
    for kind in column.stored_kinds:
        cells, values = np.flatnonzero(column.kinds == kind), column.values(kind)
        bounds = pairwise(bounds_of(column.lengths[cells]).tolist())
        for cell, (start, end) in zip(cells.tolist(), bounds, strict=True):
            texts[cell] = _cell(values[start] if end - start == 1 else values[start:end])
    if not len(column.list_rows):
        return zip(column.rows.tolist(), texts, strict=True)
    steps = (
        counted(end - start, "step") + f": {_opening(texts[start:end])}" * (end > start)
        for start, end in pairwise(bounds_of(column.step_counts).tolist())
    )
    return zip(column.list_rows.tolist(), steps, strict=True)


def _cell(value: Any) -> str:
    if isinstance(value, bytes):
        return _bytes_cell(value)
    if not isinstance(value, np.ndarray | Ragged):
        return str(value)
    values = flat_values(value)
    opening = _opening([_short(item) for item in values[: _MOST_VALUES + 1]])
    if len(value.shape) == 1 and len(value) <= _MOST_VALUES and not opening.endswith("..."):
        return f"[{opening}]"
    return (
        f"{dtype_name(value.dtype)}{shape_text(value.shape)} {_extent(values) or opening}".strip()
    )


def _extent(values: Array) -> str:
    """For something as large as a picture, its range says more than its first values."""
    if values.size < 64 or values.dtype == BYTES:
        return ""
    return f"{_short(values.min())} to {_short(values.max())}"


def _short(item: Any) -> str:
    return (
        f"{item:.4g}"
        if isinstance(item, np.floating) and not float(item).is_integer()
        else _cell(item)
    )


def _opening(texts: list[str]) -> str:
    shown = ", ".join(texts[:_MOST_VALUES]) + ", ..." * (len(texts) > _MOST_VALUES)
    return shorten(shown, _TEXT_WIDTH)


def _bytes_cell(value: bytes) -> str:
    if name := image_format(value):
        return f"<{name.upper()}, {format_size(len(value))}>"
    try:
        text = value.decode()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        return f"<{counted(len(value), 'byte')}>"
    return shorten(printable(text[: _TEXT_WIDTH + 1]), _TEXT_WIDTH) or '""'


def write_table(to: Screen | IO[bytes], rows: Iterable[Row]) -> None:
    layout = _Layout(to if isinstance(to, Screen) else _plain_screen(to))
    page: list[Row] = []
    try:
        for row in rows:
            page.append(row)
            if len(page) == _PAGE:
                full, page = page, []
                layout.show(full)
    finally:  # the records before a bad one are shown too
        layout.show(page)


def _plain_screen(stream: IO[bytes]) -> Screen:
    return Screen(None, lambda text, **_: stream.write(text.encode() + b"\n"))


class _Layout:
    """Columns only widen. The headings come again when they do, or when a feature is new."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._widths: dict[str, int] = {}
        self._textual: set[str] = set()
        self._number_width = len("record")

    def show(self, page: list[Row]) -> None:
        before = dict(self._widths), self._number_width
        for number, cells in page:
            self._number_width = max(self._number_width, len(str(number)))
            for name, text in cells.items():
                least = self._widths.get(name) or _width(printable(name))
                self._widths[name] = max(least, _width(text))
                if not text.lstrip("-").replace(".", "", 1).isdigit():
                    self._textual.add(name)
        total = self._number_width + sum(width + 2 for width in self._widths.values())
        if total > (self._screen.width or total):
            self._show_stacked(page)
            return
        if (self._widths, self._number_width) != before:
            headings = {name: printable(name) for name in self._widths}
            self._screen.print_line(self._line("record", headings), bold=True)
        for number, cells in page:
            self._screen.print_line(self._line(str(number), cells))

    def _line(self, number: str, cells: dict[str, str]) -> str:
        parts = [number.rjust(self._number_width)]
        for name, width in self._widths.items():
            text = cells.get(name, "")
            gap = " " * (width - _width(text))
            parts.append(text + gap if name in self._textual else gap + text)
        return "  ".join(parts).rstrip()

    def _show_stacked(self, page: list[Row]) -> None:
        """Too wide for the window: a line a feature."""
        names = {name: printable(name) for name in self._widths}
        widest = max(map(_width, names.values()), default=0)
        for number, cells in page:
            self._screen.print_line(f"record {number}", bold=True)
            for name, text in cells.items():
                gap = " " * (widest - _width(names[name]))
                self._screen.print_line(f"  {names[name]}{gap}  {text}")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (each for each in text if not unicodedata.combining(each))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in visible)
