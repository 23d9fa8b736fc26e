"""Listing a folder of pictures once, and finding the file that a path in the labels means."""

import os
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfrtool import storage
from tfrtool.errors import DataError, MissingFileError, UsageError
from tfrtool.images.formats import image_format
from tfrtool.sources.images.compact_strings import MISSING, Lookup, Strings

# This includes formats that we cannot decode, so that such files are reported and not ignored.
IMAGE_EXTENSION = (
    r"\.(?i:jpe?g|jpe|jfif|a?png|gif|bmp|dib|webp|tiff?|hei[cf]|hif|avif|jp2|j2k|jxl|p[bgpn]m|tga"
    r"|ico|pcx|psd|qoi|dds|svg|exr|dcm|dng|cr[23]|nef|arw|orf|raf|rw2)"
)

# Any other file is opened to see whether it is a picture under an odd name.
_NOT_PICTURES = (".txt", ".xml", ".json", ".csv", ".md", ".npy", ".mat", ".yaml", ".html")
_IMAGE_NAME = re.compile(IMAGE_EXTENSION + "$")
_EXTENSIONS = re.compile(IMAGE_EXTENSION + "\0")
_CAPTION_NUMBER = re.compile("#[0-9]+$")  # as in Flickr8k's `a.jpg#0`
_CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"}
_CLUTTER_ENDS = {"$", *(end for name in _CLUTTER for end in (name[-1], name[-1].upper()))}
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|[a-z][a-z0-9]*:/|~/")
_DOT_OR_DOUBLE_SLASH = re.compile(r"(?<![^/])\./+|(?<=[^:]/)/+")
_RULE_SAMPLE = 200
_NAMES_ARE_UTF8 = sys.getfilesystemencoding() == "utf-8"


def has_image_name(path: str) -> bool:
    return _IMAGE_NAME.search(path) is not None


def name_as_text(name: str) -> str:
    """A name from the file system as text, the same in every locale."""
    if _NAMES_ARE_UTF8:
        return name
    try:
        return os.fsencode(name).decode()
    except UnicodeError:
        return name


def is_clutter(name: str) -> bool:
    if name[-1] not in _CLUTTER_ENDS:  # a quick answer, since this is asked of every file
        return name[0] == "."
    return name[0] == "." or name.lower() in _CLUTTER or name.endswith("_$folder$")


def paths_in(folder: str) -> Iterator[str]:
    """The files and folders directly in a folder, without clutter."""
    paths = storage.starting_with(folder, "")
    return (path for path in paths if not is_clutter(storage.split(path)[1]))


def _tidy(path: str) -> str:
    path = path.replace("\\", "/")
    return _DOT_OR_DOUBLE_SLASH.sub("", path) if "./" in path or "//" in path else path


def _tidy_all(paths: Sequence[str]) -> list[str]:
    joined = "\0".join(paths)
    is_tidy = not ("\\" in joined or "./" in joined or "//" in joined)
    return list(paths if is_tidy else map(_tidy, paths))


def _fold(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


class _Leniency(NamedTuple):
    notice: str
    without_extension: bool = False
    folded: bool = False
    numbered: bool = False

    def file_keys(self, parts: int, names: list[str]) -> list[str]:
        """The text to look each file up by: the last `parts` parts of its path, or all if 0."""
        if not _NAMES_ARE_UTF8:
            names = list(map(name_as_text, names))
        if parts:
            names = ["/".join(name.split("/")[-parts:]) for name in names]
        if self.without_extension:  # a slash takes its place, so that only pictures are found
            names = _EXTENSIONS.sub("/\0", "\0".join([*names, ""])).split("\0")[:-1]
        return list(map(_fold, names)) if self.folded else names

    def path_keys(self, paths: list[str]) -> list[str]:
        """What `file_keys` gives for the files that these paths mean."""
        if self.numbered:
            paths = [_CAPTION_NUMBER.sub("", path) for path in paths]
        if self.without_extension:
            paths = [f"{path}/" for path in paths]
        return list(map(_fold, paths)) if self.folded else paths


NO_EXTENSION = "paths lack their extension"
_LENIENCIES = (
    _Leniency(""),
    _Leniency("a # and a number after a path are no part of it", numbered=True),
    _Leniency(NO_EXTENSION, without_extension=True),
    _Leniency("paths differ from the files in letter case or Unicode form", folded=True),
    _Leniency("paths lack their extension, and differ in letter case or Unicode form", True, True),
)


class PathRule(NamedTuple):
    """How the paths of one list relate to the folder.

    One rule holds for the whole list, so that a missing `val/1.jpg` is never taken for some other
    `1.jpg`.
    """

    prefix: str = ""  # removed from the paths that start with it
    parts: int = 0  # if not 0, a path gives only this many of the last parts of a file's path
    lenient: bool = True  # whether extensions may be missing, and letter case may differ


EXACTLY = PathRule(lenient=False)


class ImageFolder:
    """`names` are the files below `root`. Files found elsewhere follow from `listed_count`."""

    def __init__(self, root: str, is_listed: bool = True) -> None:
        """Without `is_listed` it starts with no names, for a caller that adds its own."""
        self.root = storage.as_folder(root)
        self.names = Strings(_files_below(self.root) if is_listed else ())
        self.listed_count = len(self.names)
        self._lookups: dict[tuple[bool, bool, int], Lookup] = {}
        self._elsewhere: dict[str, dict[str, int]] = {}

    def find(
        self, paths: Sequence[str], rule: PathRule, notices: set[str] | None = None
    ) -> list[int]:
        """For each path its index in `names`, or MISSING or AMBIGUOUS."""
        return list(self.find_all(paths, rule, notices).tolist())

    def find_all(
        self, paths: Sequence[str], rule: PathRule, notices: set[str] | None = None
    ) -> NDArray[Any]:
        """The same as an array, which is quicker for many paths."""
        tidy = _tidy_all(paths)
        keys = [path.removeprefix(rule.prefix) for path in tidy] if rule.prefix else tidy
        found = np.full(len(paths), MISSING)
        for leniency in _LENIENCIES if rule.lenient else _LENIENCIES[:1]:
            if not len(pending := np.flatnonzero(found == MISSING)):
                break
            wanted = keys if len(pending) == len(keys) else [keys[at] for at in pending.tolist()]
            indexes = self._lookup(leniency, rule.parts).find(leniency.path_keys(wanted))
            found[pending] = indexes
            if not leniency.notice:
                absent = pending[indexes == MISSING]
                found[absent] = [self._find_elsewhere(tidy[at]) for at in absent.tolist()]
            elif notices is not None and indexes.max() >= 0:
                notices.add(leniency.notice)
        return found

    def rule_makers(self) -> list[Callable[[Sequence[str]], PathRule]]:
        """Ways to make a rule from sample paths. Each costs more than the last on a big folder."""
        return [partial(self._prefix_rule, False), partial(self._prefix_rule, True), _deeper_rule]

    def choose_rule(self, paths: Iterable[str]) -> PathRule:
        sample = list(islice(paths, _RULE_SAMPLE))
        for make_rule in self.rule_makers():
            rule = make_rule(sample)
            if any(index != MISSING for index in self.find(sample, rule)):
                return rule._replace(lenient=True)
        return PathRule()

    def subfolders(self) -> list[str]:
        entries = storage.list_folder(self.root)
        names = (storage.split(entry.path)[1] for entry in entries if entry.is_folder)
        return [name for name in names if not is_clutter(name)]

    def is_picture(self, name: str) -> bool:
        """Judge by the name, or else by the first bytes."""
        if has_image_name(name):
            return True
        path = storage.join(self.root, name)
        if name.lower().endswith(_NOT_PICTURES) or not storage.size_of(path):
            return False
        try:
            return image_format(storage.read_bytes(path, 64)) is not None
        except DataError:  # an archive's unreadable member counts, so that it is reported
            return True

    def in_name_order(self, files: Iterable[int]) -> list[int]:
        """Sort indexes into `names`, in the same way in every locale."""
        return sorted(files, key=lambda file: name_as_text(self.names[file]))

    def names_other_than(self, files: Sequence[int]) -> Iterator[str]:
        """The names below the root that are at none of these indexes."""
        is_other = np.ones(len(self.names), bool)
        is_other[np.asarray(files)] = False
        return chain.from_iterable(
            self.names.batches(np.flatnonzero(is_other[: self.listed_count]))
        )

    def _prefix_rule(self, lenient: bool, paths: Sequence[str]) -> PathRule:
        plain = PathRule(lenient=lenient)
        cuts = [
            (path[:cut], path[cut:])
            for path in set(map(_tidy, paths))
            for cut in (0, *(match.end() for match in re.finditer("/", path)))
        ]
        found = self.find([rest for _, rest in cuts], plain)
        votes = Counter(
            prefix
            for (prefix, _), index in zip(cuts, found, strict=True)
            if 0 <= index < self.listed_count
        )
        prefixes = [p for p in votes if votes[p] > 2 * votes[""] or _ABSOLUTE.match(p)]
        return plain._replace(prefix=min(prefixes, key=lambda p: (-votes[p], p), default=""))

    def _lookup(self, leniency: _Leniency, parts: int) -> Lookup:
        kind = leniency.without_extension, leniency.folded, parts
        if kind not in self._lookups:
            keys_of = partial(leniency.file_keys, parts)
            self._lookups[kind] = Lookup(self.names, keys_of, self.listed_count)
        return self._lookups[kind]

    def _find_elsewhere(self, path: str) -> int:
        """Find a file that was not listed, as its path is absolute, above the root or hidden."""
        is_beyond = path.startswith(".") or "/." in path or _ABSOLUTE.match(path)
        if not (is_beyond or (not self.listed_count and storage.is_root(self.root))):
            return MISSING
        parent, name = storage.split(path)
        if parent not in self._elsewhere:
            folder = storage.join(self.root, parent)
            entries = storage.starting_with(folder, "") if storage.is_folder(folder) else []
            self._elsewhere[parent] = {storage.split(entry)[1]: MISSING for entry in entries}
        known = self._elsewhere[parent]
        if known.get(name) == MISSING:
            known[name] = len(self.names)
            self.names.extend([path])
        return known.get(name, MISSING)


def _files_below(root: str) -> Iterable[str]:
    if storage.is_web(root):
        hint = "Download the pictures, or give a bucket's URL."
        raise MissingFileError(f"{root}: a web server's folder cannot be listed", hint=hint)
    if not (found := storage.info(root)):
        what = "archive" if storage.has_archive_name(root) else "folder"
        raise MissingFileError(f"there is no {what} {root}", hint="Check the path.")
    if not found.is_folder:
        raise UsageError(f"{root} is not a folder", hint="The folder of images comes first.")
    return () if storage.is_root(root) else storage.walk(root, is_clutter)


def _deeper_rule(paths: Sequence[str]) -> PathRule:
    depths = Counter(_tidy(path).count("/") + 1 for path in paths)
    return PathRule(parts=depths.most_common(1)[0][0] if depths else 0)
