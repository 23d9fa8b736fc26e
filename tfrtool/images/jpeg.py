"""Strict JPEG decoding, on libjpeg-turbo, with the kernel's shortcut for the commonest files.

libjpeg only warns of damage, and goes on with made-up pixels. It warns of harmless oddities too,
and reports just its first warning. So a file that draws one is tidied and decoded again, and a
warning that remains is damage.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tfrtool import kernel
from tfrtool.errors import DataError
from tfrtool.images import jpeg_segments as segments
from tfrtool.images.geometry import Pixels, Size, reduced_size
from tfrtool.images.views import View
from tfrtool.kernel.types import JpegJob

try:
    import simplejpeg
except ImportError:  # free-threaded Python
    simplejpeg = None

MODES = {1: "L", 3: "RGB", 4: "CMYK"}  # by the number of components

_COLOURSPACES = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}
_USUAL_FRAMES = (*segments.SEQUENTIAL_FRAMES, segments.PROGRESSIVE)  # not lossless or arithmetic
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0x(..)")
_MOST_PADDING = 8  # bytes of any value that an encoder may leave after a scan
_READ_AHEAD = 16  # libjpeg does not count the bytes that it had already taken in
_ZEROS = bytes(32)

_HOLE = "the JPEG has a hole in its data"
_SHORT = "the JPEG is cut short, or has a hole in its data"


class Header(NamedTuple):
    size: Size
    mode: str
    frame: int  # where the segment with the size starts
    scan: int  # where the first scan's coded data starts
    is_one_scan: bool
    zeros_end_blocks: bool  # whether a run of zero bytes can be a flat area
    metadata: list[tuple[int, int]]  # where the contents of each APP1 segment start and end


class Shortcuts(NamedTuple):
    """libjpeg's quicker and rougher methods, which tf.io.decode_jpeg can ask for."""

    fastdct: bool = False
    fastupsample: bool = False


_ACCURATE = Shortcuts()


def read_header(data: bytes) -> Header:
    frame = first_symbol = None
    metadata = []
    for marker, start, end in segments.walk(data):
        if marker == segments.SCAN:
            break
        if marker in segments.FRAMES and frame is None and end - start > 10:
            frame = start
        elif marker == segments.HUFFMAN_TABLES and first_symbol is None:
            first_symbol = segments.first_ac_symbol(data[start + 4 : end])
        elif marker == segments.APP1:
            metadata.append((start + 4, end))
    if marker != segments.SCAN or frame is None:
        raise DataError("the image starts as a JPEG, but cannot be opened")
    size = int.from_bytes(data[frame + 7 : frame + 9]), int.from_bytes(data[frame + 5 : frame + 7])
    components = data[frame + 9]
    if 0 in size or components not in MODES:
        raise DataError(f"the JPEG declares {size[0]}x{size[1]} pixels of {components} channels")
    is_sequential = data[frame + 1] not in segments.PROGRESSIVE_FRAMES
    is_one_scan = is_sequential and data[start + 4 : start + 5] == bytes([components])
    mode = MODES[components]
    return Header(size, mode, frame, end, is_one_scan, first_symbol == 0, metadata)


def decode(
    data: bytes,
    header: Header,
    mode: str,
    reduction: int = 1,
    shortcuts: Shortcuts = _ACCURATE,
    ready: Pixels | None = None,
) -> Pixels | None:
    """Decode at 1, 1/2, 1/4 or 1/8 of the size, or raise DataError.

    None means a rare kind of JPEG that this decoder does not read. `ready` is what
    `decode_in_kernel` gave for this file, which then only has to be checked.
    """
    if not header.is_one_scan:
        segments.require_every_scan(data, header.frame)
    if data[header.frame + 1] not in _USUAL_FRAMES:
        return None
    if header.is_one_scan and not header.zeros_end_blocks:
        refuse_zeroed_stretch(data, header)
    if ready is None and shortcuts == _ACCURATE:
        (ready,) = decode_in_kernel([(data, header, mode, reduction)])
    if ready is not None:
        return ready
    pixels = _blank(header, mode, reduction)
    run = partial(_run, pixels, mode, reduction, shortcuts)
    if complaint := run(data):
        complaint = run(data := segments.tidied(data))
    if not complaint:
        return pixels
    if left_over := _LEFT_OVER.search(complaint):
        if _is_padding(data, int(left_over[1]), int(left_over[2], 16)):
            return pixels
        raise DataError(_HOLE)
    if "subsampling" in complaint or "Adobe color transform" in complaint:
        return None
    if "premature end" in complaint.lower():
        raise DataError(_SHORT)
    raise DataError(f"the JPEG is damaged ({complaint.removeprefix('Corrupt JPEG data: ')})")


def decode_in_kernel(files: Sequence[tuple[bytes, Header, str, int]]) -> list[Pixels | None]:
    """Decode each file in its mode and reduction, in one call. None is one that was declined."""
    jobs: list[JpegJob | None] = []
    outputs = [_blank(header, mode, reduction) for _, header, mode, reduction in files]
    for (data, _, mode, reduction), pixels in zip(files, outputs, strict=True):
        whole = View.whole((pixels.shape[1], pixels.shape[0]), reduction)
        jobs.append((data, reduction, len(mode), whole, False, b"", b"", pixels))
    declined = kernel.render_jpegs(jobs)
    return [None if index in declined else pixels for index, pixels in enumerate(outputs)]


def _blank(header: Header, mode: str, reduction: int) -> Pixels:
    width, height = reduced_size(header.size, reduction)
    return np.empty((height, width, len(mode)), np.uint8)


def _run(pixels: Pixels, mode: str, reduction: int, shortcuts: Shortcuts, data: bytes) -> str:
    """Return libjpeg's error or first warning, if any. It goes on to the end after a warning."""
    if simplejpeg is None:
        from tfrtool.images import jpeg_pillow

        return jpeg_pillow.decode_into(pixels, mode, reduction, data)
    reduced_width = pixels.shape[1] if reduction > 1 else 0
    try:
        simplejpeg.decode_jpeg(
            data, _COLOURSPACES[mode], *shortcuts, min_width=reduced_width, buffer=pixels
        )
    except ValueError as error:
        return str(error)
    return ""


def refuse_zeroed_stretch(data: bytes, header: Header) -> None:
    """Find a hole that is filled with zeros, which libjpeg can take for coded blocks."""
    if (found := data.find(_ZEROS, header.scan)) >= 0:
        coded = data[: segments.end_of_scan(data, header.scan)].rstrip(b"\xff").rstrip(b"\0")
        if found < len(coded):
            raise DataError(_HOLE)


def _is_padding(data: bytes, left_over: int, marker: int) -> bool:
    """Whether the bytes left after a scan are padding, and not the sign of a hole in it."""
    if left_over <= _MOST_PADDING:
        return marker not in segments.RESTARTS
    # More than that must be one byte repeated, which the scan did not need for its pixels.
    filler = len(data) - 2 - len(data[:-2].rstrip(data[-3:-2]))
    return marker == segments.END and left_over <= filler <= left_over + _READ_AHEAD
