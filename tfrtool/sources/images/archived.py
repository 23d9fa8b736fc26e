"""What IMAGES, LABELS, --classes and --masks mean when they name an archive, or lie in one."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from tfrtool import storage
from tfrtool.errors import UsageError, warn
from tfrtool.records.split_names import USUAL_SPLITS
from tfrtool.sources.images.detection.yolo.settings import is_yaml
from tfrtool.sources.images.folder import has_image_name, is_clutter, paths_in
from tfrtool.sources.images.label_source import LabelSource

_LABELS_LOOKED_AT = 1 << 16  # bytes


def enter_archives(source: LabelSource) -> LabelSource:
    """The same source, with every path written out so that `storage` finds it."""
    options, labels = source.options, source.path if source.has_labels else None
    named = [path for path in (source.root, labels, options.classes, options.masks) if path]
    archives = dict.fromkeys(filter(None, map(_archive_of, named)))
    if not archives:
        return source
    for archive in archives:
        storage.open_archive(archive)
    root = _locate(source.root)
    labels, classes, masks = (
        path and _unwrapped(_locate(path, root), lambda folder: False)
        for path in (labels, options.classes, options.masks)
    )

    if labels and is_yaml(labels) and storage.archive_around(labels) == root:
        root, labels = labels, None  # YOLO's settings take the place of IMAGES

    def is_meant(folder: str) -> bool:
        """Whether a lone folder is part of the pictures' paths or a class, and so no wrapping."""
        if labels:
            return _starts_paths(storage.split(folder)[1], labels)
        may_be_class = not (masks or options.type in ("none", "text") or _is_namesake(folder))
        return may_be_class and all(map(has_image_name, _names_in(folder)))

    root = _unwrapped(root, is_meant)
    if storage.archive_around(root) and storage.is_folder(root):
        _refuse_inner_archives(root)
    return LabelSource([root], labels, replace(options, classes=classes, masks=masks))


def _archive_of(path: str) -> str | None:
    return storage.archive_around(storage.as_folder(path))


def _locate(path: str, images: str = "") -> str:
    """Find a path that leaves out the archive's wrapping folder, or the archive of `images`."""
    if archive := storage.archive_around(path):
        inside = _find_inside(path[len(archive) :].lstrip("/\\"), archive)
    elif (archive := _archive_of(images)) and not (os.path.isabs(path) or storage.is_url(path)):
        inside = _find_inside(path, archive, images)
        if storage.exists(path):
            if inside:
                warn(f"{path} is read from outside the archive. For the one inside, name {inside}.")
            return path
    else:
        return path
    if inside and storage.has_archive_name(inside) and not storage.is_folder(inside):
        raise _nested_error(inside)
    return inside or path


def _find_inside(name: str, archive: str, *nearer: str) -> str | None:
    folders = [*nearer, storage.as_folder(archive), *_wrappings(archive)]
    return next(filter(storage.exists, (storage.join(each, name) for each in folders)), None)


def _refuse_inner_archives(root: str) -> None:
    """Refuse a folder whose pictures can only be in further archives, as some of Kaggle's are."""
    inner = next(filter(storage.has_archive_name, _names_in(root)), None)
    if inner and not any(map(has_image_name, storage.walk(root, is_clutter))):
        raise _nested_error(storage.join(root, inner))


def _nested_error(path: str) -> UsageError:
    hint = f"Unpack {storage.archive_around(path)} first."
    return UsageError(f"{path} is an archive inside an archive", hint=hint)


def _unwrapped(path: str, is_meant: Callable[[str], bool]) -> str:
    """For a whole archive, the folder that the user would name after unpacking it."""
    top = folder = storage.as_folder(path)
    if top != path:
        for inner in _wrappings(path):
            is_split = storage.split(inner)[1].lower() in USUAL_SPLITS and not _is_namesake(inner)
            if is_split or is_meant(inner):
                break
            folder = inner
    if folder != top:
        warn(f"all of {path} lies in one folder, so {folder} is read.")
    return folder


def _wrappings(archive: str) -> Iterator[str]:
    """The archive's top folder if nothing lies beside it, then the same for that folder."""
    folder = storage.as_folder(archive)
    while len(names := list(islice(_names_in(folder), 2))) == 1:
        if not storage.is_folder(folder := storage.join(folder, names[0])):
            return
        yield folder


def _names_in(folder: str) -> Iterator[str]:
    return (storage.split(path)[1] for path in paths_in(folder))


def _is_namesake(folder: str) -> bool:
    """Whether a folder has the name of its archive, as when `train/` was packed as `train.zip`."""
    archive = storage.archive_around(folder) or ""
    return storage.split(archive)[1].rpartition(".")[0] == storage.split(folder)[1]


def _starts_paths(folder_name: str, labels: str) -> bool:
    if not storage.size_of(labels):  # a folder, or a pipe that can be read only once
        return False
    start = storage.read_bytes(labels, _LABELS_LOOKED_AT).replace(b"\0", b"")  # as in UTF-16
    pattern = rb"(?<![\w./\\-])(\.[/\\])?%s[/\\]" % re.escape(os.fsencode(folder_name))
    return re.search(pattern, start) is not None
