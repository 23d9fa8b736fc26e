"""Choosing records and features, for each command that takes --range, --where or --keep."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeAlias

from tfrtool.errors import UsageError, warn
from tfrtool.example.columns import example_columns
from tfrtool.example.rewriting import keep_features
from tfrtool.parallel import Progress
from tfrtool.records.batches import RecordBatch, peek
from tfrtool.records.inputs import Inputs
from tfrtool.selection.ranges import SelectionCounts, parse_range, read_range, reverse
from tfrtool.selection.sampling import draw_sample
from tfrtool.selection.where import Condition
from tfrtool.stats.inference import SAMPLE_RECORDS
from tfrtool.text import listed, suggestion

RangeArg: TypeAlias = str | int | slice | range | None
Names: TypeAlias = str | Iterable[str] | None  # one string is split at its commas


class Selection:
    """One pass of `range`, then `where`, then `sample`, then `keep` and `drop`.

    The arguments are checked at once. `tally` is complete when the batches have been read.
    """

    def __init__(
        self,
        *,
        range: RangeArg = None,
        where: str | None = None,
        sample: int | None = None,
        seed: int = 0,
        keep: Names = None,
        drop: Names = None,
    ) -> None:
        if sample is not None and sample < 0:
            raise UsageError(f"the sample size is {sample}", hint="Give 0 or more.")
        self.range = parse_range(range)
        self.condition = None if where is None else Condition(where)
        self.sample = sample
        self.seed = seed
        self.keep = _as_patterns("--keep", keep)
        self.drop = _as_patterns("--drop", drop)
        self.tally = SelectionCounts()

    @property
    def edits(self) -> bool:
        return bool(self.keep or self.drop)

    @property
    def takes_all(self) -> bool:
        """Whether every record comes out, in order and unchanged."""
        chooses = self.range != slice(None) or self.condition or self.sample is not None
        return not (chooses or self.edits)

    def keeps(self, name: str) -> bool:
        wanted = not self.keep or any(_matches(name, pattern) for pattern in self.keep)
        return wanted and not any(_matches(name, pattern) for pattern in self.drop)

    def check_names(self, names: Iterable[str]) -> None:
        """Refuse a misspelled feature at once, where all the names are known beforehand."""
        check = _UnseenNames(self)
        check.see(names)
        if check.unseen:
            raise check.error("no record")

    def read(
        self, inputs: Inputs, progress: Progress | None = None
    ) -> Generator[RecordBatch, None, None]:
        """The chosen records, in batches that are never empty. Progress is in stored bytes."""
        with closing(read_range(inputs, self.range, self.tally, progress)) as batches:
            yield from self._refine(batches)

    def _refine(self, batches: Iterable[RecordBatch]) -> Iterator[RecordBatch]:
        """All that follows the range, given its records in rising order."""
        if self.condition or self.edits:
            batches = _checking_names(batches, self)
        if self.condition:
            batches = self._matching(batches, self.condition)
        if self.sample is not None:
            batches = draw_sample(batches, self.sample, self.seed, self.tally)
        if (self.range.step or 1) < 0:
            batches = reverse(batches)
        for batch in batches:
            self.tally.selected += len(batch)
            yield self._edited(batch) if self.edits else batch

    def _matching(
        self, batches: Iterable[RecordBatch], condition: Condition
    ) -> Iterator[RecordBatch]:
        for batch in batches:
            columns = example_columns(batch, condition.names)
            matching = batch.take(condition.matches(columns, batch.place))
            self.tally.unmatched += len(batch) - len(matching)
            if matching:
                yield matching

    def _edited(self, batch: RecordBatch) -> RecordBatch:
        payloads, changed = keep_features(batch.items, example_columns(batch), self.keeps)
        self.tally.edited += changed
        return replace(batch, items=payloads)


def _as_patterns(flag: str, names: Names) -> list[str]:
    if names is None:
        return []
    patterns = [name.strip() for name in names.split(",")] if isinstance(names, str) else [*names]
    if not any(patterns):
        raise UsageError(f"{flag} names no feature", hint=f"Write {flag} label,img_raw, say.")
    return [pattern for pattern in patterns if pattern]


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern.replace("[", "[[]"))


class _UnseenNames:
    """The names in a selection that no record has had so far."""

    def __init__(self, selection: Selection) -> None:
        self._seen: set[str] = set()
        tested = selection.condition.names if selection.condition else []
        self.unseen = [
            *(("--where", name) for name in tested),
            *(("--keep", name) for name in selection.keep),
            *(("--drop", name) for name in selection.drop),
        ]

    def watch(self, batches: Iterable[RecordBatch]) -> Iterator[RecordBatch]:
        for batch in batches:
            if self.unseen:
                columns = example_columns(batch)
                self.see([*columns.features, *columns.feature_lists])
            yield batch

    def see(self, names: Iterable[str]) -> None:
        self._seen.update(names)
        self.unseen = [each for each in self.unseen if not self._is_seen(*each)]

    def _is_seen(self, flag: str, name: str) -> bool:
        if flag == "--where":
            return name in self._seen
        return any(_matches(seen, name) for seen in self._seen)

    def error(self, records: str) -> UsageError:
        flag, name = self.unseen[0]
        hint = suggestion(name, self._seen)
        if flag == "--where" and not hint:
            hint = "If it is text, put quotes round it. "
        return UsageError(
            f"{flag}: {records} has the feature {name!r}",
            hint=f"{hint}The records have {listed(sorted(self._seen), 20) or 'no features'}.",
        )


def _checking_names(batches: Iterable[RecordBatch], selection: Selection) -> Iterator[RecordBatch]:
    """A rare feature may come late, so a name that never shows is an error only at the end."""
    names = _UnseenNames(selection)
    none = "no record" if selection.range == slice(None) else "no record in the range"
    head, ended, stream = peek(names.watch(batches), SAMPLE_RECORDS, lambda: not names.unseen)
    has_records = bool(head)
    del head
    if names.unseen and has_records:
        if ended:
            raise names.error(none)
        warn(str(names.error("none of the first records")))
    yield from stream
    if names.unseen and has_records:
        raise names.error(none)
