"""Captions in a text file beside each picture: `a.txt` for `a.jpg`."""

import posixpath
from collections.abc import Iterable, Iterator
from functools import partial

from tfrtool import storage
from tfrtool.errors import DataError, Place, UsageError, warn
from tfrtool.records.split_names import USUAL_SPLITS
from tfrtool.sources.images import class_folders
from tfrtool.sources.images.captioning.captions import (
    CaptionNoteReader,
    caption_note,
    refuse_class_flags,
)
from tfrtool.sources.images.collector import FirstFew
from tfrtool.sources.images.compact_strings import batches
from tfrtool.sources.images.folder import EXACTLY, ImageFolder, has_image_name, name_as_text
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.sources.images.side_files import read_each
from tfrtool.text import counted
from tfrtool.textio.text_file import read_short_text

_ADVICE = "To store the .txt file beside each image as its caption, pass --label-type text."


def matches(source: LabelSource) -> bool:
    """Without --label-type text this matches too, but only so as to point to that flag."""
    options, folder = source.options, source.folder
    if source.has_labels or options.type not in (None, "text") or options.wants_boxes:
        return False
    if not any(name.endswith((".txt", ".TXT")) for name in folder.names):
        return False
    pictures = (index for index, name in enumerate(folder.names) if has_image_name(name))
    return any(text for _, text in _pairs(folder, pictures))


def read(source: LabelSource) -> LabelledImages:
    folder, collector = source.folder, source.collector
    tops = {_top_folder(name) for name in folder.names if has_image_name(name)}
    if source.options.type != "text":
        if tops == {""} and not source.options.wants_masks:
            raise DataError("has images but no class folders", Place(folder.root), hint=_ADVICE)
        warn(f"{_ADVICE} If it holds YOLO's boxes, pass --layout detection.")
        return class_folders.read(source)
    refuse_class_flags(source)
    has_splits = all(top.lower() in USUAL_SPLITS for top in tops)
    found = (index for index, name in enumerate(folder.names) if folder.is_picture(name))
    pictures = folder.in_name_order(found)
    read_caption, empty = partial(read_short_text, encoding=source.options.encoding), FirstFew()
    for pairs in batches(_pairs(folder, pictures)):
        captions = read_each(read_caption, [path for _, path in pairs])
        for (index, _), caption in zip(pairs, captions, strict=True):
            name = name_as_text(folder.names[index])
            if caption is None:
                collector.refuse(0, "it has no .txt file", name)
            elif isinstance(caption, DataError):
                collector.refuse(0, caption.reason, name, caption.hint)
            else:
                if not caption:
                    empty.add(name)
                note = caption_note([caption], _top_folder(name) if has_splits else "")
                collector.add_found([index], [0], [note])
    listing = collector.checked_listing(CaptionNoteReader())
    if empty.count:
        warn(f"the caption of {counted(empty.count, 'image')} is empty: {empty}.")
    return LabelledImages(listing, {}, collector.skipped, has_splits)


def lie_elsewhere(source: LabelSource) -> bool:
    return source.options.type == "text" and source.has_labels and storage.is_folder(source.path)


def refuse_folder(source: LabelSource) -> LabelledImages:
    hint = "Put each .txt file beside its image, and leave this folder out of the command."
    raise UsageError(f"{source.path} is a folder, and captions are not read from one", hint=hint)


def _top_folder(name: str) -> str:
    return name.partition("/")[0] if "/" in name else ""


def _pairs(folder: ImageFolder, pictures: Iterable[int]) -> Iterator[tuple[int, str | None]]:
    """Each picture with the path of its text file, if it has one."""
    for batch in batches(pictures):
        names = [name_as_text(folder.names[index]) for index in batch]
        stems = [posixpath.splitext(name)[0] for name in names]
        spellings = (stems, ".txt"), (stems, ".TXT"), (names, ".txt")
        found = [
            folder.find([start + end for start in starts], EXACTLY) for starts, end in spellings
        ]
        for index, *files in zip(batch, *found, strict=True):
            text = next((folder.names[file] for file in files if file >= 0), None)
            yield index, text and storage.join(folder.root, text)
