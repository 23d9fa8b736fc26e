"""The plan that takes records to their files.

1. Each feed deals its records into runs, in one scratch file.
2. For each split, a task reads the runs' tables and cuts them into shards.
3. For each shard, a task merges its share of the runs.

One unshuffled file needs none of that, and its feed writes it directly. Tasks return only where
things lie and how many there are, and no attempt at a task spoils the files of another.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from threading import Event
from typing import Any, Generic, NamedTuple, Self, TypeAlias, TypeVar

from tfrtool import storage
from tfrtool.errors import DataError, UsageError, warn
from tfrtool.packing.cutting import CutIntoShards, WriteShard, write_part
from tfrtool.packing.routing import Router, fault_in_splits
from tfrtool.packing.runs import SortedRun
from tfrtool.packing.sinks import NO_SPLIT, DirectSink, RunSink, Sink
from tfrtool.packing.splits import PLACEHOLDER, check_template, split_path
from tfrtool.parallel import Progress, run_in_order, worker_count
from tfrtool.records.compression import choose_compression
from tfrtool.records.output import Output, refuse_terminal
from tfrtool.records.scan import stoppable
from tfrtool.records.scratch import Scratch
from tfrtool.records.split_names import USUAL_SPLITS
from tfrtool.records.writer import WrittenFile, commit_parts
from tfrtool.sizes import parse_size
from tfrtool.storage import PathArg
from tfrtool.text import listed

R = TypeVar("R")

Feed: TypeAlias = Callable[[Sink, Progress | None], R]  # puts records in the sink, and reports
_Task: TypeAlias = Callable[[int, Progress | None], R]  # called with the memory that it may use

DEFAULT_MEMORY = 512_000_000
_LEAST_MEMORY = 100_000
_MEMORY_PER_THREAD = 16_000_000  # a thread's own blocks and buffers come to about this


@dataclass(frozen=True)
class Written:
    files: list[WrittenFile] = field(default_factory=list)
    splits: dict[str, list[WrittenFile]] = field(default_factory=dict)  # empty with no splitting

    @property
    def records(self) -> int:
        return sum(file.records for file in self.files)


class _Fed(NamedTuple, Generic[R]):
    report: R
    runs: dict[str, list[SortedRun]]
    written: int  # records that went straight to the output
    spilled: int  # bytes


class Packer:
    """Checks its arguments and outputs when made. In a `with` block: `feed`, then `finish`."""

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
        self._template = os.fspath(output)
        check_template(self._template, splitting=router.splits)
        refuse_terminal(self._template)
        self._seed, self._jobs, self._executor = seed, worker_count(jobs), executor
        self._memory = parse_size(memory)
        if self._memory < _LEAST_MEMORY:
            raise UsageError(f"--memory is only {self._memory:,} bytes", hint="Give a unit: 512MB.")
        self._shard_size = None if shard_size is None else parse_size(shard_size)
        self._compression = choose_compression(self._template, compression)
        self._new_output = partial(
            Output, force=force, inputs=tuple(inputs), sharded=True if self._shard_size else None
        )
        names = router.known_names if router.splits else [NO_SPLIT]
        self._outputs = {name: self._output_of(name) for name in names}
        sample = next(iter(self._outputs.values()), None) or self._new_output(self._template)
        self._streams = sample.is_stream
        self.is_direct = seed is None and not router.splits and sample.part_count == 1
        folder = storage.split(self._template.partition(PLACEHOLDER)[0])[0]
        self._scratch = Scratch(tempfile.gettempdir() if self._streams else folder)
        self._runs: dict[str, list[SortedRun]] = {}
        self._written = self._spilled = 0

    def _output_of(self, split: str) -> Output:
        return self._new_output(split_path(self._template, split))

    def feed(
        self, feeds: Sequence[Feed[R]], progress: Progress | None, *, local: bool
    ) -> Iterator[R]:
        """Run the feeds, one only if `is_direct`, and yield their reports in order.

        `local` keeps them in this process. On an executor, they get no `progress`.
        """
        tasks: list[_Task[_Fed[R]]]
        if self.is_direct:
            (only,) = feeds
            tasks = [partial(_feed_output, only, self._outputs[NO_SPLIT], self._compression)]
            local |= self._streams
        else:
            tasks = [partial(_feed_runs, feed, self._scratch, self._seed) for feed in feeds]
        for fed in self._run(tasks, progress, local):
            for name, runs in fed.runs.items():
                self._runs.setdefault(name, []).extend(runs)
            self._written += fed.written
            self._spilled += fed.spilled
            yield fed.report

    def finish(self, progress: Progress | None = None) -> Written:
        """Write and commit the outputs. Progress is in bytes, and starts with their total."""
        counts = {NO_SPLIT: [self._written]} if self.is_direct else self._write_shards(progress)
        self._scratch.discard()
        if len(counts) > 1:
            self._remove_old_splits()
        files = {name: commit_parts(self._outputs[name], counts[name]) for name in counts}
        splits = {name: each for name, each in files.items() if name != NO_SPLIT}
        for name in splits:
            if not sum(counts[name]):
                warn(f"the split {name!r} got no records")
        return Written([file for each in files.values() for file in each], splits)

    def _remove_old_splits(self) -> None:
        """A new training set must not stand beside an old test set, even after an interruption."""
        if not [path for output in self._outputs.values() for path in output.remove_replaced()]:
            return
        for name in USUAL_SPLITS:
            with suppress(UsageError):  # that name is a folder's, or an input's
                if name not in self._outputs and (left := self._output_of(name).existing()):
                    warn(
                        f"the split {name!r} was not replaced with the others: {listed(left, 1)}. "
                        "If it came from the same records, it may now share some with them."
                    )

    def _write_shards(self, progress: Progress | None) -> dict[str, list[int]]:
        if not self._outputs:
            if fault := fault_in_splits(sorted(self._runs), len(self._runs)):
                raise DataError(f"--split-by: {fault}")
            self._outputs = {name: self._output_of(name) for name in sorted(self._runs)}
        shuffled, size = self._seed is not None, self._shard_size
        cuttings = [
            CutIntoShards(
                self._runs.get(name, []), shuffled, output.part_count, size, self._scratch
            )
            for name, output in self._outputs.items()
        ]
        shares = dict(zip(self._outputs, self._run(cuttings, None, False), strict=True))
        writings = [
            WriteShard(share, self._outputs[name], part, self._compression)
            for name, each in shares.items()
            for part, share in enumerate(each)
        ]
        if progress:
            progress(0, self._spilled)
        written = []
        for records in self._run(writings, progress, self._streams):
            written.append(records)
            if progress and self._executor and not self._streams:
                progress(self._spilled // len(writings), None)
        counts = iter(written)
        return {name: list(islice(counts, len(each))) for name, each in shares.items()}

    def _run(
        self, tasks: Sequence[_Task[R]], progress: Progress | None, local: bool
    ) -> Iterator[R]:
        """Threads share the memory. On an executor, each task may use all of it."""
        executor = None if local else self._executor
        threads = max(1, min(self._jobs, len(tasks), self._memory // _MEMORY_PER_THREAD))
        stop = Event()
        call = partial(_call, self._memory // threads, stoppable(progress, stop))
        if executor:
            call = partial(_call, self._memory, None)
        results = run_in_order(call, tasks, jobs=threads, executor=executor, stop=stop)
        # Closed before the cleaning up, so that no task writes after it.
        return self._cleanup.enter_context(closing(results))

    def __enter__(self) -> Self:
        self._cleanup = ExitStack()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *rest: object) -> None:
        with self._scratch, ExitStack() as stack:
            # After a commit, only an executor's lost attempts can have left anything.
            for output in self._outputs.values() if error_type or self._executor else ():
                stack.enter_context(output)
            self._cleanup.close()


def _call(memory: int, progress: Progress | None, task: _Task[Any]) -> Any:
    return task(memory, progress)


def _feed_output(
    feed: Feed[R], output: Output, compression: str, memory: int, progress: Progress | None
) -> _Fed[R]:
    with write_part(output, 0, compression) as part:
        report = feed(DirectSink(part), progress)
    return _Fed(report, {}, part.records, 0)


def _feed_runs(
    feed: Feed[R], scratch: Scratch, seed: int | None, memory: int, progress: Progress | None
) -> _Fed[R]:
    with scratch.create() as (path, file):
        sink = RunSink(path, file, seed, max(memory // 2, memory - _MEMORY_PER_THREAD))
        report = feed(sink, progress)
        sink.flush()
    return _Fed(report, sink.runs, 0, sink.framed_size)
