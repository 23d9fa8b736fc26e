"""The one writer: payloads to a file, a shard set or a stream."""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from typing import NamedTuple, Self

from tfrtool import kernel, storage
from tfrtool.errors import StructureError, UsageError, warn
from tfrtool.kernel.types import FRAME_OVERHEAD
from tfrtool.records.compression import Deflater, choose_compression
from tfrtool.records.inputs import Inputs
from tfrtool.records.output import Output, refuse_terminal
from tfrtool.records.reader import read_records
from tfrtool.records.shards import overflows, shard_range
from tfrtool.records.stream import CHUNK_SIZE
from tfrtool.storage import PathArg

_SPOOL = "spool"


class WrittenFile(NamedTuple):
    path: str
    records: int
    bytes: int | None  # on disk; None for a stream


class PartWriter:
    """Frames and compresses records into one part of an Output, which its owner commits."""

    def __init__(self, output: Output, part: int | str, compression: str) -> None:
        self.records = 0
        self.framed_size = 0
        self._path = output.path
        self._stack = ExitStack()
        stream = self._stack.enter_context(output.open(part))
        self._deflater = None if compression == "none" else Deflater(stream, compression)
        self._write = (self._deflater or stream).write
        self._pending: list[bytes] = []
        self._flushed_size = 0

    def write(self, payload: bytes) -> None:
        self._pending.append(payload)
        self.records += 1
        self.framed_size += len(payload) + FRAME_OVERHEAD
        if self.framed_size - self._flushed_size >= CHUNK_SIZE:
            self._flush()

    def write_many(self, payloads: Sequence[bytes]) -> None:
        self._pending += payloads
        self.records += len(payloads)
        self.framed_size += sum(map(len, payloads)) + FRAME_OVERHEAD * len(payloads)
        if self.framed_size - self._flushed_size >= CHUNK_SIZE:
            self._flush()

    def _flush(self) -> None:
        frames, self._pending = kernel.frame(self._pending), []
        self._flushed_size = self.framed_size
        with storage.reporting("write", self._path):
            self._write(frames)

    def close(self) -> None:
        with self._stack:
            self._flush()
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


class _Abandoned(Exception):
    """Makes an open stream's context clean up as it would after a failure."""


def commit_parts(output: Output, counts: Sequence[int]) -> list[WrittenFile]:
    """Commit parts that hold these numbers of records."""
    paths = output.commit(len(counts))
    return [
        WrittenFile(path, records, storage.size_of(path))
        for path, records in zip(paths, counts, strict=True)
    ]


class RecordWriter:
    """Writes records to `path`, which appears only when the writer closes without an error.

    `name@N` writes N shards that hold the records in order. `shard_size` instead starts a new
    shard before one would pass that many bytes, counted before compression. `compression` is
    `none`, `gzip` or `zlib`; by default a name that ends in `.gz` means gzip. As with `open`, an
    existing file is replaced, unless `force` is false.
    """

    def __init__(
        self,
        path: PathArg,
        compression: str | None = None,
        *,
        shard_size: int | None = None,
        force: bool = True,
        _inputs: Iterable[str] = (),
    ) -> None:
        if shard_size is not None and shard_size < 1:
            raise UsageError(f"the shard size is {shard_size}", hint="Give a size such as 200MB.")
        refuse_terminal(path)
        self.files: list[WrittenFile] = []  # filled by `close`
        self._output = Output(
            path, force=force, inputs=_inputs, sharded=True if shard_size else None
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
        self._open = [self._part]  # lets the finalizer find the current part
        self._if_forgotten = weakref.finalize(self, _discard_unclosed, self._output, self._open)

    def write(self, payload: bytes) -> None:
        """Add one record."""
        if not self._if_forgotten.alive:
            raise UsageError(f"the writer for {self._output.path} is closed")
        if not isinstance(payload, bytes):
            payload = _as_bytes(payload)
        part = self._part
        limit = self._shard_size
        if limit and overflows(part.framed_size, len(payload) + FRAME_OVERHEAD, limit):
            part.close()
            self._counts.append(part.records)
            part = self._part = PartWriter(self._output, len(self._counts), self._compression)
            self._open[0] = part
        part.write(payload)

    def write_many(self, payloads: Iterable[bytes]) -> None:
        """Add each of the records."""
        simple = not self._shard_size and self._if_forgotten.alive
        if simple and isinstance(payloads, list) and set(map(type, payloads)) <= {bytes}:
            self._part.write_many(payloads)
        else:
            for payload in payloads:
                self.write(payload)

    def close(self) -> None:
        """Finish the output and give it its name."""
        if not self._if_forgotten.detach():
            return
        with self._output:
            self._part.close()
            counts = (
                self._cut_spool_into_shards()
                if self._spooling
                else [*self._counts, self._part.records]
            )
            self.files = commit_parts(self._output, list(counts))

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


def _discard_unclosed(output: Output, parts: list[PartWriter]) -> None:
    parts[0].abandon()
    output.discard()
    warn(f"{output.path} was not written: its RecordWriter was never closed. Use a `with` block.")


def write_records(
    path: PathArg, payloads: Iterable[bytes], compression: str | None = None, *, force: bool = True
) -> list[WrittenFile]:
    """Write all the payloads with a RecordWriter, and return the files that it made."""
    with RecordWriter(path, compression, force=force) as writer:
        writer.write_many(payloads)
    return writer.files
