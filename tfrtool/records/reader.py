"""The one reader: files to blocks of records whose checksums hold."""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from threading import Lock

from tfrtool import kernel, storage
from tfrtool.errors import DataLossError, Place, warn
from tfrtool.kernel.types import FOOTER_SIZE, FRAME_OVERHEAD, HEADER_SIZE, Stop
from tfrtool.parallel import Progress
from tfrtool.records.compression import (
    BrokenStream,
)
from tfrtool.records.inputs import Files, Inputs, resolve_inputs
from tfrtool.records.losses import (
    Loss,
    LossKind,
    header_truncation,
    truncation,
    warn_of_latest,
    warn_of_rest,
)
from tfrtool.records.sniff import identify, looks_like_text
from tfrtool.records.spans import span_of
from tfrtool.records.stream import CHUNK_SIZE, ByteStream
from tfrtool.storage import StorageOptions, takes_options
from tfrtool.storage.pins import Span
from tfrtool.text import format_size

# A frame this long is checked on disk before it is loaded, in case its length is false.
_CHECK_FIRST_FROM = 128 << 20

REPAIR_HINT = "`tfrtool repair` can save the intact records."
_REFETCH = f"Copy or download the file again. Failing that, {REPAIR_HINT}"


@dataclass(frozen=True, slots=True)
class Block:
    """Consecutive intact records of one file."""

    path: str
    first: int  # the first record's number, across all inputs
    first_in_file: int
    data: bytes
    data_offset: int  # where `data` lies in the decompressed file
    bounds: memoryview  # int64: where in `data` each frame starts, and where the last one ends
    before_span: int = 0  # records of the file that `first_in_file` leaves out

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def payloads(self) -> list[bytes]:
        return kernel.split(self.data, self.bounds, HEADER_SIZE, FOOTER_SIZE)

    def offset(self, row: int) -> int:
        """Where a record starts in the decompressed file. `len(block)` gives the block's end."""
        return self.data_offset + self.bounds[row]

    def place(self, row: int) -> Place:
        in_file = self.before_span + self.first_in_file + row
        return Place(self.path, self.first + row, self.offset(row), in_file)

    def cut(self, start: int, stop: int) -> "Block":
        """The block of rows `start` up to `stop`."""
        return Block(
            self.path,
            self.first + start,
            self.first_in_file + start,
            self.data,
            self.data_offset,
            self.bounds[start : stop + 1],
            self.before_span,
        )


class FileReader:
    """Reads one file. Damage raises DataLossError after the blocks that precede it.

    Where the inputs say to skip damage, it is added to `losses` instead, before the block that
    follows it, and only intact records are numbered. A caller that turns `warns` off
    must report the losses itself.
    """

    def __init__(
        self, path: str, inputs: Inputs, first: int = 0, progress: Progress | None = None
    ) -> None:
        self.path = str(path)  # for messages and results, without its pin
        self.stream = ByteStream(path, progress)
        self.records = 0  # of this file, so far
        self._offset = 0
        self.first = first  # the number of the file's first record, across all inputs
        self._inputs = inputs
        self._waiting = io.BytesIO()  # the bytes from `_offset`, until a frame is whole
        self._over_limit = False
        self._file_type = ""  # set when the file turns out not to be a TFRecord file
        self.losses: list[Loss] = []
        self.warns = True
        self.keeps_doubtful = False

    def blocks(self, offset: int = 0, record: int = 0) -> Generator[Block, None, None]:
        """The file's records, or those from number `record`, which starts at `offset`."""
        if span := span_of(self.stream.path):
            return self._blocks_of_span(span, offset, record)
        return self._all_blocks(offset, record)

    def _blocks_of_span(self, span: Span, offset: int, record: int) -> Generator[Block, None, None]:
        is_strict = self._inputs.on_damage != "skip"  # or the count is off by what was skipped
        blocks = within_span(self.path, span, self._all_blocks, offset, record, is_strict)
        with closing(blocks):
            for block in blocks:
                record = block.first_in_file + len(block)
                yield block
        self.records = record  # without those outside the span
        if not is_strict and self.warns and not self.losses and self.records != span.length:
            warn(str(_wrong_count(self.path, span, f"{span.start + self.records:,}")))

    def _all_blocks(self, offset: int, record: int) -> Generator[Block, None, None]:
        self._offset, self.records = offset, record
        with closing(self.stream.chunks(offset)) as chunks:
            try:
                yield from self._scan(chunks)
                return
            except BrokenStream as error:
                damage, broken = self._broken_stream(error), error
            except DataLossError as error:
                damage, broken = error, None
            if self._inputs.on_damage != "skip" or self._over_limit:
                raise damage
            try:
                yield from self._salvage(chunks, damage, broken)
            finally:
                if self.warns:
                    warn_of_rest(self.losses)

    def _broken_stream(self, error: BrokenStream) -> DataLossError:
        head = self.stream.head
        if len(head) > HEADER_SIZE and head.isascii() and looks_like_text(head):
            self.stream.compression = "none"  # text can start like a zlib header
            return self._bad_header(head, str(error))
        return self._damage(str(error), _REFETCH)

    def _salvage(
        self, chunks: Iterator[bytes], damage: DataLossError, broken: BrokenStream | None
    ) -> Iterator[Block]:
        from tfrtool.records.recovery.salvage import Frames, Suspect
        from tfrtool.records.recovery.skipping import salvage_stream

        path, limit = self.path, self._inputs.max_record_size
        unread = chain([self._waiting.getvalue()], chunks)
        pieces = salvage_stream(
            self.stream, self._offset, unread, broken, limit, self.keeps_doubtful
        )
        with closing(pieces):
            for piece in pieces:
                if isinstance(piece, Frames):
                    first = self.first + self.records
                    yield Block(path, first, self.records, piece.data, piece.offset, piece.bounds)
                    self.records += len(piece.bounds) - 1
                elif isinstance(piece, Suspect):
                    self._offset = piece.offset
                    self._check_limit(piece.length)
                else:
                    loss = Loss(path, piece.start, None, piece.reason, max(self.records, 0))
                    loss = loss._replace(**piece._asdict())
                    if self._file_type and not piece.start:
                        loss = loss._replace(
                            reason=damage.reason,
                            hint=damage.hint,
                            kind=LossKind.FOREIGN,
                            file_type=self._file_type,
                        )
                    self._lose(loss)

    def _lose(self, loss: Loss) -> None:
        self.losses.append(loss)
        if self.warns:
            warn_of_latest(self.losses)

    def _scan(self, chunks: Iterator[bytes]) -> Iterator[Block]:
        needed = HEADER_SIZE
        for chunk in chunks:
            # A BytesIO grows in place and hands over its bytes uncopied, so a frame is held once.
            self._waiting.write(chunk)
            if self._waiting.tell() < needed:
                continue
            data, self._waiting = self._waiting.getvalue(), io.BytesIO()
            raw_bounds, stop = kernel.scan(data, 0, self._inputs.max_record_size)
            bounds = memoryview(raw_bounds).cast("q")
            if len(bounds) > 1:
                first = self.first + self.records
                yield Block(self.path, first, self.records, data, self._offset, bounds)
                self.records += len(bounds) - 1
                self._offset += bounds[-1]
                if self.stream.compression != "none":
                    self.stream.note_passed(data, bounds[-1])
            rest = data[bounds[-1] :]
            self._waiting.write(rest)
            needed = _frame_size(rest)
            del data  # or two large records would be held at once
            if stop == Stop.BAD_LENGTH:
                raise self._bad_header(rest, "length checksum mismatch")
            if stop == Stop.BAD_PAYLOAD:
                raise self._damage("payload checksum mismatch", REPAIR_HINT)
            if stop == Stop.TOO_LONG or needed > CHUNK_SIZE:
                self._check_long_frame(needed)
        if (waiting_size := self._waiting.tell()) >= HEADER_SIZE:
            raise self._truncated(needed - waiting_size)
        if waiting_size:
            raise self._bad_header(self._waiting.getvalue(), header_truncation(waiting_size))

    def _check_long_frame(self, frame_size: int) -> None:
        """Refuse a length before collecting the bytes that it asks for."""
        if missing := self._missing_bytes(frame_size):
            raise self._truncated(missing)
        self._check_limit(frame_size - FRAME_OVERHEAD)
        if frame_size < _CHECK_FIRST_FROM:
            return
        if self._inputs.on_damage == "skip":  # salvage checks a frame before it loads it
            raise self._damage("a long record is unchecked", "")
        if self.stream.is_seekable():
            from tfrtool.records.recovery.lookahead import frame_holds

            if not frame_holds(self.stream.path, self._offset, self._offset + frame_size):
                raise self._damage("payload checksum mismatch", REPAIR_HINT)

    def _missing_bytes(self, frame_size: int) -> int:
        size = storage.size_of(self.stream.path) if self.stream.compression == "none" else None
        return 0 if size is None else max(0, self._offset + frame_size - size)

    def _check_limit(self, length: int) -> None:
        is_over = length > self._inputs.max_record_size
        if is_over and not self._missing_bytes(length + FRAME_OVERHEAD):
            self._over_limit = True  # the record may well be intact, so it is never skipped
            limit = format_size(self._inputs.max_record_size)
            raise self._damage(
                f"the record declares {length:,} bytes, over the limit of {limit}",
                "If that is right, raise --max-record-size.",
            )

    def _truncated(self, missing: int) -> DataLossError:
        return self._damage(truncation(missing), _REFETCH)

    def _bad_header(self, head: bytes, reason: str) -> DataLossError:
        if self._offset:
            return self._damage(reason, _REFETCH if len(head) < HEADER_SIZE else REPAIR_HINT)
        if found := identify(head):
            self._file_type = found.name
            if self.stream.compression != "none":
                self._file_type += f", compressed with {self.stream.compression}"
            return self._damage(f"not a TFRecord file: this is {self._file_type}", found.hint)
        hint = f"Either this is not a TFRecord file, or its start is damaged and {REPAIR_HINT}"
        return self._damage(reason, hint)

    def _damage(self, reason: str, hint: str) -> DataLossError:
        span = span_of(self.stream.path)
        number = self.first + self.records if self.records >= 0 else None
        in_file = self.records + (span.start if span else 0)
        return DataLossError(reason, Place(self.path, number, self._offset, in_file), hint=hint)


def within_span(
    path: str,
    span: Span,
    read: Callable[[int, int], Generator[Block, None, None]],
    offset: int,
    record: int,
    is_strict: bool,
) -> Generator[Block, None, None]:
    """The blocks of `read(offset, record)`, cut to a span, whose first record is number 0.

    If `is_strict`, a file that turns out shorter or longer than the span says is an error.
    """
    reached = record if offset else -span.start
    is_to_the_end = span.stop == span.total
    if reached >= span.length and not is_to_the_end:
        return
    with closing(read(offset, reached)) as blocks:
        for block in blocks:
            start = block.first_in_file
            reached = start + len(block)
            stop = min(reached, span.length) if is_strict or not is_to_the_end else reached
            if max(start, 0) < stop:
                yield replace(block.cut(max(-start, 0), stop - start), before_span=span.start)
            if reached >= span.length and not is_to_the_end:
                return
            if reached > span.length and is_strict:
                raise _wrong_count(path, span, f"more than {span.total:,}")
    if reached < span.length and is_strict:
        raise _wrong_count(path, span, f"{span.start + reached:,}")


def _wrong_count(path: str, span: Span, found: str) -> DataLossError:
    return DataLossError(
        f"it has {found} records, but shardLengths in dataset_info.json says {span.total:,}",
        Place(str(path)),
        hint="Copy or download the dataset again.",
    )


def _frame_size(data: bytes) -> int:
    """How many bytes must be there before the frame at the start of `data` can be scanned."""
    if len(data) < HEADER_SIZE:
        return HEADER_SIZE
    return int.from_bytes(data[:8], "little") + FRAME_OVERHEAD


def file_readers(inputs: Inputs, progress: Progress | None = None) -> Iterator[FileReader]:
    """A reader for each file in turn. Each numbers its records from where the last one stopped."""
    first = 0
    for path in storage.fetching_ahead(inputs.paths):
        yield (reader := FileReader(path, inputs, first, progress))
        first += reader.records


def read_blocks(
    inputs: Inputs, *, limit: int | None = None, progress: Progress | None = None
) -> Generator[Block, None, None]:
    """The records of all the files in order, or the first `limit`. Progress is in stored bytes."""
    if progress:
        progress(0, inputs.total_size())
    for reader in file_readers(inputs, progress) if limit != 0 else ():
        with closing(reader.blocks()) as blocks:
            for block in blocks:
                if limit is not None and block.first + len(block) >= limit:
                    yield block.cut(0, limit - block.first)
                    return
                yield block


@takes_options
def read_records(
    files: Files,
    *,
    on_damage: str | None = None,
    max_record_size: int | str | None = None,
    storage_options: StorageOptions | None = None,
) -> Iterator[bytes]:
    """Yield the payload of each record in `files`, checking both checksums.

    `files` is a path, glob, folder, `name@N` or `-`, or a list of those. Compression is detected.
    Damage raises DataLossError after the records that precede it. With `on_damage="skip"`, it
    gives a TfrtoolWarning instead, and reading goes on at the next intact record.
    """
    inputs = resolve_inputs(files, on_damage=on_damage, max_record_size=max_record_size)
    return _Payloads(read_blocks(inputs))


class _Payloads(Iterator[bytes]):
    """The payloads of blocks. Threads may share it, and then each payload goes to one of them."""

    def __init__(self, blocks: Iterator[Block]) -> None:
        self._blocks = blocks
        self._current: Iterator[bytes] = iter(())
        self._lock = Lock()

    def __next__(self) -> bytes:
        for payload in self._current:
            return payload
        with self._lock:
            while (found := next(self._current, None)) is None:
                self._current = iter(next(self._blocks).payloads())
            return found
