"""Reading a preview's options: which records to show, and in which format."""

import os

from tfrtool.errors import UsageError
from tfrtool.selection.ranges import parse_range
from tfrtool.selection.selection import RangeArg
from tfrtool.storage import STANDARD_STREAM

MOST_RECORDS = 1000

_FORMATS = {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "webp": "webp"}
_FORMATS |= {"html": "html", "htm": "html"}


def format_of(path: str) -> str:
    extension = "png" if path == STANDARD_STREAM else os.path.splitext(path)[1][1:].lower()
    if extension not in _FORMATS:
        raise UsageError(
            f"cannot tell what to write to {path!r}",
            hint="End the name in .png, .jpg or .webp for a contact sheet, or .html for a report.",
        )
    return _FORMATS[extension]


def chosen_count(wanted: RangeArg, sample: int | None) -> int | None:
    """How many records a sample or a closed range asks for, which is then how many to show."""
    part = parse_range(wanted)
    counts = {len(range(total)[part]) for total in (2**40, 2**41)}  # equal if the range is closed
    count = sample or (counts.pop() if len(counts) == 1 else None)
    return count and min(count, MOST_RECORDS)


def scope_text(wanted: RangeArg, where: str | None, sample: int | None) -> str:
    part = parse_range(wanted)
    ends = ("" if end is None else str(end) for end in (part.start, part.stop, part.step))
    parts = {
        f"range {':'.join(ends).removesuffix(':')}": wanted,
        f"where {where}": where,
        "a random sample": sample,
    }
    return ", ".join(text for text, given in parts.items() if given is not None)
