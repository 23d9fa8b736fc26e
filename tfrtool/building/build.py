"""Running a plan: shards are built under hidden names, and all get their real ones at the end."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain, pairwise

from tfrtool.building.destination import Destination
from tfrtool.building.maker import RecordMaker
from tfrtool.building.plan import Plan
from tfrtool.building.result import CreatedFile
from tfrtool.building.shard import (
    Receipt,
    ShardTask,
    build_shard,
    images_are_unchanged,
    measure,
    saved_receipt,
)
from tfrtool.errors import warn
from tfrtool.parallel import run_in_order
from tfrtool.records.output import Output
from tfrtool.records.shards import shard_bounds, shard_range
from tfrtool.sources.images.listing import Listing
from tfrtool.tasks.create.journal import Journal, cannot_resume
from tfrtool.text import counted

_ROWS_A_MEASURE = 1024


class Build:
    def __init__(
        self, plan: Plan, maker: RecordMaker, destination: Destination, journal: Journal
    ) -> None:
        self._plan, self._maker, self._destination = plan, maker, destination
        self._journal = journal
        self._outputs = {split: destination.output(split, journal.token(split)) for split in plan}
        self._resuming = False
        self.receipts: dict[str | None, list[Receipt]] = {split: [] for split in plan}

    @contextmanager
    def running(self) -> Iterator[None]:
        """Build every shard, for the block to `commit`. After it, clear up unless to be resumed."""
        if not any(output.is_stream for output in self._outputs.values()):
            self._resuming = self._journal.begin(list(self._plan))
        keep = False
        try:
            self._build_all()
            yield
        except BaseException as error:
            finished = sum(map(len, self.receipts.values()))
            is_wanted = self._destination.resume or not isinstance(error, Exception)
            keep = self._resuming or (is_wanted and finished > 0)
            if keep and finished:
                warn(
                    f"kept {counted(finished, 'finished shard')}. Add --resume to go on from there."
                )
            raise
        finally:
            if not keep:
                for output in self._outputs.values():
                    output.discard()
                self._journal.end()

    def commit(self) -> list[CreatedFile]:
        files = []
        if len(self._outputs) > 1:  # a new training set must never lie beside an old test set
            for output in self._outputs.values():
                output.remove_replaced()
        for split, output in self._outputs.items():
            receipts = self.receipts[split]
            paths = output.commit(output.part_count or len(receipts))
            for path, receipt in zip(paths, receipts, strict=True):
                files.append(CreatedFile(path, split, receipt.records, receipt.size))
        return files

    def _build_all(self) -> None:
        if self._destination.shard_size and not self._destination.executor:
            self._advance(0, sum(map(len, self._plan.values())))
            for split in self._plan:
                self._fill_one_by_one(split)
            return
        tasks = [(split, task) for split in self._plan for task in self._tasks(split)]
        self._advance(0, sum(len(task.listing) for _, task in tasks))
        saved = [self._saved(task) for _, task in tasks]
        unfinished = (task for (_, task), receipt in zip(tasks, saved, strict=True) if not receipt)
        with closing(self._run(unfinished)) as built:
            for (split, _), receipt in zip(tasks, saved, strict=True):
                self.receipts[split].append(receipt or next(built))

    def _run(self, tasks: Iterator[ShardTask]) -> Generator[Receipt, None, None]:
        destination = self._destination
        if not destination.executor:  # one shard at a time, since each keeps all cores busy
            yield from (build_shard(task, destination.progress) for task in tasks)
            return
        sent = map(_portable, tasks)
        with closing(run_in_order(build_shard, sent, executor=destination.executor)) as receipts:
            for receipt in receipts:
                self._advance(receipt.rows)
                yield receipt

    def _fill_one_by_one(self, split: str | None) -> None:
        """Each shard starts where the last one became full."""
        rest, receipts = self._plan[split], self.receipts[split]
        while len(rest) or not receipts:
            task = self._task(rest, self._outputs[split], len(receipts))
            receipts.append(self._saved(task) or build_shard(task, self._destination.progress))
            rest = rest.select(slice(receipts[-1].rows, None))

    def _tasks(self, split: str | None) -> Iterator[ShardTask]:
        listing, output = self._plan[split], self._outputs[split]
        if count := output.part_count:
            cuts = [shard_range(len(listing), count, index).start for index in range(count)]
        else:
            cuts = self._measured_cuts(listing, output)
        share = self._destination.share()
        for index, (start, stop) in enumerate(pairwise([*cuts, len(listing)])):
            if share is None or index in share:
                yield self._task(listing.select(slice(start, stop)), output, index)

    def _measured_cuts(self, listing: Listing, output: Output) -> list[int]:
        """Shards that are built side by side must know their first rows, which takes a pass."""
        starts = range(0, len(listing), _ROWS_A_MEASURE)
        pieces = (listing.select(slice(start, start + _ROWS_A_MEASURE)) for start in starts)
        tasks = (_portable(self._task(piece, output, 0)) for piece in pieces)
        sizes = run_in_order(measure, tasks, executor=self._destination.executor)
        return list(shard_bounds(chain.from_iterable(sizes), self._destination.shard_size))[:-1]

    def _task(self, listing: Listing, output: Output, index: int) -> ShardTask:
        to = self._destination
        return ShardTask(
            listing, self._maker, output, index, to.compression, to.shard_size, to.jobs
        )

    def _saved(self, task: ShardTask) -> Receipt | None:
        receipt = saved_receipt(task) if self._resuming else None
        if receipt:
            if not images_are_unchanged(task, receipt):
                raise cannot_resume(f"an image in the finished shard {task.index} changed")
            self._advance(receipt.rows)
        return receipt

    def _advance(self, rows: int, total: int | None = None) -> None:
        if self._destination.progress:
            self._destination.progress(rows, total)


def _portable(task: ShardTask) -> ShardTask:
    return replace(task, listing=task.listing.compact())
