"""Holding a feed's records back until all groups are known, and can be given their splits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import IO, Any, Generic, TypeVar

import numpy as np

from tfrtool import storage
from tfrtool.example.arrays import Array
from tfrtool.packing.balancing import Cohort, balance
from tfrtool.packing.runs import SortedRun, read_merged, write_run
from tfrtool.packing.sinks import Feed, Sink
from tfrtool.parallel import Progress
from tfrtool.records.scratch import Scratch

R = TypeVar("R")

_READ_MEMORY = 16 << 20


@dataclass(frozen=True)
class GroupedFeed(Generic[R]):
    """Wraps the one feed of a job, whose router gives each record a Cohort in place of a split.

    The records wait in a scratch file, so the source is read once and may be a pipe.
    """

    feed: Feed[R]
    shares: Mapping[str, Fraction]
    seed: int
    scratch: Scratch

    def __call__(self, sink: Sink, progress: Progress | None) -> R:
        with self.scratch.create() as (path, file):
            waiting = _WaitingRoom(path, file)
            report = self.feed(waiting, progress)
        split_of_group = balance(waiting.sizes, self.shares.values(), self.seed)
        split_of_cohort = np.array([split_of_group[cohort.group] for cohort in waiting.numbers])
        for run, cohorts, stream in waiting.batches:
            if progress:
                progress(0, None)  # which ends this task if the job was stopped
            payloads = [each for part in read_merged([run], _READ_MEMORY) for each in part]
            chosen = split_of_cohort[cohorts]
            rows = {name: np.flatnonzero(chosen == n) for n, name in enumerate(self.shares)}
            sink.add(payloads, rows, stream)
        storage.remove(path)
        return report


class _WaitingRoom:
    """A sink that saves each batch as it comes, and counts the cohorts."""

    def __init__(self, path: str, file: IO[bytes]) -> None:
        self._path, self._file = path, file
        self.sizes = Counter[Cohort]()
        self.numbers: dict[Cohort, int] = {}
        self.batches: list[tuple[SortedRun, Array, int]] = []  # with cohort numbers and stream

    def add(
        self, payloads: Sequence[bytes], splits: Mapping[Any, Array] | None = None, stream: int = 0
    ) -> None:
        cohorts = np.zeros(len(payloads), np.uint32)
        for cohort, rows in (splits or {}).items():
            self.sizes[cohort] += len(rows)
            cohorts[rows] = self.numbers.setdefault(cohort, len(self.numbers))
        in_order = np.arange(len(payloads), dtype=np.uint64)
        run = write_run(self._path, self._file, list(payloads), in_order)
        self.batches.append((run, cohorts, stream))
