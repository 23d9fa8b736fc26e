"""Matching a source's rows to files, and reporting what is wrong or odd."""

import heapq
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfrtool.errors import DataError, MissingFileError, Place, warn
from tfrtool.sources.images.compact_strings import AMBIGUOUS, Strings, batches
from tfrtool.sources.images.folder import ImageFolder, PathRule, has_image_name, name_as_text
from tfrtool.sources.images.listing import Listing, NoteReader, Skipped
from tfrtool.text import counted, listed

_PROBLEMS_SHOWN = 20
_EXAMPLES_SHOWN = 3
_NOTES_KEPT = 10_000


@dataclass
class Collector:
    """Gathers a source's rows, finds their files, and reports all that is wrong at once."""

    folder: ImageFolder
    origin: str
    skip_errors: bool
    rule: PathRule = field(default_factory=PathRule)
    notes: Strings = field(default_factory=Strings)
    assumed: list[str] = field(default_factory=list)  # guesses, for one warning at the end
    expected: set[str] = field(default_factory=set)  # ways to match paths that are no guess here
    skipped: list[Skipped] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._files, self._lines = array("I"), array("I")
        self._leniencies: set[str] = set()
        self._bad_count = self._missing_count = 0
        self._hint = ""

    def add(
        self, paths: Sequence[str], lines: Sequence[int] | NDArray[Any], notes: Sequence[str]
    ) -> None:
        """Add rows whose paths are as the source wrote them."""
        found = self.folder.find_all(paths, self.rule, self._leniencies)
        if (found >= 0).all():
            self.add_found(found, lines, notes)
            return
        files = found.tolist()
        for file, path, line in zip(files, paths, map(int, lines), strict=True):
            if file == AMBIGUOUS:
                self.refuse(line, "several files match", path, "Write each path in full.")
            elif file < 0:
                self._missing_count += 1
                self._record(Skipped(path, line or None, "no such file"))
        kept = [at for at, file in enumerate(files) if file >= 0]
        self.add_found(*([column[at] for at in kept] for column in (files, lines, notes)))

    def add_rows(self, rows: Iterable[tuple[str, int, str]]) -> None:
        """Add all rows, each a path, a line and a note. The first paths choose the `rule`."""
        for number, batch in enumerate(batches(rows)):
            paths, lines, notes = zip(*batch, strict=True)
            if not number:
                self.rule = self.folder.choose_rule(paths)
            self.add(paths, lines, notes)

    def add_found(self, files: Iterable[Any], lines: Iterable[Any], notes: Iterable[Any]) -> None:
        """Add rows whose files are known, as indexes into the folder's names."""
        for column, values in ((self._files, files), (self._lines, lines)):
            if isinstance(values, np.ndarray):
                column.frombytes(values.astype(np.uint32).tobytes())
            else:
                column.extend(values)
        self.notes.extend(notes)

    def refuse(self, line: int, reason: str, path: str | None = None, hint: str = "") -> None:
        self._bad_count += 1
        self._hint = self._hint or hint
        self._record(Skipped(path, line or None, reason))

    def take_back(self, is_bad: NDArray[Any], reason: str, hint: str) -> None:
        """Refuse some of the rows that were added."""
        files, lines, notes = self.files, np.asarray(self._lines), self.notes
        names = chain.from_iterable(self.folder.names.batches(files[is_bad]))
        for line, name in zip(lines[is_bad].data, names, strict=True):
            self.refuse(line, reason, name_as_text(name), hint)
        self._files, self._lines, self.notes = array("I"), array("I"), Strings()
        self.add_found(files[~is_bad], lines[~is_bad], compress(notes, ~is_bad))

    def _record(self, problem: Skipped) -> None:
        self.skipped.append(problem)
        if not self.skip_errors and len(self.skipped) > 1000:
            self.skipped = self._first_problems()

    def _first_problems(self) -> list[Skipped]:
        return heapq.nsmallest(_PROBLEMS_SHOWN, self.skipped, key=lambda each: each.line or 0)

    @property
    def files(self) -> NDArray[Any]:
        """Each row's index in the folder's names."""
        return np.asarray(self._files)

    def listing(self, note_reader: NoteReader) -> Listing:
        files, lines = self.files, np.asarray(self._lines)
        rows = np.arange(len(files), dtype=np.uint32)
        root, names = self.folder.root, self.folder.names
        return Listing(root, self.origin, note_reader, names, files, lines, self.notes, rows)

    def checked_listing(self, note_reader: NoteReader) -> Listing:
        listing = self.listing(note_reader)
        self.check(listing)
        return listing

    def check(self, listing: Listing) -> None:
        """Say what was assumed, then raise if anything was wrong and may not be skipped."""
        assumed = [*self.assumed, *sorted(self._leniencies - self.expected)]
        if self.rule.prefix:
            assumed.append(f"'{self.rule.prefix}' in the paths stands for {self.folder.root}")
        if self.rule.parts:
            assumed.append(f"the files lie in subfolders of {self.folder.root}")
        if assumed:
            warn(f"{self.origin}: assuming that {'; '.join(assumed)}.")
        if self.skipped and not (self.skip_errors and len(listing)):
            raise self._error(can_skip=len(listing) > 0)
        if not len(listing):
            raise DataError("names no images", Place(self.origin), hint="Check the path.")

    def _error(self, can_skip: bool) -> Exception:
        shown = self._first_problems()
        details = list(map(str, shown))
        if more := self._bad_count + self._missing_count - len(shown):
            details.append(f"and {more:,} more")
        hints = [self._hint]
        if self._missing_count:
            hints.append(f"Paths are looked up in {self.folder.root}.")
        if can_skip:
            hints.append("To build without these, pass --on-error skip.")
        hint = " ".join(hints)
        bad = self._bad_count and counted(self._bad_count, "bad entry", "bad entries")
        missing = self._missing_count and counted(self._missing_count, "missing file")
        reason = " and ".join(fault for fault in (bad, missing) if fault)
        if not self._bad_count:
            return MissingFileError(f"{self.origin}: {reason}", hint=hint, details=details)
        return DataError(reason, Place(self.origin), hint=hint, details=details)

    def report_oddities(self, listing: Listing) -> None:
        self.report_repeats(listing)
        self._report_left_out()

    def report_repeats(self, listing: Listing) -> None:
        agreeing, conflicting = FirstFew(), FirstFew()

        @lru_cache(_NOTES_KEPT)
        def meaning(note: str) -> tuple[Sequence[str], str]:
            annotation = listing.note_reader.annotation(note)
            return annotation.captions, str(annotation.label)

        later, firsts = map(listing.select, listing.repeats())
        for one, other in zip(firsts, later, strict=True):
            examples = agreeing
            if one.note != other.note:
                (captions, label), said = meaning(one.note), meaning(other.note)
                if captions != said[0]:
                    continue  # a picture may have several captions
                examples = agreeing if label == said[1] else conflicting
            lines = f" (lines {one.line} and {other.line})" if one.line else ""
            examples.add(name_as_text(one.name) + lines)
        for what, examples in (("repeated path", agreeing), ("conflicting label", conflicting)):
            if examples.count:
                warn(f"{self.origin} has {counted(examples.count, what)}, all kept: {examples}.")

    def _report_left_out(self) -> None:
        skipped = {each.path for each in self.skipped}
        unused = map(
            name_as_text, filter(has_image_name, self.folder.names_other_than(self._files))
        )
        left_out = FirstFew(name for name in unused if name not in skipped)
        if left_out.count:
            images = counted(left_out.count, "image")
            warn(f"{self.origin} leaves out {images} in {self.folder.root}: {left_out}.")


class FirstFew:
    """Counts things, and keeps the first few in sorted order to show."""

    def __init__(self, items: Iterable[str] = ()) -> None:
        self.count = 0
        self._kept: list[str] = []
        for item in items:
            self.add(item)

    def add(self, item: str) -> None:
        self.count += 1
        if len(self._kept) < _EXAMPLES_SHOWN or item < self._kept[-1]:
            self._kept = sorted([*self._kept, item])[:_EXAMPLES_SHOWN]

    def __str__(self) -> str:
        more = self.count - len(self._kept)
        return listed(self._kept) + (f" and {more:,} more" if more else "")
