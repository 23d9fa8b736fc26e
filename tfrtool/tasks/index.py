"""Sidecars for other tools: offsets, checksums and TFDS metadata."""

import os
from concurrent.futures import Executor

from tfrtool.conventions.tfds_folder import require_whole_shards, resolve_split
from tfrtool.errors import UsageError, check_choice
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Files
from tfrtool.schema.schema import SchemaArg
from tfrtool.sidecars.formats import FORMATS, Indexed, IndexOptions, write_sidecars
from tfrtool.storage import PathArg, StorageOptions, takes_options


@takes_options
def index(
    files: Files,
    output: PathArg | None = None,
    *,
    format: str = "dali",
    schema: SchemaArg | None = None,
    classes: PathArg | None = None,
    force: bool = False,
    from_split: str | None = None,
    max_record_size: int | str | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    storage_options: StorageOptions | None = None,
) -> Indexed:
    """Check every record of `files`, and write sidecars that describe them.

    `dali` writes FILE.idx beside each file. `tfds` writes features.json and dataset_info.json
    beside the shards; `schema` gives shapes that the records do not, and `classes` is a file with
    the label's names. `manifest` writes each file's count, size and SHA-256 for `validate`.
    `output` names the manifest, or the index of a single file.
    """
    check_choice("format", format, FORMATS)
    if format == "tfds" and output is not None:
        raise UsageError("TFDS needs its files beside the shards", hint="Leave out -o.")
    if format != "tfds" and (schema is not None or classes is not None):
        raise UsageError("--schema and --classes apply to TFDS", hint="Add --format tfds.")
    # A sidecar of a damaged file would vouch for it, so damage is never skipped.
    inputs = resolve_split(
        files,
        from_split,
        several_sets=True,
        once_each=True,
        on_damage="raise",
        max_record_size=max_record_size,
    )
    require_whole_shards(inputs, "index")
    output, classes = (None if path is None else os.fspath(path) for path in (output, classes))
    options = IndexOptions(output, schema, classes, force, jobs, executor, progress)
    return write_sidecars(format, inputs.only(inputs.paths), options)
