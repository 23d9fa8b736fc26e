"""The hidden file that says which build the unfinished shards belong to."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from tfrtool import storage
from tfrtool.building.build import Build, cannot_resume
from tfrtool.building.destination import Destination
from tfrtool.building.maker import RecordMaker
from tfrtool.building.shard import count_receipts
from tfrtool.errors import ClusterError, StorageError, warn
from tfrtool.records import claims, commits
from tfrtool.records.output import Output, write_file
from tfrtool.text import counted, listed
from tfrtool.workers.libraries import library_versions as _library_versions

FORMAT_VERSION = 1


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:length]


def _stored_flags(maker: RecordMaker, destination: Destination) -> dict[str, str]:
    """The flags that decide the bytes. Their names, order and spelling must never change."""
    recipe, shares = maker.recipe, destination.split_shares
    flags = {
        "size": recipe.size,
        "fit": recipe.fit,
        "resample": recipe.resample,
        "mode": recipe.mode,
        "threshold": recipe.threshold,
        "dtype": recipe.dtype,
        "background": recipe.background,
        "encode": recipe.encode,
        "quality": recipe.quality,
        "max_pixels": recipe.max_pixels,
        "layout": maker.layout.name,
        "image_key": maker.layout.image_key,
        "label_key": maker.layout.label_key,
        "box_frame": maker.box_frame,
        "skip_errors": maker.skip_errors,
        "compression": destination.compression,
        "shard_size": destination.shard_size,
        "seed": destination.seed,
        "shuffle": destination.shuffle is not False,
        "split": shares and ",".join(f"{name}={share}" for name, share in shares.items()),
    }
    key = destination.split_key
    if key.is_used:  # only then, so that other builds keep the ids that they had before these flags
        flags |= {"stable": key.stable, "group" if key.is_group else "key": ",".join(key.names)}
    return {name: str(value) for name, value in flags.items()}


def _output_id(destination: Destination) -> str:
    return _digest(f"{storage.split(destination.path)[1]} {destination.part}", 8)


def _journal_path(destination: Destination) -> str:
    folder, name = storage.split(destination.beside("resume"))
    return storage.join(folder, f".{name[-50:]}.{_output_id(destination)}.json")


def claim_journal(destination: Destination) -> AbstractContextManager[None]:
    """Keep away other builds of this output, which would remove this one's hidden files."""
    return claims.claim(*storage.split(_journal_path(destination)), destination.path)


def undo_interrupted_commit(destination: Destination) -> None:
    """Make a build that stopped between its renames an unfinished one again, so it can resume."""
    journal = _journal_path(destination)
    note = commits.note_path(destination.path, destination.own_shards())
    if storage.exists(journal) and storage.exists(note):
        with claim_journal(destination):
            if not storage.changed_before(note, journal):  # else it is an earlier build's
                commits.undo(note)


class Journal:
    def __init__(self, destination: Destination, inputs: str, maker: RecordMaker) -> None:
        """`inputs` is a digest of the images' names and labels."""
        self._destination = destination
        self.path = _journal_path(destination)
        self._state: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "inputs": inputs,
            "flags": _stored_flags(maker, destination),
            "libraries": _library_versions(),
        }
        # The token is part of each hidden file's name, so different builds never share one.
        self._state["token"] = _digest(_output_id(destination) + json.dumps(self._state), 12)

    def build_id(self) -> str:
        """What the parts of one build share: everything that decides which record goes where."""
        return _digest(json.dumps([self._state["inputs"], self._state["flags"]]), 12)

    def token(self, split: str | None) -> str:
        return _token(self._state, split)

    def begin(self, splits: list[str | None]) -> bool:
        """Resume an unfinished build, or else remove its files. Return whether it is resumed."""
        earlier = self._read()
        if earlier is not None and self._destination.resume:
            self._check_same(earlier)
            return True
        if self._destination.resume:
            warn("there is no unfinished build of this output, so it starts from the beginning.")
        if earlier:
            with suppress(KeyError, TypeError):  # the earlier journal may be damaged
                for split in earlier["splits"]:
                    path = self._destination.split_path(split)
                    Output(path, force=True, token=_token(earlier, split)).discard()
        with write_file(self.path, force=True) as stream:
            stream.write(json.dumps({**self._state, "splits": splits}, indent=2).encode())
        return False

    @contextmanager
    def clearing_up(self, build: Build) -> Iterator[None]:
        """Remove the hidden files when the block ends, unless --resume could use them."""
        keep = False
        try:
            yield
        except BaseException as error:
            finished = self._finished_shards(build)
            may_resume = self._destination.resume or not isinstance(error, Exception)
            # Workers that we cannot reach may finish more shards. The journal accounts for those.
            has_lost_workers = isinstance(error, ClusterError)
            keep = build.resuming or has_lost_workers or (may_resume and finished > 0)
            keep = keep and not build.is_committed()
            if keep and finished:
                kept = counted(finished, "finished shard")
                warn(f"kept {kept}. Add --resume to go on from there.")
            raise
        finally:
            if not keep:
                for output in build.outputs.values():
                    output.discard()
                with suppress(StorageError):  # the error that led here matters more
                    storage.remove(self.path)

    def _finished_shards(self, build: Build) -> int:
        """An executor's shards are counted in storage, since not every receipt has reached us."""
        received, stored = len(build.all_receipts()), 0
        if self._destination.executor:
            with suppress(StorageError):  # the error that led here matters more
                stored = sum(map(count_receipts, build.outputs.values()))
        return max(received, stored)

    def _read(self) -> dict[str, Any] | None:
        if not storage.exists(self.path):
            return None
        try:
            return dict(json.loads(storage.read_bytes(self.path)))
        except (ValueError, TypeError):
            return {}

    def _check_same(self, earlier: dict[str, Any]) -> None:
        if earlier.get("format_version") != FORMAT_VERSION:
            raise cannot_resume(f"{self.path} is damaged, or from another version of tfrtool")
        for part in ("libraries", "flags"):
            then, now = earlier.get(part, {}), self._state[part]
            names = then | now if part == "flags" else now
            if changed := [name for name in names if then.get(name) != now.get(name)]:
                changes = (f"{name} was {then.get(name)}, now {now.get(name)}" for name in changed)
                raise cannot_resume(f"the {part} changed ({listed(changes, 3)})")
        if earlier.get("inputs") != self._state["inputs"]:
            raise cannot_resume("the labels, or which images there are, changed")


def _token(state: dict[str, Any], split: str | None) -> str:
    """One token per split, since a hidden name may cut the split off a long output name."""
    return f"{state['token']}{_digest(str(split), 4)}"
