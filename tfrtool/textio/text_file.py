"""Text files as people save them: in any common encoding, with any line ending, gzipped or not."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from tfrtool import storage
from tfrtool.errors import DataError, Place, UsageError, warn
from tfrtool.records.compression import BrokenStream, inflate
from tfrtool.records.sniff import identify, looks_like_text

MAX_LIST_LINE = 2**20  # characters

_CHUNK_SIZE = 1 << 18
_HIGH_BYTES = bytes(range(0x80, 0x100))
_SAMPLE_LINES = 200
_NAME_IT = "Name its encoding with --encoding, or save it as UTF-8."

# UTF-32's little-endian mark starts with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_LEGACY_NAMES = {
    "cp1252": "Windows-1252",
    "gb18030": "GBK",
    "cp932": "Shift JIS",
    "cp949": "EUC-KR",
    "cp950": "Big5",
    "cp1251": "Windows-1251",
    "cp1250": "Windows-1250",
    "mac-roman": "Mac Roman",
}
_WORKBOOK = re.compile(
    rb"(?s)\xd0\xcf\x11\xe0|PK\x03\x04.*(\[Content_Types]|xl/|docProps|mimetype)"
)
# Common Chinese characters in GBK, unless they sit inside a Latin word, as in "ação".
_CHINESE = re.compile(
    rb"(?:[\xa1-\xf7][\xa1-\xfe]){2,}|(?<![A-Za-z\x80-\xff])[\xb0-\xf7][\xa1-\xfe]"
)


class TextFile:
    """A text file whose encoding is settled, and which can be read any number of times.

    The encoding is `encoding`, or what a byte order mark says, or UTF-8 if the text looks like it.
    Anything else is a guess, made with a warning. `judge` is shown each reading of some lines that
    are not ASCII and says how many make sense, which overrules the guess.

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
        self.path = path
        self._kept: list[bytes] | Iterator[bytes] | None = None
        if storage.size_of(path) is None:
            chunks = self._chunks()
            start = _at_least(4, chunks)
            self._kept = chain([start], chunks) if once else [start, *chunks]
        else:
            start = _at_least(1024, self._chunks())
        is_stream = isinstance(self._kept, Iterator)
        marked = next((name for mark, name in _MARKS if start.startswith(mark)), None)
        named = _known(encoding) if encoding else None
        self.encoding = marked or _wide_encoding(start[:1024]) or named or "utf-8"
        if self.encoding == "utf-8":
            self._refuse_binary(start[:1024])
            if not (marked or named or is_stream or all(map(bytes.isascii, self._chunks()))):
                self.encoding = self._guess(judge)
        if self.encoding in _LEGACY_NAMES and not named:
            warn(
                f"{path} was read as {_LEGACY_NAMES[self.encoding]}, not UTF-8. "
                "If that is wrong, pass --encoding."
            )

    def lines(self) -> Iterator[str]:
        """Each line without its ending, which may be LF, CRLF or CR."""
        return chain.from_iterable(line_blocks(self.path, self.pieces(), MAX_LIST_LINE))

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
                sound = error.object[: error.start].decode(self.encoding, "replace")
                place = Place(self.path, line=line + newlines.decode(sound, True).count("\n"))
                raise DataError(f"not valid {self.encoding}", place, hint=_NAME_IT) from None
            if "\0" in text:
                place = Place(self.path, line=line + text.count("\n", 0, text.index("\0")))
                hint = "Remove it, or save the file again as UTF-8."
                raise DataError("it holds a NUL character, which text does not", place, hint=hint)
            yield text if started else text.lstrip("\ufeff")
            line, started = line + text.count("\n"), started or bool(text)

    def _chunks(self) -> Iterator[bytes]:
        if self._kept is not None:
            yield from self._kept
            return
        rest = storage.read_chunks(self.path, _CHUNK_SIZE)
        start = _at_least(2, rest)
        chunks = chain([start], rest)
        try:
            yield from inflate(chunks, "gzip") if start.startswith(b"\x1f\x8b") else chunks
        except BrokenStream as error:
            raise DataError(str(error), Place(self.path), hint="Fetch the file again.") from None

    def _refuse_binary(self, head: bytes) -> None:
        found = identify(head)
        if is_workbook(head):
            raise DataError("this is a spreadsheet", Place(self.path), hint="Save it as CSV.")
        # A stray NUL is reported with its line, when that is read.
        if head and not looks_like_text(head if found else head.replace(b"\0", b"")):
            what = f"{found.name}, not text" if found else "not a text file"
            raise DataError(f"this is {what}", Place(self.path), hint="Check the path.")
        if found and found.is_stand_in:
            raise DataError(f"this is {found.name}", Place(self.path), hint=found.hint)

    def _decodes_as(self, encoding: str) -> bool:
        decoder = codecs.getincrementaldecoder(encoding)()
        try:
            for chunk in self._chunks():
                decoder.decode(chunk)
            decoder.decode(b"", True)
        except UnicodeDecodeError:
            return False
        return True

    def _guess(self, judge: Callable[[list[str]], int] | None) -> str:
        foreign = (line for line in _raw_lines(self._chunks()) if not line.isascii())
        sample = list(islice(foreign, _SAMPLE_LINES))

        def score(name: str) -> int:
            return judge([line.decode(name, "replace") for line in sample]) if judge else 0

        # Reading reports a spoilt line among sound ones. A little GBK can pass for UTF-8.
        seems_utf8 = 2 * sum(map(_is_utf8, sample)) >= len(sample)
        if seems_utf8 and (not judge or score("utf-8") == len(sample)):
            return "utf-8"
        joined = b"\n".join(sample)
        high_bytes = sum(byte >= 0x80 for byte in joined)
        is_chinese = 2 * sum(map(len, _CHINESE.findall(joined))) > high_bytes
        usual = ["gb18030", "cp1252"] if is_chinese else ["cp1252", "gb18030"]
        scores = {name: score(name) for name in (*["utf-8"] * seems_utf8, *usual, *_LEGACY_NAMES)}
        for name in sorted(scores, key=lambda name: -scores[name]):
            if name == "utf-8" or ((name in usual or scores[name]) and self._decodes_as(name)):
                return name
        raise DataError("its encoding is none of the usual ones", Place(self.path), hint=_NAME_IT)


def line_blocks(path: str, pieces: Iterable[str], limit: int) -> Iterator[list[str]]:
    """Lines without their endings, a few at a time. One longer than `limit` is refused."""
    unfinished: list[str] = []
    number, length = 1, 0
    for piece in pieces:
        *lines, rest = piece.split("\n")
        if length + len(lines[0] if lines else rest) > limit:
            reason = f"the line is longer than {limit:,} characters"
            raise DataError(reason, Place(path, line=number), hint="Give each row a line.")
        if lines:
            lines[0], unfinished, length = "".join([*unfinished, lines[0]]), [], 0
            number += len(lines)
            yield lines
        unfinished.append(rest)
        length += len(rest)
    if last := "".join(unfinished).rstrip("\x1a"):  # DOS ends a file with Ctrl-Z
        yield [last]


def is_workbook(head: bytes) -> bool:
    return bool(_WORKBOOK.match(head))


def _raw_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A long line, as of compact JSON, comes in parts that are cut between characters."""
    rest = b""
    for chunk in chunks:
        *lines, rest = re.split(rb"[\r\n]", rest + chunk)
        yield from lines
        if len(rest) > _CHUNK_SIZE:
            end = len(rest.rstrip(_HIGH_BYTES)) or len(rest)
            yield rest[:end]
            rest = rest[end:]
    yield rest


def _at_least(size: int, chunks: Iterator[bytes]) -> bytes:
    start = b""
    while len(start) < size and (chunk := next(chunks, None)) is not None:
        start += chunk
    return start


def _is_utf8(line: bytes) -> bool:
    return line.decode("utf-8", "ignore").encode() == line


def _known(encoding: str) -> str:
    try:
        b"a".decode(encoding, "ignore")
    except (LookupError, ValueError):
        raise UsageError(
            f"unknown encoding {encoding!r}", hint="Give one such as utf-8, gbk or cp1252."
        ) from None
    name = codecs.lookup(encoding).name
    return {"utf-16": "utf-16-le", "utf-32": "utf-32-le", "utf-8-sig": "utf-8"}.get(name, name)


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 without a mark, where every other byte of the ASCII characters is zero."""
    for name, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        is_half_zeros = 2 * high_bytes.count(0) > len(high_bytes)
        if is_half_zeros and looks_like_text(head.decode(name, "ignore").encode()):
            return name
    return None
