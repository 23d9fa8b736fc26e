"""`tfrtool repair`."""

from typing import TYPE_CHECKING, Any

import click

from tfrtool.cli import console, options
from tfrtool.cli.command import command, option

if TYPE_CHECKING:
    from tfrtool.tasks.repair import Repair


@command
@click.argument("file")
@option(
    "--keep-doubtful",
    is_flag=True,
    help="Also keep intact frames that may be part of a damaged record, or copies of others.",
)
@options.output("Where to write the intact records.", required=True)
@options.compression
@options.force
@options.as_json
@options.max_record_size
def repair(file: str, output: str, as_json: bool, **flags: Any) -> None:
    """Keep every intact record of a damaged file.

    FILE is never changed. Each lost byte range is listed, and the exit code is 0 once the output
    is written.

    \b
    Examples:
      tfrtool repair broken.tfrecord -o mended.tfrecord
      tfrtool repair cut.tfrecord.gz -o mended.tfrecord.gz --json
    """
    from tfrtool.tasks.repair import repair as mend

    if as_json and output == "-":
        raise click.UsageError("--json and -o - would both write to standard output")
    with console.progress() as progress:
        result = mend(file, output, progress=progress, **flags)
    if as_json:
        console.print_json(result.to_dict())
    else:
        _describe(result, output)


def _describe(result: "Repair", output: str) -> None:
    from tfrtool.text import counted

    for loss in result.lost:
        console.warning(str(loss))
    if result.doubtful:
        left_out = counted(result.doubtful, "doubtful record")
        console.warning(f"--keep-doubtful may keep the {left_out}, if no payload holds records.")
    size = "an unknown amount" if result.lost_bytes is None else counted(result.lost_bytes, "byte")
    lost = f"Lost {size} in {counted(len(result.lost), 'place')}."
    target = "standard output" if output == "-" else output
    console.note(
        f"Wrote {counted(result.records, 'record')} to {target}. "
        + (lost if result.lost else "No damage was found.")
    )
