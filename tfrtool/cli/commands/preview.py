from typing import Any

from tfrtool.cli import console, options, outcome, selection
from tfrtool.cli.command import command, option


@command
@options.files
@option(
    "--limit",
    type=options.Count(),
    help="Show N records, or in a report N of each class.  [default: what fits the window or page]",
)
@option("--image", metavar="FEATURE", help="The feature with the images.  [default: the likeliest]")
@options.label
@options.schema("Say which feature holds the images. They are shown after its transform.")
@option("--read-all", is_flag=True, help="Take statistics from all records, not just the first.")
@selection.record_flags
@selection.sample_seed
@options.output("A contact sheet (.png, .jpg or .webp) or a report (.html).")
@options.for_output(
    "--size",
    type=options.Count(16),
    help="A thumbnail's longer side: pixels, or a terminal's cells.",
)
@options.for_output("--columns", type=options.Count(1), help="Thumbnails in a row.")
@options.force
@options.as_json
@options.reading
@options.jobs
def preview(files: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Look at FILES: thumbnails, a contact sheet or a report.

    \b
    Examples:
      tfrtool preview out.tfrecords
      tfrtool preview out.tfrecords --where 'label == 3'
      tfrtool preview out.tfrecords --sample 40 -o sheet.png
      tfrtool preview out.tfrecords --schema train.json --seed 1
      tfrtool preview out.tfrecords -o report.html
    """
    from tfrtool.cli.views.preview import show_preview
    from tfrtool.cli.views.thumbnails import fit_grid
    from tfrtool.gallery.options import MOST_RECORDS, chosen_count
    from tfrtool.tasks import preview as task

    output, grid = settings["output"], None
    outcome.refuse_json_with("-o", output, as_json)
    if output is None and not as_json and console.is_terminal():
        grid = fit_grid(settings["size"], settings["columns"])
        chosen = chosen_count(settings["range"], settings["sample"])
        fitting = min(grid.columns * grid.rows, MOST_RECORDS)
        settings |= {"limit": settings["limit"] or chosen or fitting, "size": max(64, grid.side)}
    with console.progress() as progress:
        result = task.preview(files, progress=progress, **settings)
    if as_json:
        console.print_json(result.to_dict())
    elif output is None:
        show_preview(result, grid)
    elif output != "-":
        console.note(f"Wrote {output}: {result.description}.")
    if result.summary and not result.summary.complete:
        console.note(f"Statistics cover the first {result.summary.records:,}; --read-all reads on.")
