"""What happens to each record between reading and packing."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import starmap
from typing import TYPE_CHECKING

import numpy as np

from tfrtool.editing.duplicates import Deduper
from tfrtool.editing.fixes import Fixes
from tfrtool.editing.relabel import Relabelling
from tfrtool.editing.report import EditReport
from tfrtool.editing.reshaping import Reshaper
from tfrtool.editing.work import Redrawn, Work
from tfrtool.errors import warn
from tfrtool.example.arrays import Array
from tfrtool.example.columns import example_columns, parse_columns
from tfrtool.example.rewriting import rewrite
from tfrtool.packing.routing import Router
from tfrtool.packing.sinks import Sink
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Inputs
from tfrtool.records.losses import collecting_losses
from tfrtool.records.reader import file_readers
from tfrtool.selection.batches import ExampleBatch
from tfrtool.selection.names import Mention, NameWatcher
from tfrtool.selection.ranges import SelectionCounts
from tfrtool.selection.selection import Selection
from tfrtool.stats.class_names import class_name_features
from tfrtool.stats.inference import SAMPLE_RECORDS

if TYPE_CHECKING:
    from tfrtool.editing.pictures import PictureEdits

_PROBED_RECORDS = 4  # per batch, to see whether its records name their classes


@dataclass(frozen=True)
class Edits:
    """In order: range, where, sample, set, relabel, pictures, dedupe, split, keep, drop, rename.

    Deduplication compares whole records as they will be written, so no two outputs are equal.
    """

    by_number: Selection | None  # `range` and `sample`, with the `where` that runs between them
    by_content: Selection  # `keep` and `drop`, and `where` if there is no `by_number`
    relabellings: Sequence[Relabelling]
    new_deduper: Callable[[], Deduper] | None
    renames: Mapping[str, str]
    new_router: Callable[[], Router]  # a router has state, so each pass needs its own
    fixes: Fixes | None = None
    pictures: "PictureEdits | None" = None

    def name_watcher(self) -> NameWatcher:
        relabelled = [Mention("--relabel", each.feature) for each in self.relabellings]
        renamed = [Mention("--rename", old) for old in self.renames]
        mentions = [*self.by_content.mentions(), *relabelled, *renamed]
        added = self.fixes.added if self.fixes else ()  # there for every step after --where
        return NameWatcher(m for m in mentions if m.flag == "--where" or m.name not in added)


@dataclass(frozen=True)
class FileFeed:
    """The task that edits some consecutive inputs. It has no state, so it can be retried."""

    edits: Edits
    inputs: Inputs
    first_file: int
    compares_names: bool  # whether to note the name of each label

    def __call__(self, sink: Sink, progress: Progress | None) -> EditReport:
        editor = _Editor(self.edits, warns=self.first_file == 0, compares_names=self.compares_names)
        report = editor.report
        with collecting_losses(report.lost), closing(self._batches(editor, progress)) as batches:
            chosen = filter(None, starmap(editor.choose, batches))
            if pictures := self.edits.pictures:
                with closing(pictures.run(chosen)) as parts:
                    for work, redrawn in parts:
                        editor.add(work, sink, redrawn)
            else:
                for work in chosen:
                    editor.add(work, sink)
        report.dropped.update(editor.counts.dropped())
        return report

    def _batches(
        self, editor: "_Editor", progress: Progress | None
    ) -> Generator[tuple[int, ExampleBatch], None, None]:
        """Yield each batch with its stream number for the sink, and count the records read."""
        if self.edits.by_number:
            for batch in self.edits.by_number.read(self.inputs, progress, editor.counts):
                yield 0, batch
            editor.report.read = editor.counts.selected + sum(editor.counts.dropped().values())
            return
        for number, reader in enumerate(file_readers(self.inputs, progress), self.first_file):
            with closing(reader.blocks()) as blocks:
                for block in blocks:
                    yield number, ExampleBatch.from_block(block)
            editor.report.read += reader.records


class _Editor:
    """The state of one pass over a feed's records."""

    def __init__(self, edits: Edits, *, warns: bool, compares_names: bool) -> None:
        self._compares_names, self._name_features = compares_names, dict[str, str]()
        self._edits, self._router = edits, edits.new_router()
        self._deduper = edits.new_deduper() if edits.new_deduper else None
        self._names, self._warns, self._watched = edits.name_watcher(), warns, 0
        self.counts = SelectionCounts()
        self.report = EditReport(seen_names=self._names.seen)
        self._reshaper = Reshaper(
            edits.by_content,
            (edits.pictures or edits.by_content).keeps,
            edits.renames,
            [each.feature for each in edits.relabellings],
            self.report.stale_names,
        )

    def choose(self, stream: int, batch: ExampleBatch) -> Work | None:
        """The steps before the pictures. It returns None if no record is left."""
        if self._names.unseen:
            self._watch_names(batch)
        if not (batch := self._edits.by_content.matching(batch, self.counts)):
            return None
        batch, fixed = self._fixed(batch)
        batch, relabelled = self._relabelled(batch)
        return Work(stream, batch, fixed | relabelled)

    def add(self, work: Work, sink: Sink, redrawn: Redrawn | None = None) -> None:
        """The steps after the pictures. Flags that name features see them as in `work`."""
        stream, batch, edited = work
        payloads, reshaped = self._reshaper.apply(redrawn.batch if redrawn else batch)
        edited = edited | reshaped
        if redrawn:
            edited |= redrawn.edited
            self.report.pictures += redrawn.pictures
            self.report.picture_notes += redrawn.notes
        if self._deduper:
            rows = self._deduper(batch, payloads)
            self.report.dropped["duplicate"] += len(batch) - len(rows)
            batch, edited = batch.take(rows), edited[rows]
            payloads = [payloads[row] for row in rows.tolist()]
        self.report.edited += int(edited.sum())
        if payloads:
            if self._compares_names:
                self._note_class_names(payloads, batch)
            sink.add(payloads, self._router.route(batch), stream)

    def _note_class_names(self, payloads: Sequence[bytes], batch: ExampleBatch) -> None:
        """Parse the labels and their names, once a few records have shown that there are any."""
        probed = payloads[:: -(-len(payloads) // _PROBED_RECORDS)]
        self._name_features |= class_name_features(parse_columns(probed))
        if pairs := self._name_features:
            columns = parse_columns(payloads, [*pairs, *pairs.values()], ())
            self.report.class_names.add(columns, pairs, batch.place)

    def _watch_names(self, batch: ExampleBatch) -> None:
        """Only warn of a missing name here, since another feed's records may have it."""
        if self._warns and self._watched >= SAMPLE_RECORDS:
            warn(str(self._names.error("none of the first records")))
            self._warns = False
        self._watched += len(batch)
        self._names.see(batch.feature_names())

    def _fixed(self, batch: ExampleBatch) -> tuple[ExampleBatch, Array]:
        fixes = self._edits.fixes
        return fixes.apply(batch) if fixes else (batch, np.zeros(len(batch), bool))

    def _relabelled(self, batch: ExampleBatch) -> tuple[ExampleBatch, Array]:
        edited = np.zeros(len(batch), bool)
        if not self._edits.relabellings:
            return batch, edited
        columns = example_columns(batch)
        for each in self._edits.relabellings:
            matches = self.report.matches[each.feature]
            for stored in (columns.features, columns.feature_lists):
                if column := stored.get(each.feature):
                    stored[each.feature], rows = each.apply(column, batch.place, matches)
                    edited[rows] = True
        return replace(batch, items=rewrite(batch.items, columns, edited)), edited
