"""Measuring and fitting text by its width in a terminal, with control characters escaped."""

import unicodedata
from collections.abc import Sequence

from tfrtool.text import printable


def width_of(text: str) -> int:
    text = printable(text)
    return len(text) if text.isascii() else sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def clipped(text: str, width: int) -> str:
    text = printable(text)
    if width_of(text) <= width:
        return text
    text = text[: 2 * width]  # so that the loop is short for a long text
    while text and width_of(text) > width - 3:
        text = text[:-1]
    return text + "..."[:width]


def padded(text: str, width: int) -> str:
    return text + " " * (width - width_of(text))


def as_many_as_fit(phrases: Sequence[str], width: int) -> str:
    count = len(phrases)
    while count > 1 and width_of(", ".join(phrases[:count])) > width:
        count -= 1
    return clipped(", ".join(phrases[:count]), width)
