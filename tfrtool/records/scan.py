"""Passes over a dataset that list its files: in parallel, one task per file, or up to a limit."""

from collections.abc import Callable, Generator
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from threading import Event
from typing import Generic, NamedTuple, TypeVar

from tfrtool import storage
from tfrtool.errors import DataError
from tfrtool.parallel import Progress, run_in_order
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import Block, FileReader, file_readers

R = TypeVar("R")


class InputFile(NamedTuple):
    """A file that was read, as reports list it."""

    path: str
    compression: str
    records: int  # intact ones
    bytes: int  # as stored


class FileResult(NamedTuple, Generic[R]):
    path: str
    compression: str
    first: int  # the number of the file's first record, across all inputs
    records: int
    stored_size: int
    value: R

    @property
    def file(self) -> InputFile:
        return InputFile(self.path, self.compression, self.records, self.stored_size)


class _Cancelled(Exception):
    """Ends a thread's task, whose result nobody waits for any more."""


def stoppable(progress: Progress | None, stop: Event) -> Progress:
    """Wrap `progress` so that its next call ends the calling task once `stop` is set."""

    def advance(amount: int, total: int | None) -> None:
        if stop.is_set():
            raise _Cancelled
        if progress:
            progress(amount, total)

    return advance


def scan_files(
    inputs: Inputs,
    work: Callable[[FileReader], R],
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Generator[FileResult[R], None, None]:
    """Run `work` on a reader of each file, side by side. For an executor, `work` must pickle.

    A task numbers its file's records from 0, since it cannot know how many came before. Add
    `first` to the numbers in its result; those in a DataError are corrected here.
    """
    cancelled = Event()
    advance = stoppable(progress, cancelled)
    if progress:
        progress(0, inputs.total_size())
    task = partial(_scan_file, work, inputs.only(()), None if executor else advance)
    threads = 1 if len(inputs.paths) == 1 else jobs
    paths = inputs.paths if executor else storage.fetching_ahead(inputs.paths)
    first = 0
    with closing(
        run_in_order(task, paths, jobs=threads, executor=executor, stop=cancelled)
    ) as results:
        try:
            for result in results:
                if executor:
                    advance(result.stored_size, None)
                yield result._replace(first=first)
                first += result.records
        except DataError as error:
            if error.place.record is not None:
                error.place = error.place._replace(record=first + error.place.record)
            raise


def _scan_file(
    work: Callable[[FileReader], R], inputs: Inputs, progress: Progress | None, path: str
) -> FileResult[R]:
    reader = FileReader(path, inputs, progress=progress)
    value = work(reader)
    stream = reader.stream
    return FileResult(reader.path, stream.compression, 0, reader.records, stream.stored_size, value)


class LimitedReader:
    """Reads blocks up to a limit of records, and lists each file that it opened."""

    def __init__(self, inputs: Inputs, limit: int | None, progress: Progress | None) -> None:
        self.files: list[InputFile] = []
        self.complete = True
        self._inputs, self._limit, self._progress = inputs, limit, progress

    def blocks(self) -> Generator[Block, None, None]:
        total = 0
        for reader in file_readers(self._inputs, self._progress):
            with closing(reader.blocks()) as blocks:
                for block in blocks:
                    if self._limit is not None and total + len(block) > self._limit:
                        block, self.complete = block.cut(0, self._limit - total), False
                    total += len(block)
                    if len(block):
                        yield block
                    if not self.complete:
                        break
            size = storage.size_of(reader.path) or reader.stream.stored_size
            if (records := total - reader.first) or self.complete:
                self.files.append(InputFile(reader.path, reader.stream.compression, records, size))
            if not self.complete:
                return
