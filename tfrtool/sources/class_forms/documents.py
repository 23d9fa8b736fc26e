"""Classes in JSON, YAML or a Python literal, which all come down to lists and dicts."""

import ast
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from tfrtool.sources.class_forms import tables
from tfrtool.sources.class_forms.class_list import (
    CODE,
    ID,
    ClassList,
    Reading,
    are_ids,
    as_ids,
    from_columns,
)

# Where a larger document keeps its classes: Hugging Face's, YOLO's, COCO's, and other usual keys.
_HOLDERS = ("id2label", "label2id", "names", "categories", "classes", "class_names", "labels")


def python_value(text: str) -> Any:
    """The literal that the text is, or that it assigns to a variable. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of \? and the like
            statement, *more = ast.parse(text.lstrip()).body
        if more or not isinstance(statement, ast.Expr | ast.Assign):
            raise TypeError
        value = ast.literal_eval(statement.value)
    except SyntaxError as error:
        raise ValueError(f"line {error.lineno} is not valid Python ({error.msg})") from None
    except (ValueError, TypeError, MemoryError, RecursionError):
        raise ValueError("it is not one plain list or dict") from None
    if isinstance(statement.value, ast.Dict) and len(statement.value.keys) > len(value):
        raise ValueError("a key appears twice")
    return value


def read_yaml(document: Any) -> ClassList:
    """YOLO's `names` count from 0 in every layout, since its label files refer to them so."""
    if not isinstance(document, dict):
        return read(document)
    if isinstance(names := document.get("names"), list):
        return read(dict(enumerate(names)))
    if isinstance(names, str):
        raise ValueError("its `names` is neither a list nor a map")
    return read(document)


def read(value: Any) -> ClassList:
    if isinstance(value, list | tuple):
        return _from_items(value, None)
    if not isinstance(value, dict):
        raise ValueError("it is neither a list nor a map")
    for key in _HOLDERS:
        if value.get(key) and isinstance(value[key], list | dict):
            return read(value[key])
    keys, items = _texts(value), list(value.values())
    if all(type(item) is int for item in items):
        return ClassList([Reading(keys, items)])
    if are_ids(keys):
        return _from_items(items, as_ids(keys))
    if all(isinstance(item, str) and ID.fullmatch(item) for item in items):
        return ClassList([Reading(keys, as_ids(items))])
    if all(map(CODE.fullmatch, keys)):
        return from_columns([_texts(items), keys], None)
    raise ValueError("it has no ids as keys or values, and no `names` or `id2label`")


def _from_items(items: Sequence[Any], ids: Sequence[int] | None) -> ClassList:
    """Each item is a class: its name, a list of its names, or an object with a name."""
    if items and all(isinstance(item, dict) for item in items):
        header = [key for key in items[0] if all(_is_scalar(item.get(key)) for item in items)]
        columns = [_texts(item[key] for item in items) for key in header]
        return tables.read_columns(_texts(header), columns, ids)
    if items and all(isinstance(item, list | tuple) for item in items):
        if len(set(map(len, items))) > 1:
            raise ValueError("its entries differ in length")
        columns = list(map(_texts, zip(*items, strict=True)))
        return tables.read_columns([""] * len(columns), columns, ids)
    return ClassList([Reading(_texts(items), ids)])


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _texts(values: Iterable[Any]) -> list[str]:
    texts = []
    for position, value in enumerate(values, 1):
        if not _is_scalar(value):
            raise ValueError(f"entry {position} is not a name")
        texts.append(str(value))
    return texts
