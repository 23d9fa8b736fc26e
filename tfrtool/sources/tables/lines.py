"""Text that can be read twice, or peeked at when it is a stream, in lines of bounded length."""

from collections.abc import Iterable, Iterator
from itertools import chain

from tfrtool.errors import DataError, Place
from tfrtool.records import storage
from tfrtool.sources.text import TextFile

MAX_LINE_LENGTH = 2**28  # characters in a line, a cell or a JSON value
_HEAD_LENGTH = 1 << 18


class Text:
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

    def lines(self) -> Iterator[str]:
        """Each line with its ending, which a quoted cell may hold."""
        return chain.from_iterable(_line_blocks(self.path, self.pieces()))


def _line_blocks(path: str, pieces: Iterable[str]) -> Iterator[list[str]]:
    unfinished: list[str] = []
    number, length = 1, 0
    for piece in pieces:
        *lines, rest = piece.split("\n")
        if length + len(lines[0] if lines else rest) > MAX_LINE_LENGTH:
            raise too_long(Place(path, line=number))
        if lines:
            lines[0], unfinished, length = "".join([*unfinished, lines[0]]), [], 0
            number += len(lines)
            yield [line + "\n" for line in lines]
        unfinished.append(rest)
        length += len(rest)
    if last := "".join(unfinished).rstrip("\x1a"):  # DOS ends a file with Ctrl-Z
        yield [last]


def too_long(place: Place) -> DataError:
    return DataError(
        f"a line or value is longer than {MAX_LINE_LENGTH:,} characters",
        place,
        hint="Give a row a line, and large arrays as .npy or Parquet.",
    )
