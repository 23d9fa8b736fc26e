"""The table of the kinds of labels. A new kind is one module and one row."""

from collections.abc import Callable
from typing import NamedTuple

from tfrtool.sources.images import class_folders, webdataset
from tfrtool.sources.images.archived import enter_archives
from tfrtool.sources.images.captioning import caption_files, coco_captions
from tfrtool.sources.images.detection import box_table, coco, voc, yolo
from tfrtool.sources.images.hugging_face import metadata
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.sources.images.lists import label_list
from tfrtool.sources.images.segmentation import mask_folder, mask_list


class LabelKind(NamedTuple):
    matches: Callable[[LabelSource], bool]
    read: Callable[[LabelSource], LabelledImages]


# The first row that matches is used. Kinds that are not text files must come before those that are.
KINDS = (
    LabelKind(mask_folder.matches, mask_folder.read),
    LabelKind(caption_files.lie_elsewhere, caption_files.refuse_folder),
    LabelKind(yolo.matches, yolo.read),
    LabelKind(metadata.matches, metadata.read),
    LabelKind(caption_files.matches, caption_files.read),
    LabelKind(mask_folder.is_whole_dataset, mask_folder.refuse_whole_dataset),
    LabelKind(class_folders.matches, class_folders.read),
    LabelKind(voc.matches, voc.read),
    LabelKind(coco_captions.matches, coco_captions.read),
    LabelKind(coco.matches, coco.read),
    LabelKind(voc.is_single_file, voc.refuse_single_file),
    LabelKind(mask_list.matches, mask_list.read),
    LabelKind(box_table.matches, box_table.read),
    LabelKind(lambda source: True, label_list.read),
)


def list_images(source: LabelSource) -> LabelledImages:
    """Shards are read as they were named. For every other kind, an archive is a folder."""
    if webdataset.matches(source):
        return webdataset.read(source)
    source = enter_archives(source)
    kind = next(kind for kind in KINDS if kind.matches(source))
    if source.options.wants_masks and kind.read not in (mask_folder.read, mask_list.read):
        return mask_folder.read_beside(kind.read, source)
    return kind.read(source)
