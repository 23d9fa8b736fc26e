"""The table of the kinds of labels. A new kind is one module and one row."""

from collections.abc import Callable
from typing import NamedTuple

from tfrtool.sources.images import class_folders
from tfrtool.sources.images.archived import enter_archives
from tfrtool.sources.images.captioning import caption_files, coco_captions
from tfrtool.sources.images.detection import box_table, coco, voc, yolo
from tfrtool.sources.images.hugging_face import metadata
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.sources.images.lists import label_list
from tfrtool.sources.images.segmentation import mask_folder, mask_list
from tfrtool.sources.images.webdataset import samples


class LabelKind(NamedTuple):
    matches: Callable[[LabelSource], bool]
    read: Callable[[LabelSource], LabelledImages]
    handles_masks: bool = False  # if not, any masks are paired with its pictures afterwards


# The first row that matches is used. These kinds are archives, and get their paths as given.
ARCHIVE_KINDS = (LabelKind(samples.matches, samples.read, handles_masks=True),)
# For these, an archive is a folder. Kinds that are not text files must come before those that are.
KINDS = (
    LabelKind(mask_folder.matches, mask_folder.read, handles_masks=True),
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
    LabelKind(mask_list.matches, mask_list.read, handles_masks=True),
    LabelKind(box_table.matches, box_table.read),
    LabelKind(lambda source: True, label_list.read),
)


def list_images(source: LabelSource) -> LabelledImages:
    kind = next((kind for kind in ARCHIVE_KINDS if kind.matches(source)), None)
    if kind is None:
        source = enter_archives(source)
        kind = next(kind for kind in KINDS if kind.matches(source))
    if source.options.wants_masks and not kind.handles_masks:
        return mask_folder.read_beside(kind.read, source)
    return kind.read(source)
