"""A .npz that loads without pickle. Columns wait in a temporary file until the last record."""

import re
import zipfile
from array import array
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from tfrtool.errors import DataError
from tfrtool.example.arrays import BYTES, Array, DType
from tfrtool.example.ragged import Ragged
from tfrtool.formats.frames import ParsedFrame
from tfrtool.formats.writer import WriteJob
from tfrtool.records.spool import Spool

LONGEST_PADDED = 1024  # NumPy pads every string of an array to the longest

_INT64 = np.dtype(np.int64)
# Characters that would cut a name short, or lead out of the folder when it is unpacked.
_UNSAFE = re.compile(r"[\x00-\x1f\\]|^/|(?<=^.):|(?<![^/])\.(?=\.(/|$))")


class _Entry(NamedTuple):
    name: str
    dtype: DType
    shape: tuple[int, ...]
    parts: Iterable[Array]


class _SpooledColumn:
    """The spooled pieces of one column, and what they have in common."""

    def __init__(self, name: str, spool: Spool[Array], are_lengths: bool) -> None:
        self._name, self._spool, self._are_lengths = name, spool, are_lengths
        self._tickets = array("q")
        self._empty: Array = np.zeros(0)  # gives the dtype and shape when there are no rows
        self._forms: set[tuple[DType, int]] = set()  # each is a dtype and a rank
        self._shapes: set[tuple[int, ...]] = set()  # of rows; two show that they differ
        self._rows = self._size = self._text_size = self._longest = 0
        self._ends_in_nul = False

    def add(self, values: Array) -> None:
        if not len(values):
            self._empty = values
        elif values.dtype == BYTES and values.size and isinstance(values.flat[0], np.ndarray):
            for row in values:
                self.add(row[None])
        else:
            self._tickets.append(self._spool.add(values))
            self._forms.add((values.dtype, values.ndim))
            if len(self._shapes) < 2:
                self._shapes.add(values.shape[1:])
            self._rows += len(values)
            self._size += values.size
            if values.dtype == BYTES:
                strings = values.ravel().tolist()
                sizes = list(map(len, strings))
                self._text_size += sum(sizes)
                self._longest = max(self._longest, max(sizes, default=0))
                self._ends_in_nul |= any(string.endswith(b"\0") for string in strings)

    def _parts(self) -> Iterator[Array]:
        return map(self._spool.load, self._tickets)

    def entries(self) -> Iterator[_Entry]:
        name = self._name
        if len(self._forms) > 1:
            raise DataError(
                "its tensors differ in dtype or rank, so no array can hold them",
                feature=name,
                hint="Use --format jsonl.",
            )
        dtype, rank = next(iter(self._forms), (self._empty.dtype, self._empty.ndim))
        shape = (self._rows, *next(iter(self._shapes), self._empty.shape[1:]))
        if self._are_lengths:
            yield _Entry(name, _INT64, (self._rows + 1,), _running_sums(self._parts()))
            return
        if len(self._shapes) > 1:
            shapes = (np.tile(part.shape[1:], (len(part), 1)) for part in self._parts())
            yield _Entry(f"{name}/shapes", _INT64, (self._rows, rank - 1), shapes)
            name, shape = f"{name}/values", (self._size,)
        if dtype != BYTES:
            yield _Entry(name, dtype, shape, self._parts())
        elif self._longest <= LONGEST_PADDED and not self._ends_in_nul:  # NumPy strips end NULs
            yield _Entry(name, np.dtype(f"S{self._longest or 1}"), shape, self._parts())
        else:
            joined = (np.frombuffer(b"".join(part.flat), np.uint8) for part in self._parts())
            sizes = (np.fromiter(map(len, part.flat), np.int64) for part in self._parts())
            yield _Entry(f"{name}/bytes", np.dtype(np.uint8), (self._text_size,), joined)
            yield _Entry(f"{name}/byte_splits", _INT64, (self._size + 1,), _running_sums(sizes))


def _running_sums(parts: Iterable[Array]) -> Iterator[Array]:
    sums = np.zeros(1, np.int64)
    yield sums
    for part in filter(len, parts):
        sums = sums[-1] + np.cumsum(part)
        yield sums


def _leaves(name: str, values: Any) -> Iterator[tuple[str, bool, Array]]:
    if isinstance(values, Ragged):
        yield f"{name}/row_splits", True, values.row_lengths()
        yield from _leaves(f"{name}/values", values.values)
    else:
        yield name, False, np.asarray(values)


def write_parsed(job: WriteJob, frames: Iterable[ParsedFrame]) -> None:
    write_npz(job.stream, frames)


def write_npz(stream: IO[bytes], frames: Iterable[ParsedFrame]) -> None:
    with Spool[Array]() as spool:
        collected: dict[tuple[str, str], _SpooledColumn] = {}
        for frame in frames:
            for feature, values in frame.flat().items():
                for name, are_lengths, part in _leaves(feature, values):
                    if (feature, name) not in collected:
                        collected[feature, name] = _SpooledColumn(name, spool, are_lengths)
                    collected[feature, name].add(part)
        entries: dict[str, _Entry] = {}
        for entry in (entry for each in collected.values() for entry in each.entries()):
            key = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", entry.name)
            if entries.setdefault(key, entry) is not entry:
                hint = "Leave one of the features out with --schema."
                raise DataError(f"two arrays would have the name {key!r}", hint=hint)
        with zipfile.ZipFile(stream, "w") as archive:
            for key, entry in entries.items():
                _write_entry(archive, key, entry)


def _write_entry(archive: zipfile.ZipFile, key: str, entry: _Entry) -> None:
    header = {"descr": entry.dtype.str, "fortran_order": False, "shape": entry.shape}
    # A ZipInfo of our own has a fixed date, so the same records give the same bytes.
    with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
        npy.write_array_header_1_0(member, header)
        for part in entry.parts:
            member.write(part.astype(entry.dtype, copy=False).tobytes())
