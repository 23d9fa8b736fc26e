"""What a TFDS folder's dataset_info.json says about its shards."""

import re

from tfrtool import storage
from tfrtool.errors import DataError, Place
from tfrtool.records.shards import ShardSet
from tfrtool.textio.json_text import parse_json

INFO_NAME = "dataset_info.json"
_DEFAULT_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_VARIABLE = re.compile(r"\{\{|\}\}|\{(\w+)\}")


def shard_lengths(path: str) -> dict[str, int]:
    """The number of records in each shard, by the shard's file name.

    Hugging Face's file of the same name has its splits in an object, and gives no shards here.
    """
    info = parse_json(storage.read_bytes(path), path, make_object=None)
    lengths = {}
    try:
        splits = info.get("splits")
        for split in splits if isinstance(splits, list) else ():
            counts = split.get("shardLengths", [])
            values = {"DATASET": info["name"], "SPLIT": split["name"], "FILEFORMAT": "tfrecord"}
            template = split.get("filepathTemplate") or _DEFAULT_TEMPLATE
            for index, count in enumerate(counts):
                lengths[_shard_name(template, values, index, len(counts))] = int(count)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DataError(f"not laid out as TFDS writes it ({error!r})", Place(path)) from None
    return lengths if info.get("fileFormat", "tfrecord") == "tfrecord" else {}


def _shard_name(template: str, values: dict[str, str], index: int, total: int) -> str:
    x_of_y = ShardSet("", total).path(index)
    number, _, count = x_of_y.partition("-of-")
    values = {**values, "SHARD_X_OF_Y": x_of_y, "SHARD_INDEX": number, "NUM_SHARDS": count}
    return _VARIABLE.sub(lambda match: values[match[1]] if match[1] else match[0][0], template)
