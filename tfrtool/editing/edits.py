"""What happens to each record between reading and packing."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tfrtool.editing.relabel import Relabelling
from tfrtool.errors import ParseError, UsageError, warn
from tfrtool.example.arrays import Array
from tfrtool.example.columns import Column, example_columns
from tfrtool.example.hashing import SeenHashes, hash_records
from tfrtool.example.rewriting import rewrite
from tfrtool.packing.routing import Router
from tfrtool.packing.sinks import Sink
from tfrtool.parallel import Progress
from tfrtool.records.batches import RecordBatch
from tfrtool.records.inputs import Inputs
from tfrtool.records.losses import Loss, collecting_losses
from tfrtool.records.reader import file_readers
from tfrtool.selection.keys import hash_keys
from tfrtool.selection.selection import Selection
from tfrtool.stats.inference import SAMPLE_RECORDS
from tfrtool.text import listed, suggestion


@dataclass
class Ledger:
    """What became of the records of some files."""

    read: int = 0
    edited: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    names: set[str] = field(default_factory=set)  # features seen while a flag's name was not
    # For each relabelled feature, how often each pair matched.
    matches: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    lost: list[Loss] = field(default_factory=list)

    def merge(self, other: "Ledger") -> None:
        self.read += other.read
        self.edited += other.edited
        self.dropped += other.dropped
        self.names |= other.names
        self.lost += other.lost
        for feature, matches in other.matches.items():
            self.matches[feature] += matches


@dataclass(frozen=True)
class Edits:
    """In order: range, where, sample, relabel, dedupe, split, keep and drop, rename.

    Whole records are compared as they will be written, so that none of the output's are equal.
    """

    choice: dict[str, Any] | None  # for a Selection, where records are chosen by number
    features: Selection  # `keep` and `drop`, and `where` unless `choice` has it
    relabellings: Sequence[Relabelling]
    dedupe: Sequence[str] | None  # no names for whole records
    renames: Mapping[str, str]
    router: Router

    @property
    def is_sequential(self) -> bool:
        """Whether a record's fate depends on those in earlier files."""
        return bool(self.choice or self.dedupe is not None or self.router.known_names)

    def check_names(self, stored: set[str]) -> None:
        """Refuse a flag that names a feature which no record has."""
        self.features.check_names(stored)
        named = [("--relabel", each.feature) for each in self.relabellings]
        for flag, name in [*named, *(("--rename", old) for old in self.renames)]:
            if name not in stored:
                form = "Name it as in --relabel FEATURE=FILE. " if flag == "--relabel" else ""
                raise UsageError(
                    f"{flag}: no record has the feature {name!r}",
                    hint=f"{suggestion(name, stored)}{form}"
                    f"The records have {listed(sorted(stored), 20) or 'no features'}.",
                )

    def fault_in_names(self, stored: set[str]) -> str | None:
        try:
            self.check_names(stored)
        except UsageError as error:
            return str(error)
        return None


@dataclass(frozen=True)
class FileFeed:
    """The task that takes some consecutive inputs through the steps."""

    steps: Edits
    inputs: Inputs
    first_file: int

    def __call__(self, sink: Sink, progress: Progress | None) -> Ledger:
        # With a copy, a retry starts afresh even in the same process.
        work = _Work(deepcopy(self.steps), warns=self.first_file == 0)
        with collecting_losses(work.ledger.lost), closing(self._batches(work, progress)) as batches:
            for stream, batch in batches:
                work.take(batch, sink, stream)
        return work.ledger

    def _batches(
        self, work: "_Work", progress: Progress | None
    ) -> Generator[tuple[int, RecordBatch], None, None]:
        ledger, choice = work.ledger, self.steps.choice
        if choice:
            selection = Selection(**choice)
            for batch in selection.read(self.inputs, progress):
                yield 0, batch
            ledger.dropped.update(selection.tally.dropped())
            ledger.read = selection.tally.selected + sum(selection.tally.dropped().values())
            return
        for number, reader in enumerate(file_readers(self.inputs, progress), self.first_file):
            with closing(reader.blocks()) as blocks:
                for block in blocks:
                    yield number, RecordBatch.from_block(block)
            ledger.read += reader.records


class _Work:
    def __init__(self, steps: Edits, *, warns: bool) -> None:
        self.ledger = Ledger()
        self._steps = steps
        self._seen = SeenHashes()
        self._fault = steps.fault_in_names(set())
        self._warns, self._watched = warns, 0

    def take(self, batch: RecordBatch, sink: Sink, stream: int) -> None:
        steps, ledger = self._steps, self.ledger
        self._watch_names(batch)
        if condition := steps.features.condition:
            matching = condition.matches(example_columns(batch, condition.names), batch.place)
            ledger.dropped["where"] += len(batch) - int(matching.sum())
            if not (batch := batch.take(matching)):
                return
        batch, relabelled = self._relabelled(batch)
        payloads, reshaped = self._reshaped(batch)
        edited = relabelled | reshaped
        if steps.dedupe is not None:
            names = steps.dedupe
            rows = self._seen.add(
                hash_keys(batch, names, "--dedupe") if names else hash_records(payloads)
            )
            ledger.dropped["duplicate"] += len(batch) - len(rows)
            batch, edited = batch.take(rows), edited[rows]
            payloads = [payloads[row] for row in rows.tolist()]
        ledger.edited += int(edited.sum())
        if payloads:
            sink.add(payloads, steps.router.route(batch), stream)

    def _watch_names(self, batch: RecordBatch) -> None:
        """A rare feature may come late, so a name that never shows is an error only at the end."""
        if not self._fault:
            return
        if self._warns and self._watched >= SAMPLE_RECORDS:
            warn(self._fault.replace("no record has", "none of the first records has", 1))
            self._warns = False
        self._watched += len(batch)
        columns, names = example_columns(batch), self.ledger.names
        if new := {*columns.features, *columns.feature_lists} - names:
            names |= new
            self._fault = self._steps.fault_in_names(names)

    def _relabelled(self, batch: RecordBatch) -> tuple[RecordBatch, Array]:
        edited = np.zeros(len(batch), bool)
        if not self._steps.relabellings:
            return batch, edited
        columns = example_columns(batch)
        for each in self._steps.relabellings:
            matches = self.ledger.matches[each.feature]
            for stored in (columns.features, columns.feature_lists):
                if column := stored.get(each.feature):
                    stored[each.feature], rows = each.apply(column, batch.place, matches)
                    edited[rows] = True
        return replace(batch, items=rewrite(batch.items, columns, edited)), edited

    def _reshaped(self, batch: RecordBatch) -> tuple[list[bytes], Array]:
        """The payloads after keep, drop and rename, and which of them changed."""
        steps, edited = self._steps, np.zeros(len(batch), bool)
        if not (steps.features.edits or steps.renames):
            return batch.items, edited
        columns = example_columns(batch)
        parts = []
        for stored in (columns.features, columns.feature_lists):
            kept: dict[str, list[tuple[str, Column]]] = defaultdict(list)
            for name, column in stored.items():
                new_name = steps.renames.get(name, name) if steps.features.keeps(name) else None
                if new_name != name:
                    edited[column.rows] = edited[column.list_rows] = True
                if new_name is not None:
                    kept[new_name].append((name, column))
            parts.append(kept)
        if any(len(sources) > 1 for kept in parts for sources in kept.values()):
            return self._reshaped_apart(batch, parts)
        features, lists = ({name: each[0][1] for name, each in kept.items()} for kept in parts)
        renamed = columns._replace(features=features, feature_lists=lists)
        return rewrite(batch.items, renamed, edited), edited

    def _reshaped_apart(
        self, batch: RecordBatch, parts: Iterable[dict[str, list[tuple[str, Column]]]]
    ) -> tuple[list[bytes], Array]:
        """Two features get one name, which is fine as long as no record has both."""
        new_name, sources = next(
            each for kept in parts for each in kept.items() if len(each[1]) > 1
        )
        if len(batch) == 1:
            first, second = sorted(name for name, _ in sources)[:2]
            raise ParseError(
                f"--rename would give both {first!r} and {second!r} the name {new_name!r}",
                batch.place(0),
                hint="Rename or --drop the other as well.",
            )
        halves = np.array_split(np.arange(len(batch)), 2)
        (head, head_edited), (tail, tail_edited) = (self._reshaped(batch.take(h)) for h in halves)
        return head + tail, np.concatenate([head_edited, tail_edited])
