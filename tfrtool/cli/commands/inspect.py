from typing import Any

import click

from tfrtool.cli import console, options, outcome, selection
from tfrtool.cli.cluster import on_cluster
from tfrtool.cli.command import command, option

_CHOOSING = ("range", "where")
_FOR_MESSAGES = ("proto", "message", "proto_path")


@command
@options.files
@options.head(2, "Show this many of the first records.")
@option("--count", is_flag=True, help="Print just the number of records, at reading speed.")
@option("--pixels", is_flag=True, help="Measure each channel's mean and standard deviation.")
@options.label
@options.schema("Say which feature holds the images, and their shape.")
@selection.range_and_where
@selection.limit("Stop after N chosen records, for a quick look at a huge file.")
@options.for_output("--all", "everything", is_flag=True, help="List every file, feature and class.")
@options.as_json
@options.for_output(
    "--write-schema",
    metavar="FILE",
    help="Save the schema that the records fit, as .json or .toml.",
)
@options.for_output("--ranges", is_flag=True, help="Put value ranges in the written schema.")
@options.for_output(
    "--code",
    type=click.Choice(["tensorflow", "tfrtool"]),
    help="Print a Python program that reads these records with that library.",
)
@options.force
@options.proto
@options.reading
@options.jobs
@on_cluster
def inspect(
    files: tuple[str, ...],
    count: bool,
    code: str | None,
    everything: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Show what FILES hold: counts, sizes, features and values.

    \b
    Examples:
      tfrtool inspect out.tfrecords
      tfrtool inspect 'train-*' --limit 10000
      tfrtool inspect out.tfrecords --where 'label == 3'
      tfrtool inspect data/ --count
      tfrtool inspect out.tfrecords --pixels --write-schema found.json
      tfrtool inspect out.tfrecords --code tensorflow > read.py
      tfrtool inspect frames.tfrecord --proto dataset.proto --message Frame
    """
    from tfrtool.tasks.count import count_records

    _check_flags(count, code, as_json, settings)
    if code:
        _print_code(files, code, as_json, settings)
        return
    if count:
        names = ("from_split", "on_damage", "max_record_size", "jobs", "executor")
        reading = {name: settings[name] for name in (*names, *_CHOOSING, *_FOR_MESSAGES)}
        with console.progress() as progress:
            records = count_records(files, progress=progress, **reading)
        if as_json:
            console.print_json({"records": records})
        else:
            console.print_line(str(records))
        return

    from tfrtool.cli.views.summary import SummaryView
    from tfrtool.tasks.summarize import summarize

    with console.progress() as progress:
        summary = summarize(files, progress=progress, **settings)
    if settings["write_schema"] == "-":
        return
    outcome.report(summary, as_json, SummaryView(everything=everything).show)
    if settings["write_schema"]:
        console.note(f"Wrote the schema to {settings['write_schema']}.")


def _print_code(files: tuple[str, ...], code: str, as_json: bool, settings: dict[str, Any]) -> None:
    from tfrtool.tasks.reader_code import reader_code

    names = ("limit", "schema", "from_split", "on_damage", "max_record_size", "executor")
    with console.progress() as progress:
        source = reader_code(files, code, progress=progress, **{n: settings[n] for n in names})
    if as_json:
        console.print_json({"code": source})
    else:
        for line in source.splitlines():
            console.print_line(line)


def _check_flags(count: bool, code: str | None, as_json: bool, settings: dict[str, Any]) -> None:
    for_report = ("pixels", "label", "write_schema", "ranges")
    refused: tuple[str, ...] = ()
    if count:  # only a condition needs the records' type
        refused = ("code", "limit", "schema", *for_report)
        refused += () if settings["where"] else _FOR_MESSAGES
    elif code:
        refused = (*for_report, *_FOR_MESSAGES, *_CHOOSING)
    for name in refused:
        value = code if name == "code" else settings[name]
        if value is not None and value is not False and value != ():
            flag = "--count" if count else "--code"
            raise click.UsageError(f"{flag} cannot be combined with --{name.replace('_', '-')}")
    outcome.refuse_json_with("--write-schema", settings["write_schema"], as_json)
