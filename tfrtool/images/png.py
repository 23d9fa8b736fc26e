"""The chunks and rows of a PNG file, of which Pillow checks only some, and not always."""

import struct
from collections.abc import Iterator

from PIL import Image
from zlib_ng import zlib_ng

from tfrtool.errors import DataError

_SIGNATURE_SIZE = 8
_METADATA = (b"tEXt", b"zTXt", b"iTXt", b"iCCP", b"eXIf")
_HEADER = struct.Struct(">16xBBxxB")  # bits, colour type and interlacing, in the IHDR chunk
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
LAST_FILTER = 4
# Each pass over the picture has a first column and row, and a step across and down.
_ONE_PASS = ((0, 0, 1, 1),)
_INTERLACED_PASSES = (
    (0, 0, 8, 8),
    (4, 0, 8, 8),
    (0, 4, 4, 8),
    (2, 0, 4, 4),
    (0, 2, 2, 4),
    (1, 0, 2, 2),
    (0, 1, 1, 2),
)


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yield each chunk's name and all its bytes, up to the end chunk."""
    view, start, name = memoryview(data), _SIGNATURE_SIZE, b""
    while name != b"IEND":
        name = data[start + 4 : start + 8]
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if end > len(data):
            raise DataError("the PNG is cut short: it has no end chunk")
        yield name, view[start:end]
        start = end


def checked_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    for name, chunk in _chunks(data):
        if zlib_ng.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            which = f"its {name.decode()} chunk" if name.isalpha() else "a chunk"
            raise DataError(f"the PNG has a wrong checksum in {which}")
        yield name, chunk


def check_chunks(data: bytes) -> None:
    list(checked_chunks(data))


def check_rows(data: bytes, decoded: Image.Image) -> None:
    """Refuse pixel data that ends or breaks before the last row, which Pillow leaves as zeros."""
    header = next(chunk for name, chunk in _chunks(data) if name == b"IHDR")
    bits, colour_type, is_interlaced = _HEADER.unpack_from(header)
    width, height = decoded.size
    if not is_interlaced and any(decoded.crop((0, height - 1, width, height)).tobytes()):
        return  # Pillow reached the last row, so there is no need to inflate the data again
    stream = zlib_ng.decompressobj()
    coded = b"".join(chunk[8:-4] for name, chunk in _chunks(data) if name == b"IDAT")
    for left, top, across, down in _INTERLACED_PASSES if is_interlaced else _ONE_PASS:
        columns, rows = len(range(left, width, across)), len(range(top, height, down))
        if not (columns and rows):
            continue
        row_size = 1 + (columns * bits * _CHANNELS[colour_type] + 7) // 8  # a filter comes first
        found, coded = stream.decompress(coded, rows * row_size), stream.unconsumed_tail
        if len(found) < rows * row_size:
            raise DataError("the PNG is cut short: its last rows are missing")
        if max(found[::row_size]) > LAST_FILTER:
            raise DataError("the image is broken (a row has an unknown filter)")


def without_metadata(data: bytes) -> bytes:
    kept = (chunk for name, chunk in _chunks(data) if name not in _METADATA)
    return b"".join([data[:_SIGNATURE_SIZE], *kept])
