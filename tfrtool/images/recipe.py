"""Recipe: the options that say how each picture is resized, converted and encoded."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

from PIL import ImageColor

from tfrtool.errors import UsageError, check_choice
from tfrtool.images.convert import WHITE
from tfrtool.images.decode import MAX_PIXELS
from tfrtool.images.geometry import FITS, Size

SizeArg: TypeAlias = int | str | tuple[int, int]
Colour: TypeAlias = tuple[int, int, int]

PILLOW_MODES = {"rgb": "RGB", "gray": "L", "rgba": "RGBA", "binary": "L"}

_MAX_JPEG_SIDE = 65500


@dataclass(frozen=True)
class Recipe:
    """The resume journal stores these fields by name, so they must not be renamed."""

    size: Size | None = (128, 128)
    fit: str = "stretch"
    resample: str = "fast"
    mode: str | None = "rgb"  # None lets an original file keep its own, and means rgb otherwise
    threshold: int = 128
    dtype: str = "uint8"
    background: Colour = WHITE
    encode: str = "raw"
    quality: int = 95
    max_pixels: int = MAX_PIXELS

    def __post_init__(self) -> None:
        check_choice("fit", self.fit, FITS)
        check_choice("resample", self.resample, ("fast", "exact"))
        check_choice("mode", self.mode or "rgb", PILLOW_MODES)
        check_choice("dtype", self.dtype, ("uint8", "uint16"))
        check_choice("encode", self.encode, ("raw", "jpeg", "png", "original"))
        for name, most in (("threshold", 255), ("quality", 100)):
            if not 1 <= getattr(self, name) <= most:
                raise UsageError(f"--{name} is {getattr(self, name)}", hint=f"Give 1 to {most}.")
        if conflict := self._conflict():
            reason, hint = conflict
            raise UsageError(reason, hint=hint)

    def _conflict(self) -> tuple[str, str] | None:
        if self.encode == "original" and self.size and self.fit != "shrink":
            return "--encode original cannot resize", "Drop --size, or use --encode jpeg or png."
        if self.fit != "stretch" and not self.size:
            return f"--fit {self.fit} needs a size", "Give --size."
        if self.encode == "jpeg" and self.mode in ("rgba", "binary"):
            return f"a JPEG cannot hold --mode {self.mode}", "Use --encode png."
        if self.encode == "jpeg" and self.size and max(self.size) > _MAX_JPEG_SIDE:
            return f"a JPEG's sides end at {_MAX_JPEG_SIDE:,} pixels", "Use --encode png."
        if self.size and self.size[0] * self.size[1] > max(self.max_pixels, MAX_PIXELS):
            return "--size asks for more pixels than --max-pixels allows", "Give a smaller size."
        if self.dtype == "uint16" and self.mode == "binary":
            return "--mode binary has no use for --dtype uint16", "Drop one of them."
        is_grey_png = (self.encode, self.mode) == ("png", "gray")
        if self.dtype == "uint16" and self.encode != "raw" and not is_grey_png:
            hint = "Use --encode raw, or --encode png with --mode gray."
            return "--dtype uint16 cannot be stored that way", hint
        return None

    @property
    def pillow_mode(self) -> str:
        return PILLOW_MODES[self.mode or "rgb"]


def parse_image_size(size: SizeArg) -> Size | None:
    """`128`, `640x480` or `(640, 480)` as width and height; `none` as None."""
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size).lower()
    if text == "none":
        return None
    if not (match := re.fullmatch(r"([1-9][0-9]{0,8})(?: *x *([1-9][0-9]{0,8}))?", text)):
        raise UsageError(f"{size!r} is not an image size", hint="Give 128, WIDTHxHEIGHT or none.")
    return int(match[1]), int(match[2] or match[1])


def parse_colour(colour: str | Colour) -> Colour:
    """A CSS colour, `R,G,B`, or a grey level."""
    text = ",".join(map(str, colour)) if isinstance(colour, tuple | list) else str(colour)
    with suppress(ValueError):
        if re.fullmatch(r"[0-9]{1,3}", text):
            text = ",".join([text] * 3)
        parts = map(int, text.split(",")) if text[:1].isdigit() else ImageColor.getrgb(text)
        red, green, blue = list(parts)
        if all(0 <= part <= 255 for part in (red, green, blue)):
            return red, green, blue
    raise UsageError(f"{colour!r} is not a colour", hint="Write it like black, '#808080' or 0,0,0.")
