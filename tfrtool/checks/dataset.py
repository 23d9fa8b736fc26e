"""Combining the findings of each file into those of the whole dataset."""

from collections import defaultdict
from collections.abc import Iterable

from tfrtool import storage
from tfrtool.checks.findings import FindingKey, Findings
from tfrtool.checks.folders import check_folders
from tfrtool.checks.manifest import ManifestEntry, manifest_differences
from tfrtool.checks.one_file import FileChecks, FileFindings
from tfrtool.checks.report import Occurrence, Problem
from tfrtool.checks.unique import report_duplicates
from tfrtool.checks.verdicts import judge_dataset, judge_payloads
from tfrtool.errors import Place
from tfrtool.example.arrays import Array
from tfrtool.records import shards
from tfrtool.records.inputs import Inputs
from tfrtool.records.scan import FileResult, InputFile
from tfrtool.records.spans import span_of
from tfrtool.stats.class_names import ClassNames
from tfrtool.text import counted


class _Dataset:
    """The findings of files that should agree with each other, such as those of one split."""

    def __init__(self, checks: FileChecks) -> None:
        self._schema = checks.schema
        self._records = 0
        self._shard_sets: dict[object, Findings] = defaultdict(lambda: Findings(checks.max_places))
        self._unsharded = Findings(checks.max_places)
        self._fingerprints: dict[str, list[tuple[str, int, Array]]] = defaultdict(list)

    def add(self, result: FileResult[FileFindings], first: int) -> None:
        self._records += result.records
        found = result.value.of_content
        if shard := shards.parse_shard(result.path):
            self._shard_sets[shard[0].identity].merge(found, first)
        else:
            self._unsharded.merge(judge_payloads(found, self._schema), first)
        for name, part in result.value.fingerprints.items():
            self._fingerprints[name].append((result.path, first, part))

    def judge(self) -> Findings:
        findings = self._unsharded
        for found in self._shard_sets.values():
            findings.merge(judge_payloads(found, self._schema))
        judge_dataset(findings, self._schema, self._records)
        for name, parts in self._fingerprints.items():
            report_duplicates(findings, name, parts)
        return findings


def combine_files(
    results: Iterable[FileResult[FileFindings]],
    inputs: Inputs,
    checks: FileChecks,
    manifest: list[ManifestEntry] | None,
    expected: int | None,
) -> tuple[list[InputFile], list[Problem]]:
    """The files that were read, and all their problems. `expected` is a number of records."""
    set_of = {path: name for name, paths in inputs.sets for path in paths}
    datasets: dict[str | None, _Dataset] = defaultdict(lambda: _Dataset(checks))
    findings, checked, entries, first = Findings(checks.max_places), [], [], 0
    sizes = {path: storage.size_of(path) for path in inputs.paths}
    class_names = ClassNames()  # of all the sets, since train and test must agree
    for result in results:
        class_names.merge(result.value.class_names, first)
        findings.merge(result.value.of_framing, first)
        datasets[set_of.get(result.path)].add(result, first)
        first += result.value.numbered
        size = sizes[result.path] or result.stored_size
        checked.append(result.file._replace(bytes=size))
        entries.append(ManifestEntry(result.path, result.records, size, result.value.sha256))
    for dataset in datasets.values():
        findings.merge(dataset.judge())
    _report_class_names(findings, class_names)
    for path in inputs.missing:
        findings.add_one("missing_shard", "no such file", Place(path))
    for path, reason in () if manifest is None else manifest_differences(manifest, entries):
        findings.add_one("manifest", reason, Place(path))
    check_folders(findings, inputs, [file for file in checked if sizes[file.path] is not None])
    for path, file in zip(inputs.paths, checked, strict=True):
        if (span := span_of(path)) and file.records != span.length:
            message = (
                f"has {counted(span.start + file.records, 'record')}, but it says {span.total:,}"
            )
            findings.add_one("tfds_info", message, Place(file.path))
    total = sum(file.records for file in checked)
    if expected not in (None, total):
        findings.add_one("record_count", f"found {counted(total, 'record')}, not {expected:,}")
    elif expected is None and not total and not findings.counts:
        findings.add_one("empty", "every file is empty")
    return checked, findings.problems()


def _report_class_names(findings: Findings, class_names: ClassNames) -> None:
    for (feature, value), first, second in class_names.conflicts():
        message = f"{value} is {second.quoted} here, but {first.quoted} in {first.place}"
        findings.add(FindingKey("class_names", feature), 1, [Occurrence(message, second.place)])
