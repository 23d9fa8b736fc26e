"""A table's text, with its start kept so that even a stream's format can be detected."""

from collections.abc import Iterator
from itertools import chain

from tfrtool import storage
from tfrtool.textio.text_file import TextFile, line_blocks

MAX_LINE_LENGTH = 2**28  # characters in a line, a cell or a JSON value
_HEAD_LENGTH = 1 << 18


class TableText:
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
        blocks = line_blocks(self.path, self.pieces(), MAX_LINE_LENGTH)
        return chain.from_iterable([line + "\n" for line in block] for block in blocks)
