from typing import TYPE_CHECKING, Any

import click

from tfrtool.cli import console, options, outcome
from tfrtool.cli.command import command
from tfrtool.text import counted

if TYPE_CHECKING:
    from tfrtool.tasks.repair import Repaired


@command
@click.argument("file", nargs=-1, required=True, metavar="FILE")  # `repair` refuses several
@options.output("Where to write the intact records.", required=True)
@options.for_output(
    "--keep-doubtful",
    is_flag=True,
    help="Also keep intact frames that may be part of a damaged record, or copies of others.",
)
@options.compression
@options.force
@options.as_json
@options.from_split
@options.max_record_size
def repair(file: tuple[str, ...], output: str, as_json: bool, **flags: Any) -> None:
    """Keep every intact record of a damaged file.

    FILE is never changed. Each lost byte range is listed, and the exit code is 0 once the output
    is written.

    \b
    Examples:
      tfrtool repair broken.tfrecord -o mended.tfrecord
      tfrtool repair cut.tfrecord.gz -o mended.tfrecord.gz --json
    """
    from tfrtool.tasks.repair import repair as mend

    outcome.refuse_json_with("-o", output, as_json)
    with console.progress() as progress:
        result = mend(file, output, progress=progress, **flags)
    outcome.report(result, as_json, _describe)


def _describe(result: "Repaired") -> None:
    for loss in result.lost:
        console.warning(str(loss))
    if result.doubtful:
        left_out = counted(result.doubtful, "doubtful record")
        console.warning(f"--keep-doubtful may keep the {left_out}, if no payload holds records.")
    damage = outcome.lost(result.lost) or " No damage was found."
    console.note(outcome.wrote(result.files) + damage)
