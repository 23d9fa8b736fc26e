"""Checking a dataset in one pass."""

from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import replace
from os import PathLike, fspath

from tfrtool import storage
from tfrtool.checks.dataset import check_count, combine_files
from tfrtool.checks.manifest import read_manifest
from tfrtool.checks.one_file import FileChecks
from tfrtool.checks.report import Validation
from tfrtool.errors import Place, UsageError
from tfrtool.parallel import Progress, worker_count
from tfrtool.records.inputs import Files, Inputs, resolve_inputs
from tfrtool.records.losses import holding_warnings
from tfrtool.records.output import write_file
from tfrtool.records.reader import read_blocks
from tfrtool.records.scan import scan_files
from tfrtool.schema.schema import AUTO, Schema, SchemaArg
from tfrtool.stats.inference import resolve_schema
from tfrtool.storage import PathArg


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
    plan = FileChecks(
        loaded, images, max_pixels, image_jobs, max_places, digests=expected is not None
    )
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
        findings, checked, entries = combine_files(
            stack.enter_context(closing(results)), inputs, plan
        )
        for path in inputs.missing:
            findings.add_one("missing_shard", "no such file", Place(path))
        for path, reason in expected.differences(entries) if expected else ():
            findings.add_one("manifest", reason, Place(path))
        check_count(findings, checked, records)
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
