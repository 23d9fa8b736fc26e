"""The Packer, which shuffles, splits and shards records by an external merge sort.

The caller supplies feeds. A feed is a function that produces records and adds them to the Sink
that it is given, saying which split each belongs to. Then come three rounds of parallel tasks:

1. Each feed runs. Its sink gives every record a key: its position, scrambled for a shuffle. When
   memory is full, the sink sorts each split's records by key and writes them to a scratch file.
   Such a sorted stretch is a run.
2. For each split, a task reads only the runs' keys and sizes, and plans where the shards start.
3. For each shard, a task merges its pieces of the runs by key, and writes the file.

One feed for a single unshuffled file needs none of this, and writes it directly. Tasks return only
offsets and counts, and each attempt writes its own files, so a cluster can run and retry them.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from threading import Event
from typing import Any, Generic, NamedTuple, Self, TypeAlias, TypeVar

from tfrtool.errors import DataError, UsageError, warn
from tfrtool.packing.cutting import ShardPlanner
from tfrtool.packing.old_splits import warn_of_old_splits
from tfrtool.packing.routing import Router, fault_in_splits
from tfrtool.packing.runs import SortedRun
from tfrtool.packing.sinks import NO_SPLIT, DirectSink, Feed, RunSink
from tfrtool.packing.splits import check_template, split_path
from tfrtool.parallel import Progress, run_in_order, worker_count
from tfrtool.records.compression import choose_compression
from tfrtool.records.output import Output, claiming, commit_together
from tfrtool.records.replacing import refuse_terminal
from tfrtool.records.scan import stoppable
from tfrtool.records.scratch import Scratch, write_part
from tfrtool.records.split_names import common_folder
from tfrtool.records.writer import WrittenFile, written_files
from tfrtool.sizes import parse_size
from tfrtool.storage import PathArg

R = TypeVar("R")

_Task: TypeAlias = Callable[[int, Progress | None], R]  # called with the memory that it may use

DEFAULT_MEMORY = 512_000_000
_LEAST_MEMORY = 100_000
_MEMORY_PER_THREAD = 16_000_000  # a thread's own blocks and buffers come to about this

# Each feed makes one scratch file, and each shard of a shuffle reads from all of them.
_MOST_FEEDS = 512
_BYTES_PER_FEED = 64_000_000


@dataclass(frozen=True)
class Written:
    files: list[WrittenFile]
    splits: dict[str, list[WrittenFile]]  # empty with no splitting

    @property
    def records(self) -> int:
        return sum(file.records for file in self.files)


class _FeedResult(NamedTuple, Generic[R]):
    report: R
    runs: dict[str, list[SortedRun]]
    direct_records: int  # those that went straight to the output
    run_bytes: int  # the framed size of the records in the runs


class Packer:
    """Making one checks the arguments and outputs. Then, in a `with` block: `feed`, `finish`."""

    def __init__(
        self,
        output: PathArg,
        router: Router,
        *,
        seed: int | None,
        memory: int | str,
        shard_size: int | str | None,
        compression: str | None,
        force: bool,
        inputs: Iterable[str],
        jobs: int | None,
        executor: Executor | None,
    ) -> None:
        """`seed` is None for no shuffle."""
        self._template, self._router = os.fspath(output), router
        check_template(self._template, splitting=router.is_splitting)
        refuse_terminal(self._template)
        self._seed, self._jobs, self._executor = seed, worker_count(jobs), executor
        self._memory = parse_size(memory)
        if self._memory < _LEAST_MEMORY:
            raise UsageError(f"--memory is only {self._memory:,} bytes", hint="Give a unit: 512MB.")
        self._shard_size = None if shard_size is None else parse_size(shard_size)
        self._compression = choose_compression(self._template, compression)
        self._inputs = tuple(inputs)
        self._new_output = partial(
            Output,
            force=force,
            inputs=self._inputs,
            sharded=True if self._shard_size else None,
            holds_records=True,
        )
        names = router.known_names if router.is_splitting else [NO_SPLIT]
        self._outputs = {name: self._output_of(name) for name in names}
        sample = next(iter(self._outputs.values()), None) or self._new_output(self._template)
        self._to_stream = sample.is_stream
        self._to_claim = list(self._outputs.values()) or [sample]
        self.is_direct = seed is None and not router.is_splitting and sample.part_count == 1
        folder = common_folder(self._template)[0]
        self._scratch = Scratch(tempfile.gettempdir() if self._to_stream else folder)
        self._runs: dict[str, list[SortedRun]] = {}
        self._direct_records = self._run_bytes = 0

    def _output_of(self, split: str) -> Output:
        return self._new_output(split_path(self._template, split))

    def keeping_groups(self, feed: Feed[R]) -> Feed[R]:
        """Every feed that asks the router for its splits must be wrapped in this."""
        return self._router.keeping_groups(feed, self._scratch)

    def feed(
        self, feeds: Sequence[Feed[R]], progress: Progress | None, *, local: bool
    ) -> Iterator[R]:
        """Run the feeds and yield their reports in order. Several feeds end `is_direct`.

        `local` keeps them in this process. On an executor, they get no `progress`.
        """
        tasks: list[_Task[_FeedResult[R]]]
        self.is_direct &= len(feeds) == 1
        if self.is_direct:
            tasks = [partial(_feed_directly, feeds[0], self._outputs[NO_SPLIT], self._compression)]
            local |= self._to_stream
        else:
            tasks = [partial(_feed_into_runs, feed, self._scratch, self._seed) for feed in feeds]
        for result in self._execute(tasks, progress, local):
            for name, runs in result.runs.items():
                self._runs.setdefault(name, []).extend(runs)
            self._direct_records += result.direct_records
            self._run_bytes += result.run_bytes
            yield result.report

    def finish(self, progress: Progress | None = None) -> Written:
        """Write and commit the outputs. Progress is in bytes, and starts with their total."""
        counts = (
            {NO_SPLIT: [self._direct_records]} if self.is_direct else self._write_shards(progress)
        )
        self._scratch.discard()
        parts = {self._outputs[name]: len(counts[name]) for name in counts}
        replaced = commit_together(self._template, parts)
        files = {name: written_files(self._outputs[name], counts[name]) for name in counts}
        splits = {name: each for name, each in files.items() if name != NO_SPLIT}
        if splits:
            written = [file.path for each in files.values() for file in each]
            warn_of_old_splits(self._template, splits, written, self._inputs, bool(replaced))
        for name in splits:
            if not sum(counts[name]):
                warn(f"the split {name!r} got no records")
        return Written([file for each in files.values() for file in each], splits)

    def _write_shards(self, progress: Progress | None) -> dict[str, list[int]]:
        """Plan and write the shards, and return their record counts by split."""
        if not self._outputs:  # with --split-by, the names are known only now
            if fault := fault_in_splits(sorted(self._runs), len(self._runs)):
                raise DataError(f"--split-by: {fault}")
            self._outputs = {name: self._output_of(name) for name in sorted(self._runs)}
            self._claims.enter_context(claiming(self._outputs.values()))
        shuffled, size = self._seed is not None, self._shard_size
        planners = [
            ShardPlanner(self._runs.get(name, []), shuffled, output.part_count, size, self._scratch)
            for name, output in self._outputs.items()
        ]
        plans = dict(zip(self._outputs, self._execute(planners, None, False), strict=True))
        writers = [
            partial(shard.write, self._outputs[name], part, self._compression)
            for name, shards in plans.items()
            for part, shard in enumerate(shards)
        ]
        if progress:
            progress(0, self._run_bytes)
        written = []
        for records in self._execute(writers, progress, self._to_stream):
            written.append(records)
            if progress and self._executor and not self._to_stream:
                progress(self._run_bytes // len(writers), None)
        counts = iter(written)
        return {name: list(islice(counts, len(shards))) for name, shards in plans.items()}

    def _execute(
        self, tasks: Sequence[_Task[R]], progress: Progress | None, local: bool
    ) -> Iterator[R]:
        """Run tasks in order. Threads divide the memory; on an executor, each may use it all."""
        executor = None if local else self._executor
        threads = max(1, min(self._jobs, len(tasks), self._memory // _MEMORY_PER_THREAD))
        stop = Event()
        call = partial(_call, self._memory // threads, stoppable(progress, stop))
        if executor:
            call = partial(_call, self._memory, None)
        results = run_in_order(call, tasks, jobs=threads, executor=executor, stop=stop)
        # __exit__ closes this first, so that no task still writes while files are removed.
        return self._cleanup.enter_context(closing(results))

    def __enter__(self) -> Self:
        self._cleanup, self._claims = ExitStack(), ExitStack()
        self._claims.enter_context(claiming(self._to_claim))
        return self

    def __exit__(self, error_type: type[BaseException] | None, *rest: object) -> None:
        with self._claims, self._scratch, ExitStack() as stack:
            # Remove staged files: those of a failure, or of attempts that an executor abandoned.
            if error_type or self._executor:
                for output in self._outputs.values():
                    stack.enter_context(output)
            self._cleanup.close()


def group_starts(sizes: list[int | None], jobs: int) -> list[int]:
    """Return the first file of each feed. The output does not depend on this grouping."""
    total = sum(size or 0 for size in sizes)
    least = max(total / _MOST_FEEDS, min(_BYTES_PER_FEED, total / (4 * jobs)), 1)
    starts, filled = [], least
    for number, size in enumerate(sizes):
        if filled >= least:
            starts.append(number)
            filled = 0
        filled += size or 0
    return starts


def _call(memory: int, progress: Progress | None, task: _Task[Any]) -> Any:
    return task(memory, progress)


def _feed_directly(
    feed: Feed[R], output: Output, compression: str, memory: int, progress: Progress | None
) -> _FeedResult[R]:
    with write_part(output, 0, compression) as part:
        report = feed(DirectSink(part), progress)
    return _FeedResult(report, {}, part.records, 0)


def _feed_into_runs(
    feed: Feed[R], scratch: Scratch, seed: int | None, memory: int, progress: Progress | None
) -> _FeedResult[R]:
    with scratch.create() as (path, file):
        sink = RunSink(path, file, seed, max(memory // 2, memory - _MEMORY_PER_THREAD))
        report = feed(sink, progress)
        sink.flush()
    return _FeedResult(report, sink.runs, 0, sink.framed_size)
