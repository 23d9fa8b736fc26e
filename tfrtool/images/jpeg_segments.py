"""The segments that a JPEG file is made of."""

import re
from collections.abc import Iterator

from tfrtool.errors import DataError

HUFFMAN_TABLES, END, SCAN, APP1 = 0xC4, 0xD9, 0xDA, 0xE1
SEQUENTIAL_FRAMES, PROGRESSIVE = (0xC0, 0xC1), 0xC2
RESTARTS = range(0xD0, 0xD8)
FRAMES = frozenset(range(0xC0, 0xD0)) - {HUFFMAN_TABLES, 0xC8, 0xCC}
PROGRESSIVE_FRAMES = frozenset({PROGRESSIVE, 0xC6, 0xCA, 0xCE})

_APP0, _APP14 = 0xE0, 0xEE
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")  # not an escaped 0xFF, a restart or filler
_PLAIN_JFIF = b"\xff\xe0\0\x10JFIF\0\x01\x01\0\0\x01\0\x01\0\0"
_CUT_SHORT = "the JPEG is cut short"


def walk(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield each segment's marker, start and end, up to the end marker, or raise DataError.

    A scan's coded data follows its segment. It is skipped, and so are stray bytes.
    """
    end, marker = 2, 0
    while marker != END:
        if not (found := _MARKER.search(data, end)):
            raise DataError(_CUT_SHORT)
        start = found.start()
        marker = data[start + 1]
        end = start + 2
        if marker != END:
            end += max(2, int.from_bytes(data[end : end + 2]))
        if end > len(data):
            raise DataError(_CUT_SHORT)
        yield marker, start, end


def end_of_scan(data: bytes, start: int) -> int:
    found = _MARKER.search(data, start)
    return found.start() if found else len(data)


def first_ac_symbol(tables: bytes) -> int | None:
    """What a code of all zeros means in the first AC table. The symbol 0 ends a block."""
    start = 0
    while start + 17 < len(tables):
        if tables[start] >> 4:
            return tables[start + 17]
        start += 17 + sum(tables[start + 1 : start + 17])
    return None


def tidied(data: bytes) -> bytes:
    """The same picture without metadata, stray bytes, or odd values in fields that do not count."""
    parts, is_sequential = [data[:2]], False
    for marker, start, end in walk(data):
        segment = data[start:end]
        is_sequential |= marker in SEQUENTIAL_FRAMES
        if marker == SCAN:
            # A sequential scan has all 64 coefficients, whatever its last three bytes say.
            parts.append(segment[:-3] + b"\0\x3f\0" if is_sequential else segment)
            parts.append(data[end : end_of_scan(data, end)].rstrip(b"\xff"))
        elif marker == _APP0 and segment[4:9] == b"JFIF\0" and len(segment) >= len(_PLAIN_JFIF):
            parts.append(_PLAIN_JFIF)  # this and the next segment say how colours are coded
        elif marker < _APP0 or (marker == _APP14 and segment[4:9] == b"Adobe"):
            parts.append(segment)
    return b"".join(parts)


def require_every_scan(data: bytes, frame: int) -> None:
    """Refuse a file that ends between two scans, of which libjpeg says nothing."""
    components = data[frame + 10 : frame + 10 + 3 * data[frame + 9] : 3]
    missing = {component: set(range(64)) for component in components}
    for marker, start, end in walk(data):
        if marker == SCAN and end - start >= 10:
            first, last, bits = data[end - 3 : end]
            if data[frame + 1] not in PROGRESSIVE_FRAMES:
                first, last, bits = 0, 63, 0
            if bits & 0x0F == 0:  # the scan brings the last bit of its coefficients
                for component in data[start + 5 : end - 3 : 2]:
                    missing.get(component, set()).difference_update(range(first, last + 1))
    if any(missing.values()):
        raise DataError(f"{_CUT_SHORT}: its last scans are missing")
