"""A folder of masks that are named after their pictures."""

import copy
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

import numpy as np

from tfrtool import storage
from tfrtool.errors import UsageError, warn
from tfrtool.records.split_names import splits_by_folder
from tfrtool.sources.images.collector import Collector, FirstFew
from tfrtool.sources.images.compact_strings import Strings
from tfrtool.sources.images.folder import ImageFolder, has_image_name, is_clutter, name_as_text
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.sources.images.segmentation.mask_classes import MaskClasses, mask_classes, read_colours
from tfrtool.sources.images.segmentation.mask_names import mask_beside_picture, mask_folders
from tfrtool.sources.images.segmentation.mask_notes import MaskNoteReader, Unlabelled, mask_note
from tfrtool.sources.images.segmentation.mask_pairs import MaskPairs
from tfrtool.text import counted, listed

_IF_CLASSES = "If they are classes, pass --label-type name."


def matches(source: LabelSource) -> bool:
    if source.has_labels:
        return _holds_masks(source)
    return source.options.wants_masks and source.options.type in (None, "none")


def is_whole_dataset(source: LabelSource) -> bool:
    """Whether IMAGES holds masks as well as pictures, so that its folders are no classes."""
    if source.has_labels or source.options.type:
        return False
    return bool(mask_folders(source.folder.names) or mask_beside_picture(source.folder))


def refuse_whole_dataset(source: LabelSource) -> NoReturn:
    _refuse_two_folders(source)
    example = min(mask_folders(source.folder.names), default=mask_beside_picture(source.folder))
    hint = f"Pass --layout segmentation to pair them. {_IF_CLASSES}"
    raise UsageError(f"{source.root} holds images and their masks, such as {example}", hint=hint)


def _refuse_two_folders(source: LabelSource) -> None:
    """Where the pictures have a folder to themselves, it must be named, since others may differ."""
    folders = mask_folders(source.folder.names)
    if len(set(folders.values())) == 1 or any("/" not in each for each in folders):
        masks, pictures = (storage.join(source.folder.root, each) for each in min(folders.items()))
        hint = f"Give {pictures} --masks {masks}. {_IF_CLASSES}"
        raise UsageError(f"{source.root} has a folder of images and one of masks", hint=hint)


def _holds_masks(source: LabelSource) -> bool:
    """Whether LABELS is a folder of pictures, and not of VOC's or YOLO's files with a few."""
    if not storage.is_folder(source.path):
        return False
    kinds: Counter[str] = Counter()
    for name in storage.walk(source.path, is_clutter):
        if name.lower().endswith(".xml"):
            return False
        kinds["picture" if has_image_name(name) else name[-4:].lower()] += 1
    if kinds[".txt"] and storage.identity(source.path) == storage.identity(source.root):
        return False
    return kinds["picture"] >= max(1, kinds[".txt"])


def read(source: LabelSource) -> LabelledImages:
    """Read every picture that is no mask. Subfolders such as train and val are splits."""
    options, root = source.options, source.options.masks
    if any(options.columns):
        raise UsageError("these flags need a list", hint="Name it before the output.")
    if source.has_labels and root:
        raise UsageError(f"both {source.path} and --masks name masks", hint="Leave one out.")
    if source.has_labels:
        root = source.path
    elif not root:
        _refuse_two_folders(source)
    classes, collector = mask_classes(source), source.collector
    pairs = MaskPairs(source.folder, masks_folder(source, root), options.mask_suffix)
    splits = splits_by_folder(source.folder.names[index] for index in pairs.pictures)
    collector.add_found(pairs.pictures, [0] * len(splits), splits)
    pictures = LabelledImages(collector.listing(Unlabelled()), {}, [], any(splits))
    images = with_masks(pictures, pairs, classes, source)
    if (unused := FirstFew(pairs.masks_without_picture())).count:
        warn(f"left out {counted(unused.count, 'mask')} of no image in {source.root}: {unused}.")
    return images


def read_beside(
    read_labels: Callable[[LabelSource], LabelledImages], source: LabelSource
) -> LabelledImages:
    """Read another kind of labels, and add each picture's mask.

    `--classes` is for the masks if it has colours, and otherwise for those labels.
    """
    options, for_labels = source.options, copy.copy(source)
    if classes := options.classes and read_colours(options.classes):
        for_labels.options = replace(options, classes=None)
    images = read_labels(for_labels)
    pairs = MaskPairs(images.listing, masks_folder(source, options.masks), options.mask_suffix)
    return with_masks(images, pairs, classes or MaskClasses({}, {}), source)


def masks_folder(source: LabelSource, root: str | None) -> ImageFolder:
    """Where no folder is named for them, the masks lie among the pictures."""
    return ImageFolder(root) if root else source.folder


def with_masks(
    images: LabelledImages, pairs: MaskPairs, classes: MaskClasses, source: LabelSource
) -> LabelledImages:
    """Add each picture's mask to its note, and refuse or skip those without exactly one."""
    listing, notes = images.listing, [""] * len(images.listing.notes)
    problems = Collector(source.folder, listing.origin, source.options.skip_errors)
    for row, entry in zip(listing.rows.tolist(), listing, strict=True):
        name, found = name_as_text(entry.name), pairs.masks_of(entry.name)
        if len(found) == 1:
            notes[row] = mask_note(found[0], entry.note)
        elif found:
            reason = f"it has several masks in {pairs.root}: {listed(map(name_as_text, found))}"
            problems.refuse(entry.line, reason, name, "Choose with --mask-suffix.")
        else:
            problems.refuse(entry.line, f"there is no mask {pairs.expected(entry.name)}", name)
    listing = listing.select(np.array([bool(notes[row]) for row in listing.rows], bool))
    reader = MaskNoteReader(pairs.root, classes, listing.note_reader)
    listing = replace(listing, notes=Strings(notes), note_reader=reader)
    problems.check(listing)
    return images._replace(
        listing=listing,
        classes=images.classes or classes.names,
        skipped=[*images.skipped, *problems.skipped],
        layout=images.layout or "segmentation",
    )
