"""Encoded bytes to a Pillow image."""

import functools
import io
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from PIL import Image, UnidentifiedImageError

from tfrtool.errors import DataError, import_extra
from tfrtool.images.formats import image_format
from tfrtool.images.geometry import Box, Size
from tfrtool.records.sniff import identify

MAX_PIXELS = 256_000_000

_EXIF_ORIENTATION = 0x0112
_pillow_limit_lock = threading.Lock()

# Freeing one large block raises glibc's mmap threshold. It then reuses memory between images,
# rather than ask the system for fresh pages each time.
bytes(16 << 20)


class Decoded(NamedTuple):
    image: Image.Image  # as stored, not yet turned upright; a JPEG may be scaled down
    size: Size  # as stored, at full scale
    box: Box  # the part of `image` that `size` maps to: scaling a JPEG rounds its edges up
    orientation: int  # EXIF, 1 to 8


def decode(
    data: bytes,
    *,
    max_pixels: int = MAX_PIXELS,
    formats: Sequence[str] | None = None,
    least_size: Callable[[Size, int], Size | None] | None = None,
) -> Decoded:
    """Decode the first frame completely, or raise DataError.

    Given the stored size and the orientation, `least_size` says how small a JPEG may come out.
    Decoding at a half, quarter or eighth of the size is several times faster.
    """

    def load() -> Decoded:
        image = Image.open(io.BytesIO(data), formats=None if formats is None else list(formats))
        if image.width * image.height > max_pixels:
            reason = f"the image is {image.width}x{image.height}, more than {max_pixels:,} pixels"
            hint = "If that is right, raise --max-pixels."
            raise DataError(reason, hint=hint)
        size, draft = image.size, None
        is_jpeg = image.format in ("JPEG", "MPO")
        if is_jpeg and least_size and (least := least_size(size, _orientation(image))):
            draft = image.draft(None, least)
        image.load()
        if not draft:
            # Pillow turns a TIFF upright as it loads, and then drops the tag.
            return Decoded(image, image.size, (0, 0, *image.size), _orientation(image))
        return Decoded(image, size, draft[1], _orientation(image))

    if formats is None and image_format(data) == "heic":
        _enable_heic()
    try:
        try:
            return load()
        except Image.DecompressionBombError:
            return _without_pillows_limit(load)
    except (DataError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise DataError(_why_unreadable(data)) from error
    except Exception as error:  # Pillow's plugins raise many types for a broken file
        raise DataError(f"the image is broken ({error})") from error


@functools.cache
def _enable_heic() -> None:
    import_extra("pi_heif", "heic", "reading a HEIC picture").register_heif_opener()


def _without_pillows_limit(load: Callable[[], Decoded]) -> Decoded:
    """Pillow's limit is global and below ours, so lift it for this one image only."""
    with _pillow_limit_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return load()
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _orientation(image: Image.Image) -> int:
    if image.format == "JPEG" and image.info.keys().isdisjoint(("exif", "xmp")):
        return 1
    try:
        value = image.getexif().get(_EXIF_ORIENTATION, 1)
    except (OSError, SyntaxError, ValueError):  # broken metadata does not spoil the pixels
        return 1
    return int(value) if value in range(1, 9) else 1


def _why_unreadable(data: bytes) -> str:
    if not data:
        return "not an image: it is empty"
    if name := image_format(data):
        return f"the image starts as a {name.upper()}, but cannot be opened"
    found = identify(data[:1024])
    return f"not an image: this is {found.name}" if found else "not an image in a known format"
