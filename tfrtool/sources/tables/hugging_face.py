"""What an Arrow schema says of pictures and class names, as Hugging Face's `datasets` writes it."""

import json
from typing import Any

from pyarrow import types


def picture_columns(fields: Any) -> list[str]:
    """The image columns, or else the binary columns, which may hold picture files.

    An image column is a struct of `bytes` and `path`. So is an audio column, and only the metadata
    tells them apart. Other tools drop it when they rewrite a table.
    """
    features = _features(fields)
    images = [
        field.name
        for field in fields
        if types.is_struct(field.type)
        and {"bytes", "path"} == {part.name for part in field.type}
        and features.get(field.name, {}).get("_type", "Image") == "Image"
    ]
    binary = ("binary", "large_binary", "binary_view")
    return images or [field.name for field in fields if str(field.type) in binary]


def class_names(fields: Any) -> dict[str, list[str]]:
    """The names of each column that is a ClassLabel, or a list of them."""
    found = {}
    for column, feature in _features(fields).items():
        item = feature.get("feature", feature)
        is_label = isinstance(item, dict) and item.get("_type") == "ClassLabel"
        if is_label and isinstance(item.get("names"), list):
            found[column] = list(map(str, item["names"]))
    return found


def _features(fields: Any) -> dict[str, dict[str, Any]]:
    """The metadata's entry for each column. Metadata of another form counts as none."""
    try:
        features = json.loads((fields.metadata or {})[b"huggingface"])["info"]["features"]
        # Older versions write a list feature as a list of one item.
        entries = {
            name: {"feature": entry[0]} if isinstance(entry, list) else dict(entry)
            for name, entry in features.items()
        }
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        return {}
    return {name: entries[name] for name in fields.names if name in entries}
