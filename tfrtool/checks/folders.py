"""What the inputs' folders show: unfinished writes, TFDS's counts, and records left unchecked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tfrtool import storage
from tfrtool.checks.findings import Findings
from tfrtool.conventions.tfds_info import INFO_NAME, shard_lengths
from tfrtool.errors import DataError, Place, StorageError
from tfrtool.records import commits
from tfrtool.records.file_types import has_record_name, has_sidecar_name, holds_records
from tfrtool.records.inputs import Inputs
from tfrtool.records.scan import InputFile
from tfrtool.records.spans import span_of
from tfrtool.text import counted

_FILES_OPENED_PER_FOLDER = 3  # to find records under odd names, without opening a million images


def check_folders(findings: Findings, inputs: Inputs, checked: Sequence[InputFile]) -> None:
    """Check the folders of these files, none of which is a stream."""
    by_folder: dict[str, dict[str, InputFile]] = defaultdict(dict)
    for file in checked:
        folder, name = storage.split(file.path)
        by_folder[folder][name] = file
    named = {_identity(folder): folder for folder in inputs.folders}
    for folder, files in by_folder.items():
        is_whole = _identity(folder) in named
        with suppress(StorageError):  # a web folder cannot be listed, nor can every bucket
            entries = storage.starting_with(folder, "")
            _check_commits(findings, entries, files, is_whole)
            info = storage.join(folder, INFO_NAME)
            # A lone shard is judged alone, and a split's shards by their spans.
            if info in entries and (is_whole or len(files) > 1) and not span_of(inputs.paths[0]):
                _check_tfds(findings, info, files, is_whole, inputs.missing)
    read = set(map(_identity, by_folder))
    for folder in named.values():
        for subfolder in _subfolders_with_records(folder):
            if _identity(subfolder) not in read:
                findings.add_one("unchecked_folder", "it holds records", Place(subfolder))


def _identity(folder: str) -> object:
    return storage.identity(folder.rstrip("/") or folder or ".")


def _check_commits(
    findings: Findings, entries: list[str], files: dict[str, InputFile], is_whole: bool
) -> None:
    for commit in commits.unfinished_among(entries):
        if is_whole or any(storage.split(path)[1] in files for path in commit.made):
            for path in commit.missing:
                message = f"not made, though {commit.note} lists it"
                findings.add_one("unfinished_write", message, Place(path))


def _check_tfds(
    findings: Findings,
    info: str,
    files: dict[str, InputFile],
    is_whole: bool,
    reported: Sequence[str],
) -> None:
    try:
        lengths = shard_lengths(info)
    except DataError as error:
        findings.add_one("tfds_info_unread", error.reason, error.place)
        return
    for name, length in lengths.items():
        path = storage.join(storage.split(info)[0], name)
        if name in files and files[name].records != length:
            message = f"has {counted(files[name].records, 'record')}, but it says {length:,}"
            findings.add_one("tfds_info", message, Place(files[name].path))
        elif is_whole and name not in files and path not in reported and not storage.exists(path):
            findings.add_one("tfds_info", "it lists this shard, which is missing", Place(path))


def _subfolders_with_records(folder: str) -> Iterator[str]:
    found: set[str] = set()
    opened: dict[str, int] = defaultdict(int)
    for name in _files_below(folder):
        subfolder, path = name.rpartition("/")[0], storage.join(folder, name)
        if subfolder in found:
            continue
        if has_record_name(path):
            found.add(subfolder)
        elif opened[subfolder] < _FILES_OPENED_PER_FOLDER and not has_sidecar_name(path):
            opened[subfolder] += 1
            if holds_records(path):
                found.add(subfolder)
    return (storage.join(folder, subfolder) for subfolder in sorted(found))


def _files_below(folder: str) -> Iterator[str]:
    """A subfolder that cannot be listed, such as lost+found, does not hide the others."""
    for entry in storage.list_folder(folder):
        name = storage.split(entry.path)[1]
        if entry.is_folder and not name.startswith("."):
            with suppress(StorageError):
                below = storage.walk(entry.path, lambda name: name.startswith("."))
                yield from (f"{name}/{each}" for each in below)
