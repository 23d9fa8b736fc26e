"""The summary that `create` ends with."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from tfrtool.building.result import Created
from tfrtool.cli import console, outcome
from tfrtool.text import counted, format_size, listed


def show_created(created: Created) -> None:
    for skipped in created.skipped:
        console.warning(f"skipped {skipped}")
    if created.dry_run:
        for line in _summary(created):
            console.print_line(line)
    else:
        console.note(*_summary(created))


def _summary(created: Created) -> Iterator[str]:
    verb, about = ("Would write", "about ") if created.dry_run else ("Wrote", "")
    if not created.files:
        yield "This part has no shards to write."
    for _, group in groupby(created.files, lambda file: file.split):
        files = list(group)
        name = outcome.files_name([file.path for file in files])
        records = counted(sum(file.records for file in files), "record")
        sizes = [file.bytes for file in files if file.bytes is not None]
        facts = [counted(len(files), "shard")] if len(files) > 1 else []
        facts += [about + format_size(sum(sizes))] if sizes else []
        yield f"{verb} {records} to {name}" + (f" ({', '.join(facts)})" if facts else "")

    classes = _one_line(list(created.classes.values()))
    saved = "to be saved" if created.dry_run else "saved"
    details = {
        "features": _one_line(created.features),
        "classes": classes
        + (f", {saved} in {created.classes_file}" if created.classes_file else ""),
        "converted": ", ".join(f"{count:,} {name}" for name, count in created.conversions.items()),
        "skipped": f"{len(created.skipped):,}" if created.skipped else "",
        "resumed": created.resumed_shards and counted(created.resumed_shards, "finished shard"),
    }
    yield from (f"  {name:<10} {text}" for name, text in details.items() if text)


def _one_line(names: Sequence[str]) -> str:
    """List as many names as fit on a line."""
    fitting = sum(length <= 64 for length in accumulate(len(name) + 2 for name in names))
    return listed(names, max(1, fitting))
