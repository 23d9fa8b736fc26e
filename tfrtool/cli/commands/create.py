"""`tfrtool create`."""

from typing import Any

import click

from tfrtool.cli import console, options
from tfrtool.cli.command import command, option


@command
@click.argument("paths", nargs=3, metavar="IMAGES LABELS OUTPUT")
@option("--size", default="128", help="128, WIDTHxHEIGHT or none.")
@option("--resample", type=click.Choice(["fast", "exact"]), default="fast")
@option("--layout", type=click.Choice(["default", "minimal"]), default="default")
@option("--encode", type=click.Choice(["raw", "jpeg", "png"]), default="raw")
@option("--shuffle/--no-shuffle", default=True)
@options.seed("Seed for the shuffle.")
@options.compression
@options.force
@options.jobs
def create(paths: tuple[str, str, str], **flags: Any) -> None:
    """Build records from images and their labels."""
    from tfrtool.tasks.create import create as build

    for file in build(*paths, **flags):
        console.note(f"Wrote {file.records:,} records to {file.path}.")
