"""What to tell the user about the changes that were made to pictures, boxes and masks."""

from collections import Counter

from tfrtool.building.annotations import (
    BOX_FRAME_GUESSED,
    BOXES_CLIPPED,
    BOXES_DROPPED,
    MASK_FRAME_GUESSED,
    MASK_SCALED,
)
from tfrtool.errors import warn
from tfrtool.images import masks
from tfrtool.images.prepare import LOST_DEPTH
from tfrtool.text import counted

_WARNINGS = {
    LOST_DEPTH: "16 bits a channel were scaled to 8 in {}, so 10- or 12-bit values come out "
    "dark. --dtype uint16 keeps them for grey.",
    BOX_FRAME_GUESSED: "on {} with an EXIF turn, boxes were taken to be drawn on the pixels as "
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


def report_conversions(conversions: Counter[str]) -> dict[str, int]:
    """Warn of the conversions that may be unwanted, and return the counts to report."""
    for name, message in _WARNINGS.items():
        if conversions[name]:
            warn(message.format(counted(conversions[name], "image")))
    return {name: count for name, count in sorted(conversions.items()) if name != BOX_FRAME_GUESSED}
