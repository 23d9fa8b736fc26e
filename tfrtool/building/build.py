"""Building a plan's shards under hidden names, and giving them their real ones at the end."""

from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise

from tfrtool import storage
from tfrtool.building.conversions import report_conversions
from tfrtool.building.destination import Destination
from tfrtool.building.leaks import SplitPictures, warn_of_leaks
from tfrtool.building.maker import RecordMaker
from tfrtool.building.plan import Plan
from tfrtool.building.result import Created, CreatedFile
from tfrtool.building.shard import Receipt, ShardTask
from tfrtool.errors import DataError, Place, UsageError
from tfrtool.packing.old_splits import warn_of_old_splits
from tfrtool.parallel import run_in_order
from tfrtool.records.output import Output, commit_together
from tfrtool.records.shards import shard_bounds, shard_range
from tfrtool.sources.images.folder import name_as_text
from tfrtool.sources.images.listing import Listing

_ROWS_PER_MEASURING_TASK = 1024


def cannot_resume(reason: str) -> UsageError:
    return UsageError(f"cannot resume: {reason}", hint="Run without --resume to start again.")


@dataclass
class Build:
    plan: Plan
    maker: RecordMaker
    destination: Destination
    outputs: dict[str | None, Output]  # one per split
    resuming: bool

    def __post_init__(self) -> None:
        self._receipts: dict[str | None, list[Receipt]] = {split: [] for split in self.plan}
        self._pictures: list[SplitPictures] = []
        self.maker = replace(self.maker, takes_digests=len(self.plan) > 1)
        self._last_staged: str | None = None  # the file that the commit renames last

    def all_receipts(self) -> list[Receipt]:
        return list(chain.from_iterable(self._receipts.values()))

    def write_shards(self, origin: str) -> None:
        """Write every shard under its hidden name. `origin` names the labels in an error."""
        if self.destination.shard_size and not self.destination.executor:
            self._advance(0, sum(map(len, self.plan.values())))
            for split in self.plan:
                self._fill_one_by_one(split)
        else:
            self._write_planned_shards()
        receipts = self.all_receipts()
        if not self.destination.part and not any(receipt.records for receipt in receipts):
            skipped = [str(each) for receipt in receipts for each in receipt.skipped]
            raise DataError("no image could be read", Place(origin), details=skipped[:10])

    def commit(self) -> list[CreatedFile]:
        counts = {
            output: output.part_count or len(self._receipts[split])
            for split, output in self.outputs.items()
        }
        last = list(counts)[-1]
        self._last_staged = next((each.staged for each in last.renames(counts[last])[-1:]), None)
        to = self.destination
        replaced = commit_together(to.path, counts)
        if names := [split for split in self.outputs if split]:
            written = [path for output, n in counts.items() for path in output.final_paths(n)]
            warn_of_old_splits(to.path, names, written, to.inputs, bool(replaced))
        return [
            CreatedFile(path, split, receipt.records, receipt.size)
            for split, output in self.outputs.items()
            for path, receipt in zip(
                output.own_paths(counts[output]), self._receipts[split], strict=True
            )
        ]

    def is_committed(self) -> bool:
        return self._last_staged is not None and not storage.exists(self._last_staged)

    def report(self, files: list[CreatedFile]) -> Created:
        """Add up the shards' receipts, and warn of leaks and of doubtful conversions."""
        warn_of_leaks(self._pictures)
        receipts = self.all_receipts()
        conversions = sum((receipt.conversions for receipt in receipts), Counter[str]())
        return Created(
            files,
            features=sorted({name for receipt in receipts for name in receipt.features}),
            conversions=report_conversions(conversions),
            skipped=[each for receipt in receipts for each in receipt.skipped],
            resumed_shards=sum(receipt.resumed for receipt in receipts),
        )

    def _write_planned_shards(self) -> None:
        tasks = [(split, task) for split in self.plan for task in self._tasks(split)]
        self._advance(0, sum(len(task.listing) for _, task in tasks))
        saved = [self._resumed_receipt(task) for _, task in tasks]
        unfinished = (task for (_, task), receipt in zip(tasks, saved, strict=True) if not receipt)
        with closing(self._write_in_order(unfinished)) as built:
            for (split, task), receipt in zip(tasks, saved, strict=True):
                self._receive(split, task, receipt or next(built))

    def _receive(self, split: str | None, task: ShardTask, receipt: Receipt) -> None:
        self._receipts[split].append(receipt)
        if split:
            name_at = partial(_name_at, task.listing)
            self._pictures.append(SplitPictures(split, receipt.digests, name_at))

    def _write_in_order(self, tasks: Iterator[ShardTask]) -> Generator[Receipt, None, None]:
        executor = self.destination.executor
        if not executor:  # one shard at a time, since each keeps all cores busy
            yield from (task.write(self.destination.progress) for task in tasks)
            return
        sent = map(_portable, tasks)
        with closing(run_in_order(ShardTask.write, sent, executor=executor)) as receipts:
            for receipt in receipts:
                self._advance(receipt.rows)
                yield receipt

    def _fill_one_by_one(self, split: str | None) -> None:
        """Each shard starts where the last one became full."""
        rest, receipts = self.plan[split], self._receipts[split]
        while len(rest) or not receipts:
            task = self._task(rest, self.outputs[split], len(receipts))
            receipt = self._resumed_receipt(task) or task.write(self.destination.progress)
            self._receive(split, task, receipt)
            rest = rest.select(slice(receipts[-1].rows, None))

    def _tasks(self, split: str | None) -> Iterator[ShardTask]:
        listing, output = self.plan[split], self.outputs[split]
        if count := output.part_count:
            starts = [shard_range(len(listing), count, index).start for index in range(count)]
        else:
            starts = self._measured_starts(listing, output)
        for index, (start, stop) in enumerate(pairwise([*starts, len(listing)])):
            if self.destination.builds_shard(index):
                yield self._task(listing.select(slice(start, stop)), output, index)

    def _measured_starts(self, listing: Listing, output: Output) -> list[int]:
        """Find each shard's first row by measuring all records, to build shards in parallel."""
        step = _ROWS_PER_MEASURING_TASK
        pieces = (listing.select(slice(at, at + step)) for at in range(0, len(listing), step))
        tasks = (_portable(self._task(piece, output, 0)) for piece in pieces)
        sizes = run_in_order(ShardTask.measure, tasks, executor=self.destination.executor)
        return list(shard_bounds(chain.from_iterable(sizes), self.destination.shard_size))[:-1]

    def _task(self, listing: Listing, output: Output, index: int) -> ShardTask:
        to = self.destination
        return ShardTask(listing, self.maker, output, index, to.compression, to.shard_size, to.jobs)

    def _resumed_receipt(self, task: ShardTask) -> Receipt | None:
        receipt = task.saved_receipt() if self.resuming else None
        if receipt:
            if not task.images_are_unchanged(receipt):
                image = f"an image in the finished shard {task.index}"
                raise cannot_resume(f"{image} changed, or its mask or another of its files did")
            self._advance(receipt.rows)
        return receipt

    def _advance(self, rows: int, total: int | None = None) -> None:
        if self.destination.progress:
            self.destination.progress(rows, total)


def _name_at(listing: Listing, position: int) -> str:
    (entry,) = listing.select(slice(position, position + 1))
    return name_as_text(entry.name)


def _portable(task: ShardTask) -> ShardTask:
    return replace(task, listing=task.listing.compact())
