"""Boxes in COCO's JSON."""

import re
from collections import deque
from collections.abc import Mapping
from typing import Any

from tfrtool.sources.classes import class_name
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.detection import boxes
from tfrtool.sources.images.detection.boxes import BoxedImage, read_number
from tfrtool.sources.images.detection.coco_file import (
    as_coco,
    id_text,
    is_json,
    items_by_id,
    read_lists,
)
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages

_WANTED = {
    "categories": ("id", "name"),
    "images": ("id", "file_name", "width", "height"),
    "annotations": ("id", "image_id", "category_id", "bbox", "area", "iscrowd"),
}


def matches(source: LabelSource) -> bool:
    return is_json(source)


def read(source: LabelSource) -> LabelledImages:
    source.refuse_list_flags()
    numbering, collector = source.box_numbering(), source.collector
    with as_coco(source.path):
        lists = read_lists(source.text, _WANTED)
        categories = items_by_id(lists.get("categories", []), "category")
        names = {key: class_name(str(each["name"])) for key, each in categories.items()}
        images = {
            key: BoxedImage(
                str(each["file_name"]),
                size=boxes.declared_size(each.get("width"), each.get("height")),
                source_id=key,
            )
            for key, each in items_by_id(lists.pop("images"), "image").items()
        }
        annotations = deque(lists.pop("annotations", []))
        while annotations:
            annotation = annotations.popleft()  # its memory then serves for its box
            image = images.get(id_text(annotation.get("image_id")))
            try:
                _add_box(annotation, image, names.get(id_text(annotation.get("category_id"))))
            except ValueError as error:
                path = image.path if image else None
                collector.refuse(0, f"annotation {annotation.get('id')}: {error}", path)
        ids = {} if numbering.pinned else _own_ids(names, collector)
    if numbering.pinned:
        ids = numbering.assign(boxes.class_names(images.values()), source.path)
    return boxes.list_boxed_images(images.values(), ids, collector)


def _add_box(annotation: dict[str, Any], image: BoxedImage | None, name: str | None) -> None:
    if image is None or name is None:
        key = "image_id" if image is None else "category_id"
        raise ValueError(f"its {key} {annotation.get(key)} is not defined")
    if len(annotation.get("bbox") or ()) != 4:
        raise ValueError("it has no bbox of four numbers")
    x, y, width, height = map(read_number, annotation["bbox"])
    area = read_number(annotation.get("area") or width * height)
    is_crowd = int(annotation.get("iscrowd") or 0)
    image.add((x, y, x + width, y + height), name, area=area, is_crowd=is_crowd)


def _own_ids(names: Mapping[str, str], collector: Collector) -> dict[str, int]:
    """COCO's own ids, moved up where they start at 0, which stands for the background."""
    if odd := next((key for key in names if not re.fullmatch(r"-?[0-9]+", key)), None):
        raise ValueError(f"the category id {odd!r} is not an integer, so --classes must give ids")
    shift = boxes.class_id_shift(map(int, names), "category id", collector)
    return {name: int(key) + shift for key, name in names.items()}
