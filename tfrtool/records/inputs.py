"""From what users name (files, globs, folders, `name@N`, `-`) to the files to read."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from tfrtool import storage
from tfrtool.errors import MissingFileError, UsageError, check_choice
from tfrtool.records import shards
from tfrtool.records.compression import starts_with_record
from tfrtool.records.split_names import SPLIT_WORD, USUAL_SPLITS
from tfrtool.sizes import parse_size
from tfrtool.storage import PathArg
from tfrtool.text import counted, listed, suggestion

MAX_RECORD_SIZE = 2**31
ON_DAMAGE = ("raise", "skip")

_SIDECAR = re.compile(
    r"(^(readme|licen[cs]e|notice|copying|makefile|\w+sums|thumbs\.db|desktop\.ini)"
    r"|\.(idx|index|tfindex|jsonl?|pbtxt|pb|txt|md|csv|tsv|toml|ya?ml|xml|html?|log|crc|md5"
    r"|sha\d+|py|sh|ipynb|png|jpe?g|pdf|np[yz]|parquet|config))$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Inputs:
    """Resolved record files, in order, and how to read them."""

    paths: tuple[str, ...]
    max_record_size: int = MAX_RECORD_SIZE
    # Where a folder holds several sets (train beside test): each one's name and files.
    sets: tuple[tuple[str, tuple[str, ...]], ...] = ()
    on_damage: str = "raise"
    missing: tuple[str, ...] = ()  # the shards that are not there, where gaps were allowed

    def __post_init__(self) -> None:
        check_choice("on_damage value", self.on_damage, ON_DAMAGE)

    def only(self, paths: Iterable[str]) -> "Inputs":
        """The same reading options for other files."""
        return replace(self, paths=tuple(paths), sets=(), missing=())

    def total_size(self) -> int | None:
        """Bytes on disk, or None when a pipe is among the files."""
        sizes = [storage.size_of(path) for path in self.paths]
        return None if None in sizes else sum(size or 0 for size in sizes)


Files: TypeAlias = PathArg | Iterable[PathArg] | Inputs


def resolve_inputs(
    files: Files, *, several_sets: bool = False, allow_gaps: bool = False, **reading: Any
) -> Inputs:
    """Find the files, and check that they exist and that no shard set has a gap.

    `reading` sets fields of `Inputs`; a None leaves the default.
    """
    reading = {name: value for name, value in reading.items() if value is not None}
    if "max_record_size" in reading:
        reading["max_record_size"] = parse_size(reading["max_record_size"])
    if not isinstance(files, Inputs):
        files = _find_inputs(as_names(files), allow_gaps)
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
    if isinstance(files, str | bytes | os.PathLike):
        return [os.fsdecode(files)]
    return [os.fsdecode(name) for name in files]


def _find_inputs(names: list[str], allow_gaps: bool) -> Inputs:
    if not names:
        raise UsageError("no input files were given", hint="If a glob made the list, check it.")
    paths: list[str] = []
    sets: dict[str, list[str]] = {}
    searched: set[str] = set()
    several = False
    for name in names:
        if storage.is_folder(name):
            found = _record_files_in(name)
            groups = group_into_sets(found)
            several |= len(groups) > 1
        else:
            found = _expand(name)
            groups = {name: found}
        paths += found
        sets |= groups
        searched.update(path for path in found if path != name)
    if (missing := missing_shards(paths, searched)) and not allow_gaps:
        raise _missing_shards_error(missing)
    named_sets = tuple((name, tuple(members)) for name, members in sets.items())
    return Inputs(tuple(paths), sets=named_sets if several else (), missing=tuple(missing))


def _expand(name: str) -> list[str]:
    if not storage.exists(name) and (spec := shards.parse_spec(name)):
        present = storage.existing(spec.paths())
        if not present:
            raise MissingFileError(
                f"no shard of {name} exists", hint=f"The first would be {spec.path(0)}."
            )
        return present
    found = match_files(name)
    return [path for path in found if not _is_sidecar(path)] or found


def match_files(name: str) -> list[str]:
    """The file with this name, or else those that it matches as a glob. No match is an error."""
    if storage.exists(name):
        return [name]
    if re.search(r"[*?\[]", name):
        if found := storage.glob(name):
            return found
        raise MissingFileError(f"no file matches {name}", hint="Check the pattern.")
    if name.lower().endswith((".csv", ".jsonl", ".parquet", ".png", ".html")):
        raise MissingFileError(
            f"{name}: no such file", hint="If it is an output, put -o before it."
        )
    folder, _ = storage.split(name)
    beside = storage.list_folder(folder) if storage.is_folder(folder or ".") else []
    nearest = suggestion(name, [entry.path for entry in beside[:1000]])
    raise MissingFileError(f"{name}: no such file", hint=nearest or "Check the path.")


def _is_sidecar(path: str) -> bool:
    """Whether a file only accompanies the records, such as a README or an index.

    The name decides, so that a damaged shard is never left out for its content.
    """
    name = storage.split(path)[1]
    if name.startswith((".", "_")):
        return True
    if not _SIDECAR.search(name):
        return False
    return not (storage.size_of(path) and starts_with_record(storage.read_bytes(path, 12)))


def _record_files_in(folder: str) -> list[str]:
    entries = storage.list_folder(folder)
    found = [entry.path for entry in entries if not (entry.is_folder or _is_sidecar(entry.path))]
    if not found:
        if any(re.search(r"resume\.\w+\.json$", entry.path) for entry in entries):
            hint = "A build was stopped here: run its command again with --resume."
            raise MissingFileError(f"{folder}: no record files in this folder", hint=hint)
        has_subfolders = any(entry.is_folder for entry in entries)
        raise MissingFileError(
            f"{folder}: no record files in this folder",
            hint="Subfolders are not searched: name one." if has_subfolders else "Check the path.",
        )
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
        last_exists = shard_set.total in present or storage.exists(shard_set.path(shard_set.total))
        first = int(last_exists and 0 not in present)
        absent = (index for index in range(first, first + shard_set.total) if index not in present)
        missing += [path for path in map(shard_set.path, absent) if not storage.exists(path)]
    return missing


def _missing_shards_error(missing: list[str]) -> MissingFileError:
    return MissingFileError(
        f"{counted(len(missing), 'shard is', 'shards are')} missing: {listed(missing, 5)}",
        hint="Restore the set, or name one shard by itself to read only that.",
    )


def dataset_name(inputs: Inputs, *, short: bool = False) -> str:
    """A name for the inputs. `short` leaves out folders, for a report that may be shared."""
    paths = [storage.split(path)[1] for path in inputs.paths] if short else inputs.paths
    name = listed(group_into_sets(paths), 2) if paths[1:] else paths[0]
    return "standard input" if name == "-" else name
