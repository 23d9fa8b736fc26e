"""Record files as the splits of a TFDS directory."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tfrtool import storage
from tfrtool.errors import UsageError
from tfrtool.records import shards
from tfrtool.records.split_names import SPLIT_WORD
from tfrtool.text import listed

_TFDS_NAME = re.compile(r"([a-zA-Z]\w*)-([\w-]+)\.tfrecord-[0-9]+-of-[0-9]+", re.ASCII)
_REPACK = "`tfrtool repack FILES -o NAME-train@N.tfrecord` writes a set that it can read."


class Split(NamedTuple):
    name: str
    template: str
    paths: Sequence[str]


def find_splits(paths: Sequence[str]) -> tuple[str, str, list[Split]]:
    """The folder, the dataset's name, and a split for each shard set or loose file."""
    folders = {storage.identity(storage.split(path)[0] or ".") for path in paths}
    if len(folders) > 1 or any(storage.size_of(path) is None for path in paths):
        raise UsageError("TFDS reads files that lie in one folder", hint=_REPACK)
    groups: dict[object, list[str]] = defaultdict(list)
    for path in sorted(paths, key=_file_name):
        shard = shards.parse_shard(_file_name(path))
        groups[shard[0].identity if shard else path].append(path)
    firsts = [_file_name(members[0]) for members in groups.values()]
    splits = [
        Split(name, _template(members), members)
        for name, members in zip(_split_names(firsts), groups.values(), strict=True)
    ]
    return storage.split(paths[0])[0], _dataset_name(firsts[0]), splits


def _file_name(path: str) -> str:
    return storage.split(path)[1]


def _stem(name: str) -> str:
    shard = shards.parse_shard(name)
    return shards.split_extension(shard[0].prefix[:-1] if shard else name)[0]


def _identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")


def _template(paths: Sequence[str]) -> str:
    names = [_file_name(path) for path in paths]
    shard = shards.parse_shard(names[0])
    if shard and names == shard[0]._replace(digits=None).paths():
        return f"{_escaped(shard[0].prefix)}{{SHARD_X_OF_Y}}{_escaped(shard[0].suffix)}"
    if len(names) > 1:
        raise UsageError(
            f"TFDS needs a whole set, numbered from 00000, and not {listed(names, 2)}", hint=_REPACK
        )
    return _escaped(names[0])


def _escaped(text: str) -> str:
    if re.search(r"[*?\[]", text):
        raise UsageError(
            f"TensorFlow would take the name {text!r} for a pattern", hint="Rename it."
        )
    return text.replace("{", "{{").replace("}", "}}")


def _split_names(files: Sequence[str]) -> list[str]:
    """Name each file's split by TFDS's pattern, or a word such as `test`, or else its stem."""
    names = []
    for file in files:
        if match := _TFDS_NAME.fullmatch(file):
            names.append(match[2])
        elif match := SPLIT_WORD.search(_stem(file)):
            names.append(match[0].lower())
        else:
            names.append("train" if len(files) == 1 else _identifier(_stem(file)))
    for name, count in Counter(names).items():
        owners = listed([f for f, n in zip(files, names, strict=True) if n == name], 3)
        if count > 1:
            raise UsageError(
                f"{owners} would all be the split {name!r}, but are not one shard set", hint=_REPACK
            )
        if name in ("", "all"):  # TFDS keeps `all` for the union of the splits
            raise UsageError(f"the name of {owners} gives no split that TFDS takes", hint=_REPACK)
    return names


def _dataset_name(file: str) -> str:
    if match := _TFDS_NAME.fullmatch(file):
        return match[1]
    name = _identifier(SPLIT_WORD.sub("", _stem(file))).lower()
    return name if name[:1].isalpha() else "dataset"
