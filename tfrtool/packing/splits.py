"""Splits, such as train and test: their names, paths and shares (fractions of the records)."""

import math
import random
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

from tfrtool.errors import UsageError
from tfrtool.records.split_names import PLACEHOLDER

SplitArg: TypeAlias = str | Mapping[str, float]
_Amounts: TypeAlias = tuple[int, ...]  # what each split is owed

ADD_SPLIT = "Add --split train=0.8,val=0.2."

_NAME = re.compile(r"\w[\w.-]{0,99}")
_SHARE = re.compile(r"([0-9]{1,9}\.?[0-9]{0,20}|\.[0-9]{1,20}|[0-9.]{1,20}e-[0-9]{1,2})( *%)?")
_EXAMPLE = "Write it like train=0.8,val=0.1,test=0.1."
_ROUNDING = Fraction(11, 1000)  # lets three times 0.33 pass for thirds
_MAX_STRATA = 100_000


def parse_split(split: SplitArg) -> dict[str, Fraction]:
    """`train=0.8,val=0.2`, `train=80%,val=20%` or a dict, as shares that add up to exactly 1."""
    if isinstance(split, str):
        pairs = [part.partition("=")[::2] for part in split.split(",")]
    else:
        pairs = [(name, str(share)) for name, share in split.items()]
    shares: dict[str, Fraction] = {}
    for name, text in pairs:
        if not (match := _SHARE.fullmatch(text.strip())) or not Fraction(match[1]):
            raise UsageError(f"the split {name.strip()!r} needs a share above 0", hint=_EXAMPLE)
        shares[name.strip()] = Fraction(match[1]) / (100 if match[2] else 1)
    if fault := fault_in_names(name.strip() for name, _ in pairs):
        raise UsageError(fault, hint=_EXAMPLE)
    total = sum(shares.values(), Fraction())
    if abs(total - 1) > _ROUNDING:
        raise UsageError(f"the splits add up to {float(total):g}, not 1", hint=_EXAMPLE)
    return {name: share / total for name, share in shares.items()}


@dataclass(frozen=True)
class SplitKey:
    """What --group, --stable and --key ask of --split. By default, nothing."""

    names: tuple[str, ...] = ()  # of the key's columns; with none, the key is the file name
    is_group: bool = False
    stable: bool = False

    @property
    def flag(self) -> str:
        """The one to name in a message about the key."""
        return "--group" if self.is_group else "--key" if self.names else "--stable"

    @property
    def is_path(self) -> bool:
        return self.stable and not self.names

    @property
    def is_used(self) -> bool:
        return self.is_group or self.stable


def split_key(
    split: SplitArg | None,
    stratify: str | None,
    group: str | int | None,
    stable: bool,
    key: Iterable[str],
) -> SplitKey:
    """Check the flags. A group comes before `key`, which only --stable uses."""
    names = (str(group),) if group is not None else tuple(key) if stable else ()
    if split is None and (stable or group is not None):
        flag = "--stable" if stable else "--group"
        raise UsageError(f"{flag} needs --split", hint=ADD_SPLIT)
    if stable and stratify is not None:
        hint = "A stable split looks at one record at a time, so it cannot count labels."
        raise UsageError("--stable and --stratify cannot be combined", hint=hint)
    if group == "":
        raise UsageError("--group names nothing", hint="Write --group patient, say.")
    return SplitKey(names, group is not None, stable)


def fault_in_names(names: Iterable[str]) -> str | None:
    """Why these names cannot be used, or None. Each must work in a path on any file system."""
    seen: dict[str, str] = {}
    for name in names:
        if not _NAME.fullmatch(name):
            return f"{name!r} cannot name a split, which takes letters, digits, '_', '-' and '.'"
        if other := seen.get(name.casefold()):
            return f"the splits {other!r} and {name!r} would share a file"
        seen[name.casefold()] = name
    return None


def check_template(output: str, *, splitting: bool) -> None:
    """Require `{split}` in the output's name when there are splits, and only then."""
    if splitting and PLACEHOLDER not in output:
        hint = f"Name it like 'data-{PLACEHOLDER}.tfrecord'."
        raise UsageError(f"the output {output} has no {PLACEHOLDER} in its name", hint=hint)
    if not splitting and PLACEHOLDER in output:
        reason = f"the output has {PLACEHOLDER} in its name, but nothing is split"
        raise UsageError(reason, hint=ADD_SPLIT)


def split_path(template: str, name: str) -> str:
    return template.replace(PLACEHOLDER, name)


class Assigner:
    """Picks a split for each record of a stream, at random but in proportion.

    A stratum is a group, such as a class, that is split in proportion by itself. Each record adds
    its share to what every split is owed, and the chosen split pays back one record. So counts are
    exact wherever the shares come out whole. To bound memory, strata after 100,000 count as one.
    """

    def __init__(self, shares: Mapping[str, Fraction], seed: int = 0) -> None:
        self.names = list(shares)
        # Amounts are kept as integers, in units of which this many make one record.
        self._whole_record = math.lcm(*(share.denominator for share in shares.values()))
        self._weights = [int(share * self._whole_record) for share in shares.values()]
        self._random = random.Random(f"split {seed}").random
        self._owed: dict[Hashable, _Amounts] = {}
        self._options = lru_cache(1024)(self._find_options)  # the same few amounts recur

    def assign(self, stratum: Hashable = None) -> int:
        """The index in `names` of the next record's split."""
        if (before := self._owed.get(stratum)) is None:
            stratum = None if len(self._owed) >= _MAX_STRATA else stratum
            before = self._owed.get(stratum, (0,) * len(self._weights))
        # Each split's chance is what it is owed, so one that is ahead has to wait.
        total, options = self._options(before)
        draw = self._random() * total
        for option in options:
            if (draw := draw - option[0]) < 0:
                break
        _, chosen, self._owed[stratum] = option
        return chosen

    def _find_options(self, before: _Amounts) -> tuple[int, list[tuple[int, int, _Amounts]]]:
        """All that is owed, and each owed split's amount, index and the amounts after its turn."""
        owed = [a + b for a, b in zip(before, self._weights, strict=True)]
        options = [
            (amount, index, (*owed[:index], amount - self._whole_record, *owed[index + 1 :]))
            for index, amount in enumerate(owed)
            if amount > 0
        ]
        return sum(amount for amount, _, _ in options), options
