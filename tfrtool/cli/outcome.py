"""How commands report their results: as JSON, or in summary lines that they share."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from tfrtool.cli import console
from tfrtool.text import counted, format_size

if TYPE_CHECKING:
    from tfrtool.records.losses import Loss
    from tfrtool.records.writer import WrittenFile


def report(result: Any, as_json: bool, show: Callable[[Any], None]) -> None:
    if as_json:
        console.print_json(result.to_dict())
    else:
        show(result)


def refuse_json_with(flag: str, path: str | None, as_json: bool) -> None:
    if as_json and path == "-":
        raise click.UsageError(f"--json and {flag} - would both write to standard output")


def output_name(path: str) -> str:
    return "standard output" if path == "-" else path


def files_name(paths: Sequence[str]) -> str:
    """Name one file, a whole shard set as `train@4.tfrecord`, or part of a set by its ends."""
    from tfrtool.records.shards import parse_shard

    if len(paths) == 1:
        return output_name(paths[0])
    shard = parse_shard(paths[0])
    if shard and shard[0].total == len(paths):
        return str(shard[0])
    return f"{paths[0]} ... {paths[-1]}"


def wrote(files: "Sequence[WrittenFile]") -> str:
    """`Wrote 60 records to train@4.tfrecord (3.0 MB).`, for one file or shard set."""
    name = files_name([file.path for file in files])
    sizes = [file.bytes for file in files if file.bytes is not None]
    size = f" ({format_size(sum(sizes))})" if sizes else ""
    return f"Wrote {counted(sum(file.records for file in files), 'record')} to {name}{size}."


def lost(losses: "Sequence[Loss]") -> str:
    """` Lost 20 bytes to damage in 1 place.` for a summary; or nothing."""
    from tfrtool.records.losses import lost_bytes

    size = lost_bytes(losses)
    amount = "an unknown amount" if size is None else counted(size, "byte")
    return f" Lost {amount} to damage in {counted(len(losses), 'place')}." if losses else ""
