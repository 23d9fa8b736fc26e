"""Which text file holds a picture's labels."""

import re
from array import array
from collections.abc import Iterator, Sequence

from tfrtool import storage
from tfrtool.errors import warn
from tfrtool.records.split_names import USUAL_SPLITS
from tfrtool.sources.images.collector import FirstFew
from tfrtool.sources.images.folder import EXACTLY, ImageFolder, name_as_text
from tfrtool.text import counted

# The last `images` folder of a picture's path becomes `labels`. Darknet also has `JPEGImages`.
_IMAGES = re.compile(r"(.*/|)(images|JPEGImages)/")
_LABELS = re.compile(r"(.*/|)labels/")
_OTHER_TEXT = re.compile(rf"(.*/|)(classes|readme.*|license|{'|'.join(USUAL_SPLITS)})\.txt", re.I)


def candidates(folder: ImageFolder) -> Iterator[str]:
    """The names in a folder that may be label files."""
    return filter(_may_hold_labels, folder.names)


def _may_hold_labels(name: str) -> bool:
    return name.endswith(".txt") and not _OTHER_TEXT.fullmatch(name)


def has_parallel_folders(folder: ImageFolder) -> bool:
    return any(map(_LABELS.match, candidates(folder))) and any(map(_IMAGES.match, folder.names))


class LabelFiles:
    """They lie in `labels` if it is given, and else in a parallel folder or beside the pictures."""

    def __init__(self, pictures: ImageFolder, labels: str | None = None) -> None:
        self._is_apart = labels is not None
        self.folder = pictures if labels is None else ImageFolder(labels)
        self._used = array("I")

    def find(self, pictures: Sequence[str]) -> list[str | None]:
        """The path of each picture's label file, or None if it has none."""
        files = self.folder.find(list(map(self._usual_name, pictures)), EXACTLY)
        beside = self.folder.find(list(map(_text_name, pictures)), EXACTLY)
        files = [file if file >= 0 else other for file, other in zip(files, beside, strict=True)]
        self._used.extend(file for file in files if file >= 0)
        names, root = self.folder.names, self.folder.root
        return [storage.join(root, names[file]) if file >= 0 else None for file in files]

    def expected(self, picture: str) -> str:
        return storage.join(self.folder.root, self._usual_name(picture))

    def _usual_name(self, picture: str) -> str:
        name = _text_name(picture)
        images = None if self._is_apart else _IMAGES.match(name)
        return f"{images[1]}labels/{name[images.end() :]}" if images else name

    def warn_of_unused(self) -> None:
        """Such a file's picture may have been renamed, and then seems to have no objects."""
        served = {self.folder.names[file].rpartition("/")[0] for file in self._used}
        unused = FirstFew(
            name_as_text(name)
            for name in self.folder.names_other_than(self._used)
            if _may_hold_labels(name.lower())
            and (self._is_apart or _LABELS.match(name) or name.rpartition("/")[0] in served)
        )
        if unused.count:
            files = counted(unused.count, "label file")
            warn(f"no picture was found for {files} in {self.folder.root}: {unused}.")


def _text_name(picture: str) -> str:
    return f"{picture.rpartition('.')[0]}.txt"
