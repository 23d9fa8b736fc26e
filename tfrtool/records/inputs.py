"""From what users name (files, globs, folders, `name@N`, `-`) to the files to read."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from tfrtool import storage
from tfrtool.errors import MissingFileError, StorageError, UsageError, check_choice, warn
from tfrtool.records import commits, shards
from tfrtool.records.commits import UnfinishedCommit
from tfrtool.records.file_types import is_sidecar
from tfrtool.records.split_names import SPLIT_WORD, USUAL_SPLITS
from tfrtool.sizes import parse_size
from tfrtool.storage import FileInfo, PathArg
from tfrtool.text import counted, listed, suggestion

MAX_RECORD_SIZE = 2**31
ON_DAMAGE = ("raise", "skip")

# Names that were resolved earlier, by `Dataset.list_files`, each with its pinned path.
listed_files: ContextVar[Mapping[str, str]] = ContextVar("listed_files")


@dataclass(frozen=True)
class Inputs:
    """Resolved record files, in order, and how to read them. Each is pinned to its version."""

    paths: tuple[str, ...]
    max_record_size: int = MAX_RECORD_SIZE
    # Where a folder holds several sets (train beside test): each one's name and files.
    sets: tuple[tuple[str, tuple[str, ...]], ...] = ()
    on_damage: str = "raise"
    missing: tuple[str, ...] = ()  # the shards that are not there, where gaps were allowed
    folders: tuple[str, ...] = ()  # those that were named as inputs

    def __post_init__(self) -> None:
        check_choice("on_damage value", self.on_damage, ON_DAMAGE)

    def only(self, paths: Iterable[str]) -> "Inputs":
        """The same reading options for other files."""
        return replace(self, paths=tuple(paths), sets=(), missing=(), folders=())

    def total_size(self) -> int | None:
        """Bytes on disk, or None when a pipe is among the files."""
        sizes = [storage.size_of(path) for path in self.paths]
        return None if None in sizes else sum(size or 0 for size in sizes)


Files: TypeAlias = PathArg | Iterable[PathArg] | Inputs


def resolve_inputs(
    files: Files,
    *,
    several_sets: bool = False,
    allow_gaps: bool = False,
    once_each: bool = False,
    **reading: Any,
) -> Inputs:
    """Find the files, and check that they exist and that no shard set has a gap.

    A file that is named twice is read twice, with a warning, unless `once_each` is set.
    `reading` sets fields of `Inputs`; a None leaves the default.
    """
    reading = {name: value for name, value in reading.items() if value is not None}
    if "max_record_size" in reading:
        reading["max_record_size"] = parse_size(reading["max_record_size"])
    if not isinstance(files, Inputs):
        files = _find_inputs(as_names(files), allow_gaps)
        if not once_each:
            warn_of_repeats(files.paths)
    if once_each:
        files = replace(files, paths=tuple(dict.fromkeys(files.paths)))
    if files.sets and not several_sets:
        raise UsageError(
            "the folder holds several datasets",
            details=[name for name, _ in files.sets],
            hint="Name the ones that you want.",
        )
    return replace(files, **reading)


def as_names(files: PathArg | bytes | Iterable[PathArg]) -> list[str]:
    """One name or several, as a list of strings. NumPy's bytes and arrays are taken too."""
    if getattr(files, "ndim", None) == 0:
        files = files.item()  # type: ignore[union-attr]
    given = [files] if isinstance(files, str | bytes | os.PathLike) else files
    known = listed_files.get({})
    return [known.get(name, str(name)) for name in map(os.fsdecode, given)]


def _find_inputs(names: list[str], allow_gaps: bool) -> Inputs:
    if not names:
        raise UsageError("no input files were given", hint="If a glob made the list, check it.")
    paths: list[str] = []
    sets: dict[str, list[str]] = {}
    searched: set[str] = set()
    unfinished: list[UnfinishedCommit] = []
    folders, several = [], False
    for name, found in zip(names, storage.side_by_side(_expand, names), strict=True):
        _refuse_archive_member(name)
        if found == [name] and storage.is_folder(found[0]):
            entries = storage.list_folder(name)
            unfinished += commits.unfinished_among([entry.path for entry in entries])
            found = _record_files_in(name, entries, bool(unfinished))
            folders.append(name)
        found = storage.pin_all(found)
        groups = group_into_sets(found) if name in folders else {name: found}
        several |= len(groups) > 1
        paths += found
        sets |= groups
        searched.update(path for path in found if path != name)
    missing = missing_shards(paths, searched)
    if unfinished and not (allow_gaps and paths):
        raise MissingFileError(
            f"a write was interrupted before it made {listed(unfinished[0].missing, 3)}",
            hint=f"{commits.ADVICE} To read the rest, remove {unfinished[0].note}.",
        )
    if missing and not allow_gaps:
        if _sets_of(missing) & _sets_of(searched):
            raise _missing_shards_error(missing)
        # Whoever names shards one by one may well have fetched only those.
        warn(f"{gap_in_words(missing)}. Only those that were named are read.")
    return Inputs(
        tuple(paths),
        sets=tuple((name, tuple(members)) for name, members in sets.items() if several),
        missing=tuple(missing),
        folders=tuple(folders),
    )


def _refuse_archive_member(name: str) -> None:
    """The readers of local records need real files. fsspec's chains are read as remote ones."""
    if archive := storage.archive_around(name):
        protocol = "zip" if storage.has_extension(archive, ".zip") else "tar"
        hint = f"Unpack it, or name it as {protocol}://{name[len(archive) + 1 :]}::{archive}."
        raise MissingFileError(f"{name} lies inside an archive", hint=hint)


def warn_of_repeats(paths: Sequence[str]) -> None:
    first_names: dict[object, str] = {}
    repeats = []
    for path in paths if len(paths) > 1 else ():
        if (identity := storage.identity(path)) not in first_names:
            first_names[identity] = path
        else:
            first = first_names[identity]
            repeats.append(path if path == first else f"{path} (the same file as {first})")
    if repeats:
        warn(f"named twice, and so read twice: {listed(repeats, 3)}.")


def is_glob(name: str) -> bool:
    return bool(re.search(r"[*?\[]", storage.without_tail(name)))


def _literal(name: str) -> str | None:
    """The name, pinned, if a file or folder has it just as it is written."""
    is_pattern = is_glob(name) or shards.has_spec_form(name)
    found = storage.probe(name) if is_pattern else storage.info(name)
    return storage.pin(name, found) if found else None


def _expand(name: str) -> list[str]:
    """The file or folder with this very name, or else the files that it stands for."""
    try:
        spec = shards.parse_spec(name)
    except UsageError:
        if literal := _literal(name):  # a file may well be called backup@20240101
            return [literal]
        raise
    if spec:
        if present := storage.existing(spec.paths(), unless=name):
            return present
        hint = f"The first would be {spec.path(0)}."
        raise MissingFileError(f"no shard of {name} exists", hint=hint)
    if literal := _literal(name):
        return [literal]
    found = _match_glob(name)
    return [path for path in found if not is_sidecar(path)] or found


def match_files(name: str) -> list[str]:
    """The file with this name, or else those that it matches as a glob. No match is an error."""
    return [name] if _literal(name) else _match_glob(name)


def list_paths(name: str) -> list[str]:
    """The record files of a folder or of `name@N`, or else those that `match_files` finds."""
    if literal := _literal(name):
        return list(resolve_inputs(name).paths) if storage.is_folder(literal) else [name]
    is_shard_set = shards.has_spec_form(name) and not is_glob(name)
    return list(resolve_inputs(name).paths) if is_shard_set else _match_glob(name)


def _match_glob(name: str) -> list[str]:
    if is_glob(name):
        if found := storage.glob(name):
            return found
        raise MissingFileError(f"no file matches {name}", hint="Check the pattern.")
    if storage.has_extension(name, ".csv", ".jsonl", ".parquet", ".png", ".html"):
        raise MissingFileError(
            f"{name}: no such file", hint="If it is an output, put -o before it."
        )
    folder, _ = storage.split(name)
    beside: list[FileInfo] = []
    with suppress(StorageError):  # listing may be forbidden, or impossible
        beside = storage.list_folder(folder) if storage.is_folder(folder or ".") else []
    nearest = suggestion(name, [entry.path for entry in beside[:1000]])
    raise MissingFileError(f"{name}: no such file", hint=nearest or "Check the path.")


def _record_files_in(folder: str, entries: list[FileInfo], may_be_empty: bool) -> list[str]:
    found = [entry.path for entry in entries if not (entry.is_folder or is_sidecar(entry.path))]
    if not found and not may_be_empty:
        subfolders = [storage.split(each.path.rstrip("/"))[1] for each in entries if each.is_folder]
        if any(re.search(r"resume\.\w+\.json$", entry.path) for entry in entries):
            hint = "A build was stopped here: run its command again with --resume."
        elif any(re.fullmatch(r"\d+\.\d+\.\d+|\.config", name) for name in subfolders):
            hint = "For a TFDS dataset, name a version's folder, or add --from-split train."
        else:
            hint = "Subfolders are not searched: name one." if subfolders else "Check the path."
        raise MissingFileError(f"{folder}: no record files in this folder", hint=hint)
    return found


def group_into_sets(paths: Iterable[str]) -> dict[str, list[str]]:
    """Group files by dataset: one per shard set, and one per split word among the other files."""
    groups: dict[object, list[str]] = defaultdict(list)
    for path in paths:
        if shard := shards.parse_shard(path):
            groups[shard[0].identity].append(path)
        else:
            word = SPLIT_WORD.search(storage.split(path)[1].lower())
            groups[word and USUAL_SPLITS[word[0]]].append(path)
    return {_set_name(members): members for members in groups.values()}


def _set_name(members: list[str]) -> str:
    shard = shards.parse_shard(members[0])
    return str(shard[0]) if shard else listed(members, 2)


def missing_shards(paths: Iterable[str], searched: Iterable[str] = ()) -> list[str]:
    """The shards that the sets among `paths` lack on disk.

    A shard named by itself is taken as it is, unless it is in `searched`: found by a pattern or
    in a folder. Shards that exist and were left out are the user's choice.
    """
    searched = set(searched)
    members: dict[object, dict[int, str]] = defaultdict(dict)
    shard_sets: dict[object, shards.ShardSet] = {}
    for path in paths:
        if shard := shards.parse_shard(path):
            shard_sets.setdefault(shard[0].identity, shard[0])
            members[shard[0].identity][shard[1]] = path
    missing = []
    for identity, shard_set in shard_sets.items():
        present = members[identity]
        if len(present) == 1 and searched.isdisjoint(present.values()):
            continue
        # Some writers count shards from 1.
        total = shard_set.total
        first = int(
            0 not in present and bool(total in present or storage.probe(shard_set.path(total)))
        )
        absent = (index for index in range(first, first + total) if index not in present)
        others = list(map(shard_set.path, absent))
        exist = storage.side_by_side(storage.exists, others)
        missing += [path for path, exists in zip(others, exist, strict=True) if not exists]
    return missing


def check_shards(found: Sequence[str]) -> None:
    """Refuse a gap in the shard sets among files that were found by a pattern or in a folder."""
    if missing := missing_shards(found, found):
        raise _missing_shards_error(missing)


def _sets_of(paths: Iterable[str]) -> set[object]:
    return {shard[0].identity for shard in map(shards.parse_shard, paths) if shard}


def gap_in_words(missing: list[str]) -> str:
    return f"{counted(len(missing), 'shard is', 'shards are')} missing: {listed(missing, 5)}"


def _missing_shards_error(missing: list[str]) -> MissingFileError:
    hint = "Restore the set, or name the shards to read one by one."
    return MissingFileError(gap_in_words(missing), hint=hint)


def dataset_name(inputs: Inputs, *, short: bool = False) -> str:
    """A name for the inputs. `short` leaves out folders, for a report that may be shared."""
    paths = [storage.split(path)[1] for path in inputs.paths] if short else inputs.paths
    name = listed(group_into_sets(paths), 2) if paths[1:] else paths[0]
    return "standard input" if name == "-" else name
