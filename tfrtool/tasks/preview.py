"""Looking at a dataset: thumbnails, a contact sheet or an HTML report."""

import os
from contextlib import closing
from dataclasses import replace

from tfrtool.conventions.tfds_content import Declared
from tfrtool.conventions.tfds_folder import resolve_split
from tfrtool.dataset.random import first_pass_draws
from tfrtool.errors import UsageError
from tfrtool.gallery.options import MOST_RECORDS, chosen_count, format_of, scope_text
from tfrtool.gallery.reader import PreviewReader
from tfrtool.gallery.render import Preview, PreviewOptions, render, warn_of_problems
from tfrtool.parallel import Progress, worker_count
from tfrtool.records.inputs import Files
from tfrtool.records.output import Output, write_file
from tfrtool.records.replacing import refuse_terminal
from tfrtool.schema.schema import SchemaArg, load_schema
from tfrtool.selection.selection import RangeArg, Selection
from tfrtool.storage import PathArg, StorageOptions, takes_options
from tfrtool.summary.options import SummaryOptions


@takes_options
def preview(
    files: Files,
    output: PathArg | None = None,
    *,
    limit: int | None = None,
    size: int | None = None,
    columns: int | None = None,
    image: str | None = None,
    label: str | None = None,
    schema: SchemaArg | None = None,
    range: RangeArg = None,
    where: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    read_all: bool = False,
    force: bool = False,
    from_split: str | None = None,
    on_damage: str | None = None,
    max_record_size: int | str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    storage_options: StorageOptions | None = None,
) -> Preview:
    """Make thumbnails of the first records that `range`, `where` and `sample` choose.

    An `output` that ends in .png, .jpg or .webp gets a contact sheet, and one in .html a report.
    `limit` is the number of records to show, or in a report the number of each class, and `size`
    a thumbnail's longer side. The pictures and labels are found unaided, unless `image`, `label`
    or `schema` says where they are. They are shown after the schema's transform, with the draws of
    `seed`. Statistics cover the first records only, unless `read_all`.
    """
    for name, value, least, most in (
        ("limit", limit, 1, MOST_RECORDS),
        ("size", size, 16, 2048),
        ("columns", columns, 1, 200),
    ):
        if value is not None and not least <= value <= most:
            raise UsageError(f"--{name} is {value}", hint=f"Give {least} to {most}.")
    path = None if output is None else os.fspath(output)
    file_format = path and format_of(path)
    selection = Selection(range=range, where=where, sample=sample, seed=seed)
    inputs = resolve_split(files, from_split, on_damage=on_damage, max_record_size=max_record_size)
    if path is not None:  # a refusal should come before the work
        refuse_terminal(path)
        Output(path, force=force, inputs=inputs.paths, sharded=False)
    summary_options = SummaryOptions(
        head=3,
        schema=load_schema(schema),
        label=label,
        image=image,
        jobs=worker_count(jobs),
        declared=Declared.beside(inputs),
    )
    scope, chosen = scope_text(range, where, sample), chosen_count(range, sample)
    options = PreviewOptions(file_format, limit, chosen, size, columns, read_all, scope)
    draws = first_pass_draws(seed)
    with closing(PreviewReader(inputs, selection, summary_options, draws, progress)) as reader:
        result, data = render(reader, options)
    warn_of_problems(result.tiles)
    if path is not None:
        with write_file(path, force=force) as stream:
            stream.write(data)
    return replace(result, output=path)
