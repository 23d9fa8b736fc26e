"""Making one record from one picture and its annotation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfrtool import storage
from tfrtool.building.leaks import NO_DIGEST, picture_digest
from tfrtool.conventions.annotation import Annotation, LabelledBox
from tfrtool.conventions.layouts import Features, Layout, Picture
from tfrtool.errors import DataError, MissingFileError, Place
from tfrtool.example.encoding import encode_example
from tfrtool.images import masks
from tfrtool.images.geometry import Size, oriented_size, upright_box
from tfrtool.images.prepare import LOST_DEPTH, Prepared, prepare
from tfrtool.images.recipe import Recipe
from tfrtool.sources.images.detection.boxes import IN_FRACTIONS
from tfrtool.sources.images.folder import name_as_text
from tfrtool.sources.images.listing import ListedImage, Listing, Skipped

BOX_FRAMES = ("stored", "upright")

FRAME_GUESSED = "box frame guessed"
MASK_FRAME_GUESSED = "turned mask"
MASK_SCALED = "mask of another size"
BOXES_CLIPPED = "boxes clipped"
BOXES_DROPPED = "boxes dropped"
CONVERSION_WARNINGS = {
    LOST_DEPTH: "16 bits a channel were scaled to 8 in {}, so 10- or 12-bit values come out "
    "dark. --dtype uint16 keeps them for grey.",
    FRAME_GUESSED: "on {} with an EXIF turn, boxes were taken to be drawn on the pixels as "
    "stored. If they were drawn on the picture as shown, pass --box-frame upright.",
    BOXES_CLIPPED: "boxes that passed the edge were clipped in {}.",
    BOXES_DROPPED: "boxes with no area left inside the picture were dropped from {}.",
    MASK_FRAME_GUESSED: "on {} with an EXIF turn, the mask was taken to be drawn on the pixels as "
    "stored. If it was drawn on the picture as shown, pass --box-frame upright.",
    masks.LOSSY: "for {}, the mask is a JPEG or otherwise lossy, so it has stray ids along its "
    "edges. To move each pixel to the nearest class, give their greys in --classes, as name,r,g,b.",
    masks.BLACK_AND_WHITE: "for {}, the mask has only 0 and 255. They are stored as they "
    "are, and 255 also means padding and pixels to ignore. For the ids 0 and 1, give --classes "
    "a file with the lines background,0,0,0 and object,255,255,255.",
    masks.OTHER_PALETTE: "for {}, the mask has a palette that disagrees with --classes. Its "
    "indexes were stored. To go by the colours, save it as RGB.",
    masks.UNNAMED_ID: "for {}, the mask has an id that --classes does not name. Check that the "
    "file is for these masks, and has a line for the background. `tfrtool inspect` lists the ids.",
    MASK_SCALED: "for {}, the mask has the picture's shape at another size. It was taken to show "
    "the whole picture, and scaled with it.",
}

MISSING_STAMP = "gone"  # stands in for the stamp of a file that does not exist


class MadeRecord(NamedTuple):
    record: bytes | Skipped
    stamp: str
    conversions: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    digest: bytes = NO_DIGEST  # of the picture's file


@dataclass(frozen=True)
class RecordMaker:
    recipe: Recipe
    layout: Layout
    box_frame: str | None = None
    skip_errors: bool = False
    takes_digests: bool = False

    def make(
        self, listing: Listing, entry: ListedImage, paths: Sequence[str] | None = None
    ) -> MadeRecord:
        """Make the record, or with `skip_errors` say why it was skipped.

        `paths` are its `files_of`, where those are already being fetched.
        """
        name, line = name_as_text(entry.name), entry.line or None
        annotation = listing.note_reader.annotation(entry.note)
        paths = paths or [listing.path(entry), *annotation.files]
        files, stamp, problem = self._read(paths)
        if problem:
            return MadeRecord(Skipped(name, line, problem), stamp)
        try:
            filename = name.encode("utf-8", "surrogateescape")
            features, conversions = self.features(files[paths[0]], filename, annotation, files)
            digest = picture_digest(files[paths[0]]) if self.takes_digests else NO_DIGEST
            return MadeRecord(encode_example(features), stamp, conversions, tuple(features), digest)
        except DataError as error:
            if self.skip_errors:
                return MadeRecord(Skipped(name, line, error.reason), stamp)
            hint = f"{error.hint} To build without it, pass --on-error skip."
            if not line:
                raise DataError(error.reason, Place(listing.path(entry)), hint=hint) from error
            place = Place(listing.origin, line=line)
            raise DataError(f"{listing.path(entry)}: {error.reason}", place, hint=hint) from error

    def _read(self, paths: Sequence[str]) -> tuple[dict[str, bytes], str, str | None]:
        """The files by path, their stamps as one, and any reason to skip their record."""
        files, stamps, problem = {}, [], None
        for path in paths:
            stamp = MISSING_STAMP
            try:
                files[path], stamp = storage.read_stamped(path)
            except (MissingFileError, DataError) as error:  # DataError: a damaged archive member
                if not self.skip_errors:
                    error.hint = f"{error.hint} To build without it, pass --on-error skip.".strip()
                    raise
                reason = "no such file"
                if isinstance(error, DataError):
                    reason, stamp = error.reason, storage.stamp(path)
                problem = problem or (reason if path == paths[0] else f"{path}: {reason}")
            stamps.append(stamp)
        return files, " ".join(stamps), problem

    def features(
        self, data: bytes, filename: bytes, annotation: Annotation, files: Mapping[str, bytes] = {}
    ) -> tuple[Features, tuple[str, ...]]:
        """The features of a picture's record, and what had to be converted.

        `files` has the content of each of the annotation's files.
        """
        image = prepare(data, self.recipe)
        boxes, changes = self._move_boxes(annotation, image)
        mask = None
        if annotation.mask:
            try:
                mask, remarks = self._move_mask(files[annotation.mask], annotation, image)
            except DataError as error:
                reason = f"its mask {annotation.mask}: {error.reason}"
                raise DataError(reason, hint=error.hint) from error
            changes += remarks
        attached = {name: files[path] for name, path in annotation.attachments.items()}
        annotation = annotation._replace(extras={**annotation.extras, **attached})
        features = self.layout.features(Picture(filename, image, annotation, boxes, mask))
        return features, (*image.conversions, *changes)

    def _move_mask(
        self, data: bytes, annotation: Annotation, image: Prepared
    ) -> tuple[bytes, list[str]]:
        """The mask of the finished image as a PNG, and what happened to it on the way."""
        mask = masks.read_mask(data, annotation.mask_colours, self.recipe.max_pixels)
        sizes = image.stored_size, oriented_size(image.stored_size, image.orientation)
        size_in = dict(zip(BOX_FRAMES, sizes, strict=True))
        known = "upright" if mask.has_own_turn or image.orientation == 1 else self.box_frame
        frames = (known,) if known else BOX_FRAMES
        remarks = list(mask.remarks)
        if not (fitting := [frame for frame in frames if size_in[frame] == mask.size]):
            fitting = [frame for frame in frames if _is_scaled(mask.size, size_in[frame])]
            if not (fitting and self.recipe.size):
                way_out = ", or give --size to scale both" if fitting else ""
                reason = masks.size_mismatch(mask.size, size_in[frames[0]])
                raise DataError(reason, hint=f"Save both at one size{way_out}.")
            remarks.append(MASK_SCALED)
        if len(fitting) > 1:
            remarks.append(MASK_FRAME_GUESSED)
        if annotation.mask_classes and masks.has_unnamed_id(mask.ids, annotation.mask_classes):
            remarks.append(masks.UNNAMED_ID)
        ids = masks.turned(mask.ids, image.orientation if fitting[0] == "stored" else 1)
        return masks.encode_mask(masks.placed(ids, image.placement)), remarks

    def _move_boxes(
        self, annotation: Annotation, image: Prepared
    ) -> tuple[list[LabelledBox], list[str]]:
        """The boxes in fractions of the finished image, and what happened to them on the way."""
        if not annotation.boxes:
            return [], []
        changes: Counter[str] = Counter()
        frame = self.box_frame or annotation.box_frame or _evident_frame(annotation, image)
        changes[FRAME_GUESSED] = frame is None
        orientation = 1 if frame == "upright" else image.orientation
        actual = oriented_size(image.stored_size, image.orientation if frame == "upright" else 1)
        width, height = size = annotation.size or actual
        if size != IN_FRACTIONS and not _same_shape(size, actual):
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
                changes[BOXES_DROPPED] += 1
                continue
            changes[BOXES_CLIPPED] += min(fractions) < 0 or max(fractions) > 1 + 1e-9
            details = dict(each.details)
            if "area" in details:
                pixels = (right - left) * (bottom - top)
                details["area"] = image.placement.move_area(details["area"], pixels, moved)
            boxes.append(each._replace(box=moved, details=details))
        return boxes, [name for name, count in changes.items() if count]


def files_of(listing: Listing, entry: ListedImage) -> list[str]:
    """The paths of all that a record is made from, the picture first."""
    return [listing.path(entry), *listing.note_reader.annotation(entry.note).files]


def _same_shape(size: Size, other: Size) -> bool:
    """Whether one is the other scaled, give or take a pixel of rounding."""
    return abs(size[0] * other[1] - size[1] * other[0]) <= max(*size, *other)


def _is_scaled(size: Size, other: Size) -> bool:
    """A size that differs on one side only was cropped."""
    return size[0] != other[0] and size[1] != other[1] and _same_shape(size, other)


def _evident_frame(annotation: Annotation, image: Prepared) -> str | None:
    """Whether the boxes fit the picture as stored or as EXIF turns it, or None if unclear."""
    if image.orientation == 1:
        return "stored"
    sizes = image.stored_size, oriented_size(image.stored_size, image.orientation)
    if annotation.size in (None, IN_FRACTIONS):
        _, _, right, bottom = map(max, zip(*(each.box for each in annotation.boxes), strict=True))
        fits = [right <= width and bottom <= height for width, height in sizes]
    else:
        fits = [_same_shape(annotation.size or size, size) for size in sizes]
    return BOX_FRAMES[fits.index(True)] if sum(fits) == 1 else None
