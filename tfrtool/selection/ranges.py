"""Choosing records by their numbers: a range as in Python, or a seeded sample."""

import re
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from tfrtool import storage
from tfrtool.errors import UsageError
from tfrtool.parallel import Progress
from tfrtool.records.batches import RecordBatch
from tfrtool.records.inputs import Inputs
from tfrtool.records.offsets import Offsets, is_seekable, read_index
from tfrtool.records.reader import file_readers
from tfrtool.records.spool import Spool

_PART = r"\s*([-+]?[0-9]{1,18})?\s*"
_RANGE = re.compile(f"{_PART}(?:(:){_PART}(?::{_PART})?)?")


@dataclass
class SelectionCounts:
    """What became of the records. Those after the end of a range are not read, nor counted."""

    selected: int = 0
    outside_range: int = 0
    unmatched: int = 0  # by --where
    unsampled: int = 0
    edited: int = 0  # by --keep or --drop

    def dropped(self) -> dict[str, int]:
        return {"range": self.outside_range, "where": self.unmatched, "sample": self.unsampled}


def parse_range(value: str | int | slice | range | None) -> slice:
    """`START:STOP:STEP` with any part left out, or one record's number."""
    if value is None:
        return slice(None)
    if isinstance(value, slice | range):
        parts = (value.start, value.stop, value.step)
        value = ":".join("" if part is None else str(part) for part in parts)
    match = _RANGE.fullmatch(str(value))
    if not match or not (match[1] or match[2]):
        raise UsageError(
            f"{value!r} is not a range", hint="Write START:STOP:STEP, as in 0:10, -5: or ::2."
        )
    start, stop, step = (int(part) if part else None for part in match.group(1, 3, 4))
    if step == 0:
        raise UsageError(
            "the step of a range cannot be 0", hint="Leave it out to take each record."
        )
    if start is not None and not match[2]:
        return slice(start, start + 1 or None)
    return slice(start, stop, step)


def rising_numbers(wanted: slice, total: int) -> range:
    numbers = range(total)[wanted]
    return numbers if numbers.step > 0 else numbers[::-1]


def _needs_total(wanted: slice) -> bool:
    return any(part is not None and part < 0 for part in (wanted.start, wanted.stop, wanted.step))


def read_range(
    inputs: Inputs,
    wanted: slice,
    tally: SelectionCounts,
    progress: Progress | None = None,
    *,
    warns: bool = True,
) -> Generator[RecordBatch, None, None]:
    """The records of a range, in the order of the files whatever the sign of its step.

    A second pass clears `warns`, so that skipped damage is reported once.
    """
    if progress:
        progress(0, inputs.total_size())
    if not _needs_total(wanted):
        yield from _read(inputs, rising_numbers(wanted, sys.maxsize), tally, progress, {}, warns)
    elif inputs.total_size() is None:
        yield from cut_range(
            _read(inputs, range(sys.maxsize), tally, progress, {}, warns), wanted, tally
        )
    else:
        counts = _count_each(inputs, progress)
        numbers = rising_numbers(wanted, sum(count for count, _ in counts.values()))
        yield from _read(inputs, numbers, tally, None, counts, warns=False)


def cut_range(
    batches: Iterable[RecordBatch], wanted: slice, tally: SelectionCounts
) -> Iterator[RecordBatch]:
    """The same for a stream, which waits in a temporary file when its length is needed."""
    with Spool[RecordBatch]() as spool:
        total = sys.maxsize
        if _needs_total(wanted):
            total = 0
            for batch in batches:
                spool.add(batch)
                total += len(batch)
            batches = spool.replay()
        yield from _within(batches, rising_numbers(wanted, total), tally)


def _within(
    batches: Iterable[RecordBatch], numbers: range, tally: SelectionCounts
) -> Iterator[RecordBatch]:
    for batch in batches if numbers else ():
        reached = batch.numbers <= numbers[-1]
        steps = batch.numbers - numbers.start
        inside = reached & (steps >= 0) & (steps % numbers.step == 0)
        tally.outside_range += int(reached.sum() - inside.sum())
        if inside.any():
            yield batch if inside.all() else batch.take(inside)
        if batch.numbers[-1] >= numbers[-1]:
            return


def _index_of(path: str, inputs: Inputs) -> "Offsets | None":
    if inputs.on_damage == "skip":  # only intact records are numbered then
        return None
    return read_index(path) if storage.size_of(path) and is_seekable(path) else None


def _count_each(inputs: Inputs, progress: Progress | None) -> dict[int, tuple[int, bool]]:
    """By each file's position: its number of records, and whether it has a fresh index."""
    counts = {}
    for position, reader in enumerate(file_readers(inputs, progress)):
        index = _index_of(reader.path, inputs)
        reader.records = len(index) - 1 if index else sum(map(len, reader.blocks()))
        counts[position] = reader.records, bool(index)
    return counts


def _read(
    inputs: Inputs,
    numbers: range,
    tally: SelectionCounts,
    progress: Progress | None,
    counts: dict[int, tuple[int, bool]],
    warns: bool,
) -> Iterator[RecordBatch]:
    def from_start() -> Generator[RecordBatch, None, None]:
        for position, reader in enumerate(file_readers(inputs, progress)):
            count, has_index = counts.get(position, (None, True))
            ahead = numbers.start - reader.first
            index = _index_of(reader.path, inputs) if ahead > 0 and has_index else None
            count = len(index) - 1 if index else count
            if count is not None and count <= ahead:
                tally.outside_range += count
                reader.records = count
                continue
            offset, record = (index[ahead], ahead) if index else (0, 0)
            tally.outside_range += record
            reader.warns = warns
            with closing(reader.blocks(offset, record)) as blocks:
                for block in blocks:
                    if block.first + len(block) <= numbers.start:
                        tally.outside_range += len(block)
                    else:
                        yield RecordBatch.from_block(block)

    with closing(from_start()) as batches:
        yield from _within(batches, numbers, tally)


def reverse(batches: Iterable[RecordBatch]) -> Iterator[RecordBatch]:
    with Spool[RecordBatch]() as spool:
        for batch in batches:
            spool.add(batch.take(np.arange(len(batch))[::-1]))
        yield from spool.replay(backwards=True)
