from typing import Any

import click

from tfrtool.cli import console, options, outcome
from tfrtool.cli.command import command, option

_GROUP = "Comparing"


@command
@click.argument("datasets", nargs=-1, metavar="A B")
@option("--unordered", group=_GROUP, is_flag=True, help="Ignore the order of the records.")
@option("--key", group=_GROUP, metavar="NAMES", help="Pair the records by these features.")
@option(
    "--overlap",
    group=_GROUP,
    is_flag=False,
    flag_value="",
    metavar="[NAMES]",
    help="Find the records that are in both: whole, or judged by these features.",
)
@option(
    "--similar",
    group=_GROUP,
    is_flag=True,
    help="Find the images that are in both, but for size or compression.",
)
@options.head(5, "Show this many of the first differing or shared records.", group="Output")
@options.as_json
@options.reading
@options.jobs
def diff(datasets: tuple[str, ...], overlap: str | None, as_json: bool, **flags: Any) -> None:
    """Compare two datasets by content, or find leaks between them.

    The exit code is 0 when they are equal and 1 when not. With --overlap or --similar, it is 1 when
    they share a record or an image.

    \b
    Examples:
      tfrtool diff old.tfrecord new@8.tfrecord.gz
      tfrtool diff old/ new/ --key filename
      tfrtool diff 'train-*' 'test-*' --overlap img_raw
      tfrtool diff 'train-*' 'test-*' --similar
    """
    from tfrtool.cli.views.differences import show
    from tfrtool.tasks.diff import diff as compare

    context = click.get_current_context()
    if overlap and len(datasets) == 1:  # `--overlap A B`: the flag took A for its optional value
        datasets, overlap = (overlap, *datasets), ""
    if len(datasets) != 2:
        advice = ". Put quotes round a glob" if len(datasets) > 2 else ""
        raise click.UsageError(f"Give two datasets, not {len(datasets)}{advice}", context)
    a, b = datasets
    with console.progress() as progress:
        result = compare(a, b, overlap=overlap or overlap == "", progress=progress, **flags)
    outcome.report(result, as_json, lambda result: show(result, datasets, overlap))
    context.exit(0 if result.ok else 1)
