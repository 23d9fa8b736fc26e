"""Finding what a path in a dataset's settings means, though it was written on another machine."""

import os
import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from tfrtool import storage


class Found(NamedTuple):
    path: str  # absolute
    base: str  # the folder that it was looked for in
    is_guess: bool  # whether the start of the written path had to be left out


def absolute(path: str) -> str:
    """The path in full and without `..`, which a bucket would take for a name."""
    if not storage.is_url(path):
        return storage.pinned_like(path, os.path.abspath(path))
    start, tail = storage.split_tail(path)
    scheme, _, rest = start.partition("://")
    return storage.pinned_like(path, f"{scheme}://{posixpath.normpath(rest)}{tail}")


def shown(path: str, given: str) -> str:
    """An absolute path, made relative if the path that the user gave is."""
    if storage.is_url(given) or os.path.isabs(given):
        return path
    return storage.pinned_like(given, os.path.relpath(path))


def inside(path: str, folder: str) -> str | None:
    """The parts of `path` below `folder`, joined by `/`, or None if it lies elsewhere."""
    parts: list[str] = []
    while path != folder:
        path, name = storage.split(path)
        if not name:
            return None
        parts.insert(0, name)
    return "/".join(parts)


def find(written: str, settings_path: str, base: str = ".") -> list[Found]:
    """The files or folders that `written` may mean, the likeliest first."""
    found: dict[str, Found] = {}
    home = absolute(storage.split(settings_path)[0] or ".")
    written, base = (posixpath.normpath(each.replace("\\", "/")) for each in (written, base))
    for each in _candidates(written, base, home):
        if not (each.is_guess and found) and each.path not in found and storage.probe(each.path):
            found[each.path] = each
    return list(found.values())


def _candidates(written: str, base: str, home: str) -> Iterator[Found]:
    def under(folder: str, path: str, is_guess: bool = False) -> Iterator[Found]:
        # A file in a bucket cannot mean one on this machine.
        if not (storage.is_url(home) and posixpath.join(folder, path).startswith("/")):
            start = absolute(storage.join(home, folder))
            yield Found(absolute(storage.join(start, path)), start, is_guess)

    if base == ".":
        yield from under(".", written.removeprefix("../"))  # Roboflow writes a `../` too many
    yield from under(base, written)
    yield from under(".", written.removeprefix("../"))
    # Leave out ever more of the start, but never the part that tells the splits apart.
    parts = [part for part in posixpath.join(base, written).split("/") if part not in ("", "..")]
    for start in range(len(parts) - (parts[-1:] == ["images"])):
        yield from under(".", "/".join(parts[start:]), is_guess=True)
