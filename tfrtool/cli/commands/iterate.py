"""tfrtool iterate"""

import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import click

from tfrtool.cli import console, options
from tfrtool.cli.command import Command, option
from tfrtool.errors import UsageError
from tfrtool.text import counted

# What each flag means when it is given bare, and the word that it takes besides a number.
_BARE = {"--shuffle": ("1000", "all"), "--repeat": ("forever", "forever"), "--batch": ("128", None)}


class _BareFlags(Command):
    """click would take the file name after a bare flag for its value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = list(args)
        for index, argument in enumerate(args):
            if argument == "--":
                break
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
@option(
    "--shuffle",
    group="Stream",
    type=_CountOr("all"),
    metavar="[BUFFER|all]",
    help="Shuffle through a buffer of records (1000 when bare), or all of uncompressed files.",
)
@option(
    "--repeat",
    group="Stream",
    type=_CountOr("forever"),
    default=1,
    metavar="[N|forever]",
    help="Make this many passes (forever when bare).",
)
@option(
    "--batch",
    group="Stream",
    type=options.Count(1),
    metavar="[N]",
    help="Stack this many records (128 when bare).",
)
@option("--drop-remainder", group="Stream", is_flag=True, help="Leave out a short last batch.")
@options.seed("Seed of the shuffle.", group="Stream")
@option("--take", group="Stream", type=options.Count(), help="Stop after this many batches.")
@option(
    "--state",
    group="Stream",
    metavar="FILE",
    help="Go on from this file, and keep the place in it.",
)
@option(
    "--format",
    "output_format",
    group="Output",
    type=click.Choice(["shapes", "jsonl", "npz"]),
    default="shapes",
    show_default=True,
    help="A line of shapes for each batch, a line of its values, or a file of them.",
)
@options.output("The folder for --format npz, or a file for jsonl.")
@options.force
@option("--lines", group="Other inputs", is_flag=True, help="Read lines of text.")
@option(
    "--record-bytes",
    group="Other inputs",
    type=options.Count(1),
    help="Read records of this fixed length.",
)
@option(
    "--header-bytes", group="Other inputs", type=options.Count(), help="Skip this much before them."
)
@option(
    "--footer-bytes", group="Other inputs", type=options.Count(), help="Skip this much after them."
)
@options.record_files
def iterate(
    files: tuple[str, ...],
    reading: dict[str, Any],
    schema: str | None,
    shuffle: int | str | None,
    repeat: int | str,
    batch: int | None,
    drop_remainder: bool,
    seed: int,
    take: int | None,
    state: str | None,
    output_format: str,
    output: str | None,
    force: bool,
    lines: bool,
    record_bytes: int | None,
    header_bytes: int | None,
    footer_bytes: int | None,
) -> None:
    """Run the training stream: shuffle, then repeat, then batch.

    \b
    Examples:
      tfrtool iterate out.tfrecords --schema schema.json --shuffle 1000 --repeat 2 --batch 128
      tfrtool iterate --batch --shuffle --repeat out.tfrecords --take 5
      tfrtool iterate out.tfrecords --batch 32 --take 10 --state train.state --format jsonl
    """
    from tfrtool.dataset.checkpoint import numbered_batches
    from tfrtool.formats import batches as sinks
    from tfrtool.records.inputs import resolve_inputs
    from tfrtool.tasks import iterate as pipeline

    passes = None if isinstance(repeat, str) else repeat
    for wrong, reason in (
        (drop_remainder and not batch, "--drop-remainder needs --batch"),
        (lines and (record_bytes or schema), "--lines takes neither --record-bytes nor --schema"),
        ((header_bytes or footer_bytes) and not record_bytes, "--record-bytes is missing"),
        (output and output_format == "shapes", "-o needs --format jsonl or npz"),
        (output_format == "npz" and output in (None, "-"), "--format npz needs a folder: -o DIR"),
        (
            output not in (None, "-") and passes is None and take is None,
            "the output would never end: add --take",
        ),
        (
            output not in (None, "-") and state and output_format == "jsonl",
            "with --state, append jsonl with >>",
        ),
    ):
        if wrong:
            raise UsageError(reason)

    order = pipeline.StreamOrder(shuffle, seed, passes, batch, drop_remainder)
    sources = files
    if lines:
        dataset = pipeline.text_lines(files, order)
    elif record_bytes:
        sizes = record_bytes, header_bytes or 0, footer_bytes or 0
        dataset = pipeline.fixed_records(files, sizes, schema, order)
    else:
        inputs = resolve_inputs(files, **reading)
        dataset, sources = pipeline.parsed_records(inputs, schema, order), inputs.paths

    with closing(numbered_batches(dataset, take, state)) as batches:
        if output_format == "npz":
            _report(sinks.write_npz(batches, str(output), force, bool(batch)), batch)
        elif output_format == "jsonl":
            _report(sinks.write_jsonl(batches, output or "-", force, sources), batch)
        else:
            _report(_print_shapes(batches, "batch" if batch else "record"), batch)


def _print_shapes(batches: Iterable[tuple[int, Any]], noun: str) -> Iterator[Any]:
    from tfrtool.formats.batches import describe

    for number, batch in batches:
        console.print_line(f"{noun} {number}: {describe(batch)}")
        sys.stdout.flush()
        yield batch


def _report(delivered: Iterable[Any], batch_size: int | None) -> None:
    from tfrtool.dataset.structure import leaves

    started, batches, records = time.perf_counter(), 0, 0
    try:
        for batch in delivered:
            batches += 1
            records += len(next(leaves(batch), ())) if batch_size else 1
    except KeyboardInterrupt:  # the usual end of an endless stream
        _summarize(records, batches if batch_size else None, time.perf_counter() - started)
        raise
    _summarize(records, batches if batch_size else None, time.perf_counter() - started)


def _summarize(records: int, batches: int | None, seconds: float) -> None:
    grouped = "" if batches is None else f" in {counted(batches, 'batch', 'batches')}"
    rate = records / max(seconds, 1e-9)
    console.note(f"{counted(records, 'record')}{grouped}, {seconds:.2f} s, {rate:,.0f} records/s")
