"""The chunks of a PNG file, of which Pillow checks only some, and not always."""

from collections.abc import Iterator

from zlib_ng.zlib_ng import crc32

from tfrtool.errors import DataError

_SIGNATURE_SIZE = 8
_METADATA = (b"tEXt", b"zTXt", b"iTXt", b"iCCP", b"eXIf")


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


def check_chunks(data: bytes) -> None:
    for name, chunk in _chunks(data):
        if crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            which = f"its {name.decode()} chunk" if name.isalpha() else "a chunk"
            raise DataError(f"the PNG has a wrong checksum in {which}")


def without_metadata(data: bytes) -> bytes:
    kept = (chunk for name, chunk in _chunks(data) if name not in _METADATA)
    return b"".join([data[:_SIGNATURE_SIZE], *kept])
