"""The passes of `diff`: pair the records, then read both sides again to explain a difference."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from tfrtool.comparison import matching
from tfrtool.comparison.matching import Hashes, Matching
from tfrtool.comparison.result import Counts, Difference, Overlap, Pair, RecordDifference
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import read_blocks
from tfrtool.records.scan import scan_files
from tfrtool.selection.keys import keyed_columns


@dataclass
class Comparison:
    """Two datasets that can be read several times, and how to compare them."""

    a: Inputs
    b: Inputs
    head: int  # how many records to describe
    jobs: int
    progress: Progress | None
    _bytes_read: int = 0

    def overlap(self, names: list[str]) -> Overlap:
        left, right = self._hashes(names, "--overlap", contents=False)
        shared, pairs = matching.find_shared(left.keys, right.keys, self.head)
        return Overlap(Counts(len(left.keys), len(right.keys)), shared, self._describe(pairs))

    def similar(self, names: list[str]) -> Overlap:
        from tfrtool.comparison.similar import find_similar, read_fingerprints

        progress = self._begin_pass()
        left, right = (read_fingerprints(s, names, self.jobs, progress) for s in (self.a, self.b))
        shared, pairs = find_similar(left, right, self.head)
        return Overlap(Counts(len(left), len(right)), shared, self._describe(pairs), "similar")

    def difference(self, key: list[str], unordered: bool) -> Difference:
        if key or unordered:
            mode, found = "key" if key else "unordered", self._match_unordered(key)
        else:
            mode = "ordered"
            found = matching.match_in_order(self.a, self.b, self.head, self._begin_pass())
        paired = found.same + found.changed
        records = Counts(paired + found.only_a, paired + found.only_b)
        counts = found.same, found.changed, found.only_a, found.only_b
        result = Difference(mode, records, *counts, found.reordered)
        return result if result.ok else self._explained(result, found, key)

    def _match_unordered(self, key: list[str]) -> Matching:
        if key:  # a misspelt key must be refused even if the bytes are equal
            with closing(read_blocks(self.a, limit=1)) as blocks:
                for block in blocks:
                    keyed_columns(block, key, "--key")
        if (count := matching.count_if_identical(self.a, self.b, self._begin_pass())) is not None:
            return Matching(same=count)
        left, right = self._hashes(key or None, "--key", contents=True)
        return matching.match_hashes(left, right, self.head)

    def _hashes(self, names: list[str] | None, flag: str, contents: bool) -> list[Hashes]:
        work, progress = partial(matching.hash_file, names, flag, contents), self._begin_pass()
        scans = (scan_files(s, work, jobs=self.jobs, progress=progress) for s in (self.a, self.b))
        return [matching.join_hashes(scan) for scan in scans]

    def _describe(self, pairs: Sequence[Pair], key: Sequence[str] = ()) -> list[RecordDifference]:
        from tfrtool.comparison.records import describe_pairs

        return describe_pairs(self.a, self.b, pairs, key)

    def _explained(self, result: Difference, found: Matching, key: list[str]) -> Difference:
        from tfrtool.comparison import drift
        from tfrtool.summary.options import SummaryOptions
        from tfrtool.summary.summarize import summarize_inputs

        result = replace(result, head=self._describe(found.first, key))
        if result.reordered:
            return result
        options, progress = SummaryOptions(jobs=self.jobs), self._begin_pass()
        a, b = (summarize_inputs(side, options, None, progress) for side in (self.a, self.b))
        schema, distribution = drift.schema_changes(a, b), drift.distribution_changes(a, b)
        return replace(result, schema=list(schema), distribution=list(distribution))

    def _begin_pass(self) -> Progress | None:
        """Lengthen the one progress bar by a pass over both sides, and return what advances it."""
        if (progress := self.progress) is None:
            return None
        progress(0, self._bytes_read + (self.a.total_size() or 0) + (self.b.total_size() or 0))

        def advance(amount: int, total: int | None) -> None:
            self._bytes_read += amount
            progress(amount, None)

        return advance
