"""Reading no more than a preview needs: the first pictures, or statistics with samples."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from tfrtool.conventions.roles import FeatureRoles
from tfrtool.example.columns import parse_columns
from tfrtool.gallery.tiles import Tile, tiles_of
from tfrtool.parallel import Progress, run_in_order
from tfrtool.records.batches import RecordBatch
from tfrtool.records.inputs import Inputs, dataset_name
from tfrtool.selection.selection import Selection
from tfrtool.summary.classes import ClassCount
from tfrtool.summary.result import Summary
from tfrtool.summary.scanning import LimitedReader, SummaryOptions, roles_of, scan_payloads
from tfrtool.summary.summarize import summary_of

# Statistics stop at whichever comes first, so that a preview is quick at any size.
QUICK_RECORDS = 50_000
QUICK_BYTES = 64_000_000

FRAMES = 8  # shown of a record that has many pictures
MOST_PIXELS = 20_000_000  # in all the thumbnails together

_MOST_SAMPLES = 400


class PreviewReader:
    """One pass over the chosen records, which has looked at the first to find the layout."""

    def __init__(
        self, inputs: Inputs, selection: Selection, plan: SummaryOptions, progress: Progress | None
    ) -> None:
        self.name = dataset_name(inputs, short=True)
        self._plan, self._selection = plan, selection
        self._source = LimitedReader(inputs, None, progress) if selection.takes_all else None
        self._stream = self._read(inputs, progress)
        self._first = list(islice(self._stream, 1))
        self._cut_short = False
        self.is_empty = not self._first
        self.layout = roles_of(self._first[0].items if self._first else [], plan)

    def _read(
        self, inputs: Inputs, progress: Progress | None
    ) -> Generator[RecordBatch, None, None]:
        if not self._source:
            yield from self._selection.read(inputs, progress)
            return
        if progress:
            progress(0, inputs.total_size())
        with closing(self._source.blocks()) as blocks:
            yield from map(RecordBatch.from_block, blocks)

    def close(self) -> None:
        self._stream.close()

    def first_tiles(self, side: int, frames: int, records: int | None, room: int) -> list[Tile]:
        """Those of the first `records`, or without that, of as many as fill the `room`."""
        numbered = chain.from_iterable(map(_numbered, chain(self._first, self._stream)))
        work = partial(tiles_of, self.layout, side, frames)
        tiles: list[Tile] = []
        wanted = islice(numbered, records or room)
        with closing(run_in_order(work, wanted, jobs=self._plan.jobs)) as results:
            for result in results:
                tiles += result
                if not records and len(tiles) >= room:
                    break
        return tiles

    def summary(self, everything: bool, samples: "Samples | None" = None) -> Summary:
        def payloads() -> Iterator[list[bytes]]:
            stream = chain(self._first, self._stream)
            for batch in stream if everything else self._quick_part(stream):
                if samples:
                    samples.add(batch)
                yield batch.items

        found = scan_payloads(payloads(), self._plan)
        found.complete = not self._cut_short
        if self._source and found.complete:
            found.files = self._source.files
        summary = summary_of(self.name, found)
        if self._selection.condition:  # it may well choose one label
            remarks = [each for each in summary.remarks if each.code != "sorted_by_label"]
            return replace(summary, remarks=remarks)
        return summary

    def _quick_part(self, stream: Iterable[RecordBatch]) -> Iterator[RecordBatch]:
        records = size = 0
        for batch in stream:
            if records >= QUICK_RECORDS or size >= QUICK_BYTES:
                self._cut_short = True
                return
            records += len(batch)
            size += sum(map(len, batch.items))
            yield batch


def _numbered(batch: RecordBatch) -> Iterator[tuple[int, bytes]]:
    return zip(batch.numbers.tolist(), batch.items, strict=True)


class Samples:
    """The first pictures of each class. The more classes turn up, the fewer each keeps."""

    def __init__(
        self, layout: FeatureRoles, side: int, each: int, unlabelled: int, jobs: int
    ) -> None:
        self._layout, self._side, self._jobs = layout, side, jobs
        self._each, self._unlabelled = each, unlabelled
        self._room = min(_MOST_SAMPLES, MOST_PIXELS // side**2)
        self._by_class: dict[Any, list[Tile]] = {}  # None has those without a class

    def add(self, batch: RecordBatch) -> None:
        rows = self._rows_by_class(batch)
        for label in rows:
            if len(self._by_class) < self._room:
                self._by_class.setdefault(label, [])
        quota = min(self._each, self._room // len(self._by_class))
        frames = 1
        if list(self._by_class) == [None]:
            quota, frames = self._unlabelled, FRAMES
        for label, tiles in self._by_class.items():
            del tiles[quota:]
            wanted = list(rows.get(label, ()))[: quota - len(tiles)]
            numbered = ((int(batch.numbers[row]), batch.items[row]) for row in wanted)
            work = partial(tiles_of, self._layout, self._side, frames)
            for result in run_in_order(work, numbered, jobs=self._jobs if wanted[1:] else 1):
                tiles += result[: quota - len(tiles)]

    def _rows_by_class(self, batch: RecordBatch) -> dict[Any, dict[int, None]]:
        name = self._layout.class_features[0]
        column = parse_columns(batch.items, [name], []).features.get(name) if name else None
        rows: dict[Any, dict[int, None]] = {}
        unlabelled = dict.fromkeys(range(len(batch)))
        if column and column.stored_kinds:
            kind = column.stored_kinds[0]
            pairs = zip(column.value_rows(kind).tolist(), column.values(kind).tolist(), strict=True)
            for row, label in pairs:
                rows.setdefault(label, {})[row] = None
                unlabelled.pop(row, None)
        return rows | ({None: unlabelled} if unlabelled else {})

    def groups(self, summary: Summary) -> list[tuple[ClassCount | None, list[Tile]]]:
        left = dict(self._by_class)
        counts = summary.classes.counts if summary.classes else []
        groups: list[tuple[ClassCount | None, list[Tile]]]
        groups = [(each, left.pop(each.label)) for each in counts if each.label in left]
        rest = sorted(chain.from_iterable(left.values()), key=lambda tile: tile.record)
        return [*groups, (None, rest[: self._unlabelled])] if rest else groups
