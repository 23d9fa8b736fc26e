"""Boxes in COCO's JSON."""

import re
from collections.abc import Mapping
from typing import Any

from tfrtool import storage
from tfrtool.errors import DataError, Place
from tfrtool.sources.classes import class_name
from tfrtool.sources.images import boxes
from tfrtool.sources.images.boxes import BoxedImage, read_number
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.textio.json_text import parse_json

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*[\["]')
_EXPECTED = "COCO has lists of images, annotations and categories."


def matches(source: LabelSource) -> bool:
    return bool(_JSON_START.match(source.start)) or storage.has_extension(source.path, ".json")


def read(source: LabelSource) -> LabelledImages:
    source.refuse_list_flags()
    numbering = source.numbering(boxes.FIRST_BOX_CLASS)
    place, collector = Place(source.path), source.collector
    document = parse_json(source.text.read(), source.path, make_object=None)
    try:
        categories = _by_id(document.get("categories", []), "category")
        names = {key: class_name(str(each["name"])) for key, each in categories.items()}
        images = {
            key: BoxedImage(
                str(each["file_name"]),
                size=boxes.declared_size(each.get("width"), each.get("height")),
                source_id=key,
            )
            for key, each in _by_id(document["images"], "image").items()
        }
        for annotation in document.get("annotations", []):
            image = images.get(_id_text(annotation.get("image_id")))
            try:
                _add_box(annotation, image, names.get(_id_text(annotation.get("category_id"))))
            except ValueError as error:
                path = image.path if image else None
                collector.refuse(0, f"annotation {annotation.get('id')}: {error}", path)
        ids = {} if numbering.pinned else _own_ids(names, collector)
    except KeyError as error:
        raise DataError(f"not COCO JSON: {error} is missing", place, hint=_EXPECTED) from None
    except (AttributeError, TypeError, RecursionError):
        raise DataError("not COCO JSON", place, hint=_EXPECTED) from None
    except ValueError as error:
        raise DataError(str(error), place) from None
    if numbering.pinned:
        ids = numbering.assign(boxes.class_names(images.values()), source.path)
    return boxes.list_boxed_images(list(images.values()), ids, collector)


def _id_text(value: Any) -> str:
    """Spell 3.0 as 3, since a data frame may have turned the ids into floats."""
    return str(int(value) if type(value) is float and value.is_integer() else value)


def _by_id(items: list[dict[str, Any]], what: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for item in items:
        if found.setdefault(_id_text(item["id"]), item) is not item:
            raise ValueError(f"the {what} id {item['id']} is used twice")
    return found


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
