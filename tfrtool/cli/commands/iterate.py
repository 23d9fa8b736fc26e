import re
import sys
import time
from functools import partial
from typing import Any

import click

from tfrtool.cli import console, options, selection
from tfrtool.cli.command import Command, option
from tfrtool.errors import UsageError
from tfrtool.sizes import parse_part
from tfrtool.text import counted

_for_stream = partial(option, group="Stream")
_for_other_inputs = partial(option, group="Other inputs")

# What each flag means when it is given bare, and the word that it takes besides a number.
_BARE = {"--shuffle": ("1000", "all"), "--repeat": ("forever", "forever"), "--batch": ("128", None)}


class _BareFlags(Command):
    """Gives each bare flag its default, or click would take the next file name for its value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = list(args)
        for index, argument in enumerate(args):
            if argument == "--":
                break
            if argument.partition("=")[0] == "--limit":
                hint = "Use --take N to stop after N batches, or --range :N for the first records."
                raise UsageError("iterate has no --limit", hint=hint)
            if argument in _BARE:
                default, word = _BARE[argument]
                following = args[index + 1] if index + 1 < len(args) else ""
                if following != word and not re.fullmatch(r"-?[0-9][0-9.,_]*k?", following):
                    args[index] = f"{argument}={default}"
        return super().parse_args(ctx, args)


class _CountOr(options.Count):
    def __init__(self, word: str) -> None:
        super().__init__(least=1)
        self.word = word

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if value == self.word else super().convert(value, param, ctx)


@click.command("iterate", cls=_BareFlags)
@options.schema("What to parse: inline, or a file.  [default: inferred]", group="Stream")
@_for_stream(
    "--shuffle",
    type=_CountOr("all"),
    metavar="[BUFFER|all]",
    help="Shuffle through a buffer of records (1000 when bare), or all of uncompressed files.",
)
@_for_stream(
    "--repeat",
    type=_CountOr("forever"),
    default=1,
    metavar="[N|forever]",
    help="Make this many passes (forever when bare).",
)
@_for_stream(
    "--batch", type=options.Count(1), metavar="[N]", help="Stack this many records (128 when bare)."
)
@_for_stream("--drop-remainder", is_flag=True, help="Leave out a short last batch.")
@options.seed("The seed for the shuffle, and for the schema's random transforms.", group="Stream")
@_for_stream(
    "--partition",
    type=options.Parsed("i/n", parse_part),
    help="Read only part I of N, counted from 0.",
)
@_for_stream(
    "--even",
    type=click.Choice(["drop", "pad"]),
    help="Give all parts the same number of batches, by dropping or repeating a few records.",
)
@_for_stream("--take", type=options.Count(), help="Stop after this many batches.")
@_for_stream("--state", metavar="FILE", help="Go on from this file, and keep the place in it.")
@selection.range_and_where
@options.for_output(
    "--format",
    type=click.Choice(["shapes", "jsonl", "npz"]),
    default="shapes",
    show_default=True,
    help="A line of shapes for each batch, a line of its values, or a file of them.",
)
@options.output("The folder for --format npz, or a file for jsonl.")
@options.force
@_for_other_inputs("--lines", is_flag=True, help="Read lines of text.")
@_for_other_inputs(
    "--record-bytes", type=options.Count(1), help="Read records of this fixed length."
)
@_for_other_inputs("--header-bytes", type=options.Count(), help="Skip this much before them.")
@_for_other_inputs("--footer-bytes", type=options.Count(), help="Skip this much after them.")
@options.files
@options.reading
def iterate(files: tuple[str, ...], repeat: int | str, **flags: Any) -> None:
    """Run the training stream: shuffle, then repeat, then batch.

    \b
    Examples:
      tfrtool iterate out.tfrecords --schema schema.json --shuffle 1000 --repeat 2 --batch 128
      tfrtool iterate --batch --shuffle --repeat out.tfrecords --take 5
      tfrtool iterate out.tfrecords --where 'label != 0' --shuffle --batch
      tfrtool iterate out.tfrecords --batch 32 --take 10 --state train.state --format jsonl
    """
    from tfrtool.formats.batches import describe
    from tfrtool.tasks.iterate import IterateOptions, open_batches

    reading = {name: flags.pop(name) for name in ("from_split", "max_record_size", "on_damage")}
    asked = IterateOptions(repeat=None if isinstance(repeat, str) else repeat, **flags)
    noun = "batch" if asked.batch else "record"
    with open_batches(files, reading, asked) as stream:
        started, batches, records = time.perf_counter(), 0, 0
        try:
            for number, batch in stream:
                if asked.format == "shapes":
                    console.print_line(f"{noun} {number}: {describe(batch)}")
                    sys.stdout.flush()
                batches += 1
                records += asked.records_in(batch)
        except KeyboardInterrupt:  # the usual end of an endless stream
            _summarize(records, batches if asked.batch else None, started)
            raise
        _summarize(records, batches if asked.batch else None, started)


def _summarize(records: int, batches: int | None, started: float) -> None:
    seconds = time.perf_counter() - started
    grouped = "" if batches is None else f" in {counted(batches, 'batch', 'batches')}"
    rate = records / max(seconds, 1e-9)
    console.note(f"{counted(records, 'record')}{grouped}, {seconds:.2f} s, {rate:,.0f} records/s")
