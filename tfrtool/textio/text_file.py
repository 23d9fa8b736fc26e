"""Text files as people save them: in any common encoding, with any line ending, gzipped or not."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from tfrtool import storage
from tfrtool.errors import DataError, Place, UsageError, warn
from tfrtool.records.compression import BrokenStream, inflate
from tfrtool.records.sniff import identify, looks_like_text
from tfrtool.textio.encoding_guess import LEGACY_NAMES, evident_encoding, guess_encoding

MAX_LIST_LINE = 2**20  # characters
MAX_LINE_LENGTH = 2**28  # characters in a line, a cell or a JSON value

_CHUNK_SIZE = 1 << 18
_ENCODING_HINT = "Name its encoding with --encoding, or save it as UTF-8."

_WORKBOOK = re.compile(
    rb"(?s)\xd0\xcf\x11\xe0|PK\x03\x04.*(\[Content_Types]|xl/|docProps|mimetype)"
)


class TextFile:
    """A text file whose encoding is settled, and which can be read any number of times.

    The encoding is `encoding`, or what a byte order mark says, or UTF-8 if the text looks like it.
    Anything else is a guess, made with a warning. `judge` is passed on to `guess_encoding`.

    A pipe is kept in memory so that it can be read again. With `once`, it streams instead: it can
    then be read only once, and is taken as UTF-8 unless a mark or `encoding` says otherwise.
    """

    def __init__(
        self,
        path: str,
        encoding: str | None = None,
        *,
        judge: Callable[[list[str]], int] | None = None,
        once: bool = False,
    ) -> None:
        self.path = storage.pin(path)
        self._kept: list[bytes] | Iterator[bytes] | None = None
        if storage.size_of(path) is None:
            chunks = self._chunks()
            start = _first_bytes(4, chunks)
            self._kept = chain([start], chunks) if once else [start, *chunks]
        else:
            start = _first_bytes(1024, self._chunks())
        is_stream = isinstance(self._kept, Iterator)
        evident = evident_encoding(start[:1024])
        named = _codec_name(encoding) if encoding else None
        self.encoding = evident or named or "utf-8"
        if self.encoding == "utf-8":
            self._refuse_binary(start[:1024])
            if not (evident or named or is_stream or all(map(bytes.isascii, self._chunks()))):
                if not (guess := guess_encoding(self._chunks, judge)):
                    reason = "its encoding is none of the usual ones"
                    raise DataError(reason, Place(path), hint=_ENCODING_HINT)
                self.encoding = guess
        if self.encoding in LEGACY_NAMES and not named:
            warn(
                f"{path} was read as {LEGACY_NAMES[self.encoding]}, not UTF-8. "
                "If that is wrong, pass --encoding."
            )

    def lines(self) -> Iterator[str]:
        """Each line without its ending, which may be LF, CRLF or CR."""
        runs = _line_runs(self.path, self.pieces(), MAX_LIST_LINE)
        return chain.from_iterable(run.split("\n")[:-1] for run in runs)

    def read(self) -> str:
        """The whole text, with LF line endings."""
        return "".join(self.pieces())

    def pieces(self) -> Iterator[str]:
        """The text in pieces of no particular length, with LF endings and no byte order mark."""
        decoder = codecs.getincrementaldecoder(self.encoding)()
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        line, started = 1, False
        for chunk in chain(filter(None, self._chunks()), [b""]):
            try:
                text = newlines.decode(decoder.decode(chunk, not chunk), not chunk)
            except UnicodeDecodeError as error:
                before = error.object[: error.start].decode(self.encoding, "replace")
                place = Place(self.path, line=line + newlines.decode(before, True).count("\n"))
                raise DataError(f"not valid {self.encoding}", place, hint=_ENCODING_HINT) from None
            if "\0" in text:
                place = Place(self.path, line=line + text.count("\n", 0, text.index("\0")))
                hint = "Remove it, or save the file again as UTF-8."
                raise DataError("it holds a NUL character, which text does not", place, hint=hint)
            yield text if started else text.lstrip("\ufeff")
            line, started = line + _count_line_breaks(text), started or bool(text)

    def _chunks(self) -> Iterator[bytes]:
        if self._kept is not None:
            yield from self._kept
            return
        rest = storage.read_chunks(self.path, _CHUNK_SIZE)
        start = _first_bytes(2, rest)
        chunks = chain([start], rest)
        try:
            yield from inflate(chunks, "gzip") if start.startswith(b"\x1f\x8b") else chunks
        except BrokenStream as error:
            raise DataError(str(error), Place(self.path), hint="Fetch the file again.") from None

    def _refuse_binary(self, head: bytes) -> None:
        found = identify(head)
        if is_workbook(head):
            raise DataError("this is a spreadsheet", Place(self.path), hint="Save it as CSV.")
        # A stray NUL is let through here, so that `pieces` can report its line.
        if head and not looks_like_text(head if found else head.replace(b"\0", b"")):
            what = f"{found.name}, not text" if found else "not a text file"
            raise DataError(f"this is {what}", Place(self.path), hint="Check the path.")
        if found and found.is_stand_in:
            raise DataError(f"this is {found.name}", Place(self.path), hint=found.hint)


class LineReader:
    """Hands out lines with their endings, one at a time or many as one text."""

    def __init__(self, path: str, pieces: Iterable[str], limit: int) -> None:
        self._runs = _line_runs(path, pieces, limit)
        self._text, self._at = "", 0
        self.line = 1  # the number of the next line
        self.offset = 0  # the number of characters before it

    def __iter__(self) -> Iterator[str]:
        while self._at < len(self._text) or self.peek(1):
            line = self._text[self._at : self._text.index("\n", self._at) + 1]
            self.skip(len(line), 1)
            yield line

    def peek(self, size: int) -> str:
        """The fewest next lines that have `size` characters, or else all that are left."""
        if (left := len(self._text) - self._at) < size:
            runs = [self._text[self._at :]]
            while left < size and (run := next(self._runs, None)):
                runs.append(run)
                left += len(run)
            self._text, self._at = "".join(runs), 0
        return self._text[self._at : self._text.find("\n", self._at + size - 1) + 1 or None]

    def skip(self, size: int, line_count: int) -> None:
        self._at += size
        self.offset += size
        self.line += line_count


def _line_runs(path: str, pieces: Iterable[str], limit: int) -> Iterator[str]:
    """The text in runs of whole lines, each with its ending. One over `limit` is refused."""
    unfinished: list[str] = []
    number, length = 1, 0
    for piece in pieces:
        end = piece.rfind("\n") + 1
        if length + (piece.index("\n") if end else len(piece)) > limit:
            reason = f"the line is longer than {limit:,} characters"
            raise DataError(reason, Place(path, line=number), hint="Give each row a line.")
        if end:
            yield "".join([*unfinished, piece[:end]])
            number, unfinished, length = number + _count_line_breaks(piece), [], 0
        unfinished.append(piece[end:])
        length += len(piece) - end
    if last := "".join(unfinished).rstrip("\x1a"):  # DOS ends a file with Ctrl-Z
        yield f"{last}\n"


def _count_line_breaks(text: str) -> int:
    if not text.isascii():
        return text.count("\n")
    # NumPy compares many bytes at once, which makes it several times quicker.
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def read_short_text(path: str, encoding: str | None) -> str:
    """A caption or a label, without the blanks around it. It is too short to guess its encoding."""
    data = storage.read_stamped(path)[0]
    if not (encoding or evident_encoding(data[:1024])):
        try:
            return data.decode().replace("\r\n", "\n").strip()
        except UnicodeDecodeError:
            hint = "Name its encoding with --encoding."
            raise DataError(
                f"{storage.split(path)[1]} is not UTF-8", Place(path), hint=hint
            ) from None
    return TextFile(path, encoding).read().strip()


def is_workbook(head: bytes) -> bool:
    return bool(_WORKBOOK.match(head))


def _first_bytes(size: int, chunks: Iterator[bytes]) -> bytes:
    start = b""
    while len(start) < size and (chunk := next(chunks, None)) is not None:
        start += chunk
    return start


def _codec_name(encoding: str) -> str:
    try:
        b"a".decode(encoding, "ignore")
    except (LookupError, ValueError):
        hint = "Give one such as utf-8, gbk or cp1252."
        raise UsageError(f"unknown encoding {encoding!r}", hint=hint) from None
    name = codecs.lookup(encoding).name
    return {"utf-16": "utf-16-le", "utf-32": "utf-32-le", "utf-8-sig": "utf-8"}.get(name, name)
