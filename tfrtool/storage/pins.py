"""Paths that keep meaning the same file, and the same version of it."""

import os
from typing import NamedTuple

from tfrtool.errors import Place, StorageError
from tfrtool.parallel import working_folder


class Version(NamedTuple):
    """What tells one version of a file from another."""

    stamp: str  # the size with the time of the last write, or with the store's own tag
    # A local file can be replaced by one with the same stamp. Then both of these change, while
    # chmod changes only the time, and a FUSE mount may change only the inode.
    inode: int = 0
    status_changed: int | None = None  # None if so recent that a replacement could share it

    def is_still(self, now: "Version") -> bool:
        same_time = self.status_changed is not None and self.status_changed == now.status_changed
        return self.stamp == now.stamp and (self.inode == now.inode or same_time)


class PinnedPath(str):
    """A path as the user wrote it, which remembers what it meant then.

    If it is relative, it starts from `folder` even after `os.chdir`. If it has a `version`, reading
    any other version of the file is an error. It pickles, so both hold on a cluster's workers.
    """

    folder: str
    version: Version | None


def pinned(path: str, version: Version | None = None) -> PinnedPath:
    """`path`, tied to the folder that it starts from now, and to `version` if one is given."""
    result = PinnedPath(path)
    result.folder = "" if os.path.isabs(path) else folder_of(path) or os.getcwd()
    result.version = version
    return result


def pinned_like(original: str, path: str) -> str:
    """A path that was derived from `original`, and so starts from the same folder."""
    if not isinstance(original, PinnedPath):
        return path
    result = PinnedPath(path)
    result.folder, result.version = original.folder, None
    return result


def folder_of(path: str) -> str:
    """Where a relative path starts. Empty means the process's own folder."""
    return path.folder if isinstance(path, PinnedPath) else working_folder.get()


def changed_error(path: str) -> StorageError:
    return StorageError(
        f"{Place(path)} changed while it was being read",
        hint="Run it again once nothing writes to it.",
    )
