"""What every format's reader returns, and the helpers that they share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Generic, Protocol, TypeVar

from tfrtool import storage
from tfrtool.errors import DataError, Locate, Place, warn
from tfrtool.kernel.types import Kind
from tfrtool.schema.schema import Schema
from tfrtool.text import listed
from tfrtool.textio.text_file import MAX_LINE_LENGTH, LineReader, TextFile

BLOCK_SIZE = 1 << 20  # characters of text that are converted together
STREAM_SAMPLE_SIZE = 4_000_000  # characters of a stream from which its kinds are inferred
_HEAD_LENGTH = 1 << 18


@dataclass(frozen=True)
class Table:
    """An opened table, whose rows come as serialized Examples."""

    path: str
    format: str
    kinds: dict[str, Kind]  # for a stream, only the columns at its start
    row_count: int | None  # None for a stream
    # The payloads in the source's order. A file can be read again, and a stream only once.
    batches: Callable[[], Iterator[list[bytes]]]
    list_kinds: dict[str, Kind]  # a SequenceExample's feature lists
    # Only Parquet files and frames have these three.
    picture_columns: Sequence[str] = ()
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by column, in id order
    units: Mapping[str, str] = field(default_factory=dict)  # of times that are stored as counts


@dataclass(frozen=True)
class TableSchema(Schema):
    """The user's schema, and what else is settled before a table is read."""

    # The kinds that several tables share. They are None for a table that is read by itself.
    shared_kinds: Mapping[str, Kind] | None = None
    shared_list_kinds: Mapping[str, Kind] | None = None
    partitions: Mapping[str, Kind] = field(default_factory=dict)  # columns in folders' names
    converts_pictures: bool = False  # if so, nothing is said of how picture columns are stored


@dataclass(frozen=True, eq=False)
class Frame:
    """A table in memory: any object with `__arrow_c_stream__`."""

    source: Any

    def __str__(self) -> str:
        """What messages show in place of a path."""
        return f"<{type(self.source).__name__}>"


class BadCell(Exception):
    """A value that cannot be stored. `row` is an index in the block; see `locating`."""

    def __init__(self, row: int, reason: str, hint: str = "") -> None:
        self.row, self.reason, self.hint = row, reason, hint


@contextmanager
def locating(name: str, locate: Locate) -> Iterator[None]:
    """Turn a BadCell into a DataError that names the column and the row's place in the file."""
    try:
        yield
    except BadCell as error:
        raise DataError(error.reason, locate(error.row), feature=name, hint=error.hint) from None


class Notices:
    """Warnings that are given once each, with all the columns that they apply to."""

    def __init__(self, path: str) -> None:
        self._where = str(Place(path))
        self._noted: set[tuple[str, str]] = set()
        self._waiting: dict[str, list[str]] = {}
        self.unmentioned: set[str] = set()  # columns of which nothing is said

    def has(self, message: str, name: str = "") -> bool:
        return (message, name) in self._noted

    def add(self, message: str, name: str = "", example: str = "") -> None:
        """Note `message`, in which `{}` stands for the columns."""
        if not self.has(message, name) and name not in self.unmentioned:
            self._noted.add((message, name))
            mention = f"{name!r} ({example})" if example else repr(name)
            self._waiting.setdefault(message, []).append(mention)

    def say(self, message: str) -> None:
        """Warn now, of something that is not about columns."""
        warn(f"{self._where}: {message}")

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for message, names in waiting.items():
            self.say(message.replace("{}", listed(names, 5)))


class TableText:
    """A table's text, with its start kept so that even a stream's format can be detected."""

    def __init__(self, path: str, encoding: str | None) -> None:
        self.path = path
        self.is_stream = storage.size_of(path) is None
        self._file = TextFile(path, encoding, once=True)
        rest = self._file.pieces()
        self.head = ""  # the start, or all of a short text
        while len(self.head) < _HEAD_LENGTH and (piece := next(rest, None)) is not None:
            self.head += piece
        self.is_short = len(self.head) < _HEAD_LENGTH
        self._rest = rest if self.is_stream else None

    def pieces(self) -> Iterator[str]:
        return self._file.pieces() if self._rest is None else chain([self.head], self._rest)

    def lines(self) -> LineReader:
        return LineReader(self.path, self.pieces(), MAX_LINE_LENGTH)


class _HasSize(Protocol):
    @property
    def size(self) -> int: ...


Block = TypeVar("Block", bound=_HasSize)


class TwoPasses(Generic[Block]):
    """Reads blocks to infer kinds, then again to convert. A stream's start is kept in memory."""

    def __init__(self, read: Callable[[], Iterator[Block]], is_stream: bool) -> None:
        self._read = read
        self._stream = read() if is_stream else None
        self._kept: list[Block] = []

    def first(self) -> Iterator[Block]:
        if self._stream is None:
            yield from self._read()
            return
        size = 0
        while size < STREAM_SAMPLE_SIZE and (block := next(self._stream, None)) is not None:
            self._kept.append(block)
            size += block.size
            yield block

    def second(self, encode: Callable[[Block], list[bytes]]) -> Iterator[list[bytes]]:
        if self._stream is None:
            return map(encode, self._read())
        return map(encode, chain((self._kept.pop(0) for _ in range(len(self._kept))), self._stream))


def spot(place: Place) -> str:
    """A place without its path: `line 7` or `record 6`."""
    return str(place._replace(path=None))


def distinct_names(names: Iterable[str], notices: Notices) -> list[str]:
    """Column names, with the blank and the repeated ones renamed."""
    given = list(names)
    taken, chosen, renamed = set(given), dict[str, None](), []
    for number, name in enumerate(given, 1):
        new = name
        if not name or name in chosen:
            new = stem = name or ("index" if number == 1 else f"column_{number}")
            copy = 1
            while new in taken:
                copy += 1
                new = f"{stem}_{copy}"
            renamed.append(f"column {number} is {new!r}")
        taken.add(new)
        chosen[new] = None
    if renamed:
        notices.say(f"some column names are blank or repeated, so {listed(renamed, 5)}.")
    return list(chosen)
