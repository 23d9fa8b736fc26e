"""The names of a dataset's splits, as files, folders and columns spell them."""

import re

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


def common_folder(template: str) -> tuple[str, str]:
    """The folder that all the splits of an output lie in, and the rest of its name."""
    before, placeholder, after = template.partition(PLACEHOLDER)
    folder, start = storage.split(storage.pinned_like(template, before))
    return folder, start + placeholder + after
