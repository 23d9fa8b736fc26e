"""Pictures at their stored depth, from PNG files that are written here byte by byte."""

import struct
import zlib

import numpy as np
import pytest

from tests.pictures import png_chunk
from tfrtool import DataError
from tfrtool.images.stored import each_stored, stored_pixels

NOISE = np.random.default_rng(0)


def png(pixels, filter=2, missing_rows=0, extra=b"", interlaced=0):
    """Each row is stored as its difference from the row above, which is filter 2."""
    height, width, channels = pixels.shape
    rows = pixels.astype(pixels.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    rows = np.diff(rows, axis=0, prepend=np.uint8(0))[: height - missing_rows]
    data = zlib.compress(b"".join(bytes([filter]) + row.tobytes() for row in rows))
    kind = {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    header = struct.pack(">IIBBxxB", width, height, 8 * pixels.itemsize, kind, interlaced)
    chunks = png_chunk(b"IHDR", header), extra, png_chunk(b"IDAT", data), png_chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_files_that_are_decoded_together_keep_their_own_samples(dtype, channels):
    top = np.iinfo(dtype).max
    pictures = [NOISE.integers(0, top, (n, 5, channels), dtype) for n in (3, 3, 3, 4, 3)]
    decoded = list(each_stored(map(png, pictures), None, dtype))
    assert [each.tolist() for each in decoded] == [each.tolist() for each in pictures]
    assert {each.dtype for each in decoded} == {np.dtype(dtype)}


def test_channels_and_depths_are_converted():
    colour = png(np.uint16([[[258, 513, 65535]]]), interlaced=1)  # one pixel has only one pass
    assert stored_pixels(colour, 4, "uint16").tolist() == [[[258, 513, 65535, 65535]]]
    assert stored_pixels(colour, 3, "uint8").tolist() == [[[1, 2, 255]]]
    grey = png(np.uint8([[[7], [9]]]), extra=png_chunk(b"tRNS", b"\0\7"))
    assert stored_pixels(grey, 4, "uint8").tolist() == [[[7, 7, 7, 0], [9, 9, 9, 255]]]
    assert stored_pixels(grey, 1, "uint16").tolist() == [[[7 * 257], [9 * 257]]]


@pytest.mark.parametrize("damage", [{"missing_rows": 1}, {"filter": 5}, {"extra": bytes(12)}])
def test_damaged_file_fails_in_its_turn(damage):
    pixels = NOISE.integers(1, 255, (3, 5, 3), np.uint8)
    decoded = each_stored([png(pixels), png(pixels, **damage), png(pixels)], 3, "uint8")
    assert next(decoded).tolist() == pixels.tolist()
    with pytest.raises(DataError):
        next(decoded)
