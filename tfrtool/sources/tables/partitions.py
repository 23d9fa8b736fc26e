"""Columns that Hive and Spark keep in folders' names, as in `year=2024/part-0.parquet`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import unquote

from tfrtool import storage
from tfrtool.kernel.types import Kind
from tfrtool.textio.cells import as_integer, is_plain_integer

_PARTITION = re.compile(r"(?<![^/])([^/=]+)=([^/]*)/")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_values(path: str) -> dict[str, str | None]:
    pairs = _PARTITION.findall(storage.without_tail(path).replace(os.sep, "/"))
    return {unquote(key): None if value == _NULL else unquote(value) for key, value in pairs}


def partition_kinds(paths: Iterable[str]) -> dict[str, Kind]:
    """A column holds integers if all its values are written as such, and otherwise text."""
    kinds: dict[str, Kind] = {}
    for path in paths:
        for name, value in partition_values(path).items():
            kind = Kind.INT64 if value is None or is_plain_integer(value) else Kind.BYTES
            kinds[name] = min(kind, kinds.get(name, kind))
    return kinds


def partition_cells(
    path: str, kinds: Mapping[str, Kind], own_columns: Sequence[str]
) -> dict[str, int | str | None]:
    """The values that all rows of this table have, in columns that the file itself lacks."""
    return {
        name: as_integer(value) if value is not None and kinds[name] == Kind.INT64 else value
        for name, value in partition_values(path).items()
        if name in kinds and name not in own_columns
    }
