"""Flags that several commands share, so that one idea has one spelling."""

import functools
import re
from collections.abc import Callable
from typing import Any

import click

from tfrtool.cli.command import Decorator, combine, option
from tfrtool.errors import UsageError
from tfrtool.sizes import parse_size


class Size(click.ParamType):  # type: ignore[type-arg]
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return parse_size(value)
        except UsageError as error:
            self.fail(str(error), param, ctx)


class Count(click.ParamType):  # type: ignore[type-arg]
    """A whole number from `least` up."""

    name = "n"

    def __init__(self, least: int = 0) -> None:
        self.least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", str(value)) or int(value) < self.least:
            self.fail(f"{value!r} is not a whole number of {self.least} or more", param, ctx)
        return int(value)


max_record_size = option(
    "--max-record-size",
    group="Reading",
    type=Size(),
    help="Refuse a record that declares more than this.  [default: 2GiB]",
)


def reading(function: Callable[..., Any]) -> Callable[..., Any]:
    """The flags for how records are read. The command gets `reading`, for `resolve_inputs`."""

    @option(
        "--on-damage",
        group="Reading",
        type=click.Choice(["raise", "skip"]),
        help="Stop at damage, or warn of it and go on at the next intact record.  [default: raise]",
    )
    @max_record_size
    @functools.wraps(function)
    def wrapper(max_record_size: int | None, on_damage: str | None, **others: Any) -> Any:
        reading = {"max_record_size": max_record_size, "on_damage": on_damage}
        return function(reading=reading, **others)

    return wrapper


# FILES, with the reading flags: `resolve_inputs(files, **reading)`.
record_files = combine(click.argument("files", nargs=-1, required=True), reading)


def output(text: str, **settings: Any) -> Decorator:
    return option("-o", "--output", group="Output", metavar="PATH", help=text, **settings)


def schema(text: str, **settings: Any) -> Decorator:
    return option("--schema", metavar="SCHEMA", help=text, **settings)


def limit(text: str, **settings: Any) -> Decorator:
    return option("--limit", type=Count(), help=text, **settings)


def seed(text: str, **settings: Any) -> Decorator:
    return option(
        "--seed", type=int, default=0, metavar="N", show_default=True, help=text, **settings
    )


force = option("--force", group="Output", is_flag=True, help="Replace an existing output.")
as_json = option("--json", "as_json", group="Output", is_flag=True, help="Report as JSON.")
compression = option(
    "--compression",
    group="Output",
    type=click.Choice(["none", "gzip", "zlib"], case_sensitive=False),
    help="Compress the output.  [default: gzip for a name that ends in .gz]",
)
shard_size = option(
    "--shard-size",
    group="Output",
    type=Size(),
    help="Write shards of at most this size before compression, such as 200MB.",
)
jobs = option(
    "-j", "--jobs", group="General", type=Count(1), help="Threads to use.  [default: all cores]"
)
