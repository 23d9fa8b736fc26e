"""The feature names that flags mention: splitting them, and catching misspelled ones."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import TypeAlias

from tfrtool.errors import UsageError
from tfrtool.text import listed, suggestion

Names: TypeAlias = str | Iterable[str] | None  # one string is split at its commas
Mention: TypeAlias = tuple[str, str]  # a flag, and a name or pattern that it was given


def parse_names(flag: str, names: Names, example: str) -> tuple[str, ...]:
    """Return the distinct names in order. `example` is for the hint when there is none."""
    if names is None:
        return ()
    given = [name.strip() for name in names.split(",")] if isinstance(names, str) else [*names]
    if not any(given):
        raise UsageError(f"{flag} names no feature", hint=f"Write {flag} {example}, say.")
    return tuple(dict.fromkeys(filter(None, given)))


def matches_pattern(name: str, pattern: str) -> bool:
    """Only * and ? are wildcards, since brackets are common in names."""
    return name == pattern or fnmatchcase(name, pattern.replace("[", "[[]"))


class NameWatcher:
    """Tracks which of the names that flags mention no record has had so far."""

    def __init__(self, mentions: Iterable[Mention]) -> None:
        self.unseen = list(mentions)
        self.seen: set[str] = set()  # for the "did you mean" hint

    def see(self, names: Iterable[str]) -> None:
        if new := set(names) - self.seen:
            self.seen |= new
            self.unseen = [each for each in self.unseen if not _is_among(each, new)]

    def check(self, names: Iterable[str]) -> None:
        """Refuse any mention that is missing, given all the names that the records have."""
        self.see(names)
        if self.unseen:
            raise self.error("no record")

    def error(self, records: str) -> UsageError:
        """Describe the first unseen name. `records` is the subject, such as "no record"."""
        flag, name = self.unseen[0]
        hint = suggestion(name, self.seen)
        if flag == "--where" and not hint:
            hint = "If it is text, put quotes round it. "
        elif flag == "--relabel":
            hint += "Name it as in --relabel FEATURE=FILE. "
        return UsageError(
            f"{flag}: {records} has the feature {name!r}",
            hint=f"{hint}The records have {listed(sorted(self.seen), 20) or 'no features'}.",
        )


def _is_among(mention: Mention, names: set[str]) -> bool:
    flag, wanted = mention
    if flag in ("--keep", "--drop"):
        return any(matches_pattern(name, wanted) for name in names)
    return wanted in names
