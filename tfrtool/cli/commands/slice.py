from typing import Any

from tfrtool.cli import console, options, outcome, selection, values
from tfrtool.cli.command import command
from tfrtool.text import counted


@command
@selection.record_flags
@selection.sample_seed
@selection.limit("Stop after N chosen records.")
@selection.feature_flags
@options.output("Write records to this file, or to - for standard output.  [default: print values]")
@options.for_output("--count", is_flag=True, help="Print just the number of chosen records.")
@options.compression
@options.shard_size
@values.value_flags
@options.force
@options.as_json
@options.files
@options.proto
@options.reading
def slice(
    files: tuple[str, ...], output: str | None, format: str | None, as_json: bool, **settings: Any
) -> None:
    """Take some records, some features, or rows of arrays.

    FILES are record files, or one .npy, .npz or .json file of arrays.

    \b
    Examples:
      tfrtool slice out.tfrecords --range 0:10 -o head.tfrecords
      tfrtool slice out.tfrecords --where 'label == 3 and width > 100' --keep filename
      tfrtool slice train@8.tfrecord --sample 1000 --drop 'image/object/*' -o small.tfrecord
      tfrtool slice out.tfrecords --where 'label == 3' --count
      tfrtool slice arrays.npz --range -5:
    """
    from tfrtool.tasks.slice import slice_records

    if settings["count"]:
        with console.progress() as progress:
            result = slice_records(files, output, format=format, progress=progress, **settings)
        outcome.report(result, as_json, lambda _: console.print_line(str(result.records)))
        return
    printed = values.is_printed(output, as_json)
    screen = values.screen(printed)
    with console.progress(show=screen is None) as progress:
        result = slice_records(
            files,
            "-" if output is None else output,
            format=format or (values.printed_format(settings["proto"]) if output is None else None),
            progress=progress,
            _screen=screen,
            **settings,
        )
    records, left_out = counted(result.records, "record"), selection.left_out(result.dropped)
    if as_json:
        console.print_json(result.to_dict())
    elif not printed:
        console.note(outcome.wrote(result.files) + left_out)
    elif screen and left_out:
        console.note(f"Selected {records}.{left_out}")
