"""The feature names that flags mention: splitting them, and catching misspelled ones."""

import fnmatch
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from tfrtool.errors import UsageError
from tfrtool.text import listed, suggestion

Names: TypeAlias = str | Iterable[str] | None  # one string is split at its commas


class Mention(NamedTuple):
    """A feature's name or pattern, as a flag was given it."""

    flag: str
    name: str
    hint: str = ""  # for when no record has the feature

    def is_among(self, names: set[str]) -> bool:
        if self.flag in ("--keep", "--drop"):
            return any(matches_pattern(name, self.name) for name in names)
        return self.name in names


def parse_names(flag: str, names: Names, example: str) -> tuple[str, ...]:
    """Return the distinct names in order. `example` is for the hint when there is none."""
    if names is None:
        return ()
    given = [name.strip() for name in names.split(",")] if isinstance(names, str) else [*names]
    if not any(given):
        raise UsageError(f"{flag} names no feature", hint=f"Write {flag} {example}, say.")
    return tuple(dict.fromkeys(filter(None, given)))


@lru_cache(maxsize=1024)
def pattern_regex(pattern: str) -> re.Pattern[str]:
    """Only * and ? are wildcards, since brackets are common in names. It matches whole texts."""
    return re.compile(r"\A" + fnmatch.translate(pattern.replace("[", "[[]")))


def matches_pattern(name: str, pattern: str) -> bool:
    return bool(pattern_regex(pattern).match(name))


class NameWatcher:
    """Tracks which of the names that flags mention no record has had so far."""

    def __init__(self, mentions: Iterable[Mention]) -> None:
        self.unseen = list(mentions)
        self.seen: set[str] = set()  # for the "did you mean" hint

    def see(self, names: Iterable[str]) -> None:
        if new := set(names) - self.seen:
            self.seen |= new
            self.unseen = [each for each in self.unseen if not each.is_among(new)]

    @property
    def has_hint(self) -> bool:
        """Whether an unseen name came with a hint of its own."""
        return any(each.hint for each in self.unseen)

    def check(self, names: Iterable[str]) -> None:
        """Refuse any mention that is missing, given all the names that the records have."""
        self.see(names)
        if self.unseen:
            raise self.error("no record")

    def error(self, records: str) -> UsageError:
        """Describe an unseen name. `records` is the subject, such as "no record"."""
        flag, name, own_hint = next((each for each in self.unseen if each.hint), self.unseen[0])
        hint = f"{own_hint} " if own_hint else suggestion(name, self.seen)
        if flag == "--where" and not hint:
            hint = "If it is text, put quotes round it. "
        elif flag == "--relabel":
            hint += "Name it as in --relabel FEATURE=FILE. "
        return UsageError(
            f"{flag}: {records} has the feature {name!r}",
            hint=f"{hint}The records have {listed(sorted(self.seen), 20) or 'no features'}.",
        )
