"""The usual names of a dataset's splits, as files, folders and columns spell them."""

import re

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
