"""A selection, applied to the rows of arrays."""

from collections.abc import Iterable, Iterator

import numpy as np

from tfrtool.errors import DataError, Place, warn
from tfrtool.example.arrays import BYTES, Array, bounds_of
from tfrtool.example.encoding import encode_examples
from tfrtool.example.ragged import Ragged, flat_values
from tfrtool.formats.frames import ParsedFrame
from tfrtool.records.batches import RecordBatch
from tfrtool.records.spool import Spool
from tfrtool.selection.ranges import SelectionCounts, rising_numbers
from tfrtool.selection.sampling import draw_sample
from tfrtool.selection.selection import Selection
from tfrtool.sources.tables.array_files import Arrays, Rows
from tfrtool.text import listed


def select_rows(arrays: Arrays, path: str, selection: Selection) -> Iterator[ParsedFrame]:
    """The chosen rows. With none there is one empty frame, which still gives names and types."""
    selection.check_names(arrays.names)
    frames = _matching(arrays, path, selection, selection.tally)
    if selection.sample is not None:
        stubs = (
            RecordBatch(path, 0, numbers, None, [b""] * len(numbers)) for numbers, *_ in frames
        )
        drawn = draw_sample(stubs, selection.sample, selection.seed, selection.tally)
        chosen = np.concatenate([np.zeros(0, np.int64), *(batch.numbers for batch in drawn)])
        frames = _only(_matching(arrays, path, selection, SelectionCounts()), chosen)
    if (selection.range.step or 1) < 0:
        frames = _reversed(frames)
    for numbers, rows, _ in frames:
        selection.tally.selected += len(numbers)
        yield ParsedFrame(numbers, _kept(rows, selection), {})
    if not selection.tally.selected:
        yield ParsedFrame(np.zeros(0, np.int64), _kept(arrays.read(0, 0), selection), {})
    if not all(map(selection.keeps, arrays.names)):
        selection.tally.edited = selection.tally.selected


def binary_names(arrays: Arrays) -> Iterator[str]:
    """The arrays of bytes that are not all UTF-8."""
    names = {name for name, values in arrays.read(0, 0).items() if values.dtype == BYTES}
    for _, rows in arrays.batches() if names else ():
        for name in sorted(names):
            text = b"\n".join(flat_values(rows[name]))
            if text.decode(errors="ignore").encode() != text:
                names.remove(name)
                yield name


def as_examples(frames: Iterable[ParsedFrame], path: str) -> Iterator[RecordBatch]:
    """An Example a row. Values are flattened, and floats become float32."""
    for index, (numbers, rows, _) in enumerate(frames):
        wide = [name for name, values in rows.items() if values.dtype == np.float64]
        if wide and not index:
            warn(f"an Example holds float32, so {listed(wide)} lost the precision of float64.")
        if len(numbers):
            try:
                payloads = encode_examples(rows) if rows else [b""] * len(numbers)
            except DataError as error:
                error.place = Place(path)
                raise
            yield RecordBatch(path, 0, numbers, None, payloads)


def _kept(rows: Rows, selection: Selection) -> Rows:
    return {name: values for name, values in rows.items() if selection.keeps(name)}


def _matching(
    arrays: Arrays, path: str, selection: Selection, tally: SelectionCounts
) -> Iterator[ParsedFrame]:
    wanted = rising_numbers(selection.range, arrays.length)
    tally.outside_range = arrays.length - len(wanted)
    for run, rows in arrays.batches(wanted.start, wanted[-1] + 1) if wanted else ():
        frame = ParsedFrame(np.arange(run.start, run.stop), rows, {})
        if wanted.step > 1:
            frame = _take(frame, (frame.numbers - wanted.start) % wanted.step == 0)
        if selection.condition:
            stub = RecordBatch(path, 0, frame.numbers, None, [])
            count = len(frame.numbers)
            frame = _take(
                frame, selection.condition.matches_arrays(frame.features, count, stub.place)
            )
            tally.unmatched += count - len(frame.numbers)
        if len(frame.numbers):
            yield frame


def _only(frames: Iterable[ParsedFrame], chosen: Array) -> Iterator[ParsedFrame]:
    for frame in frames:
        start, stop = chosen.searchsorted([frame.numbers[0], frame.numbers[-1] + 1])
        if start < stop:
            yield _take(frame, frame.numbers.searchsorted(chosen[start:stop]))


def _reversed(frames: Iterable[ParsedFrame]) -> Iterator[ParsedFrame]:
    with Spool[ParsedFrame]() as spool:
        for frame in frames:
            spool.add(_take(frame, np.arange(len(frame.numbers))[::-1]))
        yield from spool.replay(backwards=True)


def _take(frame: ParsedFrame, rows: Array) -> ParsedFrame:
    taken = {name: _take_rows(values, rows) for name, values in frame.features.items()}
    return ParsedFrame(frame.numbers[rows], taken, {})


def _take_rows(values: Array | Ragged, rows: Array) -> Array | Ragged:
    if not isinstance(values, Ragged):
        return np.asarray(values[rows])
    lengths = values.row_lengths()[rows]
    bounds = bounds_of(lengths)
    shifts = np.repeat(values.row_splits[:-1][rows] - bounds[:-1], lengths)
    return Ragged(_take_rows(values.values, np.arange(bounds[-1]) + shifts), bounds)
