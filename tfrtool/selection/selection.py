"""Choosing records and features, for each command that takes --range, --where or --keep."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import TypeAlias

import numpy as np

from tfrtool.errors import UsageError, warn
from tfrtool.example.arrays import Array
from tfrtool.parallel import Progress
from tfrtool.records.batches import peek
from tfrtool.records.inputs import Inputs
from tfrtool.selection import ranges
from tfrtool.selection.batches import ArrayBatch, B, ExampleBatch
from tfrtool.selection.names import Mention, Names, NameWatcher, matches_pattern, parse_names
from tfrtool.selection.ranges import RowReader, SelectionCounts
from tfrtool.selection.sampling import draw_sample
from tfrtool.selection.where import Condition
from tfrtool.stats.inference import SAMPLE_RECORDS
from tfrtool.storage import STANDARD_STREAM

RangeArg: TypeAlias = str | int | slice | range | None

NONE_SELECTED = "no record was selected."


class Selection:
    """What the user asked for: `range`, then `where`, `sample`, `limit`, `keep` and `drop`.

    The arguments are checked at once. Each pass adds to the `counts` that it is given.
    """

    def __init__(
        self,
        *,
        range: RangeArg = None,
        where: str | None = None,
        sample: int | None = None,
        seed: int = 0,
        limit: int | None = None,
        keep: Names = None,
        drop: Names = None,
    ) -> None:
        if sample is not None and sample < 0:
            raise UsageError(f"the sample size is {sample}", hint="Give 0 or more.")
        if limit is not None and limit < 0:
            raise UsageError(f"the limit is {limit}", hint="Give 0 or more.")
        self.range = ranges.parse_range(range)
        self.condition = None if where is None else Condition(where)
        self.sample, self.seed, self.limit = sample, seed, limit
        self.keep = parse_names("--keep", keep, "label,img_raw")
        self.drop = parse_names("--drop", drop, "label,img_raw")

    @property
    def edits(self) -> bool:
        return bool(self.keep or self.drop)

    @property
    def chooses(self) -> bool:
        """Whether it may give other records than the first ones in order."""
        return self.range != slice(None) or bool(self.condition) or self.sample is not None

    @property
    def takes_all(self) -> bool:
        """Whether every record comes out, in order and unchanged."""
        return not (self.chooses or self.edits) and self.limit is None

    @property
    def files(self) -> list[str]:
        """The files of values, which no output may replace."""
        return [file.path for file in self.condition.files] if self.condition else []

    def keeps(self, name: str) -> bool:
        wanted = not self.keep or any(matches_pattern(name, pattern) for pattern in self.keep)
        return wanted and not any(matches_pattern(name, pattern) for pattern in self.drop)

    def mentions(self) -> list[Mention]:
        by_flag = {"--keep": self.keep, "--drop": self.drop}
        edited = [Mention(flag, name) for flag, names in by_flag.items() for name in names]
        return [*(self.condition.mentions() if self.condition else ()), *edited]

    def read(
        self,
        inputs: Inputs,
        progress: Progress | None,
        counts: SelectionCounts | None = None,
        *,
        warns: bool = True,
        after: int | None = None,
    ) -> Generator[ExampleBatch, None, None]:
        """Yield the chosen records, in batches that are never empty.

        A second pass clears `warns`, so that damage and missing names are reported once. With
        `after`, the range resumes behind that record. Names are then not checked, since only
        the earlier records may have had them.
        """
        if STANDARD_STREAM in self.files and STANDARD_STREAM in inputs.paths:
            reason = "the records and the values of --where cannot both come from standard input"
            raise UsageError(reason, hint="Save one of them to a file.")
        counts = counts or SelectionCounts()
        batches = ranges.read_range(inputs, self.range, counts, progress, warns=warns, after=after)
        with closing(batches):
            checks_names = warns and after is None and self.mentions()
            checked = self._checking_names(batches) if checks_names else batches
            yield from self._after_range(checked, None, counts)

    def read_arrays(
        self, arrays: RowReader, path: str, counts: SelectionCounts
    ) -> Iterator[ArrayBatch]:
        """Yield the chosen rows. If there are none, one empty batch still gives names and types."""
        empty = ArrayBatch(path, np.zeros(0, np.int64), arrays.read(0, 0))
        NameWatcher(self.mentions()).check(empty.feature_names())
        batches = ranges.read_array_range(arrays, path, self.range, counts)
        again = ranges.read_array_range(arrays, path, self.range, SelectionCounts())
        yield from self._after_range(batches, again, counts)
        if not counts.selected:
            yield empty.keeping(self.keeps)[0]

    def warn_if_none(self, chosen: int) -> None:
        if self.chooses and not chosen:
            warn(NONE_SELECTED)

    def matching(self, batch: B, counts: SelectionCounts) -> B:
        """Return the rows that pass `where`."""
        if not self.condition:
            return batch
        matching = batch.take(self._matches(batch, self.condition))
        counts.unmatched += len(batch) - len(matching)
        return matching

    def _matches(self, batch: B, condition: Condition) -> Array:
        return batch.matches(condition)

    def _keeping(self, batch: B) -> tuple[B, int]:
        return batch.keeping(self.keeps)

    def _all_matching(self, batches: Iterable[B], counts: SelectionCounts) -> Iterator[B]:
        return filter(len, (self.matching(batch, counts) for batch in batches))

    def _first_matching(
        self, batches: Iterable[B], left: int, counts: SelectionCounts
    ) -> Iterator[B]:
        """Stop after `left` matches. The rows behind the last one do not count as left out."""
        for batch in batches:
            rows = np.arange(len(batch))
            if self.condition:
                rows = rows[self._matches(batch, self.condition)]
            if len(rows) >= left:
                counts.unmatched += int(rows[left - 1]) + 1 - left
                reached = int(batch.numbers[rows[left - 1]]) + 1
                counts.outside_range = reached - counts.unmatched - counts.selected - left
                yield batch.take(rows[:left])
                return
            counts.unmatched += len(batch) - len(rows)
            left -= len(rows)
            if len(rows):
                yield batch if len(rows) == len(batch) else batch.take(rows)

    def _chosen(
        self, batches: Iterable[B], again: Iterable[B] | None, counts: SelectionCounts
    ) -> Iterator[B]:
        is_reversed = (self.range.step or 1) < 0
        if self.limit and self.sample is None and not is_reversed:
            return self._first_matching(batches, self.limit, counts)
        batches = self._all_matching(batches, counts)
        if self.sample is not None:
            again = None if again is None else self._all_matching(again, SelectionCounts())
            batches = draw_sample(batches, again, self.sample, self.seed, counts)
        if is_reversed:
            batches = ranges.reverse(batches)
        return batches if self.limit is None else _first_rows(batches, self.limit)

    def _after_range(
        self, batches: Iterable[B], again: Iterable[B] | None, counts: SelectionCounts
    ) -> Iterator[B]:
        """Run the other steps on the range's rows. `again` repeats them, if that is cheap."""
        for batch in self._chosen(batches, again, counts):
            kept, edited = self._keeping(batch) if self.edits else (batch, 0)
            counts.selected += len(kept)
            counts.edited += edited
            yield kept

    def _checking_names(self, batches: Iterable[ExampleBatch]) -> Iterator[ExampleBatch]:
        """Warn of a name that the first records lack, and refuse it only if all of them do."""
        names = NameWatcher(self.mentions())

        def watched() -> Iterator[ExampleBatch]:
            for batch in batches:
                if names.unseen:
                    names.see(batch.feature_names())
                yield batch

        no_record = "no record" if self.range == slice(None) else "no record in the range"
        head, ended, stream = peek(watched(), SAMPLE_RECORDS, lambda: not names.unseen)
        has_records = bool(head)
        del head  # so that each batch is freed once it has been passed on
        if names.unseen and has_records:
            if ended:
                raise names.error(no_record)
            error = names.error("none of the first records")
            if names.has_hint:  # a name that lacks its backticks, rather than a rare one
                raise error
            warn(str(error))
        yield from stream
        if names.unseen and has_records:
            raise names.error(no_record)


def _first_rows(batches: Iterable[B], left: int) -> Iterator[B]:
    """The later batches are drawn too, since a sample is counted as it comes."""
    for batch in batches if left else ():
        if kept := min(left, len(batch)):
            yield batch.take(np.arange(kept))
            left -= kept
