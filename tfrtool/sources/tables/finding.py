"""Finding the tables that folders, globs and names stand for, and what their paths say."""

import re
from collections.abc import Sequence

from tfrtool import storage
from tfrtool.errors import MissingFileError, UsageError, warn
from tfrtool.kernel.types import Kind
from tfrtool.records import shards
from tfrtool.records.file_types import has_record_name
from tfrtool.records.inputs import (
    check_shards,
    is_glob,
    match_files,
    resolve_inputs,
    warn_of_repeats,
)
from tfrtool.records.split_names import below_common
from tfrtool.sources.tables.opening import detect_format, format_by_name, is_table
from tfrtool.sources.tables.partitions import partition_kinds
from tfrtool.text import counted, listed

# Files that come with tables and hold no rows, such as Spark's `_SUCCESS` and checksums.
_COMPANION = re.compile(
    r"[._].*|(readme|licen[cs]e|notice|\w+sums)(\.txt)?|.*\.(md|crc|md5|sha\d+)|.*_\$folder\$",
    re.IGNORECASE,
)
_DESCRIPTION = re.compile(
    r"(dataset_infos?|dataset_dict|state|datapackage|dataset-metadata|croissant)\.json"
)
_HASHED_SHARD = re.compile(r"(.*[-_.])([0-9]+)(-of-[0-9]+)-\w+(\.[^/]*)")
_NAMING = (
    "A table's name ends in .csv, .tsv, .jsonl, .json, .npy, .npz or .parquet. "
    "For images, name their folder."
)


def find_tables(names: Sequence[str], *, any_file: bool) -> list[str]:
    """The tables, in order and pinned. With `any_file`, a file's name need not be a table's."""
    paths: list[str] = []
    for name in names:
        if storage.is_folder(name):
            paths += _in_folder(name)
        elif not storage.probe(name) and name != storage.STANDARD_STREAM:
            paths += _matching(name, any_file)
        elif storage.size_of(name) is None:
            hint = "Save it as a file."
            raise UsageError(f"{name} is a pipe, and cannot be one of several tables", hint=hint)
        elif _is_table_file(name, any_file):
            paths.append(name)
        elif not _COMPANION.fullmatch(storage.split(name)[1]):
            raise UsageError(f"{name} is not a table", hint=_NAMING)
    if not paths:
        raise UsageError(f"there is no table in {listed(names, 3)}", hint=_NAMING)
    paths = storage.pin_all(paths)
    warn_of_repeats(paths)
    return paths


def _is_table_file(path: str, any_file: bool) -> bool:
    """Hive's Parquet files have no extension, so a file's first bytes count too."""
    if is_table(path):
        return True
    is_companion = _COMPANION.fullmatch(storage.split(path)[1])
    return not is_companion and (any_file or detect_format(path) is not None)


def _in_folder(folder: str) -> list[str]:
    names = sorted(storage.walk(folder, lambda name: name in (".git", ".cache")))
    if any("_delta_log" in name.split("/") for name in names):
        raise UsageError(
            f"{folder} holds a Delta table, whose files include rows that were deleted or replaced",
            hint="Export it as plain Parquet.",
        )
    # Spark keeps unfinished copies under `_temporary`, and editors keep old ones in hidden folders.
    hidden = {storage.join(folder, name) for name in names if re.search("(^|/)[._]", name)}
    paths = [storage.join(folder, name) for name in names]
    return _tables_among(folder, paths, hidden, any_file=False)


def _matching(pattern: str, any_file: bool) -> list[str]:
    if shards.parse_spec(pattern):
        return list(resolve_inputs(pattern).paths)
    if is_table(pattern) and not is_glob(pattern):
        raise MissingFileError(f"{pattern}: no such file", hint="Check the path.")
    return _tables_among(pattern, match_files(pattern), set(), any_file=any_file)


def _tables_among(where: str, paths: list[str], hidden: set[str], *, any_file: bool) -> list[str]:
    """Keep the tables, and warn of each other file that might hold rows."""
    tables, left_out = [], []
    for path in paths:
        name = storage.split(path)[1]
        if path in hidden or _DESCRIPTION.fullmatch(name):
            if is_table(path) and not name.startswith("._"):
                left_out.append(path)
        elif _is_table_file(path, any_file):
            tables.append(path)
        elif not _COMPANION.fullmatch(name) and not has_record_name(name):
            left_out.append(path)
    if not tables:
        raise UsageError(f"there is no table in {where}", hint=_NAMING)
    if left_out:
        warn(
            f"left out {counted(len(left_out), 'file')} of {where}, as hidden or not taken for "
            f"a table: {listed(left_out, 5)}."
        )
    check_shards(_without_hashes(tables))
    return tables


def _without_hashes(paths: list[str]) -> list[str]:
    """Hugging Face once gave each shard's name a hash of its own, which hides the set.

    Such a set is listed whole, since a shard that a glob left out is not missing.
    """
    plain = [path for path in paths if not _HASHED_SHARD.fullmatch(path)]
    sets = {match.group(1, 3, 4) for match in map(_HASHED_SHARD.fullmatch, paths) if match}
    for start, total, end in sorted(sets):
        for match in map(_HASHED_SHARD.fullmatch, storage.starting_with(*storage.split(start))):
            if match and match.group(1, 3, 4) == (start, total, end):
                plain.append(f"{start}{match[2]}{total}-*{end}")
    return plain


def named_columns(names: Sequence[str], paths: Sequence[str]) -> dict[str, Kind]:
    """The columns in folders' names: below the folders in `names`, and where `paths` differ."""
    roots = [storage.join(name, "_") for name in names if storage.is_folder(name)]
    kinds = partition_kinds(below_common([*paths, *roots])[: len(paths)])
    if kinds and any(format_by_name(path) != "parquet" for path in paths):
        warn(
            f"the folders' names hold the values of {listed(map(repr, kinds))}, which are added "
            "to the rows of Parquet files only."
        )
    return kinds
