"""Notes that make a commit of several files visible until its last rename is done.

A note lies in the output's folder, and lists each staged file with its final name.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tfrtool import storage
from tfrtool.errors import MissingFileError, StorageError
from tfrtool.records.split_names import common_folder

ADVICE = "Run the command that wrote it again, with --resume for `create` or else with --force."
_PREFIX, _SUFFIX = ".tfrtool.", ".commit"


class Rename(NamedTuple):
    staged: str
    final: str


class UnfinishedCommit(NamedTuple):
    note: str
    made: list[str]  # the final names that exist
    missing: list[str]


def note_path(template: str, share: range | None = None) -> str:
    """The note of an output, or of the `share` of its shards that one run writes."""
    folder, name = common_folder(template)
    digest = hashlib.sha256(os.fsencode(f"{name} {share}")).hexdigest()[:12]
    return storage.join(folder, f"{_PREFIX}{digest}{_SUFFIX}")


@contextmanager
def noted(path: str, renames: Sequence[Rename]) -> Iterator[None]:
    """Keep a note of the renames until the `with` block has done them all."""
    folder = storage.join(storage.split(path)[0], "")
    relative = [[each.removeprefix(folder) for each in rename] for rename in renames]
    note = json.dumps({"version": 1, "run": os.urandom(8).hex(), "renames": relative}).encode()
    with storage.open_write(path) as stream:
        stream.write(note)
    yield
    if not storage.exists(path) or storage.read_bytes(path) != note:
        raise StorageError(
            f"another run wrote {renames[0].final} at the same time, so the files may be a mix",
            hint="Run one of them again with --force, alone.",
        )
    storage.remove(path)


def _read(path: str) -> list[Rename]:
    """A note that is gone or cut short has no renames: none was under way then."""
    folder = storage.split(path)[0]
    with suppress(MissingFileError, ValueError, LookupError, TypeError):
        renames = json.loads(storage.read_bytes(path))["renames"]
        return [Rename(*(storage.join(folder, name) for name in each)) for each in renames]
    return []


def _is_note(path: str) -> bool:
    return path.endswith(_SUFFIX) and storage.split(path)[1].startswith(_PREFIX)


def forget_superseded(note: str, is_replaced: Callable[[str], bool]) -> None:
    """Remove the other notes beside this one, if its commit has replaced all that they list."""
    for other in storage.starting_with(storage.split(note)[0], _PREFIX):
        renames = _read(other) if other != note and _is_note(other) else []
        if renames and all(is_replaced(each.final) for each in renames):
            storage.remove(other)


def unfinished_among(paths: Sequence[str]) -> list[UnfinishedCommit]:
    """The unfinished commits whose notes are among the entries of a folder."""
    unfinished = []
    for note in paths:
        if _is_note(note):
            exists = {each.final: storage.exists(each.final) for each in _read(note)}
            if missing := [path for path in exists if not exists[path]]:
                made = [path for path in exists if exists[path]]
                unfinished.append(UnfinishedCommit(note, made, missing))
    return unfinished


def undo(path: str) -> None:
    """Hide the files of an interrupted commit again, for a resumed build to start from."""
    for staged, final in _read(path):
        if storage.exists(final):
            if not storage.exists(staged):
                storage.rename(final, staged)
            elif storage.is_far(final):  # there, a rename can stop between its copy and its removal
                storage.remove(final)
