"""Paths that keep meaning the same file, and the same version of it."""

import os
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from tfrtool.errors import Place, StorageError
from tfrtool.parallel import storage_options, working_folder


class Version(NamedTuple):
    """What tells one version of a file from another."""

    stamp: str  # the size with the time of the last write, or with the store's own tag
    # A local file can be replaced by one with the same stamp. Then both of these change, while
    # chmod changes only the time, and a FUSE mount may change only the inode.
    inode: int = 0
    status_changed: int | None = None  # None if so recent that a replacement could share it

    @property
    def tag(self) -> str:
        """The stamp without the size."""
        return self.stamp.partition(":")[2]

    def is_still(self, now: "Version") -> bool:
        same_time = self.status_changed is not None and self.status_changed == now.status_changed
        return self.stamp == now.stamp and (self.inode == now.inode or same_time)


class FileInfo(NamedTuple):
    path: str
    is_folder: bool
    size: int | None  # None for a pipe or device, which can be read once and in order only
    version: Version | None = None  # of a file that has a size
    is_encoded: bool = False  # whether the store keeps it with `Content-Encoding: gzip`


class Span(NamedTuple):
    """Records `start` up to `stop` of a file that should have `total`. See `records/spans.py`."""

    start: int
    stop: int
    total: int

    @property
    def length(self) -> int:
        return self.stop - self.start


class PinnedPath(str):
    """A path as the user wrote it, which remembers what it meant then.

    If it is relative, it starts from `folder` even after `os.chdir`. If it has a `version`, reading
    any other version of the file is an error. A URL keeps its storage options. It pickles, so all
    that holds on a cluster's workers.
    """

    folder: str
    version: Version | None
    options: Mapping[str, Any] | None = None
    found: FileInfo | None = None  # of a remote file, so that its store is not asked again
    span: Span | None = None  # where it means only some of the file's records


class FetchedPath(PinnedPath):
    """A path whose file is already on its way. Reading it takes the bytes from `content`."""

    content: "Future[tuple[bytes, str]]"  # with their stamp
    owner: int  # the process that has the fetching thread


def pinned(path: str, version: Version | None = None) -> PinnedPath:
    """`path`, tied to the folder that it starts from now, and to `version` if one is given."""
    result = PinnedPath(path)
    result.folder = "" if os.path.isabs(path) else folder_of(path) or os.getcwd()
    result.version = version
    if "://" in path:
        result.options = dict(options_of(path))
    return result


def pinned_like(original: str, path: str) -> str:
    """A path that was derived from `original`, and so starts from the same folder."""
    if not isinstance(original, PinnedPath):
        return path
    result = PinnedPath(path)
    result.folder, result.version = original.folder, None
    if original.options:
        result.options = original.options
    return result


def folder_of(path: str) -> str:
    """Where a relative path starts. Empty means the process's own folder."""
    return path.folder if isinstance(path, PinnedPath) else working_folder.get()


def options_of(path: str) -> Mapping[str, Any]:
    return (path.options if isinstance(path, PinnedPath) else None) or storage_options.get()


def found_earlier(path: str) -> FileInfo | None:
    """What was at a remote path when it was pinned."""
    return path.found if isinstance(path, PinnedPath) else None


def changed_error(path: str) -> StorageError:
    return StorageError(
        f"{Place(path)} changed while it was being read",
        hint="Run it again once nothing writes to it.",
    )
