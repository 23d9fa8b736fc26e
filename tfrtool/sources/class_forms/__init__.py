"""The forms that class files take. Each module reads some of them into a `ClassList`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tfrtool import storage
from tfrtool.errors import DataError, Place, SchemaError
from tfrtool.sources.class_forms import documents, label_map, lines
from tfrtool.sources.class_forms.class_list import ClassList
from tfrtool.textio.json_text import parse_json

# The names of the files that `create` and `index` write, which have a whole name on each line.
_OUR_ENDINGS = (".classes.txt", ".labels.txt")
_SHARED_NAME = re.compile(r"(?:^|[/\\])classes\.txt$")
_JSON = re.compile(r'\s*(\[\s*)?(\[\s*"|\{\s*")')
_PYTHON = re.compile(r"""(?:\s*#.*\n)*\s*(\w+\s*=\s*[\[{(]|[\[{])[\s\[{(]*(u?["']|\d+\s*[:,])""")
_NAMES_KEY = re.compile(r"^names\s*:", re.MULTILINE)
_DARKNET_DATA = re.compile(r"^names\s*=\s*(\S+\.\w+)\s*$", re.MULTILINE)


def parse_classes(text: str, path: str) -> ClassList:
    with _reporting(path):
        return _parse(text, path)


def parse_yolo_names(names: object, path: str) -> ClassList:
    """`names` is the value of that key in a YAML file."""
    with _reporting(path):
        return documents.read_yaml({"names": names})


@contextmanager
def _reporting(path: str) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except SchemaError as error:
        raise DataError(str(error), Place(path), hint="Correct it.") from None
    except ValueError as error:
        reason = f"cannot be read as classes: {error}"
        raise DataError(reason, Place(path), hint="Give each class a name and an id.") from None


def _parse(text: str, path: str) -> ClassList:
    if label_map.ITEM.search(text):
        return label_map.read(text, "item")
    if label_map.AVA_ITEM.match(text):
        return label_map.read(text, "label")
    if _JSON.match(text):
        return documents.read(parse_json(text, path))
    if _PYTHON.match(text):
        return documents.read(documents.python_value(text))
    if named := _DARKNET_DATA.search(text):
        raise DataError("holds Darknet's settings", Place(path), hint=f"Pass {named[1]} instead.")
    is_ours = storage.has_extension(path, *_OUR_ENDINGS)
    if storage.has_extension(path, ".yaml", ".yml") or (_NAMES_KEY.search(text) and not is_ours):
        from tfrtool.textio.yaml_text import parse_yaml  # slow to import

        if isinstance(document := parse_yaml(text, path), dict | list):
            return documents.read_yaml(document)
    # `create` uses this name too, but so do many others, so the content has to agree.
    is_ours = is_ours or (bool(_SHARED_NAME.search(path)) and lines.are_sorted_names(text))
    return lines.read(text, prefer_whole=is_ours)
