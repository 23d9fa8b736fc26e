"""The samples of PNG files as they are stored, with all 16 bits of colour, which Pillow drops.

Pillow's work per file costs more than a small picture does. So files are inflated here, and Pillow
unfilters many that are alike as one tall picture.
"""

import struct
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from zlib_ng import zlib_ng

from tfrtool.errors import DataError
from tfrtool.images import png
from tfrtool.images.decode import MAX_PIXELS, open_image

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_HEADER = struct.Struct(">IIBBxxB")
_BYTES_AT_ONCE = 1 << 20
# By bits and colour type: the channels, a mode of Pillow's, and raw modes that between them give a
# pixel's bytes. For 16-bit colour, one gives each sample's high byte, and the other its low one.
_LAYOUTS = {
    (8, 0): (1, "L", ["L"]),
    (8, 2): (3, "RGB", ["RGB"]),
    (8, 4): (2, "LA", ["LA"]),
    (8, 6): (4, "RGBA", ["RGBA"]),
    (16, 0): (1, "LA", ["LA"]),
    (16, 2): (3, "RGB", ["RGB;16B", "RGB;16L"]),
    (16, 4): (2, "RGBA", ["RGBA"]),
    (16, 6): (4, "RGBA", ["RGBA;16B", "RGBA;16L"]),
}


class _Header(NamedTuple):
    width: int
    height: int
    bits: int
    colour_type: int
    interlaced: int

    @property
    def row_size(self) -> int:
        """In bytes, with the filter's number, which comes first."""
        return 1 + self.width * _LAYOUTS[self.bits, self.colour_type][0] * self.bits // 8


def plain_samples(files: Iterable[bytes]) -> Iterator[tuple[bytes, NDArray[Any] | None]]:
    """Each file with its `[height, width, channels]` in uint8 or uint16, or with None.

    None is for another format, a palette, samples of under 8 bits, and any damage.
    """
    for header, alike in groupby(files, _header):
        if header is None:
            yield from ((data, None) for data in alike)
            continue
        count = 1 if header.interlaced else _BYTES_AT_ONCE // (header.row_size * header.height) + 1
        while some := list(islice(alike, count)):
            try:
                yield from zip(some, _decoded(header, some), strict=True)
            except DataError:  # then singly, so that only the damaged file goes without
                singly = (pair for data in some for pair in plain_samples([data]))
                yield from singly if len(some) > 1 else [(some[0], None)]


def _header(data: bytes) -> _Header | None:
    if not data.startswith(_START) or len(data) < len(_START) + _HEADER.size:
        return None
    header = _Header._make(_HEADER.unpack_from(data, len(_START)))
    is_plain = (header.bits, header.colour_type) in _LAYOUTS
    return header if is_plain and 0 < header.width * header.height <= MAX_PIXELS else None


def _decoded(header: _Header, files: list[bytes]) -> list[NDArray[Any]]:
    streams, clear_colours = zip(*map(_contents, files), strict=True)
    if header.interlaced:
        open_image(files[0]).check()
        pictures = [_unfiltered(header, streams[0], header.height)]
    else:
        # Filters take the row above the first for zeros, so each picture gets such a row.
        zeros, height = bytes(header.row_size), header.height + 1
        rows = b"".join(part for each in streams for part in (zeros, _inflated(header, each)))
        if np.frombuffer(rows, np.uint8)[:: header.row_size].max() > png.LAST_FILTER:
            raise DataError("a row has an unknown filter")
        tall = _unfiltered(header, zlib_ng.compress(rows, 0), height * len(files))
        pictures = [tall[top + 1 : top + height] for top in range(0, len(tall), height)]
    return list(map(_finished, pictures, clear_colours))


def _contents(data: bytes) -> tuple[bytes, bytes]:
    """The zlib stream of the rows, and the colour that stands for transparent, if any."""
    parts, clear_colour = [], b""
    for name, chunk in png.checked_chunks(data):
        if name == b"IDAT":
            parts.append(chunk[8:-4])
        elif name == b"tRNS":
            clear_colour = bytes(chunk[8:-4])
    return b"".join(parts), clear_colour


def _inflated(header: _Header, stream: bytes) -> bytes:
    size = header.row_size * header.height
    try:
        rows = zlib_ng.decompressobj().decompress(stream, size)
    except zlib_ng.error:  # type: ignore[misc]
        rows = b""
    if len(rows) < size:
        raise DataError("rows are missing")
    return rows


def _unfiltered(header: _Header, stream: bytes, height: int) -> NDArray[Any]:
    _, mode, raw_modes = _LAYOUTS[header.bits, header.colour_type]
    size = header.width, height
    images = (Image.frombytes(mode, size, stream, "zip", r, header.interlaced) for r in raw_modes)
    samples = np.stack([np.frombuffer(image.tobytes(), np.uint8) for image in images], axis=-1)
    return samples.reshape(height, header.width, -1).view(f">u{header.bits // 8}")


def _finished(samples: NDArray[Any], clear_colour: bytes) -> NDArray[Any]:
    """A copy in the CPU's byte order, with alpha if one colour is transparent."""
    samples = samples.astype(np.uint8 if samples.itemsize == 1 else np.uint16)
    if (len(clear_colour), samples.shape[2]) not in ((2, 1), (6, 3)):
        return samples
    is_opaque = (samples != np.frombuffer(clear_colour, ">u2")).any(axis=2)
    return np.dstack([samples, is_opaque.astype(samples.dtype) * np.iinfo(samples.dtype).max])
