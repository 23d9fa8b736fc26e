"""`tfrtool preview`."""

from typing import Any

from tfrtool.cli import console, options, selection
from tfrtool.cli.command import command, option


@command
@options.record_files
@options.limit(
    "Show N records, or in a report N of each class.  [default: what fits the window or page]"
)
@option("--image", metavar="NAME", help="The feature with the pictures.  [default: the likeliest]")
@option("--label", metavar="NAME", help="The feature with the classes.  [default: by its name]")
@options.schema("Say which feature holds the pictures, and their shape.")
@option("--all", is_flag=True, help="Take statistics from all records, not just the first.")
@selection.record_flags
@options.seed("The seed for --sample.", group=selection.GROUP)
@options.output("A contact sheet (.png, .jpg or .webp) or a report (.html).")
@option("--size", group="Output", type=options.Count(16), help="A thumbnail's side, in pixels.")
@option("--columns", group="Output", type=options.Count(1), help="Thumbnails in a row.")
@options.force
@options.as_json
@options.jobs
def preview(
    files: tuple[str, ...], reading: dict[str, Any], as_json: bool, **settings: Any
) -> None:
    """Look at FILES: thumbnails, a contact sheet or a report.

    \b
    Examples:
      tfrtool preview out.tfrecords
      tfrtool preview out.tfrecords --where 'label == 3'
      tfrtool preview out.tfrecords --sample 40 -o sheet.png
      tfrtool preview out.tfrecords -o report.html
    """
    from tfrtool.cli.preview_view import show_preview
    from tfrtool.cli.thumbnails import fit_grid
    from tfrtool.errors import UsageError
    from tfrtool.records.inputs import resolve_inputs
    from tfrtool.tasks import preview as task

    output, grid = settings["output"], None
    if as_json and output == "-":
        raise UsageError("--json and -o - would both write to standard output", hint="Drop one.")
    if output is None and not as_json and console.is_terminal():
        grid = fit_grid(settings["size"], settings["columns"])
        chosen = task.chosen_count(settings["range"], settings["sample"])
        fitting = min(grid.columns * grid.rows, task.MOST_RECORDS)
        settings |= {"limit": settings["limit"] or chosen or fitting, "size": max(64, grid.side)}
    with console.progress() as progress:
        result = task.preview(resolve_inputs(files, **reading), progress=progress, **settings)
    if as_json:
        console.print_json(result.to_dict())
    elif output is None:
        show_preview(result, grid)
    elif output != "-":
        console.note(f"Wrote {output}: {result.description}.")
    if result.summary and not result.summary.complete:
        console.note(f"Statistics cover the first {result.summary.records:,}; --all reads all.")
