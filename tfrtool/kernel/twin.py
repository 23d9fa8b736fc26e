"""The kernel in Python, on protobuf and fastcrc. It is the specification of the C one."""

import os
import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterator, MutableSequence, Sequence
from itertools import accumulate, chain, pairwise, zip_longest
from typing import Any

from fastcrc import crc32
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from tfrtool.kernel import messages
from tfrtool.kernel.twin_pictures import jpeg_shape as jpeg_shape
from tfrtool.kernel.twin_pictures import render_jpegs as render_jpegs
from tfrtool.kernel.twin_pictures import resample as resample
from tfrtool.kernel.types import (
    FRAME_OVERHEAD,
    HEADER_SIZE,
    Buffer,
    CellForm,
    Feature,
    Kind,
    OutputColumn,
    RawColumn,
    Stop,
    Verdict,
)

CRC = "fastcrc"

_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")
_CELL = re.compile(
    rb"(?P<INTEGER>0|-?[1-9][0-9]{0,14})"
    rb"|(?P<DECIMAL>-?(?=[0-9.]{3,16}\Z)(?:0|[1-9][0-9]*)\.[0-9]+)"
    rb'|(?P<STRING>"[^"\\\0-\x1f]*")'
)
# The pure-Python protobuf backend reports a key that is not UTF-8 in its own way.
_PARSE_ERRORS = (DecodeError, UnicodeDecodeError)


def masked_crc(data: Buffer, /) -> int:
    """The CRC-32C of `data` as TFRecord stores it."""
    crc = crc32.iscsi(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _view_from(data: Buffer, start: int) -> memoryview:
    view = memoryview(data)
    if not 0 <= start <= len(view):
        raise ValueError("start lies outside the data")
    return view


def scan(data: Buffer, start: int, max_length: int, /) -> tuple[Buffer, int]:
    """Check frames from `start`. Return int64 bounds of the intact ones, and a `Stop`."""
    view = _view_from(data, start)
    bounds = array("q", [start])
    while start + HEADER_SIZE <= len(view):
        length, length_crc = _HEADER.unpack_from(view, start)
        if masked_crc(view[start : start + 8]) != length_crc:
            return bounds.tobytes(), Stop.BAD_LENGTH
        if length > max_length:
            return bounds.tobytes(), Stop.TOO_LONG
        footer = start + HEADER_SIZE + length
        if footer + _FOOTER.size > len(view):
            break
        if masked_crc(view[start + HEADER_SIZE : footer]) != _FOOTER.unpack_from(view, footer)[0]:
            return bounds.tobytes(), Stop.BAD_PAYLOAD
        start += length + FRAME_OVERHEAD
        bounds.append(start)
    return bounds.tobytes(), Stop.INCOMPLETE


def find_header(data: Buffer, start: int, /) -> int:
    """The first offset from `start` where a length matches its checksum, or -1."""
    view = _view_from(data, start)
    for offset in range(start, len(view) - HEADER_SIZE + 1):
        if masked_crc(view[offset : offset + 8]) == _HEADER.unpack_from(view, offset)[1]:
            return offset
    return -1


def split(data: Buffer, bounds: Buffer, head: int = 0, tail: int = 0, /) -> list[bytes]:
    """Cut `data` at int64 `bounds`, leaving `head` and `tail` bytes off each piece."""
    view = memoryview(data)
    pieces = []
    for start, end in pairwise(array("q", bytes(bounds))):
        if not 0 <= start <= start + head <= end - tail <= end <= len(view):
            raise ValueError("bounds lie outside the data")
        pieces.append(bytes(view[start + head : end - tail]))
    return pieces


def split_into(data: Buffer, bounds: Buffer, out: Any, /) -> None:
    """Fill a vector of objects with what `split` gives. Equal pieces may be one object."""
    pieces = split(data, bounds)
    if len(pieces) != len(out):
        raise ValueError("the sizes do not fit")
    out[:] = pieces


def frame(payloads: Sequence[bytes], /) -> bytes:
    """The payloads as TFRecord frames, end to end."""
    parts: list[bytes] = []
    for payload in payloads:
        length = len(payload).to_bytes(8, "little")
        parts += (length, _FOOTER.pack(masked_crc(length)))
        parts += (payload, _FOOTER.pack(masked_crc(payload)))
    return b"".join(parts)


def _is_stray(entry: Any) -> bool:
    """Whether a map's entry has unknown fields in place of values, as another message's would."""
    if entry.value.ListFields():
        return False
    return bool(len(UnknownFieldSet(entry)) or (not entry.key and entry.value.ByteSize()))


def _read_message(payload: bytes) -> tuple[Verdict, Any, Any]:
    """The verdict, with the entries of the features and of the feature lists."""
    try:
        message = messages.SequenceExample.FromString(payload)
    except _PARSE_ERRORS:
        try:
            entries = messages.Example.FromString(payload).features.feature
        except _PARSE_ERRORS:
            return Verdict.MALFORMED, (), ()
        if all(map(_is_stray, entries)):
            return Verdict.FOREIGN, (), ()
        return Verdict.BAD_LISTS, entries, ()

    entries, list_entries = message.context.feature, message.feature_lists.feature_list
    parts = (message, message.context, message.feature_lists)
    if all(map(_is_stray, chain(entries, list_entries))) and (
        entries or list_entries or any(len(UnknownFieldSet(part)) for part in parts)
    ):
        return Verdict.FOREIGN, (), ()
    verdict = Verdict.SEQUENCE if message.HasField("feature_lists") else Verdict.EXAMPLE
    return verdict, entries, list_entries


def decode(payload: bytes, /) -> tuple[int, dict[str, Feature], dict[str, list[Feature]]]:
    """Parse one payload into its `Verdict`, features and feature lists."""
    verdict, entries, list_entries = _read_message(payload)
    features = {entry.key: messages.read_feature(entry.value) for entry in entries}
    lists = {
        entry.key: [messages.read_feature(step) for step in entry.value.feature]
        for entry in list_entries
    }
    return verdict, features, lists


class _ColumnBuilder:
    def __init__(self) -> None:
        self.cells: list[int] = []
        self.steps: list[int] = []
        self.values: dict[int, list[Any]] = {kind: [] for kind in Kind}

    def add(self, row: int, feature: Any) -> None:
        # ListFields gives the kind and its list in one call, which matters: this is the hot loop.
        for field, stored in feature.ListFields():
            kind, values = field.number, stored.value[:]
            self.values[kind] += values
            self.cells += (row, kind, len(values))
            return
        self.cells += (row, Kind.NONE, 0)

    def finish(self) -> RawColumn:
        lengths = self.cells[2::3]
        floats, strings = self.values[Kind.FLOAT], self.values[Kind.BYTES]
        return RawColumn(
            cell_count=len(lengths),
            kind_mask=sum(1 << kind for kind in set(self.cells[1::3])),
            min_length=min(lengths, default=0),
            max_length=max(lengths, default=0),
            cells=bytearray(array("i", self.cells)),
            steps=bytearray(array("i", self.steps)),
            ints=bytearray(array("q", self.values[Kind.INT64])),
            floats=bytearray(struct.pack(f"<{len(floats)}f", *floats)),
            text=bytearray().join(strings),
            text_bounds=bytearray(
                array("q", accumulate(map(len, strings), initial=0) if strings else ())
            ),
        )


def parse(
    payloads: Sequence[bytes], names: Sequence[bytes] | None, list_names: Sequence[bytes] | None, /
) -> tuple[bytes, dict[str, Any], dict[str, Any]]:
    """Parse a batch into a `Verdict` per payload and a `RawColumn` per feature or feature list.

    `names` and `list_names` choose the columns; None means all. A name that no payload has gets
    no column.
    """
    wanted = None if names is None else {name.decode() for name in names}
    wanted_lists = None if list_names is None else {name.decode() for name in list_names}
    verdicts = bytearray()
    features: dict[str, _ColumnBuilder] = defaultdict(_ColumnBuilder)
    lists: dict[str, _ColumnBuilder] = defaultdict(_ColumnBuilder)
    for row, payload in enumerate(payloads):
        verdict, entries, list_entries = _read_message(payload)
        verdicts.append(verdict)
        for name, entry in {entry.key: entry for entry in entries}.items():
            if wanted is None or name in wanted:
                features[name].add(row, entry.value)
        for name, entry in {entry.key: entry for entry in list_entries}.items():
            if wanted_lists is None or name in wanted_lists:
                lists[name].steps += (row, len(entry.value.feature))
                for step in entry.value.feature:
                    lists[name].add(row, step)
    return (
        bytes(verdicts),
        {name: builder.finish() for name, builder in features.items()},
        {name: builder.finish() for name, builder in lists.items()},
    )


def payloads(sources: Sequence[Any], rows: Buffer, /) -> list[bytes]:
    """A payload for each source and int64 row.

    A source is the payload itself, whatever the row, or has the `data` and `bounds` of a block.
    """
    found = []
    for source, row in zip(sources, array("q", bytes(rows)), strict=True):
        if isinstance(source, bytes):
            found.append(source)
            continue
        bounds = memoryview(source.bounds).cast("B").cast("q")
        if not 0 <= row < len(bounds) - 1:
            raise ValueError("bounds lie outside the data")
        found += split(source.data, bounds[row : row + 2], HEADER_SIZE, _FOOTER.size)
    return found


def parse_frames(
    sources: Sequence[Any],
    rows: Buffer,
    names: Sequence[bytes] | None,
    list_names: Sequence[bytes] | None,
    /,
) -> tuple[bytes, dict[str, Any], dict[str, Any]]:
    """`parse` for records that may lie inside blocks."""
    return parse(payloads(sources, rows), names, list_names)


def _features_by_row(column: OutputColumn, rows: int) -> Iterator[Feature | None]:
    lengths = array("q", bytes(column.lengths))
    values: Sequence[Any]
    if column.kind == Kind.BYTES:
        values, width = split(bytes(column.values), column.text_bounds), 1
    else:
        values, width = bytes(column.values), 4 if column.kind == Kind.FLOAT else 8
    if len(lengths) != rows or sum(max(n, 0) for n in lengths) * width > len(values):
        raise ValueError("a column's lengths do not fit its values")
    start = 0
    for length in lengths:
        end = start + max(length, 0) * width
        yield (column.kind, values[start:end]) if length >= 0 else None
        start = end


def encode(columns: list[OutputColumn], rows: int, /) -> tuple[Buffer, Buffer]:
    """Encode one Example per row, keys in column order. Return the payloads and their bounds."""
    readers = {column.name.decode(): _features_by_row(column, rows) for column in columns}
    payloads = [
        messages.serialize(
            {name: feature for name, reader in readers.items() if (feature := next(reader))}
        )
        for _ in range(rows)
    ]
    return b"".join(payloads), array("q", accumulate(map(len, payloads), initial=0)).tobytes()


def find_cells(text: bytes, marks: Sequence[bytes], /) -> tuple[Buffer, Buffer] | None:
    """The int64 starts and stops of the cells, where a line is `marks` with cells between them.

    A cell ends where the next mark first occurs, and is not empty. The result is None unless every
    line is of that form. A line includes its line break, and text after the last one is ignored.
    """
    if len(marks) < 2 or not all(marks):
        raise ValueError("a mark is missing or empty")
    starts, stops, at = array("q"), array("q"), 0
    while end := text.find(b"\n", at) + 1:
        if not text.startswith(marks[0], at, end):
            return None
        at += len(marks[0])
        for mark in marks[1:]:
            if (stop := text.find(mark, at, end)) <= at:
                return None
            starts.append(at)
            stops.append(stop)
            at = stop + len(mark)
        if at != end:
            return None
    return starts, stops


def read_cells(text: bytes, starts: Buffer, stops: Buffer, /) -> tuple[Buffer, Buffer]:
    """A CellForm byte and a float64 value for each cell within the int64 bounds.

    An INTEGER or a DECIMAL is a number that JSON allows, other than `-0`, with at most 15 digits
    and no exponent. Any other cell has the value 0. A STRING is one of JSON's, with no escapes.
    """
    firsts, lasts = array("q", bytes(starts)), array("q", bytes(stops))
    forms, values = bytearray(), array("d")
    for start, stop in zip_longest(firsts, lasts, fillvalue=-1):
        if not 0 <= start <= stop <= len(text):
            raise ValueError("bounds lie outside the data")
        match = _CELL.fullmatch(text, start, stop)
        name = (match and match.lastgroup) or "OTHER"
        forms.append(CellForm[name])
        values.append(float(text[start:stop]) if name in ("INTEGER", "DECIMAL") else 0)
    return forms, values


def allocate(size: int, /) -> Buffer:
    """Writable memory with any contents."""
    return bytearray(size)


def hold_spares(change: int, /) -> None:
    """Add to the count of datasets in use. While there are any, C reuses the memory it frees."""


def int64_range(start: int, end: int, /) -> bytes:
    if not 0 <= start <= end:
        raise ValueError("no such count")
    return array("q", range(start, end)).tobytes()


def distinct(items: list[Any], /) -> tuple[list[Any], bytes]:
    """The different objects, by identity, and the int64 index among them of each item."""
    objects = {id(item): item for item in items}
    numbers = {key: number for number, key in enumerate(objects)}
    return list(objects.values()), array("q", [numbers[id(item)] for item in items]).tobytes()


def philox(key: int, stream: int, start: int, count: int, /) -> bytes:
    """`count` 32-bit words of a Philox4x32-10 stream, from word number `start`, each as int64."""
    words, low = array("q"), 0xFFFFFFFF
    keys = [(key + n * 0x9E3779B9 & low, (key >> 32) + n * 0xBB67AE85 & low) for n in range(10)]
    for number in range(start // 4, (start + count + 3) // 4):
        a, b, c, d = number & low, number >> 32, stream & low, stream >> 32
        for low_key, high_key in keys:
            x, y = a * 0xD2511F53, c * 0xCD9E8D57
            a, b, c, d = y >> 32 ^ b ^ low_key, y & low, x >> 32 ^ d ^ high_key, x & low
        words.extend((a, b, c, d))
    return words[start % 4 :][:count].tobytes()


def picks(words: Buffer, front: int, size: int, end: int, /) -> bytes:
    """The int64 position that each int64 word picks: one of `size` from `front`, before `end`.

    The front moves on by one with each word.
    """
    draws = array("q", bytes(words))
    if size < 1 or not 0 <= front <= end - len(draws):
        raise ValueError("too few to pick from")
    chosen = [at + word % min(end - at, size) for at, word in enumerate(draws, front)]
    return array("q", chosen).tobytes()


def swap_forward(items: MutableSequence[Any], front: int, picks: Buffer, /) -> None:
    """Swap `items[front + i]` with `items[picks[i]]` for each i in turn. `picks` are int64."""
    for index, pick in enumerate(array("q", bytes(picks)), front):
        items[index], items[pick] = items[pick], items[index]


def scale(values: Buffer, scales: Buffer, offsets: Buffer, out: Buffer, /) -> None:
    """Fill `out` with `byte * scale + offset` in float32. The scales and offsets repeat."""
    import numpy as np

    factors, terms, results = (np.frombuffer(each, np.float32) for each in (scales, offsets, out))
    if not len(factors) or len(factors) != len(terms) or len(results) != len(values):
        raise ValueError("the sizes do not fit")
    results[:] = np.frombuffer(values, np.uint8)
    whole = len(results) - len(results) % len(factors)
    for part in (results[:whole].reshape(-1, len(factors)), results[whole:]):
        part *= factors[: part.shape[-1]]
        part += terms[: part.shape[-1]]


def scale_feature(
    sources: Sequence[Any],
    rows: Buffer,
    name: bytes,
    scales: Buffer,
    offsets: Buffer,
    out: Buffer,
    /,
) -> bool:
    """`scale` the named feature of each record into its equal part of `out`.

    Return False, and write nothing, unless each record has it as one bytes value of that size.
    """
    records = payloads(sources, rows)
    size = len(out) // len(records) if records else 0
    if size * len(records) != len(out):
        raise ValueError("the sizes do not fit")
    features = [decode(each)[1].get(name.decode(), (Kind.NONE, [])) for each in records]
    if any(kind != Kind.BYTES or list(map(len, values)) != [size] for kind, values in features):
        return False
    for row, (_, values) in enumerate(features):
        scale(values[0], scales, offsets, memoryview(out)[row * size : (row + 1) * size])
    return True


def gather(columns: tuple[Any, ...], which: bytes, rows: bytes, out: Any, /) -> bool:
    """Copy row `rows[i]` of `columns[which[i]]` to row `i` of `out`. The indices are int64.

    The arrays are contiguous. For vectors of objects, return False unless all that were chosen
    are bytes.
    """
    import numpy as np

    numbers, indices = (np.frombuffer(each, np.int64) for each in (which, rows))
    for number, column in enumerate(columns):
        places = numbers == number
        if ((indices[places] < 0) | (indices[places] >= len(column))).any():
            raise ValueError("the sizes do not fit")
        out[places] = column[indices[places]]
    return not out.dtype.hasobject or all(type(each) is bytes for each in out)


def read_ranges(file: int, starts: bytes, sizes: bytes, out: Buffer, /) -> bool:
    """Read int64 ranges of an open file into `out`, and say whether they filled it. Needs pread."""
    wanted = array("q", sizes)
    try:
        parts = [os.pread(file, n, at) for at, n in zip(array("q", starts), wanted, strict=True)]
    except OSError:
        return False
    if is_whole := sum(map(len, parts)) == sum(wanted) == len(out):
        out[:] = b"".join(parts)
    return is_whole
