"""Flags that several commands share, so that one idea has one spelling."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from tfrtool.cli.command import Decorator, combine, option
from tfrtool.errors import UsageError
from tfrtool.sizes import parse_size


class Parsed(click.ParamType):  # type: ignore[type-arg]
    """A value that one of the library's functions reads. Its error then names the flag."""

    def __init__(self, name: str, parse: Callable[[Any], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except UsageError as error:
            self.fail(str(error), param, ctx)


SIZE = Parsed("size", parse_size)


class Count(click.ParamType):  # type: ignore[type-arg]
    """A whole number from `least` up."""

    name = "n"

    def __init__(self, least: int = 0) -> None:
        self.least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", str(value)) or int(value) < self.least:
            self.fail(f"{value!r} is not a whole number of {self.least} or more", param, ctx)
        return int(value)


for_output = partial(option, group="Output")
for_reading = partial(option, group="Reading")

files = click.argument("files", nargs=-1, required=True)
max_record_size = for_reading(
    "--max-record-size",
    type=SIZE,
    help="Refuse a record that declares more than this.  [default: 2GiB]",
)
from_split = for_reading(
    "--from-split",
    metavar="SPLIT",
    help="Read this part of a TFDS folder, such as 'train[:10%]'.",
)
reading = combine(
    from_split,
    for_reading(
        "--on-damage",
        type=click.Choice(["raise", "skip"]),
        help="Stop at damage, or warn of it and go on at the next intact record.  [default: raise]",
    ),
    max_record_size,
)


_for_messages = partial(option, group="Other messages")
proto = combine(
    _for_messages(
        "--proto",
        metavar="FILE",
        help="Read records that are not Examples, by this .proto file or descriptor set.",
    ),
    _for_messages(
        "--message", metavar="NAME", help="The records' type.  [default: the only one in the file]"
    ),
    _for_messages(
        "--proto-path",
        metavar="DIR",
        multiple=True,
        help="Look for the .proto's imports here too. May be repeated.",
    ),
)


def output(text: str, **settings: Any) -> Decorator:
    return for_output("-o", "--output", metavar="PATH", help=text, **settings)


def schema(text: str, **settings: Any) -> Decorator:
    return option("--schema", metavar="SCHEMA", help=text, **settings)


def head(default: int, text: str, **settings: Any) -> Decorator:
    return option(
        "-n", "--head", type=Count(), default=default, show_default=True, help=text, **settings
    )


def seed(text: str, group: str) -> Decorator:
    return option(
        "--seed", group=group, type=int, default=0, metavar="N", show_default=True, help=text
    )


def holding_splits(metavar: str, group: str) -> Decorator:
    together = "Keep records with one value of this, such as a patient, in one split."
    stable = "Split by a hash of the path, --group or --key, so that new data moves nothing."
    return combine(
        option("--group", group=group, metavar=metavar, help=together),
        option("--stable", group=group, is_flag=True, help=stable),
    )


label = option(
    "--label", metavar="FEATURE", help="The feature with the classes.  [default: by its name]"
)
max_pixels = partial(
    option, "--max-pixels", type=Count(1), help="Refuse a larger image.  [default: 256000000]"
)
force = for_output("--force", is_flag=True, help="Replace an existing output.")
as_json = for_output("--json", "as_json", is_flag=True, help="Report as JSON.")
compression = for_output(
    "--compression",
    type=click.Choice(["none", "gzip", "zlib"], case_sensitive=False),
    help="Compress the output.  [default: gzip for a name that ends in .gz]",
)
shard_size = for_output(
    "--shard-size",
    type=SIZE,
    help="Write shards of at most this size before compression, such as 200MB.",
)
jobs = option(
    "-j", "--jobs", group="General", type=Count(1), help="Threads to use.  [default: all cores]"
)
