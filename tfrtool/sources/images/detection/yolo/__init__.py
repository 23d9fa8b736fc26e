"""Boxes in YOLO's form: a text file for each picture, and often a data.yaml that names splits."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from tfrtool import storage
from tfrtool.errors import DataError, Place, UsageError, warn
from tfrtool.records.split_names import is_split_name
from tfrtool.sources.images.compact_strings import batches
from tfrtool.sources.images.detection import boxes
from tfrtool.sources.images.detection.yolo import label_files, paths, rows, settings, splits
from tfrtool.sources.images.detection.yolo.class_names import ClassNames, nearby_files
from tfrtool.sources.images.detection.yolo.label_files import LabelFiles
from tfrtool.sources.images.detection.yolo.settings import Settings
from tfrtool.sources.images.folder import has_image_name, is_clutter, name_as_text
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.sources.images.side_files import read_each
from tfrtool.text import counted

_FILES_SAMPLED = 50
_FILES_AT_ONCE = 1024


def matches(source: LabelSource) -> bool:
    if settings.is_yaml(source.root) or settings.is_yaml(source.path):
        return True
    if source.has_labels:
        return storage.is_folder(source.path) and _holds_text_and_no_xml(source.path)
    return source.options.type not in ("none", "text") and _is_dataset(source)


def _holds_text_and_no_xml(folder: str) -> bool:
    endings = {name[-4:].lower() for name in storage.walk(folder, is_clutter)}
    return ".txt" in endings and ".xml" not in endings


def _is_dataset(source: LabelSource) -> bool:
    """Whether a folder holds YOLO's labels. Class folders with such labels stay class folders."""
    folder = source.folder
    texts = list(islice(label_files.candidates(folder), _FILES_SAMPLED))
    if not texts:
        return False
    if label_files.has_parallel_folders(folder) or source.options.wants_boxes:
        return True
    sample = read_each(rows.read_text, [storage.join(folder.root, name) for name in texts])
    if not any(isinstance(text, str) and rows.START.match(text) for text in sample):
        return False
    parents = {name.rpartition("/")[0] for name in folder.names if has_image_name(name)}
    classes = {parent for parent in parents if not is_split_name(parent)}
    return len(classes) < 2 or settings.find(folder) is not None


def read(source: LabelSource) -> LabelledImages:
    source.refuse_list_flags()
    if source.has_labels and (settings.is_yaml(source.root) or settings.is_yaml(source.path)):
        hint = "Give only it and the output. For another folder's pictures, pass it to --classes."
        raise UsageError("YOLO's YAML file stands alone", hint=hint)
    if settings.is_yaml(source.root):
        given: Settings | None = Settings(source.root, source.options.encoding)
    else:
        given = None if source.has_labels else settings.find(source.folder)
    if given:
        located = splits.locate(given)
        if paths.absolute(located.root) != paths.absolute(source.root):
            source = source.at(located.root)
        files = LabelFiles(source.folder)
        names = ClassNames.from_settings(given, source)
        pictures = splits.named_pictures(located, source)
    else:
        files = LabelFiles(source.folder, source.path if source.has_labels else None)
        nearby = nearby_files(files.folder, source)
        if (classes := source.options.classes) and settings.is_yaml(classes):
            given = Settings(classes)
        else:
            given = next((each.settings for each in nearby if each.settings), None)
        names = ClassNames.from_nearby(nearby, source)
        pictures = splits.all_pictures(source.folder)
    reader = rows.RowReader(names, given.keypoint_values if given else 0)
    boxed = _boxed_images(pictures, files, reader, source)
    # Ultralytics turns a picture as its EXIF says before it lays the boxes on it.
    return boxes.list_boxed_images(boxed, names.ids, source.collector, box_frame="upright")


def _boxed_images(
    pictures: Iterable[splits.Picture],
    files: LabelFiles,
    reader: rows.RowReader,
    source: LabelSource,
) -> Iterator[boxes.BoxedImage]:
    counts: Counter[str] = Counter()
    for batch in batches(pictures, _FILES_AT_ONCE):
        names = [name_as_text(source.folder.names[picture.file]) for picture in batch]
        found = files.find(names)
        texts = read_each(rows.read_text, found)
        for picture, name, path, text in zip(batch, names, found, texts, strict=True):
            image = boxes.BoxedImage(name, size=boxes.IN_FRACTIONS, split=picture.split)
            try:
                if isinstance(text, DataError):
                    raise text
                if path and text:
                    reader.add_boxes(image, text, path)
            except DataError as error:
                source.collector.refuse(0, f"{error.place}: {error.reason}", name, error.hint)
                counts["bad"] += 1
            else:
                counts["boxed" if image.boxes else "empty" if path else "absent"] += 1
                yield image
    if counts and counts["absent"] == counts.total():
        hint = f"The boxes of {names[0]} would be in {files.expected(names[0])}."
        raise DataError("no picture has a YOLO label file", Place(source.path), hint=hint)
    if bare := counts["empty"] + counts["absent"]:
        warn(
            f"{source.path} has {counted(bare, 'image')} with no objects: {counts['empty']:,} with "
            f"an empty label file, and {counts['absent']:,} with none."
        )
    files.warn_of_unused()
    reader.warn_of_changes(source.path)
