"""Moving a picture's boxes and mask as the picture was turned, resized and cropped.

They were drawn in one of two frames: on the pixels as stored, or on the picture as its EXIF turns
it upright. `frame` is the one that --box-frame names, if any.
"""

from tfrtool.conventions.annotation import Annotation, LabelledBox
from tfrtool.errors import DataError
from tfrtool.images import masks
from tfrtool.images.geometry import Size, oriented_size, upright_box
from tfrtool.images.prepare import Prepared
from tfrtool.images.recipe import Recipe
from tfrtool.sources.images.detection.boxes import IN_FRACTIONS

STORED, UPRIGHT = BOX_FRAMES = ("stored", "upright")

BOX_FRAME_GUESSED = "box frame guessed"
BOXES_CLIPPED = "boxes clipped"
BOXES_DROPPED = "boxes dropped"
MASK_FRAME_GUESSED = "turned mask"
MASK_SCALED = "mask of another size"


def move_boxes(
    annotation: Annotation, image: Prepared, frame: str | None
) -> tuple[list[LabelledBox], list[str]]:
    """The boxes in fractions of the finished image, and what happened to them on the way."""
    if not annotation.boxes:
        return [], []
    frame = frame or annotation.box_frame or _evident_frame(annotation, image)
    changes = set() if frame else {BOX_FRAME_GUESSED}
    frame = frame or STORED
    actual = _size_in(frame, image)
    width, height = size = annotation.size or actual
    if size != IN_FRACTIONS and not _same_shape(size, actual):
        raise DataError(
            f"its boxes were drawn on {width}x{height} pixels, but it has {actual[0]}x{actual[1]}"
        )
    boxes = []
    for each in annotation.boxes:
        left, top, right, bottom = each.box
        fractions = left / width, top / height, right / width, bottom / height
        moved = image.placement.move(upright_box(fractions, _turn_from(frame, image)))
        if moved is None:
            changes.add(BOXES_DROPPED)
            continue
        if min(fractions) < 0 or max(fractions) > 1 + 1e-9:
            changes.add(BOXES_CLIPPED)
        details = dict(each.details)
        if "area" in details:
            pixels = (right - left) * (bottom - top)
            details["area"] = image.placement.move_area(details["area"], pixels, moved)
        boxes.append(each._replace(box=moved, details=details))
    return boxes, sorted(changes)


def _evident_frame(annotation: Annotation, image: Prepared) -> str | None:
    """The one frame that the boxes fit, or None if they fit both or neither."""
    if image.orientation == 1:
        return STORED
    sizes = [_size_in(frame, image) for frame in BOX_FRAMES]
    if annotation.size and annotation.size != IN_FRACTIONS:
        fits = [_same_shape(annotation.size, size) for size in sizes]
    else:
        _, _, right, bottom = map(max, zip(*(each.box for each in annotation.boxes), strict=True))
        fits = [right <= width and bottom <= height for width, height in sizes]
    return BOX_FRAMES[fits.index(True)] if sum(fits) == 1 else None


def move_mask(
    data: bytes, annotation: Annotation, image: Prepared, frame: str | None, recipe: Recipe
) -> tuple[bytes, list[str]]:
    """The mask of the finished image as a PNG, and what happened to it on the way."""
    try:
        mask = masks.read_mask(data, annotation.mask_colours, recipe.max_pixels)
        frames = _fitting_frames(mask, image, frame, may_scale=recipe.size is not None)
    except DataError as error:
        raise DataError(f"its mask {annotation.mask}: {error.reason}", hint=error.hint) from error
    changes = list(mask.remarks)
    if mask.size != _size_in(frames[0], image):
        changes.append(MASK_SCALED)
    if len(frames) > 1:
        changes.append(MASK_FRAME_GUESSED)
    if annotation.mask_classes and masks.has_unnamed_id(mask.ids, annotation.mask_classes):
        changes.append(masks.UNNAMED_ID)
    ids = masks.turned(mask.ids, _turn_from(frames[0], image))
    return masks.encode_mask(masks.placed(ids, image.placement)), changes


def _fitting_frames(
    mask: masks.Mask, image: Prepared, frame: str | None, may_scale: bool
) -> list[str]:
    """The frames in which the picture has the mask's size, or else its shape. Never empty."""
    if mask.has_own_turn or image.orientation == 1:
        frame = UPRIGHT
    frames = [frame] if frame else BOX_FRAMES
    if exact := [each for each in frames if _size_in(each, image) == mask.size]:
        return exact
    scaled = [each for each in frames if _is_scaled(mask.size, _size_in(each, image))]
    if scaled and may_scale:
        return scaled
    way_out = ", or give --size to scale both" if scaled else ""
    reason = masks.size_mismatch(mask.size, _size_in(frames[0], image))
    raise DataError(reason, hint=f"Save both at one size{way_out}.")


def _size_in(frame: str, image: Prepared) -> Size:
    """The size of the picture's file in this frame."""
    return oriented_size(image.stored_size, image.orientation if frame == UPRIGHT else 1)


def _turn_from(frame: str, image: Prepared) -> int:
    """The EXIF orientation that turns upright what was drawn in this frame."""
    return 1 if frame == UPRIGHT else image.orientation


def _same_shape(size: Size, other: Size) -> bool:
    """Whether one is the other scaled, give or take a pixel of rounding."""
    return abs(size[0] * other[1] - size[1] * other[0]) <= max(*size, *other)


def _is_scaled(size: Size, other: Size) -> bool:
    """A size that differs on one side only was cropped."""
    return size[0] != other[0] and size[1] != other[1] and _same_shape(size, other)
