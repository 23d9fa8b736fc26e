"""Byte sizes, and parts of a whole, as people write them."""

import re

from tfrtool.errors import UsageError

_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]*)?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)


def parse_size(size: int | str) -> int:
    """`200MB` is 200 million bytes, and `2GiB` is 2 times 1024 cubed. A number is bytes."""
    if match := _SIZE.fullmatch(str(size).strip()):
        power = " kmgt".index((match[2] or " ").lower())
        count = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
        if count > 0:
            return min(count, 2**62)
    raise UsageError(f"{size!r} is not a size", hint="Write it like 200MB or 2GiB.")


def parse_part(part: str | tuple[int, int]) -> tuple[int, int]:
    """`1/4` is the second of four parts."""
    text = part if isinstance(part, str) else "/".join(map(str, part))
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or int(match[1]) >= int(match[2]):
        hint = "Give I/N with I from 0 to N-1, as in 0/4."
        raise UsageError(f"{text!r} is not a part", hint=hint)
    return int(match[1]), int(match[2])
