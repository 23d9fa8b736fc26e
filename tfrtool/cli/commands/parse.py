from typing import Any

from tfrtool.cli import console, options, selection, values
from tfrtool.cli.command import command
from tfrtool.text import counted

_SCREENFUL = 20


@command
@values.value_flags
@options.seed("The seed for the schema's random transforms.", group="Output")
@selection.range_and_where
@selection.limit(f"Stop after N chosen records.  [default: all; {_SCREENFUL} on a terminal]")
@options.output("Write to this file.  [default: standard output]")
@options.for_output(
    "--images",
    metavar="DIR",
    help="Write the images to this folder, with a label list that create reads.",
)
@options.force
@options.as_json
@options.files
@options.proto
@options.reading
@options.jobs
def parse(
    files: tuple[str, ...],
    output: str | None,
    images: str | None,
    format: str | None,
    limit: int | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Turn records into JSON, CSV, npz, Parquet, Arrow or images.

    \b
    Examples:
      tfrtool parse out.tfrecords --schema schema.json
      tfrtool parse out.tfrecords --schema 'label:int64,filename:bytes' -o labels.csv
      tfrtool parse train@8.tfrecord -o train.parquet
      tfrtool parse out.tfrecords --where 'label == 3' --limit 5
      tfrtool parse out.tfrecords | jq .label
      tfrtool parse out.tfrecords --images exported/
    """
    from tfrtool.tasks.export import export

    printed = images is None and values.is_printed(output, as_json)
    screen = values.screen(printed)
    is_shortened = screen is not None and format is None and limit is None
    with console.progress(show=screen is None) as progress:
        result = export(
            files,
            "-" if printed else output,
            format=format or (values.printed_format(settings["proto"]) if printed else None),
            limit=_SCREENFUL if is_shortened else limit,
            images=images,
            progress=progress,
            _screen=screen,
            **settings,
        )
    records = counted(result.records, "record")
    if as_json:
        console.print_json(result.to_dict())
    elif images is not None:
        pictures = counted(result.pictures, "picture")
        console.note(f"Wrote {pictures} from {records} to {images}, with labels.txt.")
    elif not printed:
        console.note(f"Wrote {records} to {output} as {result.format}.")
    elif is_shortened and result.records == _SCREENFUL:
        console.note(f"These are the first {records}. For more: --limit N, or --format table.")
    elif screen and not (result.records or settings["range"] or settings["where"]):
        console.note("There are no records.")
