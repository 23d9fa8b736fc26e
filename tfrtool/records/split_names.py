"""The names of a dataset's splits, as files, folders and columns spell them."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from tfrtool import storage

PLACEHOLDER = "{split}"  # in an output's name

# Each spelling, with the split that it stands for.
USUAL_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    "dev": "dev",
    "eval": "eval",
    **dict.fromkeys(("test", "testing"), "test"),
}
# One of them as a word of a file's name: `my_test_2` has one, and `contest` has none.
SPLIT_WORD = re.compile(rf"(?<![a-z])({'|'.join(USUAL_SPLITS)})(?![a-z])", re.IGNORECASE | re.ASCII)
_HUB_SHARD = re.compile(r"(\w+)-[0-9]{5}-of-[0-9]{5}\b")  # Hugging Face puts the split first


def common_folder(template: str) -> tuple[str, str]:
    """The folder that all the splits of an output lie in, and the rest of its name."""
    before, placeholder, after = template.partition(PLACEHOLDER)
    folder, start = storage.split(storage.pinned_like(template, before))
    return folder, start + placeholder + after


def below_common(paths: Sequence[str]) -> list[str]:
    """Each path without the folders that all share."""
    plain = [storage.without_tail(path).replace(os.sep, "/") for path in paths]
    folders = zip(*(path.split("/")[:-1] for path in plain), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    return [path.split("/", shared)[-1] for path in plain]


def named_splits(paths: Sequence[str]) -> list[str | None]:
    """The split that each file's name or else its folder says, as `train/0.parquet` does."""
    inside_out = ["/".join(path.split("/")[::-1]) for path in below_common(paths)]
    words = [word[0].lower() if word else None for word in map(SPLIT_WORD.search, inside_out)]
    # The words alone would join `test_matched` to `test_mismatched`, and miss `unsupervised`.
    wholes = [match[1] for match in map(_HUB_SHARD.match, inside_out) if match]
    if len(wholes) == len(paths) and any(map(SPLIT_WORD.search, wholes)):
        named = {word for word in words if word}
        return [*wholes] if len(set(wholes)) > len(named) else words
    return words


def are_several_splits(names: Sequence[str | None]) -> bool:
    """Whether the names stand for more than one split, which `val` and `validation` do not."""
    return len({USUAL_SPLITS.get(name, name) for name in names if name}) > 1


def is_split_name(name: str) -> bool:
    """Whether a folder is named as a split is, such as train or val2017."""
    return name.lower().rstrip("0123456789") in USUAL_SPLITS


def splits_by_folder(paths: Iterable[str]) -> list[str]:
    """For each file, its first folder with a split's name. All are "" if a file has none."""
    splits = [next(filter(is_split_name, path.split("/")[:-1]), "") for path in paths]
    return splits if all(splits) else [""] * len(splits)
