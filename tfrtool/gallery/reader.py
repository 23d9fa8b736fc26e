"""Reading no more than a preview needs: the first pictures, or statistics with samples."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from tfrtool.errors import DataError, warn
from tfrtool.example.columns import parse_columns
from tfrtool.gallery.tiles import Tile, TileGroup, tiles_of
from tfrtool.gallery.transformed import Transformed
from tfrtool.parallel import Progress, run_in_order
from tfrtool.parsing.draws import Draws
from tfrtool.records.batches import RecordBatch
from tfrtool.records.inputs import Inputs, dataset_name
from tfrtool.records.scan import LimitedReader
from tfrtool.selection.selection import Selection
from tfrtool.summary.options import SummaryOptions
from tfrtool.summary.result import Summary
from tfrtool.summary.roles import roles_for_showing
from tfrtool.summary.scanning import scan_payloads
from tfrtool.summary.summarize import summary_of

# Statistics stop at whichever comes first, so that a preview is quick at any size.
QUICK_RECORDS = 50_000
QUICK_BYTES = 64_000_000

MOST_FRAMES = 8  # pictures shown per record
MOST_PIXELS = 20_000_000  # in all the thumbnails together

_MOST_SAMPLES = 400


class PreviewReader:
    """One pass over the chosen records. It reads the first batch at once, to find the roles."""

    def __init__(
        self,
        inputs: Inputs,
        selection: Selection,
        options: SummaryOptions,
        draws: Draws,
        progress: Progress | None,
    ) -> None:
        self.name, self.jobs = dataset_name(inputs, short=True), options.jobs
        self._options, self._selection = options, selection
        self._all_files = LimitedReader(inputs, None, progress) if selection.takes_all else None
        self._stream = self._read(inputs, progress)
        self._first = list(islice(self._stream, 1))
        self._cut_short = False
        if not self._first:
            reason = "has no records" if selection.takes_all else "has no such records"
            raise DataError(f"{self.name} {reason}, so there is nothing to show")
        self.roles = roles_for_showing(self._first[0].items, options)
        self._transformed = None
        if options.schema and self.roles.image:
            self._transformed = Transformed.of(options.schema, self.roles.image.name, draws)
        if options.schema and self._transformed:
            self._transformed = self._transformed.with_mask(options.schema, self.roles.mask)
        self.shows_boxes = bool(self.roles.boxes)
        if self.shows_boxes and self._transformed and self._transformed.moves_pixels:
            warn("boxes do not follow a transform, so they are not drawn.")
            self.shows_boxes = False

    def tile_maker(self, side: int, frames: int) -> Callable[[tuple[int, bytes]], list[Tile]]:
        """A function from a record's number and payload to its tiles."""
        roles = self.roles if self.shows_boxes else replace(self.roles, boxes=None)
        return partial(tiles_of, roles, self._transformed, side, frames)

    def _read(
        self, inputs: Inputs, progress: Progress | None
    ) -> Generator[RecordBatch, None, None]:
        if not self._all_files:
            yield from self._selection.read(inputs, progress)
            return
        if progress:
            progress(0, inputs.total_size())
        with closing(self._all_files.blocks()) as blocks:
            yield from map(RecordBatch.from_block, blocks)

    def close(self) -> None:
        self._stream.close()

    def first_tiles(self, side: int, frames: int, records: int | None, enough: int) -> list[Tile]:
        """The tiles of the first `records` records. If that is None, stop at `enough` tiles."""
        batches = chain(self._first, self._stream)
        numbered = (pair for b in batches for pair in zip(b.numbers.tolist(), b.items, strict=True))
        work = self.tile_maker(side, frames)
        tiles: list[Tile] = []
        wanted = islice(numbered, records or enough)
        with closing(run_in_order(work, wanted, jobs=self.jobs)) as results:
            for result in results:
                tiles += result
                if not records and len(tiles) >= enough:
                    break
        return tiles

    def summary(self, read_all: bool, samples: "ClassSamples | None" = None) -> Summary:
        found = scan_payloads(self._payloads(read_all, samples), self._options)
        found.complete = not self._cut_short
        if self._all_files and found.complete:
            found.files = self._all_files.files
        summary = summary_of(self.name, found)
        if self._selection.condition:  # --where may choose one label, which would look sorted
            remarks = [each for each in summary.remarks if each.code != "sorted_by_label"]
            return replace(summary, remarks=remarks)
        return summary

    def _payloads(
        self, read_all: bool, samples: "ClassSamples | None"
    ) -> Iterator[Sequence[bytes]]:
        records = size = 0
        for batch in chain(self._first, self._stream):
            if not read_all:
                if records >= QUICK_RECORDS or size >= QUICK_BYTES:
                    self._cut_short = True
                    return
                records += len(batch)
                size += sum(map(len, batch.items))
            if samples:
                samples.add(batch)
            yield batch.items


class ClassSamples:
    """The first pictures of each class. The more classes turn up, the fewer each keeps."""

    def __init__(
        self, reader: PreviewReader, side: int, per_class: int, most_unlabelled: int
    ) -> None:
        self._reader, self._side = reader, side
        self._per_class, self._most_unlabelled = per_class, most_unlabelled
        self._most_tiles = min(_MOST_SAMPLES, MOST_PIXELS // side**2)
        self._by_class: dict[Any, list[Tile]] = {}  # None has those without a class

    def add(self, batch: RecordBatch) -> None:
        rows = self._rows_by_class(batch)
        for label in rows:
            if len(self._by_class) < self._most_tiles:
                self._by_class.setdefault(label, [])
        quota = min(self._per_class, self._most_tiles // len(self._by_class))
        frames = 1
        if list(self._by_class) == [None]:
            quota, frames = self._most_unlabelled, MOST_FRAMES
        for label, tiles in self._by_class.items():
            del tiles[quota:]
            wanted = list(rows.get(label, ()))[: quota - len(tiles)]
            numbered = ((int(batch.numbers[row]), batch.items[row]) for row in wanted)
            work = self._reader.tile_maker(self._side, frames)
            jobs = self._reader.jobs if len(wanted) > 1 else 1
            for result in run_in_order(work, numbered, jobs=jobs):
                tiles += result[: quota - len(tiles)]

    def _rows_by_class(self, batch: RecordBatch) -> dict[Any, dict[int, None]]:
        name = self._reader.roles.class_features[0]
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

    def groups(self, summary: Summary) -> list[TileGroup]:
        left = dict(self._by_class)
        counts = summary.classes.counts if summary.classes else []
        groups: list[TileGroup] = [(c, left.pop(c.label)) for c in counts if c.label in left]
        rest = sorted(chain.from_iterable(left.values()), key=lambda tile: tile.record)
        return [*groups, (None, rest[: self._most_unlabelled])] if rest else groups
