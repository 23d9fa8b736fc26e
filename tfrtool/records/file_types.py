"""Telling record files from others, by name and by their first bytes."""

import re
from contextlib import suppress

from tfrtool import storage
from tfrtool.records import shards
from tfrtool.records.compression import BrokenStream, detect_compression, inflate
from tfrtool.records.headers import starts_with_record
from tfrtool.records.sniff import FileType, identify

_HEAD_SIZE = 1024
_SIDECAR = re.compile(
    r"(^(readme|licen[cs]e|notice|copying|makefile|\w+sums|thumbs\.db|desktop\.ini)"
    r"|\.(idx|index|tfindex|jsonl?|pbtxt|pb|txt|md|csv|tsv|toml|ya?ml|xml|html?|log|crc|md5"
    r"|sha\d+|py|sh|ipynb|png|jpe?g|pdf|np[yz]|parquet|arrows?|config)|_\$folder\$)$",
    re.IGNORECASE,
)


def has_sidecar_name(path: str) -> bool:
    return bool(_SIDECAR.search(storage.split(path)[1]))


def has_record_name(path: str) -> bool:
    """Whether a file is named like records: `x.tfrecord`, `x.record.gz` or `x-00000-of-00002`."""
    name = storage.split(path)[1]
    extension = shards.split_extension(name)[1].lower()
    is_named = "rec" in extension or "tfr" in extension or shards.parse_shard(name) is not None
    return is_named and not has_sidecar_name(name)


def _head(path: str) -> bytes:
    """A file's first bytes, inflated if they are compressed. A pipe is not read."""
    head = storage.read_bytes(path, _HEAD_SIZE) if storage.size_of(path) else b""
    if (compression := detect_compression(head)) != "none":
        with suppress(BrokenStream):
            return next(inflate([head], compression), b"")[:_HEAD_SIZE] or head
    return head


def holds_records(path: str) -> bool:
    return starts_with_record(_head(path))


def other_type(path: str) -> FileType | None:
    """What a file is, if it is plainly not records. Damaged records give None."""
    head = _head(path)
    is_unknown = starts_with_record(head) or detect_compression(head) == "gzip"
    return None if is_unknown else identify(head)


def is_sidecar(path: str) -> bool:
    """Whether a file only accompanies the records, such as a README, an index or `_SUCCESS`.

    The name must say so, so that a damaged shard is never left out for its content.
    """
    name = storage.split(path)[1]
    if name.startswith(".") or (name.startswith("_") and has_sidecar_name(name)):
        return True
    is_named = has_sidecar_name(name) or (name.startswith("_") and not has_record_name(name))
    return is_named and not holds_records(path)
