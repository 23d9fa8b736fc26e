"""What `parse` and `slice` share for printing values."""

from typing import TYPE_CHECKING

import click

from tfrtool.cli import console, options
from tfrtool.cli.command import combine
from tfrtool.errors import UsageError
from tfrtool.formats.registry import FORMATS, NAMES_TEXT

if TYPE_CHECKING:
    from tfrtool.formats.writer import Screen

value_flags = combine(
    options.schema(
        "Shapes and types for the values: a file, an inline schema, or auto.", group="Output"
    ),
    options.for_output(
        "--format",
        metavar="FORMAT",
        type=click.Choice(list(FORMATS), case_sensitive=False),
        help=f"{NAMES_TEXT}.  [default: by the extension of -o; "
        "else table on a terminal and jsonl in a pipe]",
    ),
    options.for_output(
        "--verbatim",
        is_flag=True,
        help="In CSV, leave text unchanged even where a spreadsheet would run it as a formula.",
    ),
)


def is_printed(output: str | None, as_json: bool) -> bool:
    """Whether the data goes to standard output, which leaves no room for a report."""
    printed = output in (None, "-")
    if printed and as_json:
        raise UsageError(
            "--json reports on a file that was written",
            hint="Name one with -o. For the records as JSON, use --format jsonl.",
        )
    return printed


def printed_format(proto: str | None) -> str:
    return "table" if console.is_terminal() and proto is None else "jsonl"


def screen(printed: bool) -> "Screen | None":
    from tfrtool.formats.writer import Screen

    if printed and console.is_terminal():
        return Screen(console.window_size()[0], console.print_line)
    return None
