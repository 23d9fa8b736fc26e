"""Reading a set of files once: side by side where they allow it, else one after another."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

from tfrtool import storage
from tfrtool.conventions.roles import FeatureRoles, find_roles, read_record
from tfrtool.errors import UsageError, check_choice
from tfrtool.parallel import Progress, run_in_order
from tfrtool.records.inputs import Inputs
from tfrtool.records.losses import holding_warnings
from tfrtool.records.reader import Block, FileReader, file_readers, read_blocks
from tfrtool.records.scan import InputFile, scan_files
from tfrtool.schema.schema import Schema
from tfrtool.summary.tally import Tally, tally_batch

LAYOUT_RECORDS = 32

_BATCH_RECORDS = 16384
_BATCH_BYTES = 3_500_000  # small integers grow eightfold when parsed
# For one file. More would only wait for the interpreter's lock, each holding a batch.
_MOST_THREADS, _MOST_THREADS_FOR_PIXELS = 2, 6


@dataclass(frozen=True)
class SummaryOptions:
    head: int = 0
    limit: int | None = None
    pixels: bool = False
    schema: Schema | None = None
    label: str | None = None
    image: str | None = None
    jobs: int = 1


@dataclass
class Survey:
    """What a pass found."""

    tally: Tally
    files: list[InputFile] = field(default_factory=list)
    head: list[bytes] = field(default_factory=list)
    complete: bool = True  # false when the limit left records unread


def survey(
    inputs: Inputs, plan: SummaryOptions, executor: Executor | None, progress: Progress | None
) -> Survey:
    if inputs.total_size() is None:  # only this process can read a pipe
        return _survey_in_order(plan, progress, inputs)
    if plan.limit or len(inputs.paths) == 1:
        work_alone = partial(_survey_in_order, plan, None if executor else progress)
        (whole,) = run_in_order(work_alone, [inputs], jobs=1, executor=executor)
        return whole
    ((layout, head),) = run_in_order(
        partial(_first_look, plan), [inputs], jobs=1, executor=executor
    )
    found = Survey(Tally(layout), head=head)
    work = partial(_tally_file, layout, plan.pixels)
    for each in scan_files(inputs, work, jobs=plan.jobs, executor=executor, progress=progress):
        found.tally.merge(each.value)
        found.files.append(each.file)
    return found


def _survey_in_order(plan: SummaryOptions, progress: Progress | None, inputs: Inputs) -> Survey:
    source = LimitedReader(inputs, plan.limit, progress)
    with closing(source.blocks()) as blocks:
        found = survey_batches(batches(map(Block.payloads, blocks)), plan)
    found.files, found.complete = source.files, source.complete
    return found


def _first_look(plan: SummaryOptions, inputs: Inputs) -> tuple[FeatureRoles, list[bytes]]:
    with holding_warnings(), closing(read_blocks(inputs)) as blocks:
        return _opening(batches(map(Block.payloads, blocks)), plan)[:2]


def survey_batches(stream: Iterator[list[bytes]], plan: SummaryOptions) -> Survey:
    layout, head, taken = _opening(stream, plan)
    work = partial(tally_batch, layout, plan.pixels)
    threads = min(plan.jobs, _MOST_THREADS_FOR_PIXELS if plan.pixels else _MOST_THREADS)
    return Survey(_merged(layout, work, chain(_drained(taken), stream), threads), head=head)


def _drained(taken: list[list[bytes]]) -> Iterator[list[bytes]]:
    while taken:
        yield taken.pop(0)


def _opening(
    stream: Iterator[list[bytes]], plan: SummaryOptions
) -> tuple[FeatureRoles, list[bytes], list[list[bytes]]]:
    """The layout, the first records, and the batches that were taken to get them."""
    taken = []
    for batch in stream:
        taken.append(batch)
        if sum(map(len, taken)) >= plan.head:
            break
    head = list(chain.from_iterable(taken))[: plan.head]
    return roles_of(taken[0] if taken else [], plan), head, taken


def roles_of(payloads: list[bytes], plan: SummaryOptions) -> FeatureRoles:
    """What the first records suggest, with the user's choices in its place."""
    records = [read_record(payload) for payload in payloads[:LAYOUT_RECORDS]]
    layout = find_roles(records, plan.schema)
    if not (names := sorted({name for record in records for name in record})):
        return layout
    for name in (plan.label, plan.image or (layout.image and layout.image.name)):
        if name is not None:
            check_choice("feature", name, names)
    if plan.image is not None:
        layout = replace(layout, images=tuple(i for i in layout.images if i.name == plan.image))
        if not layout.images:
            raise UsageError(
                f"cannot tell how {plan.image!r} holds pictures",
                hint=f"Say how, as in --schema '{plan.image}:raw-uint8[48,64,3]'.",
            )
    if plan.label not in (None, layout.label):  # the names that were found are another label's
        caption = None if layout.caption in layout.class_features else layout.caption
        layout = replace(layout, label=plan.label, caption=caption)
    return layout


def _tally_file(layout: FeatureRoles, pixels: bool, reader: FileReader) -> Tally:
    with closing(reader.blocks()) as blocks:
        stream = batches(map(Block.payloads, blocks))
        return _merged(layout, partial(tally_batch, layout, pixels), stream, 1)


def _merged(
    layout: FeatureRoles,
    work: Callable[[list[bytes]], Tally],
    stream: Iterable[list[bytes]],
    jobs: int,
) -> Tally:
    total = Tally(layout)
    for tally in run_in_order(work, stream, jobs=jobs):
        total.merge(tally)
    return total


def batches(parts: Iterable[list[bytes]]) -> Iterator[list[bytes]]:
    """Payloads in batches large enough for the work on each column to pay."""
    batch: list[bytes] = []
    size = 0
    for part in parts:
        batch += part
        size += sum(map(len, part))
        if len(batch) >= _BATCH_RECORDS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class LimitedReader:
    """The blocks of some files up to a limit, with an account of each file that was opened."""

    def __init__(self, inputs: Inputs, limit: int | None, progress: Progress | None) -> None:
        self.files: list[InputFile] = []
        self.complete = True
        self._inputs, self._limit, self._progress = inputs, limit, progress

    def blocks(self) -> Generator[Block, None, None]:
        total = 0
        for reader in file_readers(self._inputs, self._progress):
            path, first = reader.path, reader.first
            with closing(reader.blocks()) as blocks:
                for block in blocks:
                    if self._limit is not None and total + len(block) > self._limit:
                        block, self.complete = block.cut(0, self._limit - total), False
                    total += len(block)
                    if len(block):
                        yield block
                    if not self.complete:
                        break
            size = storage.size_of(path) or reader.stream.stored_size
            if self.complete or total > first:
                self.files.append(InputFile(path, reader.stream.compression, total - first, size))
            if not self.complete:
                return
