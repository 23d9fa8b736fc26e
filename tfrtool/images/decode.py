"""Encoded bytes to pixels. Every command decodes here, so all refuse the same damage."""

import functools
import io
import math
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from PIL import Image, UnidentifiedImageError

from tfrtool.errors import DataError, import_extra
from tfrtool.images import jpeg, jpeg_segments, png
from tfrtool.images.convert import channel_count, to_image, to_mode, to_pixels
from tfrtool.images.formats import image_format
from tfrtool.images.geometry import Pixels, Size
from tfrtool.parallel import keep_freed_memory
from tfrtool.records.sniff import identify

MAX_PIXELS = 256_000_000

_Background: TypeAlias = tuple[int, int, int] | None

_MOST_PIXELS_AHEAD = 1 << 19
_EXIF_ORIENTATION = 0x0112
_XMP_ORIENTATION = re.compile(rb'tiff:Orientation(?:="|>)([0-9])')
_pillow_limit_lock = threading.Lock()

keep_freed_memory()


class Encoded(ABC):
    """A picture whose header has been read. Decoding gives its first frame as stored, not upright.

    A `reduction` of 2, 4 or 8 divides each side, rounding up, and is quicker.
    """

    size: Size
    mode: str  # Pillow's name for how the pixels are stored
    channels: int  # 1 for grey or 3 for colour, plus 1 if there is transparency
    most_reduction = 1

    @abstractmethod
    def orientation(self) -> int:
        """The EXIF orientation, 1 to 8. Broken metadata does not spoil the pixels, and gives 1."""

    @abstractmethod
    def image(self, reduction: int = 1) -> Image.Image:
        """Decode it, or raise DataError."""

    def pillows_image(self) -> Image.Image:
        """The same, with exactly the values that Pillow gives."""
        return self.image()

    def check(self) -> None:
        """Raise DataError if any of it does not decode."""
        self.image(self.most_reduction)  # the quickest, and it still reads all the data

    def pixels(self, mode: str, background: _Background, reduction: int = 1) -> Pixels:
        """Decode it and apply `to_mode`."""
        return to_pixels(to_mode(self.image(reduction), mode, background))


def open_image(
    data: bytes, *, max_pixels: int = MAX_PIXELS, formats: Sequence[str] | None = None
) -> Encoded:
    """Read the header, or raise DataError. `formats` limits those that Pillow may try."""
    name = image_format(data)
    is_jpeg = name == "jpeg" and (formats is None or "JPEG" in formats)
    encoded = _Jpeg(data) if is_jpeg else _Other(data, name, formats)
    width, height = encoded.size
    if width * height > max_pixels:
        reason = f"the image is {width}x{height}, more than {max_pixels:,} pixels"
        raise DataError(reason, hint="If that is right, raise --max-pixels.")
    return encoded


class _Jpeg(Encoded):
    def __init__(self, data: bytes) -> None:
        self._data, self._header = bytes(data), jpeg.read_header(data)
        self.size, self.mode = self._header.size, self._header.mode
        self.channels = 1 if self.mode == "L" else 3
        # The decoder is asked for a scale by the width, which says it only from 8 pixels up.
        self.most_reduction = 8 if self.size[0] >= 8 else 1
        self._ahead: dict[tuple[str, int], Pixels | None] = {}  # by mode and reduction

    def orientation(self) -> int:
        value = None
        segments = [self._data[start:end] for start, end in self._header.metadata]
        if exif := [each[6:] for each in segments if each.startswith(b"Exif\0\0")]:
            with suppress(Exception):  # Pillow raises many types
                (tags := Image.Exif()).load(b"".join(exif))
                value = tags.get(_EXIF_ORIENTATION)
        if value is None and (found := _XMP_ORIENTATION.search(b"".join(segments))):
            value = int(found[1])
        return _valid_orientation(value)

    def image(self, reduction: int = 1) -> Image.Image:
        pixels = jpeg.decode(self._data, self._header, self.mode, reduction)
        if pixels is None:
            return self._by_pillow().reduce(reduction)
        if self.mode == "CMYK":  # JPEG stores the inks inverted
            return Image.frombytes("CMYK", pixels.shape[1::-1], pixels.data, "raw", "CMYK;I")
        return to_image(pixels)

    def pillows_image(self) -> Image.Image:
        self.check()
        return self._by_pillow()

    def pixels(self, mode: str, background: _Background, reduction: int = 1) -> Pixels:
        if mode == self.mode or (self.mode, mode) == ("L", "RGB"):
            ready = self._ahead.pop((mode, reduction), None)
            pixels = jpeg.decode(self._data, self._header, mode, reduction, ready=ready)
            if pixels is not None:
                return pixels
        return super().pixels(mode, background, reduction)

    def _by_pillow(self) -> Image.Image:
        return _Other(jpeg_segments.tidied(self._data), "jpeg", ["JPEG"]).image()


def decode_ahead(wanted: Iterable[tuple[Encoded, str, int]]) -> None:
    """Decode the small JPEGs among these in one call, for `pixels` in this mode and reduction.

    A thread that decodes them one by one would wait for the GIL after each.
    """
    small = [
        (source, mode, reduction)
        for source, mode, reduction in wanted
        if isinstance(source, _Jpeg)
        and source.mode in (mode, "L")
        and math.prod(source.size) <= _MOST_PIXELS_AHEAD * reduction**2
    ]
    decoded = jpeg.decode_in_kernel([(each._data, each._header, m, r) for each, m, r in small])
    for (source, mode, reduction), pixels in zip(small, decoded, strict=True):
        source._ahead[mode, reduction] = pixels


class _Other(Encoded):
    """Any format that Pillow reads."""

    def __init__(self, data: bytes, name: str | None, formats: Sequence[str] | None) -> None:
        self._data, self._formats = data, None if formats is None else list(formats)
        self._is_loaded = False
        if name == "heic" and formats is None:
            _enable_heic()
        if name == "avif" and formats is None:
            self._formats = ["AVIF"]  # the HEIC plugin would claim some, and then fail
        self._is_png = name == "png"
        if self._is_png:
            png.check_chunks(data)
        self._attempt(self._open)
        self.size, self.mode = self._image.size, self._image.mode
        self.channels = channel_count(self._image)

    def orientation(self) -> int:
        image = self.image()  # Pillow turns a TIFF upright as it loads, and then drops the tag
        try:
            return _valid_orientation(image.getexif().get(_EXIF_ORIENTATION))
        except Exception:  # Pillow raises many types
            return 1

    def image(self, reduction: int = 1) -> Image.Image:
        if not self._is_loaded:
            self._attempt(self._load)
            self._is_loaded, self.size = True, self._image.size  # an icon's header may be wrong
        return self._image

    def _open(self) -> None:
        self._image = Image.open(io.BytesIO(self._data), formats=self._formats)

    def _load(self) -> None:
        image: Any = self._image
        # Pillow accepts an early end if any code in the process has set LOAD_TRUNCATED_IMAGES.
        read = getattr(image, "load_read", lambda size: image.fp.read(size))
        image.load_read = lambda size: read(size) or _refuse_early_end()
        try:
            image.load()
        finally:
            del image.load_read
        if self._is_png:
            png.check_rows(self._data, image)

    def _attempt(self, action: Callable[[], None]) -> None:
        """Run `_open` or `_load`, and turn Pillow's errors into ours."""

        def from_the_start() -> None:
            self._open()
            action()

        try:
            try:
                action()
            except Image.DecompressionBombError:
                _without_pillows_limit(from_the_start)
        except (DataError, MemoryError):
            raise
        except Exception as error:  # Pillow's plugins raise many types for a broken file
            if self._is_png and (plain := png.without_metadata(self._data)) != self._data:
                self._data = plain  # Pillow refuses a large text, which does the pixels no harm
                return self._attempt(from_the_start)
            if isinstance(error, UnidentifiedImageError):
                raise DataError(_why_unreadable(self._data)) from error
            raise DataError(f"the image is broken ({error})") from error


def _refuse_early_end() -> bytes:
    raise DataError("the image is cut short")


def _valid_orientation(value: Any) -> int:
    return int(value) if value in range(1, 9) else 1


@functools.cache
def _enable_heic() -> None:
    import_extra("pi_heif", "heic", "reading a HEIC picture").register_heif_opener()


def _without_pillows_limit(action: Callable[[], None]) -> None:
    """Pillow's limit is global and below ours, so lift it for this one image only."""
    with _pillow_limit_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            action()
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _why_unreadable(data: bytes) -> str:
    if not data:
        return "not an image: it is empty"
    if name := image_format(data):
        return f"the image starts as a {name.upper()}, but cannot be opened"
    found = identify(data[:1024])
    return f"not an image: this is {found.name}" if found else "not an image in a known format"
