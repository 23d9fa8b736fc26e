"""Hidden files that the tasks of one job hand to each other."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Self

from tfrtool import storage
from tfrtool.errors import StorageError
from tfrtool.records.output import Output
from tfrtool.records.writer import PartWriter


def attempt_name(part: int | str) -> str:
    """A unique name for one attempt at a part, so that a retry never touches another's file."""
    return f"{part}-{os.urandom(6).hex()}"


class Scratch:
    """Scratch files in a folder. It pickles, and leaving a `with` block removes them all."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._output = Output(storage.join(folder, "tfrtool-scratch"), force=True, sharded=False)

    @contextmanager
    def create(self) -> Iterator[tuple[str, IO[bytes]]]:
        """A new file's path, and the stream that writes it."""
        path = self._output.staged_path(attempt_name("part"))
        storage.make_folder(self._folder)
        with storage.open_write(path, shown_as=f"a scratch file in {self._folder or '.'}") as file:
            yield path, file

    def discard(self) -> None:
        self._output.discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.discard()


@contextmanager
def attempting(output: Output, part: int | str) -> Iterator[int | str]:
    """The name to write a part under, so that two attempts cannot clash and none leaves half of it.

    An object appears whole anyway. A file gets a temporary name, and is renamed after the block.
    """
    if output.is_stream or storage.is_far(output.target):
        yield part
        return
    attempt = attempt_name(part)
    try:
        yield attempt
    except BaseException:
        with suppress(StorageError):
            storage.remove(output.staged_path(attempt))
        raise
    storage.rename(output.staged_path(attempt), output.staged_path(part))


@contextmanager
def write_part(output: Output, part: int, compression: str) -> Iterator[PartWriter]:
    """Write a part, in a task that may be run twice."""
    with attempting(output, part) as name, PartWriter(output, name, compression) as writer:
        yield writer
