"""The one writer: payloads to a file, a shard set or a stream."""

import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby, islice
from threading import RLock
from typing import Any, NamedTuple, Self

from tfrtool import kernel, storage
from tfrtool.errors import StorageError, StructureError, UsageError, warn
from tfrtool.kernel.types import FRAME_OVERHEAD
from tfrtool.records.compression import Deflater, choose_compression
from tfrtool.records.inputs import Inputs
from tfrtool.records.output import Output
from tfrtool.records.reader import read_records
from tfrtool.records.replacing import refuse_other_format, refuse_terminal
from tfrtool.records.shards import overflows, shard_range
from tfrtool.records.stream import CHUNK_SIZE
from tfrtool.storage import PathArg, StorageOptions, takes_options

_SPOOL = "spool"
_FRAME_APART_FROM = 16 << 20


class WrittenFile(NamedTuple):
    path: str
    records: int
    bytes: int | None  # on disk; None for a stream


class PartWriter:
    """Frames and compresses records into one part of an Output, which its owner commits."""

    def __init__(self, output: Output, part: int | str, compression: str) -> None:
        self.records = 0
        self.framed_size = 0
        self._path = "standard output" if output.path == storage.STANDARD_STREAM else output.path
        self._stack = ExitStack()
        self._stream = stream = self._stack.enter_context(output.open(part))
        self._deflater = None if compression == "none" else Deflater(stream, compression)
        self._write = (self._deflater or stream).write
        self._pending: list[bytes] = []
        self._flushed_size = 0

    def write(self, payload: bytes) -> None:
        self._pending.append(payload)
        self.records += 1
        self.framed_size += len(payload) + FRAME_OVERHEAD
        if self.framed_size - self._flushed_size >= CHUNK_SIZE:
            self.flush()

    def write_many(self, payloads: Sequence[bytes]) -> None:
        self._pending += payloads
        self.records += len(payloads)
        self.framed_size += sum(map(len, payloads)) + FRAME_OVERHEAD * len(payloads)
        if self.framed_size - self._flushed_size >= CHUNK_SIZE:
            self.flush()

    def flush(self) -> None:
        payloads, self._pending = self._pending, []
        is_large = self.framed_size - self._flushed_size > _FRAME_APART_FROM
        self._flushed_size = self.framed_size
        with storage.reporting("write", self._path):
            for piece in _frame_pieces(payloads) if is_large else [kernel.frame(payloads)]:
                self._write(piece)
            self._stream.flush()  # or a forked child would write the buffer again as it exits

    def close(self) -> None:
        with self._stack:
            self.flush()
            if self._deflater:
                self._deflater.finish()

    def abandon(self) -> None:
        """Stop without finishing. A compressed stream gets no trailer, so its reader notices."""
        with suppress(OSError, _Abandoned), self._stack:
            raise _Abandoned

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *rest: object) -> None:
        self.abandon() if error_type else self.close()


def _frame_pieces(payloads: list[bytes]) -> Iterator[bytes]:
    """The same bytes as `kernel.frame`, without copying a large payload."""
    for is_large, group in groupby(payloads, lambda payload: len(payload) > CHUNK_SIZE):
        alike = list(group)
        if not is_large:
            yield kernel.frame(alike)
            continue
        for payload in alike:
            length = len(payload).to_bytes(8, "little")
            yield length + kernel.masked_crc(length).to_bytes(4, "little")
            yield payload
            yield kernel.masked_crc(payload).to_bytes(4, "little")


class _Abandoned(Exception):
    """Makes an open stream's context clean up as it would after a failure."""


def written_files(output: Output, counts: Sequence[int]) -> list[WrittenFile]:
    """The files of a committed output whose parts hold these numbers of records."""
    paths = output.final_paths(len(counts))
    sizes = storage.side_by_side(
        output.stored_size, [storage.pinned_like(output.path, path) for path in paths]
    )
    return [WrittenFile(*each) for each in zip(paths, counts, sizes, strict=True)]


class RecordWriter:
    """Writes records to `path`, which appears only when the writer closes without an error.

    `name@N` writes N shards that hold the records in order. `shard_size` instead starts a new
    shard before one would pass that many bytes, counted before compression. `compression` is
    `none`, `gzip` or `zlib`; by default a name that ends in `.gz` means gzip. As with `open`, an
    existing file is replaced, unless `force` is false or it is plainly another kind of data.

    Threads may share a writer. A forked child cannot write to it, and leaves its file alone. After
    a write has failed, every call raises and nothing is committed.
    """

    @takes_options
    def __init__(
        self,
        path: PathArg,
        compression: str | None = None,
        *,
        shard_size: int | None = None,
        force: bool = True,
        storage_options: StorageOptions | None = None,
        _inputs: Iterable[str] = (),
    ) -> None:
        if shard_size is not None and shard_size < 1:
            raise UsageError(f"the shard size is {shard_size}", hint="Give a size such as 200MB.")
        refuse_terminal(path)
        self.files: list[WrittenFile] = []  # filled by `close`
        self._output = Output(
            path,
            force=force,
            inputs=_inputs,
            sharded=True if shard_size else None,
            holds_records=True,
            replaces_text=not _inputs,  # as `open` does; a command has inputs, and is stricter
        )
        self._compression = choose_compression(self._output.path, compression)
        self._shard_size = shard_size
        self._counts: list[int] = []
        # Cutting even shards needs the total, so the records wait in one file until the end.
        self._spooling = (self._output.part_count or 1) > 1
        self._part = (
            PartWriter(self._output, _SPOOL, "none")
            if self._spooling
            else PartWriter(self._output, 0, self._compression)
        )
        self._lock, self._owner = RLock(), os.getpid()
        self._failure: BaseException | None = None
        self._open = [self._part]  # lets the finalizer find the current part
        self._if_forgotten = weakref.finalize(
            self, _discard_unclosed, self._output, self._open, self._owner
        )
        # A multiprocessing worker exits without running Python's finalizers, but runs these.
        if workers := sys.modules.get("multiprocessing.util"):
            workers.Finalize(self, self._if_forgotten, exitpriority=0)

    def write(self, payload: bytes) -> None:
        """Add one record."""
        self._add(self._write_one, payload if isinstance(payload, bytes) else _as_bytes(payload))

    def write_many(self, payloads: Iterable[bytes]) -> None:
        """Add each of the records."""
        if (
            not self._shard_size
            and isinstance(payloads, list)
            and set(map(type, payloads)) <= {bytes}
        ):
            self._add(self._part.write_many, payloads)
        else:
            for payload in payloads:
                self.write(payload)

    def flush(self) -> None:
        """Hand the waiting records on, to a pipe or the compressor. A file still needs `close`."""
        self._add(lambda _: self._part.flush(), [])

    def _add(self, write: Callable[[Any], None], records: bytes | list[bytes]) -> None:
        if os.getpid() != self._owner:
            raise UsageError(
                f"the writer for {self._output.path} belongs to the process that opened it",
                hint="Give each process a writer and a file of its own.",
            )
        with self._lock:
            if not self._if_forgotten.alive:
                self._raise_if_failed()
                raise UsageError(f"the writer for {self._output.path} is closed")
            try:
                write(records)
            except BaseException as error:  # some records may be lost, or half written
                self._failure = error
                self.abort()
                raise

    def _write_one(self, payload: bytes) -> None:
        limit = self._shard_size
        if limit and overflows(self._part.framed_size, len(payload) + FRAME_OVERHEAD, limit):
            self._part.close()
            self._counts.append(self._part.records)
            self._part = PartWriter(self._output, len(self._counts), self._compression)
            self._open[0] = self._part
        self._part.write(payload)

    def _raise_if_failed(self) -> None:
        if self._failure:
            raise StorageError(
                f"{self._output.path} was not written, because an earlier write failed",
                hint="Write all its records again, with a new writer.",
            ) from self._failure

    def close(self) -> None:
        """Finish the output and give it its name."""
        if os.getpid() != self._owner:
            return
        with self._lock:
            if not self._if_forgotten.detach():
                self._raise_if_failed()
                return
            try:
                self._commit()
            except BaseException as error:
                self._failure = error
                raise

    def _commit(self) -> None:
        with self._output:
            self._part.close()
            counts = [*self._counts, self._part.records]
            if self._spooling:
                counts = list(self._cut_spool_into_shards())
            self._output.commit(len(counts))
            self.files = written_files(self._output, counts)

    def _cut_spool_into_shards(self) -> Iterator[int]:
        spool = Inputs((self._output.staged_path(_SPOOL),), max_record_size=2**63)
        payloads = read_records(spool)
        shard_count = self._output.part_count or 1
        for index in range(shard_count):
            share = shard_range(self._part.records, shard_count, index)
            with PartWriter(self._output, index, self._compression) as part:
                for payload in islice(payloads, len(share)):
                    part.write(payload)
            yield part.records
        next(payloads, None)  # reaching the end closes the spool, so that Windows can remove it

    def abort(self) -> None:
        """Stop and leave nothing behind. An older output stays as it was."""
        if os.getpid() != self._owner:
            return
        with self._lock:
            if self._if_forgotten.detach():
                self._part.abandon()
                self._output.discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *rest: object) -> None:
        self.abort() if error_type else self.close()


def _as_bytes(payload: object) -> bytes:
    if isinstance(payload, bytearray | memoryview):
        return bytes(payload)
    raise StructureError(
        f"a record must be bytes, not {type(payload).__name__}",
        hint="tfrtool.encode_example turns a dict into a record.",
    )


def _discard_unclosed(output: Output, parts: list[PartWriter], owner: int) -> None:
    if os.getpid() != owner:
        return
    parts[0].abandon()
    output.discard()
    warn(f"{output.path} was not written: its RecordWriter was never closed. Use a `with` block.")


@contextmanager
def command_writer(
    path: PathArg,
    compression: str | None,
    *,
    force: bool,
    inputs: Inputs,
    shard_size: int | None = None,
    also_read: Iterable[str] = (),
) -> Iterator[RecordWriter]:
    """A writer for a command, which also keeps other runs from its output."""
    refuse_other_format(path)
    read = (*inputs.paths, *also_read)
    writer = RecordWriter(path, compression, shard_size=shard_size, force=force, _inputs=read)
    with ExitStack() as claim, writer:
        claim.enter_context(writer._output.claim())
        yield writer


def write_records(
    path: PathArg,
    payloads: Iterable[bytes],
    compression: str | None = None,
    *,
    force: bool = True,
    storage_options: StorageOptions | None = None,
) -> list[WrittenFile]:
    """Write all the payloads with a RecordWriter, and return the files that it made."""
    with RecordWriter(path, compression, force=force, storage_options=storage_options) as writer:
        writer.write_many(payloads)
    return writer.files
