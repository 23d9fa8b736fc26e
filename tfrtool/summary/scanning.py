"""Reading a set of files once for its statistics: in parallel where possible, else in order."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeAlias

from tfrtool.conventions.roles import FeatureRoles
from tfrtool.errors import holding_warnings
from tfrtool.parallel import Progress, run_in_order
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import Block, FileReader, read_blocks
from tfrtool.records.scan import LimitedReader, scan_files
from tfrtool.selection.ranges import SelectionCounts
from tfrtool.selection.selection import Selection
from tfrtool.summary.options import SummaryOptions
from tfrtool.summary.record_stats import RecordStats, stats_of_batch
from tfrtool.summary.roles import chosen_roles

if TYPE_CHECKING:
    from tfrtool.messages.message_type import MessageType

_Batches: TypeAlias = Iterator[list[bytes]]

_BATCH_RECORDS = 16384
_BATCH_BYTES = 3_500_000  # small integers grow eightfold when parsed
# Threads per file. More would only wait for the GIL, each holding a batch in memory.
_MOST_THREADS, _MOST_THREADS_FOR_PIXELS = 2, 6


def scan_set(
    inputs: Inputs, options: SummaryOptions, executor: Executor | None, progress: Progress | None
) -> RecordStats:
    if inputs.total_size() is None:  # only this process can read a pipe
        return _scan_in_order(options, progress, inputs)
    if options.limit or options.selection or len(inputs.paths) == 1:
        work_alone = partial(_scan_in_order, options, None if executor else progress)
        (total,) = run_in_order(work_alone, [inputs], jobs=1, executor=executor)
        return total
    (total,) = run_in_order(partial(_peek_at_files, options), [inputs], jobs=1, executor=executor)
    work = partial(_scan_file, total.roles, options.message, options.pixels)
    for each in scan_files(inputs, work, jobs=options.jobs, executor=executor, progress=progress):
        total.merge(each.value)
        total.files.append(each.file)
    return total


def _scan_in_order(
    options: SummaryOptions, progress: Progress | None, inputs: Inputs
) -> RecordStats:
    if options.selection:
        return _scan_chosen(options.selection, options, progress, inputs)
    reader = LimitedReader(inputs, options.limit, progress)
    with closing(reader.blocks()) as blocks:
        total = scan_payloads(map(Block.payloads, blocks), options)
    total.files, total.complete = reader.files, reader.complete
    return total


def _scan_chosen(
    selection: Selection, options: SummaryOptions, progress: Progress | None, inputs: Inputs
) -> RecordStats:
    counts, by_file = SelectionCounts(), Counter[tuple[str, int]]()
    head_numbers: list[int] = []

    def payloads() -> Generator[Sequence[bytes], None, None]:
        with closing(selection.read(inputs, progress, counts)) as batches:
            for batch in batches:
                by_file[batch.path, batch.file_start] += len(batch)
                head_numbers.extend(batch.numbers[: options.head - len(head_numbers)].tolist())
                yield batch.items

    with closing(payloads()) as parts:
        total = scan_payloads(parts, options)
    total.files = [file._replace(records=by_file[key]) for key, file in counts.opened.items()]
    total.head_numbers, total.selected = head_numbers, True
    total.complete = counts.selected != selection.limit
    return total


def scan_payloads(parts: Iterable[Sequence[bytes]], options: SummaryOptions) -> RecordStats:
    total, batches = _peek(_large_batches(parts), options)
    decodes = options.pixels or total.roles.mask
    threads = min(options.jobs, _MOST_THREADS_FOR_PIXELS if decodes else _MOST_THREADS)
    return _add_batches(total, batches, options.pixels, threads)


def _scan_file(
    roles: FeatureRoles, message: "MessageType | None", pixels: bool, reader: FileReader
) -> RecordStats:
    with closing(reader.blocks()) as blocks:
        batches = _large_batches(map(Block.payloads, blocks))
        return _add_batches(RecordStats(roles, message), batches, pixels, threads=1)


def _add_batches(total: RecordStats, batches: _Batches, pixels: bool, threads: int) -> RecordStats:
    work = partial(stats_of_batch, total.roles, total.message, pixels)
    for stats in run_in_order(work, batches, jobs=threads):
        total.merge(stats)
    return total


def _peek_at_files(options: SummaryOptions, inputs: Inputs) -> RecordStats:
    with holding_warnings(), closing(read_blocks(inputs)) as blocks:
        return _peek(_large_batches(map(Block.payloads, blocks)), options)[0]


def _peek(batches: _Batches, options: SummaryOptions) -> tuple[RecordStats, _Batches]:
    """Return empty statistics with the roles and head filled in, and the batches from the start."""
    taken = []
    for batch in batches:
        taken.append(batch)
        if sum(map(len, taken)) >= options.head:
            break
    head = list(islice(chain.from_iterable(taken), options.head))
    roles = chosen_roles(taken[0] if taken else [], options)
    roles = roles if options.counts_masks else replace(roles, masks=())
    empty = RecordStats(roles, options.message, head=head)
    replayed = (taken.pop(0) for _ in range(len(taken)))  # popped, to free each once it is counted
    return empty, chain(replayed, batches)


def _large_batches(parts: Iterable[Sequence[bytes]]) -> _Batches:
    """Join lists of payloads into large ones, since each batch has a fixed cost per feature."""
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
