"""Boxes in COCO's JSON."""

import json
import re
from collections.abc import Mapping
from typing import Any

from tfrtool.errors import DataError, Place
from tfrtool.sources.classes import Numbering, class_name
from tfrtool.sources.images.boxes import BoxedImage, box_source, class_names, declared_size, number
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.textio.text_file import TextFile

_EXPECTED = "COCO has lists of images, annotations and categories."


def read_coco(text: TextFile, collector: Collector, numbering: Numbering) -> LabelledImages:
    place = Place(text.path)
    try:
        document = json.loads(text.read())
        categories = _by_id(document.get("categories", []), "category")
        names = {key: class_name(str(each["name"])) for key, each in categories.items()}
        images = {
            key: BoxedImage(
                str(each["file_name"]),
                size=declared_size(each.get("width"), each.get("height")),
                source_id=key,
            )
            for key, each in _by_id(document["images"], "image").items()
        }
        for annotation in document.get("annotations", []):
            _add_box(annotation, images, names, collector)
        used = class_names(images.values())
        ids = numbering.assign(used, text.path) if numbering.pinned else _ids(names, collector)
    except json.JSONDecodeError as error:
        raise DataError(
            f"not valid JSON ({error.msg})", Place(text.path, line=error.lineno)
        ) from None
    except DataError:
        raise
    except KeyError as error:
        raise DataError(f"not COCO JSON: {error} is missing", place, hint=_EXPECTED) from None
    except (AttributeError, TypeError, RecursionError):
        raise DataError("not COCO JSON", place, hint=_EXPECTED) from None
    except ValueError as error:
        raise DataError(str(error), place) from None
    return box_source(list(images.values()), ids, collector)


def _id(value: Any) -> str:
    """A data frame may have turned the id 3 into 3.0."""
    return str(int(value) if type(value) is float and value.is_integer() else value)


def _by_id(items: list[dict[str, Any]], what: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for item in items:
        if found.setdefault(_id(item["id"]), item) is not item:
            raise ValueError(f"the {what} id {item['id']} is used twice")
    return found


def _add_box(
    annotation: dict[str, Any],
    images: Mapping[str, BoxedImage],
    names: Mapping[str, str],
    collector: Collector,
) -> None:
    image = images.get(_id(annotation.get("image_id")))
    name = names.get(_id(annotation.get("category_id")))
    try:
        if image is None or name is None:
            key = "image_id" if image is None else "category_id"
            raise ValueError(f"its {key} {annotation.get(key)} is not defined")
        if len(annotation.get("bbox") or ()) != 4:
            raise ValueError("it has no bbox of four numbers")
        x, y, width, height = map(number, annotation["bbox"])
        area = number(annotation.get("area") or width * height)
        is_crowd = int(annotation.get("iscrowd") or 0)
        image.add((x, y, x + width, y + height), name, area=area, is_crowd=is_crowd)
    except ValueError as error:
        collector.refuse(
            0, f"annotation {annotation.get('id')}: {error}", image.path if image else None
        )


def _ids(names: Mapping[str, str], collector: Collector) -> dict[str, int]:
    """COCO's own ids, moved up where they start at 0, which stands for the background."""
    if odd := next((key for key in names if not re.fullmatch(r"-?[0-9]+", key)), None):
        raise ValueError(f"the category id {odd!r} is not an integer, so --classes must give ids")
    shift = max(0, 1 - min(map(int, names), default=1))
    if shift:
        collector.assumed.append(f"each class id is its category id plus {shift}, to start at 1")
    return {name: int(key) + shift for key, name in names.items()}
