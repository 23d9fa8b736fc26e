"""Warning of old splits that a new division of the records leaves beside its own."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from tfrtool import storage
from tfrtool.errors import StorageError, warn
from tfrtool.packing.splits import split_path
from tfrtool.records import shards
from tfrtool.records.split_names import USUAL_SPLITS
from tfrtool.text import listed

_SHARD_NUMBERS = re.compile(r"@[0-9]+|-[0-9]+-of-[0-9]+")


def warn_of_old_splits(
    template: str,
    names: Collection[str],
    written: Iterable[str],
    inputs: Iterable[str],
    replaced: bool,
) -> None:
    """Name the files of the usual or the new splits that were neither written nor read.

    They are found whatever their sharding and compression. If nothing was `replaced`, and no new
    split has an old namesake, then the others are another dataset's, such as an official test set.
    """
    split_of = {_stem(split_path(template, name)): name for name in (*USUAL_SPLITS, *names)}
    ours, others = set(map(storage.split, written)), dict[str, list[str]]()
    for folder in {folder for folder, _ in split_of}:
        with suppress(StorageError):  # most of these folders do not exist
            for path in sorted(storage.starting_with(folder, "")):
                if _stem(path) in split_of and storage.split(path) not in ours:
                    others.setdefault(split_of[_stem(path)], []).append(path)
    if not others or not (replaced or others.keys() & names):
        return
    read = set(map(storage.identity, inputs))
    for name, paths in others.items():
        paths = [p for p in paths if storage.identity(p) not in read and not storage.is_folder(p)]
        if paths:
            warn(
                f"the split {name!r} was not replaced with the others: {listed(paths, 1)}. "
                "If it came from the same records, it may now share some with them."
            )


def _stem(path: str) -> tuple[str, str]:
    """The folder, and the name without its shard numbers and extension."""
    folder, name = storage.split(path)
    return folder, shards.split_extension(_SHARD_NUMBERS.sub("", name))[0]
