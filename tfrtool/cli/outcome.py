"""How a command that writes tells what became of its output."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from tfrtool.text import counted, format_size

if TYPE_CHECKING:
    from tfrtool.records.losses import Loss
    from tfrtool.records.writer import WrittenFile


def refuse_json_with(flag: str, path: str | None, as_json: bool) -> None:
    if as_json and path == "-":
        raise click.UsageError(f"--json and {flag} - would both write to standard output")


def output_name(path: str) -> str:
    return "standard output" if path == "-" else path


def wrote(files: "Sequence[WrittenFile]") -> str:
    """`Wrote 60 records to train@4.tfrecord (3.0 MB).`, for one file or shard set."""
    from tfrtool.records.shards import parse_shard

    shard = parse_shard(files[0].path) if len(files) > 1 else None
    name = str(shard[0]) if shard else output_name(files[0].path)
    sizes = [file.bytes for file in files if file.bytes is not None]
    size = f" ({format_size(sum(sizes))})" if sizes else ""
    return f"Wrote {counted(sum(file.records for file in files), 'record')} to {name}{size}."


def lost(losses: "Sequence[Loss]") -> str:
    """` Lost 20 bytes to damage in 1 place.` for a summary; or nothing."""
    from tfrtool.records.losses import lost_bytes

    size = lost_bytes(losses)
    amount = "an unknown amount" if size is None else counted(size, "byte")
    return f" Lost {amount} to damage in {counted(len(losses), 'place')}." if losses else ""
