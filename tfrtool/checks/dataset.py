"""Combining the findings of each file into those of the dataset."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from tfrtool import storage
from tfrtool.checks.findings import Findings
from tfrtool.checks.manifest import ManifestEntry
from tfrtool.checks.one_file import FileChecks, FileFindings
from tfrtool.checks.unique import report_duplicates
from tfrtool.checks.verdicts import judge_dataset, judge_payloads
from tfrtool.example.arrays import Array
from tfrtool.records import shards
from tfrtool.records.inputs import Inputs
from tfrtool.records.scan import FileResult, InputFile
from tfrtool.text import counted

_Fingerprints: TypeAlias = dict[str, list[tuple[str, int, Array]]]


class _Dataset:
    """The findings of files that should agree with each other."""

    def __init__(self, plan: FileChecks) -> None:
        self._plan = plan
        self._records = 0
        self._by_shard_set: dict[object, Findings] = defaultdict(lambda: Findings(plan.max_places))
        self._loose = Findings(plan.max_places)
        self._fingerprints: _Fingerprints = defaultdict(list)

    def add(self, result: FileResult[FileFindings], first: int) -> None:
        self._records += result.records
        found = result.value.of_content
        if shard := shards.parse_shard(result.path):
            self._by_shard_set[shard[0].identity].merge(found, first)
        else:
            self._loose.merge(judge_payloads(found, self._plan.schema), first)
        for name, part in result.value.fingerprints.items():
            self._fingerprints[name].append((result.path, first, part))

    def judge(self) -> Findings:
        findings = self._loose
        for found in self._by_shard_set.values():
            findings.merge(judge_payloads(found, self._plan.schema))
        judge_dataset(findings, self._plan.schema, self._records)
        for name, parts in self._fingerprints.items():
            report_duplicates(findings, name, parts)
        return findings


def combine_files(
    results: Iterable[FileResult[FileFindings]], inputs: Inputs, plan: FileChecks
) -> tuple[Findings, list[InputFile], list[ManifestEntry]]:
    set_of = {path: name for name, paths in inputs.sets for path in paths}
    datasets: dict[str | None, _Dataset] = defaultdict(lambda: _Dataset(plan))
    findings, checked, entries, first = Findings(plan.max_places), [], [], 0
    for result in results:
        findings.merge(result.value.of_framing, first)
        datasets[set_of.get(result.path)].add(result, first)
        first += result.value.numbered
        size = storage.size_of(result.path) or result.stored_size
        checked.append(result.file._replace(bytes=size))
        entries.append(ManifestEntry(result.path, result.records, size, result.value.sha256))
    for dataset in datasets.values():
        findings.merge(dataset.judge())
    return findings, checked, entries


def check_count(findings: Findings, checked: Sequence[InputFile], expected: int | None) -> None:
    total = sum(file.records for file in checked)
    if expected not in (None, total):
        findings.add_one("record_count", f"found {counted(total, 'record')}, not {expected:,}")
    elif expected is None and not total and not findings.tallies:
        findings.add_one("empty", "every file is empty")
