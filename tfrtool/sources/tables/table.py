"""What every format's reader returns, and the helpers that they share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from tfrtool.errors import DataError, Place, warn
from tfrtool.kernel.types import Kind
from tfrtool.text import listed, printable, shorten

BLOCK_SIZE = 1 << 19  # characters of text that are converted together
STREAM_SAMPLE_SIZE = 4_000_000  # characters of a stream from which its kinds are inferred

Locate: TypeAlias = Callable[[int], Place]  # where a row of a block lies


@dataclass(frozen=True)
class Table:
    """A source of rows, as payloads."""

    path: str
    format: str
    kinds: dict[str, Kind]  # of a stream, only the columns at its start
    row_count: int | None  # None for a stream
    # The payloads in the source's order. A file can be read again, and a stream only once.
    batches: Callable[[], Iterator[list[bytes]]]
    list_kinds: dict[str, Kind] = field(default_factory=dict)  # a SequenceExample's feature lists


class BadCell(Exception):
    """A value that cannot be stored. Whoever knows where its row lies makes the message."""

    def __init__(self, row: int, reason: str, hint: str = "") -> None:
        self.row, self.reason, self.hint = row, reason, hint

    def at(self, name: str, locate: Locate) -> DataError:
        return DataError(self.reason, locate(self.row), feature=name, hint=self.hint)


class Notices:
    """Warnings that are given once each, with all the columns that they apply to."""

    def __init__(self, path: str) -> None:
        self._source = str(Place(path))
        self._noted: set[tuple[str, str]] = set()
        self._waiting: dict[str, list[str]] = {}

    def has(self, message: str, name: str = "") -> bool:
        return (message, name) in self._noted

    def add(self, message: str, name: str = "", example: str = "") -> None:
        """Note `message`, in which `{}` stands for the columns."""
        if not self.has(message, name):
            self._noted.add((message, name))
            self._waiting.setdefault(message, []).append(
                f"{name!r} ({example})" if example else repr(name)
            )

    def say(self, message: str) -> None:
        """Warn now, of something that is not about columns."""
        warn(f"{self._source}: {message}")

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for message, names in waiting.items():
            self.say(message.replace("{}", listed(names, 5)))


class _Measured(Protocol):
    @property
    def size(self) -> int: ...


Block = TypeVar("Block", bound=_Measured)


class TwoPasses(Generic[Block]):
    """Blocks to infer kinds from, and then blocks to convert. A stream's start is kept for both."""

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

    def second(self) -> Iterator[Block]:
        if self._stream is None:
            return self._read()
        return chain((self._kept.pop(0) for _ in range(len(self._kept))), self._stream)


def shown(value: Any) -> str:
    """A value as a message quotes it."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return printable(shorten(repr(value[:60] if isinstance(value, str) else value), 48))


def spot(place: Place) -> str:
    """`line 7` or `record 6`."""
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
