"""Guessing a text file's encoding. This is released behaviour, and is frozen.

It serves label lists, class files, mapping files, annotations and tables, through `TextFile`. A
new reader opens text as `utf-8-sig`, or with `--encoding`, and detects nothing.
"""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from tfrtool.records.sniff import looks_like_text

_HIGH_BYTES = bytes(range(0x80, 0x100))
_SAMPLE_LINES = 200
_LONG_LINE = 1 << 18  # bytes

# UTF-32's little-endian mark starts with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
LEGACY_NAMES = {
    "cp1252": "Windows-1252",
    "gb18030": "GBK",
    "cp932": "Shift JIS",
    "cp949": "EUC-KR",
    "cp950": "Big5",
    "cp1251": "Windows-1251",
    "cp1250": "Windows-1250",
    "mac-roman": "Mac Roman",
}
# Common Chinese characters in GBK, unless they sit inside a Latin word, as in "ação".
_CHINESE = re.compile(
    rb"(?:[\xa1-\xf7][\xa1-\xfe]){2,}|(?<![A-Za-z\x80-\xff])[\xb0-\xf7][\xa1-\xfe]"
)


def evident_encoding(head: bytes) -> str | None:
    """The encoding that a byte order mark names, or UTF-16 if every other byte is mostly zero."""
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    for name, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        is_half_zeros = 2 * high_bytes.count(0) > len(high_bytes)
        if is_half_zeros and looks_like_text(head.decode(name, "ignore").encode()):
            return name
    return None


def guess_encoding(
    read_chunks: Callable[[], Iterable[bytes]], judge: Callable[[list[str]], int] | None
) -> str | None:
    """UTF-8, one of LEGACY_NAMES, or None if none of them decodes the file.

    `judge` gets some non-ASCII lines, decoded one way, and counts those that make sense.
    """
    non_ascii = (line for line in _raw_lines(read_chunks()) if not line.isascii())
    sample = list(islice(non_ascii, _SAMPLE_LINES))

    def score(name: str) -> int:
        return judge([line.decode(name, "replace") for line in sample]) if judge else 0

    # Mostly valid UTF-8 is UTF-8 with a few bad lines, unless the judge finds that it is GBK.
    seems_utf8 = 2 * sum(_decodes([line], "utf-8") for line in sample) >= len(sample)
    if seems_utf8 and (not judge or score("utf-8") == len(sample)):
        return "utf-8"
    joined = b"\n".join(sample)
    high_bytes = sum(byte >= 0x80 for byte in joined)
    is_chinese = 2 * sum(map(len, _CHINESE.findall(joined))) > high_bytes
    usual = ["gb18030", "cp1252"] if is_chinese else ["cp1252", "gb18030"]
    likeliest = ["utf-8", *usual] if seems_utf8 else usual
    scores = {name: score(name) for name in (*likeliest, *LEGACY_NAMES)}
    for name in sorted(scores, key=lambda name: -scores[name]):
        if name == "utf-8" or ((name in usual or scores[name]) and _decodes(read_chunks(), name)):
            return name
    return None


def _decodes(chunks: Iterable[bytes], encoding: str) -> bool:
    try:
        for _ in codecs.iterdecode(chunks, encoding):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _raw_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each line. A very long one, as in compact JSON, comes in parts cut between characters."""
    rest = b""
    for chunk in chunks:
        *lines, rest = re.split(rb"[\r\n]", rest + chunk)
        yield from lines
        if len(rest) > _LONG_LINE:
            end = len(rest.rstrip(_HIGH_BYTES)) or len(rest)
            yield rest[:end]
            rest = rest[end:]
    yield rest
