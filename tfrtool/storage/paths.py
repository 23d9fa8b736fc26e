"""Taking paths and URLs apart and putting them together. No store is asked."""

import os
import posixpath

from tfrtool.storage.pins import pinned_like
from tfrtool.storage.urls import is_url, split_tail, without_tail


def join(folder: str, name: str) -> str:
    if not is_url(folder):
        return pinned_like(folder, os.path.join(folder, name))
    start, tail = split_tail(folder)
    return pinned_like(folder, posixpath.join(start, name) + tail)


def with_suffix(path: str, suffix: str) -> str:
    """The path of the file whose name is this one's followed by `suffix`."""
    start, tail = split_tail(path)
    return pinned_like(path, start + suffix + tail)


def split(path: str) -> tuple[str, str]:
    """The folder and the name. The folder keeps a URL's tail, for `join` to put back."""
    if not is_url(path):
        folder, name = os.path.split(path)
        return pinned_like(path, folder), name
    start, tail = split_tail(path)
    folder, _, name = start.rpartition("/")
    return pinned_like(path, (f"{folder}/" if folder.endswith("/") else folder) + tail), name


def is_root(folder: str) -> bool:
    """Whether this is the top of a whole file system."""
    if is_url(folder):
        return not without_tail(folder).partition("://")[2].strip("/")
    path = os.path.abspath(folder)
    return os.path.dirname(path) == path
