"""A table for people, with long values cut short. It is laid out a page at a time."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from tfrtool.conventions.describe import describe_cell, first_few
from tfrtool.example.arrays import bounds_of
from tfrtool.example.columns import Column
from tfrtool.formats.frames import ParsedFrame, StoredFrame
from tfrtool.formats.survey import ColumnSurvey, by_heading
from tfrtool.formats.writer import Screen, WriteJob
from tfrtool.stats.census import check_width
from tfrtool.text import counted, printable
from tfrtool.textio.widths import padded, width_of

Row: TypeAlias = tuple[int, dict[str, str]]  # a record's number, and its cells

_PAGE_ROWS = 200


def write_parsed(job: WriteJob, frames: Iterable[ParsedFrame]) -> None:
    _write_table(job, _parsed_rows(frames))


def write_stored(job: WriteJob, frames: Iterable[StoredFrame], survey: ColumnSurvey) -> None:
    _write_table(job, _stored_rows(frames))


def _parsed_rows(frames: Iterable[ParsedFrame]) -> Iterator[Row]:
    for frame in frames:
        columns = frame.flat()
        for row, number in enumerate(frame.numbers.tolist()):
            yield number, {name: describe_cell(values[row]) for name, values in columns.items()}


def _stored_rows(frames: Iterable[StoredFrame]) -> Iterator[Row]:
    names, cells, records = set[str](), 0, 0
    for numbers, columns in frames:
        rows: list[dict[str, str]] = [{} for _ in numbers]
        features = dict(sorted(columns.features.items()))
        lists = dict(sorted(columns.feature_lists.items()))
        for name, column in by_heading(features, lists).items():
            for row, text in _stored_cells(column):
                rows[row][name] = text
            names.add(name)
        cells, records = cells + sum(map(len, rows)), records + len(rows)
        check_width(len(names), cells, records)
        yield from zip(numbers.tolist(), rows, strict=True)


def _stored_cells(column: Column) -> Iterable[tuple[int, str]]:
    texts = ["null"] * len(column)
    for kind in column.stored_kinds:
        cells, values = np.flatnonzero(column.kinds == kind), column.values(kind)
        bounds = pairwise(bounds_of(column.lengths[cells]).tolist())
        for cell, (start, end) in zip(cells.tolist(), bounds, strict=True):
            texts[cell] = describe_cell(values[start] if end - start == 1 else values[start:end])
    if not len(column.list_rows):
        return zip(column.rows.tolist(), texts, strict=True)
    steps = (
        f"{counted(end - start, 'step')}: {first_few(texts[start:end])}"
        if end > start
        else "0 steps"
        for start, end in pairwise(bounds_of(column.step_counts).tolist())
    )
    return zip(column.list_rows.tolist(), steps, strict=True)


def _write_table(job: WriteJob, rows: Iterable[Row]) -> None:
    plain = Screen(None, lambda text, **_: job.stream.write(text.encode() + b"\n"))
    printer = _TablePrinter(job.screen or plain)
    page: list[Row] = []
    try:
        for row in rows:
            page.append(row)
            if len(page) == _PAGE_ROWS:
                full, page = page, []
                printer.show(full)
    finally:  # the records before a bad one are shown too
        printer.show(page)


class _TablePrinter:
    """Prints pages of rows, and repeats the headings when a column widens or a new one appears."""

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
                least = self._widths.get(name) or width_of(name)
                self._widths[name] = max(least, width_of(text))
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
            gap = " " * (width - width_of(text))
            parts.append(text + gap if name in self._textual else gap + text)
        return "  ".join(parts).rstrip()

    def _show_stacked(self, page: list[Row]) -> None:
        """Print one line per feature, for a table that is too wide for the window."""
        widest = max(map(width_of, self._widths), default=0)
        for number, cells in page:
            self._screen.print_line(f"record {number}", bold=True)
            for name, text in cells.items():
                self._screen.print_line(f"  {padded(printable(name), widest)}  {text}")
