"""What COCO's files of boxes and of captions share: their lists, ids and errors."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tfrtool import storage
from tfrtool.errors import DataError, Place
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.textio.json_scanner import JsonScanner
from tfrtool.textio.json_text import parse_json
from tfrtool.textio.text_file import TextFile

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*[\["]')
_EXPECTED = "COCO has lists of images, annotations and categories."
_AN_OBJECT = object()  # stands for any object whose content does not matter


def is_json(source: LabelSource) -> bool:
    return bool(_JSON_START.match(source.start)) or storage.has_extension(source.path, ".json")


def read_lists(text: TextFile, wanted: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """The wanted lists, whose items keep only their wanted keys. Call it under `as_coco`.

    The file is streamed, since most of it is polygons that would take gigabytes.
    """
    lists = {}
    try:
        for name, value in _members(text):
            if name in wanted and isinstance(value, Iterator):
                lists[name] = [_only(wanted[name], item) for item in value]
            elif name in wanted:
                lists[name] = value
    except DataError:
        # The loader of whole documents words the fault as for any other JSON file.
        if parse_json(text.read(), text.path, make_object=lambda _: _AN_OBJECT) is not _AN_OBJECT:
            raise DataError("not COCO JSON", Place(text.path), hint=_EXPECTED) from None
        raise
    return lists


def first_annotation(text: TextFile) -> dict[str, Any]:
    """It is empty if there is none, or if the file is bad, which `read_lists` reports."""
    try:
        return dict(next(next(items for name, items in _members(text) if name == "annotations")))
    except (DataError, StopIteration, TypeError, ValueError):
        return {}


def _only(keys: Sequence[str], item: Any) -> Any:
    return {key: item[key] for key in keys if key in item} if type(item) is dict else item


def _members(text: TextFile) -> Iterator[tuple[str, Any]]:
    return JsonScanner(text.path, text.pieces(), json.JSONDecoder()).members()


@contextmanager
def as_coco(path: str) -> Iterator[None]:
    """Turn what goes wrong with JSON of another shape into an error that names the file."""
    place = Place(path)
    try:
        yield
    except DataError:
        raise
    except KeyError as error:
        raise DataError(f"not COCO JSON: {error} is missing", place, hint=_EXPECTED) from None
    except (AttributeError, TypeError, RecursionError):
        raise DataError("not COCO JSON", place, hint=_EXPECTED) from None
    except ValueError as error:
        raise DataError(str(error), place) from None


def id_text(value: Any) -> str:
    """Spell 3.0 as 3, since a data frame may have turned the ids into floats."""
    return str(int(value) if type(value) is float and value.is_integer() else value)


def items_by_id(items: Sequence[dict[str, Any]], what: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for item in items:
        if found.setdefault(id_text(item["id"]), item) is not item:
            raise ValueError(f"the {what} id {item['id']} is used twice")
    return found
