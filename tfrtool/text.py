"""Small helpers for words that people read."""

import re
from collections.abc import Iterable

# Control characters, line separators, direction overrides, and the bytes of undecodable names.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


_secrets: dict[str, str] = {}


def conceal(secret: str, stand_in: str) -> None:
    """Keep a credential out of every message and report from now on."""
    _secrets[secret] = stand_in


def redacted(text: str) -> str:
    for secret, stand_in in tuple(_secrets.items()):
        text = text.replace(secret, stand_in)
    return text


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal, as Python's escapes."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], redacted(text))


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def shown(value: object) -> str:
    """A value as a message quotes it."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return printable(shorten(repr(value[:60] if isinstance(value, str) else value), 48))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 record`, `1,200 records`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[str], most: int = 10) -> str:
    """`a, b, c and 7 more`."""
    names = list(items)
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def suggestion(word: str, choices: Iterable[str], likeness: float = 0.6) -> str:
    """`Did you mean 'x'? ` for the nearest choice, or nothing when none is near."""
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=likeness)
    return f"Did you mean {by_folded[nearest[0]]!r}? " if nearest else ""


def format_size(size: float) -> str:
    """Bytes in decimal units: `512 B`, `3.1 MB`."""
    if size < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB", "GB", "TB"):
        size /= 1000
        if size < 999.95:
            return f"{size:.1f} {unit}"
    return f"{size / 1000:,.1f} PB"


def percent(part: float, whole: float = 1, *, tenths: bool = False) -> str:
    """A share as a percentage, which is never 0% or 100% unless it is exactly that."""
    share = 100 * part / whole
    if 0 < share < 0.1 or 99.9 < share < 100:
        return "<0.1%" if share < 1 else ">99.9%"
    return f"{share:.1f}%" if tenths or 0 < share < 1 or 99 < share < 100 else f"{share:.0f}%"
