"""Manifests: each file's record count, size and SHA-256, to catch lost or swapped data."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, NamedTuple

from tfrtool import storage
from tfrtool.errors import DataError, UsageError
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Inputs
from tfrtool.records.output import write_file
from tfrtool.records.reader import FileReader
from tfrtool.records.scan import InputFile, scan_files
from tfrtool.storage import PathArg
from tfrtool.text import counted
from tfrtool.textio.json_text import parse_json

FORMAT = "tfrtool-manifest"
VERSION = 1

_MAX_SIZE = 256 << 20
_HINT = "`tfrtool index --format manifest` writes one."


class ManifestEntry(NamedTuple):
    path: str  # in a manifest, relative to the files' common folder, with `/` separators
    records: int
    bytes: int  # the size and the digest are of the file as stored, even if compressed
    sha256: str


@dataclass(frozen=True)
class Manifest:
    files: tuple[ManifestEntry, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "records": sum(entry.records for entry in self.files),
            "files": [entry._asdict() for entry in self.files],
        }

    def to_bytes(self) -> bytes:
        return (json.dumps(self.to_dict(), indent=2) + "\n").encode()

    def write(self, path: PathArg, *, force: bool = False, inputs: Sequence[str] = ()) -> None:
        with write_file(path, force=force, inputs=inputs) as stream:
            stream.write(self.to_bytes())

    def differences(self, found: Sequence[ManifestEntry]) -> Iterator[tuple[str, str]]:
        """Each path that is unlisted, changed or absent, and how. Folders may have moved."""
        listed, seen = {entry.path: entry for entry in self.files}, Counter[str]()
        by_digest = {entry.sha256: entry.path for entry in self.files}
        for entry in found:
            parts = _parts(entry.path)
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            if (name := next((each for each in endings if each in listed), None)) is None:
                yield entry.path, "not in the manifest"
                continue
            seen[name] += 1
            if seen[name] > 1:
                yield entry.path, f"a second file stands for the manifest's {name}"
            elif reason := _difference(listed[name], entry, by_digest.get(entry.sha256)):
                yield entry.path, reason
        for name in listed:
            if not seen[name]:
                yield name, "in the manifest, but not among the files"


def _difference(listed: ManifestEntry, found: ManifestEntry, twin: str | None) -> str | None:
    """How a file differs from its entry. `twin` is the listed file with its digest, if any."""
    if found.sha256 != listed.sha256 and twin:
        return f"has the content that the manifest lists for {twin}"
    if found.records != listed.records:
        return f"has {counted(found.records, 'record')}, but the manifest says {listed.records:,}"
    if found.bytes != listed.bytes:
        return f"has {counted(found.bytes, 'byte')}, but the manifest says {listed.bytes:,}"
    return "its SHA-256 is not the manifest's" if found.sha256 != listed.sha256 else None


def _parts(path: str) -> list[str]:
    return [part for part in path.replace(os.sep, "/").split("/") if part not in ("", ".")]


def build_manifest(
    inputs: Inputs,
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> tuple[Manifest, list[InputFile]]:
    """Read every file once. Damage always raises, so that no damaged file gets listed."""
    if storage.STANDARD_STREAM in inputs.paths:
        raise UsageError("a manifest lists files, and standard input has no name")
    inputs = replace(inputs, paths=tuple(dict.fromkeys(inputs.paths)), on_damage="raise")
    levels = zip(*(_parts(path)[:-1] for path in inputs.paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    entries, files = [], []
    for result in scan_files(inputs, _digest, jobs=jobs, executor=executor, progress=progress):
        path = "/".join(_parts(result.path)[shared:])
        entries.append(ManifestEntry(path, result.records, result.stored_size, result.value))
        files.append(result.file)
    return Manifest(tuple(entries)), files


def _digest(reader: FileReader) -> str:
    digest = hashlib.sha256()
    reader.stream.observer = digest.update
    for _ in reader.blocks():
        pass
    return digest.hexdigest()


def read_manifest(path: PathArg) -> Manifest:
    path = os.fspath(path)
    if (size := storage.size_of(path) or _MAX_SIZE) > _MAX_SIZE:
        raise UsageError(f"{path} is too large to be a manifest", hint=_HINT)
    data = storage.read_bytes(path, size)
    try:
        content = parse_json(data, make_object=None)
    except DataError:
        raise UsageError(f"{path} is not a manifest: it is not valid JSON", hint=_HINT) from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise UsageError(f"{path} is not a manifest", hint=_HINT)
    if (version := content.get("version")) != VERSION:
        raise UsageError(
            f"{path} is a manifest of version {version!r}, and this tfrtool reads {VERSION}",
            hint="Upgrade tfrtool.",
        )
    if not isinstance(files := content.get("files"), list) or not all(map(_is_entry, files)):
        raise UsageError(f"{path}: each file needs a path, records, bytes and sha256", hint=_HINT)
    entries = (ManifestEntry._make(each[key] for key in ManifestEntry._fields) for each in files)
    return Manifest(tuple(entries))


def _is_entry(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and [type(entry.get(key)) for key in ManifestEntry._fields] == [str, int, int, str]
        and bool(re.fullmatch("[0-9a-f]{64}", entry["sha256"]))
    )
