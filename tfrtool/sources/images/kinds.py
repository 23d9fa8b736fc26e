"""The table of the kinds of labels. A new kind is one module and one row."""

from collections.abc import Callable
from typing import NamedTuple

from tfrtool.sources.images import box_table, class_folders, coco, label_list, voc
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages


class LabelKind(NamedTuple):
    matches: Callable[[LabelSource], bool]
    read: Callable[[LabelSource], LabelledImages]


# The first row that matches is used. Kinds that are not text files must come before those that are.
KINDS = (
    LabelKind(class_folders.matches, class_folders.read),
    LabelKind(voc.matches, voc.read),
    LabelKind(coco.matches, coco.read),
    LabelKind(voc.is_single_file, voc.refuse_single_file),
    LabelKind(box_table.matches, box_table.read),
    LabelKind(lambda source: True, label_list.read),
)


def list_images(source: LabelSource) -> LabelledImages:
    return next(kind for kind in KINDS if kind.matches(source)).read(source)
