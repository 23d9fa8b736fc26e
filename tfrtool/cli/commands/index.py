from typing import TYPE_CHECKING, Any

import click

from tfrtool.cli import console, options, outcome
from tfrtool.cli.cluster import on_cluster
from tfrtool.cli.command import command, option
from tfrtool.text import counted, listed

if TYPE_CHECKING:
    from tfrtool.sidecars.formats import Indexed


@command
@options.files
@options.for_output(
    "--format",
    type=click.Choice(["dali", "tfds", "manifest"], case_sensitive=False),
    default="dali",
    show_default=True,
    help="FILE.idx for DALI and the tfrecord package, the metadata that TFDS loads, "
    "or checksums for `validate --manifest`.",
)
@options.output("Where the manifest goes, or the index of one file.  [default: beside the files]")
@options.force
@options.as_json
@options.schema("Shapes that the records do not give, such as of raw pixels.", group="TFDS")
@option("--classes", group="TFDS", metavar="FILE", help="The names of the labels, from 0 up.")
@options.from_split
@options.max_record_size
@options.jobs
@on_cluster
def index(files: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Write offsets, checksums or TFDS metadata for other tools.

    \b
    Examples:
      tfrtool index train@16.tfrecord
      tfrtool index pets/ --format tfds --classes pets/classes.txt
      tfrtool index pets/ --format manifest
    """
    from tfrtool.tasks.index import index as write

    outcome.refuse_json_with("-o", flags["output"], as_json)
    with console.progress() as progress:
        result = write(files, progress=progress, **flags)
    outcome.report(result, as_json, _describe)


def _describe(result: "Indexed") -> None:
    written = listed(map(outcome.output_name, result.sidecars), 2)
    console.note(
        f"Read {counted(result.records, 'record')} in {counted(len(result.files), 'file')}. "
        f"Wrote {written}."
    )
