"""What a TFDS folder's dataset_info.json says: its splits, their shards and its supervised keys."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from tfrtool import storage
from tfrtool.errors import DataError, Place
from tfrtool.records.shards import ShardSet
from tfrtool.textio.json_node import Node
from tfrtool.textio.json_text import parse_json

INFO_NAME = "dataset_info.json"
_DEFAULT_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_VARIABLE = re.compile(r"\{\{|\}\}|\{(\w+)\}")
_OUTSIDE_THE_FOLDER = re.compile(r"^[/\\]|^\w:|://|(^|[/\\])\.\.([/\\]|$)|\0")
_MAX_DEPTH = 20


class Shard(NamedTuple):
    name: str  # from the folder
    length: int


class Info(NamedTuple):
    name: str
    version: str
    file_formats: list[str]  # the main one first
    splits: dict[str, list[Shard]]
    supervised_keys: Any  # feature names in tuples and dicts, or None
    keeps_order: bool


@contextmanager
def read_document(path: str) -> Iterator[Node]:
    """One of TFDS's JSON files. A DataError about its content gets the file's name."""
    document = parse_json(storage.read_bytes(path), path, make_object=None)
    try:
        yield Node(document)
    except DataError as error:
        reason = f"not laid out as TFDS writes it ({error.reason})"
        hint = "Copy or download the file again."
        raise DataError(reason, Place(path), feature=error.feature, hint=hint) from None


def read_info(path: str) -> Info:
    with read_document(path) as root:
        splits = _splits(root)
        if not splits:
            raise root.get("splits").error("a list of one or more splits")
        keys = root.get("supervisedKeys")
        return Info(
            root.get("name").text(),
            root.get("version").text(),
            _file_formats(root),
            splits,
            _supervised_keys(keys) if keys.members() else None,
            root.get("disableShuffling").flag(),
        )


def shard_lengths(path: str) -> dict[str, int]:
    """The number of records in each shard, by the shard's file name.

    Hugging Face's file of the same name has its splits in an object, and gives no shards here.
    """
    with read_document(path) as root:
        if not isinstance(root.get("splits").value, list) or "tfrecord" not in _file_formats(root):
            return {}
        return dict(shard for shards in _splits(root).values() for shard in shards)


def _file_formats(root: Node) -> list[str]:
    others = [each.text() for each in root.get("alternativeFileFormats").items()]
    return [root.get("fileFormat").text("") or "tfrecord", *others]


def _splits(root: Node) -> dict[str, list[Shard]]:
    splits = {}
    for split in root.get("splits").items():
        if (name := split.get("name").text()) in splits:
            raise split.get("name").error("a name that no other split has")
        lengths = split.get("shardLengths")
        if not lengths.exists and split.get("numBytes").integer(0):
            raise lengths.error("a list")
        counts = lengths.items()
        values = {"DATASET": root.get("name").text(), "SPLIT": name, "FILEFORMAT": "tfrecord"}
        template = split.get("filepathTemplate")
        names = [_shard_name(template, values, at, len(counts)) for at in range(len(counts))]
        if len(set(names)) < len(names):
            raise template.error("a pattern that gives each shard its own name")
        splits[name] = list(map(Shard, names, map(_count, counts)))
    return splits


def _count(node: Node) -> int:
    if (count := node.integer()) < 0:
        raise node.error("0 or more")
    return count


def _shard_name(template: Node, values: dict[str, str], index: int, total: int) -> str:
    x_of_y = ShardSet("", total).path(index)
    number, _, count = x_of_y.partition("-of-")
    values = {**values, "SHARD_X_OF_Y": x_of_y, "SHARD_INDEX": number, "NUM_SHARDS": count}
    pattern = template.text("") or _DEFAULT_TEMPLATE
    try:
        name = _VARIABLE.sub(lambda match: values[match[1]] if match[1] else match[0][0], pattern)
    except KeyError:
        raise template.error(f"a pattern whose variables are among {', '.join(values)}") from None
    if _OUTSIDE_THE_FOLDER.search(name):
        raise DataError(f"{template.key} gives {name!r}, which is not a file inside the folder")
    return name


def _supervised_keys(node: Node, depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        raise DataError("supervisedKeys is nested too deeply")
    if node.get("tuple").exists:
        items = node.get("tuple").get("items").items()
        return tuple(_supervised_keys(each, depth + 1) for each in items)
    if node.get("dict").exists:
        members = node.get("dict").get("dict").members()
        return {key: _supervised_keys(each, depth + 1) for key, each in members.items()}
    if depth:
        return node.get("featureKey").text()
    return node.get("input").text(), node.get("output").text()
