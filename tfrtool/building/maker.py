"""One picture and its annotation to one record."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from tfrtool import storage
from tfrtool.conventions.annotation import Annotation, LabelledBox
from tfrtool.conventions.layouts import Layout, Picture
from tfrtool.errors import DataError, MissingFileError, Place
from tfrtool.example.encoding import encode_example
from tfrtool.images.decode import Size
from tfrtool.images.geometry import turned, upright_box
from tfrtool.images.prepare import Prepared, prepare
from tfrtool.images.recipe import Recipe
from tfrtool.sources.images.boxes import IN_FRACTIONS
from tfrtool.sources.images.folder import readable
from tfrtool.sources.images.listing import ListedImage, Listing, Skipped

BOX_FRAMES = ("stored", "upright")

FRAME_GUESSED = "box frame guessed"
BOXES_CLIPPED = "boxes clipped"
BOXES_DROPPED = "boxes dropped"

GONE = "gone"  # the stamp of a file that is not there


class MadeRecord(NamedTuple):
    record: bytes | Skipped
    stamp: str
    conversions: tuple[str, ...] = ()
    features: tuple[str, ...] = ()


@dataclass(frozen=True)
class RecordMaker:
    recipe: Recipe
    layout: Layout
    box_frame: str | None = None
    skip_errors: bool = False

    def make(self, listing: Listing, entry: ListedImage) -> MadeRecord:
        stamp = GONE
        try:
            data, stamp = storage.read_stamped(listing.path(entry))
            image = prepare(data, self.recipe)
            annotation = listing.notation.annotation(entry.note)
            boxes, remarks = self._move_boxes(annotation, image)
            filename = readable(entry.name).encode("utf-8", "surrogateescape")
            features = self.layout.features(Picture(filename, image, annotation, boxes))
            conversions = (*image.conversions, *remarks)
            return MadeRecord(encode_example(features), stamp, conversions, tuple(features))
        except MissingFileError:
            if not self.skip_errors:
                raise
            return MadeRecord(
                Skipped(readable(entry.name), entry.line or None, "no such file"), stamp
            )
        except DataError as error:
            if self.skip_errors:
                return MadeRecord(
                    Skipped(readable(entry.name), entry.line or None, error.reason), stamp
                )
            hint = f"{error.hint} To build without it, pass --on-error skip."
            if not entry.line:
                raise DataError(error.reason, Place(listing.path(entry)), hint=hint) from error
            place = Place(listing.origin, line=entry.line)
            raise DataError(f"{listing.path(entry)}: {error.reason}", place, hint=hint) from error

    def _move_boxes(
        self, annotation: Annotation, image: Prepared
    ) -> tuple[list[LabelledBox], list[str]]:
        """The boxes in fractions of the finished image, and what happened to them on the way."""
        if not annotation.boxes:
            return [], []
        remarks: Counter[str] = Counter()
        frame = self.box_frame or _evident_frame(annotation, image)
        remarks[FRAME_GUESSED] = frame is None
        orientation = 1 if frame == "upright" else image.orientation
        actual = turned(image.stored_size, image.orientation if frame == "upright" else 1)
        width, height = size = annotation.size or actual
        if size != IN_FRACTIONS and not _has_shape(size, actual):
            raise DataError(
                f"its boxes were drawn on {width}x{height} pixels, "
                f"but it has {actual[0]}x{actual[1]}"
            )
        boxes = []
        for each in annotation.boxes:
            left, top, right, bottom = each.box
            fractions = left / width, top / height, right / width, bottom / height
            moved = image.placement.move(upright_box(fractions, orientation))
            if moved is None:
                remarks[BOXES_DROPPED] += 1
                continue
            remarks[BOXES_CLIPPED] += min(fractions) < 0 or max(fractions) > 1 + 1e-9
            details = dict(each.details)
            if "area" in details:
                canvas = image.placement.canvas
                pixels = (moved[2] - moved[0]) * (moved[3] - moved[1]) * canvas[0] * canvas[1]
                details["area"] *= pixels / ((right - left) * (bottom - top))
            boxes.append(each._replace(box=moved, details=details))
        return boxes, list(+remarks)


def _has_shape(size: Size, other: Size) -> bool:
    """Whether one is the other scaled, give or take a pixel of rounding."""
    return abs(size[0] * other[1] - size[1] * other[0]) <= max(*size, *other)


def _evident_frame(annotation: Annotation, image: Prepared) -> str | None:
    """Whether boxes were drawn on the pixels as stored or as EXIF turns them, where that shows."""
    if image.orientation == 1:
        return "stored"
    sizes = image.stored_size, turned(image.stored_size, image.orientation)
    if annotation.size in (None, IN_FRACTIONS):
        right, bottom = (max(each.box[edge] for each in annotation.boxes) for edge in (2, 3))
        fits = [right <= width and bottom <= height for width, height in sizes]
    else:
        fits = [_has_shape(annotation.size or size, size) for size in sizes]
    return BOX_FRAMES[fits.index(True)] if sum(fits) == 1 else None
