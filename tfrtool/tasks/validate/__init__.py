"""Checking a dataset in one pass."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import replace
from os import PathLike, fspath
from typing import TypeAlias

from tfrtool.errors import Place, UsageError
from tfrtool.example.arrays import Array
from tfrtool.example.schema import Schema, SchemaArg
from tfrtool.parallel import Progress, worker_count
from tfrtool.records import shards, storage
from tfrtool.records.inputs import Files, Inputs, resolve_inputs
from tfrtool.records.losses import holding_warnings
from tfrtool.records.manifest import Entry, read_manifest
from tfrtool.records.output import write_file
from tfrtool.records.reader import read_blocks
from tfrtool.records.scan import FileResult, InputFile, scan_files
from tfrtool.records.storage import PathArg
from tfrtool.tasks.schemas import AUTO, resolve_schema
from tfrtool.tasks.validate.findings import Findings
from tfrtool.tasks.validate.one_file import FileFindings, Plan
from tfrtool.tasks.validate.report import Validation
from tfrtool.tasks.validate.unique import report_duplicates
from tfrtool.tasks.validate.verdicts import judge_dataset, judge_payloads
from tfrtool.text import counted

_Fingerprints: TypeAlias = dict[str, list[tuple[str, int, Array]]]


def validate(
    files: Files,
    *,
    schema: SchemaArg | None = None,
    images: bool = False,
    records: int | None = None,
    manifest: PathArg | None = None,
    strict: bool = False,
    junit: PathArg | None = None,
    force: bool = False,
    max_places: int = 5,
    max_pixels: int | None = None,
    max_record_size: int | str | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Validation:
    """Read every record once, and report each problem. Bad data is returned, not raised.

    Checksums, shard sets, kinds, raw pixel sizes and boxes are always checked. `schema` adds its
    rules, `images` decodes every image, and `records` and `manifest` say what should be there.
    The result is true when there is no error or, with `strict`, no warning either.
    """
    for name, value in (
        ("records", records),
        ("max_places", max_places),
        ("max_pixels", max_pixels),
    ):
        if value is not None and value < (name != "records"):
            raise UsageError(f"{name} cannot be {value}")
    inputs = resolve_inputs(
        files, several_sets=True, allow_gaps=True, max_record_size=max_record_size
    )
    expected = None if manifest is None else read_manifest(manifest)
    loaded = None if schema is None else _load(schema, inputs)
    image_jobs = 1 if executor else max(1, worker_count(jobs) // max(1, len(inputs.paths)))
    plan = Plan(loaded, images, max_pixels, image_jobs, max_places, digests=expected is not None)
    with ExitStack() as stack:
        if junit is not None:
            others = [
                fspath(each) for each in (schema, manifest) if isinstance(each, str | PathLike)
            ]
            xml = stack.enter_context(
                write_file(junit, force=force, inputs=[*inputs.paths, *others])
            )
        skipping = replace(inputs, on_damage="skip")
        results = scan_files(
            skipping, plan.check_file, jobs=jobs, executor=executor, progress=progress
        )
        findings, checked, entries = _combine(stack.enter_context(closing(results)), inputs, plan)
        for path in inputs.missing:
            findings.add_one("missing_shard", "no such file", Place(path))
        for path, reason in expected.differences(entries) if expected else ():
            findings.add_one("manifest", reason, Place(path))
        _check_count(findings, checked, records)
        not_applied = list(loaded.not_applied) if loaded else []
        result = Validation(checked, findings.problems(), not_applied, strict)
        if junit is not None:
            xml.write(result.to_junit())
    return result


def _load(schema: SchemaArg, inputs: Inputs) -> Schema:
    if schema != AUTO:
        return Schema.load(schema)
    if any(storage.size_of(path) is None for path in inputs.paths):
        raise UsageError("--schema auto reads twice, which a pipe cannot do", hint="Give a schema.")
    with holding_warnings(), closing(read_blocks(replace(inputs, on_damage="skip"))) as blocks:
        return resolve_schema(None, blocks)[0]


class _Dataset:
    """The findings of files that should agree with each other."""

    def __init__(self, plan: Plan) -> None:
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


def _combine(
    results: Iterable[FileResult[FileFindings]], inputs: Inputs, plan: Plan
) -> tuple[Findings, list[InputFile], list[Entry]]:
    set_of = {path: name for name, paths in inputs.sets for path in paths}
    datasets: dict[str | None, _Dataset] = defaultdict(lambda: _Dataset(plan))
    findings, checked, entries, first = Findings(plan.max_places), [], [], 0
    for result in results:
        findings.merge(result.value.of_framing, first)
        datasets[set_of.get(result.path)].add(result, first)
        first += result.value.numbered
        size = storage.size_of(result.path) or result.stored_size
        checked.append(result.file._replace(bytes=size))
        entries.append(Entry(result.path, result.records, size, result.value.sha256))
    for dataset in datasets.values():
        findings.merge(dataset.judge())
    return findings, checked, entries


def _check_count(findings: Findings, checked: Sequence[InputFile], expected: int | None) -> None:
    total = sum(file.records for file in checked)
    if expected not in (None, total):
        findings.add_one("record_count", f"found {counted(total, 'record')}, not {expected:,}")
    elif expected is None and not total and not findings.tallies:
        findings.add_one("empty", "every file is empty")
