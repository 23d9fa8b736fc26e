"""CSV with one column per feature. A cell that holds more than one value is JSON."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tfrtool.errors import warn
from tfrtool.example.arrays import BYTES, Array, bounds_of
from tfrtool.example.columns import NO_COLUMN, Columns
from tfrtool.formats.frames import ParsedFrame, StoredFrame
from tfrtool.formats.jsonl import Texts, cell_texts, grouped, lines, list_texts, value_texts
from tfrtool.formats.survey import ColumnSurvey, SurveyedColumn
from tfrtool.formats.writer import WriteJob
from tfrtool.text import counted, printable

_FORMULA = re.compile(rb"[\t\r]|\s*(?:[=@]|[-+](?![0-9]+(?:\.[0-9]+)?\Z))")
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\xc2[\x80-\x9f]")
# Spreadsheets in some regions split at semicolons, which would start a new cell, and so a formula.
_NEEDS_QUOTES = re.compile(rb'[",;\t\r\n]|\A\Z')
_ORDINARY = re.compile(rb"[A-Za-z0-9_][A-Za-z0-9_ ./:-]*")


def write_parsed(job: WriteJob, frames: Iterable[ParsedFrame]) -> None:
    job.send(_CsvText(job.verbatim).parsed(frames))


def write_stored(job: WriteJob, frames: Iterable[StoredFrame], survey: ColumnSurvey) -> None:
    job.send(_CsvText(job.verbatim).stored(frames, survey))


class _CsvText:
    def __init__(self, verbatim: bool) -> None:
        self._verbatim = verbatim
        self._formulas = 0

    def parsed(self, frames: Iterable[ParsedFrame]) -> Iterator[bytes]:
        for index, frame in enumerate(frames):
            columns = frame.flat()
            if not index:
                yield self._heading(columns)
            yield _rows([self._parsed_cells(values) for values in columns.values()])
        self._warn_of_formulas()

    def stored(self, frames: Iterable[StoredFrame], survey: ColumnSurvey) -> Iterator[bytes]:
        surveyed = survey.columns()
        yield self._heading(surveyed)
        for _, columns in frames:
            yield _rows([self._stored_cells(each, columns) for each in surveyed.values()])
        self._warn_of_formulas()

    def _heading(self, names: Iterable[str]) -> bytes:
        return _rows([[self._text(printable(name).encode())] for name in names])

    def _parsed_cells(self, values: Any) -> Texts:
        is_vector = isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind != "c"
        if is_vector and (values.dtype != BYTES or set(map(type, values)) <= {bytes}):
            return self._scalars(values)
        return _json_cells(value_texts(values))

    def _stored_cells(self, surveyed: SurveyedColumn, columns: Columns) -> Texts:
        column, row_count = surveyed.within(columns), columns.row_count
        if column is NO_COLUMN:
            return [b""] * row_count
        rows = column.rows
        if surveyed.is_scalar_or_unset:
            texts = cell_texts(column, lambda _, values, __: self._scalars(values), b"")
        elif len(column.list_rows):
            steps = cell_texts(column, lambda _, *cells: list_texts(*cells), b"null")
            rows = column.list_rows
            texts = _json_cells(grouped(steps, bounds_of(column.step_counts)))
        else:
            texts = cell_texts(column, lambda _, *cells: _json_cells(list_texts(*cells)), b"")
        if len(rows) == row_count:
            return texts
        cells = [b""] * row_count
        for row, text in zip(rows.tolist(), texts, strict=True):
            cells[row] = text
        return cells

    def _scalars(self, values: Array) -> Texts:
        if values.dtype == BYTES:
            return [text if _ORDINARY.fullmatch(text) else self._text(text) for text in values]
        texts = value_texts(values)
        return texts if np.isfinite(values).all() else [text.strip(b'"') for text in texts]

    def _text(self, text: bytes) -> bytes:
        is_utf8 = text.decode(errors="ignore").encode() == text
        if not is_utf8 or (not self._verbatim and _CONTROL.search(text)):
            text = b'{"base64":"%b"}' % b64encode(text)
        elif not self._verbatim and _FORMULA.match(text):
            text = b"'" + text
            self._formulas += 1
        return _quoted(text)

    def _warn_of_formulas(self) -> None:
        if self._formulas:
            warn(
                f"put a ' before {counted(self._formulas, 'cell')} that a spreadsheet would run as "
                "a formula. Pass --verbatim to write text unchanged."
            )


def _quoted(text: bytes) -> bytes:
    return b'"%b"' % text.replace(b'"', b'""') if _NEEDS_QUOTES.search(text) else text


def _json_cells(texts: Texts) -> Texts:
    return list(map(_quoted, lines(texts).splitlines()))


def _rows(columns: list[Texts]) -> bytes:
    # Readers skip a blank line, which would lose the record.
    rows = [row or b'""' for row in map(b",".join, zip(*columns, strict=True))]
    return b"\n".join([*rows, b""])
