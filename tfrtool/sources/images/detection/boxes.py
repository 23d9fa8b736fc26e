"""Pictures with boxes, whichever format they came in."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tfrtool.conventions.annotation import Annotation, LabelledBox
from tfrtool.images.geometry import Box, Size
from tfrtool.sources.classes import by_id, class_name
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.textio.cells import plain_number

IN_FRACTIONS: Size = (1, 1)  # the size of a picture whose boxes are in fractions, not pixels
FIRST_BOX_CLASS = 1  # detectors use 0 for the background


@dataclass
class BoxedImage:
    path: str  # as the source wrote it
    line: int = 0
    size: Size | None = None
    source_id: str | None = None
    split: str = ""
    boxes: list[tuple[Box, str, dict[str, Any]]] = field(default_factory=list)

    def add(self, corners: Iterable[Any], name: str, **details: Any) -> None:
        """Add a box, or raise ValueError with the reason why it makes no sense."""
        left, top, right, bottom = map(read_number, corners)
        if right < left or bottom < top:
            raise ValueError(f"the box ({left:g}, {top:g}, {right:g}, {bottom:g}) is inside out")
        if not class_name(name):
            raise ValueError("a box has no class")
        self.boxes.append(((left, top, right, bottom), class_name(name), details))


def read_number(value: Any) -> float:
    try:
        if math.isfinite(result := float(plain_number(str(value)))):
            return result
    except ValueError:
        pass
    raise ValueError(f"{value!r} is not a number" if value else "a number is missing")


def declared_size(width: Any, height: Any) -> Size | None:
    """Tools write 0, or nothing, for a size that they do not know."""
    size = round(read_number(width or 0)), round(read_number(height or 0))
    return size if min(size) > 0 else None


@dataclass
class BoxNoteReader:
    ids: Mapping[str, int]
    box_frame: str | None  # where the format settles it

    def annotation(self, note: str) -> Annotation:
        size, source_id, _, boxes = json.loads(note)
        labelled = [LabelledBox(box, self.ids[name], name, more) for box, name, more in boxes]
        return Annotation(
            boxes=labelled, size=size and tuple(size), box_frame=self.box_frame, source_id=source_id
        )

    def stratum(self, note: str) -> str | None:
        """The picture's commonest class."""
        *_, boxes = json.loads(note)
        counts = Counter(name for _, name, _ in boxes)
        return counts.most_common(1)[0][0] if counts else None

    def split(self, note: str) -> str:
        _, _, split, _ = json.loads(note)
        return str(split)

    def saved_form(self) -> str:
        return f"BoxNotation(ids={self.ids!r})"


def class_names(images: Iterable[BoxedImage]) -> set[str]:
    return {name for image in images for _, name, _ in image.boxes}


def class_id_shift(numbers: Iterable[int], what: str, collector: Collector) -> int:
    """How much to add to a source's own class numbers, so that none is below 1."""
    if shift := max(0, 1 - min(numbers, default=1)):
        collector.assumed.append(f"each class id is its {what} plus {shift}, to start at 1")
    return shift


def list_boxed_images(
    images: Iterable[BoxedImage],
    ids: Mapping[str, int],
    collector: Collector,
    box_frame: str | None = None,
) -> LabelledImages:
    """`images` is read once, a batch at a time. `ids` need not be complete until it ends."""
    splits = set()

    def row(image: BoxedImage) -> tuple[str, int, str]:
        splits.add(image.split)
        note = json.dumps([image.size, image.source_id, image.split, image.boxes])
        return image.path, image.line, note

    collector.add_rows(map(row, images))
    listing = collector.checked_listing(BoxNoteReader(ids, box_frame))
    collector.report_oddities(listing)
    return LabelledImages(listing, by_id(ids), collector.skipped, any(splits), "detection")
