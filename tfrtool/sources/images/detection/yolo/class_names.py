"""What the class numbers in label files stand for, and which ids they get."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from tfrtool import storage
from tfrtool.errors import DataError, Place
from tfrtool.records.split_names import is_split_name
from tfrtool.sources.class_forms import parse_yolo_names
from tfrtool.sources.classes import number_classes, read_classes
from tfrtool.sources.images.detection.boxes import FIRST_BOX_CLASS
from tfrtool.sources.images.detection.yolo import paths, settings
from tfrtool.sources.images.detection.yolo.settings import Settings
from tfrtool.sources.images.folder import ImageFolder, is_clutter
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.textio.cells import as_integer

_NAME_LISTS = ("classes.txt", "_darknet.labels")


class Nearby(NamedTuple):
    """A file that may name the classes, with what else it says of the rows."""

    path: str
    distance: int  # how many folders above the label files it lies
    settings: Settings | None


class ClassNames:
    """`ids` grows as rows are read if nothing names the classes."""

    def __init__(self, names: Mapping[int, str] | None, origin: str, source: LabelSource) -> None:
        self._names, self._origin = names, origin
        self.ids = {name: number + FIRST_BOX_CLASS for number, name in (names or {}).items()}
        if names is None:
            source.collector.assumed.append("the classes have only numbers (see --classes)")

    @classmethod
    def from_settings(cls, given: Settings, source: LabelSource) -> Self:
        """The dataset's own names. --classes then gives them other ids, as it does for COCO."""
        if (names := _names_in(given)) is None:
            return cls._from_option(source)
        result = cls(names, given.path, source)
        if source.options.classes:
            result.ids = source.box_numbering().assign(names.values(), given.path)
        else:
            _say_ids_move(source)
        return result

    @classmethod
    def from_nearby(cls, nearby: Sequence[Nearby], source: LabelSource) -> Self:
        """The names in --classes, or else in the nearest files, which must agree."""
        named = [each for each in nearby if not each.settings or each.settings.names]
        if source.options.classes or not named:
            return cls._from_option(source)
        found = {
            each.path: (each.settings and _names_in(each.settings)) or _names_in_list(each.path)
            for each in named
            if each.distance == named[0].distance
        }
        path = max(found, key=lambda each: len(found[each]))
        for other, names in found.items():
            if not names.items() <= found[path].items():
                reason = f"names the classes otherwise than {path}"
                raise DataError(reason, Place(other), hint="Choose one with --classes.")
        source.collector.assumed.append(f"{path} names the classes")
        _say_ids_move(source)
        return cls(found[path], path, source)

    @classmethod
    def _from_option(cls, source: LabelSource) -> Self:
        _say_ids_move(source)
        path = source.options.classes
        return cls(_names_in_list(path) if path else None, path or "", source)

    def name(self, cell: str) -> str:
        if (number := as_integer(cell)) is None or not 0 <= number < 2**31:
            raise ValueError(f"{cell[:40]!r} is not a class number")
        if self._names is None:
            self.ids[str(number)] = number + FIRST_BOX_CLASS
            return str(number)
        if number not in self._names:
            reason = f"{self._origin} has no name for class {number}"
            raise DataError(reason, hint="YOLO counts its classes from 0.")
        return self._names[number]


def _say_ids_move(source: LabelSource) -> None:
    source.collector.assumed.append("each class id is its YOLO number plus 1, to start at 1")


def _names_in_list(path: str) -> dict[int, str]:
    """A class file's names by YOLO's numbers. A label map, which counts from 1, is one ahead."""
    names = read_classes(path, 0).names()
    return names if 0 in names else {number - 1: name for number, name in names.items()}


def _names_in(given: Settings) -> dict[int, str] | None:
    if not given.names:
        return None
    if isinstance(given.names, str):
        if not (found := paths.find(given.names, given.path)):
            reason = f"its `names` is {given.names[:60]!r}, which is neither a list nor a file"
            hint = "Write `names: [cat, dog]`, or lines such as `0: cat`, with the space."
            raise DataError(reason, Place(given.path), hint=hint)
        return _names_in_list(found[0].path)
    names = number_classes(parse_yolo_names(given.names, given.path), given.path, 0).names()
    if given.class_count not in (None, len(names)):
        reason = f"its nc is {given.class_count}, but it has {len(names)} names"
        raise DataError(reason, Place(given.path), hint="Correct one of them.")
    if min(names) < 0:
        raise DataError("a class number is below 0", Place(given.path), hint="Count from 0.")
    return names


def nearby_files(labels: ImageFolder, source: LabelSource) -> list[Nearby]:
    """The files that may name the classes, nearest first."""
    return [
        Nearby(path, distance, Settings(path) if settings.is_yaml(path) else None)
        for distance, path in _places(labels, source)
        if not settings.is_yaml(path) or settings.names_classes(path)
    ]


def _places(labels: ImageFolder, source: LabelSource) -> Iterator[tuple[int, str]]:
    among_labels = sorted(filter(_may_name_classes, labels.names))
    yield from ((0, storage.join(labels.root, name)) for name in among_labels)
    folder = paths.absolute(labels.root)
    # The dataset's root is above `labels/`, `labels/train/` or `train/labels/`.
    for distance in (1, 2):
        parent, name = storage.split(folder)
        is_part = name == "labels" or is_split_name(name) or (distance == 1 and source.has_labels)
        if not is_part or storage.is_root(parent):
            break
        folder = parent
        for entry in storage.list_folder(folder):
            if not entry.is_folder and _may_name_classes(storage.split(entry.path)[1]):
                yield distance, paths.shown(entry.path, labels.root)
    if labels is not source.folder:
        among_pictures = sorted(filter(_may_name_classes, source.folder.names))
        yield from ((3, storage.join(source.root, name)) for name in among_pictures)


def _may_name_classes(path: str) -> bool:
    name = path.rpartition("/")[2]
    is_usual = name in _NAME_LISTS or name.endswith((".names", ".yaml", ".yml"))
    return is_usual and not is_clutter(name)
