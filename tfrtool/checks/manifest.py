"""Manifests: each file's record count, size and SHA-256, to catch lost or swapped data."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tfrtool import storage
from tfrtool.errors import DataError, UsageError
from tfrtool.records.split_names import below_common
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


def encode_manifest(files: Sequence[ManifestEntry]) -> bytes:
    """List the files by their paths below the folder that they all share."""
    paths = below_common(["/".join(_parts(storage.without_tail(file.path))) for file in files])
    entries = [{**file._asdict(), "path": path} for file, path in zip(files, paths, strict=True)]
    records = sum(file.records for file in files)
    content = {"format": FORMAT, "version": VERSION, "records": records, "files": entries}
    return (json.dumps(content, indent=2) + "\n").encode()


def manifest_differences(
    manifest: Sequence[ManifestEntry], found: Sequence[ManifestEntry]
) -> Iterator[tuple[str, str]]:
    """Each path that is unlisted, changed or absent, and how. Folders may have moved."""
    listed, seen = {entry.path: entry for entry in manifest}, set()
    by_digest = {entry.sha256: entry.path for entry in manifest}
    for entry in found:
        # An older manifest has a URL's query in its names.
        forms = map(_parts, (storage.without_tail(entry.path), entry.path))
        endings = ("/".join(parts[start:]) for parts in forms for start in range(len(parts)))
        if (name := next((each for each in endings if each in listed), None)) is None:
            yield entry.path, "not in the manifest"
        elif name in seen:
            yield entry.path, f"a second file stands for the manifest's {name}"
        elif reason := _difference(listed[name], entry, by_digest.get(entry.sha256)):
            yield entry.path, reason
        seen.add(name)
    for name in listed:
        if name not in seen:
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


def read_manifest(path: PathArg) -> list[ManifestEntry]:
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
    return [ManifestEntry._make(each[key] for key in ManifestEntry._fields) for each in files]


def _is_entry(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and [type(entry.get(key)) for key in ManifestEntry._fields] == [str, int, int, str]
        and bool(re.fullmatch("[0-9a-f]{64}", entry["sha256"]))
    )
