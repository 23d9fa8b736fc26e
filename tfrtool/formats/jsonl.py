"""JSON text for stored records and for parsed values, made a column at a time."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from tfrtool import fast_json
from tfrtool.example.arrays import Array, bounds_of
from tfrtool.example.columns import Column, Columns
from tfrtool.example.ragged import Ragged, flat_values
from tfrtool.formats.frames import ParsedFrame, StoredFrame
from tfrtool.formats.survey import ColumnSurvey
from tfrtool.formats.writer import WriteJob
from tfrtool.kernel.types import Kind, Verdict

Texts: TypeAlias = list[bytes]  # each is one JSON value
# Writes the cells of one kind, given all their values and the bounds between cells.
CellWriter: TypeAlias = Callable[[Kind, Array, Array], Texts]

# JSON allows these unescaped, but they control a terminal or end a line.
_UNSAFE = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]")


def write_stored(job: WriteJob, frames: Iterable[StoredFrame], survey: ColumnSurvey) -> None:
    job.send(stored_lines(frame.columns) for frame in frames)


def write_parsed(job: WriteJob, frames: Iterable[ParsedFrame]) -> None:
    job.send(_frame_lines(frame, job.bare_name) for frame in frames)


def _frame_lines(frame: ParsedFrame, bare_name: str | None) -> bytes:
    batch = frame.features if bare_name is None else frame.features[bare_name]
    if frame.feature_lists:
        batch = {"context": frame.features, "feature_lists": frame.feature_lists}
    return parsed_lines(batch, len(frame.numbers)) if len(frame.numbers) else b""


def stored_lines(columns: Columns) -> bytes:
    """One line per record, with every feature as a list. `create` reads it back unchanged."""
    features = stored_objects(columns.features, columns.row_count, _tagged_cells, b"null")
    if Verdict.SEQUENCE not in columns.verdicts:
        return lines(features)
    lists = stored_objects(columns.feature_lists, columns.row_count, _tagged_cells, b"null")
    return lines(
        b'{"context":%b,"feature_lists":%b}' % (context, steps)
        if verdict == Verdict.SEQUENCE
        else context
        for verdict, context, steps in zip(columns.verdicts, features, lists, strict=True)
    )


def parsed_lines(batch: Any, row_count: int) -> bytes:
    """One line per record of what `parse_batch` returned, or of one array."""
    return lines(_parsed_texts(batch, row_count))


def batch_line(batch: Any) -> bytes:
    """One line for a whole batch: a dict, perhaps nested, of arrays and Raggeds."""
    return lines([_nested_text(batch)])


def lines(texts: Iterable[bytes]) -> bytes:
    text = b"\n".join([*texts, b""])
    if text.isascii() and b"\x7f" not in text:
        return text
    return _UNSAFE.sub(lambda match: b"\\u%04x" % ord(match[0].decode()), text)


def value_texts(values: Array | Ragged) -> Texts:
    """Each row as JSON. NaN and the infinities are strings, and not yet tagged."""
    if isinstance(values, Ragged):
        return list_texts(values.values, values.row_splits)
    if not values.size:
        return [fast_json.dumps(row) for row in values.tolist()]
    if values.dtype.kind in "biufc":
        depth = values.ndim - 1 + (values.dtype.kind == "c")
        closing, opening = b"]" * depth, b"[" * depth
        if values.size == len(values) and values.dtype.kind != "c":  # orjson is slow on short rows
            text = opening + _numbers(values.ravel())[1:-1] + closing
            return text.replace(b",", closing + b"\n" + opening).split(b"\n")
        text = _numbers(values)[1:-1]
        return text.replace(closing + b"," + opening, closing + b"\n" + opening).split(b"\n")
    if values.ndim > 1:
        rows = values.reshape(-1, *values.shape[2:])
        return grouped(value_texts(rows), np.arange(len(values) + 1) * values.shape[1])
    items = values.tolist()
    try:
        return list(map(fast_json.dumps, map(bytes.decode, items)))
    except (UnicodeDecodeError, TypeError):
        return list(map(_item_text, items))


def list_texts(values: Array | Ragged, bounds: Array) -> Texts:
    """One JSON list for the values between each pair of bounds."""
    if isinstance(values, Ragged) or values.dtype.kind not in "biuf" or not values.size:
        return grouped(value_texts(values), bounds)
    lengths = np.diff(bounds)
    if lengths.min() == lengths.max():
        return value_texts(values.reshape(len(lengths), -1, *values.shape[1:]))
    return [
        _numbers(values[start:end]) if start < end else b"[]"
        for start, end in pairwise(bounds.tolist())
    ]


def grouped(texts: Texts, bounds: Array) -> Texts:
    if len(texts) == len(bounds) - 1 and (np.diff(bounds) == 1).all():
        return [b"[%b]" % text for text in texts]
    return [b"[%b]" % b",".join(texts[start:end]) for start, end in pairwise(bounds.tolist())]


def cell_texts(column: Column, write: CellWriter, unset: bytes) -> Texts:
    """Each cell of a column, whatever mix of kinds it holds."""
    texts = [unset] * len(column)
    for kind in column.stored_kinds:
        cells = np.flatnonzero(column.kinds == kind)
        written = write(kind, column.values(kind), bounds_of(column.lengths[cells]))
        if len(cells) == len(column):
            return written
        for cell, text in zip(cells.tolist(), written, strict=True):
            texts[cell] = text
    return texts


def stored_objects(
    columns: Mapping[str, Column],
    row_count: int,
    write: CellWriter,
    unset: bytes,
    steps_form: bytes = b"%b",
) -> Texts:
    """One JSON object per record, with the features or feature lists that it has."""
    members: dict[str, tuple[Array, Texts]] = {}
    for name, column in sorted(columns.items()):
        texts = cell_texts(column, write, unset)
        if len(column.list_rows):
            lists = grouped(texts, bounds_of(column.step_counts))
            members[name] = column.list_rows, [steps_form % steps for steps in lists]
        else:
            members[name] = column.rows, texts
    if all(len(rows) == row_count for rows, _ in members.values()):
        return _objects({name: texts for name, (_, texts) in members.items()}, row_count)
    records: list[Texts] = [[] for _ in range(row_count)]
    for name, (rows, texts) in members.items():
        key = _item_text(name) + b":"
        for row, text in zip(rows.tolist(), texts, strict=True):
            records[row].append(key + text)
    return [b"{%b}" % b",".join(record) for record in records]


def _objects(members: Mapping[str, Texts], row_count: int) -> Texts:
    if not members:
        return [b"{}"] * row_count
    form = b"{%b}" % b",".join(_item_text(name).replace(b"%", b"%%") + b":%b" for name in members)
    return list(map(form.__mod__, zip(*members.values(), strict=True)))


def _tagged_cells(kind: Kind, values: Array, bounds: Array) -> Texts:
    texts = _tag_floats(list_texts(values, bounds), values)
    for cell in np.flatnonzero(np.diff(bounds) == 0).tolist():
        texts[cell] = b'{"%b":[]}' % kind.label.encode()
    return texts


def _tag_floats(texts: Texts, values: Array | Ragged) -> Texts:
    """Wrap each text that holds "NaN" or "Infinity" in {"float": ...}, to tell it from text."""
    if values.dtype.kind not in "fc" or np.isfinite(flat_values(values)).all():
        return texts
    return [b'{"float":%b}' % text if b'"' in text else text for text in texts]


def _parsed_texts(batch: Any, row_count: int, are_lists: bool = False) -> Texts:
    if isinstance(batch, Mapping):
        members = {}
        for name, part in batch.items():
            holds_lists = name == "feature_lists" and isinstance(part, Mapping)
            members[name] = _parsed_texts(part, row_count, are_lists or holds_lists)
        return _objects(members, row_count)
    if are_lists:  # each step is tagged by itself, as it is without a schema
        return grouped(_parsed_texts(batch.values, len(batch.values)), batch.row_splits)
    return _tag_floats(value_texts(batch), batch)


def _nested_text(value: Any) -> bytes:
    if isinstance(value, Mapping):
        return _objects({name: [_nested_text(part)] for name, part in value.items()}, 1)[0]
    if isinstance(value, np.generic) or getattr(value, "ndim", None) == 0:
        return _parsed_texts(np.reshape(value, 1), 1)[0]
    if isinstance(value, np.ndarray | Ragged):
        return _tag_floats([b"[%b]" % b",".join(value_texts(value))], value)[0]
    return _item_text(value)


def _item_text(item: Any) -> bytes:
    if isinstance(item, bytes):
        try:
            return fast_json.dumps(item.decode())
        except UnicodeDecodeError:
            return b'{"base64":"%b"}' % b64encode(item)
    if isinstance(item, str):
        return fast_json.dumps(item.encode(errors="backslashreplace").decode())
    if isinstance(item, Sequence):
        return b"[%b]" % b",".join(map(_nested_text, item))
    if item is None:
        return b"null"
    return _nested_text(item if isinstance(item, Mapping | Ragged) else np.asarray(item))


def _numbers(values: Array) -> bytes:
    """JSON for a numeric array that is not empty. A complex number becomes a pair."""
    if values.dtype.kind == "c":
        values = np.stack([values.real, values.imag], axis=-1)
    is_float = values.dtype.kind == "f"
    dtype = values.dtype.newbyteorder("=")
    if is_float:
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    values = np.require(np.asarray(values), dtype, ["C", "A"])
    text = fast_json.dumps_array(values)
    if not is_float or b"n" not in text:
        return text
    # orjson prints null for NaN and the infinities, so put their names back.
    names = (
        b'"Infinity"' if value > 0 else b'"-Infinity"' if value < 0 else b'"NaN"'
        for value in values[~np.isfinite(values)].tolist()
    )
    return text.replace(b"null", b"%b") % tuple(names)
