"""Looking at a dataset: thumbnails, a contact sheet or an HTML report."""

import io
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from tfrtool.conventions.pictures import ImageFeature
from tfrtool.errors import DataError, UsageError, warn
from tfrtool.gallery.gathering import FRAMES, MOST_PIXELS, PreviewReader, Samples
from tfrtool.gallery.page import report
from tfrtool.gallery.sheet import chart_sheet, contact_sheet
from tfrtool.gallery.tiles import Tile
from tfrtool.parallel import Progress, worker_count
from tfrtool.records.inputs import Files, resolve_inputs
from tfrtool.records.output import Output, refuse_terminal, write_file
from tfrtool.schema.schema import SchemaArg, load_schema
from tfrtool.selection.ranges import parse_range
from tfrtool.selection.selection import RangeArg, Selection
from tfrtool.storage import STANDARD_STREAM, PathArg
from tfrtool.summary.result import Summary
from tfrtool.summary.scanning import SummaryOptions
from tfrtool.text import counted, listed

MOST_RECORDS = 1000

_FORMATS = {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "webp": "webp"}
_FORMATS |= {"html": "html", "htm": "html"}
_SIDE, _ROOM = 128, 48
_SIDE_WITH_BOXES, _ROOM_WITH_BOXES = 268, 16
_OF_EACH_CLASS = 8


@dataclass(frozen=True)
class Preview:
    """What was shown. `summary` is there for a report, and for records without pictures."""

    name: str
    image: ImageFeature | None
    tiles: Sequence[Tile] = field(default=(), repr=False)
    summary: Summary | None = field(default=None, repr=False)
    output: str | None = None

    @property
    def description(self) -> str:
        """`48 records shown, from img_raw`."""
        records = counted(len({tile.record for tile in self.tiles}), "record")
        if not self.image:
            return "no pictures"
        shape = "x".join(map(str, self.image.shape))
        guess = f" ({shape} is a guess)" if self.image.guessed else ""
        return f"{records} shown, from {self.image.name}{guess}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "output": self.output,
            "image": self.image and self.image.name,
            "guessed": bool(self.image and self.image.guessed),
            "pictures": [tile.to_dict() for tile in self.tiles],
            "summarized": self.summary and self.summary.records,
            "complete": self.summary and self.summary.complete,
        }


def preview(
    files: Files,
    output: PathArg | None = None,
    *,
    limit: int | None = None,
    size: int | None = None,
    columns: int | None = None,
    image: str | None = None,
    label: str | None = None,
    schema: SchemaArg | None = None,
    range: RangeArg = None,
    where: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    read_all: bool = False,
    force: bool = False,
    on_damage: str | None = None,
    max_record_size: int | str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Preview:
    """Make thumbnails of the first records that `range`, `where` and `sample` choose.

    An `output` that ends in .png, .jpg or .webp gets a contact sheet, and one in .html a report.
    `limit` is the number of records to show, or in a report the number of each class, and `size`
    a thumbnail's longer side. The pictures and labels are found unaided, unless `image`, `label`
    or `schema` says where they are. Statistics cover the first records only, unless `read_all`.
    """
    _check_numbers(limit=(limit, 1, MOST_RECORDS), size=(size, 16, 2048), columns=(columns, 1, 200))
    path = None if output is None else os.fspath(output)
    kind = path and _format_of(path)
    selection = Selection(range=range, where=where, sample=sample, seed=seed)
    inputs = resolve_inputs(files, on_damage=on_damage, max_record_size=max_record_size)
    if path is not None:  # a refusal should come before the work
        refuse_terminal(path)
        Output(path, force=force, inputs=inputs.paths, sharded=False)
    plan = SummaryOptions(
        3, schema=load_schema(schema), label=label, image=image, jobs=worker_count(jobs)
    )
    with closing(PreviewReader(inputs, selection, plan, progress)) as reading:
        if reading.is_empty:
            reason = "has no records" if selection.takes_all else "has no such records"
            raise DataError(f"{reading.name} {reason}, so there is nothing to show")
        layout, scope = reading.layout, _scope(range, where, sample)
        side = size or (_SIDE_WITH_BOXES if layout.boxes else _SIDE)
        room = _ROOM_WITH_BOXES if layout.boxes else _ROOM
        records = limit or chosen_count(range, sample)
        _check_thumbnails(records or room, side)
        result = Preview(reading.name, layout.image, output=path)
        if kind == "html":
            each = limit or _OF_EACH_CLASS // (2 if layout.boxes else 1)
            samples = Samples(layout, side, each, records or room, plan.jobs)
            summary = reading.summary(read_all, samples if layout.image else None)
            groups = samples.groups(summary)
            result = replace(result, summary=summary, tiles=[t for _, ts in groups for t in ts])
            data = report(summary, scope, _notices(result, summary), groups, side).encode()
        else:
            if layout.image:
                frames = min(FRAMES, MOST_PIXELS // ((records or 1) * side * side)) if kind else 1
                tiles = reading.first_tiles(side, frames, records, room)
                result = replace(result, tiles=tiles)
            else:
                result = replace(result, summary=reading.summary(read_all))
            data = _sheet(result, scope, side, columns, kind) if kind else b""
    _warn_of_problems(result.tiles)
    if path is not None:
        with write_file(path, force=force) as stream:
            stream.write(data)
    return result


def chosen_count(wanted: RangeArg, sample: int | None) -> int | None:
    """How many records a sample or a closed range asks for, which is then how many to show."""
    part = parse_range(wanted)
    counts = {len(range(total)[part]) for total in (2**40, 2**41)}
    count = sample or (counts.pop() if len(counts) == 1 else None)
    return count and min(count, MOST_RECORDS)


def _check_numbers(**numbers: tuple[int | None, int, int]) -> None:
    for name, (value, least, most) in numbers.items():
        if value is not None and not least <= value <= most:
            raise UsageError(f"--{name} is {value}", hint=f"Give {least} to {most}.")


def _check_thumbnails(count: int, side: int) -> None:
    if count * side * side > MOST_PIXELS:
        raise UsageError(
            f"{count:,} thumbnails of {side} pixels are too many", hint="Lower --limit or --size."
        )


def _format_of(path: str) -> str:
    extension = "png" if path == STANDARD_STREAM else os.path.splitext(path)[1][1:].lower()
    if extension not in _FORMATS:
        raise UsageError(
            f"cannot tell what to write to {path!r}",
            hint="End the name in .png, .jpg or .webp for a contact sheet, or .html for a report.",
        )
    return _FORMATS[extension]


def _scope(wanted: RangeArg, where: str | None, sample: int | None) -> str:
    part = parse_range(wanted)
    ends = ("" if end is None else str(end) for end in (part.start, part.stop, part.step))
    parts = {
        f"range {':'.join(ends).removesuffix(':')}": wanted,
        f"where {where}": where,
        "a random sample": sample,
    }
    return ", ".join(text for text, given in parts.items() if given is not None)


def _notices(result: Preview, summary: Summary) -> list[str]:
    notices = [remark.message for remark in summary.remarks]
    if result.image and result.image.guessed:
        shape = "x".join(map(str, result.image.shape))
        notices.append(f"The pictures' shape, {shape}, is a guess. `--schema` gives another.")
    if not summary.complete:
        notices.insert(
            0, f"This covers the first {summary.records:,} records. `--read-all` reads on."
        )
    return notices


def _sheet(result: Preview, scope: str, side: int, columns: int | None, kind: str) -> bytes:
    if result.summary:
        sheet = chart_sheet(result.summary, scope, columns)
    else:
        subtitle = "; ".join(filter(None, (result.description, scope)))
        sheet = contact_sheet(result.name, subtitle, result.tiles, side, columns)
    sheet.save(stream := io.BytesIO(), kind, quality=90, subsampling=0)
    return stream.getvalue()


def _warn_of_problems(tiles: Sequence[Tile]) -> None:
    if problems := {tile.record: tile.problem for tile in tiles if tile.problem}:
        (first, problem), *others = problems.items()
        more = f" Also see {listed((f'record {n}' for n, _ in others), 5)}." if others else ""
        warn(f"record {first}: {problem}.{more}")
