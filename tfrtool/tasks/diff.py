"""What changed between two datasets, and what leaked from one to the other."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

from tfrtool import storage
from tfrtool.comparison import matching
from tfrtool.comparison.matching import Matching
from tfrtool.comparison.result import Counts, Difference, Overlap
from tfrtool.errors import DataError, Place, UsageError, warn
from tfrtool.parallel import Progress, worker_count
from tfrtool.records.inputs import Files, Inputs, resolve_inputs
from tfrtool.records.losses import holding_warnings
from tfrtool.records.reader import read_blocks
from tfrtool.records.stream import CHUNK_SIZE
from tfrtool.selection.keys import key_names, keyed_columns


def diff(
    a: Files,
    b: Files,
    *,
    unordered: bool = False,
    key: str | Iterable[str] | None = None,
    overlap: bool | str | Iterable[str] = False,
    head: int = 5,
    on_damage: str | None = None,
    max_record_size: int | str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Difference | Overlap:
    """Compare two datasets by content, whatever their compression, sharding or key order.

    Records are paired by position, or by content with `unordered`, or by the features in `key`.
    `overlap` instead finds the records that are in both: True compares whole records, and names
    compare those features. The result's `ok` says that the datasets are equal, or share nothing,
    and `head` is how many of the differing or shared records to describe.
    """
    overlapping = overlap not in (False, None)
    if overlapping and (unordered or key is not None):
        raise UsageError(
            "--overlap cannot be combined with --unordered or --key",
            hint="It ignores order anyway, and takes its own feature: --overlap FEATURE.",
        )
    if head < 0:
        raise UsageError(f"head is {head}", hint="Give 0 or more.")
    names = key_names("--overlap", overlap) if overlapping else key_names("--key", key)
    jobs = worker_count(jobs)
    a, b = (resolve_inputs(s, on_damage=on_damage, max_record_size=max_record_size) for s in (a, b))
    with _rereadable(a, b) as (left, right):
        passes = _Passes(left, right, progress)
        if overlapping:
            return _overlap(passes, names, head, jobs)
        mode = "key" if names else "unordered" if unordered else "ordered"
        if mode == "ordered":
            found = matching.match_in_order(left, right, head, passes.begin())
        else:
            found = _match_unordered(passes, names, head, jobs)
        paired = found.same + found.changed
        records = Counts(paired + found.only_a, paired + found.only_b)
        counts = found.same, found.changed, found.only_a, found.only_b
        result = Difference(mode, records, *counts, found.reordered)
        return result if result.ok else _explained(result, found, passes, names, jobs)


class _Passes:
    """Both datasets, and one bar that grows with each pass over them."""

    def __init__(self, a: Inputs, b: Inputs, progress: Progress | None) -> None:
        self.a, self.b = a, b
        self._progress = progress
        self._done = 0

    def begin(self) -> Progress | None:
        if self._progress is None:
            return None
        self._progress(0, self._done + (self.a.total_size() or 0) + (self.b.total_size() or 0))
        return partial(self._advance, self._progress)

    def _advance(self, progress: Progress, amount: int, total: int | None) -> None:
        self._done += amount
        progress(amount, None)


@contextmanager
def _rereadable(a: Inputs, b: Inputs) -> Iterator[tuple[Inputs, Inputs]]:
    """Explaining a difference reads both sides again.

    So a pipe is copied to a temporary file, and damage that every pass meets is warned of once.
    """
    pipes = [path for path in (*a.paths, *b.paths) if storage.size_of(path) is None]
    if len(pipes) > len(set(pipes)):
        raise UsageError("a stream can be read only once", hint="Name a file for one side.")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory()) if pipes else ""
        copies = {pipe: storage.join(folder, str(number)) for number, pipe in enumerate(pipes)}
        for pipe, copy in copies.items():
            with storage.open_write(copy) as stream:
                stream.writelines(storage.read_chunks(pipe, CHUNK_SIZE))
        left, right = (side.only(copies.get(p, p) for p in side.paths) for side in (a, b))
        pipe_of = {copy: pipe for pipe, copy in copies.items()}
        try:
            with holding_warnings() as messages:
                yield left, right
        except DataError as error:
            error.place = error.place._replace(path=pipe_of.get(error.path or "", error.path))
            raise
        finally:
            for message in dict.fromkeys(messages):
                path, _, rest = message.partition(": ")
                warn(f"{Place(pipe_of[path])}: {rest}" if path in pipe_of else message)


def _match_unordered(passes: _Passes, key: list[str], limit: int, jobs: int) -> Matching:
    if key:  # a misspelling must not pass just because the bytes are equal
        with closing(read_blocks(passes.a, limit=1)) as blocks:
            for block in blocks:
                keyed_columns(block, key, "--key")
    if (count := matching.count_if_identical(passes.a, passes.b, passes.begin())) is not None:
        return Matching(same=count)
    progress = passes.begin()
    left, right = (
        matching.read_hashes(
            side, key or None, "--key", contents=True, jobs=jobs, progress=progress
        )
        for side in (passes.a, passes.b)
    )
    return matching.match_hashes(left, right, limit)


def _overlap(passes: _Passes, names: list[str], limit: int, jobs: int) -> Overlap:
    from tfrtool.comparison.records import describe_pairs

    progress = passes.begin()
    left, right = (
        matching.read_hashes(side, names, "--overlap", contents=False, jobs=jobs, progress=progress)
        for side in (passes.a, passes.b)
    )
    shared_a, shared_b, pairs = matching.find_shared(left.keys, right.keys, limit)
    first = describe_pairs(passes.a, passes.b, pairs, [])
    return Overlap(Counts(len(left.keys), len(right.keys)), Counts(shared_a, shared_b), first)


def _explained(
    result: Difference, found: Matching, passes: _Passes, key: list[str], jobs: int
) -> Difference:
    from tfrtool.comparison import drift
    from tfrtool.comparison.records import describe_pairs
    from tfrtool.summary.scanning import SummaryOptions
    from tfrtool.summary.summarize import summarize_inputs

    result = replace(result, head=describe_pairs(passes.a, passes.b, found.first, key))
    if result.reordered:
        return result
    progress = passes.begin()
    a, b = (
        summarize_inputs(side, SummaryOptions(jobs=jobs), None, progress)
        for side in (passes.a, passes.b)
    )
    return replace(
        result,
        schema=list(drift.schema_changes(a, b)),
        distribution=list(drift.distribution_changes(a, b)),
    )
