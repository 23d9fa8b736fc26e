"""Outputs that appear whole or not at all."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import IO, Self

from tfrtool import storage
from tfrtool.errors import StorageError, UsageError
from tfrtool.records import shards
from tfrtool.records.shards import ShardSet
from tfrtool.storage import STANDARD_STREAM, PathArg
from tfrtool.text import listed

_OTHER_FORMAT = re.compile(r"(\.(?:csv|tsv|jsonl?|np[yz]|parquet))(?:\.gz)?$", re.IGNORECASE)


class Output:
    """One file or shard set, written under hidden names and renamed by `commit`.

    It is checked when made, so that a refusal comes before any work. It pickles, so workers can
    write its parts. Leaving a `with` block removes whatever was not committed.
    """

    def __init__(
        self,
        path: PathArg,
        *,
        force: bool = False,
        inputs: Iterable[str] = (),
        sharded: bool | None = None,
        token: str | None = None,
        share: range | None = None,
    ) -> None:
        """`sharded` is None to follow the name, True for a set of any size, False for one file.

        `token` tells this run's hidden files from those of others. It is random by default.
        `share` is the shards of `name@N` that this run writes, when other runs write the rest.
        """
        self.path = os.fspath(path)
        self.shard_set = None if sharded is False else shards.parse_spec(self.path)
        self.part_count: int | None = self.shard_set.total if self.shard_set else 1
        if sharded:
            if self.shard_set or self.path == STANDARD_STREAM:
                raise UsageError(
                    f"a shard size cannot be combined with the output {self.path}",
                    hint="Give a plain file name: the shards are numbered after it.",
                )
            stem, extension = shards.split_extension(self.path)
            self.shard_set, self.part_count = ShardSet(stem + "-", 1, extension), None

        found = None if self.shard_set else storage.info(self.path)
        if (found and found.is_folder) or not storage.split(self.path)[1]:
            raise UsageError(f"the output {self.path!r} is a folder", hint="Name a file in it.")
        # Standard output, a pipe or /dev/null can only be written in place.
        self.is_stream = found is not None and found.size is None
        self._target = self.path if self.shard_set else storage.follow_link(self.path)
        self._token = token or os.urandom(4).hex()
        self._force = force
        self._share = share
        self._check_inputs(inputs)
        self._check_replacing()

    def existing(self) -> list[str]:
        """What a commit replaces, including shards of other totals that a glob would mix in."""
        if not self.shard_set:
            return [self.path] if not self.is_stream and storage.exists(self.path) else []
        folder, prefix = storage.split(self.shard_set.prefix)
        if not storage.is_folder(folder or "."):
            return []
        return sorted(
            path
            for path in storage.starting_with(folder, prefix)
            if (shard := shards.parse_shard(storage.split(path)[1]))
            and (shard[0].prefix, shard[0].suffix) == (prefix, self.shard_set.suffix)
            and not (
                shard[0].total == self.shard_set.total and self._belongs_to_another_run(shard[1])
            )
        )

    def _belongs_to_another_run(self, part: int) -> bool:
        return self._share is not None and part not in self._share

    def _check_inputs(self, inputs: Iterable[str]) -> None:
        existing = self.existing()
        identities = set(map(storage.identity, inputs)) if existing else set()
        for path in existing:
            if storage.identity(path) in identities:
                raise UsageError(f"{path} is both an input and the output", hint="Write elsewhere.")

    def _check_replacing(self) -> None:
        if not self._force and (existing := self.existing()):
            verb = "exists" if len(existing) == 1 else "exist"
            raise UsageError(
                f"{listed(existing, 2)} already {verb}",
                hint="Pass --force to replace, or choose another name.",
            )

    def final_paths(self, count: int) -> list[str]:
        return self.shard_set._replace(total=count).paths() if self.shard_set else [self.path]

    def staged_path(self, part: int | str = 0) -> str:
        """Where a part is written. A name in place of a number gives a scratch file."""
        folder, name = storage.split(self._target)
        return storage.join(folder, f"{self._staged_prefix(name)}{part}.tmp")

    def _staged_prefix(self, name: str) -> str:
        return f".{name[:50]}.{self._token}."

    def open(self, part: int | str = 0) -> AbstractContextManager[IO[bytes]]:
        if self.is_stream:
            return storage.open_write(self.path)
        storage.make_folder(storage.split(self._target)[0])
        return storage.open_write(self.staged_path(part), shown_as=self.path)

    def remove_replaced(self) -> list[str]:
        """Remove what `commit` would replace, and return its names.

        Outputs that belong together all do this first, so that old and new are never mixed.
        """
        self._check_replacing()
        replaced = self.existing()
        for path in replaced:
            storage.remove(path if self.shard_set else self._target)
        return replaced

    def commit(self, count: int = 1) -> list[str]:
        """Give the first `count` parts their final names, and return those."""
        paths = self.final_paths(count)
        if self.is_stream:
            return paths
        if self.shard_set:
            self.remove_replaced()  # an interruption then leaves a visible gap, never a mix
        else:
            self._check_replacing()
        for part, path in enumerate(paths if self.shard_set else [self._target]):
            if not self._belongs_to_another_run(part):
                storage.rename(self.staged_path(part), path)
        return [path for part, path in enumerate(paths) if not self._belongs_to_another_run(part)]

    def discard(self) -> None:
        """Remove the parts and scratch files that are still hidden."""
        if self.is_stream:
            return
        folder, name = storage.split(self._target)
        with suppress(StorageError):  # the error that led here matters more
            for path in storage.starting_with(folder, self._staged_prefix(name)):
                storage.remove(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.discard()


def refuse_terminal(path: PathArg) -> None:
    if os.fspath(path) == STANDARD_STREAM and sys.stdout.isatty():
        raise UsageError(
            "binary data would go to the terminal", hint="Name a file with -o, or use a pipe."
        )


def refuse_other_format(path: PathArg) -> None:
    """Refuse to write records under a name that promises another format, such as `labels.csv`."""
    if other := _OTHER_FORMAT.search(os.fspath(path)):
        raise UsageError(
            f"the output holds TFRecord data, but its name says {other[1]}",
            hint="End it in .tfrecord. `tfrtool parse` converts records to other formats.",
        )


@contextmanager
def write_file(
    path: PathArg, *, force: bool = False, inputs: Iterable[str] = ()
) -> Iterator[IO[bytes]]:
    """Write one file that appears when the block ends without an error."""
    with Output(path, force=force, inputs=inputs, sharded=False) as output:
        with output.open() as stream:
            yield stream
        output.commit()
