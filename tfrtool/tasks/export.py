"""Records to values, in the formats that other tools read."""

import os
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any

from tfrtool.conventions.tfds_folder import resolve_split
from tfrtool.dataset.random import first_pass_draws
from tfrtool.errors import UsageError
from tfrtool.formats.target import Target
from tfrtool.formats.writer import Screen
from tfrtool.messages.choice import ProtoPath, choose_message, proto_file
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Files
from tfrtool.schema.schema import SchemaArg, load_schema, schema_file
from tfrtool.selection.choice import selection_of
from tfrtool.selection.selection import RangeArg
from tfrtool.storage import PathArg, StorageOptions, takes_options


@dataclass(frozen=True)
class Exported:
    output: str
    format: str  # `images` for a folder of pictures
    records: int
    pictures: int = 0

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@takes_options
def export(
    files: Files,
    output: PathArg | None = None,
    *,
    format: str | None = None,
    schema: SchemaArg | None = None,
    proto: PathArg | None = None,
    message: str | None = None,
    proto_path: ProtoPath = None,
    seed: int = 0,
    range: RangeArg = None,
    where: str | None = None,
    limit: int | None = None,
    images: PathArg | None = None,
    verbatim: bool = False,
    force: bool = False,
    from_split: str | None = None,
    on_damage: str | None = None,
    max_record_size: int | str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    _screen: Screen | None = None,
    storage_options: StorageOptions | None = None,
) -> Exported:
    """Write the values of the records to `output`, or their pictures to the folder `images`.

    `format` is `jsonl`, `proto-json`, `csv`, `npz`, `parquet`, `arrow` or `table`; by default the
    output's extension decides. With a `schema`, or `"auto"`, values take its shapes and types.
    Without one, every feature is written as it is stored. `verbatim` turns off CSV's guard against
    formulas. `seed` sets the draws of the schema's random transforms. `range` and `where` choose
    records as in `slice_records`, and `limit` counts the chosen ones.

    For records that are not Examples, `proto` is a .proto file or a descriptor set, `message` names
    their type in it, and `proto_path` gives the folders of its imports.
    """
    message_type = choose_message(
        proto, message, proto_path, {"--schema": schema, "--images": images}
    )
    selection = selection_of(message_type, range=range, where=where, limit=limit)
    inputs = resolve_split(files, from_split, on_damage=on_damage, max_record_size=max_record_size)
    batches = selection.read(inputs, progress)
    if images is not None:
        from tfrtool.formats.images import write_images

        if output is not None or format is not None:
            raise UsageError("--images cannot be combined with -o or --format", hint="Run twice.")
        folder = os.fspath(images)
        with closing(batches):
            counts = write_images(batches, folder, load_schema(schema), force=force, jobs=jobs)
        selection.warn_if_none(counts[0])
        return Exported(folder, "images", *counts)
    if output is None:
        raise UsageError("there is no output", hint="Give a file name, or - for standard output.")
    read = [*inputs.paths, *schema_file(schema), *proto_file(proto), *selection.files]
    target = Target(output, format, force, read, verbatim, _screen, message_type)
    again = selection.read(inputs, _second_pass(progress), warns=False)
    with closing(batches), closing(again):
        is_stream = inputs.total_size() is None
        draws = first_pass_draws(seed)
        records = target.write_records(
            batches, schema, draws, None if is_stream else again, is_stream
        )
    selection.warn_if_none(records)
    return Exported(target.path, target.format.name, records)


def _second_pass(progress: Progress | None) -> Progress | None:
    """Double the total, since the bar already holds the first pass."""
    if progress is None:
        return None
    return lambda amount, total: progress(amount, total and 2 * total)
