"""Which pictures a dataset has, and the split of each."""

import posixpath
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from tfrtool import storage
from tfrtool.errors import DataError, MissingFileError, Place, warn
from tfrtool.records.split_names import splits_by_folder
from tfrtool.sources.images.compact_strings import AMBIGUOUS, batches
from tfrtool.sources.images.detection.yolo import paths
from tfrtool.sources.images.detection.yolo.settings import Settings
from tfrtool.sources.images.folder import ImageFolder, PathRule, has_image_name
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.textio.text_file import TextFile

_LINES_SAMPLED = 200


class Picture(NamedTuple):
    file: int  # its index in the folder's names
    split: str


class Part(NamedTuple):
    """A folder of a split's pictures, or a file that lists them."""

    split: str
    written: str  # as the settings give it
    path: str | None  # below the root; None if it is not there


class Located(NamedTuple):
    root: str  # the folder that holds all the pictures and labels
    parts: list[Part]
    assumed: list[str]


def all_pictures(folder: ImageFolder) -> Iterator[Picture]:
    """They are split if each lies in a folder with a split's name, as in `images/train/`."""
    files = _pictures_below("", folder)
    return map(Picture, files, splits_by_folder(folder.names[file] for file in files))


def _pictures_below(path: str, folder: ImageFolder) -> list[int]:
    start = f"{path}/" if path else ""
    names = enumerate(islice(folder.names, folder.listed_count))
    files = [file for file, name in names if name.startswith(start) and has_image_name(name)]
    return folder.in_name_order(files)


def locate(settings: Settings) -> Located:
    if not (splits := settings.splits):
        hint = "Add a line such as `train: images/train`, or pass this file to --classes."
        raise DataError("names no pictures", Place(settings.path), hint=hint)
    choices = [paths.find(written, settings.path, settings.base) for _, written in splits]
    if not (chosen := [found[0] for found in choices if found]):
        first = posixpath.normpath(posixpath.join(settings.base, splits[0][1]))
        raise MissingFileError(
            f"{settings.path}: there is no {first}, nor any other of its splits",
            hint="Correct its `path`, which starts from this file's folder. Or give the dataset's "
            "folder in its place, and this file in --classes.",
        )
    root = _common_root(chosen)
    parts, assumed = [], []
    for (split, written), found in zip(splits, choices, strict=True):
        parts.append(Part(split, written, paths.inside(found[0].path, root) if found else None))
        if found and (found[0].is_guess or len(found) > 1):
            assumed.append(f"{written} is {paths.shown(found[0].path, settings.path)}")
    return Located(paths.shown(root, settings.path), parts, assumed)


def _common_root(chosen: list[paths.Found]) -> str:
    homes = list(map(_home, chosen))
    root = homes[0]
    while not storage.is_root(root) and any(paths.inside(each, root) is None for each in homes):
        root = storage.split(root)[0]
    return root


def _home(found: paths.Found) -> str:
    """The folder that holds both a split's pictures and its labels."""
    if paths.inside(found.path, found.base) is not None:
        home = found.base
    else:
        home = storage.split(found.path)[0]
    if "images" in (paths.inside(found.path, home) or "").split("/"):
        return home
    parent, name = storage.split(home)
    while name not in ("images", ""):
        parent, name = storage.split(parent)
    return parent if name and storage.probe(storage.join(parent, "labels")) else home


def named_pictures(located: Located, source: LabelSource) -> Iterator[Picture]:
    source.collector.assumed += located.assumed
    for split, written, path in located.parts:
        if path is None:
            # Exports often name a test split that they do not have.
            if split == "test":
                warn(f"{source.path}: the split 'test' was left out, as there is no {written}.")
            else:
                hint = f"Correct or remove `{split}` in the settings."
                source.collector.refuse(0, f"the split {split!r} is not there", written, hint)
            continue
        files: Iterable[int]
        if storage.is_folder(storage.join(source.root, path)):
            files = _pictures_below(path, source.folder)
        else:
            files = _listed_pictures(path, source)
        count = 0
        for file in files:
            count += 1
            yield Picture(file, split)
        if not count:
            warn(f"{source.path}: the split {split!r} has no pictures in {written}.")


def _listed_pictures(path: str, source: LabelSource) -> Iterator[int]:
    """A line starts from the list's own folder, or else as the paths of a label list do."""
    folder, collector = source.folder, source.collector
    text = TextFile(storage.join(source.root, path), source.options.encoding)

    def lines() -> Iterator[tuple[int, str]]:
        numbered = enumerate((line.strip().strip('"') for line in text.lines()), 1)
        return ((number, line) for number, line in numbered if line)

    sample = [line for _, line in islice(lines(), _LINES_SAMPLED)]
    start, rule = path[: path.rfind("/") + 1], PathRule()
    if max(folder.find([start + line for line in sample], rule), default=0) < 0:
        start, rule = "", folder.choose_rule(sample)
    if rule.prefix:
        collector.assumed.append(f"'{rule.prefix}' in {path} stands for {folder.root}")
    if rule.parts:
        collector.assumed.append(f"the files in {path} lie in subfolders of {folder.root}")
    for batch in batches(lines()):
        files = folder.find([start + line for _, line in batch], rule)
        for (number, line), file in zip(batch, files, strict=True):
            if file >= 0:
                yield file
            else:
                fault = "several files match" if file == AMBIGUOUS else "no such file"
                collector.refuse(0, f"{fault} (line {number} of {path})", line)
