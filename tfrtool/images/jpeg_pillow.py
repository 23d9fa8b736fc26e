"""The JPEG decoder where simplejpeg cannot be installed, as on free-threaded Python.

Pillow gives the same pixels, but drops libjpeg's warnings. A scan that ends early can be found
without them. Other damage cannot, so the user is told.
"""

import io
import re
from threading import Lock

import numpy as np
from PIL import ImageChops
from PIL.JpegImagePlugin import JpegImageFile

from tfrtool.errors import held_warnings, warn
from tfrtool.images import jpeg_segments as segments
from tfrtool.images.geometry import Pixels

_LIMIT = (
    "simplejpeg is not installed, so a JPEG with damage inside it may pass as sound. "
    "To be sure, run `tfrtool validate --images` on a Python that is not free-threaded."
)
_FILLER = bytes(range(1, 255, 7))
_END_OF_RUN = re.compile(rb"(?=\xff[\xd0-\xd7])|\Z")  # at each restart marker, and at the end
_has_warned = Lock()


def decode_into(pixels: Pixels, mode: str, reduction: int, data: bytes) -> str:
    """Fill `pixels`, and return what is wrong with the file, if anything, in libjpeg's words."""
    data = segments.tidied(data)
    try:
        decoded = _decoded(data, mode, reduction)
        # A scan that has all its data never reads what follows it.
        if not np.array_equal(decoded, _decoded(_with_filler(data), mode, reduction)):
            return "premature end of data segment"
    except (OSError, SyntaxError, ValueError) as error:
        return str(error)
    pixels[:] = np.atleast_3d(decoded)
    _tell_limit()
    return ""


def _decoded(data: bytes, mode: str, reduction: int) -> Pixels:
    image = JpegImageFile(io.BytesIO(data))  # Image.open would apply Pillow's limit on pixels
    image.draft(mode, (image.width / reduction, image.height / reduction))  # type: ignore[arg-type]
    return np.asarray(ImageChops.invert(image) if mode == "CMYK" else image)  # as it is stored


def _with_filler(data: bytes) -> bytes:
    """The file with stray bytes after each run of coded data."""
    parts: list[bytes] = []
    done = 0
    for marker, _, end in segments.walk(data):
        if marker == segments.SCAN:
            stop = segments.end_of_scan(data, end)
            parts += data[done:end], _FILLER.join(_END_OF_RUN.split(data[end:stop]))
            done = stop
    return b"".join([*parts, data[done:]])


def _tell_limit() -> None:
    """Warn once per process. A warning that is held may never be shown, so it does not count."""
    held = held_warnings.get()
    if _has_warned.acquire(blocking=False) if held is None else _LIMIT not in held:
        warn(_LIMIT)
