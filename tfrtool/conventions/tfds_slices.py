"""TFDS's grammar for choosing records, such as `train[:95%]+test`, with its rounding."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfrtool.errors import UsageError, check_choice

_BOUND = r"(?:(-?[0-9][0-9_]{0,24}(?:\.[0-9]{0,24})?|-?\.[0-9]{1,24})(%|shard)?)?"
_PART = re.compile(rf"([\w-]+)(\[{_BOUND}(?:(:){_BOUND})?\])?")
_HINT = "Write train, train[:95%], train[100:200], train[:2shard], train+test or all."


class Slice(NamedTuple):
    """Records of one split, counted through its shards in their own order."""

    split: str
    start: int
    stop: int


def parse_slices(text: str | None, lengths: Mapping[str, Sequence[int]]) -> list[Slice]:
    """`lengths` has each split's records per shard. None means `train`, or the only split."""
    if text is None:
        if len(lengths) > 1 and "train" not in lengths:
            hint = "Name one with split=."
            raise UsageError("there is no split called train", details=lengths, hint=hint)
        name = "train" if "train" in lengths else next(iter(lengths))
        slices = [Slice(name, 0, sum(lengths[name]))]
    elif isinstance(text, str):
        slices = [each for part in text.split("+") for each in _slices(part.strip(), lengths)]
    else:
        raise UsageError(f"split must be text, not {type(text).__name__}", hint=_HINT)
    if not any(each.stop for each in slices):
        raise UsageError(f"the split {text or slices[0].split} has no records")
    return slices


def _slices(part: str, lengths: Mapping[str, Sequence[int]]) -> list[Slice]:
    if part == "all":
        return [Slice(name, 0, sum(counts)) for name, counts in lengths.items()]
    unreadable = UsageError(f"cannot read the split {part!r}", hint=_HINT)
    if not (match := _PART.fullmatch(part)) or match[1] == "all":
        raise unreadable
    name, brackets, low, low_unit, colon, high, high_unit = match.groups()
    check_choice("split", name, lengths)
    counts, total = lengths[name], sum(lengths[name])
    if not brackets:
        return [Slice(name, 0, total)]
    unit = low_unit or high_unit
    if high_unit not in (None, unit) or not (low or high) or not (colon or unit == "shard"):
        raise unreadable
    try:
        if unit == "shard":
            shards = range(len(counts))[_shard_slice(low, high, bool(colon))]
            start, stop = sum(counts[: shards.start]), sum(counts[: shards.stop])
        else:
            start = _position(low, unit, total, part) if low else 0
            stop = _position(high, unit, total, part) if high else total
    except UsageError:
        raise
    except ValueError:  # a count with decimals, or with a stray `_`
        raise unreadable from None
    if start >= stop:
        raise UsageError(f"{part} has no records", hint=f"{name} has {total:,}.")
    return [Slice(name, start, stop)]


def _shard_slice(low: str | None, high: str | None, has_colon: bool) -> slice:
    """An upper bound of 0 means the end, so that `[-1shard]` is the last shard."""
    first = int(low or 0)
    return slice(first, (int(high or 0) if has_colon else first + 1) or None)


def _position(bound: str, unit: str | None, total: int, part: str) -> int:
    if unit and abs(float(bound)) > 100:
        raise UsageError(f"{part} goes beyond 100%")
    position = round(float(bound) * total / 100) if unit else int(bound)
    if abs(position) > total:
        raise UsageError(f"{part} goes beyond the split's {total:,} records")
    return position + total if position < 0 else position
