"""Arrays in .npy, .npz and .json files, read a range of rows at a time. Nothing is unpickled."""

import math
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from tokenize import TokenError
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib import format as npy

from tfrtool import storage
from tfrtool.errors import DataError, Place, UsageError
from tfrtool.example.arrays import Array, DType, bounds_of, object_array
from tfrtool.example.ragged import Ragged
from tfrtool.records.sniff import identify
from tfrtool.text import listed
from tfrtool.textio.json_text import TOO_DEEP, parse_json, unique_keys
from tfrtool.textio.text_file import TextFile

Rows: TypeAlias = dict[str, Array | Ragged]  # text is held as bytes objects

BARE_NAME = "value"  # for an array that has no name

_SUFFIX = re.compile(r"\.(npy|npz|json)$", re.IGNORECASE)
_BATCH_BYTES = 1 << 20
_MAX_BATCH_ROWS = 8192
_MAX_JSON_DEPTH = 30
_TYPE_NAMES = {
    int: "numbers",
    float: "numbers",
    str: "text",
    bool: "true or false",
    list: "lists",
    dict: "objects",
    type(None): "null",
}
_SHAPE_HINT = "It must hold a list, or an object of lists."
_USE_CREATE = "`tfrtool create` reads JSON records of any form."


class Member(NamedTuple):
    length: int
    row_size: int  # bytes
    read: Callable[[int, int], Array | Ragged]


Members: TypeAlias = dict[str | None, Member]  # None names the array of a .npy


@dataclass(frozen=True)
class Arrays:
    """Arrays of equal length. A structured array's fields count as arrays."""

    length: int
    is_bare: bool  # one array without a name, which goes by BARE_NAME
    _members: Mapping[str, Member]

    @property
    def names(self) -> list[str]:
        return list(self.read(0, 0))

    def read(self, start: int, stop: int) -> Rows:
        """Rows `start` up to `stop`. Going back in a compressed .npz inflates it again."""
        rows: Rows = {}
        for name, member in self._members.items():
            values = member.read(start, stop)
            is_table = values.dtype.names and len(self._members) == 1 and name == BARE_NAME
            rows.update(_plain_columns("" if is_table else name, values))
        return rows

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[range, Rows]]:
        """About a megabyte of rows at a time, with their numbers."""
        row_size = sum(member.row_size for member in self._members.values())
        step = min(_MAX_BATCH_ROWS, _BATCH_BYTES // max(row_size, 1) or 1)
        wanted = range(self.length)[start:stop]
        for first in range(0, len(wanted), step):
            numbers = wanted[first : first + step]
            yield numbers, self.read(numbers.start, numbers.stop)


def is_array_file(path: str) -> bool:
    return bool(_SUFFIX.search(path))


@contextmanager
def open_arrays(path: str, regroup: Callable[[Members], Members] = dict) -> Iterator[Arrays]:
    """A .npy, a .npz, or a .json that holds a list or an object of lists.

    `regroup` may join arrays that are the parts of one, before their lengths are compared.
    """
    with ExitStack() as stack:
        if storage.has_extension(path, ".json"):
            members = _read_json(path)
        else:
            with _reading(path):
                members = regroup(_open_members(path, stack))
        lengths = {member.length for member in members.values()}
        if not members:
            raise DataError("it holds no arrays", Place(path))
        if len(lengths) > 1:
            found = listed(f"{name} has {member.length:,}" for name, member in members.items())
            reason = f"the arrays differ in their first axis: {found}"
            raise DataError(reason, Place(path), hint="Each must have a row for every record.")
        is_bare = None in members and not members[None].read(0, 0).dtype.names
        named = {BARE_NAME if name is None else name: each for name, each in members.items()}
        yield Arrays(lengths.pop(), is_bare, named)


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        with storage.reporting("read", path):
            yield
    except (DataError, UsageError):
        raise
    except (
        *(ValueError, EOFError, SyntaxError, TokenError),  # from NumPy's header parser
        *(zipfile.BadZipFile, zlib.error, RuntimeError),
    ) as error:
        reason = f"damaged NumPy file: {str(error).partition(chr(10))[0][:100] or 'cut short'}"
        raise DataError(reason, Place(path), hint="Save or copy it again.") from error


def _open_members(path: str, stack: ExitStack) -> Members:
    stream = stack.enter_context(storage.open_read(path))
    head = stream.read(1024)
    size = stream.seek(0, 2)
    stream.seek(0)
    if head.startswith(npy.MAGIC_PREFIX):
        return {None: _open_npy(stream, size, path, None, stack)}
    if not head.startswith(b"PK"):
        found = identify(head)
        what = f": this is {found.name}" if found else ""
        raise DataError(f"not a NumPy file{what}", Place(path), hint="Check the path.")
    archive = stack.enter_context(zipfile.ZipFile(stream))
    members: Members = {}
    for entry in archive.infolist():
        if not entry.is_dir() and not entry.filename.startswith("__MACOSX/"):
            name = entry.filename.removesuffix(".npy")
            member = stack.enter_context(archive.open(entry))
            members[name] = _open_npy(member, entry.file_size, path, name, stack)
    return members


def _open_npy(
    stream: IO[bytes], size: int, path: str, name: str | None, stack: ExitStack
) -> Member:
    def refuse(reason: str, hint: str) -> DataError:
        return DataError(reason, Place(path), feature=name, hint=hint)

    shape, is_fortran, dtype = _read_header(stream)
    if dtype.hasobject:
        hint = "Loading those could run code. Save numbers or strings: array.astype(str), say."
        raise refuse("it holds pickled Python objects", hint)
    if not shape:
        raise refuse("a single value has no first axis", "Save it as an array, or leave it out.")
    origin, row_size = stream.tell(), math.prod(shape[1:]) * dtype.itemsize
    if min(shape) < 0 or (missing := origin + shape[0] * row_size - size) > 0:
        lack = "its shape is negative" if min(shape) < 0 else f"{missing:,} bytes are missing"
        raise refuse(f"the array is truncated or damaged: {lack}", "Save or copy it again.")
    if is_fortran and len(shape) > 1 and shape[0] * row_size:
        # Copy a column-major array to a file and map it, since reading rows needs many seeks.
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, copy, _BATCH_BYTES)
        copy.flush()
        rows = np.memmap(copy, dtype, "r", shape=shape, order="F")
        return Member(shape[0], row_size, lambda start, stop: np.array(rows[start:stop], order="C"))

    def read(start: int, stop: int) -> Array:
        data = b""
        with _reading(path):
            if stop > start:
                # A needless seek would turn off the checksum of a zip member.
                if stream.tell() != origin + start * row_size:
                    stream.seek(origin + start * row_size)
                data = stream.read((stop - start) * row_size)
            if len(data) < (stop - start) * row_size:
                raise EOFError
            return np.ndarray((stop - start, *shape[1:]), dtype, data)

    return Member(shape[0], row_size, read)


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, DType]:
    major, _ = npy.read_magic(stream)
    read: Any = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, is_fortran, dtype = read(stream)
    if major == 3 and dtype.names:  # this version differs only in having UTF-8 names
        dtype.names = [name.encode("latin-1").decode() for name in dtype.names]
    return shape, is_fortran, dtype


def _plain_columns(name: str, values: Array | Ragged) -> Iterator[tuple[str, Array | Ragged]]:
    """Native numbers and bytes objects. Dates become ISO 8601 text, and durations their counts."""
    kind = values.dtype.kind
    if isinstance(values, Ragged) or kind == "O":
        yield name, values
    elif values.dtype.names:
        for field in values.dtype.names:
            yield from _plain_columns(f"{name}/{field}" if name else field, values[field])
    elif kind in "SVUM":
        items = (values.astype(str) if kind == "M" else values).ravel().tolist()
        if kind in "UM":
            items = [item.encode(errors="surrogatepass") for item in items]
        yield name, object_array(items).reshape(values.shape)
    else:
        native = np.dtype(np.int64) if kind == "m" else values.dtype.newbyteorder("=")
        yield name, values.astype(native, copy=False)


def _read_json(path: str) -> Members:
    """Read it whole. A bare list has the name None. Nested keys are joined with a slash."""
    document = parse_json(TextFile(path).read(), path, hint=f"{_SHAPE_HINT} {_USE_CREATE}")
    try:
        arrays = unique_keys(list(_named_lists(None, document)))
        return {name: _in_memory(_to_array(name, rows)) for name, rows in arrays.items()}
    except DataError as error:
        error.place = error.place._replace(path=path)
        raise
    except RecursionError:
        raise DataError(TOO_DEEP, Place(path)) from None


def _in_memory(values: Array | Ragged) -> Member:
    stored = values.values if isinstance(values, Ragged) else values
    row_size = 8 * math.prod(filter(None, stored.shape)) // max(len(values), 1)
    return Member(len(values), row_size, lambda start, stop: values[start:stop])


def _named_lists(name: str | None, value: Any) -> Iterator[tuple[str | None, list[Any]]]:
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        for number, row in enumerate(value):
            if row.keys() != value[0].keys():
                reason = "its keys differ from those of the first object"
                raise DataError(reason, Place(record=number), feature=name, hint=_USE_CREATE)
        value = {key: [row[key] for row in value] for key in value[0]}
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _named_lists(key if name is None else f"{name}/{key}", part)
    elif isinstance(value, list):
        yield name, value
    else:
        raise DataError("a single value has no first axis", feature=name, hint=_SHAPE_HINT)


def _to_array(name: str | None, rows: list[Any]) -> Array | Ragged:
    shape, items = [len(rows)], rows
    while set(map(type, items)) == {list}:
        lengths = list(map(len, items))
        items = list(chain.from_iterable(items))
        if len(set(lengths)) > 1:
            if len(shape) > 1 or list in map(type, items):
                reason = "only a list of flat lists can have rows of different lengths"
                raise DataError(reason, feature=name, hint="Pad the rows.")
            return Ragged(_to_vector(name, items), bounds_of(lengths))
        shape.append(lengths[0])
        if len(shape) > _MAX_JSON_DEPTH:
            raise RecursionError
    return _to_vector(name, items).reshape(shape)


def _to_vector(name: str | None, items: list[Any]) -> Array:
    types = set(map(type, items))
    if types == {str}:
        return object_array([item.encode(errors="surrogatepass") for item in items])
    if types == {bool}:
        return np.array(items, bool)
    if not types <= {int, float}:
        found = " and ".join(sorted({_TYPE_NAMES[each] for each in types}))
        hint = f"An array has values of one type. {_USE_CREATE}"
        raise DataError(f"the list holds {found}", feature=name, hint=hint)
    try:
        return np.array(items, np.int64 if types == {int} else np.float64)
    except OverflowError:
        hint = "Write it in quotes, as text."
        raise DataError("a number is too large for int64", feature=name, hint=hint) from None
