"""Checking a dataset in one pass."""

from concurrent.futures import Executor
from contextlib import closing, nullcontext
from dataclasses import replace
from os import fspath

from tfrtool import storage
from tfrtool.checks.dataset import combine_files
from tfrtool.checks.junit import is_own_junit
from tfrtool.checks.manifest import read_manifest
from tfrtool.checks.one_file import FileChecks
from tfrtool.checks.report import Validation
from tfrtool.conventions.tfds_folder import require_whole_shards, resolve_split
from tfrtool.errors import UsageError, holding_warnings
from tfrtool.messages.choice import ProtoPath, choose_message, proto_file
from tfrtool.parallel import Progress, worker_count
from tfrtool.records.inputs import Files, Inputs
from tfrtool.records.output import write_file
from tfrtool.records.reader import read_blocks
from tfrtool.records.scan import scan_files
from tfrtool.schema.schema import AUTO, Schema, SchemaArg, schema_file
from tfrtool.stats.inference import resolve_schema
from tfrtool.storage import PathArg, StorageOptions, takes_options


@takes_options
def validate(
    files: Files,
    *,
    schema: SchemaArg | None = None,
    proto: PathArg | None = None,
    message: str | None = None,
    proto_path: ProtoPath = None,
    images: bool = False,
    records: int | None = None,
    manifest: PathArg | None = None,
    strict: bool = False,
    junit: PathArg | None = None,
    force: bool = False,
    max_places: int = 5,
    max_pixels: int | None = None,
    from_split: str | None = None,
    max_record_size: int | str | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    storage_options: StorageOptions | None = None,
) -> Validation:
    """Read every record once, and report each problem. Bad data is returned, not raised.

    Checksums, shard sets, kinds, raw pixel sizes and boxes are always checked. `schema` adds its
    rules, `images` decodes every image, and `records` and `manifest` say what should be there.
    The result is true when there is no error or, with `strict`, no warning either. `junit`
    replaces an earlier report, and any other file only with `force`.

    For records that are not Examples, `proto` is a .proto file or a descriptor set, `message` names
    their type in it, and `proto_path` gives the folders of its imports.
    """
    limits = ("records", records, 0), ("max_places", max_places, 1), ("max_pixels", max_pixels, 1)
    for name, limit, least in limits:
        if limit is not None and limit < least:
            raise UsageError(f"{name} cannot be {limit}")
    for_examples = {"--schema": schema, "--images": images, "--max-pixels": max_pixels}
    message_type = choose_message(proto, message, proto_path, for_examples)
    inputs = resolve_split(
        files, from_split, several_sets=True, allow_gaps=True, max_record_size=max_record_size
    )
    inputs = replace(inputs, on_damage="skip")
    if manifest is not None:
        require_whole_shards(inputs, "--manifest")
    listed = None if manifest is None else read_manifest(manifest)
    loaded = None if schema is None else _load_or_infer(schema, inputs)
    image_jobs = 1 if executor else max(1, worker_count(jobs) // max(1, len(inputs.paths)))
    checks = FileChecks(
        loaded, images, max_pixels, image_jobs, max_places, listed is not None, message_type
    )
    read = [*inputs.paths, *schema_file(schema), *([fspath(manifest)] if manifest else [])]
    read += proto_file(proto)
    force = force or (junit is not None and is_own_junit(fspath(junit)))
    with nullcontext() if junit is None else write_file(junit, force=force, inputs=read) as xml:
        scan = scan_files(
            inputs, checks.check_file, jobs=jobs, executor=executor, progress=progress
        )
        with closing(scan):
            checked, problems = combine_files(scan, inputs, checks, listed, records)
        result = Validation(checked, problems, list(loaded.not_applied) if loaded else [], strict)
        if xml is not None:
            xml.write(result.to_junit())
    return result


def _load_or_infer(schema: SchemaArg, inputs: Inputs) -> Schema:
    if schema != AUTO:
        return Schema.load(schema)
    if any(storage.size_of(path) is None for path in inputs.paths):
        raise UsageError("--schema auto reads twice, which a pipe cannot do", hint="Give a schema.")
    with holding_warnings(), closing(read_blocks(inputs)) as blocks:
        return resolve_schema(None, blocks)[0]
