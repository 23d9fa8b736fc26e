"""Making sure that the runs of `--part` which share a shard set belong to one build.

Until the set is complete, each finished part leaves an empty hidden file. Its name holds the part's
shards, and a digest of the labels and flags that it was built from.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tfrtool import storage
from tfrtool.building.destination import Destination
from tfrtool.errors import UsageError, warn
from tfrtool.records.output import Output
from tfrtool.records.split_names import common_folder
from tfrtool.text import listed


class _Mark(NamedTuple):
    path: str
    shards: range
    build: str


class _Marks:
    def __init__(self, destination: Destination, outputs: Sequence[Output]) -> None:
        self._folder, name = common_folder(destination.path)
        self._prefix = f".tfrtool.{hashlib.sha256(os.fsencode(name)).hexdigest()[:12]}."
        self._finals = [output.final_paths(output.part_count or 1) for output in outputs]
        self.all_shards = range(len(self._finals[0]))

    def add(self, shards: range, build: str) -> None:
        name = f"{self._prefix}{shards.start}-{shards.stop}.{build}.part"
        with storage.open_write(storage.join(self._folder, name)):
            pass

    def read(self) -> list[_Mark]:
        paths = storage.starting_with(self._folder, self._prefix)
        found = ((path, re.search(r"\.(\d+)-(\d+)\.(\w+)\.part$", path)) for path in paths)
        return [_Mark(path, range(int(m[1]), int(m[2])), m[3]) for path, m in found if m]

    def existing(self, shards: Sequence[int]) -> list[str]:
        wanted = ([finals[index] for index in shards] for finals in self._finals)
        return [path for paths in wanted for path in storage.existing(paths)]

    def is_complete(self) -> bool:
        return len(self.existing(self.all_shards)) == sum(map(len, self._finals))


@contextmanager
def joining_parts(
    destination: Destination, outputs: Sequence[Output], build: str
) -> Iterator[None]:
    """Around a part's commit: refuse another build's shards, or remove them with --force."""
    if not (own := destination.own_shards()):
        yield
        return
    marks = _Marks(destination, outputs)
    replaces = bool(marks.existing(own))
    _clear_other_builds(marks, own, build, destination.force)
    marks.add(own, build)
    yield
    _clear_other_builds(marks, own, build, destination.force)  # one may have committed meanwhile
    if not marks.is_complete():
        return
    finished = marks.read()
    marked = {index for mark in finished for index in mark.shards}
    if replaces and (older := marks.existing([n for n in marks.all_shards if n not in marked])):
        warn(
            f"this part left the shards of earlier runs as they were: {listed(older, 2)}. If those "
            "had other labels or flags, the set is a mix until every part has been run again."
        )
    for mark in finished:
        storage.remove(mark.path)


def _clear_other_builds(marks: _Marks, own: range, build: str, force: bool) -> None:
    for mark in marks.read():
        if mark.build == build:
            continue
        if theirs := marks.existing([index for index in mark.shards if index not in own]):
            reason = f"another part built {listed(theirs, 2)} from other labels or flags"
            if not force:
                hint = "Give every part the same ones, or pass --force to remove those shards."
                raise UsageError(reason, hint=hint)
            warn(f"{reason}, so those shards were removed. Run that part again.")
        for path in (*theirs, mark.path):
            storage.remove(path)
