"""Text on pictures, in any script that the machine has a font for."""

import functools
import re
import shutil
import subprocess
from collections.abc import Iterator
from itertools import groupby
from typing import TypeAlias

from PIL import ImageDraw, ImageFont

from tfrtool.images.recipe import Colour
from tfrtool.text import printable

Font: TypeAlias = ImageFont.FreeTypeFont

# Font files of Linux, macOS and Windows, each with the index of its face. Pillow finds the folder.
_SYSTEM_FONTS = (
    *(("DejaVuSans.ttf", 0), ("NotoSans-Regular.ttf", 0), ("NotoSansCJK-Regular.ttc", 2)),
    *(("Arial.ttf", 0), ("Hiragino Sans GB.ttc", 0), ("Arial Unicode.ttf", 0)),
    *(("segoeui.ttf", 0), ("msyh.ttc", 0), ("malgun.ttf", 0), ("Nirmala.ttf", 0)),
)
_NO_CHARACTER = "\U0010ffff"
_LONGEST = 300  # characters, more than any line has room for


class Lettering:
    """Measures and draws text at one size. A character that no font has is drawn as its escape."""

    def __init__(self, size: int) -> None:
        self.size = size

    def _runs(self, text: str) -> list[tuple[str, Font]]:
        """Split the text into pieces that each use one font."""
        # Pillow's own font has ASCII and little else, and looks the same on every machine.
        plain = _built_in(self.size)
        if text.isascii():
            return [(word, plain) for word in re.split("( )", text)]
        fonts = {each: _font_for(each, self.size) for each in text if not each.isascii()}
        if len(used := set(fonts.values())) == 1 and (only := used.pop()) and _has_glyph(only, "a"):
            return [(text, only)]  # in one piece, so that right-to-left words keep their order
        runs = [("".join(run), font) for font, run in groupby(text, fonts.get)]
        return [(run, font) if font else (_escaped(run), plain) for run, font in runs]

    def width(self, text: str) -> float:
        return sum(self._advance(*each) for each in self._runs(printable(text[:_LONGEST])))

    def _advance(self, run: str, font: Font) -> float:
        # The space of Pillow's own font is too narrow.
        return round(0.3 * self.size) if run == " " else font.getlength(run)

    def fitted(self, text: str, width: float, *, keep_end: bool = False) -> str:
        """Cut to a width. `keep_end` cuts the start instead, which suits a path."""
        text = text[-_LONGEST:] if keep_end else text[:_LONGEST]
        while (needed := self.width(text)) > width and len(text) > 4:
            kept = max(1, min(len(text) - 4, int(len(text) * width / needed)))
            text = "..." + text[-kept:] if keep_end else text[:kept] + "..."
        return text

    def write(
        self, draw: ImageDraw.ImageDraw, left: float, baseline: float, text: str, colour: Colour
    ) -> None:
        for run, font in self._runs(printable(text[:_LONGEST])):
            draw.text((left, baseline), run, colour, font, anchor="ls")
            left += self._advance(run, font)


def _escaped(text: str) -> str:
    return text.encode("ascii", "backslashreplace").decode()


@functools.cache
def _built_in(size: int) -> Font:
    return ImageFont.load_default(size)  # type: ignore[return-value]


@functools.cache
def _load(name: str, index: int, size: int) -> Font | None:
    try:
        return ImageFont.truetype(name, size, index)
    except OSError:
        return None


@functools.cache
def _unshaped(font: Font) -> Font:
    """The font without text shaping, which adds a dotted circle to a lone accent."""
    return ImageFont.truetype(
        font.path, font.size, font.index, layout_engine=ImageFont.Layout.BASIC
    )


def _has_glyph(font: Font, character: str) -> bool:
    """Pillow has no such test, so compare the drawing with that of a character no font has."""
    unshaped = _unshaped(font)
    drawn, missing = unshaped.getmask(character), unshaped.getmask(_NO_CHARACTER)
    return (drawn.size, bytes(drawn)) != (missing.size, bytes(missing))


@functools.cache
def _font_for(character: str, size: int) -> Font | None:
    for name, index in _font_files(character):
        if (font := _load(name, index, size)) and _has_glyph(font, character):
            return font
    return None


def _font_files(character: str) -> Iterator[tuple[str, int]]:
    yield from _SYSTEM_FONTS
    if program := shutil.which("fc-match"):
        query = [program, "--format=%{index} %{file}", f"sans-serif:charset={ord(character):x}"]
        answer = subprocess.run(query, capture_output=True, text=True, errors="replace").stdout
        index, _, path = answer.partition(" ")
        if index.isdigit():
            yield path, int(index)
