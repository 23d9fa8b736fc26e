"""Making a preview: a report, a contact sheet, a sheet of charts, or only the thumbnails."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tfrtool.conventions.image_feature import ImageFeature
from tfrtool.errors import UsageError, warn
from tfrtool.gallery.page import report
from tfrtool.gallery.reader import MOST_FRAMES, MOST_PIXELS, ClassSamples, PreviewReader
from tfrtool.gallery.sheet import chart_sheet, contact_sheet
from tfrtool.gallery.tiles import Tile
from tfrtool.summary.result import Summary
from tfrtool.text import counted, listed

# The defaults: a thumbnail's side, the number of thumbnails, and that per class in a report.
_USUAL, _USUAL_WITH_BOXES = (128, 48, 8), (268, 16, 4)


class PreviewOptions(NamedTuple):
    format: str | None  # None if no file is written
    limit: int | None
    chosen_count: int | None
    size: int | None
    columns: int | None
    read_all: bool
    scope: str  # which records were chosen, in words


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


def render(reader: PreviewReader, options: PreviewOptions) -> tuple[Preview, bytes]:
    """Return what is shown, and the bytes of the file, which are empty if none is written."""
    name, roles = reader.name, reader.roles
    usual_side, usual_count, usual_per_class = _USUAL_WITH_BOXES if reader.shows_boxes else _USUAL
    side, records = options.size or usual_side, options.limit or options.chosen_count
    count = records or usual_count
    if count * side * side > MOST_PIXELS:
        raise UsageError(
            f"{count:,} thumbnails of {side} pixels are too many", hint="Lower --limit or --size."
        )
    if options.format == "html":
        samples = ClassSamples(reader, side, options.limit or usual_per_class, count)
        summary = reader.summary(options.read_all, samples if roles.image else None)
        groups = samples.groups(summary)
        result = Preview(name, roles.image, [t for _, tiles in groups for t in tiles], summary)
        return result, report(summary, options.scope, groups, side).encode()
    if roles.image:
        fitting = MOST_PIXELS // ((records or 1) * side * side)
        frames = min(MOST_FRAMES, fitting) if options.format else 1
        result = Preview(name, roles.image, reader.first_tiles(side, frames, records, usual_count))
    else:
        result = Preview(name, None, summary=reader.summary(options.read_all))
    return result, _sheet(result, options, side) if options.format else b""


def _sheet(result: Preview, options: PreviewOptions, side: int) -> bytes:
    if result.summary:
        sheet = chart_sheet(result.summary, options.scope, options.columns)
    else:
        subtitle = "; ".join(filter(None, (result.description, options.scope)))
        sheet = contact_sheet(result.name, subtitle, result.tiles, side, options.columns)
    sheet.save(stream := io.BytesIO(), options.format, quality=90, subsampling=0)
    return stream.getvalue()


def warn_of_problems(tiles: Sequence[Tile]) -> None:
    if problems := {tile.record: tile.problem for tile in tiles if tile.problem}:
        (first, problem), *others = problems.items()
        more = f" Also see {listed((f'record {n}' for n, _ in others), 5)}." if others else ""
        warn(f"record {first}: {problem}.{more}")
