"""--range: choosing records or rows by their numbers, as a Python slice does."""

import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from tfrtool import storage
from tfrtool.errors import UsageError
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Inputs
from tfrtool.records.offsets import Offsets, is_seekable, read_index
from tfrtool.records.reader import FileReader, file_readers
from tfrtool.records.scan import InputFile
from tfrtool.records.spool import Spool
from tfrtool.selection.batches import ArrayBatch, B, ExampleBatch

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
    # The files that were opened, by path and first record number. Their `records` are left at 0.
    opened: dict[tuple[str, int], InputFile] = field(default_factory=dict)

    def dropped(self) -> dict[str, int]:
        return {"range": self.outside_range, "where": self.unmatched, "sample": self.unsampled}


class RowReader(Protocol):
    """An open file of arrays that share their first axis."""

    @property
    def length(self) -> int: ...
    def read(self, start: int, stop: int) -> dict[str, Any]: ...
    def batches(self, start: int, stop: int) -> Iterator[tuple[range, dict[str, Any]]]: ...


def parse_range(value: str | int | slice | range | None) -> slice:
    """Parse `START:STOP:STEP` with any part left out, or one record's number."""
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
        hint = "Leave it out to take each record."
        raise UsageError("the step of a range cannot be 0", hint=hint)
    if start is not None and not match[2]:
        return slice(start, start + 1 or None)
    return slice(start, stop, step)


def _rising_numbers(wanted: slice, total: int, after: int | None = None) -> range:
    numbers = range(total)[wanted]
    if numbers.step > 0:
        return numbers if after is None else numbers[bisect_right(numbers, after) :]
    rising = numbers[::-1]
    return rising if after is None else rising[: bisect_left(rising, after)]


def _needs_total(wanted: slice) -> bool:
    return any(part is not None and part < 0 for part in (wanted.start, wanted.stop, wanted.step))


def read_range(
    inputs: Inputs,
    wanted: slice,
    counts: SelectionCounts,
    progress: Progress | None = None,
    *,
    warns: bool = True,
    after: int | None = None,
) -> Generator[ExampleBatch, None, None]:
    """Yield the records of a range, in the order of the files even if its step is negative.

    A second pass clears `warns`, so that skipped damage is reported once. With `after`, the range
    resumes behind the record of that number.
    """
    if progress:
        progress(0, inputs.total_size())
    if not _needs_total(wanted):
        numbers = _rising_numbers(wanted, sys.maxsize, after)
        yield from _read(inputs, numbers, counts, progress, {}, warns)
    elif inputs.total_size() is None:  # a stream waits in a temporary file while it is counted
        with Spool[ExampleBatch]() as spool:
            total = 0
            for batch in _read(inputs, range(sys.maxsize), counts, progress, {}, warns):
                spool.add(batch)
                total += len(batch)
            yield from _within(spool.replay(), _rising_numbers(wanted, total, after), counts)
    else:
        known = _count_each(inputs, progress, warns)
        numbers = _rising_numbers(wanted, sum(count for count, _ in known.values()), after)
        yield from _read(inputs, numbers, counts, None, known, warns=False)


def read_array_range(
    arrays: RowReader, path: str, wanted: slice, counts: SelectionCounts
) -> Iterator[ArrayBatch]:
    """The same for rows of arrays. Their number is known, so rows after the range count too."""
    numbers = _rising_numbers(wanted, arrays.length)
    counts.outside_range = arrays.length - len(numbers)
    parts = arrays.batches(numbers.start, numbers[-1] + 1) if numbers else ()
    batches = (ArrayBatch(path, np.arange(part.start, part.stop), rows) for part, rows in parts)
    yield from _within(batches, numbers, SelectionCounts())


def _within(batches: Iterable[B], numbers: range, counts: SelectionCounts) -> Iterator[B]:
    for batch in batches if numbers else ():
        reached = batch.numbers <= numbers[-1]
        steps = batch.numbers - numbers.start
        inside = reached & (steps >= 0) & (steps % numbers.step == 0)
        counts.outside_range += int(reached.sum() - inside.sum())
        if inside.any():
            yield batch if inside.all() else batch.take(inside)
        if batch.numbers[-1] >= numbers[-1]:
            return


def _index_of(path: str, inputs: Inputs) -> "Offsets | None":
    if inputs.on_damage == "skip":  # skipping renumbers the records, so an index would be wrong
        return None
    return read_index(path) if storage.size_of(path) and is_seekable(path) else None


def _count_each(
    inputs: Inputs, progress: Progress | None, warns: bool
) -> dict[int, tuple[int, bool]]:
    """Map each file's position to its number of records and whether it has a fresh index."""
    known = {}
    for position, reader in enumerate(file_readers(inputs, progress)):
        index, reader.warns = _index_of(reader.stream.path, inputs), warns
        reader.records = len(index) - 1 if index else sum(map(len, reader.blocks()))
        known[position] = reader.records, bool(index)
    return known


def _read(
    inputs: Inputs,
    numbers: range,
    counts: SelectionCounts,
    progress: Progress | None,
    known: dict[int, tuple[int, bool]],
    warns: bool,
) -> Iterator[ExampleBatch]:
    """Yield the records with these numbers, seeking ahead where `known` or an index allows."""

    def from_start() -> Generator[ExampleBatch, None, None]:
        for position, reader in enumerate(file_readers(inputs, progress)):
            count, has_index = known.get(position, (None, True))
            ahead = numbers.start - reader.first
            index = _index_of(reader.stream.path, inputs) if ahead > 0 and has_index else None
            count = len(index) - 1 if index else count
            if count is not None and count <= ahead:
                counts.outside_range += count
                reader.records = count
                continue
            offset, record = (index[ahead], ahead) if index else (0, 0)
            counts.outside_range += record
            reader.warns = warns
            with closing(reader.blocks(offset, record)) as blocks, _listing(reader, counts):
                for block in blocks:
                    if block.first + len(block) <= numbers.start:
                        counts.outside_range += len(block)
                    else:
                        yield ExampleBatch.from_block(block)

    with closing(from_start()) as batches:
        yield from _within(batches, numbers, counts)


@contextmanager
def _listing(reader: FileReader, counts: SelectionCounts) -> Iterator[None]:
    """List a file once reading stops, since only then is a pipe's size known."""
    try:
        yield
    finally:
        size = storage.size_of(reader.stream.path) or reader.stream.stored_size
        file = InputFile(reader.path, reader.stream.compression, 0, size)
        counts.opened[reader.path, reader.first] = file


def reverse(batches: Iterable[B]) -> Iterator[B]:
    with Spool[B]() as spool:
        for batch in batches:
            spool.add(batch.take(np.arange(len(batch))[::-1]))
        yield from spool.replay(backwards=True)
