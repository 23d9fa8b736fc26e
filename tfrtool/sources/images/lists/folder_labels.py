"""Labels for a list that has only paths, as Food-101's and CUB's do: each picture's folder."""

from collections.abc import Iterator, Mapping
from itertools import chain, takewhile
from operator import add

import numpy as np

from tfrtool.records.split_names import USUAL_SPLITS
from tfrtool.sources.classes import Numbering
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.compact_strings import Strings
from tfrtool.sources.images.folder import name_as_text
from tfrtool.sources.images.labels import folder_as_label

_NO_CLASS = {*USUAL_SPLITS, "..", "data", "image", "images", "img", "imgs", "jpegimages", "jpg"}


def class_path(path: str) -> list[str]:
    """The folders on a picture's path, without those at the start that cannot name a class."""
    parts = path.replace("\\", "/").split("/")[:-1]
    while parts and (parts[0] in ("", ".") or parts[0].casefold() in _NO_CLASS):
        del parts[0]
    return parts


def label_by_folder(collector: Collector, numbering: Numbering, is_asked_for: bool) -> None:
    """Put its folder in each note, as the label. One folder for all is taken only if asked for."""

    def folders() -> Iterator[str]:
        names = chain.from_iterable(collector.folder.names.batches(collector.files))
        return (name[: name.rfind("/") + 1] for name in names)

    paths = {folder: class_path(name_as_text(folder)) for folder in set(folders())}
    different = set(map(tuple, paths.values())) - {()}
    hint = "Name the labels' column in --label-column, or pass --label-type none."
    if len(different) == 1 and not is_asked_for:
        hint += " With --label-type name, the folder is the label."
        paths = {folder: [] for folder in paths}
    elif different:
        collector.assumed.append("each picture's folder is its label")
    levels = zip(*(path[:-1] for path in different), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    known = [numbering.pinned or {}, *numbering.other_names]
    labels = {folder: _name(path, shared, known) for folder, path in paths.items()}
    collector.notes = Strings(map(add, map(labels.__getitem__, folders()), collector.notes))
    if not all(labels.values()):
        is_loose = np.array([not labels[folder] for folder in folders()])
        collector.take_back(is_loose, "no label", hint)


def _name(path: list[str], shared: int, known: list[Mapping[str, int]]) -> str:
    """The path as the class file has it, or else without the `shared` folders at its start."""
    endings = [lead + "/".join(path[cut:]) for cut in range(len(path)) for lead in ("", "/")]
    listed = (ending for ending in endings if any(ending in names for names in known))
    return folder_as_label(next(listed, "/".join(path[shared:])))
