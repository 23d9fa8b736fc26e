"""What records may be written over, and what replacing them leaves out of date."""

import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress

from tfrtool import storage
from tfrtool.errors import StorageError, UsageError, warn
from tfrtool.records.file_types import has_record_name, other_type
from tfrtool.storage import STANDARD_STREAM, PathArg
from tfrtool.text import listed

INDEX_SUFFIX = ".idx"
_CHECK_THE_NAME = "Check the name, or remove the file first."
_OTHER_FORMAT = re.compile(
    r"(\.(?:csv|tsv|jsonl?|np[yz]|parquet|arrows?|feather|h5|hdf5|array_?record))(@[0-9]+)?(\.gz)?$",
    re.IGNORECASE,
)


def refuse_terminal(path: PathArg) -> None:
    if os.fspath(path) == STANDARD_STREAM and sys.stdout.isatty():
        raise UsageError(
            "binary data would go to the terminal", hint="Name a file with -o, or use a pipe."
        )


def refuse_other_format(path: PathArg) -> None:
    """Refuse to write records under a name that promises another format, such as `labels.csv`."""
    if other := _OTHER_FORMAT.search(os.fspath(path)):
        raise UsageError(
            f"the output holds TFRecord data, but its name says {other[1]}",
            hint="End it in .tfrecord. `tfrtool parse` converts records to other formats.",
        )


def refuse_other_file(
    path: str, hint: str = _CHECK_THE_NAME, *, replaces_text: bool = False
) -> None:
    """Refuse to replace a file that is plainly not records, such as an input given as the output.

    Text under a name for records, such as a Git LFS pointer, only stands in for them and may go.
    """
    found = other_type(path)
    if found and not (found.is_text and (replaces_text or has_record_name(path))):
        raise UsageError(
            f"the output {path} is {found.name}, which records never replace", hint=hint
        )


def warn_of_stale_sidecars(replaced: Sequence[str]) -> None:
    """Name the indexes, manifests and TFDS metadata that describe these old files of one folder."""
    names = {storage.split(path)[1] for path in replaced}
    stale = []
    with suppress(StorageError):  # the records are written, and listing may be forbidden
        for path in sorted(storage.starting_with(storage.split(replaced[0])[0], "")):
            name = storage.split(path)[1]
            is_index = name.endswith(INDEX_SUFFIX) and name.removesuffix(INDEX_SUFFIX) in names
            if is_index or name == "dataset_info.json" or _is_manifest_of(path, names):
                stale.append(path)
    if stale:
        warn(
            f"the records were replaced, but not what describes them: {listed(stale, 5)}. "
            "`tfrtool index --force` renews that."
        )


def _is_manifest_of(path: str, names: set[str]) -> bool:
    if not path.endswith(".json") or not storage.size_of(path):
        return False
    if b"tfrtool-manifest" not in storage.read_bytes(path, 100):
        return False
    text = storage.read_bytes(path).decode(errors="replace")
    quoted_names = {json.dumps(name)[1:-1] for name in names}
    return not quoted_names.isdisjoint(re.findall(r'"path": "(?:.*/)?(.*)"', text))
