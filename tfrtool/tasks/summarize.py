"""What is in a dataset: one pass that counts records, features and values."""

import os
from concurrent.futures import Executor

from tfrtool.conventions.tfds_content import Declared
from tfrtool.conventions.tfds_folder import resolve_split
from tfrtool.errors import UsageError, warn
from tfrtool.messages.choice import ProtoPath, choose_message
from tfrtool.parallel import Progress, worker_count
from tfrtool.records.inputs import Files
from tfrtool.schema.schema import SchemaArg, load_schema
from tfrtool.selection.choice import selection_of
from tfrtool.selection.selection import RangeArg
from tfrtool.storage import PathArg, StorageOptions, has_extension, takes_options
from tfrtool.summary.options import SummaryOptions
from tfrtool.summary.result import Summary
from tfrtool.summary.schemas import schema_of
from tfrtool.summary.summarize import summarize_inputs


@takes_options
def summarize(
    files: Files,
    *,
    head: int = 2,
    range: RangeArg = None,
    where: str | None = None,
    limit: int | None = None,
    pixels: bool = False,
    label: str | None = None,
    schema: SchemaArg | None = None,
    proto: PathArg | None = None,
    message: str | None = None,
    proto_path: ProtoPath = None,
    write_schema: PathArg | None = None,
    ranges: bool = False,
    force: bool = False,
    from_split: str | None = None,
    on_damage: str | None = None,
    max_record_size: int | str | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    storage_options: StorageOptions | None = None,
) -> Summary:
    """Count the records of `files`, and describe each feature and its values.

    `range` and `where` choose records as in `slice_records`. `limit` is how many of the chosen
    ones to read, and `head` how many to describe. All four apply to each set, where a folder holds
    several.

    `pixels` measures each channel of the pictures, and `schema` says where those are. `label` names
    the feature with the classes. `write_schema` saves the schema that the records fit, with each
    number's least and greatest value if `ranges` is set.

    For records that are not Examples, `proto` is a .proto file or a descriptor set, `message` names
    their type in it, and `proto_path` gives the folders of its imports.
    """
    for name, value, least in (("head", head, 0), ("limit", limit, 1)):
        if value is not None and value < least:
            raise UsageError(f"{name} is {value}", hint=f"Give {least} or more.")
    if ranges and write_schema is None:
        raise UsageError("--ranges applies to a written schema", hint="Add --write-schema FILE.")
    for_examples = {"--schema": schema, "--pixels": pixels, "--write-schema": write_schema}
    message_type = choose_message(proto, message, proto_path, for_examples)
    if message_type and label is not None:
        message_type.field(label, "--label")
    selection = selection_of(message_type, range=range, where=where, limit=limit)
    inputs = resolve_split(
        files, from_split, several_sets=True, on_damage=on_damage, max_record_size=max_record_size
    )
    if write_schema is not None:  # a refusal should come before the work
        from tfrtool.records.output import Output

        Output(write_schema, force=force, inputs=[*inputs.paths, *selection.files], sharded=False)
        if has_extension(os.fspath(write_schema), ".py"):
            warn(
                "--write-schema writes JSON, not Python. For a program that reads these records, "
                "use --code tensorflow or --code tfrtool."
            )
    options = SummaryOptions(
        head,
        limit,
        pixels,
        load_schema(schema),
        label,
        jobs=worker_count(jobs),
        message=message_type,
        counts_masks=True,
        declared=Declared.beside(inputs),
        selection=selection if selection.chooses else None,
    )
    summary = summarize_inputs(inputs, options, executor, progress)
    selection.warn_if_none(summary.records)
    if pixels and not any(each.pixels for each in summary.sets or [summary]):
        raise UsageError(
            "--pixels found no pictures",
            hint="Say where they are, as in --schema 'img:raw-uint8[48,64,3]'.",
        )
    if write_schema is not None:
        schema_of(summary, ranges).save(write_schema, force=force)
    return summary
