"""Outputs that appear whole or not at all."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import islice
from typing import IO, Self

from tfrtool import storage
from tfrtool.errors import StorageError, UsageError
from tfrtool.records import claims, commits, shards
from tfrtool.records.commits import Rename
from tfrtool.records.replacing import refuse_other_file, warn_of_stale_sidecars
from tfrtool.records.shards import ShardSet
from tfrtool.records.split_names import common_folder
from tfrtool.storage import STANDARD_STREAM, PathArg
from tfrtool.text import listed

_MOST_CLAIMS = 100  # each may keep a file open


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
        holds_records: bool = False,
        replaces_text: bool = False,
    ) -> None:
        """`sharded` is None to follow the name, True for a set of any size, False for one file.

        `token` tells this run's hidden files from those of others. It is random by default.
        `share` is the shards of `name@N` that this run writes, when other runs write the rest.
        An output that `holds_records` replaces no other type of file, but text if `replaces_text`.
        """
        self.path = storage.pinned(os.fspath(path))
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

        if (not self.shard_set and storage.is_folder(self.path)) or not storage.split(self.path)[1]:
            raise UsageError(f"the output {self.path!r} is a folder", hint="Name a file in it.")
        # Standard output, a pipe or /dev/null can only be written in place.
        self.is_stream = not self.shard_set and storage.is_stream(self.path)
        self.target = self.path if self.shard_set else storage.follow_link(self.path)
        self.share, self.holds_records = share, holds_records
        self._token = token or os.urandom(4).hex()
        self._force, self._replaces_text = force, replaces_text
        self._owner = os.getpid()
        self._is_claimed = False
        self._check_inputs(inputs)
        self.check_replacing()

    def existing(self) -> list[str]:
        """What a commit replaces, including shards of other totals that a glob would mix in."""
        if not self.shard_set:
            return [self.path] if not self.is_stream and storage.exists(self.path) else []
        folder, prefix = storage.split(storage.pinned_like(self.path, self.shard_set.prefix))
        if not storage.is_folder(folder or storage.join(folder, ".")):
            return []
        return sorted(filter(self.replaces, storage.starting_with(folder, prefix)))

    def replaces(self, path: str) -> bool:
        """Whether a commit removes or overwrites this file. Another run's shards stay."""
        if not self.shard_set:
            return path == self.path
        if not (shard := shards.parse_shard(path)):
            return False
        (found, index), own = shard, self.shard_set
        if (storage.split(found.prefix), found.suffix) != (storage.split(own.prefix), own.suffix):
            return False
        return found.total != own.total or self.share is None or index in self.share

    def _check_inputs(self, inputs: Iterable[str]) -> None:
        existing = self.existing()
        if self.is_stream:  # the shell may have pointed it at an input, as `>> input` does
            stream = "/dev/stdout" if self.path == STANDARD_STREAM else self.path
            existing = [stream] if storage.size_of(stream) is not None else []
        identities = set(map(storage.identity, inputs)) if existing else set()
        for path in existing:
            if storage.identity(path) in identities:
                name = "the file behind standard output" if self.path == STANDARD_STREAM else path
                raise UsageError(f"{name} is both an input and the output", hint="Write elsewhere.")

    def check_replacing(self) -> list[str]:
        """The files that a commit would replace now, if it may."""
        existing = self.existing()
        if existing and self.holds_records:
            refuse_other_file(existing[0], replaces_text=self._replaces_text)
        if existing and not self._force:
            verb = "exists" if len(existing) == 1 else "exist"
            raise UsageError(
                f"{listed(existing, 2)} already {verb}",
                hint="Pass --force to replace, or choose another name.",
            )
        return existing

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Keep other runs from this output during the `with` block, or refuse if one has it."""
        if self.is_stream or self._is_claimed:
            yield
            return
        name = self.target
        if self.shard_set:  # sets of any size replace each other
            name = storage.pinned_like(name, f"{self.shard_set.prefix}*{self.shard_set.suffix}")
        with claims.claim(*common_folder(name), self.path, self.share):
            self._is_claimed = True
            try:
                yield
            finally:
                self._is_claimed = False

    def final_paths(self, count: int) -> list[str]:
        paths = self.shard_set._replace(total=count).paths() if self.shard_set else [self.path]
        return [str(path) for path in paths]

    def stored_size(self, final_path: str) -> int | None:
        return (
            None if self.is_stream else storage.size_of(storage.pinned_like(self.path, final_path))
        )

    def own_paths(self, count: int) -> list[str]:
        """The final paths that this run writes."""
        paths = self.final_paths(count)
        return paths if self.share is None else [paths[part] for part in self.share]

    def renames(self, count: int) -> list[Rename]:
        if self.is_stream:
            return []
        finals = self.final_paths(count) if self.shard_set else [self.target]
        parts = range(len(finals)) if self.share is None else self.share
        return [
            Rename(self.staged_path(part), storage.pinned_like(self.path, finals[part]))
            for part in parts
        ]

    def staged_path(self, part: int | str = 0) -> str:
        """Where a part is written. A name in place of a number gives a scratch file."""
        folder, name = storage.split(self.target)
        return storage.join(folder, f"{self._staged_prefix(name)}{part}.tmp")

    def _staged_prefix(self, name: str) -> str:
        return f".{name[:50]}.{self._token}."

    def open(self, part: int | str = 0) -> AbstractContextManager[IO[bytes]]:
        if self.is_stream:
            return storage.open_write(self.path)
        storage.make_folder(storage.split(self.target)[0])
        return storage.open_write(self.staged_path(part), shown_as=self.path)

    def commit(self, count: int = 1) -> list[str]:
        """Give the first `count` parts their final names, and return those."""
        commit_together(self.path, {self: count})
        return self.own_paths(count)

    def discard(self) -> None:
        """Remove the parts and scratch files that are still hidden. A forked child leaves them."""
        if self.is_stream or os.getpid() != self._owner:
            return
        folder, name = storage.split(self.target)
        with suppress(StorageError):  # the error that led here matters more
            hidden = storage.starting_with(folder, self._staged_prefix(name))
            storage.side_by_side(storage.remove, hidden)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.discard()


@contextmanager
def claiming(outputs: Iterable[Output]) -> Iterator[None]:
    """Claim the outputs of one run. Of very many, the first ones stand for all."""
    with ExitStack() as stack:
        for output in islice(outputs, _MOST_CLAIMS):
            stack.enter_context(output.claim())
        yield


def commit_together(template: str, counts: Mapping[Output, int]) -> list[str]:
    """Commit outputs that belong together, each with its number of parts. Return the old files.

    All that they replace is removed first, so an interruption leaves a gap and never a mix. A note
    in the folder of `template` shows that gap until the last rename is done.
    """
    renames = [each for output, count in counts.items() for each in output.renames(count)]
    with ExitStack() as stack:
        sets = [output for output in counts if output.shard_set]
        stack.enter_context(claiming(sets))
        replaced = {output: output.check_replacing() for output in counts}
        # One rename alone replaces a file atomically.
        if is_noted := bool(renames and (sets or len(renames) > 1)):
            note = commits.note_path(storage.pinned(template), next(iter(counts)).share)
            stack.enter_context(commits.noted(note, renames))
            old = [p if o.shard_set else o.target for o, paths in replaced.items() for p in paths]
            storage.side_by_side(storage.remove, old)
        _rename_all(renames)
        if is_noted:
            commits.forget_superseded(note, lambda path: any(o.replaces(path) for o in counts))
    for output, paths in replaced.items():
        if paths and output.holds_records:
            warn_of_stale_sidecars(paths)
    return [path for paths in replaced.values() for path in paths]


def _rename_all(renames: list[Rename]) -> None:
    """The last is renamed after all others, so that it shows whether the commit is complete."""
    finals = dict(renames)
    staged = list(finals)
    for group in (staged[:-1], staged[-1:]):
        storage.side_by_side(lambda path: storage.rename(path, finals[path]), group)


@contextmanager
def write_file(
    path: PathArg, *, force: bool = False, inputs: Iterable[str] = ()
) -> Iterator[IO[bytes]]:
    """Write one file that appears when the block ends without an error."""
    with Output(path, force=force, inputs=inputs, sharded=False) as output:
        with output.open() as stream:
            yield stream
        output.commit()
