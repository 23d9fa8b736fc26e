"""Sources in files: TFRecords, lines of text and records of a fixed length."""

import hashlib
from abc import abstractmethod
from array import array
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import field, replace
from itertools import accumulate, repeat
from typing import Any, NamedTuple, Self, TypeAlias

from tfrtool import kernel, storage
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.holders import InBlock
from tfrtool.dataset.items import Item, Run
from tfrtool.dataset.specs import TensorSpec
from tfrtool.dataset.step import Cursor, State, Step
from tfrtool.errors import DataLossError, Place, StateError, UsageError
from tfrtool.records.compression import BrokenStream, choose_compression
from tfrtool.records.inputs import Inputs
from tfrtool.records.large_files import read_file
from tfrtool.records.reader import Block
from tfrtool.records.spans import span_of
from tfrtool.records.stream import ByteStream
from tfrtool.text import counted

MAX_LINE_SIZE = 64 << 20

_SAMPLE_BYTES = 4096
_SAMPLES_IN_ALL = 4096

# A file's records, a block at a time: their items, and the Block that says where they lie.
Pieces: TypeAlias = Generator[tuple[Sequence[Item], Block], None, None]


def items_of(payloads: list[bytes], block: Block) -> tuple[Sequence[Item], Block]:
    origin = replace(block, data=b"")  # or one record would keep the whole block in memory
    return list(zip(payloads, repeat(origin), range(len(payloads)))), origin


class Position(NamedTuple):
    file: int = 0  # its index among the paths
    first: int = 0  # the number of that file's first record, across all files
    record: int = 0  # the next record's number in the file
    offset: int = 0  # the next record's first byte

    def place(self, path: str) -> Place:
        return Place(path, self.first + self.record, self.offset, self.record)


class FileSource(Step):
    files: Inputs
    used_streams: set[str] = field(default_factory=set, compare=False, kw_only=True)

    @abstractmethod
    def read(self, path: str, size: int | None, start: Position) -> Pieces:
        """The records from `start`. `size` is passed so that a bucket is not asked for it again."""

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return _FileCursor(self, context, Position(**state) if state else Position())

    def spec(self, probe: bool) -> Any:
        return TensorSpec((), bytes)

    def over(self, paths: tuple[str, ...]) -> Self:
        return replace(self, files=self.files.only(paths))

    def one_file(self, number: int) -> Self:
        return self.over((self.files.paths[number],))

    @property
    def is_stream(self) -> bool:
        return self.files.total_size() is None

    def arguments(self) -> Iterator[object]:
        yield f"{counted(len(self.files.paths), 'file')} {fingerprint(self.files.paths)}"
        yield from (each for each in super().arguments() if each is not self.files)


def fingerprint(paths: tuple[str, ...]) -> str:
    """Fingerprint the files by size and sampled content, not by path, so that they can be moved."""
    hasher = hashlib.sha256()
    samples = min(max(_SAMPLES_IN_ALL // max(len(paths), 1), 2), 256)
    for path in paths:
        info = storage.info(path)
        if (size := info.size if info else 0) is None:
            raise StateError(f"{Place(path)} is a stream, which cannot resume", hint="Read a file.")
        with storage.open_read(path) as stream, storage.reporting("read", path):
            last = max(size - _SAMPLE_BYTES, 0)
            count = min(samples, last // _SAMPLE_BYTES + 2)
            hasher.update(b"%d:" % size)
            if span := span_of(path):
                hasher.update(b"%d:%d:" % span[:2])
            for index in range(count):
                stream.seek(last * index // (count - 1))
                hasher.update(stream.read(_SAMPLE_BYTES))
    return hasher.hexdigest()[:16]


class _FileCursor(Cursor):
    def __init__(self, source: FileSource, context: IteratorContext, start: Position) -> None:
        self._context = context
        self._start, self._file = start, start.file
        self._pieces = _all_pieces(source, context, start)
        self._block: Block | None = None
        self._items: Sequence[Item] = []
        self._row = self._length = 0

    def take(self, count: int) -> Sequence[Item]:
        if self._row == self._length:
            self._context.check_cancelled()
            if not (piece := next(self._pieces, None)):
                return []
            self._file, self._items, self._block = piece
            self._row, self._length = 0, len(self._items)
        start, self._row = self._row, min(self._row + count, self._length)
        return [self._items[start]] if count == 1 else self._items[start : self._row]

    def state(self) -> State:
        if (block := self._block) is None:
            return self._start._asdict()
        first, record = block.first - block.first_in_file, block.first_in_file + self._row
        return Position(self._file, first, record, block.offset(self._row))._asdict()

    def close(self) -> None:
        self._pieces.close()


def _all_pieces(
    source: FileSource, context: IteratorContext, start: Position
) -> Generator[tuple[int, Sequence[Item], Block], None, None]:
    paths = storage.fetching_ahead(source.files.paths[start.file :])
    for file, path in enumerate(paths, start.file):
        next_first = start.first + start.record
        if path in source.used_streams:  # it would look like an empty file
            hint = "Save it to a file, or add cache()."
            raise UsageError(f"{Place(path)} is a stream, and can be read only once", hint=hint)
        info = storage.info(path)
        if info and info.size is None:
            source.used_streams.add(str(path))
            context.reads_a_stream.set()
        with closing(source.read(path, info.size if info else None, start)) as pieces:
            for items, block in pieces:
                next_first = block.first + len(block)
                if items:
                    yield file, items, block
        start = Position(file + 1, next_first)


class Records(FileSource):
    saved_name = "Records"

    def read(self, path: str, size: int | None, start: Position) -> Pieces:
        blocks = read_file(path, size, self.files, start.first, start.offset, start.record)
        with closing(blocks):
            for block in blocks:
                origin = replace(block, data=b"")
                yield Run.inside(InBlock(block.data, block.bounds), origin, len(block)), origin


class Unframed(FileSource):
    """A file whose records are cut from its bytes by some rule, with no checksums."""

    compression: str | None

    @abstractmethod
    def cut(self, data: bytes, at: Place, ended: bool) -> tuple[list[bytes], "array[int]"]:
        """The whole records in `data`, and their bounds. The rest is passed again, with more."""

    def detect(self, path: str, head: bytes) -> str:
        return choose_compression(path, self.compression)

    def read(self, path: str, size: int | None, start: Position) -> Pieces:
        stream = ByteStream(path, detect=lambda head: self.detect(path, head))
        at, rest = start, b""
        with closing(stream.chunks(at.offset)) as chunks:
            while True:
                try:
                    chunk = next(chunks, None)
                except BrokenStream as error:
                    hint = "Copy or download the file again."
                    raise DataLossError(str(error), at.place(path), hint=hint) from error
                rest += chunk or b""
                payloads, bounds = self.cut(rest, at.place(path), ended=chunk is None)
                number = at.first + at.record
                block = Block(path, number, at.record, b"", at.offset, memoryview(bounds))
                yield items_of(payloads, block)
                if chunk is None:
                    return
                at = at._replace(record=at.record + len(payloads), offset=at.offset + bounds[-1])
                rest = rest[bounds[-1] :]


class Lines(Unframed):
    saved_name = "Lines"

    def detect(self, path: str, head: bytes) -> str:
        if self.compression is None:  # text can start like zlib, but never like gzip
            return "gzip" if head.startswith(b"\x1f\x8b") else "none"
        return super().detect(path, head)

    def cut(self, data: bytes, at: Place, ended: bool) -> tuple[list[bytes], "array[int]"]:
        *lines, last = data.split(b"\n")
        if len(lines[0] if lines else last) > MAX_LINE_SIZE:
            raise DataLossError("the line is over 64 MiB", at, hint="Check that the file is text.")
        bounds = array("q", accumulate((len(line) + 1 for line in lines), initial=0))
        if ended and last.strip(b"\r"):
            lines.append(last)
            bounds.append(len(data))
        return [line.replace(b"\r", b"") for line in lines] if b"\r" in data else lines, bounds


class FixedLength(Unframed):
    saved_name = "FixedLength"
    record_bytes: int
    header_bytes: int
    footer_bytes: int

    def read(self, path: str, size: int | None, start: Position) -> Pieces:
        if size is not None and self.detect(path, b"") == "none":
            self._check_body(size - self.header_bytes - self.footer_bytes, Place(path))
        yield from super().read(path, size, start)

    def _check_body(self, size: int, at: Place) -> None:
        hint = "Check the record, header and footer sizes, and that the file is whole."
        if size < 0:
            raise DataLossError("the file is shorter than its header and footer", at, hint=hint)
        if extra := size % self.record_bytes:
            reason = f"{counted(extra, 'byte')} left over after records of {self.record_bytes:,}"
            raise DataLossError(reason, at, hint=hint)

    def cut(self, data: bytes, at: Place, ended: bool) -> tuple[list[bytes], "array[int]"]:
        header = 0 if at.offset else self.header_bytes
        body = len(data) - header - self.footer_bytes
        if ended:
            self._check_body(body, at)
        if body < self.record_bytes:
            return [], array("q", [0])
        bounds = array("q", range(header, header + body + 1, self.record_bytes))
        return kernel.split(data, bounds), bounds
